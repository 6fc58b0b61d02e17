//! Whether a pod may go now, and what to do if it may not.

use berth_admission::policy::Downtime;
use berth_scheduler::{ClusterSnapshot, ObjectKind, UnknownReason};
use jiff::Timestamp;

use crate::availability::Availability;
use crate::context::{DrainContext, DrainView};
use crate::disruption_budget::guarding;
use crate::downtime::{DowntimeCause, ExpectedDowntime};
use crate::guard::AvailabilityGuard;
use crate::pod::DrainPod;
use crate::prospect::Prospect;
use crate::step_clock::StepClock;
use crate::surge;
use crate::wait_reasons::{NoSurge, WaitReason};

pub(super) enum EvictionVerdict {
    Evict {
        guard: Option<AvailabilityGuard>,
        downtime: Option<ExpectedDowntime>,
        /// Whether it goes because its hold has ended.
        after_hold: bool,
    },
    /// With the uids of the Deployment's pods that are available.
    Surge { known: Vec<String> },
    /// Until another pod of its workload is available.
    Hold {
        reason: WaitReason,
        since: Timestamp,
    },
    /// No wait for a sibling would help.
    Stay(WaitReason),
}

/// One pod's case.
pub(super) struct EvictionCheck<'a> {
    pub pod: &'a DrainPod,
    pub workload: Option<&'a Availability>,
    pub prospect: &'a Prospect,
    /// Whether another pod of its namespace is surged.
    pub is_surge_open: bool,
    pub context: &'a DrainContext<'a>,
    pub clock: &'a StepClock,
}

fn evict(guard: Option<AvailabilityGuard>) -> EvictionVerdict {
    EvictionVerdict::Evict {
        guard,
        downtime: None,
        after_hold: false,
    }
}

fn fit_unknown(why: &UnknownReason) -> EvictionVerdict {
    EvictionVerdict::Stay(WaitReason::FitUnknown {
        why: format!("its replacement may or may not be scheduled: {why}"),
        may_pass: why.may_pass(),
    })
}

/// Why the pod's downtime may not end, if it shares a disk.
pub(super) fn shared_volume(pod: &DrainPod, snapshot: &ClusterSnapshot) -> Option<WaitReason> {
    let (claim, other) = snapshot.shared_disk(pod.id.filter(|_| pod.next.is_some())?)?;
    Some(WaitReason::SharedVolume {
        claim: claim.into(),
        with: other.title(),
    })
}

