//! Cluster mode: starts the watches, and turns what they see into the policy set that serves.

use std::sync::Arc;

use tokio::sync::watch;

use super::{Namespaces, enroller, status};
use crate::cluster::Api;
use crate::cluster::mirror::{Mirror, Objects, Watch, change, latest};
use crate::cluster::paths::{NODES, Resource};
use crate::cluster::stored::{self, Stored};
use crate::domain::install::Scope;
use crate::domain::model::Node;
use crate::domain::policy::{Kind, PolicySet};
use crate::reconcile::live::Live;

/// The resources as stored, and the set compiled from exactly those.
pub struct Compiled {
    pub stored: [Objects<Stored>; 2],
    pub set: Arc<PolicySet>,
}

pub type CompiledWatch = watch::Receiver<Option<Arc<Compiled>>>;

pub fn start(api: &Api, live: &Arc<Live>, scope: Scope) -> Arc<Namespaces> {
    let watch = Watch {
        api: api.clone(),
        live: live.clone(),
    };
    let resources = Kind::BOTH.map(|kind| watch.all(Resource::of(kind), Stored::parser(kind)));
    let nodes = watch.all(NODES, Node::parse);
    let namespaces = Namespaces::start(&watch, scope);
    let (sender, compiled) = watch::channel(None);
    tokio::spawn(publish(resources, namespaces.clone(), live.clone(), sender));
    let enrolment = enroller::start(watch.clone(), compiled.clone(), nodes.clone());
    tokio::spawn(status::report(watch, compiled, nodes, enrolment));
    namespaces
}

async fn publish(
    [mut policies, mut pools]: [Mirror<Stored>; 2],
    namespaces: Arc<Namespaces>,
    live: Arc<Live>,
    sender: watch::Sender<Option<Arc<Compiled>>>,
) {
    namespaces.loaded().await;
    loop {
        if let (Some(policies), Some(pools)) = (latest(&mut policies), latest(&mut pools)) {
            let set = Arc::new(stored::compile(
                policies.values().chain(pools.values()).map(|item| &**item),
            ));
            for (kind, objects) in Kind::BOTH.into_iter().zip([&policies, &pools]) {
                let invalid = objects
                    .values()
                    .filter(|item| item.problem().is_some())
                    .count();
                live.metrics.know(kind, objects.len() - invalid, invalid);
            }
            if live.policies.swap(Some(set.clone())).is_none() {
                tracing::info!(
                    policies = set.policies().count(),
                    pools = set.pools().count(),
                    "loaded from the cluster"
                );
            }
            sender.send_replace(Some(Arc::new(Compiled {
                stored: [policies, pools],
                set,
            })));
        }
        // A burst of changes is compiled once.
        tokio::time::sleep(std::time::Duration::from_millis(20)).await;
        tokio::select! {
            () = change(&mut policies) => {}
            () = change(&mut pools) => {}
        }
    }
}
