//! Chooses the draft that helps most and leaves no workload worse off.

use std::collections::BTreeSet;

use berth_scheduler::WorkloadName;

use super::draft::Draft;
use super::reach::{self, Reach};
use super::trial::{Situation, worse_off};
use super::wait::{Goal, SHORTEST_WAIT, WaitSearch};
use crate::outage::{FailureKind, FailureReport, Outcome, Scenario, Timing};

pub struct Suggestion {
    pub draft: Draft,
    pub(super) goal: Goal,
    pub(super) is_wait_as_now: bool,
    pub(super) margin: i64,
    pub(super) before: Vec<FailureReport>,
    pub(super) after: Vec<FailureReport>,
    pub(super) already_down: Vec<WorkloadName>,
    pub(super) shadows: BTreeSet<(String, &'static str)>,
    /// Each setting that is left out, with the workloads that it would harm.
    pub(super) withheld: Vec<(&'static str, BTreeSet<WorkloadName>)>,
    /// Of those that still miss the target: the ones that fast-eviction would let pass, and that fencing brings back.
    pub(super) need_fast_eviction: BTreeSet<WorkloadName>,
    pub(super) need_fencing: BTreeSet<WorkloadName>,
    /// Of those that miss the target now, the ones that early-replacement would let pass with no shorter wait.
    pub(super) need_early_replacement: BTreeSet<WorkloadName>,
}

struct Candidate {
    draft: Draft,
    goal: Goal,
    is_wait_as_now: bool,
    margin: i64,
    failures: Vec<FailureReport>,
}

pub fn suggest(situation: &Situation<'_>) -> Suggestion {
    let (before, timing, already_down) = situation.forecast_as_it_is();
    let mut draft = reach::first_draft(situation, &situation.missing(&before));
    draft.replaces_early = timing.early_replacement;
    let reach = Reach::of(situation, &draft.with_wait(Some(SHORTEST_WAIT)));
    draft.longest_not_ready_wait = reach
        .shortest_not_ready_wait
        .map_or(i64::MAX, |now| now.max(SHORTEST_WAIT));

    // Pods that move sooner, or to more places, may take the capacity that another workload needs.
    let mut withheld = Vec::new();
    let (mut may_relax, mut may_wait) = (true, true);
    let chosen = loop {
        let candidate = best(situation, &draft, may_wait.then_some(&reach), may_relax);
        let harmed = worse_off(&before, &candidate.failures);
        let setting = if harmed.is_empty() {
            break candidate;
        } else if candidate.draft.relaxes {
            may_relax = false;
            "relaxDuringOutage"
        } else if candidate.draft.wait.is_some() {
            may_wait = false;
            "a shorter wait"
        } else if draft.replaces_early {
            draft.replaces_early = false;
            may_wait = true;
            "replaceAfterSeconds"
        } else if !draft.to_label.is_empty() {
            draft.to_label.clear();
            "labelling namespaces"
        } else {
            withheld.push(("a sync, with the policies that the cluster has,", harmed));
            break candidate;
        };
        withheld.push((setting, harmed));
    };

    let mut suggestion = Suggestion {
        draft: chosen.draft,
        goal: chosen.goal,
        is_wait_as_now: chosen.is_wait_as_now,
        margin: chosen.margin,
        before,
        after: chosen.failures,
        already_down,
        shadows: reach.shadows,
        withheld,
        need_fast_eviction: BTreeSet::new(),
        need_early_replacement: BTreeSet::new(),
        need_fencing: BTreeSet::new(),
    };
    suggestion.look_further(situation, timing.fast_eviction);
    if !timing.early_replacement {
        suggestion.try_early_replacement(situation);
    }
    suggestion
}

/// With no `reach`, it sets no wait.
fn best(
    situation: &Situation<'_>,
    plain: &Draft,
    reach: Option<&Reach>,
    may_relax: bool,
) -> Candidate {
    let forecast = |draft: &Draft| situation.forecast_all(&situation.apply(draft));
    let mut draft = plain.with_wait(reach.map(|_| SHORTEST_WAIT));
    let mut at_best = forecast(&draft);
    if may_relax && relaxing_helps(situation, &draft, &at_best) {
        draft.relaxes = true;
        at_best = forecast(&draft);
    }
    let Some(reach) = reach else {
        return Candidate {
            draft,
            goal: Goal::Every,
            is_wait_as_now: false,
            margin: 0,
            failures: at_best,
        };
    };
    let found = WaitSearch {
        situation,
        draft: &draft,
        reach,
        at_best: &at_best,
    }
    .run();
    let without_wait = || {
        let draft = draft.with_wait(None);
        Candidate {
            failures: forecast(&draft),
            draft,
            goal: Goal::Every,
            is_wait_as_now: false,
            margin: 0,
        }
    };
    let Some(found) = found else {
        return without_wait();
    };
    let with_wait = Candidate {
        draft: draft.with_wait(Some(found.seconds)),
        goal: found.goal,
        is_wait_as_now: found.is_as_now,
        margin: found.margin,
        failures: found.failures.unwrap_or(at_best),
    };
    if !found.is_as_now {
        return with_wait;
    }
    let without = without_wait();
    if worse_off(&with_wait.failures, &without.failures).is_empty() {
        without
    } else {
        with_wait
    }
}

/// The scenarios of the failures that `wanted` picks.
fn scenarios_where(
    situation: &Situation<'_>,
    failures: &[FailureReport],
    wanted: impl Fn(&FailureReport) -> bool,
) -> Vec<Scenario> {
    let picked = failures
        .iter()
        .zip(situation.scenarios)
        .filter(|(failure, _)| wanted(failure));
    picked.map(|(_, scenario)| scenario.clone()).collect()
}

/// Whether it gets some pod replaced that `failures` leaves Pending.
fn relaxing_helps(situation: &Situation<'_>, draft: &Draft, failures: &[FailureReport]) -> bool {
    let pods = situation.snapshot.pods().map(|(_, pod)| pod);
    let relaxable = pods.filter(|pod| {
        pod.next
            .as_ref()
            .is_some_and(|next| !next.spread.relaxable.is_empty())
    });
    let relaxable: BTreeSet<&WorkloadName> = relaxable.map(|pod| &*pod.workload).collect();
    let pending = |failure: &FailureReport| {
        let rows = situation
            .rows([failure])
            .filter(|row| relaxable.contains(&row.workload));
        rows.filter(|row| matches!(row.outcome, Outcome::NoNode | Outcome::NoRoom))
            .count()
    };
    let scenarios = scenarios_where(situation, failures, |failure| pending(failure) > 0);
    if scenarios.is_empty() {
        return false;
    }
    let relaxed = situation.apply(&Draft {
        relaxes: true,
        ..draft.clone()
    });
    let relaxed = situation.forecast(&relaxed, situation.timing, &scenarios);
    relaxed.iter().map(pending).sum::<usize>() < failures.iter().map(pending).sum()
}

impl Suggestion {
    fn try_early_replacement(&mut self, situation: &Situation<'_>) {
        let misses = |failure: &FailureReport| !situation.missing([failure]).is_empty();
        let scenarios = scenarios_where(situation, &self.before, misses);
        if scenarios.is_empty() {
            return;
        }
        let draft = Draft {
            replaces_early: true,
            ..self.draft.with_wait(None)
        };
        let timing = Timing {
            early_replacement: true,
            ..situation.timing
        };
        let early = situation.forecast(&situation.apply(&draft), timing, &scenarios);
        let (before, still) = (situation.missing(&self.before), situation.missing(&early));
        let credited = situation
            .rows(&early)
            .filter(|row| row.replaced_early)
            .map(|row| &row.workload);
        self.need_early_replacement = credited
            .filter(|name| before.contains(name) && !still.contains(name))
            .cloned()
            .collect();
    }

    /// Finds what fast-eviction and fencing would add.
    fn look_further(&mut self, situation: &Situation<'_>, has_fast_eviction: bool) {
        let missing = situation.missing(&self.after);
        let misses = |failure: &FailureReport| !situation.missing([failure]).is_empty();
        let is_larger =
            |failure: &FailureReport| failure.kind != FailureKind::Node && misses(failure);
        let larger = scenarios_where(situation, &self.after, is_larger);
        if !has_fast_eviction && !larger.is_empty() {
            let applied =
                situation.apply(&self.draft.with_wait(self.draft.wait.map(|_| SHORTEST_WAIT)));
            let fast = situation.forecast(
                &applied,
                Timing {
                    fast_eviction: true,
                    ..situation.timing
                },
                &larger,
            );
            let still = situation.missing(
                self.after
                    .iter()
                    .filter(|failure| !is_larger(failure))
                    .chain(&fast),
            );
            self.need_fast_eviction = missing
                .difference(&still)
                .map(|name| (*name).clone())
                .collect();
        }

        let stay_down = |failures: &[FailureReport]| -> BTreeSet<WorkloadName> {
            let rows = situation
                .rows(failures)
                .filter(|row| row.seconds.is_none() && !situation.limits.allow(row));
            rows.map(|row| row.workload.clone()).collect()
        };
        let stuck = stay_down(&self.after);
        if situation.timing.nodes_fenced_after_seconds.is_none() && !stuck.is_empty() {
            let scenarios = scenarios_where(situation, &self.after, |failure| {
                !stay_down(std::slice::from_ref(failure)).is_empty()
            });
            let timing = Timing {
                nodes_fenced_after_seconds: Some(0),
                ..situation.timing
            };
            let fenced = situation.forecast(&situation.apply(&self.draft), timing, &scenarios);
            self.need_fencing = &stuck - &stay_down(&fenced);
        }
    }
}
