//! The fixes for a workload: one for each step of its way back that fails, or is slow.

use berth_admission::decide::Rules;
use berth_admission::model::owners::Replaces;
use berth_admission::shell;
use berth_admission::webhook_configuration::{ENABLED_LABEL, PODS_ENTRY};
use berth_scheduler::{
    AdmissionRefusal, ClusterSnapshot, Filter, OwnerBlocker, PodInfo, SchedulingResult,
    UnknownReason, WorkloadHealth,
};

use super::fix::{Fix, FixKind};
use super::recovery_blocker::RecoveryBlocker;
use super::scenario::FailureKind;
use super::scheduling_advice::{self, SHARED_VOLUME};
use super::taint_queue::TaintingStop;
use super::workload_impact::WorkloadImpact;

/// A wait beyond this is worth shortening, since it is longer than detection takes.
const LONG_WAIT: i64 = 60;
const NARROW: &str = "in its pod template, remove or narrow each toleration that matches node.kubernetes.io/unreachable with no tolerationSeconds, such as one with no key";

pub(super) struct Advice<'a> {
    pub snapshot: &'a ClusterSnapshot,
    pub rules: &'a Rules,
    pub failure: FailureKind,
    pub impact: &'a WorkloadImpact,
    pub health: WorkloadHealth,
    pub down: bool,
}

impl Advice<'_> {
    pub fn fixes(&self) -> Vec<Fix> {
        let mut fixes = match &self.impact.example.result {
            Ok(_) if self.down && self.impact.example.removal.stage.is_none() => self.for_delay(),
            Ok(_) => Vec::new(),
            Err(blocker) => self.for_blocker(blocker),
        };
        let name = &self.pod().requirements.namespace;
        let needs_policy = |fix: &Fix| {
            matches!(
                fix.kind,
                FixKind::LowerWait | FixKind::SpreadByPolicy | FixKind::RelaxDuringOutage
            )
        };
        if fixes.iter().any(needs_policy)
            && self.rules.configuration.is_some()
            && self.rules.covering(name).is_none()
        {
            fixes.insert(
                0,
                FixKind::OptIn.says(format!("label the namespace {name} {ENABLED_LABEL}=true")),
            );
        }
        fixes
    }

    fn pod(&self) -> &PodInfo {
        self.snapshot.pod(self.impact.example.removal.id)
    }

    fn for_delay(&self) -> Vec<Fix> {
        let example = &self.impact.example;
        if let Some(preemptor) = example.preempted_for {
            let priority = self.snapshot.pod(preemptor).requirements.rank();
            vec![
                FixKind::RaisePriority
                    .says(format!("give it a PriorityClass of at least {priority}")),
            ]
        } else if example.removal.fenced_off.is_some() && example.removal.volume_free.is_some() {
            Vec::new()
        } else if example.removal.volume_free.is_some() {
            vec![FixKind::UseSharedVolume.says(SHARED_VOLUME)]
        } else if let Some(webhook) = &self.impact.waits_for_webhook {
            vec![keep_up(webhook)]
        } else if example.removal.waits_for_quota {
            vec![FixKind::RaiseQuota.says("raise its quota by the pods that one failure takes")]
        } else if let Some(wait) = example.removal.phases.wait {
            self.for_wait(wait)
        } else {
            vec![FixKind::NarrowToleration.says(NARROW)]
        }
    }

    fn for_wait(&self, wait: i64) -> Vec<Fix> {
        let mut fixes = Vec::from_iter((wait > LONG_WAIT).then(|| self.shorter_wait()));
        let Some(key) = self
            .failure
            .topology_key()
            .filter(|_| self.pod().workload.is_service())
        else {
            return fixes;
        };
        let spread = format!(
            "a topology spread constraint over {key}, with maxSkew: 1, DoNotSchedule and nodeTaintsPolicy: Honor"
        );
        let is_bunched = self.health.replicas > self.health.min_ready && self.impact.lost.len() > 1;
        let by_policy = self
            .pod()
            .next
            .as_ref()
            .is_some_and(|next| next.spread.is_possible);
        if is_bunched && by_policy && self.may_be_in_scope() {
            fixes.push(FixKind::SpreadByPolicy.says(format!(
                "have {key} in spread.topologyKeys of a BerthPolicy, and restart the workload"
            )));
        } else if is_bunched {
            fixes.push(FixKind::SpreadReplicas.says(format!("keep its pods apart with {spread}")));
        } else if fixes.is_empty() && self.health.replicas == 1 {
            fixes.push(FixKind::AddReplica.says(format!(
                "run a second replica, and keep the two apart with {spread}"
            )));
        }
        fixes
    }

    /// Whether its namespace is in Berth's scope, or can be opted in.
    fn may_be_in_scope(&self) -> bool {
        let name = &self.pod().requirements.namespace;
        let Some(configuration) = &self.rules.configuration else {
            return name != "kube-system";
        };
        let labels = self
            .snapshot
            .objects
            .namespaces
            .get(name)
            .cloned()
            .unwrap_or_default()
            .of_namespace(name);
        configuration.could_include(&labels)
    }

    fn shorter_wait(&self) -> Fix {
        if !self.may_be_in_scope()
            || self
                .pod()
                .next
                .as_ref()
                .is_some_and(|next| next.has_own_wait)
        {
            FixKind::SetTolerationSeconds.says("in its pod template, tolerate node.kubernetes.io/unreachable:NoExecute with a lower tolerationSeconds")
        } else {
            let sync = shell::inline("berth sync");
            FixKind::LowerWait.says(format!(
                "lower unreachableSeconds in a BerthPolicy, and run {sync}"
            ))
        }
    }

    fn for_blocker(&self, blocker: &RecoveryBlocker) -> Vec<Fix> {
        let fence = FixKind::Fence.says(format!("when it happens, {}", shell::fence_advice()));
        match blocker {
            RecoveryBlocker::NotScheduled(scheduling) => {
                Vec::from_iter(self.for_scheduling(scheduling))
            }
            RecoveryBlocker::OwnerWaits(then) => {
                let first = then.as_ref().and_then(|then| self.for_scheduling(then));
                let last = if self.may_replace_terminating_pods() {
                    FixKind::ReplaceTerminatingPods
                        .says("set podReplacementPolicy: TerminatingOrFailed in its Job")
                } else {
                    fence
                };
                first.into_iter().chain([last]).collect()
            }
            RecoveryBlocker::UnlimitedWait => vec![FixKind::NarrowToleration.says(NARROW)],
            RecoveryBlocker::NotRecreated(blocker) => Vec::from_iter(for_owner(blocker)),
            RecoveryBlocker::NoTaint(TaintingStop::Everywhere)
            | RecoveryBlocker::UnknownOwner(_)
            | RecoveryBlocker::UnreadJob
            | RecoveryBlocker::KubeletStillReports => Vec::new(),
            RecoveryBlocker::VolumeHeld(_) | RecoveryBlocker::NoTaint(_) => vec![fence],
        }
    }

    /// A Job with a podFailurePolicy may not.
    fn may_replace_terminating_pods(&self) -> bool {
        let name = &self.pod().workload;
        let job = self.snapshot.objects.workloads.get(name);
        name.replaces() == Some(Replaces::AsAJob)
            && job.is_some_and(|job| !job.job.has_failure_policy)
    }

    fn for_scheduling(&self, scheduling: &SchedulingResult) -> Option<Fix> {
        match scheduling {
            SchedulingResult::NoRoom(fit_error) | SchedulingResult::NoNode(fit_error) => {
                if let (Some(next), Some(nearest)) = (&self.pod().next, fit_error.nodes.last())
                    && nearest.filter == Filter::Spread
                    && !next.spread.relaxes
                    && next.spread.relaxable.contains(&nearest.about)
                    && self.may_be_in_scope()
                {
                    return Some(
                        FixKind::RelaxDuringOutage
                            .says("set spread.relaxDuringOutage: true in a BerthPolicy"),
                    );
                }
                let missing = self.impact.lost.len() - self.impact.replaced;
                scheduling_advice::fix(fit_error, self.pod(), missing, self.failure, self.snapshot)
            }
            SchedulingResult::Refused(refusal) => for_refusal(refusal, self.pod()),
            SchedulingResult::Unknown(UnknownReason::DeadNode(_)) => {
                Some(FixKind::NarrowToleration.says(NARROW))
            }
            SchedulingResult::Unknown(UnknownReason::WebhookMayCover(webhook)) => {
                Some(keep_up(webhook))
            }
            SchedulingResult::Unknown(UnknownReason::NotRelaxed) => Some(keep_up(PODS_ENTRY)),
            SchedulingResult::Unknown(_) | SchedulingResult::Fits { .. } => None,
        }
    }
}

