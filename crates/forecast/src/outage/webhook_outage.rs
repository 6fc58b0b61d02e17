//! What a webhook that loses all its pods does to the replacements that need it.

use std::collections::BTreeSet;
use std::sync::Arc;

use berth_admission::decide::Rules;
use berth_admission::webhook_configuration::PODS_ENTRY;
use berth_scheduler::{
    ClusterSnapshot, Coverage, PodId, PodWebhook, SchedulingResult, UnknownReason, WorkloadName,
};

use super::recovery_blocker::RecoveryBlocker;
use super::report::{Outcome, WebhookReport};
use super::timing::SecondsRange;
use super::workload_impact::{WorkloadImpact, WorkloadImpacts};

/// When a webhook has a pod again. The best sorts first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Back {
    At(SecondsRange),
    Unknown,
    Never,
}

struct Outage<'w> {
    webhook: &'w PodWebhook,
    workloads: BTreeSet<Arc<WorkloadName>>,
}

/// The workloads of `pods`, if there are some and all are lost.
fn all_lost(
    pods: &[PodId],
    impacts: &WorkloadImpacts,
    snapshot: &ClusterSnapshot,
) -> Option<BTreeSet<Arc<WorkloadName>>> {
    let mut workloads = BTreeSet::new();
    for id in pods {
        let name = &snapshot.pod(*id).workload;
        if !impacts.get(name)?.lost.contains(id) {
            return None;
        }
        workloads.insert(name.clone());
    }
    (!workloads.is_empty()).then_some(workloads)
}

fn back(impact: &WorkloadImpact) -> Back {
    match impact.first {
        Some(time) => Back::At(time),
        None if impact.outcome() == Outcome::Unknown => Back::Unknown,
        None => Back::Never,
    }
}

fn coverage(webhook: &PodWebhook, impact: &WorkloadImpact, snapshot: &ClusterSnapshot) -> Coverage {
    let next = snapshot.pod(impact.example.removal.id).next.as_ref();
    next.map_or(Coverage::No, |next| {
        webhook.covers(&snapshot.objects, &next.requirements)
    })
}

/// Holds up the replacements that such webhooks cover, their own among them.
pub(super) fn apply(
    impacts: &mut WorkloadImpacts,
    snapshot: &ClusterSnapshot,
) -> Vec<WebhookReport> {
    let mut down = Vec::new();
    for webhook in &snapshot.webhooks {
        if let Some(workloads) = all_lost(&webhook.endpoints, impacts, snapshot) {
            down.push(Outage { webhook, workloads });
        }
    }
    let mut reports = Vec::new();
    // Whichever comes back first may let the pods of the others be created.
    loop {
        let soonest = |outage: &Outage<'_>| {
            let each = outage.workloads.iter().map(|name| {
                let impact = &impacts[name];
                match down
                    .iter()
                    .map(|other| coverage(other.webhook, impact, snapshot))
                    .max()
                {
                    Some(Coverage::Yes) => Back::Never,
                    Some(Coverage::Maybe) => back(impact).max(Back::Unknown),
                    _ => back(impact),
                }
            });
            each.min().unwrap_or(Back::Never)
        };
        let Some((back, index)) = down.iter().map(soonest).zip(0..).min() else {
            return reports;
        };
        let webhook = down.remove(index).webhook;
        for impact in impacts.values_mut() {
            hold_up(impact, webhook, coverage(webhook, impact, snapshot), back);
        }
        let seconds = match back {
            Back::At(time) => Some(time),
            Back::Unknown | Back::Never => None,
        };
        reports.push(WebhookReport {
            name: webhook.name.clone(),
            seconds,
        });
    }
}

fn hold_up(impact: &mut WorkloadImpact, webhook: &PodWebhook, coverage: Coverage, back: Back) {
    let Some(while_down) = webhook.while_down(coverage) else {
        return;
    };
    let scheduling = match back {
        Back::At(back) => return delay(impact, webhook, coverage, back),
        Back::Unknown if coverage == Coverage::Yes => {
            SchedulingResult::Unknown(UnknownReason::WebhookMayBeDown(webhook.name.clone()))
        }
        Back::Unknown | Back::Never => while_down,
    };
    let blocker = RecoveryBlocker::NotScheduled(scheduling);
    // A certain "no" says more than "unknown".
    let was_open = impact.first.is_some() || impact.outcome() == Outcome::Replaced;
    if was_open || (blocker.outcome() == Outcome::Refused && impact.outcome() < Outcome::Refused) {
        impact.example.result = Err(blocker);
    }
    impact.first = None;
    impact.replaced = 0;
}

fn delay(
    impact: &mut WorkloadImpact,
    webhook: &PodWebhook,
    coverage: Coverage,
    back: SecondsRange,
) {
    let Some(first) = impact.first.filter(|first| first.min < back.max) else {
        return;
    };
    // A controller that is refused backs off, for up to as long again as it has tried.
    let retry = SecondsRange::between(0, back.max - first.min);
    let held = first.later(back + retry);
    impact.first = Some(if coverage == Coverage::Yes {
        held
    } else {
        held.or(first)
    });
    impact.waits_for_webhook = Some(webhook.name.clone());
}

/// Says what it means, if all of Berth's `replicas` are lost.
pub(super) fn of_berth(
    replicas: &[PodId],
    impacts: &mut WorkloadImpacts,
    snapshot: &ClusterSnapshot,
    rules: &Rules,
) -> Option<String> {
    let workloads = all_lost(replicas, impacts, snapshot)?;
    let back = workloads.iter().map(|name| back(&impacts[name])).min()?;
    if snapshot
        .webhooks
        .iter()
        .all(|webhook| webhook.name != PODS_ENTRY)
    {
        doubt_relaxed_spreads(impacts, snapshot, back);
    }
    let until = match back {
        Back::At(back) => format!(
            "until one is back, {}s after the failure at the most,",
            back.max
        ),
        Back::Unknown => "until one is back, at an unknown time,".into(),
        Back::Never => "none comes back, so".into(),
    };
    let entry = rules
        .configuration
        .as_ref()
        .and_then(|configuration| configuration.pods_entry());
    let effect = match entry.map_or("", |entry| entry.failure_policy.as_str()) {
        "Fail" => "new pods in its scope are refused, as failurePolicy is Fail",
        "Ignore" => {
            "new pods get no placement and no tolerationSeconds from it, and may be scheduled elsewhere than forecast"
        }
        _ => {
            "new pods get no placement and no tolerationSeconds from it, or are refused if failurePolicy is Fail"
        }
    };
    Some(format!(
        "Every replica of Berth dies too; {until} {effect}."
    ))
}

/// Under `Ignore`, a pod that is created while Berth is down keeps its hard spread.
fn doubt_relaxed_spreads(impacts: &mut WorkloadImpacts, snapshot: &ClusterSnapshot, back: Back) {
    for impact in impacts.values_mut() {
        let next = snapshot.pod(impact.example.removal.id).next.as_ref();
        let may_come_first =
            |first: SecondsRange| !matches!(back, Back::At(back) if back.max < first.min);
        if next.is_some_and(|next| next.is_relaxed_in_an_outage())
            && impact.first.is_some_and(may_come_first)
        {
            impact.example.result = Err(RecoveryBlocker::NotScheduled(SchedulingResult::Unknown(
                UnknownReason::NotRelaxed,
            )));
            impact.first = None;
            impact.replaced = 0;
        }
    }
}
