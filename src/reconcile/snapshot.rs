//! Turns the watched policies and pools into the policy set that serves.

use std::sync::Arc;
use std::time::Duration;

use tokio::sync::watch;
use tracing::Instrument;

use super::live::Live;
use super::{Namespaces, Replica};
use crate::cluster::collection::Collection;
use crate::cluster::mirror::{Objects, change, latest};
use crate::cluster::stored::{self, Stored};
use crate::domain::policy::{Kind, PolicySet};

/// A burst of changes is compiled once.
const PAUSE: Duration = Duration::from_millis(20);

/// The resources as stored, and the set compiled from exactly those.
pub struct Snapshot {
    policies: Objects<Stored>,
    pools: Objects<Stored>,
    pub set: Arc<PolicySet>,
}

impl Snapshot {
    pub fn stored(&self) -> impl Iterator<Item = &Stored> {
        self.policies
            .values()
            .chain(self.pools.values())
            .map(Arc::as_ref)
    }
}

/// None until the first is compiled.
pub type Snapshots = watch::Receiver<Option<Arc<Snapshot>>>;

pub fn start(replica: &Replica, namespaces: Arc<Namespaces>) -> Snapshots {
    let mirror = |kind| {
        replica
            .mirrors()
            .all(Collection::of(kind), Stored::parser(kind))
    };
    let mut policies = mirror(Kind::Policy);
    let mut pools = mirror(Kind::Pool);
    let live = replica.live.clone();
    let (sender, snapshots) = watch::channel(None);
    let keep_up = async move {
        namespaces.loaded().await;
        loop {
            if let Some(policies) = latest(&mut policies)
                && let Some(pools) = latest(&mut pools)
            {
                sender.send_replace(Some(Arc::new(serve(&live, policies, pools))));
            }
            tokio::time::sleep(PAUSE).await;
            tokio::select! {
                () = change(&mut policies) => {}
                () = change(&mut pools) => {}
            }
        }
    };
    replica
        .live
        .keep_running(keep_up.instrument(tracing::info_span!("snapshot")));
    snapshots
}

fn serve(live: &Live, policies: Objects<Stored>, pools: Objects<Stored>) -> Snapshot {
    let all = policies.values().chain(pools.values()).map(Arc::as_ref);
    let set = Arc::new(stored::compile(all));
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
    Snapshot {
        policies,
        pools,
        set,
    }
}
