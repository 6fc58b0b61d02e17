//! Where a pod runs: a selector or a preference, and the tolerations that let it in.

use std::borrow::Cow;

use super::applied_record::PlacementRecord;
use super::{Decision, Reason};
use crate::model::affinity::Preference;
use crate::model::{Labels, Pin, Toleration, toleration};
use crate::policy::{OnConflict, Origin, PolicySet, Strength, WantedPlacement};
use crate::wording::clipped;

pub(super) const UNDONE: &str = "placement is left undone";

/// A placement with its pool looked up.
pub struct Target<'a> {
    pub labels: Cow<'a, Labels>,
    /// None of them covers another.
    pub tolerations: Vec<&'a Toleration<'a>>,
}

impl<'a> Target<'a> {
    /// None if the pool doesn't exist.
    pub fn of(wanted: WantedPlacement<'a>, set: &'a PolicySet) -> Option<Self> {
        let pool = match wanted.pool {
            Some(name) => Some(set.pool(name)?),
            None => None,
        };
        let labels = match (
            pool.map(|pool| &pool.spec.node_selector),
            wanted.node_selector,
        ) {
            (Some(pool), Some(own)) => Cow::Owned(pool.iter().chain(own.iter()).collect()),
            (Some(only), None) | (None, Some(only)) => Cow::Borrowed(only),
            (None, None) => Cow::default(),
        };
        let tolerations = toleration::pruned(
            pool.into_iter()
                .flat_map(|pool| &pool.tolerations)
                .chain(wanted.tolerations),
        );
        Some(Self {
            labels,
            tolerations,
        })
    }
}

pub(super) fn apply<'a>(
    decision: &mut Decision<'a>,
    wanted: WantedPlacement<'a>,
    set: &'a PolicySet,
) {
    let origin = wanted.origin;
    let pool = wanted.pool.unwrap_or_default();
    let Some(target) = Target::of(wanted, set) else {
        let message = format!("{origin} names the pool {pool}, which doesn't exist; {UNDONE}");
        decision.note(Reason::MissingPool, message);
        return;
    };
    let mut record = PlacementRecord {
        policy: origin.policy.into(),
        pool: pool.into(),
        ..PlacementRecord::default()
    };
    match wanted.strength {
        _ if target.labels.is_empty() => {}
        Strength::Allowed => {}
        // The kubelet fails a pod whose selector its node doesn't meet.
        _ if decision.bound => decision.note(
            Reason::NodeName,
            "the pod names its node, so it gets no selector or affinity",
        ),
        Strength::Preferred => {
            if decision
                .draft
                .prefer(Preference::for_labels(&target.labels), None)
            {
                record.preferred = target.labels.into_owned();
            }
        }
        Strength::Required => {
            if let Some(Conflict { reason, message }) = conflict(decision, &target.labels, wanted) {
                decision.conflict(wanted.on_conflict, reason, &message, UNDONE);
                return;
            }
            match pinned(decision, &target.labels, wanted) {
                Some(message) => decision.note(Reason::Pinned, message),
                None => require(decision, &target.labels, &mut record),
            }
        }
    }
    for toleration in target.tolerations {
        let toleration = decision.draft.respell(toleration);
        if tolerate(decision, &toleration, origin) {
            record.tolerations.push(toleration.to_static());
        }
    }
    decision.placed = true;
    if !record.is_empty() {
        decision.applied.placement.push(record);
    }
}

/// Something in the pod's own spec that contradicts a required selector.
struct Conflict {
    reason: Reason,
    message: String,
}

fn conflict(
    decision: &Decision<'_>,
    labels: &Labels,
    wanted: WantedPlacement<'_>,
) -> Option<Conflict> {
    let origin = wanted.origin;
    let spec = decision.draft.pod.spec;
    if let Some(requirement) = spec
        .node_affinity()
        .and_then(|affinity| affinity.contradiction(labels))
    {
        let message = format!(
            "{origin} selects {labels}, but the pod's spec.affinity.nodeAffinity requires {requirement}"
        );
        return Some(Conflict {
            reason: Reason::AffinityConflict,
            message,
        });
    }
    // A key may be the RuntimeClass's, whose plugin runs again after Berth and refuses another value.
    let overriding = wanted.on_conflict == OnConflict::Override;
    if overriding && spec.runtime_class_name.is_empty() {
        return None;
    }
    labels.iter().find_map(|(key, value)| {
        let own = clipped(
            decision.draft.selected(key).filter(|own| *own != value)?,
            80,
        );
        let why = if overriding {
            ", perhaps from its RuntimeClass"
        } else {
            ""
        };
        let message = format!(
            "{origin} sets spec.nodeSelector {key} to {value:?}, but the pod has {own:?}{why}"
        );
        Some(Conflict {
            reason: Reason::SelectorConflict,
            message,
        })
    })
}

/// A pod that its own spec ties to a node would stay Pending with a selector that the node lacks.
fn pinned(decision: &Decision<'_>, labels: &Labels, wanted: WantedPlacement<'_>) -> Option<String> {
    // One that runs with the selector is on a node that has it, and a restart would gain nothing.
    if wanted.on_conflict != OnConflict::Keep || decision.runs_with_selector {
        return None;
    }
    let draft = &decision.draft;
    let pin = Pin::of(|key| draft.selected(key), draft.pod.spec.node_affinity())?;
    if labels
        .iter()
        .all(|(key, value)| draft.selected(key) == Some(value))
    {
        return None;
    }
    Some(format!(
        "{} selects {labels}, but the pod can run only on {pin}; it gets the tolerations and no selector",
        wanted.origin
    ))
}

fn require(decision: &mut Decision<'_>, labels: &Labels, record: &mut PlacementRecord) {
    let draft = &mut decision.draft;
    record.node_selector = labels
        .iter()
        .filter(|(key, value)| draft.selected(key) != Some(value))
        .collect();
    record.was = record
        .node_selector
        .iter()
        .filter_map(|(key, _)| Some((key, draft.selected(key)?)))
        .collect();
    for (key, value) in record.node_selector.iter() {
        draft.select(key.to_owned().into(), Some(value.to_owned().into()));
    }
}

/// Adds `wanted` where it will be the first match, and says whether it did.
fn tolerate<'a>(decision: &mut Decision<'a>, wanted: &Toleration<'a>, origin: Origin<'_>) -> bool {
    let draft = &decision.draft;
    let cuts_short = |own: &Toleration<'_>| {
        own.competes_with(wanted)
            && own
                .seconds
                .is_some_and(|own| wanted.seconds.is_none_or(|ours| own < ours))
    };
    let covered_at = draft.find(|own| own.covers(wanted)).map(|(index, _)| index);
    let first_timed = draft
        .find(cuts_short)
        .filter(|(index, _)| covered_at.is_none_or(|covered| *index < covered));
    // Only a keyless entry is overtaken, and only by an entry that no other covers.
    let stays_first = first_timed
        .map(|(_, own)| own)
        .filter(|own| covered_at.is_some() || !own.key.is_empty());
    let useless = covered_at.is_some() || stays_first.is_some_and(|own| own.includes(wanted));
    let ahead_of = draft
        .find(|own| own.key.is_empty() && cuts_short(own))
        .map(|(index, _)| index);
    if let Some(own) = stays_first {
        let warning = format!(
            "{origin} tolerates {}, but the pod's own {} matches first, so it is evicted after that time",
            wanted.brief(),
            own.brief()
        );
        decision.note(Reason::OwnTimedToleration, warning);
    }
    if useless {
        return false;
    }
    decision.draft.tolerate(wanted.clone(), ahead_of);
    true
}
