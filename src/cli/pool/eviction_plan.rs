//! Shows a plan of evictions, to a person or as data.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Display;

use anyhow::ensure;
use serde_json::{Value, json};

use super::eviction_flags::overriding;
use crate::cli::terminal::{BAD, BOLD, DIM, Tone, WARN, print, safe};
use crate::domain::drain::{Blocker, EvictionPlan, Listed};
use crate::domain::wording::{counted, listed};

pub fn data(plan: &EvictionPlan) -> Value {
    let evict: Vec<Value> = plan
        .evict
        .iter()
        .map(|pod| json!({"pod": pod.title(), "node": pod.node}))
        .collect();
    let mut blockers = entries(&plan.blockers);
    for (entry, blocker) in blockers.iter_mut().zip(&plan.blockers) {
        entry["flag"] = overriding(&blocker.reason).into();
    }
    json!({
        "evict": evict,
        "stay": entries(&plan.stay),
        "blockers": blockers,
        "nowhereToGo": entries(&plan.nowhere_to_go),
        "fitUnknown": entries(&plan.fit_unknown),
        "preempting": entries(&plan.preempting),
        "assumptions": plan.assumptions,
        "waitsForBudget": entries(&plan.waits_for_budget),
        "toBeDeleted": entries(&plan.to_be_deleted),
        "missingRights": plan.missing_rights,
        "mayReturn": entries(&plan.may_return),
    })
}

pub fn entries(list: &[Listed<impl Display>]) -> Vec<Value> {
    list.iter()
        .map(|entry| json!({"pod": entry.pod, "node": entry.node, "reason": entry.reason.to_string()}))
        .collect()
}

pub fn render(plan: &EvictionPlan) {
    print(BOLD.paint(format_args!("Evict {}", counted(plan.evict.len(), "pod"))));
    groups(plan.evict.iter().map(|pod| (pod.node.clone(), pod.title())));
    if !plan.stay.is_empty() {
        print(BOLD.paint(format_args!("Leave {}", counted(plan.stay.len(), "pod"))));
        groups(
            plan.stay
                .iter()
                .map(|entry| (entry.reason.to_string(), entry.pod.clone())),
        );
    }
    let title = "Nowhere else to go";
    section(WARN, title, &plan.nowhere_to_go, ToString::to_string);
    let title = "Their replacements would take other pods' room";
    section(WARN, title, &plan.preempting, ToString::to_string);
    if !plan.fit_unknown.is_empty() {
        print(WARN.paint("Whether their replacements would fit is unknown"));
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
        "Waiting for a budget to change",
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
        let patient = if matches!(blocker, Blocker::StrictBudget(_)) {
            "; --wait-for-budgets waits for it to change, and `pool drain --surge` may get a Deployment past it"
        } else {
            ""
        };
        format!("{blocker} ({} overrides{patient})", overriding(blocker))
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

pub fn section<R>(tone: Tone, title: &str, entries: &[Listed<R>], worded: impl Fn(&R) -> String) {
    if !entries.is_empty() {
        print(tone.paint(title));
    }
    for Listed { pod, node, reason } in entries {
        print(safe(format_args!("  {pod} on {node}: {}", worded(reason))));
    }
}

pub fn refuse_if_blocked(plan: &EvictionPlan) -> anyhow::Result<()> {
    let flags: BTreeSet<&str> = plan
        .blockers
        .iter()
        .map(|entry| overriding(&entry.reason))
        .collect();
    let blockers = counted(plan.blockers.len(), "blocker");
    ensure!(
        flags.is_empty(),
        "nothing was changed, because of {blockers}; to override, pass {}",
        listed(flags)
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