impl EvictionCheck<'_> {
    /// Also says why there is no surge, if one was called for.
    pub fn judge(&self, view: &mut DrainView) -> (EvictionVerdict, Option<NoSurge>) {
        let Self { pod, context, .. } = *self;
        if let Prospect::WouldNotRun(reason) = self.prospect {
            return (EvictionVerdict::Stay(reason.clone()), None);
        }
        if context.options.avoids_downtime()
            && let Some(reason) = shared_volume(pod, &view.snapshot)
        {
            return (EvictionVerdict::Stay(reason), None);
        }
        if !self.calls_for_a_surge(view) {
            return (self.without_surge(&NoSurge::NotAskedFor, view), None);
        }
        match surge::check(pod, view, context) {
            Ok(()) => {
                let siblings = self.workload.iter().flat_map(|workload| &workload.pods);
                let available = siblings.filter(|(_, sibling)| sibling.is_available);
                let known = available.map(|(uid, _)| uid.clone()).collect();
                (EvictionVerdict::Surge { known }, None)
            }
            Err(no_surge) => (self.without_surge(&no_surge, view), Some(no_surge)),
        }
    }

    fn protected(&self) -> Option<&Availability> {
        self.workload.filter(|workload| workload.is_protected())
    }

    fn calls_for_a_surge(&self, view: &DrainView) -> bool {
        let pod = self.pod;
        let is_a_test = match self.prospect {
            Prospect::LacksNode(_) => true,
            Prospect::Unknown(_) => pod.ready || self.context.options.needs_sure_fit,
            _ => false,
        };
        let is_needed = |workload: &Availability| {
            let budgets = guarding(&view.budgets, pod);
            workload.is_down_without(pod) || budgets.iter().any(|budget| budget.never_allows(pod))
        };
        is_a_test || pod.doubted_admission || (pod.ready && self.protected().is_some_and(is_needed))
    }

    fn without_surge(&self, no_surge: &NoSurge, view: &DrainView) -> EvictionVerdict {
        let options = self.context.options;
        match self.prospect {
            Prospect::LacksNode(reason) => return EvictionVerdict::Stay(reason.clone()),
            Prospect::Unknown(why)
                if options.needs_sure_fit || *no_surge == NoSurge::NoNodeCame =>
            {
                return fit_unknown(why);
            }
            _ => {}
        }
        let Some(workload) = self.protected() else {
            return evict(None);
        };
        if !self.pod.ready {
            // It may have become Ready since.
            let guard = || workload.guard(self.pod, workload.min_ready);
            return evict(options.avoids_downtime().then(guard));
        }
        // A pod that is Ready keeps its workload up, whatever its node says.
        let webhook = self.webhook_that_needs_it(&view.snapshot);
        if let Some(webhook) = webhook
            && workload.count_without(self.pod) == 0
        {
            return if workload.most_pods() > 1 {
                self.hold(WaitReason::MinReady(1))
            } else {
                EvictionVerdict::Stay(WaitReason::LastOfWebhook {
                    webhook: webhook.into(),
                    no_surge: no_surge.clone(),
                })
            };
        }
        self.by_min_ready(workload, usize::from(webhook.is_some()), no_surge, view)
    }

    fn webhook_that_needs_it<'s>(&self, snapshot: &'s ClusterSnapshot) -> Option<&'s str> {
        if self.context.options.force {
            return None;
        }
        snapshot.webhook_that_admits_itself(self.pod.id?, &self.pod.next.as_ref()?.requirements)
    }

    /// The workload keeps `fewest` pods available, whatever downtime is allowed.
    fn by_min_ready(
        &self,
        workload: &Availability,
        fewest: usize,
        no_surge: &NoSurge,
        view: &DrainView,
    ) -> EvictionVerdict {
        let Self { pod, context, .. } = *self;
        let (options, min_ready) = (context.options, workload.min_ready);
        let is_needed = workload.is_down_without(pod);
        let go = |needed: usize, cause| EvictionVerdict::Evict {
            guard: (options.avoids_downtime() || fewest > 0)
                .then(|| workload.guard(pod, needed.max(fewest))),
            downtime: is_needed.then(|| ExpectedDowntime {
                workload: pod.workload.clone(),
                min_ready,
                cause: if workload.can_spare_one() {
                    cause
                } else {
                    DowntimeCause::NoSparePod
                },
                no_surge: no_surge.clone(),
            }),
            after_hold: cause == DowntimeCause::HoldEnded,
        };
        if let Prospect::Unknown(why) = self.prospect
            && is_needed
        {
            return if workload.can_spare_one() {
                self.hold(WaitReason::MinReady(min_ready))
            } else {
                fit_unknown(why)
            };
        }
        if !options.avoids_downtime() {
            return go(0, DowntimeCause::Allowed);
        }
        // The quota or the capacity that it lacks may come back when that surge ends.
        let may_surge_later = self.is_surge_open && matches!(no_surge, NoSurge::Replacement(_));
        let is_never = options.downtime == Downtime::Never;
        if is_never && is_needed && !workload.can_spare_one() && !may_surge_later {
            return EvictionVerdict::Stay(WaitReason::WouldBeDown {
                min_ready,
                no_surge: no_surge.clone(),
            });
        }

        // Such pods often form a quorum, and nothing else says how many it can lose.
        let may_be_a_quorum =
            guarding(&view.budgets, pod).is_empty() && !pod.workload.replaces_at_once();
        // An owner that can't be read may have a `min-ready`.
        let is_unread = !workload.is_owner_known
            && view
                .snapshot
                .objects
                .missing
                .contains_key(&ObjectKind::Workloads);
        let goes_alone = may_be_a_quorum || is_unread;
        // One with no pod to spare still loses only one at a time.
        let mut needed = min_ready.min(workload.most_pods() - 1);
        if goes_alone {
            needed = needed.max(workload.replicas - 1);
        }
        // Whatever keeps that pod from being made would do the same to this one's replacement.
        let lacks_a_pod = workload.missing > 0 && options.waits_for_room() && !options.force;
        let must_wait = workload.count_without(pod) < needed
            || (goes_alone && workload.terminating > 0)
            || (is_needed && may_surge_later)
            || lacks_a_pod;
        if !must_wait {
            return go(needed, DowntimeCause::NoSparePod);
        }
        if is_never || !context.has_hold_ended(&pod.node, self.held_since(), self.clock) {
            return self.hold(if is_needed {
                WaitReason::MinReady(min_ready)
            } else {
                WaitReason::Sibling
            });
        }
        if lacks_a_pod {
            let why = "its owner has not made a pod that is missing, so admission may refuse its replacement too";
            return EvictionVerdict::Stay(WaitReason::NotRecreated(why.into()));
        }
        // If it is not said to go down, it must not.
        go(
            if is_needed { 0 } else { min_ready },
            DowntimeCause::HoldEnded,
        )
    }

    fn hold(&self, reason: WaitReason) -> EvictionVerdict {
        EvictionVerdict::Hold {
            reason,
            since: self.held_since(),
        }
    }

    /// A pod that first waited for capacity, or for its node's turn, still gets a whole hold.
    fn held_since(&self) -> Timestamp {
        let Self {
            pod,
            context,
            clock,
            ..
        } = *self;
        let record = context.records.get(&pod.node);
        let since = record.and_then(|record| record.held_since.get(&pod.workload.to_string()));
        since.map_or(context.now, |seconds| {
            clock.stored(*seconds).min(context.now)
        })
    }
}
