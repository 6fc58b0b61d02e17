//! Whether each pool exists, has nodes, and has been enrolled.

use std::collections::BTreeSet;

use super::Check;
use crate::domain::enroll;
use crate::domain::health::Survey;
use crate::domain::install::Install;
use crate::domain::model::Node;
use crate::domain::model::daemon_set::DaemonSet;
use crate::domain::policy::{PolicySet, Settings};
use crate::domain::wording::counted;

const NAME: &str = "pools";

pub fn pools(
    set: &PolicySet,
    install: Option<&Install>,
    nodes: &[Node],
    daemon_sets: &[DaemonSet],
) -> Vec<Check> {
    let mut checks = missing(set);
    let nodes = Vec::from_iter(nodes);
    let survey = Survey::take(set, &nodes, &Vec::from_iter(daemon_sets));
    let enrolment_is_off = install.is_some_and(|install| !install.enrolls());
    for pool in set.pools() {
        let name = &pool.name;
        checks.push(match survey.census(name).unwrap_or_default().nodes {
            0 => Check::failed(
                NAME,
                format!("pool {name} has no nodes, so pods that require it stay Pending"),
            ),
            count => Check::ok(NAME, format!("pool {name} has {}", counted(count, "node"))),
        });
        if pool.spec.enroll.is_some() && enrolment_is_off {
            let fix = "set the chart's enroll.enabled";
            checks.push(Check::warning(
                NAME,
                format!("pool {name} has `enroll`, but enrolment is off; {fix}"),
            ));
        }
        let mut warn =
            |text: String| checks.push(Check::warning(NAME, format!("pool {name}: {text}")));
        for conflict in survey.conflicts(name) {
            warn(conflict);
        }
        for withheld in survey.withheld(name) {
            warn(format!("{withheld}; run `berth pool enroll {name}`"));
        }
        for shut_out in enroll::shut_out(pool, &nodes, daemon_sets, |_, _| true) {
            warn(shut_out.to_string());
        }
    }
    checks
}

fn missing(set: &PolicySet) -> Vec<Check> {
    let mut checks = Vec::new();
    for policy in set.policies() {
        let names: BTreeSet<_> = policy
            .spec
            .all_settings()
            .filter_map(Settings::pool_name)
            .collect();
        for name in names.into_iter().filter(|name| set.pool(name).is_none()) {
            let message = format!(
                "policy {} names the pool {name}, which doesn't exist",
                policy.name
            );
            checks.push(Check::failed(NAME, message));
        }
    }
    checks
}
