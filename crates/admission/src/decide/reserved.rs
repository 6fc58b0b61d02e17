//! Berth never gives a pod what a reservation would then refuse it for.

use super::placement::{self, UNDONE};
use super::{Decision, Reason};
use crate::model::labels::NamedLabels;
use crate::policy::{Mode, OnConflict, PolicySet, WantedPlacement};
use crate::reserve::Violation;

pub(super) fn place<'a>(
    decision: &mut Decision<'a>,
    wanted: WantedPlacement<'a>,
    set: &'a PolicySet,
    namespace: NamedLabels<'_>,
) {
    // Only its node decides on a pod that names one.
    if set.reserved_pools().is_empty() || decision.bound {
        return placement::apply(decision, wanted, set);
    }
    let before = decision.clone();
    placement::apply(decision, wanted, set);
    let Some(violation) = new_violation(&before, decision, set, namespace) else {
        return;
    };
    *decision = before;
    let message = format!(
        "{} would let the pod into the pool {}, which is reserved for other namespaces",
        wanted.origin, violation.pool
    );
    let on_conflict = if violation.is_sure {
        wanted.on_conflict
    } else {
        OnConflict::Keep
    };
    decision.conflict(on_conflict, Reason::ReservedPool, &message, UNDONE);
}

fn new_violation(
    before: &Decision<'_>,
    after: &Decision<'_>,
    set: &PolicySet,
    namespace: NamedLabels<'_>,
) -> Option<Violation> {
    let (before, after) = (before.draft.scheduling(), after.draft.scheduling());
    set.reserved_pools()
        .iter()
        .filter(|pool| {
            pool.reservation_mode() == Some(Mode::Enforce) && pool.is_closed_to(namespace)
        })
        .filter(|pool| before.entry_fields("").violation(pool, None).is_none())
        .find_map(|pool| after.entry_fields("").violation(pool, None))
}
