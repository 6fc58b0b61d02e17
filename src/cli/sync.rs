//! `berth sync`

use std::time::Duration;

use anyhow::Context;
use futures::StreamExt;
use serde_json::json;

use super::Finished;
use super::args::{self, Connection, Policies};
use super::consent::Consent;
use super::progress::Progress;
use super::reach::{self, Reach};
use super::restart;
use super::terminal::{BOLD, Format, complain, print, safe, say, warn};
use crate::cluster::pods::{self, Mend, Mended};
use crate::cluster::{Api, read};
use crate::domain::drift::{self, Row, Rules, State, Tally};
use crate::domain::wording::{counted, listed};

const CONCURRENT_WRITES: usize = 8;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    reach: Reach,
    #[command(flatten)]
    policies: Policies,
    /// Also roll the Deployments and StatefulSets whose placement is out of date, one at a time
    #[arg(long)]
    restart: bool,
    /// How long to wait for each restarted workload; 0 for no limit
    #[arg(long, default_value = "10m", value_name = "DURATION", value_parser = args::duration)]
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
    let api = connection.open().await?;
    let only = args.reach.only(&api);
    let install = read::installs(&api).await?.into_iter().next();
    let install = install.context(
        "Berth's webhook is not installed, so its scope is unknown; `berth status` can preview",
    )?;
    let rules = reach::rules(
        &api,
        args.policies.load_whole(&api).await?,
        Some(install),
        only,
    )
    .await?;
    args.policies.warn_of_replaced(&api, &rules.set).await;
    let nodes = match args.restart {
        true => read::nodes(&api, "").await?,
        false => reach::nodes_if_permitted(&api, "evictions that have begun go unnoticed")
            .await?
            .unwrap_or_default(),
    };

    let (mut tally, mut mends) = (Tally::new(&rules, None), Vec::new());
    let errors = pods::walk(&api, only, &rules, |pod| {
        tally.add(pod, |change| mends.push(Mend::new(pod, change, &nodes)))
    });
    let mut errors = errors.await?;
    let rows: Vec<&Row> = tally.rows().filter(|row| !row.in_sync).collect();
    let (mut rolls, mut waiting) = (Vec::new(), Vec::new());
    for row in rows.iter().filter(|row| row.needs_restart) {
        match restart::resource(row).filter(|_| args.restart) {
            None => waiting.push(row.title()),
            Some(resource) => match restart::vet(&api, resource, row, &rules, &nodes).await {
                Ok(()) => rolls.push((resource, *row)),
                Err(why) => errors.push(format!("{} is not restarted: {why}", row.title())),
            },
        }
    }

    let restarts: Vec<String> = rolls.iter().map(|(_, row)| row.title()).collect();
    match args.output {
        Some(format) => format.print(
            &json!({"workloads": rows, "pods": mends.len(), "restart": restarts, "errors": errors}),
        )?,
        None => render(&rows, mends.len(), &restarts),
    }
    for name in rules.overlooked(only) {
        warn(format_args!("namespace {name} {}", drift::OUT_OF_SCOPE));
    }
    if !waiting.is_empty() {
        let how = "--restart rolls Deployments and StatefulSets, and the others are yours to create again";
        warn(format_args!(
            "only a restart brings {} into line; {how}",
            listed(waiting)
        ));
    }
    errors.iter().for_each(complain);
    if args.consent.is_dry_run() || (mends.is_empty() && rolls.is_empty()) {
        return Ok(errors.is_empty());
    }
    args.consent.ask("Go ahead?")?;
    let mended = mend_all(&api, &rules, &mends, args.rate).await;
    for (done, (resource, row)) in rolls.iter().enumerate() {
        let untouched = counted(rolls.len() - done - 1, "more workload");
        let rolled = restart::roll(&api, *resource, row, &rules, args.timeout).await;
        rolled.with_context(|| format!("stopped at {}, with {untouched} to go", row.title()))?;
    }
    Ok(mended && errors.is_empty())
}

fn render(rows: &[&Row], pods: usize, restarts: &[String]) {
    for row in rows {
        print(format_args!(
            "{} ({})",
            BOLD.paint(row.title()),
            counted(row.pods_out_of_sync, "pod")
        ));
        row.changes
            .iter()
            .for_each(|change| print(format_args!("  {}", safe(change))));
        if row.state == State::Refused {
            print("  its next pod would be refused; `berth status` says why");
        }
        if row.needs_restart {
            print(if restarts.contains(&row.title()) {
                "  will be restarted"
            } else {
                "  its placement needs a restart"
            });
        }
    }
    print(match (rows.len(), restarts.len()) {
        (0, _) => "Every pod in scope is in line.".into(),
        (_, 0) => format!("{} to change in place.", counted(pods, "pod")),
        (_, count) => {
            format!(
                "{} to change in place, and {} to restart.",
                counted(pods, "pod"),
                counted(count, "workload")
            )
        }
    });
}

/// Says whether every change was made and will take effect.
async fn mend_all(api: &Api, rules: &Rules, mends: &[Mend], rate: u32) -> bool {
    let progress = Progress::new(mends.len(), "pods");
    let mut pace = tokio::time::interval(Duration::from_secs(1) / rate);
    pace.set_missed_tick_behavior(tokio::time::MissedTickBehavior::Delay);
    let ticks = futures::stream::poll_fn(|context| pace.poll_tick(context).map(Some));
    let writes = futures::stream::iter(mends)
        .zip(ticks)
        .map(async |(mend, _)| (mend, mend.apply(api, rules).await));
    let mut writes = writes.buffer_unordered(CONCURRENT_WRITES);
    let (mut changed, mut failed) = (0, 0);
    while let Some((mend, result)) = writes.next().await {
        let report =
            |what: &str| progress.line(format_args!("pod {}/{} {what}", mend.namespace, mend.name));
        match (result, &mend.counting_down_on) {
            (Ok(Mended::Gone), _) => report("was deleted meanwhile"),
            (Ok(_), Some(node)) => {
                failed += 1;
                report(&format!(
                    "has the new value, but to no effect for now: its eviction from {node} is already counting down"
                ));
            }
            (Ok(Mended::AsPlanned), None) => changed += 1,
            (Ok(Mended::Replanned), None) => {
                changed += 1;
                report("changed meanwhile, and was decided afresh");
            }
            (Err(error), _) => {
                failed += 1;
                report(&format!("was not changed: {error}"));
            }
        }
        progress.advance();
    }
    drop(progress);
    if !mends.is_empty() {
        say(format_args!(
            "Changed {changed} of {} in place.",
            counted(mends.len(), "pod")
        ));
    }
    failed == 0
}
