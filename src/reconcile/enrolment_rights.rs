//! Whether Berth may write nodes, and while it may, the DaemonSets that its taints must spare.

use std::sync::Arc;
use std::time::Duration;

use tokio::sync::watch;
use tracing::Instrument;

use super::Replica;
use super::snapshot::{Snapshot, Snapshots};
use crate::cluster::collection::DAEMON_SETS;
use crate::cluster::mirror::{Mirror, Objects, change, latest};
use crate::cluster::rights::Right;
use crate::domain::model::daemon_set::DaemonSet;

const RETRY: Duration = Duration::from_secs(3);
/// Rights change with no event that Berth could watch.
const RECHECK: Duration = Duration::from_secs(10);

#[derive(Clone, Default)]
pub enum Enrolment {
    /// No pool enrolls, or Berth has yet to find out.
    #[default]
    Unknown,
    NotPermitted,
    Permitted(Objects<DaemonSet>),
}

impl Enrolment {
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

pub fn start(replica: &Replica, snapshots: Snapshots) -> watch::Receiver<Enrolment> {
    let (sender, enrolment) = watch::channel(Enrolment::Unknown);
    let rights = follow(replica.clone(), snapshots, sender);
    replica
        .live
        .keep_running(rights.instrument(tracing::info_span!("enrolment_rights")));
    enrolment
}

fn some_pool_enrolls(snapshot: &Option<Arc<Snapshot>>) -> bool {
    let Some(snapshot) = snapshot else {
        return false;
    };
    snapshot.set.pools().any(|pool| pool.spec.enroll.is_some())
}

async fn follow(replica: Replica, mut snapshots: Snapshots, sender: watch::Sender<Enrolment>) {
    while snapshots.wait_for(some_pool_enrolls).await.is_ok() {
        tokio::select! {
            () = follow_while_needed(&replica, &sender) => {}
            _ = snapshots.wait_for(|snapshot| !some_pool_enrolls(snapshot)) => {}
        }
        sender.send_replace(Enrolment::Unknown);
    }
}

/// DaemonSets are watched only while Berth may write nodes, since the chart grants the two together.
async fn follow_while_needed(replica: &Replica, sender: &watch::Sender<Enrolment>) {
    let mut daemon_sets: Option<Mirror<DaemonSet>> = None;
    loop {
        match replica.cluster.may(Right::to("patch", "nodes")).await {
            Ok(true) => {
                let mirror = daemon_sets
                    .get_or_insert_with(|| replica.mirrors().all(DAEMON_SETS, DaemonSet::parse));
                let _ = tokio::time::timeout(RECHECK, forward(mirror, sender)).await;
            }
            Ok(false) => {
                daemon_sets = None;
                sender.send_replace(Enrolment::NotPermitted);
                tokio::time::sleep(RECHECK).await;
            }
            Err(_) => tokio::time::sleep(RETRY).await,
        }
    }
}

async fn forward(daemon_sets: &mut Mirror<DaemonSet>, sender: &watch::Sender<Enrolment>) {
    loop {
        sender.send_replace(latest(daemon_sets).map_or(Enrolment::Unknown, Enrolment::Permitted));
        change(daemon_sets).await;
    }
}
