//! Finds the longest wait that meets the target.

use std::collections::BTreeSet;

use berth_admission::policy::MAX_SECONDS;
use berth_scheduler::WorkloadName;
use berth_scheduler::needs::MaxOutage;

use super::draft::Draft;
use super::reach::Reach;
use super::trial::Situation;
use crate::outage::{FailureKind, FailureReport, WorkloadReport};

/// With less, a brief network fault evicts every pod on a node.
pub(super) const SHORTEST_WAIT: i64 = 10;

const LEAST_MARGIN: i64 = 10;

/// The failures for which a wait meets the target.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Goal {
    Every,
    Nodes,
}

pub(super) struct FoundWait {
    pub seconds: i64,
    pub goal: Goal,
    /// A longer one would do, but some pods have this one now.
    pub is_as_now: bool,
    /// By how many seconds it is shorter than the target allows.
    pub margin: i64,
    /// None if it is the forecast with the shortest wait.
    pub failures: Option<Vec<FailureReport>>,
}

pub(super) struct WaitSearch<'a> {
    pub situation: &'a Situation<'a>,
    pub draft: &'a Draft,
    pub reach: &'a Reach,
    /// The forecast with the shortest wait.
    pub at_best: &'a [FailureReport],
}

impl Goal {
    fn includes(self, failure: &FailureReport) -> bool {
        self == Self::Every || failure.kind == FailureKind::Node
    }
}

impl WaitSearch<'_> {
    /// It is never longer than one that it replaces. None if it would reach no pod.
    pub fn run(&self) -> Option<FoundWait> {
        let as_now = self
            .reach
            .shortest_wait
            .unwrap_or(MAX_SECONDS)
            .min(MAX_SECONDS);
        if self.reach.workloads.is_empty() || as_now < SHORTEST_WAIT {
            return None;
        }
        if self.can_meet_larger_failures() {
            let found = self.longest(Goal::Every, as_now);
            let nodes_need_less = self
                .tightest(Goal::Nodes)
                .is_some_and(|(guess, _)| guess < as_now);
            if !found.is_as_now || !nodes_need_less {
                return Some(found);
            }
        }
        Some(self.longest(Goal::Nodes, as_now))
    }

    /// Whether detection and the taint queue leave time for a wait. If only they were tried, it does what it can.
    fn can_meet_larger_failures(&self) -> bool {
        let limits = self.situation.limits;
        let is_too_slow = |row: &WorkloadReport| {
            let is_only_waiting = row.is_routine && self.reach.workloads.contains(&row.workload);
            is_only_waiting && !limits.allow(row) && row.outage() > Some(limits.default_seconds)
        };
        let (nodes, larger): (Vec<_>, Vec<_>) = self
            .at_best
            .iter()
            .partition(|failure| Goal::Nodes.includes(failure));
        nodes.is_empty() || !self.situation.rows(larger).any(is_too_slow)
    }

    /// The workloads that miss `goal`.
    fn missing<'f>(&self, failures: &'f [FailureReport], goal: Goal) -> BTreeSet<&'f WorkloadName> {
        self.situation
            .missing(failures.iter().filter(|failure| goal.includes(failure)))
    }

    /// The wait at which the first workload would reach its limit if outages grew just as the wait does,
    /// and the index of that failure.
    fn tightest(&self, goal: Goal) -> Option<(i64, usize)> {
        let hopeless = self.missing(self.at_best, goal);
        let longest_wait =
            |row: &WorkloadReport| match (self.situation.limits.of(row), row.outage()) {
                (MaxOutage::Seconds(limit), Some(outage))
                    if self.reach.workloads.contains(&row.workload)
                        && !hopeless.contains(&row.workload) =>
                {
                    Some(SHORTEST_WAIT + limit - outage)
                }
                _ => None,
            };
        let failures = self
            .at_best
            .iter()
            .enumerate()
            .filter(|(_, failure)| goal.includes(failure));
        failures
            .filter_map(|(index, failure)| {
                Some((
                    self.situation
                        .rows([failure])
                        .filter_map(longest_wait)
                        .min()?,
                    index,
                ))
            })
            .min()
    }

    /// Time for two more nodes in a zone's taint queue, so that a cluster may grow a little.
    fn margin(&self, goal: Goal) -> i64 {
        let rate = self.situation.timing.node_eviction_rate;
        let turns = if goal == Goal::Every && rate > 0.0 {
            (2.0 / rate).ceil() as i64
        } else {
            0
        };
        turns.clamp(LEAST_MARGIN, 60)
    }

    /// The longest wait, up to `as_now`, that leaves a margin, and with which all pass that pass with the shortest.
    fn longest(&self, goal: Goal, as_now: i64) -> FoundWait {
        let most = (as_now + self.margin(goal)).min(MAX_SECONDS);
        let situation = self.situation;
        let hopeless = self.missing(self.at_best, goal);
        let holds = |failures: &[FailureReport]| self.missing(failures, goal).is_subset(&hopeless);
        let (guess, tightest) = self.tightest(goal).unwrap_or((most, 0));
        // The guess is most often right, and a second more then shows that.
        let mut guesses = [guess, guess + 1].into_iter();
        let (mut meets, mut misses) = (SHORTEST_WAIT, most + 1);
        while meets + 1 < misses {
            let wait = guesses
                .next()
                .unwrap_or(meets.midpoint(misses))
                .clamp(meets + 1, misses - 1);
            let applied = situation.apply(&self.draft.with_wait(Some(wait)));
            let first = situation.forecast(
                &applied,
                situation.timing,
                &situation.scenarios[tightest..=tightest],
            );
            if holds(&first) && holds(&situation.forecast_all(&applied)) {
                meets = wait;
            } else {
                misses = wait;
            }
        }
        let seconds = (meets - self.margin(goal)).max(SHORTEST_WAIT);
        let forecast =
            || situation.forecast_all(&situation.apply(&self.draft.with_wait(Some(seconds))));
        FoundWait {
            seconds,
            goal,
            is_as_now: meets == most,
            margin: meets - seconds,
            failures: (seconds > SHORTEST_WAIT).then(forecast),
        }
    }
}
