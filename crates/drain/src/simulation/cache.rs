//! A drainer's watches. Each kind lags by itself, and may fall silent for a while.

use super::Dice;
use super::cluster::Cluster;
use crate::Basis;

#[derive(Clone)]
pub struct Cache {
    pub seen: Cluster,
    /// For the pods, the nodes and the workloads.
    silent_until: [i64; 3],
}

impl Cache {
    pub fn of(cluster: &Cluster) -> Self {
        Self {
            seen: cluster.clone(),
            silent_until: [0; 3],
        }
    }

    /// Says whether anything has changed.
    pub fn follow(&mut self, cluster: &Cluster, is_prompt: bool, dice: &mut Dice) -> bool {
        if !cluster.is_calm && cluster.now < 20 && dice.one_in(4) {
            self.silent_until[dice.below(3)] = cluster.now + 15;
        }
        if !is_prompt && dice.one_in(3) {
            return false;
        }
        let [pods, nodes, workloads] = self
            .silent_until
            .map(|until| is_prompt || until <= cluster.now);
        let seen = &mut self.seen;
        let mut has_changed = false;
        if pods {
            has_changed |= seen.pods != cluster.pods;
            seen.pods.clone_from(&cluster.pods);
        }
        if nodes {
            has_changed |= seen.nodes != cluster.nodes
                || seen.cores(3) + seen.cores(2) != cluster.cores(3) + cluster.cores(2);
            seen.nodes.clone_from(&cluster.nodes);
            seen.now = cluster.now;
        }
        if workloads {
            has_changed |= seen.workloads != cluster.workloads;
            seen.workloads.clone_from(&cluster.workloads);
        }
        has_changed
    }

    pub fn read_afresh(&mut self, cluster: &Cluster, part: &Basis) {
        let seen = &mut self.seen;
        match part {
            Basis::Workload(name) => {
                let index: usize = name.name[1..].parse().unwrap();
                seen.workloads[index] = cluster.workloads[index].clone();
            }
            Basis::Node(name) => {
                let index = cluster.node_named(name);
                (seen.nodes[index], seen.now) = (cluster.nodes[index].clone(), cluster.now);
                let there =
                    Vec::from_iter(cluster.pods.iter().filter(|pod| pod.node == Some(index)));
                seen.pods.retain(|pod| {
                    pod.node != Some(index) && there.iter().all(|new| new.name != pod.name)
                });
                seen.pods.extend(there.into_iter().cloned());
            }
            Basis::UnscheduledPods => {
                for pod in cluster.pods.iter().filter(|pod| pod.node.is_none()) {
                    if seen.pods.iter().all(|known| known.name != pod.name) {
                        seen.pods.push(pod.clone());
                    }
                }
            }
            _ => {}
        }
    }
}
