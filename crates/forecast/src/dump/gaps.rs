//! Signs that a dump holds only a part of its cluster.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use berth_admission::model::Labels;
use berth_admission::wording::listed;
use berth_scheduler::NodeInfo;
use berth_scheduler::PrunedPod;

#[derive(Default)]
pub struct Gaps {
    /// They make the forecast worthless.
    pub errors: Vec<String>,
    pub warnings: Vec<String>,
}

pub(super) fn find<'d>(
    pods: impl Iterator<Item = &'d PrunedPod>,
    nodes: &BTreeMap<String, NodeInfo>,
    namespaces: &HashMap<String, Labels>,
) -> Gaps {
    let mut occupied = BTreeSet::new();
    let mut missing_nodes = BTreeSet::new();
    let mut any_has_node = false;
    for pod in pods {
        occupied.insert(&*pod.namespace);
        if nodes.contains_key(&*pod.node) {
            any_has_node = true;
        } else if !pod.node.is_empty() {
            missing_nodes.insert(&*pod.node);
        }
    }
    let mut gaps = Gaps::default();
    let missing_nodes = listed(missing_nodes);
    if !missing_nodes.is_empty() && any_has_node {
        gaps.warnings.push(format!(
            "some pods are on nodes that the dump lacks: {missing_nodes}"
        ));
    } else if !missing_nodes.is_empty() {
        gaps.errors.push(format!(
            "every pod is on a node that the dump lacks, such as {missing_nodes}"
        ));
    }
    // By default `kubectl cluster-info dump` has kube-system and one more, and no Namespaces.
    let looks_partial = match occupied.len() {
        1 => namespaces.len() != 1,
        2 => namespaces.is_empty() && occupied.contains("kube-system"),
        _ => false,
    };
    if looks_partial {
        gaps.warnings.push(format!("the dump has only the pods of {}, so nodes may be fuller than they look; make it with -A", listed(occupied)));
    }
    gaps
}
