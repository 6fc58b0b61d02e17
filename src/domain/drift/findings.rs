//! What a person should know about the running workloads, beyond their rows.

use serde::Serialize;

use super::{Row, State, Tally};
use crate::domain::decide::Reason;
use crate::domain::model::Wait;
use crate::domain::wording::{counted, listed};

#[derive(Debug, Serialize)]
pub struct Finding {
    pub kind: &'static str,
    /// A workload, a policy, or a list of workloads.
    pub subject: String,
    pub message: String,
}

/// `namespace` is the one that was looked at, if not all.
pub fn findings(tally: &Tally<'_>, namespace: Option<&str>) -> Vec<Finding> {
    let mut all: Vec<Finding> = tally.rows().flat_map(of_row).collect();
    all.extend(unused_components(tally, namespace));
    all.extend(
        tally
            .rules
            .overlooked(namespace)
            .into_iter()
            .map(|name| Finding {
                kind: "outOfScope",
                subject: format!("Namespace {name}"),
                message: format!("it {}", super::OUT_OF_SCOPE),
            }),
    );
    all.extend(tally.stuck.iter().map(|(pod, node)| Finding {
        kind: "stuck",
        subject: format!("Pod {pod}"),
        message: format!(
            "it is Terminating on {node}, which is not ready, so its StatefulSet won't replace it; {}",
            super::FENCE
        ),
    }));
    let movable = tally
        .rows()
        .filter(|row| !matches!(row.state, State::Exempt | State::OutOfScope));
    let mut together = |kind, rows: Vec<&Row>, message: &str| {
        let subject = listed(rows.iter().map(|row| row.title()));
        all.extend((!rows.is_empty()).then(|| Finding {
            kind,
            subject,
            message: message.into(),
        }));
    };
    together(
        "never",
        movable
            .clone()
            .filter(|row| row.longest_wait() == Wait::Forever)
            .collect(),
        "never leaves a failed node, since a toleration of its own has no time limit; if that is a wildcard, no \
         policy can shorten it, so narrow it in the workload",
    );
    together(
        "statefulSet",
        movable.filter(|row| row.kind == "StatefulSet").collect(),
        &format!(
            "on a dead node a StatefulSet's pod stays Terminating, and is not replaced, however short its wait; {}",
            super::FENCE
        ),
    );
    all
}

fn of_row(row: &Row) -> Vec<Finding> {
    let finding = |kind, message| Finding {
        kind,
        subject: row.title(),
        message,
    };
    let remedy = match (row.needs_restart, row.kind.as_str()) {
        (false, _) => "`berth sync` would",
        (true, "Deployment" | "StatefulSet") => "`berth sync --restart` would",
        (true, _) => "creating it again would",
    };
    let (pods, changes) = (counted(row.pods_out_of_sync, "pod"), row.changes.join("; "));
    let changes = if changes.is_empty() {
        "drop a toleration that no longer counts".into()
    } else {
        changes
    };
    let mut found = Vec::from_iter(match row.state {
        State::Missed => Some(finding(
            "missed",
            format!("Berth missed {pods}; {remedy} {changes}"),
        )),
        State::Outdated => Some(finding(
            "outdated",
            format!("{pods} with an older policy; {remedy} {changes}"),
        )),
        _ => None,
    });
    found.extend(row.unmet_selector.iter().map(|selector| {
        finding(
            "pending",
            format!("Pending, since no ready node that it may use has {selector}"),
        )
    }));
    found.extend(row.notes.iter().filter_map(|note| match note.reason {
        Reason::Denied => Some(finding(
            "refused",
            format!("its next pod would be refused: {}", note.message),
        )),
        Reason::Audit => Some(finding("audit", note.message.clone())),
        Reason::MissingPool => Some(finding("missingPool", note.message.clone())),
        _ => None,
    }));
    // One is enough to explain a long bar or a missing pool on a row that is in line.
    let stands = |reason| match reason {
        Reason::OwnWait | Reason::Wildcard => row.longest_wait() != Wait::Forever,
        _ => matches!(reason, Reason::SelectorConflict | Reason::AffinityConflict),
    };
    found.extend(
        row.notes
            .iter()
            .find(|note| stands(note.reason))
            .map(|note| finding("authorsValue", note.message.clone())),
    );
    found
}

fn unused_components(tally: &Tally<'_>, namespace: Option<&str>) -> Vec<Finding> {
    let (policies, place) = match namespace {
        Some(name) => (
            tally.rules.covering(name).unwrap_or_default(),
            format!("in {name}"),
        ),
        None => (tally.rules.set.policies().collect(), "in scope".into()),
    };
    let components = policies.iter().flat_map(|policy| {
        policy
            .spec
            .components
            .iter()
            .map(move |c| (&policy.name, &c.name))
    });
    components
        .filter(|(policy, component)| {
            !tally
                .used
                .get(*policy)
                .is_some_and(|used| used.contains(*component))
        })
        .map(|(policy, component)| Finding {
            kind: "unusedComponent",
            subject: format!("BerthPolicy {policy}"),
            message: format!("component {component} matches no pod {place}"),
        })
        .collect()
}
