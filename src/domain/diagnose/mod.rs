//! The judgements of `berth doctor`, on what it has read.

mod annotations;
pub mod certificate;
pub mod probe;

use serde::Serialize;

pub use annotations::clashes;

use crate::domain::enroll;
use crate::domain::health::Survey;
use crate::domain::install::Install;
use crate::domain::model::Node;
use crate::domain::model::daemon_set::DaemonSet;
use crate::domain::policy::{PolicySet, Settings};
use crate::domain::wording::counted;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Outcome {
    Ok,
    Warning,
    Failed,
}

#[derive(Debug, Serialize)]
pub struct Check {
    pub name: &'static str,
    pub outcome: Outcome,
    pub message: String,
}

impl Outcome {
    pub fn of(self, name: &'static str, message: impl Into<String>) -> Check {
        Check {
            name,
            outcome: self,
            message: message.into(),
        }
    }
}

pub fn pools(
    set: &PolicySet,
    install: Option<&Install>,
    nodes: &[Node],
    daemon_sets: &[DaemonSet],
) -> Vec<Check> {
    let mut checks = Vec::new();
    let mut report = |outcome: Outcome, message: String| checks.push(outcome.of("pools", message));
    for policy in set.policies() {
        let names: std::collections::BTreeSet<_> = policy
            .spec
            .all_settings()
            .filter_map(Settings::pool_name)
            .collect();
        for name in names.into_iter().filter(|name| set.pool(name).is_none()) {
            report(
                Outcome::Failed,
                format!(
                    "policy {} names the pool {name}, which doesn't exist",
                    policy.name
                ),
            );
        }
    }
    let nodes = Vec::from_iter(nodes);
    let survey = Survey::take(set, &nodes, &Vec::from_iter(daemon_sets));
    let enrolment_is_off = install.is_some_and(|install| !install.enrolls());
    for pool in set.pools() {
        let name = &pool.name;
        match survey.census(name).unwrap_or_default().nodes {
            0 => report(
                Outcome::Failed,
                format!("pool {name} has no nodes, so pods that require it stay Pending"),
            ),
            count => report(
                Outcome::Ok,
                format!("pool {name} has {}", counted(count, "node")),
            ),
        }
        if pool.spec.enroll.is_some() && enrolment_is_off {
            report(
                Outcome::Warning,
                format!(
                    "pool {name} has `enroll`, but enrolment is off; set the chart's enroll.enabled"
                ),
            );
        }
        let withheld = survey
            .withheld(name)
            .into_iter()
            .map(|text| format!("{text}; run `berth pool enroll {name}`"));
        let shut_out = enroll::shut_out(pool, &nodes, daemon_sets, |_, _| true)
            .into_iter()
            .map(|set| set.to_string());
        for warning in survey
            .conflicts(name)
            .into_iter()
            .chain(withheld)
            .chain(shut_out)
        {
            report(Outcome::Warning, format!("pool {name}: {warning}"));
        }
    }
    checks
}
