//! A cluster's nodes and pods, and changes to them that can be taken back.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::Arc;
use std::time::Duration;

use berth_admission::model::{Labels, Node};
use berth_admission::reserve::Reservations;
use jiff::Timestamp;

use crate::cluster_objects::ClusterObjects;
use crate::needs::WorkloadNeeds;
use crate::node_info::{Load, NodeId, NodeInfo, PodId};
use crate::pod_info::{PodInfo, SIMULATED_DELETION};
use crate::pod_webhook::PodWebhook;
use crate::replacement::Replacement;
use crate::topology_index::Topology;
use crate::unknown_reason::ObjectKind;
use crate::workload_name::WorkloadName;

/// A pod further than this from its deletion time is slow to stop, or stuck, and keeps its resources.
pub const STOPPING_TIME: Duration = Duration::from_secs(60);

#[derive(Clone)]
pub struct ClusterSnapshot {
    pub objects: ClusterObjects,
    pub reservations: Reservations,
    /// Why each pod that is left out could not be read.
    pub unreadable_pods: Vec<String>,
    pub webhooks: Vec<PodWebhook>,
    /// Dead nodes whose pods are all being asked about. Those are unready, but each has an answer of its own.
    pub recovering_nodes: Vec<NodeId>,
    /// More schedulers that have the default filters.
    pub scheduler_names: Vec<String>,
    pub(super) has_several_systems: bool,
    /// The extended resources that a pod holds on a node which doesn't list them.
    pub(super) device_resources: BTreeSet<String>,
    node_infos: Vec<NodeInfo>,
    pub(super) pods: Vec<PodInfo>,
    by_name: HashMap<String, NodeId>,
    by_load: BTreeSet<(Load, NodeId)>,
    pub(super) topology: Topology,
    /// No pod has had a lower priority.
    pub(super) lowest_rank: i32,
    by_namespace: BTreeMap<String, Vec<PodId>>,
    /// Pods with anti-affinity, by each namespace that it names. "" holds those that select namespaces.
    repelling: HashMap<String, Vec<PodId>>,
    journal: Vec<Undo>,
}

/// A point in the run of changes.
#[derive(Clone, Copy)]
pub struct Checkpoint(usize);

#[derive(Clone)]
enum Undo {
    Arrival,
    Removal(PodId),
    Deletion(PodId),
    Node(NodeId, Box<Node>),
    NodeArrival,
}

impl ClusterSnapshot {
    pub(super) fn new(node_infos: Vec<NodeInfo>, objects: ClusterObjects) -> Self {
        let mut by_name = HashMap::new();
        let mut by_load = BTreeSet::new();
        let mut topology = Topology::default();
        for (index, node_info) in node_infos.iter().enumerate() {
            topology.add(NodeId(index), &node_info.node.labels);
            by_name.insert(node_info.node.name.clone(), NodeId(index));
            by_load.insert((node_info.load(), NodeId(index)));
        }
        Self {
            objects,
            reservations: Reservations::default(),
            unreadable_pods: Vec::new(),
            webhooks: Vec::new(),
            recovering_nodes: Vec::new(),
            scheduler_names: Vec::new(),
            has_several_systems: false,
            device_resources: BTreeSet::new(),
            node_infos,
            pods: Vec::new(),
            by_name,
            by_load,
            topology,
            lowest_rank: i32::MAX,
            by_namespace: BTreeMap::new(),
            repelling: HashMap::new(),
            journal: Vec::new(),
        }
    }

    /// Takes in a pod that exists, and that its quota therefore counts already.
    pub(super) fn add_pod(&mut self, mut pod: PodInfo) {
        if let Some(earlier) = self.pods.last() {
            pod.share_with(earlier);
        }
        pod.node_id = self.node_named(&pod.node_name);
        if let Some(node_id) = pod.node_id
            && pod.ready
        {
            for (resource, amount) in pod.requirements.requests.iter() {
                if amount > 0
                    && resource.contains('/')
                    && self
                        .node_info(node_id)
                        .allocatable
                        .named(resource)
                        .is_none()
                {
                    self.device_resources.insert(resource.into());
                }
            }
        }
        self.push(pod);
    }

