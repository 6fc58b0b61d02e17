//! `berth sync`

use std::time::Duration;

use anyhow::{Context, bail};
use berth_admission::policy::Downtime;
use berth_admission::policy::contradictions;
use berth_admission::shell;
use berth_admission::wording::{counted, listed};
use berth_diagnosis::drift::{self, RestartBlocker, SyncState};
use berth_scheduler::SchedulingResult;
use berth_scheduler::trial::Admission;
use serde_json::json;

use super::patch_pod::PatchOutcome;
use super::restart::{Overrides, RestartError};
use super::sync::{FailedRestart, SyncEvent, SyncOptions, SyncPlan};
use crate::cli::consent::Consent;
use crate::cli::exit::Finished;
use crate::cli::flags::{self, Connection};
use crate::cli::format::Format;
use crate::cli::interrupt;
use crate::cli::namespace_scope::{self, NamespaceScope};
use crate::cli::policies::ASK_FOR_RIGHTS;
use crate::cli::policies::Policies;
use crate::cli::progress::Progress;
use crate::cli::terminal::{BOLD, complain, print, safe, say, warn};
use crate::cluster::{Cluster, read};
use crate::drain::downtime::{self};
use crate::runner::control::Control;
use crate::snapshot::read_rules;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    reach: NamespaceScope,
    #[command(flatten)]
    policies: Policies,
    /// Also roll the Deployments and StatefulSets whose placement is out of date, one at a time
    #[arg(long)]
    restart: bool,
    /// Restart a workload although its pods would find no capacity, as where an autoscaler adds nodes, or a dry run of one is refused
    #[arg(long, requires = "restart")]
    force: bool,
    /// Allow restarts a workload although its rollout takes it below its min-ready
    #[arg(
        long,
        default_value = "Avoid",
        ignore_case = true,
        value_name = "MODE",
        requires = "restart"
    )]
    downtime: Downtime,
    /// How long to wait for each restarted workload; 0 for no limit
    #[arg(long, default_value = "10m", value_name = "DURATION", value_parser = flags::duration)]
    timeout: Duration,
    /// The most pods to change in a second
    #[arg(long, default_value_t = 20, value_parser = clap::value_parser!(u32).range(1..=10_000))]
    rate: u32,
    #[command(flatten)]
    consent: Consent,
    /// Print the plan as data
    #[arg(short, long)]
    output: Option<Format>,
}

pub async fn run(args: &Args, connection: &Connection) -> Finished {
    let cluster = connection.open().await?;
    let only = args.reach.only(&cluster);
    let configuration = match read::configurations(&cluster).await {
        Err(error) if error.is_forbidden() => bail!(
            "sync goes by the policies and by the webhook's scope, which you may not read; {ASK_FOR_RIGHTS}"
        ),
        result => result?.into_iter().next(),
    };
    let configuration = configuration.with_context(|| {
        let status = shell::inline("berth status");
        format!("Berth's webhook is not installed, so its scope is unknown; {status} can preview")
    })?;
    let set = args.policies.load_whole(&cluster).await?;
    let rules = read_rules::read(&cluster, set, Some(configuration), only).await?;
    args.policies.warn_of_replaced(&cluster, &rules.set).await;
    if args.restart
        && let Some(missing) = rules
            .set
            .missing_pools()
            .into_iter()
            .chain(contradictions(&rules.set))
            .next()
    {
        bail!("nothing was changed, because {missing}");
    }
    let nodes =
        namespace_scope::nodes_if_permitted(&cluster, "evictions that have begun go unnoticed");
    let nodes = nodes.await?.unwrap_or_default();
    let options = SyncOptions {
        restart: args.restart,
        overrides: Overrides {
            force: args.force,
            allows_downtime: args.downtime == Downtime::Allow,
        },
        timeout: flags::unless_zero(args.timeout),
        rate: args.rate,
    };
    let plan = SyncPlan::make(&cluster, &rules, only, &args.reach.pick(), &nodes, options).await?;
    args.reach.ensure_found(!plan.found_none)?;

    let errors = errors(&plan);
    let warnings = warnings(&plan);
    let restarts: Vec<&str> = plan
        .restarts
        .iter()
        .map(|restart| &*restart.title)
        .collect();
    if let Some(format) = args.output {
        let pods = plan.pod_patches.len();

        format.print(&json!({
            "workloads": plan.rows,
            "pods": pods,
            "restart": restarts,
            "downtime": plan.downtime(),
            "warnings": warnings,
            "errors": errors,
        }))?;
    } else {
        render(&plan, &restarts);
    }
    for name in rules.overlooked(only) {
        warn(format_args!("namespace {name} {}", drift::OUT_OF_SCOPE));
    }
    if !plan.waiting.is_empty() {
        let how = "--restart rolls Deployments and StatefulSets, and the others are yours to create again";
        warn(format_args!(
            "only a restart brings {} in sync; {how}",
            listed(&plan.waiting)
        ));
    }
    for warning in &warnings {
        warn(warning);
    }
    for error in &errors {
        complain(error);
    }
    if args.consent.is_dry_run() || !plan.has_work() {
        return Ok(errors.is_empty());
    }
    args.consent.ask("Go ahead?")?;
    let all_took_effect = carry_out(&cluster, &plan).await?;
    Ok(all_took_effect && errors.is_empty())
}

