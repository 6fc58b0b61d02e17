//! Cluster mode: starts the watches, and the loops that act on them.

use std::sync::Arc;

use super::{Namespaces, Replica, enroller, snapshot, status};
use crate::cluster::collection::NODES;
use crate::domain::install::Scope;
use crate::domain::model::Node;

pub fn start(replica: &Replica, scope: Scope) -> Arc<Namespaces> {
    let namespaces = Namespaces::start(replica, scope);
    let snapshots = snapshot::start(replica, namespaces.clone());
    let nodes = replica.mirrors().all(NODES, Node::parse);
    let enrolment = enroller::start(replica, snapshots.clone(), nodes.clone());
    status::start(replica, snapshots, nodes, enrolment);
    namespaces
}
