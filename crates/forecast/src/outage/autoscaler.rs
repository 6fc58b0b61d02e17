//! The nodes that an autoscaler adds for the pods that a failure leaves Pending.

use std::collections::HashSet;

use berth_scheduler::node_template::NodeTemplate;
use berth_scheduler::resource_list::{CPU, MEMORY};
use berth_scheduler::{ClusterSnapshot, Replacement};

use super::scenario::{FailureKind, Scenario};

/// How many unlike nodes are tried for one pod.
const MOST_TEMPLATES: usize = 16;

pub(super) struct Autoscaler {
    /// If one node has failed, its group can replace it.
    dead_node: Option<NodeTemplate>,
}

impl Autoscaler {
    /// None if so many nodes are down that the cluster autoscaler halts. `snapshot` has the dead nodes.
    pub fn of(snapshot: &ClusterSnapshot, scenario: &Scenario, are_deleted: bool) -> Option<Self> {
        let nodes = snapshot.node_infos().count();
        let down = snapshot
            .node_infos()
            .filter(|(_, info)| !info.node.ready)
            .count();
        if down > 3 && down * 100 > nodes * 45 && !are_deleted {
            return None;
        }
        let dead_node = match scenario.node_ids[..] {
            [only] if scenario.extent == FailureKind::Node => Some(snapshot.node_template(only)),
            _ => None,
        };
        Some(Self { dead_node })
    }

    /// Adds a node for `pod` unless it has a place, and says whether it has one now.
    pub fn make_room(&self, snapshot: &mut ClusterSnapshot, pod: &Replacement) -> bool {
        let has_place = |snapshot: &ClusterSnapshot| !snapshot.ask(pod).is_no();
        if has_place(snapshot) {
            return true;
        }
        for template in self
            .dead_node
            .iter()
            .chain(&surviving_templates(snapshot, pod))
        {
            let helps = snapshot.simulate(|snapshot| {
                snapshot.add_node_like(template);
                has_place(snapshot)
            });
            if helps {
                snapshot.add_node_like(template);
                return true;
            }
        }
        false
    }
}

/// One for each zone and size of the nodes that the pod may use.
fn surviving_templates(snapshot: &ClusterSnapshot, pod: &Replacement) -> Vec<NodeTemplate> {
    let pod = &pod.requirements;
    let mut seen = HashSet::new();
    let unlike = snapshot.node_infos().filter(|(_, info)| {
        let node = &info.node;
        node.ready
            && !node.is_control_plane()
            && pod.selects(node)
            && node.lets_in(&pod.tolerations)
            && seen.insert((
                node.zone(),
                info.allocatable.get(CPU),
                info.allocatable.get(MEMORY),
                info.allocatable.iter().count(),
            ))
    });
    unlike
        .take(MOST_TEMPLATES)
        .map(|(id, _)| snapshot.node_template(id))
        .collect()
}
