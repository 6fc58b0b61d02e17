//! What `drain` and `enroll` share: kubectl's flags, the plan, and the evictions with their report.

use std::collections::{BTreeMap, HashSet};
use std::time::{Duration, Instant};

use anyhow::{bail, ensure};

use crate::cli::progress::Progress;
use crate::cli::terminal::{BAD, BOLD, Tone, WARN, complain, print, safe, warn};
use crate::cli::{Usage, args, reach};
use crate::cluster::evict::{Event, Evictor};
use crate::cluster::{Api, pods, read};
use crate::domain::drain::{Budget, Entry, LONG_DELETED, Options, Plan, Resident};
use crate::domain::drift::{self, Rules};
use crate::domain::model::Node;
use crate::domain::model::pod::PodRef;
use crate::domain::wording::{counted, listed};

/// A pod that tolerates a cordon can come back as often as it is evicted.
const ROUNDS: usize = 3;
/// How long to watch for that, since a node looks empty until the replacement is scheduled.
const RETURN_TIME: Duration = Duration::from_secs(10);

#[derive(clap::Args)]
#[command(next_help_heading = "Eviction")]
pub struct Flags {
    /// The limit on the whole run; 0 for none
    #[arg(long, default_value = "900s", value_name = "DURATION", value_parser = args::duration)]
    timeout: Duration,
    /// How many nodes to empty at a time
    #[arg(long, default_value_t = 5, value_name = "NODES", value_parser = clap::value_parser!(u16).range(1..))]
    parallel: u16,
    /// Evict pods that no controller would replace
    #[arg(long, num_args = 0..=1, require_equals = true, default_value = "false", default_missing_value = "true")]
    #[arg(action = clap::ArgAction::Set, value_name = "BOOL", hide_possible_values = true, hide_default_value = true)]
    force: bool,
    /// Evict pods with an emptyDir volume, whose data is then lost
    #[arg(long, num_args = 0..=1, require_equals = true, default_value = "false", default_missing_value = "true")]
    #[arg(action = clap::ArgAction::Set, value_name = "BOOL", hide_possible_values = true, hide_default_value = true)]
    delete_emptydir_data: bool,
    /// Seconds that each pod gets to stop; if negative, its own
    #[arg(long, default_value_t = -1, value_name = "SECONDS", allow_negative_numbers = true)]
    grace_period: i32,
    /// Count a pod as gone once it is this many seconds past its deletion time, as on a dead node
    #[arg(
        long,
        default_value_t = 0,
        value_name = "SECONDS",
        hide_default_value = true
    )]
    skip_wait_for_delete_timeout: u32,
    /// This long after the start, delete the pods whose eviction is refused, whatever their budgets
    #[arg(long, value_name = "DURATION", value_parser = args::duration)]
    delete_after: Option<Duration>,
}

impl Flags {
    pub fn options(&self) -> anyhow::Result<Options> {
        let unless_zero =
            |duration: Duration| Some(duration).filter(|duration| !duration.is_zero());
        let timeout = unless_zero(self.timeout);
        let in_time = self
            .delete_after
            .zip(timeout)
            .is_none_or(|(delete_after, timeout)| delete_after < timeout);
        ensure!(
            in_time,
            Usage(format!(
                "--delete-after must be shorter than --timeout, which is {:?}",
                self.timeout
            ))
        );
        Ok(Options {
            ignore_daemon_sets: true,
            delete_empty_dir: self.delete_emptydir_data,
            force: self.force,
            pod_selector: String::new(),
            grace_seconds: self.grace_period.try_into().ok(),
            skip_wait: unless_zero(Duration::from_secs(
                self.skip_wait_for_delete_timeout.into(),
            )),
            delete_after: self.delete_after,
            timeout,
            parallel: self.parallel.into(),
        })
    }
}

/// Some pods that are to leave some nodes.
pub struct Clearance<'a> {
    pub api: &'a Api,
    pub nodes: &'a [Node],
    pub options: &'a Options,
    pub must_leave: &'a dyn Fn(&Resident) -> bool,
}

