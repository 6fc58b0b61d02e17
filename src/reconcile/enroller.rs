//! Enrols the nodes that the webhook missed, and adds the labels that a kubelet may not set.

use std::sync::Arc;
use std::time::Duration;

use futures::StreamExt;
use k8s_openapi::api::authorization::v1::{ResourceAttributes, SelfSubjectAccessReview};
use tokio::sync::watch;
use tracing::Instrument;

use super::Replica;
use super::snapshot::{Snapshot, Snapshots};
use crate::cluster::collection::DAEMON_SETS;
use crate::cluster::mirror::{Mirror, Objects, change, latest};
use crate::cluster::{Cluster, ClusterError, nodes};
use crate::domain::enroll::{self, Moment};
use crate::domain::model::Node;
use crate::domain::model::daemon_set::DaemonSet;
use crate::domain::model::node::NodeView;
use crate::domain::policy::PolicySet;
use crate::metrics::Activity;

const PAUSE: Duration = Duration::from_millis(200);
const RETRY: Duration = Duration::from_secs(3);
/// Rights change with no event that Berth could watch.
const RECHECK_REFUSAL: Duration = Duration::from_secs(10);
const RECHECK_PERMISSION: Duration = Duration::from_secs(60);
const CONCURRENT_WRITES: usize = 4;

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

    pub fn daemon_sets(&self) -> Vec<&DaemonSet> {
        match self {
            Self::Permitted(objects) => objects.values().map(Arc::as_ref).collect(),
            _ => Vec::new(),
        }
    }
}

pub fn start(
    replica: &Replica,
    snapshots: Snapshots,
    nodes: Mirror<Node>,
) -> watch::Receiver<Enrolment> {
    let (sender, enrolment) = watch::channel(Enrolment::Unknown);
    let rights = follow_rights(replica.clone(), snapshots.clone(), sender);
    tokio::spawn(rights.instrument(tracing::info_span!("enrolment_rights")));
    let writes = keep_enrolled(replica.clone(), snapshots, nodes, enrolment.clone());
    tokio::spawn(writes.instrument(tracing::info_span!("enrolment")));
    enrolment
}

fn some_pool_enrolls(snapshot: &Option<Arc<Snapshot>>) -> bool {
    let Some(snapshot) = snapshot else {
        return false;
    };
    snapshot.set.pools().any(|pool| pool.spec.enroll.is_some())
}

async fn may_patch_nodes(cluster: &Cluster) -> Result<bool, ClusterError> {
    let mut review = SelfSubjectAccessReview::default();
    review.spec.resource_attributes = Some(ResourceAttributes {
        verb: Some("patch".into()),
        resource: Some("nodes".into()),
        ..ResourceAttributes::default()
    });
    let answer = cluster.global().create(&review).await?;
    Ok(answer.status.is_some_and(|status| status.allowed))
}

/// DaemonSets are watched only once Berth may write nodes, since the chart grants the two together.
async fn follow_rights(
    replica: Replica,
    mut snapshots: Snapshots,
    sender: watch::Sender<Enrolment>,
) {
    let mut daemon_sets: Option<Mirror<DaemonSet>> = None;
    while snapshots.wait_for(some_pool_enrolls).await.is_ok() {
        match may_patch_nodes(&replica.cluster).await {
            Ok(true) => {
                let mirror = daemon_sets
                    .get_or_insert_with(|| replica.mirrors().all(DAEMON_SETS, DaemonSet::parse));
                let _ = tokio::time::timeout(RECHECK_PERMISSION, forward(mirror, &sender)).await;
            }
            Ok(false) => {
                sender.send_replace(Enrolment::NotPermitted);
                tokio::time::sleep(RECHECK_REFUSAL).await;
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

async fn keep_enrolled(
    replica: Replica,
    mut snapshots: Snapshots,
    mut nodes: Mirror<Node>,
    mut enrolment: watch::Receiver<Enrolment>,
) {
    loop {
        let failed = match (
            latest(&mut snapshots),
            latest(&mut nodes),
            latest(&mut enrolment),
        ) {
            (Some(snapshot), Some(nodes), permitted @ Enrolment::Permitted(_)) => {
                let daemon_sets = permitted.daemon_sets();
                !write_all(&replica, &nodes, &snapshot.set, Moment::Watch(&daemon_sets)).await
            }
            _ => false,
        };
        tokio::time::sleep(PAUSE).await;
        tokio::select! {
            () = change(&mut snapshots) => {}
            () = change(&mut nodes) => {}
            () = change(&mut enrolment) => {}
            () = tokio::time::sleep(RETRY), if failed => {}
        }
    }
}

/// Says whether no write needs a retry.
async fn write_all(
    replica: &Replica,
    nodes: &Objects<Node>,
    set: &PolicySet,
    moment: Moment<'_>,
) -> bool {
    let mut writes = Vec::new();
    for node in nodes.values() {
        if enroll::plan(node, set, moment).changes(node) {
            writes.push(write(replica, &node.name, set, moment));
        }
    }
    let results: Vec<bool> = futures::stream::iter(writes)
        .buffer_unordered(CONCURRENT_WRITES)
        .collect()
        .await;
    !results.contains(&false)
}

async fn write(replica: &Replica, name: &str, set: &PolicySet, moment: Moment<'_>) -> bool {
    let edits = |view: &NodeView<'_>| enroll::plan(&Node::from(view), set, moment).patch(view);
    let result = nodes::edit(&replica.cluster, name, &edits).await;
    if matches!(result, Ok(true)) {
        tracing::info!(node = name, "enrolment updated");
    }
    replica.count(Activity::NodeWrite, name, result)
}
