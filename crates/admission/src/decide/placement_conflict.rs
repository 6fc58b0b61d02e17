//! What in a pod's own spec stands against the nodes that a policy requires.

use super::{Draft, Reason};
use crate::model::contradiction::{contradiction, stable_name};
use crate::model::node::{BETA_OS_LABEL, OS_LABEL};
use crate::model::selector::Requirement;
use crate::model::{Labelled, Labels, Pin};
use crate::policy::{OnConflict, Origin};
use crate::wording::{clipped, listed};

/// Each term grows by all of the expressions, so this bounds the patch.
const MAX_TERMS: usize = 64;

/// What a policy requires of a pod's node.
#[derive(Clone, Copy)]
pub(super) struct Demand<'a> {
    pub origin: Origin<'a>,
    pub labels: &'a Labels,
    pub required: &'a [Requirement],
    pub on_conflict: OnConflict,
}

pub(super) struct Conflict {
    pub reason: Reason,
    pub message: String,
}

impl Demand<'_> {
    pub fn is_empty(&self) -> bool {
        self.labels.is_empty() && self.required.is_empty()
    }

    fn worded(&self) -> String {
        let Self {
            origin,
            labels,
            required,
            ..
        } = self;
        match (labels.is_empty(), required.is_empty()) {
            (false, true) => format!("{origin} selects {labels}"),
            (true, _) => format!("{origin} requires {}", listed(*required)),
            (false, false) => format!(
                "{origin} selects {labels} and requires {}",
                listed(*required)
            ),
        }
    }

    /// Why no node could meet it, whatever the pod. Only `check` sees a policy and its pool together.
    pub fn flaw(&self) -> Option<String> {
        contradiction(self.labels, self.required)?;
        Some(format!("{}, which no node can meet", self.worded()))
    }

    pub fn conflict(&self, draft: &Draft<'_>) -> Option<Conflict> {
        let conflict = |reason| move |message| Conflict { reason, message };
        let by_affinity = self.against_own_terms(draft);
        let by_selector = || {
            self.against_own_os(draft)
                .or_else(|| self.against_own_selector(draft))
        };
        by_affinity
            .map(conflict(Reason::AffinityConflict))
            .or_else(|| by_selector().map(conflict(Reason::SelectorConflict)))
    }

    fn against_own_terms(&self, draft: &Draft<'_>) -> Option<String> {
        let count = draft.affinity.usable_terms().count();
        if count == 0 {
            return None;
        }
        let but = || {
            format!(
                "{}, but the pod's spec.affinity.nodeAffinity",
                self.worded()
            )
        };
        if count > MAX_TERMS && !self.required.is_empty() {
            return Some(format!("{} has over {MAX_TERMS} required terms", but()));
        }
        let selector = draft.node_selector();
        let os = own_os(draft).map(|(_, os)| (OS_LABEL, os));
        let stays = |(key, _): &(&str, &str)| self.labels.label(key).is_none();
        let own: Labels = selector.iter().chain(os).filter(stays).collect();
        let joint: Labels = own.iter().chain(self.labels.iter()).collect();
        let required = self
            .required
            .iter()
            .filter(|requirement| contradiction(&joint, [*requirement]).is_none());
        let required = Vec::from_iter(required);
        // Terms are alternatives, so each must be ruled out.
        let mut first = None;
        for term in draft.affinity.usable_terms() {
            let expressions = &term.match_expressions;
            let failing = contradiction(&joint, required.iter().copied().chain(expressions))?;
            if contradiction(&own, expressions).is_none() {
                first.get_or_insert(failing);
            }
        }
        Some(format!("{} requires {}", but(), first?))
    }

    /// No override changes what the pod's images were built for.
    fn against_own_os(&self, draft: &Draft<'_>) -> Option<String> {
        let (field, os) = own_os(draft)?;
        let is_other = |(key, value): (&str, &str)| {
            stable_name(key) == OS_LABEL && key != field && value != os
        };
        let rules_out = |r: &Requirement| stable_name(&r.key) == OS_LABEL && !r.holds_for(Some(os));
        (self.labels.iter().any(is_other) || self.required.iter().any(rules_out)).then(|| {
            format!(
                "{}, but the pod's {field} is {:?}",
                self.worded(),
                clipped(os, 80)
            )
        })
    }

    fn against_own_selector(&self, draft: &Draft<'_>) -> Option<String> {
        for requirement in self.required {
            let key = &requirement.key;
            let own = draft
                .selected(key)
                .filter(|_| self.labels.label(key).is_none());
            if let Some(own) = own.filter(|own| !requirement.holds_for(Some(own))) {
                let (origin, own) = (self.origin, clipped(own, 80));
                return Some(format!(
                    "{origin} requires {requirement}, but the pod's spec.nodeSelector has {own:?}"
                ));
            }
        }
        // A key may be the RuntimeClass's, whose plugin runs again after Berth and refuses another value.
        let overriding = self.on_conflict == OnConflict::Override;
        if overriding && draft.pod.spec.runtime_class_name.is_empty() {
            return None;
        }
        let why = if overriding {
            ", perhaps from its RuntimeClass"
        } else {
            ""
        };
        self.labels.iter().find_map(|(key, value)| {
            let own = clipped(draft.selected(key).filter(|own| *own != value)?, 80);
            let origin = self.origin;
            Some(format!(
                "{origin} sets spec.nodeSelector {key} to {value:?}, but the pod has {own:?}{why}"
            ))
        })
    }

    /// A pod that its own spec ties to a node would stay Pending if that node doesn't meet this.
    pub fn pinned(&self, draft: &Draft<'_>) -> Option<String> {
        if self.on_conflict != OnConflict::Keep {
            return None;
        }
        let pin = Pin::of(|key| draft.selected(key), Some(&draft.affinity))?;
        let is_met = self
            .labels
            .iter()
            .all(|(key, value)| draft.selected(key) == Some(value))
            && self
                .required
                .iter()
                .all(|r| draft.selected(&r.key).is_some() || draft.affinity.requires(r));
        let lacks = if self.required.is_empty() {
            "selector"
        } else {
            "selector or affinity"
        };
        (!is_met).then(|| {
            format!(
                "{}, but the pod can run only on {pin}; it gets the tolerations and no {lacks}",
                self.worded()
            )
        })
    }
}

/// The field that names the pod's OS, and its value.
fn own_os<'d>(draft: &'d Draft<'_>) -> Option<(&'static str, &'d str)> {
    let stated = draft
        .pod
        .spec
        .os
        .as_ref()
        .map(|os| &*os.name)
        .filter(|os| !os.is_empty());
    let selected = |key| Some((key, draft.selected(key)?));
    stated
        .map(|os| ("spec.os.name", os))
        .or_else(|| selected(BETA_OS_LABEL))
        .or_else(|| selected(OS_LABEL))
}
