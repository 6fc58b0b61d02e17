//! The rights that a command's drain needs, checked before it changes anything.

use std::collections::BTreeSet;

use berth_admission::model::Node;
use berth_admission::wording::listed;
use berth_drain::{EvictionOptions, EvictionPlan};

use crate::cluster::rights::Right;
use crate::cluster::{Cluster, ClusterError};

/// What the run would need, and the user may not do.
pub(super) async fn missing(
    cluster: &Cluster,
    nodes: &[Node],
    options: &EvictionOptions,
    plan: &EvictionPlan,
) -> Result<Vec<String>, ClusterError> {
    let namespaces: BTreeSet<&str> = plan
        .evict
        .iter()
        .map(|pod| pod.namespace.as_str())
        .collect();
    let in_each = |right: Right<'static>| {
        Vec::from_iter(
            namespaces
                .iter()
                .map(|namespace| Right { namespace, ..right }),
        )
    };
    let patch = Right::to("patch", "nodes");
    let evict = Right::to("create", "pods/eviction");
    let mut needs = vec![
        (
            patch,
            nodes
                .iter()
                .map(|node| Right {
                    name: &node.name,
                    ..patch
                })
                .collect(),
        ),
        (evict, in_each(evict)),
    ];
    if options.delete_after.is_some() {
        let delete = Right::to("delete", "pods");
        needs.push((delete, in_each(delete)));
    }
    let mut missing = Vec::new();
    for (everywhere, parts) in needs {
        let places = cluster.denied(everywhere, parts).await?;
        if !places.is_empty() {
            missing.push(format!(
                "{} {} ({})",
                everywhere.verb,
                everywhere.resource,
                listed(places)
            ));
        }
    }
    Ok(missing)
}
