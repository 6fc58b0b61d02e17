//! Shows a plan of evictions to a person.

use std::collections::BTreeMap;

use anyhow::ensure;
use berth_admission::wording::{counted, listed};
use berth_drain::{Blocker, DrainPod, EvictionPlan, ListedPod};

use super::downtime;
use super::engine::DrainPlan;
use super::flags::{overriding, way_out};
use crate::cli::terminal::{BAD, BOLD, DIM, Tone, WARN, print, safe};

pub fn render(drain: &DrainPlan) {
    let DrainPlan {
        pods: plan,
        preview,
    } = drain;
    let waits = |pod: &&DrainPod| preview.waiting_for_capacity.contains(&pod.title());
    let (waiting, evicted): (Vec<_>, Vec<_>) = drain.evicted().into_iter().partition(waits);
    if !evicted.is_empty() || waiting.is_empty() {
        print(BOLD.paint(format_args!("Evict {}", counted(evicted.len(), "pod"))));
    }
    groups(evicted.iter().map(|pod| (pod.node.clone(), pod.title())));
    if !waiting.is_empty() {
        let pods = counted(waiting.len(), "pod");
        print(BOLD.paint(format_args!(
            "Evict {pods} only once a replacement would run"
        )));
        groups(waiting.iter().map(|pod| (pod.node.clone(), pod.title())));
    }
    if !plan.stay.is_empty() {
        print(BOLD.paint(format_args!(
            "Leave {} in place",
            counted(plan.stay.len(), "pod")
        )));
        groups(
            plan.stay
                .iter()
                .map(|entry| (entry.reason.to_string(), entry.pod.clone())),
        );
    }
    if !preview.surged.is_empty() {
        print(BOLD.paint("Surge: the replacement starts before the pod is evicted"));
        print(format_args!("  {}", safe(listed(&preview.surged))));
    }
    section(
        WARN,
        "These can't surge",
        &preview.not_surged,
        ToString::to_string,
    );
    downtime::render(&preview.downtime);
    let title = "These can't move safely, so they stay and the drain will not finish";
    section(BAD, title, &preview.staying_up, |reason| {
        format!("{reason}{}", way_out(reason))
    });
    for warning in preview.warnings() {
        print(WARN.paint(warning));
    }
    let title = "Their replacements would not run";
    section(WARN, title, &plan.nowhere_to_go, ToString::to_string);
    let title = "Their replacements would preempt other pods";
    section(WARN, title, &plan.preempting, ToString::to_string);
    if !plan.fit_unknown.is_empty() {
        print(WARN.paint("Unknown whether their replacements would be scheduled"));
        groups(
            plan.fit_unknown
                .iter()
                .map(|entry| (entry.reason.clone(), entry.pod.clone())),
        );
    }
    for assumption in &plan.assumptions {
        print(DIM.paint(format_args!("Assumed: {assumption}")));
    }
    let title = "No cordon keeps their replacements off these nodes";
    section(WARN, title, &plan.may_return, ToString::to_string);
    section(
        WARN,
        "Waiting for a PodDisruptionBudget to allow the eviction",
        &plan.waits_for_budget,
        ToString::to_string,
    );
    section(
        BAD,
        "Sure to be deleted by --delete-after",
        &plan.to_be_deleted,
        ToString::to_string,
    );
    section(BAD, "Blocked", &plan.blockers, |blocker| {
        let flag = overriding(blocker);
        match blocker {
            Blocker::StrictBudget(_) => format!(
                "{blocker} (--wait-for-budgets waits for it to change, as an operator's may on the cordon; {flag} overrides)"
            ),
            _ => format!("{blocker} ({flag} overrides)"),
        }
    });
    for right in &plan.missing_rights {
        print(BAD.paint(format_args!("You may not {right}")));
    }
}

/// A line for each heading, with its pods.
fn groups(pods: impl Iterator<Item = (String, String)>) {
    let mut grouped: BTreeMap<String, Vec<String>> = BTreeMap::new();
    for (heading, pod) in pods {
        grouped.entry(heading).or_default().push(pod);
    }
    for (heading, pods) in grouped {
        print(safe(format_args!("  {heading}: {}", listed(pods))));
    }
}

fn section<R>(tone: Tone, title: &str, entries: &[ListedPod<R>], worded: impl Fn(&R) -> String) {
    if !entries.is_empty() {
        print(tone.paint(title));
    }
    for ListedPod { pod, node, reason } in entries {
        print(safe(format_args!("  {pod} on {node}: {}", worded(reason))));
    }
}

pub fn refuse_if_blocked(plan: &EvictionPlan) -> anyhow::Result<()> {
    let is_budget = |entry: &&ListedPod<Blocker>| matches!(entry.reason, Blocker::StrictBudget(_));
    let (budgets, others): (Vec<_>, Vec<_>) = plan.blockers.iter().partition(is_budget);
    let mut ways = Vec::new();
    if !budgets.is_empty() {
        ways.push("to wait for the budgets to change, pass --wait-for-budgets".to_owned());
    }
    let mut flags = Vec::new();
    for entry in others.into_iter().chain(budgets) {
        let flag = overriding(&entry.reason);
        if !flags.contains(&flag) {
            flags.push(flag);
        }
    }
    ways.push(format!("to override, pass {}", listed(flags)));
    ensure!(
        plan.blockers.is_empty(),
        "nothing was changed, because of {}; {}",
        counted(plan.blockers.len(), "blocker"),
        ways.join("; ")
    );
    Ok(())
}

pub fn refuse_without_rights(plan: &EvictionPlan) -> anyhow::Result<()> {
    ensure!(
        plan.missing_rights.is_empty(),
        "nothing was changed, because you may not {}",
        plan.missing_rights.join(", nor ")
    );
    Ok(())
}
