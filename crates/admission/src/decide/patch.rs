//! A draft as a JSON Patch. A patch that fails to apply fails the pod whatever the failure policy,
//! so every parent that may be absent or null is created.

use std::borrow::Cow;
use std::collections::BTreeMap;

use serde::Serialize;
use serde_with::skip_serializing_none;

use super::applied_record;
use super::draft::{Draft, Slot};
use crate::model::affinity::PREFERRED_FIELD;
use crate::model::affinity::{NodeAffinity, REQUIRED_FIELD};
use crate::model::affinity::{Preference, Required};
use crate::model::{Labelled, Patch};

const TOLERATIONS: &[&str] = &["spec", "tolerations"];
const REQUIRED: &[&str] = &["spec", "affinity", "nodeAffinity", REQUIRED_FIELD];
const PREFERENCES: &[&str] = &["spec", "affinity", "nodeAffinity", PREFERRED_FIELD];

/// The patch from a draft's pod to the draft, with `applied` as its annotation.
pub fn of_draft(draft: &Draft<'_>, applied: Option<&str>) -> Patch {
    // Each field that can be edited has its step here.
    let Draft {
        pod,
        tolerations: _,
        selector: _,
        preferences: _,
        affinity: _,
        spread: _,
        restored_defaults: _,
    } = draft;
    let mut patch = Patch::default();
    tolerations(&mut patch, draft);
    selector(&mut patch, draft);
    node_affinity(&mut patch, draft);
    spread(&mut patch, draft);
    let metadata = pod.metadata;
    // With no space for the annotation the changes still stand, or padding would be a way round a policy.
    let fitting =
        applied.filter(|applied| metadata.has_capacity_for(applied_record::ANNOTATION, applied));
    if applied.is_some() && metadata.annotation(applied_record::ANNOTATION).as_deref() != fitting {
        patch.annotate(
            metadata.annotations.is_present(),
            applied_record::ANNOTATION,
            fitting,
        );
    }
    patch
}

fn tolerations(patch: &mut Patch, draft: &Draft<'_>) {
    let own = &draft.pod.spec.tolerations;
    if !own.is_present() {
        let entries = kept(&draft.tolerations);
        if !entries.is_empty() {
            patch.add(TOLERATIONS, entries);
        }
        return;
    }
    let mut index = 0;
    for slot in &draft.tolerations {
        insert_or_remove(patch, TOLERATIONS, index, slot);
        if !slot.kept {
            continue;
        }
        if let Some(origin) = slot.origin
            && slot.entry.seconds != own[origin].seconds
        {
            let path = [
                "spec",
                "tolerations",
                &index.to_string(),
                "tolerationSeconds",
            ];
            match slot.entry.seconds {
                Some(seconds) => patch.add(&path, seconds),
                None => patch.remove(&path),
            }
        }
        index += 1;
    }
}

fn selector(patch: &mut Patch, draft: &Draft<'_>) {
    let own = &draft.pod.spec.node_selector;
    let edits = draft
        .selector
        .iter()
        .map(|(key, value)| (&**key, value.as_deref()))
        .filter(|(key, value)| own.label(key) != *value);
    patch.edit_map(&["spec", "nodeSelector"], own.is_present(), edits);
}

fn node_affinity(patch: &mut Patch, draft: &Draft<'_>) {
    #[skip_serializing_none]
    #[derive(Serialize)]
    struct Added<'a> {
        #[serde(rename = "requiredDuringSchedulingIgnoredDuringExecution")]
        required: Option<&'a Required>,
        #[serde(rename = "preferredDuringSchedulingIgnoredDuringExecution")]
        preferred: Option<Vec<&'a Cow<'a, Preference>>>,
    }

    let spec = draft.pod.spec;
    if let Some(own) = spec.node_affinity() {
        required_terms(patch, own, draft.node_affinity());
        return preferences(patch, own, draft);
    }
    let added = Added {
        required: draft.affinity.required.as_ref(),
        preferred: Some(kept(&draft.preferences)).filter(|terms| !terms.is_empty()),
    };
    if added.required.is_none() && added.preferred.is_none() {
        return;
    }
    if spec.affinity.is_none() {
        patch.add(
            &["spec", "affinity"],
            BTreeMap::from([("nodeAffinity", added)]),
        );
    } else {
        patch.add(&["spec", "affinity", "nodeAffinity"], added);
    }
}

