//! A pod's topology spread constraints, and Berth's edits to them.

use crate::model::pod::{PodSpecView, SpreadConstraintView};

/// The topology keys of a pod's constraints.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct SpreadFields<'a> {
    /// Those with `ScheduleAnyway`.
    pub soft: Vec<&'a str>,
    /// Those with `DoNotSchedule` and `nodeTaintsPolicy: Honor`.
    pub honouring: Vec<&'a str>,
}

/// What a fresh copy of the pod gets. The patch adds what the pod lacks of it, and removes nothing.
#[derive(Clone, Debug, Default)]
pub struct SpreadEdits<'a> {
    /// Each gives a soft constraint.
    pub keys: Vec<&'a str>,
    /// The `matchLabels` of those.
    pub(super) selector: Vec<(&'a str, &'a str)>,
    /// The hard constraints that get `Honor`.
    pub relaxed: Vec<&'a str>,
    /// What Berth has given the pod before, and a fresh copy starts without.
    pub(super) earlier: SpreadFields<'a>,
}

impl<'a> SpreadFields<'a> {
    pub fn of(spec: &'a PodSpecView<'a>) -> Self {
        let keys = |wanted: fn(&&SpreadConstraintView<'_>) -> bool| {
            let constraints = spec.topology_spread_constraints.iter();
            constraints
                .filter(wanted)
                .map(|constraint| &*constraint.topology_key)
                .collect()
        };
        Self {
            soft: keys(|constraint| !constraint.is_hard()),
            honouring: keys(|constraint| constraint.is_hard() && constraint.honours_taints()),
        }
    }

    pub fn edited(mut self, edits: &SpreadEdits<'a>) -> Self {
        self.soft.retain(|key| !edits.earlier.soft.contains(key));
        self.soft.extend(&edits.keys);
        self.honouring
            .retain(|key| !edits.earlier.honouring.contains(key));
        self.honouring.extend(&edits.relaxed);
        self
    }

    /// What `other` adds, each step beginning with a verb.
    pub(super) fn changes_to(&self, other: &SpreadFields<'_>) -> Vec<String> {
        let mut changes = Vec::new();
        if self.soft.is_empty() && !other.soft.is_empty() {
            changes.push(format!(
                "add a topology spread over {}",
                other.soft.join(", ")
            ));
        }
        for key in other
            .honouring
            .iter()
            .filter(|key| !self.honouring.contains(key))
        {
            changes.push(format!(
                "set nodeTaintsPolicy: Honor on its topology spread over {key}"
            ));
        }
        changes
    }
}
