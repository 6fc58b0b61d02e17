//! Enrolls the nodes that the webhook missed, and adds the labels that a kubelet may not set.
//!
//! The watches only say which nodes to look at. A write is worked out from the node, read afresh,
//! and from the pools and DaemonSets, read after it. It fails if the node has changed since. So no
//! replica can act on an older pool than the node has seen.

use std::collections::BTreeMap;
use std::time::Duration;

use berth_admission::enroll::{self, EnrollmentTime};
use berth_admission::model::Node;
use berth_admission::model::node::NodeView;
use futures::future::join_all;
use tokio::time::Instant;

use super::enrollment_rights::EnrollmentRights;
use super::jobs::Context;
use super::live_pool_counts::LivePoolCounts;
use crate::cluster::changes::Changes;
use crate::cluster::nodes::FreshNode;
use crate::cluster::{Cluster, ClusterError, read};
use crate::metrics::Activity;
use crate::runner::backoff::Backoff;
use crate::runner::job::{Job, JobOutcome};

const RETRY: Duration = Duration::from_secs(1);
/// After a pass that got nothing done, so that a refusal of every node is not tried on them all.
const IDLE_PAUSE: Duration = Duration::from_secs(2);
const NODES_IN_A_PASS: usize = 16;
/// What was read longer ago, as by a replica that was frozen, is read again.
const FRESH_FOR: Duration = Duration::from_secs(2);

/// By node, why the API server refuses to have it written.
pub type Refusals = BTreeMap<String, String>;

#[derive(Default)]
pub(super) struct Enroller {
    kept: LivePoolCounts,
    backoff: Backoff,
    is_stuck: bool,
}

impl Job<Context> for Enroller {
    const PAUSE: Duration = Duration::from_millis(200);

    fn pause(&self) -> Duration {
        if self.is_stuck {
            IDLE_PAUSE
        } else {
            Self::PAUSE
        }
    }

    fn triggers(&self, context: &Context) -> Changes {
        Changes::default()
            .or(context.snapshot.subscribe())
            .or(context.nodes.clone())
            .or(context.rights.subscribe())
    }

    async fn run(&mut self, context: &Context) -> anyhow::Result<JobOutcome> {
        let known = (
            context.snapshot.borrow().clone(),
            context.nodes.borrow().clone(),
            context.rights.borrow().clone(),
        );
        if let (Some(snapshot), Some(nodes), EnrollmentRights::Permitted(daemon_sets)) = known {
            let has_new_pools = self.kept.update(&snapshot.set, daemon_sets, nodes);
            // An edit may be what fixes a refusal, and is never held back by it.
            if has_new_pools {
                self.backoff = Backoff::default();
            }
        } else {
            self.kept = LivePoolCounts::default();
        }
        let behind = self.kept.counts.nodes_behind();
        context.refusals.send_if_modified(|refusals| {
            let before = refusals.len();
            refusals.retain(|node, _| behind.contains(node));
            refusals.len() != before
        });
        let next_in = (!behind.is_empty()).then_some(RETRY);
        let due = behind.iter().filter(|name| self.backoff.allows(name));
        let due: Vec<String> = due.take(NODES_IN_A_PASS).cloned().collect();
        self.is_stuck = !self.pass(context, &due).await && due.len() == NODES_IN_A_PASS;
        Ok(JobOutcome::again_in(next_in))
    }
}

impl Enroller {
    /// Says whether any node was written, by this replica or by another that came first.
    async fn pass(&mut self, context: &Context, names: &[String]) -> bool {
        if names.is_empty() {
            return false;
        }
        let results = match write_all(&context.replica.cluster, names).await {
            Ok(results) => results,
            Err(error) => {
                for name in names {
                    self.backoff.failed(name);
                }
                context.replica.count(
                    Activity::NodeWrite,
                    "pools and DaemonSets",
                    Err::<(), _>(error),
                );
                return false;
            }
        };
        let mut any = false;
        for (name, result) in names.iter().zip(results) {
            any |= self.settle(context, name, result);
        }
        any
    }

    fn settle(
        &mut self,
        context: &Context,
        name: &str,
        result: Result<bool, ClusterError>,
    ) -> bool {
        let is_done = match &result {
            Ok(written) => *written,
            Err(error) => error.is_conflict(),
        };
        if is_done {
            self.backoff.forget(name);
        } else {
            // That includes a node which needed nothing, since a watch that says otherwise is behind.
            let failures = self.backoff.failed(name);
            // A patch for a node that has just changed can be refused too, but only once.
            if let Err(
                error @ ClusterError::Status {
                    code: 400 | 403 | 422 | 500,
                    ..
                },
            ) = &result
                && failures > 1
            {
                let why = error.to_string().replace(&format!("{name:?} "), "");
                context.refusals.send_if_modified(|refusals| {
                    refusals.insert(name.into(), why.clone()) != Some(why)
                });
            }
        }
        if matches!(result, Ok(true)) {
            tracing::info!(node = name, "enrollment updated");
        }
        context.replica.count(Activity::NodeWrite, name, result);
        is_done
    }
}

/// For each node, whether it was written.
async fn write_all(
    cluster: &Cluster,
    names: &[String],
) -> Result<Vec<Result<bool, ClusterError>>, ClusterError> {
    let nodes = join_all(names.iter().map(|name| FreshNode::read(cluster, name))).await;
    let daemon_sets = read::daemon_sets(cluster).await?;
    let read_at = Instant::now();
    let set = read::pools(cluster).await?;
    let daemon_sets = Vec::from_iter(&daemon_sets);
    let edits = |view: &NodeView<'_>| {
        if read_at.elapsed() > FRESH_FOR {
            return Default::default();
        }
        enroll::plan(&Node::from(view), &set, EnrollmentTime::Watch(&daemon_sets)).patch(view)
    };
    let writes = nodes
        .into_iter()
        .map(|node| async { node?.write(cluster, &edits).await });
    Ok(join_all(writes).await)
}
