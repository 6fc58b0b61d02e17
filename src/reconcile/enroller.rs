//! Enrols the nodes that the webhook missed, and adds the labels that a kubelet may not set.

use std::sync::Arc;
use std::time::Duration;

use futures::StreamExt;
use serde_json::json;
use tokio::sync::watch;

use super::snapshot::CompiledWatch;
use crate::cluster::mirror::{Mirror, Objects, Watch, change, latest};
use crate::cluster::nodes;
use crate::cluster::paths::{ACCESS_REVIEWS, DAEMON_SETS};
use crate::domain::enroll::{self, Moment};
use crate::domain::model::Node;
use crate::domain::model::daemon_set::DaemonSet;
use crate::domain::policy::PolicySet;
use crate::metrics::Activity;

const PAUSE: Duration = Duration::from_millis(200);
const RETRY: Duration = Duration::from_secs(3);
/// Rights change with no event that Berth could watch.
const RECHECK_RIGHTS: Duration = Duration::from_secs(10);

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
    watch: Watch,
    compiled: CompiledWatch,
    nodes: Mirror<Node>,
) -> watch::Receiver<Enrolment> {
    let (sender, enrolment) = watch::channel(Enrolment::Unknown);
    tokio::spawn(follow_rights(watch.clone(), compiled.clone(), sender));
    tokio::spawn(enrol(watch, compiled, nodes, enrolment.clone()));
    enrolment
}

/// DaemonSets are watched only once Berth may write nodes, since the chart grants the two together.
async fn follow_rights(
    watch: Watch,
    mut compiled: CompiledWatch,
    sender: watch::Sender<Enrolment>,
) {
    let review = json!({"spec": {"resourceAttributes": {"verb": "patch", "resource": "nodes"}}});
    let mut daemon_sets: Option<Mirror<DaemonSet>> = None;
    loop {
        let enrolls = |set: &PolicySet| set.pools().any(|pool| pool.spec.enroll.is_some());
        if compiled
            .wait_for(|compiled| compiled.as_ref().is_some_and(|c| enrolls(&c.set)))
            .await
            .is_err()
        {
            return;
        }
        match watch
            .api
            .create(&ACCESS_REVIEWS.all(), &review)
            .await
            .map(|answer| answer["status"]["allowed"] == true)
        {
            Ok(true) => {
                let mirror =
                    daemon_sets.get_or_insert_with(|| watch.all(DAEMON_SETS, DaemonSet::parse));
                let forward = async {
                    loop {
                        sender.send_replace(
                            latest(mirror).map_or(Enrolment::Unknown, Enrolment::Permitted),
                        );
                        change(mirror).await;
                    }
                };
                let _ = tokio::time::timeout(RECHECK_RIGHTS * 6, forward).await;
            }
            Ok(false) => {
                sender.send_replace(Enrolment::NotPermitted);
                tokio::time::sleep(RECHECK_RIGHTS).await;
            }
            Err(_) => tokio::time::sleep(RETRY).await,
        }
    }
}

async fn enrol(
    watch: Watch,
    mut compiled: CompiledWatch,
    mut nodes: Mirror<Node>,
    mut enrolment: watch::Receiver<Enrolment>,
) {
    loop {
        let mut failed = false;
        if let (Some(compiled), Some(nodes), state @ Enrolment::Permitted(_)) = (
            latest(&mut compiled),
            latest(&mut nodes),
            latest(&mut enrolment),
        ) {
            let daemon_sets = state.daemon_sets();
            let moment = Moment::Watch(&daemon_sets);
            let behind = nodes
                .values()
                .filter(|node| enroll::plan(node, &compiled.set, moment).changes(node));
            let writes: Vec<_> = behind
                .map(|node| write(&watch, &node.name, &compiled.set, moment))
                .collect();
            failed = futures::stream::iter(writes)
                .buffer_unordered(4)
                .collect::<Vec<_>>()
                .await
                .contains(&false);
        }
        tokio::time::sleep(PAUSE).await;
        tokio::select! {
            () = change(&mut compiled) => {}
            () = change(&mut nodes) => {}
            () = change(&mut enrolment) => {}
            () = tokio::time::sleep(RETRY), if failed => {}
        }
    }
}

async fn write(watch: &Watch, name: &str, set: &PolicySet, moment: Moment<'_>) -> bool {
    let result = nodes::enrol(&watch.api, name, set, moment).await;
    if matches!(result, Ok(true)) {
        tracing::info!(node = name, "enrolment updated");
    }
    watch.count(Activity::NodeWrite, name, result)
}