fn required_terms(patch: &mut Patch, own: &NodeAffinity, edited: &NodeAffinity) {
    if own.required == edited.required {
        return;
    }
    let Some(required) = &edited.required else {
        return patch.remove(REQUIRED);
    };
    let pairs = || own.terms().iter().zip(edited.terms());
    if own.terms().len() != edited.terms().len()
        || pairs().any(|(a, b)| a.match_fields != b.match_fields)
    {
        return patch.add(REQUIRED, required);
    }
    for (index, (_, term)) in pairs().enumerate().filter(|(_, (a, b))| a != b) {
        let path = ["nodeSelectorTerms", &index.to_string(), "matchExpressions"];
        let path = [REQUIRED, &path].concat();
        if term.match_expressions.is_empty() {
            patch.remove(&path);
        } else {
            patch.add(&path, &term.match_expressions);
        }
    }
}

fn preferences(patch: &mut Patch, own: &NodeAffinity, draft: &Draft<'_>) {
    if own.preferred.is_none() {
        let terms = kept(&draft.preferences);
        if !terms.is_empty() {
            patch.add(PREFERENCES, terms);
        }
        return;
    }
    let mut index = 0;
    for slot in &draft.preferences {
        insert_or_remove(patch, PREFERENCES, index, slot);
        if slot.kept {
            index += 1;
        }
    }
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct SoftConstraint<'a> {
    max_skew: i64,
    topology_key: &'a str,
    when_unsatisfiable: &'static str,
    node_taints_policy: &'static str,
    label_selector: MatchLabels<'a>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct MatchLabels<'a> {
    match_labels: &'a BTreeMap<&'a str, &'a str>,
}

fn spread(patch: &mut Patch, draft: &Draft<'_>) {
    const FIELD: &str = "topologySpreadConstraints";
    let (own, edits) = (&draft.pod.spec.topology_spread_constraints, &draft.spread);
    for index in 0..own.len() {
        let path = ["spec", FIELD, &index.to_string(), "nodeTaintsPolicy"];
        match (
            edits.earlier_relaxed.contains(&index),
            edits.relaxed.contains(&index),
        ) {
            (false, true) => patch.add(&path, "Honor"),
            (true, false) => patch.remove(&path),
            _ => {}
        }
    }
    let earlier = edits.earlier_added.iter().map(|index| &own[*index]);
    if earlier
        .map(|one| (&*one.topology_key, one.max_skew.unwrap_or_default()))
        .eq(edits.added.iter().copied())
    {
        return;
    }
    if edits.added.is_empty() {
        for index in edits.earlier_added.iter().rev() {
            patch.remove(&["spec", FIELD, &index.to_string()]);
        }
        return;
    }
    // Only a pod with no constraint of its own gets any.
    let match_labels = &edits.selector.iter().copied().collect();
    let constraint = |(topology_key, max_skew)| SoftConstraint {
        max_skew,
        topology_key,
        when_unsatisfiable: "ScheduleAnyway",
        node_taints_policy: "Honor",
        label_selector: MatchLabels { match_labels },
    };
    patch.add(
        &["spec", FIELD],
        Vec::from_iter(edits.added.iter().copied().map(constraint)),
    );
}

/// Adds a slot that is new to an existing `list`, and removes one that was taken back.
fn insert_or_remove<T: Serialize>(patch: &mut Patch, list: &[&str], index: usize, slot: &Slot<T>) {
    let is_new = slot.origin.is_none();
    if is_new && slot.kept {
        patch.add(&[list, &[&index.to_string()]].concat(), &slot.entry);
    } else if !is_new && !slot.kept {
        patch.remove(&[list, &[&index.to_string()]].concat());
    }
}

fn kept<T>(slots: &[Slot<T>]) -> Vec<&T> {
    slots
        .iter()
        .filter(|slot| slot.kept)
        .map(|slot| &slot.entry)
        .collect()
}