    /// No simulation takes this back.
    pub(super) fn set_next(&mut self, id: PodId, next: Arc<Replacement>) {
        let (earlier, rest) = self.pods.split_at_mut(id.0);
        rest[0].next = Some(next);
        if let Some(earlier) = earlier.last() {
            rest[0].share_with(earlier);
        }
    }

    pub(super) fn add_unreadable_pod(&mut self, node: &str, cause: String) {
        if let Some(id) = self.node_named(node) {
            let node_info = &mut self.node_infos[id.0];
            self.by_load.remove(&(node_info.load(), id));
            node_info.unreadable_pod = Some(cause.clone());
            self.by_load.insert((node_info.load(), id));
        }
        self.unreadable_pods.push(cause);
    }

    pub(super) fn sees_all_pods(&self) -> bool {
        self.objects.lacks(ObjectKind::Pods).is_none() && self.unreadable_pods.is_empty()
    }

    /// What is taken for granted, each with its cause.
    pub fn assumptions(&self) -> Vec<String> {
        let mut assumptions = self.objects.assumptions();
        if self
            .pods()
            .any(|(_, pod)| pod.requirements.has_ephemeral_volume)
        {
            assumptions.push("an ephemeral volume is made for each pod, so a new pod is taken to get one on any node".into());
        }
        assumptions
    }

    pub fn node_info(&self, id: NodeId) -> &NodeInfo {
        &self.node_infos[id.0]
    }

    pub fn node_named(&self, name: &str) -> Option<NodeId> {
        self.by_name.get(name).copied()
    }

    pub fn node_infos(&self) -> impl Iterator<Item = (NodeId, &NodeInfo)> {
        let node_infos = self.node_infos.iter().enumerate();
        node_infos.map(|(index, node_info)| (NodeId(index), node_info))
    }

    pub(super) fn emptiest_first(&self) -> impl DoubleEndedIterator<Item = NodeId> {
        self.by_load.iter().map(|(_, id)| *id)
    }

    pub fn pod(&self, id: PodId) -> &PodInfo {
        &self.pods[id.0]
    }

    pub fn pods(&self) -> impl Iterator<Item = (PodId, &PodInfo)> {
        self.present((0..self.pods.len()).map(PodId))
    }

    pub fn pods_in(&self, namespace: &str) -> impl Iterator<Item = (PodId, &PodInfo)> {
        self.present(
            self.by_namespace
                .get(namespace)
                .into_iter()
                .flatten()
                .copied(),
        )
    }

    /// Those that count as gone included.
    pub fn terminating(&self) -> impl Iterator<Item = &PodInfo> {
        self.pods.iter().filter(|pod| pod.is_terminating())
    }

    /// Makes a pod Terminating that is so in the cluster, though the reading doesn't show it yet.
    /// No simulation takes this back.
    pub fn note_deletion(&mut self, id: PodId, at: Timestamp) {
        self.evict(id);
        self.pods[id.0].deletion = Some(at);
    }

    /// Whether a volume is attached to the node that none of its pods uses.
    pub fn has_spare_attachment(&self, node_id: NodeId) -> bool {
        let mut handles = Vec::new();
        for pod in self
            .node_info(node_id)
            .pods
            .iter()
            .map(|id| &self.pod(*id).requirements)
        {
            let volumes = pod
                .claims
                .iter()
                .filter_map(|claim| self.objects.storage.volume_of(&pod.namespace, claim));
            handles.extend(volumes.filter_map(|volume| Some(&volume.disk.as_ref()?.handle)));
        }
        let mut attached = self.node_info(node_id).attached.iter();
        attached.any(|name| !handles.iter().any(|handle| name.ends_with(*handle)))
    }

