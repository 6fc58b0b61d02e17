//! The phrases that every form of a report uses.

use berth_admission::webhook_configuration::PODS_ENTRY;
use berth_admission::wording::duration;
use berth_scheduler::needs::{MAX_OUTAGE, MaxOutage};

use crate::gate::GateResult;
use crate::outage::{FailureReport, Outcome, WorkloadReport};

/// As `Deployment shop/web`.
pub fn title(row: &WorkloadReport) -> String {
    let name = &row.workload;
    format!("{} {}/{}", name.shown_kind(), name.namespace, name.name)
}

/// As `down for 1m to 1m28s`.
pub fn state(workload: &WorkloadReport) -> String {
    let down = if workload.workload.is_service() {
        "down"
    } else {
        "stopped"
    };
    match workload.seconds {
        _ if !workload.down && workload.is_at_risk => "may be down".into(),
        _ if !workload.down => "stays up".into(),
        Some(seconds) => format!(
            "{down} for {} to {}",
            duration(seconds.min),
            duration(seconds.max)
        ),
        None if workload.outcome == Outcome::Unknown => format!("{down} for an unknown time"),
        None => format!("{down} until someone acts"),
    }
}

/// The same for a cell of a table, with only the longest time.
pub fn brief_state(workload: &WorkloadReport) -> String {
    match workload.seconds {
        _ if !workload.down && !workload.warnings.is_empty() => "at risk".into(),
        _ if !workload.down && workload.outcome != Outcome::Replaced => "up, short".into(),
        _ if !workload.down => "up".into(),
        _ if !workload.workload.is_service() => "stopped".into(),
        Some(seconds) => format!("down {}", duration(seconds.max)),
        None if workload.outcome == Outcome::Unknown => "unknown".into(),
        None => "stays down".into(),
    }
}

pub fn loss(workload: &WorkloadReport) -> String {
    let pods = match (workload.pods_lost, workload.pods) {
        (1, 1) => "its only pod".into(),
        (lost, all) if lost == all => format!("all {all} pods"),
        (lost, all) => format!("{lost} of {all} pods"),
    };
    let outcome = match workload.outcome {
        Outcome::Replaced => "",
        Outcome::NoRoom => "; no capacity for a replacement",
        Outcome::NoNode => "; no node for a replacement",
        Outcome::Refused => "; a replacement is refused",
        Outcome::NeedsFencing => "; the dead node must be fenced",
        Outcome::NeverEvicted => "; Kubernetes never evicts it",
        Outcome::NotReplaced => "; its owner makes no replacement",
        Outcome::Unknown => "; its recovery is unknown",
    };
    match workload.pods_replaced {
        back @ 1.. if workload.outcome != Outcome::Replaced => format!(
            "loses {pods}, and gets {back} back; for the rest,{}",
            &outcome[1..]
        ),
        _ => format!("loses {pods}{outcome}"),
    }
}

/// None without a gate.
pub fn judgement(workload: &WorkloadReport) -> Option<String> {
    let judgement = workload.judgement?;
    Some(match judgement.limit {
        _ if judgement.in_baseline => "in the baseline".into(),
        MaxOutage::Seconds(limit) if !judgement.passes => format!("fails {}", duration(limit)),
        _ => "passes".into(),
    })
}

/// A sentence for each admission webhook that the failure takes down, Berth's first.
pub fn webhook_notes(failure: &FailureReport) -> Vec<String> {
    let mut notes = Vec::from_iter(failure.berth.clone());
    for webhook in failure
        .webhooks
        .iter()
        .filter(|webhook| webhook.name != PODS_ENTRY)
    {
        let until = match webhook.seconds {
            Some(seconds) => format!(
                " until one is back, after {} at the most",
                duration(seconds.max)
            ),
            None => String::new(),
        };
        notes.push(format!(
            "The webhook {} loses all its pods and fails closed, so the writes that it covers are refused{until}.",
            webhook.name
        ));
    }
    notes
}

/// What a reader must know to trust a gate. `list` joins names.
pub fn gate_notes(gate: &GateResult, list: impl Fn(&[String]) -> String) -> Vec<String> {
    let mut notes = Vec::from_iter(gate.invalid_annotations.iter().cloned());
    for (lead, names) in [
        (
            &*format!("the annotation {MAX_OUTAGE} allows a longer outage for"),
            Vec::from_iter(gate.loosened.iter().cloned()),
        ),
        (
            "the baseline excuses",
            Vec::from_iter(gate.in_baseline.iter().cloned()),
        ),
        (
            "the baseline no longer needs its entries for",
            gate.no_longer_needed.clone(),
        ),
    ] {
        if !names.is_empty() {
            notes.push(format!("{lead} {}", list(&names)));
        }
    }
    notes
}
