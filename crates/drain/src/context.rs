//! What one step of a drain goes by.

use std::collections::{HashMap, HashSet};

use berth_scheduler::{ClusterSnapshot, WorkloadName};
use jiff::Timestamp;

use crate::DisruptionBudget;
use crate::drain_record::DrainRecords;
use crate::options::EvictionOptions;
use crate::pod::DrainPod;
use crate::recent_actions::RecentActions;
use crate::step_clock::StepClock;
use crate::surge::record::COMMAND_HOLD;

/// The cluster, as a step sees it.
pub struct DrainView {
    /// With the nodes as the replacement pods will find them.
    pub snapshot: ClusterSnapshot,
    /// Those on the nodes that the drain is about.
    pub pods: Vec<DrainPod>,
    pub budgets: Vec<DisruptionBudget>,
    /// Those that exist, as `namespace/name`.
    pub daemon_sets: HashSet<String>,

    pub dry_runs: DryRunAnswers,
}

/// What the API server has said no to, in its own words.
#[derive(Clone, Debug, Default)]
pub struct DryRunAnswers {
    /// A new pod, by the ReplicaSet, StatefulSet or Job whose template it was made from.
    pub refused_pods: HashMap<WorkloadName, String>,
    /// A surge by this user, by Deployment.
    pub refused_surges: HashMap<WorkloadName, String>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Requester {
    /// It stops at its timeout.
    Command { started: Timestamp },
    /// A pool's state, which goes on after its timeout.
    Pool { generation: i64 },
}

#[derive(Clone, Copy)]
pub struct DrainContext<'a> {
    pub options: &'a EvictionOptions,
    pub requester: Requester,
    pub records: &'a DrainRecords,
    pub recent: &'a RecentActions,
    pub now: Timestamp,
}

impl DrainContext<'_> {
    pub(super) fn draining_since(&self, node: &str, clock: &StepClock) -> Timestamp {
        if let Requester::Command { started } = self.requester {
            return started;
        }
        let since = self
            .records
            .get(node)
            .and_then(|record| record.draining_since);
        since.map_or(self.now, |seconds| clock.stored(seconds))
    }

    /// Whether pods on the node are deleted now if their eviction is refused.
    pub(super) fn may_delete(&self, node: &str, clock: &StepClock) -> bool {
        clock.is_over(self.draining_since(node, clock), self.options.delete_after)
    }

    /// Whether a pod on `node` that has been held `since` must go now, so that the drain ends.
    pub(super) fn has_hold_ended(&self, node: &str, since: Timestamp, clock: &StepClock) -> bool {
        clock.has_passed(since, self.options.longest_hold()) || self.may_delete(node, clock)
    }

    /// A surge that was undone is not tried again until this changes, or the Deployment does.
    pub(super) fn generation(&self) -> i64 {
        match self.requester {
            Requester::Command { started } => started.as_second(),
            Requester::Pool { generation } => generation,
        }
    }

    /// Until when a command holds a surge that it begins or renews now.
    pub(super) fn hold_until(&self) -> Option<i64> {
        let until = self.now.as_second() + COMMAND_HOLD.as_secs().cast_signed();
        matches!(self.requester, Requester::Command { .. }).then_some(until)
    }

    pub(super) fn recorded_replicas(&self, workload: &WorkloadName) -> Option<usize> {
        let key = workload.to_string();
        let counts = self
            .records
            .values()
            .filter_map(|record| record.replicas.get(&key));
        counts.max().copied()
    }
}
