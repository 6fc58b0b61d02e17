//! Cluster mode: starts the watches, and the loops that act on them.

use std::sync::Arc;

use super::{Namespaces, Replica, enroller, enrolment_rights, snapshot, status};
use crate::cluster::collection::NODES;
use crate::domain::install::Scope;
use crate::domain::model::Node;

pub fn start(replica: &Replica, scope: Scope) -> Arc<Namespaces> {
    let namespaces = Namespaces::start(replica, scope);
    let snapshots = snapshot::start(replica, namespaces.clone());
    let nodes = replica.mirrors().all(NODES, Node::parse);
    let enrolment = enrolment_rights::start(replica, snapshots.clone());
    let refusals = enroller::start(replica, snapshots.clone(), nodes.clone(), enrolment.clone());
    status::start(
        replica,
        status::Sources {
            snapshots,
            nodes,
            enrolment,
            refusals,
        },
    );
    namespaces
}
