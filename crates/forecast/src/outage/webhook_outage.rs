//! What a webhook that loses all its pods does to the writes of a failover.

use std::cmp::Reverse;
use std::collections::BTreeSet;
use std::sync::Arc;

use berth_admission::decide::Rules;
use berth_admission::model::{FailoverWrite, Labels};
use berth_admission::webhook_configuration::PODS_ENTRY;
use berth_scheduler::WebhookState;
use berth_scheduler::{
    ClusterSnapshot, Coverage, PodId, PodWebhook, SchedulingResult, UnknownReason, WorkloadName,
};

use super::recovery_blocker::RecoveryBlocker;
use super::report::{Outcome, WebhookReport};
use super::timing::SecondsRange;
use super::workload_impact::{WorkloadImpact, WorkloadImpacts};
use super::{Stage, Timing};

/// When a webhook has a pod again. The best sorts first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Back {
    At(SecondsRange),
    Unknown,
    Never,
}

struct Outage<'w> {
    webhook: &'w PodWebhook,
    /// Those that may bring it back.
    workloads: BTreeSet<Arc<WorkloadName>>,
    /// Whether it is known to be down.
    is_sure: bool,
}

/// The first write that a webhook is most sure to be asked about.
#[derive(Clone, Copy)]
struct Asked {
    write: FailoverWrite,
    coverage: Coverage,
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

fn asked(
    webhook: &PodWebhook,
    impact: &WorkloadImpact,
    snapshot: &ClusterSnapshot,
    timing: &Timing,
) -> Option<Asked> {
    let removal = &impact.example.removal;
    let pod = snapshot.pod(removal.id);
    let (old, new) = (&pod.requirements, &pod.next.as_ref()?.requirements);
    let no_labels = Labels::default();
    let storage = &snapshot.objects.storage;
    let is_moved = storage.single_node_claim(new).is_some();
    let has_a_service = || {
        snapshot.objects.services.iter().any(|(service, selector)| {
            service.namespace == new.namespace
                && !selector.is_empty()
                && selector.all_on(&new.labels)
        })
    };
    let coverage = |write| {
        let (pod, labels) = match write {
            // Without it, the pod is still replaced after its wait.
            FailoverWrite::SurgePod => return None,
            FailoverWrite::MarkNode | FailoverWrite::TaintNode => {
                (old, &snapshot.node_info(pod.node_id()?).node.labels)
            }
            FailoverWrite::SetPodStatus | FailoverWrite::DeletePod => (old, &old.labels),
            FailoverWrite::CreatePod | FailoverWrite::MarkReady => (new, &new.labels),
            FailoverWrite::BindPod => (new, &no_labels),
            FailoverWrite::DetachVolume => (is_moved.then_some(new)?, &no_labels),
            FailoverWrite::AttachVolume | FailoverWrite::ConfirmVolume => {
                (storage.attaches_any(new).then_some(new)?, &no_labels)
            }
            FailoverWrite::EnterService => (has_a_service().then_some(new)?, &no_labels),
        };
        let mut coverage = webhook.covers_write(write, &snapshot.objects, pod, labels);
        // A Node's deletion removes its pods with no mark and no taint.
        if write <= FailoverWrite::TaintNode && timing.nodes_deleted_after_seconds.is_some() {
            coverage = coverage.min(Coverage::Maybe);
        }
        // A shared volume may be attached to the new node already.
        if matches!(
            write,
            FailoverWrite::AttachVolume | FailoverWrite::ConfirmVolume
        ) && !is_moved
        {
            coverage = coverage.min(Coverage::Maybe);
        }
        (coverage != Coverage::No).then_some(Asked { write, coverage })
    };
    let to_come = webhook
        .writes
        .iter()
        .filter(|write| **write >= removal.next_write(pod));
    to_come
        .filter_map(|write| coverage(*write))
        .min_by_key(|asked| Reverse(asked.coverage))
}

/// Holds up the failovers that such webhooks cover, their own among them. `states` are those of the
/// snapshot's webhooks before the forecast.
pub(super) fn apply(
    impacts: &mut WorkloadImpacts,
    snapshot: &ClusterSnapshot,
    states: &[WebhookState],
    timing: &Timing,
    is_ongoing: bool,
) -> Vec<WebhookReport> {
    let mut down = Vec::new();
    for (webhook, state) in snapshot.webhooks.iter().zip(states) {
        let is_returning = |name: &&Arc<WorkloadName>| {
            is_ongoing && webhook.endpoints.is_empty() && impacts.contains_key(*name)
        };
        let workloads = match state {
            WebhookState::Up => all_lost(&webhook.endpoints, impacts, snapshot),
            WebhookState::Down | WebhookState::Unknown => Some(
                webhook
                    .workloads
                    .iter()
                    .filter(is_returning)
                    .cloned()
                    .collect(),
            ),
        };
        let is_sure = *state != WebhookState::Unknown;
        down.extend(workloads.map(|workloads| Outage {
            webhook,
            workloads,
            is_sure,
        }));
    }
    let mut reports = Vec::new();
    // Whichever comes back first may let the pods of the others be created.
    loop {
        let soonest = |outage: &Outage<'_>| {
            let each = outage.workloads.iter().map(|name| {
                let impact = &impacts[name];
                let asked = down
                    .iter()
                    .filter_map(|other| asked(other.webhook, impact, snapshot, timing));
                match asked.map(|asked| asked.coverage).max() {
                    Some(Coverage::Yes) => Back::Never,
                    Some(Coverage::Maybe) => back(impact).max(Back::Unknown),
                    _ => back(impact),
                }
            });
            each.min().unwrap_or(if outage.is_sure {
                Back::Never
            } else {
                Back::Unknown
            })
        };
        let Some((back, index)) = down.iter().map(soonest).zip(0..).min() else {
            return reports;
        };
        let Outage {
            webhook, workloads, ..
        } = down.remove(index);
        for impact in impacts.values_mut() {
            if let Some(asked) = asked(webhook, impact, snapshot, timing) {
                impact.needs_a_dead_webhook = true;
                hold_up(impact, webhook, asked, back);
            }
        }
        if workloads.is_empty() {
            continue;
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

fn hold_up(
    impact: &mut WorkloadImpact,
    webhook: &PodWebhook,
    Asked { write, coverage }: Asked,
    back: Back,
) {
    let removal = &impact.example.removal;
    // Kubernetes tries an eviction for a second, and every other write until it is made.
    let is_tried_once = write.is_of_the_eviction() && removal.stage != Some(Stage::Terminating);
    let is_down_then = match (back, removal.evicted) {
        (Back::At(back), _) if !is_tried_once => return delay(impact, webhook, coverage, back),
        (Back::At(_), _) if write <= FailoverWrite::TaintNode => false,
        (Back::At(back), Some(evicted)) if back.max < evicted.min => return,
        (Back::At(back), Some(evicted)) => evicted.max < back.min && removal.fenced_off.is_none(),
        (Back::At(_), None) => return,
        (Back::Unknown, _) => false,
        (Back::Never, _) => true,
    };
    let name = webhook.name.clone();
    let blocker = match webhook.while_down(coverage) {
        Some(_)
            if write == FailoverWrite::CreatePod && coverage == Coverage::Yes && !is_down_then =>
        {
            RecoveryBlocker::NotScheduled(SchedulingResult::Unknown(
                UnknownReason::WebhookMayBeDown(name),
            ))
        }
        Some(scheduling) if write == FailoverWrite::CreatePod => {
            RecoveryBlocker::NotScheduled(scheduling)
        }
        _ => RecoveryBlocker::WriteRefused {
            webhook: name,
            write,
            is_sure: is_down_then && coverage == Coverage::Yes,
        },
    };
    // A certain "no" says more than "unknown", and an earlier link of the chain more than a later.
    let was_open = impact.first.is_some() || impact.outcome() == Outcome::Replaced;
    let says_more = match blocker.outcome() {
        Outcome::NeverEvicted => true,
        Outcome::Refused => {
            impact.outcome() < Outcome::Refused || impact.outcome() == Outcome::Unknown
        }
        _ => false,
    };
    match &impact.example.result {
        Err(known) if !was_open && !says_more => impact.stop(known.clone()),
        _ => impact.stop(blocker),
    }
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
        doubt_what_needs_berth(impacts, snapshot, back);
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

/// Under `Ignore`, a pod that is created while Berth is down keeps its hard spread, and gets no toleration.
fn doubt_what_needs_berth(impacts: &mut WorkloadImpacts, snapshot: &ClusterSnapshot, back: Back) {
    for impact in impacts.values_mut() {
        let may_come_first =
            |first: SecondsRange| !matches!(back, Back::At(back) if back.max < first.min);
        let Some(next) = snapshot
            .pod(impact.example.removal.id)
            .next
            .as_ref()
            .filter(|_| impact.first.is_some_and(may_come_first))
        else {
            continue;
        };
        let reason = if next.admitted_in(snapshot).requirements != next.requirements {
            UnknownReason::NotRelaxed
        } else if !next.added_tolerations.is_empty()
            && snapshot.ask_scheduler(&next.without_placement()).is_no()
        {
            UnknownReason::NotPlaced
        } else {
            continue;
        };
        impact.stop(RecoveryBlocker::NotScheduled(SchedulingResult::Unknown(
            reason,
        )));
    }
}
