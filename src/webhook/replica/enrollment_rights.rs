//! Whether Berth may write nodes, and while it may, the DaemonSets that its taints must spare.

use std::sync::Arc;
use std::time::Duration;

use berth_admission::model::daemon_set::DaemonSet;
use tokio::sync::watch;
use tracing::Instrument;

use super::Replica;
use super::policy_snapshot::{PolicySnapshot, PolicySnapshots};
use crate::cluster::collection::DAEMON_SETS;
use crate::cluster::rights::Right;
use crate::cluster::store::{Objects, Store, change, latest};

const RETRY: Duration = Duration::from_secs(3);
/// Rights change with no event that Berth could watch.
const RECHECK: Duration = Duration::from_secs(10);

#[derive(Clone, Default)]
pub enum EnrollmentRights {
    /// No pool enrolls, or Berth has yet to find out.
    #[default]
    Unknown,
    NotPermitted,
    Permitted(Objects<DaemonSet>),
}

impl EnrollmentRights {
    pub fn permitted(&self) -> Option<bool> {
        match self {
            Self::Unknown => None,
            Self::NotPermitted => Some(false),
            Self::Permitted(_) => Some(true),
        }
    }

    pub fn daemon_sets(&self) -> Objects<DaemonSet> {
        match self {
            Self::Permitted(objects) => objects.clone(),
            _ => Objects::default(),
        }
    }
}

pub fn start(replica: &Replica, snapshots: PolicySnapshots) -> watch::Receiver<EnrollmentRights> {
    let (sender, enrollment) = watch::channel(EnrollmentRights::Unknown);
    let rights = follow(replica.clone(), snapshots, sender);
    replica
        .live
        .keep_running(rights.instrument(tracing::info_span!("enrollment_rights")));
    enrollment
}

fn some_pool_enrolls(snapshot: &Option<Arc<PolicySnapshot>>) -> bool {
    let Some(snapshot) = snapshot else {
        return false;
    };
    snapshot.set.pools().any(|pool| pool.spec.enroll.is_some())
}

async fn follow(
    replica: Replica,
    mut snapshots: PolicySnapshots,
    sender: watch::Sender<EnrollmentRights>,
) {
    while snapshots.wait_for(some_pool_enrolls).await.is_ok() {
        tokio::select! {
            () = follow_while_needed(&replica, &sender) => {}
            _ = snapshots.wait_for(|snapshot| !some_pool_enrolls(snapshot)) => {}
        }
        sender.send_replace(EnrollmentRights::Unknown);
    }
}

/// DaemonSets are watched only while Berth may write nodes, since the chart grants the two together.
async fn follow_while_needed(replica: &Replica, sender: &watch::Sender<EnrollmentRights>) {
    let mut daemon_sets: Option<Store<DaemonSet>> = None;
    loop {
        match replica.cluster.may(Right::to("patch", "nodes")).await {
            Ok(true) => {
                let store = daemon_sets
                    .get_or_insert_with(|| replica.watcher().all(DAEMON_SETS, DaemonSet::parse));
                let _ = tokio::time::timeout(RECHECK, forward(store, sender)).await;
            }
            Ok(false) => {
                daemon_sets = None;
                sender.send_replace(EnrollmentRights::NotPermitted);
                tokio::time::sleep(RECHECK).await;
            }
            Err(_) => tokio::time::sleep(RETRY).await,
        }
    }
}

async fn forward(daemon_sets: &mut Store<DaemonSet>, sender: &watch::Sender<EnrollmentRights>) {
    loop {
        sender.send_replace(
            latest(daemon_sets).map_or(EnrollmentRights::Unknown, EnrollmentRights::Permitted),
        );
        change(daemon_sets).await;
    }
}