impl Clearance<'_> {
    /// `afterwards` are the cluster's nodes as the replacement pods will find them.
    pub async fn plan(&self, afterwards: &[Node]) -> anyhow::Result<(Plan, Vec<Budget>)> {
        // Berth need not be installed for a drain, and then no replacement gets anything from it.
        let installed = async {
            let (install, (set, _)) = (
                read::installs(self.api).await.ok()?.pop()?,
                read::resources(self.api).await.ok()?,
            );
            reach::rules(self.api, set, Some(install), None).await.ok()
        };
        let rules = installed.await.unwrap_or_default();
        self.look(|pod| stranded(pod, &rules, afterwards)).await
    }

    async fn look(
        &self,
        stranded: impl Fn(PodRef<'_>) -> Option<String>,
    ) -> anyhow::Result<(Plan, Vec<Budget>)> {
        let keep = |pod: PodRef<'_>| {
            Some(Resident {
                stranded: stranded(pod),
                ..Resident::of(pod)
            })
            .filter(self.must_leave)
        };
        let pods = pods::on_nodes(self.api, self.nodes, &self.options.pod_selector, keep);
        let (pods, daemon_sets, budgets) =
            tokio::try_join!(pods, read::daemon_sets(self.api), read::budgets(self.api))?;
        let daemon_sets: HashSet<String> = daemon_sets.into_iter().map(|set| set.name).collect();
        Ok((
            Plan::make(
                pods,
                &daemon_sets,
                &budgets,
                self.options,
                jiff::Timestamp::now(),
            ),
            budgets,
        ))
    }

    async fn look_until_occupied(&self, patience: Duration) -> anyhow::Result<(Plan, Vec<Budget>)> {
        let started = Instant::now();
        loop {
            let (plan, budgets) = self.look(|_| None).await?;
            if !plan.evict.is_empty() || started.elapsed() >= patience {
                return Ok((plan, budgets));
            }
            tokio::time::sleep(Duration::from_millis(500)).await;
        }
    }

    /// Evicts, and lists again until the nodes are clear. Reports and returns the pods that remain.
    pub async fn carry_out(&self, planned: (Plan, Vec<Budget>)) -> anyhow::Result<Vec<Entry>> {
        tokio::select! {
            remaining = self.evict_in_rounds(planned) => remaining,
            Ok(()) = tokio::signal::ctrl_c() => bail!("interrupted; any cordons stay, so run this again, or `berth pool uncordon`"),
        }
    }

    async fn evict_in_rounds(
        &self,
        (mut plan, mut budgets): (Plan, Vec<Budget>),
    ) -> anyhow::Result<Vec<Entry>> {
        let progress = Progress::new(0, "pods gone");
        let report = |event: Event<'_>| match event {
            Event::Gone => progress.advance(),
            Event::Waiting(pod, why) => {
                progress.doing(format_args!("waiting to evict {}: {why}", pod.title()))
            }
            Event::Deleted(pod) => progress.line(format_args!(
                "deleted {}, as --delete-after has passed",
                pod.title()
            )),
            Event::NodeDown(node) => progress.line(format_args!(
                "{node} is not ready, so its pods may stay Terminating"
            )),
            Event::NodeEmpty(node, pods) => {
                progress.doing(format_args!("{node}: {} gone", counted(pods, "pod")))
            }
        };
        let evictor = Evictor::new(self.api, self.options, &report);
        let mut in_time = true;
        for _ in 0..ROUNDS {
            progress.extend(plan.evict.len());
            in_time = evictor.evict(&plan.evict, &budgets, self.nodes).await;
            let patience = if in_time && !plan.may_return.is_empty() {
                RETURN_TIME
            } else {
                Duration::ZERO
            };
            (plan, budgets) = self.look_until_occupied(patience).await?;
            if !in_time || plan.evict.is_empty() {
                break;
            }
        }
        let why = |pod: &Resident| match (evictor.holdup(pod), pod.deletion) {
            (_, Some(_)) => {
                "it is still Terminating; for a dead node, see --skip-wait-for-delete-timeout"
                    .into()
            }
            (Some(holdup), None) => holdup,
            _ if in_time => {
                "it keeps coming back, as a pod does that tolerates a cordon or has a nodeName"
                    .into()
            }
            _ => "its turn had not come".into(),
        };
        let remaining: Vec<Entry> = plan
            .evict
            .iter()
            .map(|pod| Entry::new(pod, why(pod)))
            .chain(plan.blockers)
            .collect();
        drop(progress);
        let abandoned = listed(
            plan.stay
                .iter()
                .filter(|entry| entry.reason == LONG_DELETED)
                .map(|entry| &entry.pod),
        );
        if !abandoned.is_empty() {
            warn(format_args!(
                "still Terminating, and not waited for: {abandoned}; to have a StatefulSet's pod replaced, {}",
                drift::FENCE
            ));
        }
        remaining.iter().for_each(|entry| {
            complain(format_args!(
                "{} remains on {}: {}",
                entry.pod, entry.node, entry.reason
            ))
        });
        if let Some(timeout) = self
            .options
            .timeout
            .filter(|_| !in_time && !remaining.is_empty())
        {
            complain(format_args!("timed out after {timeout:?}"));
        }
        Ok(remaining)
    }
}

