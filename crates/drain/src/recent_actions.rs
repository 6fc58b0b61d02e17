//! What a drain has just done. A cache lags its owner's writes, so a step goes by this too.
//! After a restart the cache is fresh, and none of this is needed.

use std::collections::{BTreeSet, HashMap};
use std::mem::discriminant;
use std::time::Duration;

use berth_scheduler::WorkloadName;
use jiff::Timestamp;

use crate::action::{ActionKind, ActionResult, PodAction};
use crate::pod::DrainPod;
use crate::room_claim::{Awaited, AwaitedPods};
use crate::step_clock::StepClock;
use crate::wait_reasons::ActionError;

const FIRST_RETRY: Duration = Duration::from_secs(1);
const LONGEST_RETRY: Duration = Duration::from_secs(30);
/// After two drains have met, for the one that doesn't give way. The other waits four times as long.
const FIRST_CONTENDED_RETRY: Duration = Duration::from_millis(100);
/// After a PodDisruptionBudget's refusal, a change to the budget is the real signal.
const BUDGET_RETRY: Duration = Duration::from_secs(300);
/// The longest that a step waits to see its own write in the cache.
const CACHE_LAG: Duration = Duration::from_secs(10);
const LIFE: Duration = Duration::from_secs(900);

pub(super) struct CompletedAction {
    /// As it was before.
    pub pod: DrainPod,
    pub at: Timestamp,
}

struct FailedAction {
    error: ActionError,
    count: u32,
    at: Timestamp,
    budget_versions: Vec<String>,
}

/// Each map is by the pod's uid.
pub struct RecentActions {
    started: Timestamp,
    removed: HashMap<String, CompletedAction>,
    patched: HashMap<String, CompletedAction>,
    failures: HashMap<String, FailedAction>,
    nodes_of_surges: BTreeSet<String>,
    pub awaited: AwaitedPods,
    /// The nodes whose room it has claimed.
    pub claimed: BTreeSet<String>,
}

impl RecentActions {
    pub fn new(now: Timestamp) -> Self {
        Self {
            started: now,
            removed: HashMap::new(),
            patched: HashMap::new(),
            failures: HashMap::new(),
            nodes_of_surges: BTreeSet::new(),
            awaited: AwaitedPods::new(),
            claimed: BTreeSet::new(),
        }
    }

    pub fn note(&mut self, action: &PodAction, result: &ActionResult, at: Timestamp) {
        let uid = action.pod.uid.clone();
        let earlier = self.failures.remove(&uid);
        let pod = action.pod.clone();
        // A write whose answer is an error may have landed all the same.
        if matches!(action.kind, ActionKind::BeginSurge { .. }) {
            self.nodes_of_surges.insert(pod.node.clone());
        }
        if let (Some(node), Ok(_)) = (action.room(), result) {
            let awaited = Awaited {
                node: node.clone(),
                workload: pod.workload.clone(),
                since: at,
                old_pod_seen: at,
            };
            self.awaited.insert(uid.clone(), awaited);
        }
        match result {
            Ok(Some(_)) => {
                self.removed.insert(uid, CompletedAction { pod, at });
            }
            Ok(None) => {
                self.patched.insert(uid, CompletedAction { pod, at });
            }
            Err(error) => {
                let same =
                    earlier.filter(|earlier| discriminant(&earlier.error) == discriminant(error));
                let failure = FailedAction {
                    error: error.clone(),
                    count: same.map_or(1, |earlier| earlier.count.saturating_add(1)),
                    at,
                    budget_versions: action.budget_versions.clone(),
                };
                self.failures.insert(uid, failure);
            }
        }
    }

    /// Keeps a controller's memory from growing.
    pub fn forget_old(&mut self, now: Timestamp) {
        let is_recent = |at: Timestamp| now.duration_since(at).unsigned_abs() < LIFE;
        self.nodes_of_surges.clear();
        self.removed.retain(|_, done| is_recent(done.at));
        self.patched.retain(|_, done| is_recent(done.at));
        self.failures.retain(|_, failure| is_recent(failure.at));
    }

    /// For when the options have changed.
    pub fn forget_failures(&mut self) {
        self.failures.clear();
    }

    /// Where it has tried to begin one.
    pub fn nodes_of_surges(&self) -> &BTreeSet<String> {
        &self.nodes_of_surges
    }

    pub(super) fn removed_at(&self, uid: &str) -> Option<Timestamp> {
        self.removed.get(uid).map(|done| done.at)
    }

    pub(super) fn removed(&self) -> impl Iterator<Item = &CompletedAction> {
        self.removed.values()
    }

    /// When it last removed a pod of `workload`. An earlier process may have, just before this one started.
    pub(super) fn last_removal(&self, workload: &WorkloadName) -> Timestamp {
        let own = self.removed().filter(|done| done.pod.workload == *workload);
        own.map(|done| done.at).max().unwrap_or(self.started)
    }

    /// Whether it has changed the pod's surge, and `pod` doesn't show that yet.
    pub(super) fn is_ahead_of(&self, pod: &DrainPod, clock: &StepClock) -> bool {
        self.patched.get(&pod.uid).is_some_and(|done| {
            done.pod.surge == pod.surge && !clock.has_passed(done.at, CACHE_LAG)
        })
    }

    /// Whether a surge's renewal may be tried. It comes between the tries of other actions, but not without end.
    pub(super) fn may_renew(&self, pod: &DrainPod, clock: &StepClock) -> bool {
        let failure = self.failures.get(&pod.uid);
        failure.is_none_or(|failure| clock.has_passed(failure.at, FIRST_RETRY))
    }

    /// The pod's last error, unless it is time for another try. One is due at `deadline` too.
    pub(super) fn backing_off(
        &self,
        pod: &DrainPod,
        budget_versions: &[String],
        deadline: Option<Timestamp>,
        clock: &StepClock,
    ) -> Option<&ActionError> {
        let failure = self.failures.get(&pod.uid)?;
        let doubled = |first: Duration| first * 2u32.pow(failure.count.min(6) - 1);
        let pause = match failure.error {
            ActionError::RefusedByBudget(_) if !failure.budget_versions.is_empty() => BUDGET_RETRY,
            ActionError::Contended { gives_way: true } => doubled(FIRST_CONTENDED_RETRY * 4),
            ActionError::Contended { gives_way: false } => doubled(FIRST_CONTENDED_RETRY),
            _ => doubled(FIRST_RETRY).min(LONGEST_RETRY),
        };
        let is_due = failure.budget_versions != budget_versions
            || clock.has_passed(failure.at, pause)
            || deadline.is_some_and(|deadline| {
                failure.at < deadline && clock.has_passed(deadline, Duration::ZERO)
            });
        (!is_due).then_some(&failure.error)
    }
}
