//! The edits that bring one node in sync with the pools that enroll it.

use super::record::{self, Record};
use super::{enrolls, kubelet};
use crate::model::daemon_set::DaemonSet;
use crate::model::effect::NO_SCHEDULE;
use crate::model::node::NodeView;
use crate::model::taint::OUT_OF_SERVICE;
use crate::model::{Labelled, Node, Patch, Taint};
use crate::policy::{PolicySet, Pool};
use crate::shell;
use crate::wording::listed;

#[derive(Clone, Copy)]
pub enum EnrollmentTime<'a> {
    /// No pod runs there yet, so every taint is safe. The edits count as the kubelet's own.
    Registration,
    /// Nobody is watching, so nothing is added that would evict a pod or shut out a DaemonSet.
    Watch(&'a [&'a DaemonSet]),
    /// `berth pool enroll` for one pool, before and after it has evicted the pods that must leave.
    Request { pool: &'a str, evicted: bool },
}

impl EnrollmentTime<'_> {
    fn concerns(&self, name: &str) -> bool {
        !matches!(self, Self::Request { pool, .. } if *pool != name)
    }
}

#[derive(Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct LabelEdit {
    pub key: String,
    /// None removes the label.
    pub value: Option<String>,
}

/// A value of a pool's that the node doesn't get.
#[derive(Debug)]
pub struct SkippedValue {
    pub pool: String,
    pub why: String,
}

impl SkippedValue {
    fn new(pool: &Pool, why: String) -> Self {
        Self {
            pool: pool.name.clone(),
            why,
        }
    }
}

#[derive(Debug, Default)]
pub struct EnrollmentPlan {
    pub labels: Vec<LabelEdit>,
    pub add: Vec<Taint>,
    pub remove: Vec<Taint>,
    /// Taints that wait for `berth pool enroll`, and why.
    pub deferred_taints: Vec<SkippedValue>,
    /// Values that were not written because another stands against them.
    pub conflicts: Vec<SkippedValue>,
    record: Record,
}

pub fn plan(node: &Node, set: &PolicySet, moment: EnrollmentTime<'_>) -> EnrollmentPlan {
    let near = set.pools_near(&node.labels);
    let pools: Vec<&Pool> = near.filter(|pool| enrolls(pool, node)).collect();
    let mut plan = EnrollmentPlan {
        record: record::of(node),
        ..EnrollmentPlan::default()
    };
    match moment {
        _ if node.is_control_plane() => plan.take_back_all(node),
        EnrollmentTime::Watch(_) | EnrollmentTime::Request { .. } => {
            plan.drop_unwanted(node, set, &pools, moment)
        }
        EnrollmentTime::Registration => {}
    }
    for pool in pools.iter().filter(|pool| moment.concerns(&pool.name)) {
        plan.label(node, pool, &pools, moment);
        plan.taint(node, pool, &pools, moment);
    }
    // Whatever the record says, since a kubelet can write that.
    plan.remove.retain(|taint| taint.key != OUT_OF_SERVICE);
    plan
}

impl EnrollmentPlan {
    /// kubeadm labels a control-plane node only after it has registered.
    fn take_back_all(&mut self, node: &Node) {
        for added in std::mem::take(&mut self.record).into_values() {
            let held = added
                .labels
                .iter()
                .filter(|(key, value)| node.labels.label(key) == Some(value));
            self.labels.extend(held.map(|(key, _)| LabelEdit {
                key: key.into(),
                value: None,
            }));
            self.remove.extend(
                added
                    .taints
                    .into_iter()
                    .filter(|taint| node.taints.contains(taint)),
            );
        }
        self.labels.sort();
        self.labels.dedup();
    }

