//! The DaemonSets that a pool's taints would keep off its nodes.

use serde::Serialize;

use super::is_member;
use crate::model::daemon_set::DaemonSet;
use crate::model::metadata::WorkloadRef;
use crate::model::pod::PodRef;
use crate::model::{Node, Taint, Toleration, Wait};
use crate::policy::Pool;

/// A DaemonSet that a pool's taints keep off nodes that it would otherwise run on.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct ShutOut {
    pub daemon_set: String,
    pub lacks: Vec<Toleration<'static>>,
    /// Its controller's kind, if it was judged by a running pod and not by a template.
    #[serde(skip)]
    running: Option<String>,
    /// Whether it was judged by a pod of a DaemonSet. Such a pod counts only if its template passed.
    #[serde(skip)]
    pub awaits_rollout: bool,
}

impl ShutOut {
    /// Judges a running daemon pod, on a node that is to get `taints`. Its template may be newer
    /// than it is, or of a kind that Berth can't read.
    pub fn of_pod(pod: PodRef<'_>, taints: &[Taint]) -> Option<Self> {
        if !pod.is_daemon() || !pod.is_alive() {
            return None;
        }
        let metadata = pod.metadata;
        let tolerations = &pod.spec.tolerations;
        let has_known_template = metadata
            .controller()
            .is_some_and(|owner| owner.api_version == "apps/v1" && owner.kind == "DaemonSet");
        let harms = |taint: &&Taint| {
            let keeps_off = taint.repels() && !taint.tolerated_by(tolerations);
            taint.evicts_after(tolerations) != Wait::Forever || (keeps_off && !has_known_template)
        };
        let lacks: Vec<_> = taints.iter().filter(harms).map(Taint::toleration).collect();
        let WorkloadRef { kind, name, .. } = metadata.workload();
        (!lacks.is_empty()).then(|| Self {
            daemon_set: format!("{}/{name}", metadata.namespace),
            lacks,
            running: Some(kind.into()),
            awaits_rollout: has_known_template,
        })
    }
}

impl std::fmt::Display for ShutOut {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let lacks: Vec<String> = self.lacks.iter().map(ToString::to_string).collect();
        let (name, lacks) = (&self.daemon_set, lacks.join(", "));
        match &self.running {
            None => write!(
                f,
                "DaemonSet {name} lacks, in spec.template.spec.tolerations: {lacks}"
            ),
            Some(kind) => write!(
                f,
                "the running pods of {kind} {name} lack the tolerations {lacks}"
            ),
        }
    }
}

/// The DaemonSets that `pool`'s taints shut out of any of its members among `nodes`, counting
/// only the taints that `counts` picks for each node.
pub fn shut_out<'d>(
    pool: &Pool,
    nodes: &[&Node],
    daemon_sets: impl IntoIterator<Item = &'d DaemonSet>,
    counts: impl Fn(&Node, &Taint) -> bool,
) -> Vec<ShutOut> {
    let taints = &pool.spec.taints;
    let members: Vec<_> = nodes.iter().filter(|node| is_member(pool, node)).collect();
    let affects = |set: &DaemonSet, node: &Node| {
        let off_anyway = |taint: &Taint| {
            set.is_repelled_by(taint) && !taint.is_lifecycle() && !taints.contains(taint)
        };
        taints
            .iter()
            .any(|taint| set.is_repelled_by(taint) && counts(node, taint))
            && set.wants(node)
            && !node.taints.iter().any(off_anyway)
    };
    let affected = daemon_sets
        .into_iter()
        .filter(|set| members.iter().any(|node| affects(set, node)));
    affected
        .map(|set| ShutOut {
            daemon_set: set.name.clone(),
            running: None,
            awaits_rollout: false,
            lacks: taints
                .iter()
                .filter(|taint| set.is_repelled_by(taint))
                .map(Taint::toleration)
                .collect(),
        })
        .collect()
}
