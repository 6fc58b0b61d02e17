//! The wait on a failed node. Only the first toleration that matches a taint counts, and the API
//! server has added its own before Berth sees the pod, so the work is to edit that first match.

use super::applied_record::{WaitRecord, Was};
use super::{Decision, Draft, Reason};
use crate::model::{ClusterDefault, Failure, Wait};
use crate::policy::{OnConflict, Seconds, WantedWait};

pub(super) fn apply(
    decision: &mut Decision<'_>,
    failure: Failure,
    wanted: WantedWait<'_>,
    cluster: ClusterDefault,
) {
    let WantedWait {
        origin,
        on_conflict,
        ..
    } = wanted;
    let Seconds::Wait(seconds) = wanted.seconds else {
        let message = format!("{origin} has {}: Unchanged", failure.setting());
        decision.note(Reason::Unchanged, message);
        return;
    };
    let record = |seconds, was, default| {
        Some(WaitRecord {
            policy: origin.policy.into(),
            seconds,
            was,
            default,
        })
    };
    let Some((index, first)) = decision
        .draft
        .find(|toleration| failure.tolerated_by(toleration))
    else {
        decision
            .draft
            .tolerate(failure.toleration().with_seconds(Some(seconds)), None);
        *decision.applied.wait_mut(failure) = record(seconds, None, false);
        return;
    };
    let own_wait = Wait::from_seconds(first.seconds);
    if own_wait == Wait::Seconds(seconds) {
        return;
    }
    let default = is_cluster_default(&decision.draft, index, failure, cluster);
    let bounds = wanted.bounds;
    let is_bounded = !default && !first.is_wildcard() && !bounds.is_empty();
    let seconds = match bounds.passed_by(own_wait) {
        _ if !is_bounded => seconds,
        Some(nearer_end) => nearer_end,
        None => {
            let name = failure.name();
            let message =
                format!("{origin} lets pods choose {bounds}, so the pod's own {name} wait stands");
            decision.note(Reason::WithinBounds, message);
            return;
        }
    };
    if default || (on_conflict == OnConflict::Override && !first.is_wildcard()) {
        let was = decision.draft.tolerations[index]
            .entry
            .seconds
            .replace(seconds);
        *decision.applied.wait_mut(failure) = record(
            seconds,
            Some(was.map_or(Was::Unlimited, Was::Seconds)),
            default,
        );
        return;
    }
    // An entry put ahead of a wildcard would be covered by it. PodTolerationRestriction prunes such
    // entries on each update, and the API server then refuses every update of the pod.
    let (reason, what) = if first.is_wildcard() {
        (Reason::Wildcard, "wildcard")
    } else {
        (Reason::OwnWait, "own")
    };
    let own = match first.seconds {
        Some(own) => format!("tolerationSeconds {own}"),
        None => "no tolerationSeconds, so it never leaves".into(),
    };
    let setting = failure.setting();
    let rule = if is_bounded {
        format!("lets pods choose {bounds} for {setting}")
    } else {
        format!("sets {setting} to {seconds}")
    };
    let conflict =
        format!("{origin} {rule}, but the pod's {what} entry in spec.tolerations has {own}");
    decision.conflict(on_conflict, reason, &conflict, "the pod's value stands");
}

fn is_cluster_default(
    draft: &Draft<'_>,
    index: usize,
    failure: Failure,
    cluster: ClusterDefault,
) -> bool {
    let slot = &draft.tolerations[index];
    if !slot.entry.same_entry(failure.toleration()) || slot.entry.seconds.is_none() {
        return false;
    }
    (slot.origin.is_some() && slot.origin == *draft.restored_defaults.get(failure))
        || slot.entry.seconds == Some(cluster.seconds(failure))
        || draft.pod.metadata.client_sent_no_tolerations()
}