    /// Labels stay, since a pod that selects one would fail when its kubelet next restarts.
    fn drop_unwanted(
        &mut self,
        node: &Node,
        set: &PolicySet,
        pools: &[&Pool],
        moment: EnrollmentTime<'_>,
    ) {
        let mut released = Vec::new();
        for (name, added) in self
            .record
            .iter_mut()
            .filter(|(name, _)| moment.concerns(name))
        {
            // A pool that is gone, or no longer has `enroll`, never writes to a node.
            let Some(pool) = set.pool(name).filter(|pool| pool.spec.enroll.is_some()) else {
                continue;
            };
            released.extend(added.taints.extract_if(.., |taint| {
                !(enrolls(pool, node) && pool.spec.taints.contains(taint))
            }));
        }
        for taint in released
            .into_iter()
            .filter(|taint| node.taints.contains(taint) && !taint.is_lifecycle())
        {
            match pools.iter().find(|pool| pool.spec.taints.contains(&taint)) {
                Some(heir) => self.record_taint(heir, taint),
                None => self.remove.push(taint),
            }
        }
    }

    fn record_taint(&mut self, pool: &Pool, taint: Taint) {
        let taints = &mut self.record.entry(pool.name.clone()).or_default().taints;
        if !taints.contains(&taint) {
            taints.push(taint);
        }
    }

    fn label(&mut self, node: &Node, pool: &Pool, pools: &[&Pool], moment: EnrollmentTime<'_>) {
        for (key, value) in pool.spec.node_selector.iter() {
            let differs =
                |other: Option<&str>| other.filter(|other| *other != value).map(String::from);
            let rival = pools.iter().find_map(|other| {
                Some((&other.name, differs(other.spec.node_selector.label(key))?))
            });
            let own = node.labels.label(key);
            if let Some((rival, other)) = rival {
                self.conflicts.push(SkippedValue::new(
                    pool,
                    format!("pool {rival} wants {key}={other}, not {key}={value}"),
                ));
            } else if let Some(own) = differs(own) {
                self.conflicts.push(SkippedValue::new(
                    pool,
                    format!("the node has {key}={own}, not {key}={value}, and Berth changes no label; if no running pod selects the old one, run {}", shell::inline(format_args!("kubectl label node NODE --overwrite {key}={value}"))),
                ));
            } else if own.is_none()
                && self.labels.iter().all(|planned| planned.key != key)
                && (kubelet::may_set(key) || !matches!(moment, EnrollmentTime::Registration))
            {
                self.labels.push(LabelEdit {
                    key: key.into(),
                    value: Some(value.into()),
                });
                let labels = &mut self.record.entry(pool.name.clone()).or_default().labels;
                *labels = labels.iter().chain([(key, value)]).collect();
            }
        }
    }

    fn taint(&mut self, node: &Node, pool: &Pool, pools: &[&Pool], moment: EnrollmentTime<'_>) {
        let mut deferred_taints = Vec::new();
        for taint in &pool.spec.taints {
            if taint.key == OUT_OF_SERVICE {
                self.conflicts.push(SkippedValue::new(
                    pool,
                    format!("{taint} would fence the node, which enrollment never does"),
                ));
                continue;
            }
            let opposes = |other: &&Taint| other.shares_slot(taint) && *other != taint;
            let rival = pools
                .iter()
                .find_map(|other| Some((&other.name, other.spec.taints.iter().find(opposes)?)));
            let own = node
                .taints
                .iter()
                .find(|own| own.shares_slot(taint) && !self.remove.contains(own));
            if let Some((rival, other)) = rival {
                self.conflicts.push(SkippedValue::new(
                    pool,
                    format!("pool {rival} wants {other}, not {taint}"),
                ));
            } else if let Some(own) = own.filter(opposes) {
                self.conflicts.push(SkippedValue::new(
                    pool,
                    format!("the node has {own}, not {taint}"),
                ));
            } else if own.is_some() || self.add.contains(taint) {
                continue;
            } else if let Some(harm) = harm(taint, node, moment) {
                self.deferred_taints
                    .push(SkippedValue::new(pool, format!("{taint} would {harm}")));
                deferred_taints.push(taint);
            } else {
                self.add.push(taint.clone());
                self.record_taint(pool, taint.clone());
            }
        }
        if deferred_taints
            .iter()
            .any(|taint| !self.has_stand_in(node, taint))
        {
            self.keep_predecessors(node, pool);
        }
    }