fn errors(plan: &SyncPlan<'_>) -> Vec<String> {
    let mut errors: Vec<String> = plan.unread.iter().map(ToString::to_string).collect();
    for FailedRestart { workload, cause } in &plan.refused {
        let way_round = match cause {
            RestartError::RestartBlocker(RestartBlocker::CannotLand(scheduling))
                if matches!(**scheduling, SchedulingResult::NoRoom(_)) =>
            {
                " (--force overrides)"
            }
            RestartError::Refused(_)
            | RestartError::RestartBlocker(RestartBlocker::LastOfWebhook(_)) => {
                " (--force overrides)"
            }
            RestartError::Downtime(_) => " (--downtime Allow overrides)",
            _ => "",
        };
        errors.push(format!("{workload} is not restarted: {cause}{way_round}"));
    }
    errors
}

fn warnings(plan: &SyncPlan<'_>) -> Vec<String> {
    let mut warnings = plan.assumptions.clone();
    for restart in &plan.restarts {
        if let Some(scheduling) = &restart.vetted.warning {
            warnings.push(format!("a new pod of {} {scheduling}", restart.title));
        }
        if let Some(Admission::Refused(why)) = &restart.vetted.admission {
            warnings.push(format!(
                "a dry run of a new pod of {} was refused: {why}",
                restart.title
            ));
        }
    }
    warnings
}

fn render(plan: &SyncPlan<'_>, restarts: &[&str]) {
    for row in &plan.rows {
        print(format_args!(
            "{} ({})",
            BOLD.paint(row.title()),
            counted(row.pods_out_of_sync, "pod")
        ));
        for change in &row.changes {
            print(format_args!("  {}", safe(change)));
        }
        if row.state == SyncState::Refused {
            let status = safe(shell::inline("berth status"));
            print(format_args!(
                "  its next pod would be refused; {status} says why"
            ));
        }
        if restarts.contains(&row.title().as_str()) {
            print("  will be restarted");
        } else if plan.in_place.contains(&row.title()) {
            print("  already runs where it should, so the rest can wait for its next rollout");
        } else if row.needs_restart {
            print("  its placement needs a restart");
        }
    }
    downtime::render(&plan.downtime());
    let pods = counted(plan.pod_patches.len(), "pod");
    if plan.rows.is_empty() && plan.pod_patches.is_empty() {
        print("Every pod in scope is in sync.");
    } else if restarts.is_empty() {
        print(format_args!("{pods} to change in place."));
    } else {
        let workloads = counted(restarts.len(), "workload");
        print(format_args!(
            "{pods} to change in place, and {workloads} to restart."
        ));
    }
}

async fn carry_out(cluster: &Cluster, plan: &SyncPlan<'_>) -> Finished {
    let progress = Progress::new(plan.pod_patches.len(), "pods");
    let report = |event| show(&progress, plan.pod_patches.len(), event);
    let cancel = interrupt::on_signal();
    let synced = plan.run(cluster, &Control::new(&report, &cancel)).await;
    if synced.skipped > 0 {
        bail!(
            "interrupted, with {} to go; run it again",
            counted(synced.skipped, "pod")
        );
    }
    if let Some(FailedRestart { workload, cause }) = synced.stopped_at {
        let untouched = counted(plan.restarts.len() - synced.restarted - 1, "more workload");
        bail!("stopped at {workload}, with {untouched} to go: {cause}");
    }
    Ok(synced.failed == 0)
}

fn show(progress: &Progress, pods: usize, event: SyncEvent) {
    match event {
        SyncEvent::Pod {
            pod,
            result,
            counting_down_on,
        } => {
            let tell = |what: &str| progress.line(format_args!("pod {pod} {what}"));
            match (result, counting_down_on) {
                (Ok(PatchOutcome::Gone), _) => tell("was deleted meanwhile"),
                (Ok(_), Some(node)) => tell(&format!(
                    "has the new value, but to no effect for now: its eviction from {node} is already counting down"
                )),
                (Ok(PatchOutcome::AsPlanned), None) => {}
                (Ok(PatchOutcome::Replanned), None) => {
                    tell("changed meanwhile, and was decided again")
                }
                (Err(error), _) => tell(&format!("was not changed: {error}")),
            }
            progress.advance();
        }
        SyncEvent::PatchOutcome { changed } => {
            progress.finish();
            if pods > 0 {
                say(format_args!(
                    "Changed {changed} of {} in place.",
                    counted(pods, "pod")
                ));
            }
        }
        SyncEvent::Restarting { workload } => say(format_args!("Restarting {}", safe(workload))),
        SyncEvent::Restarted { workload } => say(format_args!("Restarted {}", safe(workload))),
    }
}
