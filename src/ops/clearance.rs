//! What a drain and an enrolment share: some pods are to leave some nodes.

use std::collections::HashSet;
use std::time::{Duration, Instant};

use jiff::Timestamp;

use super::evictor::Evictor;
use super::{Control, EvictionEvent, Holdup, rules};
use crate::cluster::{Cluster, ClusterError, pods, read};
use crate::domain::drain::{
    self, Blocker, EvictionOptions, EvictionPlan, Listed, Resident, Staying,
};
use crate::domain::model::Node;
use crate::domain::model::pod::PodRef;

/// A pod that tolerates a cordon can come back as often as it is evicted.
const ROUNDS: usize = 3;
/// How long to watch for that, since a node looks empty until the replacement is scheduled.
const RETURN_TIME: Duration = Duration::from_secs(10);
const POLL: Duration = Duration::from_millis(500);

/// Why a pod that had to leave is still there.
#[derive(Debug)]
pub enum Remaining {
    Terminating,
    HeldUp(Holdup),
    KeepsReturning,
    NotReached,
    /// It came after the plan was made.
    Blocked(Blocker),
}

#[derive(Debug, Default)]
pub struct Cleared {
    pub remaining: Vec<Listed<Remaining>>,
    /// Pods that are long past their deletion, and were not waited for.
    pub abandoned: Vec<String>,
    pub timed_out: bool,
}

pub(super) struct Clearance<'a> {
    pub cluster: &'a Cluster,
    pub nodes: &'a [Node],
    pub options: &'a EvictionOptions,
    pub must_leave: &'a (dyn Fn(&Resident) -> bool + Sync),
}

impl Clearance<'_> {
    /// `afterwards` are the cluster's nodes as the replacement pods will find them.
    pub async fn plan(&self, afterwards: &[Node]) -> Result<EvictionPlan, ClusterError> {
        // Berth need not be installed for a drain, and then no replacement gets anything from it.
        let rules = rules::installed(self.cluster).await.unwrap_or_default();
        self.look(&|pod| drain::stranded(pod, &rules, afterwards))
            .await
    }

    async fn look(
        &self,
        stranded: &(dyn Fn(PodRef<'_>) -> Option<String> + Sync),
    ) -> Result<EvictionPlan, ClusterError> {
        let keep = |pod: PodRef<'_>| {
            let resident = Resident {
                stranded: stranded(pod),
                ..Resident::of(pod)
            };
            (self.must_leave)(&resident).then_some(resident)
        };
        let (pods, daemon_sets, budgets) = tokio::try_join!(
            pods::on_nodes(self.cluster, self.nodes, &self.options.pod_selector, &keep),
            read::daemon_sets(self.cluster),
            read::budgets(self.cluster),
        )?;
        let daemon_sets: HashSet<String> = daemon_sets.into_iter().map(|set| set.name).collect();
        Ok(EvictionPlan::make(
            pods,
            &daemon_sets,
            budgets,
            self.options,
            Timestamp::now(),
        ))
    }

    async fn look_until_occupied(&self, patience: Duration) -> Result<EvictionPlan, ClusterError> {
        let started = Instant::now();
        loop {
            let plan = self.look(&|_| None).await?;
            if !plan.evict.is_empty() || started.elapsed() >= patience {
                return Ok(plan);
            }
            tokio::time::sleep(POLL).await;
        }
    }

    /// Evicts, and lists again until the nodes are clear.
    pub async fn run(
        &self,
        mut plan: EvictionPlan,
        control: &Control<'_, EvictionEvent>,
    ) -> Result<Cleared, ClusterError> {
        let evictor = Evictor::new(self.cluster, self.options, control);
        let mut in_time = true;
        for _ in 0..ROUNDS {
            control.report(EvictionEvent::Round {
                pods: plan.evict.len(),
            });
            in_time = evictor.evict(&plan, self.nodes).await;
            let may_return = in_time && !plan.may_return.is_empty();
            let patience = if may_return {
                RETURN_TIME
            } else {
                Duration::ZERO
            };
            plan = self.look_until_occupied(patience).await?;
            if !in_time || plan.evict.is_empty() {
                break;
            }
        }
        Ok(outcome(plan, &evictor, in_time))
    }
}

/// From the last look at the nodes.
fn outcome(last: EvictionPlan, evictor: &Evictor<'_>, in_time: bool) -> Cleared {
    let mut cleared = Cleared {
        timed_out: !in_time,
        ..Cleared::default()
    };
    for pod in &last.evict {
        let reason = match evictor.holdup(pod) {
            _ if pod.deletion.is_some() => Remaining::Terminating,
            Some(holdup) => Remaining::HeldUp(holdup),
            None if in_time => Remaining::KeepsReturning,
            None => Remaining::NotReached,
        };
        cleared.remaining.push(Listed::new(pod, reason));
    }
    for Listed { pod, node, reason } in last.blockers {
        let reason = Remaining::Blocked(reason);
        cleared.remaining.push(Listed { pod, node, reason });
    }
    for entry in last.stay {
        if entry.reason == Staying::LongDeleted {
            cleared.abandoned.push(entry.pod);
        }
    }
    cleared
}