    /// Whether a NoSchedule taint keeps the same pods off. Beside that, an old NoExecute taint would
    /// shut out only the pool's own new pods.
    fn has_stand_in(&self, node: &Node, taint: &Taint) -> bool {
        let twin = Taint {
            effect: NO_SCHEDULE.into(),
            ..taint.clone()
        };
        self.add.contains(&twin) || (node.taints.contains(&twin) && !self.remove.contains(&twin))
    }

    /// While a new taint is deferred, the pool's old ones are all that keeps other pods off.
    fn keep_predecessors(&mut self, node: &Node, pool: &Pool) {
        let earlier = record::of(node).remove(&pool.name).unwrap_or_default();
        for taint in earlier.taints {
            let is_replaced = self.add.iter().any(|new| new.shares_slot(&taint));
            if taint.repels() && self.remove.contains(&taint) && !is_replaced {
                self.remove.retain(|other| *other != taint);
                self.deferred_taints.push(SkippedValue::new(
                    pool,
                    format!("{taint} stays meanwhile, and keeps the pool's new pods off"),
                ));
                self.record_taint(pool, taint);
            }
        }
    }

    pub fn changes(&self, node: &Node) -> bool {
        let has_edits = !(self.labels.is_empty() && self.add.is_empty() && self.remove.is_empty());
        has_edits || !record::same(&self.record, &record::of(node))
    }

    /// The node's labels and taints as they will be.
    pub fn applied_to(&self, node: &Node) -> Node {
        let added = self
            .labels
            .iter()
            .filter_map(|edit| Some((edit.key.as_str(), edit.value.as_deref()?)));
        let taints = node
            .taints
            .iter()
            .filter(|taint| !self.remove.contains(taint))
            .chain(&self.add)
            .cloned()
            .collect();
        Node {
            labels: node.labels.iter().chain(added).collect(),
            taints,
            ..node.clone()
        }
    }

    /// Edits entry by entry, so that the node's other taints keep every field.
    pub fn patch(&self, view: &NodeView<'_>) -> Patch {
        let mut patch = Patch::default();
        if !self.changes(&Node::from(view)) {
            return patch;
        }
        let metadata = &view.metadata;
        let labels = self
            .labels
            .iter()
            .map(|edit| (edit.key.as_str(), edit.value.as_deref()));
        patch.edit_map(
            &["metadata", "labels"],
            metadata.labels.is_present(),
            labels,
        );
        self.patch_taints(&mut patch, view);
        let record = record::encode(&self.record);
        view.annotate(&mut patch, record::ANNOTATION, record.as_deref());
        patch
    }

    fn patch_taints(&self, patch: &mut Patch, view: &NodeView<'_>) {
        let taints = view.spec.as_ref().map_or(&[][..], |spec| &spec.taints);
        // From the end, so that each index still holds when its turn comes.
        for (index, taint) in taints.iter().enumerate().rev() {
            if self.remove.contains(taint) {
                patch.remove(&["spec", "taints", &index.to_string()]);
            }
        }
        view.add_taints(patch, &self.add);
    }
}

/// What adding `taint` now would do that it must not.
fn harm(taint: &Taint, node: &Node, moment: EnrollmentTime<'_>) -> Option<String> {
    match moment {
        EnrollmentTime::Watch(_) | EnrollmentTime::Request { evicted: false, .. }
            if taint.evicts() =>
        {
            Some("evict pods without regard to PodDisruptionBudgets".into())
        }
        EnrollmentTime::Watch(daemon_sets) => {
            let shut_out = daemon_sets
                .iter()
                .filter(|set| set.is_repelled_by(taint) && set.runs_on(node));
            let mut names: Vec<&str> = shut_out.map(|set| set.name.as_str()).collect();
            names.sort_unstable();
            if names.is_empty() {
                return None;
            }
            Some(format!("shut out DaemonSet {}", listed(names)))
        }
        _ => None,
    }
}
