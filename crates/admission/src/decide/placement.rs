//! Where a pod runs: a selector, an affinity, and the tolerations that let it in.

use std::borrow::Cow;

use super::Draft;
use super::applied_record::PlacementRecord;
use super::placement_conflict::{Conflict, Demand};
use super::{Decision, Reason};
use crate::model::affinity::Preference;
use crate::model::{Labels, Toleration, toleration};
use crate::policy::{Origin, PolicySet, Strength, WantedPlacement};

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
        let labels = wanted.labels(set)?;
        let pool = wanted.pool.and_then(|name| set.pool(name));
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
    let none = Labels::default();
    let labels_if = |strength| {
        if wanted.strength == strength {
            &*target.labels
        } else {
            &none
        }
    };
    let demand = Demand {
        origin,
        labels: labels_if(Strength::Required),
        required: &wanted.node_affinity.required,
        on_conflict: wanted.on_conflict,
    };
    let preferred = labels_if(Strength::Preferred);
    if demand.is_empty() && preferred.is_empty() && wanted.node_affinity.is_empty() {
        // It has only tolerations.
    } else if decision.bound {
        // The kubelet fails a pod whose selector its node doesn't meet.
        decision.note(
            Reason::NodeName,
            "the pod names its node, so it gets no selector or affinity",
        );
    } else if let Some(flaw) = demand.flaw() {
        return decision.note(Reason::AffinityConflict, format!("{flaw}; {UNDONE}"));
    } else if let Some(Conflict { reason, message }) = demand.conflict(&decision.draft) {
        return decision.conflict(wanted.on_conflict, reason, &message, UNDONE);
    } else if let Some(message) = demand.pinned(&decision.draft)
        // One that runs with the selector is on a node that has it, and a restart would gain nothing.
        && !decision.runs_with_selector
    {
        decision.note(Reason::Pinned, message);
    } else {
        require(&mut decision.draft, demand, &mut record);
        if !preferred.is_empty()
            && decision
                .draft
                .prefer(Preference::for_labels(preferred), None)
        {
            record.preferred = preferred.clone();
        }
        for preference in wanted.node_affinity.preferences() {
            if decision.draft.prefer(preference.clone(), None) {
                record.preferences.push(preference);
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

fn require(draft: &mut Draft<'_>, demand: Demand<'_>, record: &mut PlacementRecord) {
    for requirement in demand.required {
        if !draft.affinity.requires(requirement) {
            draft.affinity.to_mut().require(requirement);
            record.required.push(requirement.clone());
        }
    }
    record.node_selector = demand
        .labels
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
