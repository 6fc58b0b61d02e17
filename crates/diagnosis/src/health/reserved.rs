//! The condition `Reserved`.

use berth_admission::enroll::is_member;
use berth_admission::model::{Node, Taint};
use berth_admission::policy::{Condition, Mode, Pool, PoolStatus};
use berth_admission::wording::listed;

use super::{ConditionReason, ControllerCondition};

const STRANDED: &str = "these workloads could enter, and so get no next pod under Enforce";

pub fn stranded_remark(workloads: &[String]) -> String {
    format!("{STRANDED}: {}", listed(workloads))
}

/// Whether its Event is a warning.
pub fn needs_attention(condition: &Condition) -> bool {
    let is_written = [ConditionReason::Enforced, ConditionReason::Audit]
        .iter()
        .any(|reason| reason.is_of(condition));
    !is_written || condition.message.contains(STRANDED)
}

/// `reason` is why the admission policy could not be written.
pub fn not_written(reason: ConditionReason, cause: &str, has_older_rule: bool) -> PoolStatus {
    let result = if has_older_rule {
        "the last good policy stays in force"
    } else {
        "the pool is not reserved"
    };
    ControllerCondition::Reserve.status(reason, &format!("{result}, because {cause}"))
}

/// `remarks` follow what the mode means.
pub fn written(mode: Mode, remarks: &[String]) -> PoolStatus {
    let (reason, meaning) = match mode {
        Mode::Enforce => (
            ConditionReason::Enforced,
            "pods of other namespaces that could enter are refused",
        ),
        Mode::Audit => (
            ConditionReason::Audit,
            "pods of other namespaces that could enter get only a warning",
        ),
    };
    let sentences = [&[meaning.to_owned()], remarks].concat();
    ControllerCondition::Reserve.status(reason, &sentences.join("; "))
}

/// Where the reservation does less than it seems to, or more.
pub fn gaps<'p>(
    pool: &Pool,
    others: impl Iterator<Item = &'p Pool>,
    nodes: &[Node],
) -> Vec<String> {
    let repelling: Vec<&Taint> = pool
        .spec
        .taints
        .iter()
        .filter(|taint| taint.repels())
        .collect();
    let has_all = |taints: &[Taint]| repelling.iter().all(|taint| taints.contains(taint));
    let open = nodes
        .iter()
        .filter(|node| is_member(pool, node) && !has_all(&node.taints));
    let twins = others.filter(|other| other.name != pool.name && has_all(&other.spec.taints));
    let lists = [
        (
            "these members lack a taint, so other pods can be scheduled on them",
            listed(open.map(|node| &node.name)),
        ),
        (
            "these pools have the same taints, so their pods pass only with a selector that rules this one out",
            listed(twins.map(|other| &other.name)),
        ),
    ];
    let found = lists.into_iter().filter(|(_, names)| !names.is_empty());
    found
        .map(|(what, names)| format!("{what}: {names}"))
        .collect()
}
