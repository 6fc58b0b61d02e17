//! The jobs of a replica that has a cluster, and what they share.

use std::sync::Arc;

use berth_admission::decide::NodeFacts;
use berth_admission::model::Node;
use berth_admission::policy::{Kind, PolicySet};
use berth_admission::webhook_configuration::Scope;
use jiff::Timestamp;
use tokio::sync::watch::Sender;

use super::enroller::{Enroller, Refusals};
use super::enrollment_rights::{EnrollmentRights, RightsJob};
use super::policy_snapshot::{NodesJob, PoliciesJob, PolicySnapshot};
use super::status::StatusJob;
use super::{Namespaces, Replica};
use crate::cluster::berth_resources::Stored;
use crate::cluster::collection::{Collection, NODES};
use crate::cluster::store::Store;

pub(super) struct Context {
    pub replica: Replica,
    pub namespaces: Arc<Namespaces>,
    pub nodes: Store<Node>,
    pub policies: Store<Stored>,
    pub pools: Store<Stored>,
    /// None until the first is compiled.
    pub snapshot: Sender<Option<Arc<PolicySnapshot>>>,
    pub rights: Sender<EnrollmentRights>,
    pub refusals: Sender<Refusals>,
    /// The name of the controller's Lease.
    pub controller_lease: String,
}

impl Context {
    /// None until the nodes have been listed.
    pub fn node_facts(&self, set: &PolicySet) -> Option<NodeFacts> {
        let nodes = self.nodes.borrow().clone()?;
        let facts = NodeFacts::of(set, nodes.values().map(Arc::as_ref));
        if !set.has_spread() {
            return Some(facts);
        }
        Some(facts.with_outage(nodes.values().cloned(), Timestamp::now))
    }

    /// Only for a while, since a replica that can't read the nodes must still serve.
    pub async fn await_nodes(&self) {
        let mut nodes = self.nodes.clone();
        let patience = std::time::Duration::from_secs(10);
        let _ = tokio::time::timeout(patience, nodes.wait_for(Option::is_some)).await;
    }
}

pub fn start(replica: &Replica, scope: Scope, controller_lease: String) -> Arc<Namespaces> {
    let watcher = replica.watcher();
    let resources = |kind| watcher.all(Collection::of(kind), Stored::parser(kind));
    let context = Arc::new(Context {
        replica: replica.clone(),
        namespaces: Arc::new(Namespaces::new(replica, scope)),
        nodes: watcher.all(NODES, Node::parse),
        policies: resources(Kind::Policy),
        pools: resources(Kind::Pool),
        snapshot: Sender::default(),
        rights: Sender::default(),
        refusals: Sender::default(),
        controller_lease,
    });
    let tasks = &replica.live.tasks;

    tasks.spawn(replica.job::<PoliciesJob, _>("policies", context.clone()));
    tasks.spawn(replica.job::<NodesJob, _>("nodes", context.clone()));
    tasks.spawn(replica.job::<RightsJob, _>("enrollment-rights", context.clone()));
    tasks.spawn(replica.job::<Enroller, _>("enrollment", context.clone()));
    tasks.spawn(replica.job::<StatusJob, _>("status", context.clone()));
    context.namespaces.clone()
}
