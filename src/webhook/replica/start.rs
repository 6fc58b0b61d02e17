//! Cluster mode: starts the watches, and the loops that act on them.

use std::sync::Arc;

use berth_admission::model::Node;
use berth_admission::webhook_configuration::Scope;

use super::{Namespaces, Replica, enroller, enrollment_rights, policy_snapshot, status};
use crate::cluster::collection::NODES;

pub fn start(replica: &Replica, scope: Scope) -> Arc<Namespaces> {
    let namespaces = Namespaces::start(replica, scope);
    let nodes = replica.watcher().all(NODES, Node::parse);
    let snapshots = policy_snapshot::start(replica, namespaces.clone(), nodes.clone());
    let enrollment = enrollment_rights::start(replica, snapshots.clone());
    let refusals = enroller::start(
        replica,
        snapshots.clone(),
        nodes.clone(),
        enrollment.clone(),
    );
    status::start(
        replica,
        status::Sources {
            snapshots,
            nodes,
            enrollment,
            refusals,
        },
    );
    namespaces
}