/// Judged by today's policy, since that is what the replacement will get.
fn stranded(pod: PodRef<'_>, rules: &Rules, nodes: &[Node]) -> Option<String> {
    pod.metadata
        .controller()
        .filter(|_| !pod.metadata.is_daemon() && !pod.metadata.is_mirror())?;
    rules.afresh(pod, |decision, _| {
        let next = decision.draft.scheduling();
        let pinned = decision
            .stamp
            .placement
            .first()
            .filter(|record| !record.node_selector.is_empty());
        (!nodes.iter().any(|node| drift::fits(&next, node))).then(|| match pinned {
            Some(record) if !record.pool.is_empty() => {
                format!("policy {} pins it to pool {}", record.policy, record.pool)
            }
            Some(record) => format!(
                "policy {} pins it to {}",
                record.policy, record.node_selector
            ),
            None => "no other ready node meets its selector, affinity and tolerations".into(),
        })
    })
}

pub fn render(plan: &Plan) {
    let mut by_node: BTreeMap<&str, Vec<String>> = BTreeMap::new();
    plan.evict
        .iter()
        .for_each(|pod| by_node.entry(&pod.node).or_default().push(pod.title()));
    print(BOLD.paint(format_args!("Evict {}", counted(plan.evict.len(), "pod"))));
    by_node
        .iter()
        .for_each(|(node, pods)| print(safe(format_args!("  {node}: {}", listed(pods)))));
    let mut staying: BTreeMap<&str, Vec<&str>> = BTreeMap::new();
    plan.stay
        .iter()
        .for_each(|entry| staying.entry(&entry.reason).or_default().push(&entry.pod));
    if !staying.is_empty() {
        print(BOLD.paint(format_args!("Leave {}", counted(plan.stay.len(), "pod"))));
    }
    staying
        .iter()
        .for_each(|(reason, pods)| print(safe(format_args!("  {reason}: {}", listed(pods)))));
    section(
        WARN,
        "Nowhere else to go, so their replacements will stay Pending",
        &plan.nowhere_to_go,
    );
    section(
        WARN,
        "No cordon keeps their replacements off these nodes",
        &plan.may_return,
    );
    section(BAD, "Blocked", &plan.blockers);
}

fn section(tone: Tone, title: &str, entries: &[Entry]) {
    if !entries.is_empty() {
        print(tone.paint(title));
    }
    for Entry {
        pod,
        node,
        reason,
        flag,
    } in entries
    {
        let flag = flag
            .map(|flag| format!(" ({flag} overrides)"))
            .unwrap_or_default();
        print(safe(format_args!("  {pod} on {node}: {reason}{flag}")));
    }
}

pub fn refuse_if_blocked(plan: &Plan) -> anyhow::Result<()> {
    let flags: std::collections::BTreeSet<&str> = plan
        .blockers
        .iter()
        .filter_map(|entry| entry.flag)
        .collect();
    let blockers = counted(plan.blockers.len(), "blocker");
    ensure!(
        flags.is_empty(),
        "nothing was changed, because of {blockers}; to override, pass {}",
        listed(flags)
    );
    Ok(())
}
