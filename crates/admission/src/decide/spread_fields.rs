//! A pod's topology spread constraints, and Berth's edits to them.

use crate::model::pod::PodSpecView;

/// The topology keys of a pod's constraints.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct SpreadFields<'a> {
    /// Those with `ScheduleAnyway`.
    pub soft: Vec<&'a str>,
    /// Those with `DoNotSchedule` and `nodeTaintsPolicy: Honor`.
    pub honouring: Vec<&'a str>,
}

/// What Berth gave the pod before is taken back, and what it gives now is added.
#[derive(Clone, Debug, Default)]
pub struct SpreadEdits<'a> {
    /// The key and the `maxSkew` of each soft constraint.
    pub(super) added: Vec<(&'a str, i64)>,
    /// The `matchLabels` of those.
    pub(super) selector: Vec<(&'a str, &'a str)>,
    /// The indexes of the hard constraints that get `Honor`.
    pub(super) relaxed: Vec<usize>,
    /// The indexes of the constraints that Berth added before, in order.
    pub(super) earlier_added: Vec<usize>,
    pub(super) earlier_relaxed: Vec<usize>,
}

impl<'a> SpreadFields<'a> {
    pub fn of(spec: &'a PodSpecView<'a>) -> Self {
        Self::edited(spec, &SpreadEdits::default())
    }

    pub fn edited(spec: &'a PodSpecView<'a>, edits: &SpreadEdits<'a>) -> Self {
        let mut fields = Self::default();
        for (index, constraint) in spec.topology_spread_constraints.iter().enumerate() {
            let honours = constraint.honours_taints() && !edits.earlier_relaxed.contains(&index);
            if !constraint.is_hard() && !edits.earlier_added.contains(&index) {
                fields.soft.push(&constraint.topology_key);
            } else if constraint.is_hard() && (honours || edits.relaxed.contains(&index)) {
                fields.honouring.push(&constraint.topology_key);
            }
        }
        fields.soft.extend(edits.added.iter().map(|(key, _)| key));
        fields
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
