//! Turns the watched policies and pools into the policy set that serves, with the facts about
//! nodes that it needs.

use std::sync::Arc;
use std::time::Duration;

use berth_admission::decide::NodeFacts;
use berth_admission::model::Node;
use berth_admission::policy::{Kind, PolicySet};
use tokio::sync::watch;
use tracing::Instrument;

use super::live_node_facts::LiveNodeFacts;
use super::{Namespaces, Replica};
use crate::cluster::berth_resources::{self, Stored};
use crate::cluster::collection::Collection;
use crate::cluster::store::{Objects, Store, change, latest};
use crate::webhook::serving_state::ServingState;

/// A burst of changes is compiled once.
const PAUSE: Duration = Duration::from_millis(20);
/// Nodes may change all the time.
const NODE_PAUSE: Duration = Duration::from_millis(250);
/// A replica that can't read the nodes must still serve.
const WAIT_FOR_NODES: Duration = Duration::from_secs(10);

/// The resources as stored, and the set compiled from exactly those.
pub struct PolicySnapshot {
    policies: Objects<Stored>,
    pools: Objects<Stored>,
    pub set: Arc<PolicySet>,
}

impl PolicySnapshot {
    pub fn stored(&self) -> impl Iterator<Item = &Stored> {
        self.policies
            .values()
            .chain(self.pools.values())
            .map(Arc::as_ref)
    }
}

/// None until the first is compiled.
pub type PolicySnapshots = watch::Receiver<Option<Arc<PolicySnapshot>>>;

pub fn start(
    replica: &Replica,
    namespaces: Arc<Namespaces>,
    mut nodes: Store<Node>,
) -> PolicySnapshots {
    let store = |kind| {
        replica
            .watcher()
            .all(Collection::of(kind), Stored::parser(kind))
    };
    let mut policies = store(Kind::Policy);
    let mut pools = store(Kind::Pool);
    let live = replica.live.clone();
    let (sender, snapshots) = watch::channel(None);
    let keep_up = async move {
        namespaces.loaded().await;
        let mut kept = LiveNodeFacts::default();
        loop {
            let mut with_spread = None;
            if let Some(policies) = latest(&mut policies)
                && let Some(pools) = latest(&mut pools)
            {
                let all = policies.values().chain(pools.values()).map(Arc::as_ref);
                let set = Arc::new(berth_resources::compile(all));
                if set.has_spread() {
                    if sender.borrow().is_none() {
                        let _ =
                            tokio::time::timeout(WAIT_FOR_NODES, nodes.wait_for(Option::is_some))
                                .await;
                    }
                    serve_nodes(&live, &set, &mut kept, &mut nodes);
                    with_spread = Some(set.clone());
                } else {
                    kept = LiveNodeFacts::default();
                }
                sender.send_replace(Some(Arc::new(serve(&live, set, policies, pools))));
            }
            tokio::time::sleep(PAUSE).await;
            tokio::select! {
                () = change(&mut policies) => {}
                () = change(&mut pools) => {}
                () = follow_nodes(&live, with_spread, &mut kept, &mut nodes) => {}
            }
        }
    };
    replica
        .live
        .keep_running(keep_up.instrument(tracing::info_span!("snapshot")));
    snapshots
}

/// It never ends.
async fn follow_nodes(
    live: &ServingState,
    set: Option<Arc<PolicySet>>,
    kept: &mut LiveNodeFacts,
    nodes: &mut Store<Node>,
) {
    let Some(set) = set else {
        return std::future::pending().await;
    };
    loop {
        change(nodes).await;
        serve_nodes(live, &set, kept, nodes);
        tokio::time::sleep(NODE_PAUSE).await;
    }
}

fn serve_nodes(
    live: &ServingState,
    set: &PolicySet,
    kept: &mut LiveNodeFacts,
    nodes: &mut Store<Node>,
) {
    let facts = match latest(nodes) {
        Some(nodes) => kept.update(set, &nodes),
        None => NodeFacts::unknown(),
    };
    live.nodes.store(facts.into());
}

fn serve(
    live: &ServingState,
    set: Arc<PolicySet>,
    policies: Objects<Stored>,
    pools: Objects<Stored>,
) -> PolicySnapshot {
    for (kind, objects) in [(Kind::Policy, &policies), (Kind::Pool, &pools)] {
        let invalid = objects
            .values()
            .filter(|item| item.problem().is_some())
            .count();
        live.metrics.know(kind, objects.len() - invalid, invalid);
    }
    let is_first = live.policies.swap(Some(set.clone())).is_none();
    if is_first {
        tracing::info!(
            policies = set.policies().count(),
            pools = set.pools().count(),
            "loaded from the cluster"
        );
    }
    PolicySnapshot {
        policies,
        pools,
        set,
    }
}