    /// The pods that are not being deleted.
    pub fn by_workload(&self) -> BTreeMap<Arc<WorkloadName>, Vec<PodId>> {
        let mut workloads: BTreeMap<_, Vec<PodId>> = BTreeMap::new();
        for (id, pod) in self.pods().filter(|(_, pod)| pod.deletion.is_none()) {
            workloads.entry(pod.workload.clone()).or_default().push(id);
        }
        workloads
    }

    /// Those of its pods that are not being deleted.
    pub fn pods_of(&self, workload: &WorkloadName) -> Vec<PodId> {
        self.pods_in(&workload.namespace)
            .filter(|(_, pod)| *pod.workload == *workload && pod.deletion.is_none())
            .map(|(id, _)| id)
            .collect()
    }

    /// The workload that a drain has stored as `key`.
    pub fn workload_stored_as(&self, key: &str) -> Option<WorkloadName> {
        let parsed = WorkloadName::parse(key)?;
        let mut names = self
            .pods_in(&parsed.namespace)
            .map(|(_, pod)| &*pod.workload);
        let found = names.find(|name| name.kind == parsed.kind && name.name == parsed.name);
        Some(found.unwrap_or(&parsed).clone())
    }

    /// All of its pods, those that count as gone included.
    pub(super) fn pods_ever_of<'w>(
        &'w self,
        workload: &'w WorkloadName,
    ) -> impl Iterator<Item = &'w PodInfo> + Clone {
        let ids = self
            .by_namespace
            .get(&workload.namespace)
            .into_iter()
            .flatten();
        ids.map(|id| self.pod(*id))
            .filter(move |pod| *pod.workload == *workload)
    }

    /// What the annotations of the pod's workload say, or else the pod's own.
    pub fn needs_of(&self, pod: &PodInfo) -> WorkloadNeeds {
        let controller = self.objects.workloads.get(&pod.workload);
        let needs = controller.map(|controller| controller.needs.clone());
        match &pod.needs {
            Some(own) => needs.unwrap_or_default().or(own),
            None => needs.unwrap_or_default(),
        }
    }

    /// How many pods the workload wants. If its owner was not read, that is the `seen` that it has.
    pub fn replicas(&self, workload: &WorkloadName, seen: usize) -> usize {
        let controller = self.objects.workloads.get(workload);
        controller.map_or(seen, |controller| controller.replicas)
    }

    /// Whether it is Ready, on a node that is.
    pub fn serves(&self, id: PodId) -> bool {
        let pod = self.pod(id);
        pod.ready
            && pod
                .node_id
                .is_some_and(|node_id| self.node_info(node_id).node.ready)
    }

    /// The pods whose anti-affinity may be about the pods of `namespace`.
    pub(super) fn repelling(&self, namespace: &str) -> impl Iterator<Item = (PodId, &PodInfo)> {
        let lists = [self.repelling.get(namespace), self.repelling.get("")];
        self.present(lists.into_iter().flatten().flatten().copied())
    }

    pub(super) fn occupied_namespaces(&self) -> impl Iterator<Item = &str> {
        self.by_namespace.keys().map(String::as_str)
    }

    pub(super) fn namespace_labels(&self, name: &str) -> Labels {
        let known = self.objects.namespaces.get(name);
        known.unwrap_or(&Labels::default()).of_namespace(name)
    }

    pub fn mark(&self) -> Checkpoint {
        Checkpoint(self.journal.len())
    }

    /// The pods of `namespace` that have come since `mark`. None if anything else has changed.
    pub(super) fn only_arrivals(&self, mark: Checkpoint, namespace: &str) -> Option<Vec<&PodInfo>> {
        let changes = self.journal.get(mark.0..)?;
        if !changes.iter().all(|undo| matches!(undo, Undo::Arrival)) {
            return None;
        }
        let first_new = PodId(self.pods.len() - changes.len());
        let new = self.pods_in(namespace).filter(|(id, _)| *id >= first_new);
        Some(new.map(|(_, pod)| pod).collect())
    }

    /// The pods that have gone since `mark`.
    pub fn removed_since(&self, mark: Checkpoint) -> impl Iterator<Item = &PodInfo> {
        self.journal
            .iter()
            .skip(mark.0)
            .filter_map(|undo| match undo {
                Undo::Removal(id) => Some(self.pod(*id)),
                _ => None,
            })
    }

    /// Runs `changes`, and takes back all that they did.
    pub fn simulate<R>(&mut self, changes: impl FnOnce(&mut Self) -> R) -> R {
        let mark = self.mark();
        let result = changes(self);
        self.undo_since(mark);
        result
    }

    pub fn undo_since(&mut self, mark: Checkpoint) {
        for undo in self.journal.split_off(mark.0).into_iter().rev() {
            self.undo(undo);
        }
    }

    pub fn edit_node(&mut self, id: NodeId, edit: impl FnOnce(&mut Node)) {
        let mut node = self.node_info(id).node.clone();
        edit(&mut node);
        let old = self.swap_node(id, node);
        self.journal.push(Undo::Node(id, Box::new(old)));
    }

    /// Adds a node that the model has made. It has no pods, and no name to be found by.
    pub(super) fn add_node(&mut self, node_info: NodeInfo) -> NodeId {
        let id = NodeId(self.node_infos.len());
        self.topology.add(id, &node_info.node.labels);
        self.by_load.insert((node_info.load(), id));
        self.node_infos.push(node_info);
        self.journal.push(Undo::NodeArrival);
        id
    }

    fn pop_node(&mut self) {
        if let Some(node_info) = self.node_infos.pop() {
            let id = NodeId(self.node_infos.len());
            self.topology.remove(id, &node_info.node.labels);
            self.by_load.remove(&(node_info.load(), id));
        }
    }

    pub fn remove(&mut self, id: PodId) {
        if !self.pod(id).is_gone {
            self.vacate(id);
            self.count_in_quotas(id, -1);
            self.journal.push(Undo::Removal(id));
        }
    }

    /// From a live node the pod is soon gone. On a dead one it stays, Terminating.
    pub fn evict(&mut self, id: PodId) {
        if !self.is_on_a_dead_node(id) {
            self.remove(id);
        } else if self.pod(id).deletion.is_none() {
            self.pods[id.0].deletion = Some(SIMULATED_DELETION);
            // A quota stops counting it in time.
            self.count_in_quotas(id, -1);
            self.journal.push(Undo::Deletion(id));
        }
    }

    /// Removes the pods that are on their way out of a live node.
    pub(super) fn let_leave(&mut self, now: Timestamp) {
        let is_due = |pod: &PodInfo| {
            pod.deletion
                .is_some_and(|at| now.duration_since(at).unsigned_abs() < STOPPING_TIME)
        };
        let leaving: Vec<PodId> = self
            .pods()
            .filter(|(id, pod)| is_due(pod) && !self.is_on_a_dead_node(*id))
            .map(|(id, _)| id)
            .collect();
        for id in leaving {
            self.remove(id);
        }
    }

    /// Adds a pod that the model has made.
    pub(super) fn add(&mut self, pod: PodInfo) -> PodId {
        let id = self.push(pod);
        self.count_in_quotas(id, 1);
        self.journal.push(Undo::Arrival);
        id
    }

    pub fn is_on_a_dead_node(&self, id: PodId) -> bool {
        let node_id = self.pod(id).node_id;
        node_id.is_some_and(|node_id| !self.node_info(node_id).node.ready)
    }

    fn present(&self, ids: impl Iterator<Item = PodId>) -> impl Iterator<Item = (PodId, &PodInfo)> {
        ids.map(|id| (id, self.pod(id)))
            .filter(|(_, pod)| !pod.is_gone)
    }

    fn push(&mut self, pod: PodInfo) -> PodId {
        let id = PodId(self.pods.len());
        self.lowest_rank = self.lowest_rank.min(pod.requirements.rank());
        let namespace = pod.requirements.namespace.clone();
        self.by_namespace.entry(namespace).or_default().push(id);
        for namespace in repelled_namespaces(&pod) {
            self.repelling.entry(namespace.into()).or_default().push(id);
        }
        self.pods.push(pod);
        self.occupy(id);
        id
    }

    fn pop(&mut self) {
        let id = PodId(self.pods.len() - 1);
        self.count_in_quotas(id, -1);
        self.vacate(id);
        let pod = self.pods.remove(id.0);
        if let Some(ids) = self.by_namespace.get_mut(&pod.requirements.namespace) {
            ids.pop();
        }
        for namespace in repelled_namespaces(&pod) {
            if let Some(ids) = self.repelling.get_mut(namespace) {
                ids.pop();
            }
        }
    }

    fn undo(&mut self, undo: Undo) {
        match undo {
            Undo::Arrival => self.pop(),
            Undo::Removal(id) => {
                self.count_in_quotas(id, 1);
                self.occupy(id);
            }
            Undo::Deletion(id) => {
                self.pods[id.0].deletion = None;
                self.count_in_quotas(id, 1);
            }
            Undo::Node(id, node) => drop(self.swap_node(id, *node)),
            Undo::NodeArrival => self.pop_node(),
        }
    }

    fn swap_node(&mut self, id: NodeId, node: Node) -> Node {
        let node_info = &mut self.node_infos[id.0];
        self.by_load.remove(&(node_info.load(), id));
        let old = std::mem::replace(&mut node_info.node, node);
        self.by_load.insert((node_info.load(), id));
        if old.labels != node_info.node.labels {
            self.topology.remove(id, &old.labels);
            self.topology.add(id, &node_info.node.labels);
        }
        old
    }

    fn occupy(&mut self, id: PodId) {
        self.pods[id.0].is_gone = false;
        self.change_node_of(id, |node_info, pod| {
            node_info.requested.add(&pod.requirements.requests);
            // In order, so that no simulation leaves a trace for the next.
            node_info
                .pods
                .insert(node_info.pods.partition_point(|other| *other < id), id);
        });
    }

    fn vacate(&mut self, id: PodId) {
        self.pods[id.0].is_gone = true;
        self.change_node_of(id, |node_info, pod| {
            node_info.requested.subtract(&pod.requirements.requests);
            node_info.pods.retain(|other| *other != id);
        });
    }

    fn change_node_of(&mut self, id: PodId, change: impl FnOnce(&mut NodeInfo, &PodInfo)) {
        let pod = &self.pods[id.0];
        let Some(node_id) = pod.node_id else {
            return;
        };
        let node_info = &mut self.node_infos[node_id.0];
        self.by_load.remove(&(node_info.load(), node_id));
        change(node_info, pod);
        self.by_load.insert((node_info.load(), node_id));
    }

    fn count_in_quotas(&mut self, id: PodId, sign: i64) {
        let requirements = &self.pods[id.0].requirements;
        let quotas = self.objects.quotas.get_mut(&requirements.namespace);
        for quota in quotas.into_iter().flatten() {
            if quota.covers(requirements) {
                quota.count(requirements, sign);
            }
        }
    }
}

/// Its keys in `ClusterSnapshot::repelling`.
fn repelled_namespaces(pod: &PodInfo) -> BTreeSet<&str> {
    let terms = &pod.requirements.anti_affinity;
    if terms.iter().any(|term| term.namespace_selector.is_some()) {
        return BTreeSet::from([""]);
    }
    let names = terms.iter().flat_map(|term| &term.namespaces);
    names.map(String::as_str).collect()
}
