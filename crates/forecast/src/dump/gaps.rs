//! Signs that a dump holds only a part of its cluster.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use berth_admission::model::Labels;
use berth_admission::shell;
use berth_admission::wording::listed;
use berth_scheduler::NodeInfo;
use berth_scheduler::PrunedPod;

const KINDS: &str = "nodes,namespaces,pods,pv,pvc,jobs,deployments,statefulsets,replicasets,resourcequotas,limitranges,csinodes,csidrivers,services,mutatingwebhookconfigurations,validatingwebhookconfigurations";

/// The command that makes a whole dump.
pub fn whole_dump_command() -> String {
    shell::inline(format_args!("kubectl get {KINDS} -A -o json"))
}

#[derive(Default)]
pub struct Gaps {
    /// They make the forecast worthless.
    pub errors: Vec<String>,
    /// They fail a gate, unless it is told to accept them.
    pub warnings: Vec<String>,
}

pub(super) fn find<'d>(
    pods: impl Iterator<Item = &'d PrunedPod>,
    nodes: &BTreeMap<String, NodeInfo>,
    namespaces: &HashMap<String, Labels>,
    is_of_cluster_info: bool,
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
        2 => {
            namespaces.is_empty()
                && occupied.contains("kube-system")
                && (is_of_cluster_info || occupied.contains("default"))
        }
        _ => false,
    };
    if looks_partial {
        gaps.warnings.push(format!("the dump has only the pods of {}, so nodes may be fuller than they look; make it with -A", listed(occupied)));
    } else if !occupied.contains("kube-system") && !namespaces.contains_key("kube-system") {
        gaps.warnings.push(
            "the dump has nothing of kube-system, so nodes may be fuller than they look".into(),
        );
    }
    gaps
}
