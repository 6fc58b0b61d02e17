//! Cordons nodes, then evicts their pods.

use std::collections::{BTreeMap, HashSet};
use std::time::{Duration, Instant};

use jiff::Timestamp;

use super::clearance::{Clearance, Cleared, Remaining};
use super::pass::{self, Deed, Pass, Preview};
use super::{Control, EvictionEvent, Holdup, RunError};
use crate::cluster::{Cluster, ClusterError, nodes};
use crate::domain::drain::{Cause, EvictionOptions, EvictionPlan, Listed, Resident, cordon};
use crate::domain::model::Node;
use crate::domain::policy::WhenNoRoom;

const PAUSE: Duration = Duration::from_millis(500);

pub struct Drain {
    pub nodes: Vec<Node>,
    pub pods: EvictionPlan,
    pub surges: Preview,
    options: EvictionOptions,
    made: Instant,
}

fn clearance<'a>(
    cluster: &'a Cluster,
    nodes: &'a [Node],
    options: &'a EvictionOptions,
) -> Clearance<'a> {
    Clearance {
        cluster,
        nodes,
        options,
        must_leave: &|_| true,
        prepare: &Node::cordon,
    }
}

impl Drain {
    pub async fn plan(
        cluster: &Cluster,
        nodes: Vec<Node>,
        options: EvictionOptions,
    ) -> Result<Self, ClusterError> {
        let mut pods = clearance(cluster, &nodes, &options).plan().await?;
        let mut surges = Preview::default();
        if options.surge {
            let now = |_: &str| Timestamp::now();
            let pass = Pass {
                cluster,
                nodes: &nodes,
                options: &options,
                cordoned_at: &now,
                evictions: &BTreeMap::new(),
                generation: 0,
            };
            surges = pass.preview().await?;
            pods.waits_for_budget
                .retain(|entry| !surges.surged.contains(&entry.pod));
        }
        Ok(Self {
            nodes,
            pods,
            surges,
            options,
            made: Instant::now(),
        })
    }

    /// The nodes stay cordoned, however it ends.
    #[tracing::instrument(name = "drain", skip_all, fields(nodes = self.nodes.len()))]
    pub async fn run(
        self,
        cluster: &Cluster,
        control: &Control<'_, EvictionEvent>,
    ) -> Result<Cleared, RunError> {
        let Self {
            nodes,
            pods,
            options,
            made,
            ..
        } = self;
        let clearance = clearance(cluster, &nodes, &options);
        let is_careful = options.surge
            || options.when_no_room == WhenNoRoom::Wait
            || pods.evict.iter().any(Resident::is_surged);
        let work = async {
            let plan = clearance.refreshed(pods, made).await?;
            // All first, so that no pod hops to the next node to be drained.
            nodes::edit_all(cluster, &nodes, &|view| {
                cordon::cordon(view, cordon::BY_DRAIN)
            })
            .await?;
            control.report(EvictionEvent::Cordoned);
            if is_careful {
                control.report(EvictionEvent::Round {
                    pods: plan.evict.len(),
                });
                return Ok(in_passes(&clearance, control).await?);
            }
            Ok(clearance.run(plan, control).await?)
        };
        let result = control.unless_cancelled(work).await;
        if is_careful {
            pass::call_off_surges(cluster, &nodes, &mut Vec::new()).await?;
        }
        result
    }
}

async fn in_passes(
    clearance: &Clearance<'_>,
    control: &Control<'_, EvictionEvent>,
) -> Result<Cleared, ClusterError> {
    let Clearance {
        cluster,
        nodes,
        options,
        ..
    } = *clearance;
    let (started, cordoned_at) = (Instant::now(), Timestamp::now());
    let mut evictions = BTreeMap::new();
    let mut evicted = Vec::new();
    let mut told = HashSet::new();
    loop {
        let pass = Pass {
            cluster,
            nodes,
            options,
            cordoned_at: &|_| cordoned_at,
            evictions: &evictions,
            generation: cordoned_at.as_second(),
        };
        let passed = pass.run().await?;
        for (pod, deed) in passed.deeds {
            if matches!(deed, Deed::Evicted | Deed::Deleted) {
                if deed == Deed::Deleted {
                    control.report(EvictionEvent::Deleted { pod: pod.title() });
                }
                if pod.tolerates_cordon() {
                    *evictions.entry(pod.workload.to_string()).or_default() += 1;
                }
                control.report(EvictionEvent::Gone);
                evicted.push(pod);
            }
        }
        for Listed { pod, reason, .. } in &passed.remaining {
            if *reason < Cause::Queued && told.insert((pod.clone(), reason.to_string())) {
                control.report(EvictionEvent::Waiting {
                    pod: pod.clone(),
                    holdup: Holdup::Other(reason.to_string()),
                });
            }
        }
        let timed_out = options
            .timeout
            .is_some_and(|timeout| started.elapsed() >= timeout);
        if passed.remaining.is_empty() || timed_out {
            let waiting = passed
                .remaining
                .into_iter()
                .map(|entry| entry.map(Remaining::Waiting));
            let blocked = passed
                .blockers
                .into_iter()
                .map(|entry| entry.map(Remaining::Blocked));
            let stranded = clearance.stranded(&evicted).await?;
            return Ok(Cleared {
                remaining: waiting.chain(blocked).collect(),
                stranded,
                timed_out,
                ..Cleared::default()
            });
        }
        tokio::time::sleep(PAUSE).await;
    }
}
