//! How many pods each workload wants, and how many are ready. It starts from the owners, so a
//! workload with no pod is counted too.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;

use crate::cluster_snapshot::ClusterSnapshot;
use crate::node_info::PodId;
use crate::unknown_reason::ObjectKind;
use crate::workload_name::WorkloadName;

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct WorkloadHealth {
    pub replicas: usize,
    /// Those that are not being deleted.
    pub pods: usize,
    pub ready: usize,
    /// 0 if it can't be down, as for a Job, a DaemonSet or a workload that wants no pod.
    pub min_ready: usize,
}

impl WorkloadHealth {
    pub fn is_down(&self) -> bool {
        self.ready < self.min_ready
    }
}

impl fmt::Display for WorkloadHealth {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} of {} ready", self.ready, self.replicas)?;
        if self.min_ready > 1 {
            write!(f, ", and it needs {}", self.min_ready)?;
        }
        Ok(())
    }
}

impl ClusterSnapshot {
    pub fn health(&self) -> BTreeMap<Arc<WorkloadName>, WorkloadHealth> {
        let mut workloads: BTreeMap<Arc<WorkloadName>, Vec<PodId>> = BTreeMap::new();
        for (id, pod) in self.pods() {
            workloads.entry(pod.workload.clone()).or_default().push(id);
        }
        let sees_all_pods = self.sees_all_pods();
        for (name, owner) in &self.objects.workloads {
            let has_no_pod = sees_all_pods || owner.podless.is_some();
            if has_no_pod && name.replaces().is_some() && !workloads.contains_key(name) {
                workloads.insert(name.clone().into(), Vec::new());
            }
        }
        let health = |(name, pods): (Arc<WorkloadName>, Vec<PodId>)| {
            let health = self.health_of(&name, &pods);
            (name, health)
        };
        workloads.into_iter().map(health).collect()
    }

    fn health_of(&self, name: &WorkloadName, pods: &[PodId]) -> WorkloadHealth {
        let sees_nodes = self.objects.lacks(ObjectKind::Nodes).is_none();
        let mut health = WorkloadHealth::default();
        let mut stuck = 0;
        for id in pods {
            let pod = self.pod(*id);
            if pod.deletion.is_none() {
                health.pods += 1;
                health.ready += usize::from(self.serves(*id) || (pod.ready && !sees_nodes));
            } else if !name.replaces_at_once() && self.is_on_a_dead_node(*id) {
                stuck += 1;
            }
        }
        health.replicas = self.replicas(name, health.pods + stuck);
        let newest = pods.last().map(|id| self.pod(*id));
        if name.is_service()
            && health.replicas > 0
            && !newest.is_some_and(|pod| pod.belongs_to_node)
        {
            let owner = self.objects.workloads.get(name);
            let needs = newest.map(|pod| self.needs_of(pod));
            let needs = needs.or(owner.map(|owner| owner.needs.clone()));
            health.min_ready = needs.unwrap_or_default().min_ready(health.replicas);
        }
        health
    }
}
