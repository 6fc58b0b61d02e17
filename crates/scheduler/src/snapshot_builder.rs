//! The one way to a [`ClusterSnapshot`], whether its objects come from lists, watches or a dump.

use berth_admission::decide::Rules;
use jiff::Timestamp;

use crate::forecast_settings::ForecastSettings;
use crate::{ClusterObjects, ClusterSnapshot, NodeInfo, ObjectKind, PodInfo};

pub struct SnapshotBuilder(ClusterSnapshot);

impl SnapshotBuilder {
    /// A node that can't be read comes as the cause. It may be the one that a pod would get.
    pub fn new(
        nodes: impl IntoIterator<Item = Result<NodeInfo, String>>,
        mut objects: ClusterObjects,
    ) -> Self {
        let mut readable = Vec::new();
        for node in nodes {
            match node {
                Ok(node) => readable.push(node),
                Err(cause) => objects.note_unreadable(ObjectKind::Nodes, "nodes", cause),
            }
        }
        Self(ClusterSnapshot::new(readable, objects))
    }

    pub fn objects(&mut self) -> &mut ClusterObjects {
        &mut self.0.objects
    }

    /// With room for simulated ones. A list that grows is copied, which may take many megabytes.
    pub fn reserve_pods(&mut self, count: usize) {
        self.0.pods.reserve(count + count / 4);
    }

    /// Takes what `PodInfo::parse` gives, which is None for a pod that has ended.
    pub fn add_pod(&mut self, pod: Option<PodInfo>) {
        if let Some(pod) = pod {
            self.0.add_pod(pod);
        }
    }

    /// Only what would be scheduled on its node is unknown.
    pub fn add_unreadable_pod(&mut self, node: &str, cause: String) {
        self.0.add_unreadable_pod(node, cause);
    }

    /// `rules` are Berth's, or why they can't be read.
    pub fn build(self, rules: Result<&Rules, &str>, now: Timestamp) -> ClusterSnapshot {
        let mut snapshot = self.0;
        let configuration = rules.ok().and_then(|rules| rules.configuration.as_ref());
        match rules {
            Ok(rules) => {
                let nodes = Vec::from_iter(snapshot.node_infos().map(|(_, info)| &info.node));
                let are_known = snapshot.objects.lacks(ObjectKind::Nodes).is_none();
                snapshot.reservations = rules.reservations(are_known.then_some(&nodes));
            }
            Err(cause) => {
                snapshot
                    .objects
                    .missing
                    .insert(ObjectKind::Policies, cause.into());
            }
        }
        snapshot.scheduler_names = ForecastSettings::of_chart(configuration)
            .unwrap_or_default()
            .scheduler_names;
        snapshot.let_leave(now);
        snapshot.infer_operating_systems();
        snapshot.find_webhooks(configuration);
        snapshot.check_berth(None);
        snapshot
    }
}