fn keep_up(webhook: &str) -> Fix {
    FixKind::KeepWebhookUp.says(format!(
        "run a pod of the webhook {webhook} outside this failure"
    ))
}

fn for_owner(blocker: &OwnerBlocker) -> Option<Fix> {
    Some(match blocker {
        OwnerBlocker::NoController => FixKind::AddController.says("run it from a Deployment"),
        OwnerBlocker::BackoffLimit => FixKind::RaiseBackoffLimit
            .says("raise its backoffLimit, or its backoffLimitPerIndex if it has one"),
        OwnerBlocker::PodFailurePolicy => FixKind::IgnoreDisruption
            .says("begin its podFailurePolicy with a rule that ignores DisruptionTarget"),
        OwnerBlocker::LowerOrdinal(pod) => {
            FixKind::ReadyLowerOrdinal.says(format!("get the pod {pod} ready"))
        }
        OwnerBlocker::RunsOnce(_) => return None,
    })
}

fn for_refusal(refusal: &AdmissionRefusal, pod: &PodInfo) -> Option<Fix> {
    Some(match refusal {
        AdmissionRefusal::Denied(_) => {
            FixKind::KeepOnConflict.says("set onConflict to Keep in the policy that refuses it")
        }
        AdmissionRefusal::Reserved(violation) => FixKind::AllowNamespace.says(format!(
            "add the namespace {} to reservedFor in the BerthPool {}",
            pod.requirements.namespace, violation.pool
        )),
        AdmissionRefusal::OverQuota { quota, resource } => {
            FixKind::RaiseQuota.says(format!("raise {resource} in quota {quota}"))
        }
        AdmissionRefusal::Unstated { resource, .. } => {
            FixKind::SetResources.says(format!("set {resource} on every container"))
        }
        AdmissionRefusal::WebhookDown(webhook) => keep_up(webhook),
        AdmissionRefusal::Reported(_) => return None,
    })
}
