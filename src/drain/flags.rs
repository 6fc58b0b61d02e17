//! The flags that `drain` and `enroll` share, which are kubectl's where it has them.

use std::time::Duration;

use anyhow::bail;
use berth_admission::policy::{Downtime, DrainSettings, WhenNoRoom};
use berth_drain::{Blocker, EvictionOptions, WaitReason};

use crate::cli::exit::Usage;
use crate::cli::flags::{self, unless_zero};

#[derive(clap::Args)]
#[command(next_help_heading = "Eviction")]
pub struct EvictionFlags {
    /// The limit on the whole run; 0 for none
    #[arg(long, default_value = "900s", value_name = "DURATION", value_parser = flags::duration)]
    pub timeout: Duration,
    /// How many nodes to empty at a time
    #[arg(long, default_value_t = 5, value_name = "NODES", value_parser = clap::value_parser!(u16).range(1..))]
    parallel: u16,
    /// How long to hold a pod that its workload needs: not at all, as kubectl drain; up to half the timeout; or without end
    #[arg(long, default_value = "Avoid", ignore_case = true, value_name = "MODE")]
    downtime: Downtime,
    /// Start the replacement first for a pod that its Deployment can't spare [default: true, or false with --downtime Allow]
    #[arg(long, num_args = 0..=1, require_equals = true, default_missing_value = "true")]
    #[arg(value_name = "BOOL", hide_possible_values = true)]
    surge: Option<bool>,
    /// What to do with a pod that would not come back [default: Wait, or Evict with --downtime Allow]
    #[arg(long, ignore_case = true, value_name = "ACTION")]
    when_no_room: Option<WhenNoRoom>,
    /// Evict pods that no controller would replace, or whose replacements would be refused
    #[arg(long, num_args = 0..=1, require_equals = true, default_value = "false", default_missing_value = "true")]
    #[arg(action = clap::ArgAction::Set, value_name = "BOOL", hide_possible_values = true, hide_default_value = true)]
    force: bool,
    /// Evict pods with an emptyDir volume, whose data is then lost
    #[arg(long, num_args = 0..=1, require_equals = true, default_value = "false", default_missing_value = "true")]
    #[arg(action = clap::ArgAction::Set, value_name = "BOOL", hide_possible_values = true, hide_default_value = true)]
    delete_emptydir_data: bool,
    /// Seconds that each pod gets to stop; if negative, its own
    #[arg(long, default_value_t = -1, value_name = "SECONDS", allow_negative_numbers = true, value_parser = flags::seconds)]
    grace_period: i32,
    /// Count a pod as gone once it is this many seconds past its deletion time, as on a dead node
    #[arg(
        long,
        default_value_t = 0,
        value_name = "SECONDS",
        hide_default_value = true
    )]
    skip_wait_for_delete_timeout: u32,
    /// Cordon and keep trying although a budget allows no eviction as it stands. No pod is deleted
    #[arg(long, conflicts_with = "delete_after")]
    wait_for_budgets: bool,
    /// This long after the start, delete the pods whose eviction is refused, whatever their budgets
    #[arg(long, value_name = "DURATION", value_parser = flags::duration)]
    delete_after: Option<Duration>,
}

impl EvictionFlags {
    pub fn options(&self) -> anyhow::Result<EvictionOptions> {
        let timeout = unless_zero(self.timeout);
        if let Some(timeout) = timeout
            && self.delete_after >= Some(timeout)
        {
            bail!(Usage(format!(
                "--delete-after must be shorter than --timeout, which is {timeout:?}"
            )));
        }
        let settings = DrainSettings {
            downtime: Some(self.downtime),
            when_no_room: self.when_no_room,
            surge: self.surge,
            ..DrainSettings::default()
        };
        Ok(EvictionOptions {
            delete_empty_dir: self.delete_emptydir_data,
            force: self.force,
            grace_seconds: self.grace_period.try_into().ok(),
            skip_wait: unless_zero(Duration::from_secs(
                self.skip_wait_for_delete_timeout.into(),
            )),
            delete_after: self.delete_after,
            wait_for_budgets: self.wait_for_budgets,
            timeout,
            parallel: self.parallel.into(),
            ..EvictionOptions::from(&settings)
        })
    }
}

/// The flag that overrides a blocker.
pub fn overriding(blocker: &Blocker) -> &'static str {
    match blocker {
        Blocker::DaemonSet => "--ignore-daemonsets",
        Blocker::EmptyDir => "--delete-emptydir-data",
        Blocker::DaemonSetGone(_)
        | Blocker::NoController
        | Blocker::Unreadable(_)
        | Blocker::ReplacementRefused(_) => "--force",
        Blocker::StrictBudget(_) | Blocker::SeveralBudgets(_) => "--delete-after",
    }
}

/// The flag that lets a pod go that stays for `reason`.
pub fn releasing(reason: &WaitReason) -> Option<&'static str> {
    match reason {
        WaitReason::WouldBeDown { .. } => Some("--downtime Avoid"),
        WaitReason::SharedVolume { .. } => Some("--downtime Allow"),
        WaitReason::LastOfWebhook { .. } | WaitReason::NotRecreated(_) => Some("--force"),
        _ if reason.is_for_want_of_a_node() => Some("--when-no-room Evict"),
        _ => None,
    }
}

/// What a person can do about a pod that stays, to follow its reason.
pub fn way_out(reason: &WaitReason) -> String {
    let first = match reason {
        WaitReason::Terminating => {
            return "; for a dead node, see --skip-wait-for-delete-timeout".into();
        }
        WaitReason::NoRoom(_) => "no pod is Pending for it, so no autoscaler will add a node; ",
        WaitReason::SharedVolume { .. } => "once the other pods have left, ",
        WaitReason::LastOfWebhook { .. } => "give it a second replica; ",
        _ => "",
    };
    releasing(reason).map_or(String::new(), |flag| format!(" ({first}{flag} overrides)"))
}
