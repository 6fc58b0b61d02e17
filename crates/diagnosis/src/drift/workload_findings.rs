//! What a person should know about the running workloads, beyond their rows.

use berth_admission::decide::Reason;
use berth_admission::model::Wait;
use berth_admission::shell;
use berth_admission::wording::{counted, listed};

use super::{Finding, SyncState, WorkloadCollector, WorkloadRow, prediction_findings};

pub const OUT_OF_SCOPE: &str = "is outside the webhook's scope, so no policy acts there; label it berth.dev/enabled=true, unless the chart excludes it";

/// `namespace` is the one that was looked at, if not all.
pub fn findings(collector: &WorkloadCollector<'_>, namespace: Option<&str>) -> Vec<Finding> {
    let mut all = prediction_findings::of(collector);
    all.extend(collector.rows().flat_map(of_row));
    if collector.pick.is_all() {
        all.extend(unused_components(collector, namespace));
    }
    for name in collector.rules.overlooked(namespace) {
        all.push(Finding {
            kind: "outOfScope",
            subject: format!("Namespace {name}"),
            message: format!("it {OUT_OF_SCOPE}"),
        });
    }
    if let Some(subject) = movable(collector, |row| row.longest_wait() == Wait::Forever) {
        let message = "never leaves a failed node, since a toleration of its own has no time limit; if that is a \
                       wildcard, no policy can shorten it, so narrow it in the workload";
        all.push(Finding {
            kind: "never",
            subject,
            message: message.into(),
        });
    }
    if let Some(subject) = movable(collector, |row| row.workload.replaces_when_gone()) {
        let message = format!(
            "on a dead node a StatefulSet's pod stays Terminating, and is not replaced, however short its wait; {}",
            shell::fence_advice()
        );
        all.push(Finding {
            kind: "statefulSet",
            subject,
            message,
        });
    }
    all
}

/// Those of the workloads in Berth's care that are `wanted`, as a list.
fn movable(
    collector: &WorkloadCollector<'_>,
    wanted: impl Fn(&WorkloadRow) -> bool,
) -> Option<String> {
    let titles: Vec<String> = collector
        .rows()
        .filter(|row| {
            !matches!(row.state, SyncState::Exempt | SyncState::OutOfScope)
                && row.pods > 0
                && wanted(row)
        })
        .map(WorkloadRow::title)
        .collect();
    (!titles.is_empty()).then(|| listed(titles))
}

fn of_row(row: &WorkloadRow) -> Vec<Finding> {
    let mut found = Vec::new();
    let mut report = |kind, message| {
        found.push(Finding {
            kind,
            subject: row.title(),
            message,
        })
    };
    let pods = counted(row.pods_out_of_sync, "pod");
    match row.state {
        SyncState::Missed => report(
            "missed",
            format!(
                "Berth never saw {pods} being created, or had no policy to apply then; {}",
                remedy(row)
            ),
        ),
        SyncState::Outdated => report(
            "outdated",
            format!("an older policy was applied to {pods}; {}", remedy(row)),
        ),
        _ => {}
    }
    for note in &row.notes {
        match note.reason {
            Reason::Denied => report(
                "refused",
                format!("its next pod would be refused: {}", note.message),
            ),
            Reason::ReservedPool => report("reserved", note.message.clone()),
            Reason::Audit => report("audit", note.message.clone()),
            Reason::MissingPool => report("missingPool", note.message.clone()),
            _ => {}
        }
    }
    // One is enough to explain a long bar or a missing pool on a row that is in sync.
    let stands = |reason| match reason {
        Reason::OwnWait | Reason::Wildcard => row.longest_wait() != Wait::Forever,
        Reason::SelectorConflict | Reason::AffinityConflict => true,
        _ => false,
    };
    if let Some(note) = row.notes.iter().find(|note| stands(note.reason)) {
        report("authorsValue", note.message.clone());
    }
    found
}

fn remedy(row: &WorkloadRow) -> String {
    if row
        .notes
        .iter()
        .any(|note| note.reason == Reason::MissingPool)
    {
        return "fix its policy's pool first".into();
    }
    let sync = shell::inline("berth sync");
    let restart = shell::inline("berth sync --restart");
    let means = match (row.needs_restart, row.workload.kind.as_str()) {
        (false, _) => sync.as_str(),
        (true, _) if row.runs_where_it_should => {
            "it already runs where it should, and its next rollout"
        }
        (true, _) if row.unschedulable() => "once its next pod can be scheduled, a restart",
        (true, "Deployment" | "StatefulSet") if row.workload.group.is_empty() => restart.as_str(),
        (true, _) => "creating it again",
    };
    let mut steps = Vec::new();
    let mut rest = row.changes.clone();
    if row.needs_restart {
        let in_place: Vec<String>;
        (in_place, rest) = rest
            .into_iter()
            .partition(|change| row.changes_in_place.contains(change));
        if !in_place.is_empty() {
            steps.push(format!("{sync} would {}", in_place.join(", and ")));
        }
    }
    if rest.is_empty() {
        rest.push("drop a toleration that no longer counts".into());
    }
    steps.push(format!("{means} would {}", rest.join(", and ")));
    steps.join("; ")
}

fn unused_components(collector: &WorkloadCollector<'_>, namespace: Option<&str>) -> Vec<Finding> {
    let (policies, place) = match namespace {
        Some(name) => (
            collector.rules.covering(name).unwrap_or_default(),
            format!("in {name}"),
        ),
        None => (collector.rules.set.policies().collect(), "in scope".into()),
    };
    let mut found = Vec::new();
    for policy in policies {
        // Its components may be for the namespaces that were not looked at.
        if namespace.is_some()
            && policy
                .spec
                .namespaces
                .as_ref()
                .is_none_or(|names| names.len() > 1)
        {
            continue;
        }
        let used = collector.used.get(&policy.name);
        for component in &policy.spec.components {
            if !used.is_some_and(|used| used.contains(&component.name)) {
                found.push(Finding {
                    kind: "unusedComponent",
                    subject: format!("BerthPolicy {}", policy.name),
                    message: format!("component {} matches no pod {place}", component.name),
                });
            }
        }
    }
    found
}
