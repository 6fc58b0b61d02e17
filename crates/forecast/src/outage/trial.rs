//! The fixes for a workload that doesn't come back. Each is applied to the model, and they are
//! given only if together they bring its pod back.

use berth_admission::model::Toleration;
use berth_admission::model::effect::NO_EXECUTE;
use berth_admission::model::effect::NO_SCHEDULE;
use berth_admission::model::node::OS_LABEL;
use berth_admission::model::owners::Replaces;
use berth_admission::model::taint::{OUT_OF_SERVICE, UNREACHABLE};
use berth_admission::model::{Node, Taint};
use berth_admission::shell;
use berth_admission::webhook_configuration::PODS_ENTRY;
use berth_scheduler::SchedulingRequirements;
use berth_scheduler::{
    AdmissionRefusal, ClusterSnapshot, Filter, FitError, NodeInfo, OwnerBlocker, PodInfo,
    Replacement, SchedulingResult, UnknownReason,
};
use serde_json::json;

use super::advice::{NARROW, fence, keep_up};
use super::recovery_blocker::RecoveryBlocker;
use super::taint_queue::TaintingStop;
use super::workload_impact::WorkloadImpact;
use super::{FailureKind, Fix, FixKind, Stage, scheduling_advice};

const MOST_STEPS: usize = 5;

pub(super) struct Trial<'a> {
    /// It has the dead nodes, and is changed.
    pub snapshot: &'a mut ClusterSnapshot,
    pub impact: &'a WorkloadImpact,
    pub failure: FailureKind,
    pub down: bool,
    pub may_get_a_policy: bool,
}

impl Trial<'_> {
    /// None if Berth knows of nothing that would do.
    pub fn fixes(mut self, blocker: &RecoveryBlocker) -> Option<Vec<Fix>> {
        let old = self.old().clone();
        let mut pod = old.next.as_deref().cloned().unwrap_or_else(|| Replacement {
            requirements: old.requirements.clone(),
            ..Replacement::default()
        });
        let mut fixes = self.before_scheduling(blocker)?;
        if fixes
            .iter()
            .any(|fix| fix.kind == FixKind::NarrowToleration)
        {
            pod = narrowed(&pod);
        }
        let needs_fence = self.needs_fence(blocker);
        for id in &self.impact.lost {
            if needs_fence {
                self.snapshot.remove(*id)
            } else {
                self.snapshot.evict(*id)
            }
        }
        let is_pending = self.impact.example.removal.stage == Some(Stage::Pending);
        let placement = |pod: &SchedulingRequirements| {
            (
                pod.node_selector.clone(),
                pod.node_affinity.clone().unwrap_or_default(),
                pod.tolerations.clone(),
                pod.spread.clone(),
            )
        };
        let is_outdated = is_pending
            && placement(&pod.admitted_in(self.snapshot).requirements)
                != placement(&old.requirements);
        if self.impact.example.removal.is_placed() {
            fixes.extend(needs_fence.then(fence));
            return Some(fixes);
        }
        // The simulation's own answer has the other replacements in it.
        let mut answer = match blocker {
            RecoveryBlocker::NotScheduled(answer)
                if answer.is_no() && fixes.is_empty() && !is_outdated =>
            {
                answer.clone()
            }
            _ => self.snapshot.ask(&pod),
        };
        for step in 0.. {
            let fix = match &answer {
                SchedulingResult::NoRoom(fit_error) | SchedulingResult::NoNode(fit_error) => {
                    self.for_fit(fit_error, &mut pod)?
                }
                SchedulingResult::Refused(refusal) => self.for_refusal(refusal)?,
                SchedulingResult::Unknown(UnknownReason::DeadNode(_)) => {
                    pod = narrowed(&pod);
                    FixKind::NarrowToleration.says(NARROW)
                }
                SchedulingResult::Unknown(UnknownReason::OtherOs { os, .. }) => {
                    pod = pod.with(|pod| {
                        pod.node_selector = pod
                            .node_selector
                            .iter()
                            .chain([(OS_LABEL, os.as_str())])
                            .collect()
                    });
                    FixKind::SelectOs.says(format!(
                        "give its pod template the nodeSelector {OS_LABEL}: {os}"
                    ))
                }
                SchedulingResult::Unknown(_) | SchedulingResult::Fits { .. } => break,
            };
            if fix.kind == FixKind::WaitForNode {
                return Some(vec![fix]);
            } else if step == MOST_STEPS {
                return None;
            }
            let is_last =
                fix.kind == FixKind::AddNode && matches!(answer, SchedulingResult::NoRoom(_));
            fixes.extend(Some(fix).filter(|fix| !fixes.contains(fix)));
            if is_last {
                break;
            }
            answer = self.snapshot.ask_scheduler(&pod);
        }
        if is_pending && (is_outdated || fixes.iter().any(|fix| fix.kind.is_of_a_policy())) {
            fixes.push(self.delete_pending_pods());
        }
        fixes.extend(needs_fence.then(|| self.instead_of_waiting()));
        Some(fixes)
    }

    fn old(&self) -> &PodInfo {
        self.snapshot.pod(self.impact.example.removal.id)
    }

    /// During a failure, only what can be done now is given.
    fn is_ongoing(&self) -> bool {
        self.impact.example.removal.stage.is_some()
    }

    /// For the links of the chain that come before the scheduler, or after it.
    fn before_scheduling(&self, blocker: &RecoveryBlocker) -> Option<Vec<Fix>> {
        let fix = match blocker {
            RecoveryBlocker::WriteRefused { webhook, .. }
            | RecoveryBlocker::NotScheduled(
                SchedulingResult::Refused(AdmissionRefusal::WebhookDown(webhook))
                | SchedulingResult::Unknown(UnknownReason::WebhookMayCover(webhook)),
            ) => self.for_webhook(webhook)?,
            RecoveryBlocker::NotScheduled(SchedulingResult::Unknown(reason)) => match reason {
                UnknownReason::DeadNode(_) | UnknownReason::OtherOs { .. } => return Some(Vec::new()),
                UnknownReason::NotRelaxed | UnknownReason::NotPlaced if !self.is_ongoing() => keep_up(PODS_ENTRY),
                UnknownReason::SharedDisk { claim, .. } => FixKind::KeepTogether.says(format!(
                    "give the pods that share the PVC {claim} a required pod affinity to each other on kubernetes.io/hostname"
                )),
                _ => return None,
            },
            RecoveryBlocker::NotRecreated(OwnerBlocker::LowerOrdinal(pod)) => FixKind::ReadyLowerOrdinal.says(format!("get the pod {pod} ready")),
            RecoveryBlocker::NotRecreated(blocker) if !self.is_ongoing() => for_owner(blocker)?,
            RecoveryBlocker::UnlimitedWait if !self.is_ongoing() => FixKind::NarrowToleration.says(NARROW),
            RecoveryBlocker::ControlPlane(_) => FixKind::SpreadControlPlane.says("place the control-plane nodes, three or more, so that most of them are outside any one failure"),
            RecoveryBlocker::NotRecreated(_)
            | RecoveryBlocker::NoTaint(TaintingStop::Everywhere)
            | RecoveryBlocker::UnknownOwner(_)
            | RecoveryBlocker::UnreadJob
            | RecoveryBlocker::KubeletStillReports => return None,
            RecoveryBlocker::NotScheduled(_)
            | RecoveryBlocker::UnlimitedWait
            | RecoveryBlocker::EvictionOverdue
            | RecoveryBlocker::OwnerWaits(_)
            | RecoveryBlocker::VolumeHeld(_)
            | RecoveryBlocker::NoTaint(_) => return Some(Vec::new()),
        };
        Some(vec![fix])
    }

    fn needs_fence(&self, blocker: &RecoveryBlocker) -> bool {
        let removal = &self.impact.example.removal;
        let owner_waits = removal.evicted.is_none() && self.old().workload.replaces_when_gone();
        owner_waits
            || matches!(blocker, RecoveryBlocker::NoTaint(_))
            || matches!(removal.created, Err(RecoveryBlocker::OwnerWaits(_)))
            || matches!(
                removal.volume_free,
                Some(Err(RecoveryBlocker::VolumeHeld(_)))
            )
    }

    /// A Job with a podFailurePolicy may not replace a Terminating pod.
    fn instead_of_waiting(&self) -> Fix {
        let (name, removal) = (&self.old().workload, &self.impact.example.removal);
        let job = self
            .snapshot
            .objects
            .workloads
            .get(name)
            .filter(|_| name.replaces() == Some(Replaces::AsAJob));
        let only_the_job_waits = matches!(removal.created, Err(RecoveryBlocker::OwnerWaits(_)))
            && removal.volume_free.is_none();
        if only_the_job_waits
            && !self.is_ongoing()
            && job.is_some_and(|job| !job.job.has_failure_policy)
        {
            FixKind::ReplaceTerminatingPods
                .says("set podReplacementPolicy: TerminatingOrFailed in its Job")
        } else {
            fence()
        }
    }

    fn for_webhook(&self, name: &str) -> Option<Fix> {
        if !self.is_ongoing() {
            return Some(keep_up(name));
        }
        let webhook = self
            .snapshot
            .webhooks
            .iter()
            .find(|webhook| webhook.name == name)?;
        let (kind, configuration) = &webhook.configuration;
        let patch = json!({"webhooks": [{"name": name, "failurePolicy": "Ignore"}]}).to_string();
        let line = format!(
            "kubectl patch {} {} -p {}",
            kind.to_lowercase(),
            shell::quoted(configuration),
            shell::quoted(&patch)
        );
        let text = format!(
            "let the webhook {name} fail open, and set its failurePolicy back to Fail once it is up; until then it checks nothing"
        );
        Some(FixKind::FailOpen.runs(text, line))
    }

    fn for_refusal(&self, refusal: &AdmissionRefusal) -> Option<Fix> {
        Some(match refusal {
            AdmissionRefusal::Denied(_) => {
                FixKind::KeepOnConflict.says("set onConflict to Keep in the policy that refuses it")
            }
            AdmissionRefusal::Reserved(violation) => FixKind::AllowNamespace.says(format!(
                "add the namespace {} to reservedFor in the BerthPool {}",
                self.old().requirements.namespace,
                violation.pool
            )),
            AdmissionRefusal::OverQuota { quota, resource } => {
                FixKind::RaiseQuota.says(format!("raise {resource} in quota {quota}"))
            }
            AdmissionRefusal::Unstated { resource, .. } => {
                FixKind::SetResources.says(format!("set {resource} on every container"))
            }
            AdmissionRefusal::WebhookDown(webhook) => return self.for_webhook(webhook),
            AdmissionRefusal::Reported(_) => return None,
        })
    }

    fn for_fit(&mut self, fit_error: &FitError, pod: &mut Replacement) -> Option<Fix> {
        let nearest = fit_error.nodes.last()?;
        let is_about_volume = matches!(nearest.filter, Filter::VolumeAffinity | Filter::VolumeZone);
        let is_ongoing = self.is_ongoing();
        let is_back = |info: &NodeInfo| {
            info.node.is_fenced()
                && if is_ongoing {
                    !info.is_silent
                } else {
                    info.node.ready
                }
        };
        if let Some(node) = self.reopen(pod, is_back) {
            let line = format!("berth unfence {}", shell::quoted(&node));
            return Some(
                FixKind::Unfence.runs(format!("unfence the node {node}, which is back"), line),
            );
        }
        if (is_about_volume || nearest.filter == Filter::Cordon)
            && let Some(node) = self.reopen(pod, |info| info.node.ready && info.node.cordoned)
        {
            let line = format!("kubectl uncordon {}", shell::quoted(&node));
            return Some(FixKind::Uncordon.runs(format!("uncordon the node {node}"), line));
        }
        if is_about_volume && !self.down {
            return None;
        } else if is_about_volume && is_ongoing {
            return Some(FixKind::WaitForNode.says(format!(
                "wait for a node that can reach its PVC {}, or restore its data elsewhere; a fence brings nothing back, and keeps it down until the node is unfenced",
                nearest.about
            )));
        }
        if nearest.filter == Filter::Spread
            && !pod.spread.relaxes
            && pod.spread.relaxable.contains(&nearest.about)
            && self.may_get_a_policy
        {
            pod.spread.relaxes = true;
            if !self.snapshot.ask_scheduler(pod).is_no() {
                return Some(
                    FixKind::RelaxDuringOutage
                        .says("set spread.relaxDuringOutage: true in a BerthPolicy"),
                );
            }
            pod.spread.relaxes = false;
        }
        scheduling_advice::apply_fix(fit_error, pod, self.impact, self.failure, self.snapshot)
    }

    /// Opens the nodes that `is_closed` picks, if the pod then gets one of them.
    fn reopen(
        &mut self,
        pod: &Replacement,
        is_closed: impl Fn(&NodeInfo) -> bool,
    ) -> Option<String> {
        let closed = Vec::from_iter(
            self.snapshot
                .node_infos()
                .filter(|(_, info)| is_closed(info))
                .map(|(id, _)| id),
        );
        closed.first()?;
        let open = |node: &mut Node| {
            let closes = |taint: &Taint| taint.is_lifecycle() || taint.key == OUT_OF_SERVICE;
            node.taints.retain(|taint| !closes(taint));
            (node.ready, node.cordoned) = (true, false);
        };
        let answer = self.snapshot.simulate(|snapshot| {
            closed.iter().for_each(|id| snapshot.edit_node(*id, open));
            snapshot.ask_scheduler(pod)
        });
        let SchedulingResult::Fits { node, .. } = answer else {
            return None;
        };
        let id = self
            .snapshot
            .node_named(&node)
            .filter(|id| closed.contains(id))?;
        self.snapshot.edit_node(id, open);
        Some(node)
    }

    fn delete_pending_pods(&self) -> Fix {
        let pods = self.impact.lost.iter().map(|id| self.snapshot.pod(*id));
        let names = pods
            .filter(|pod| pod.unschedulable.is_some())
            .map(|pod| shell::quoted(&pod.name));
        let namespace = shell::quoted(&self.old().requirements.namespace);
        let line = format!(
            "kubectl delete pod -n {namespace} {}",
            Vec::from_iter(names).join(" ")
        );
        FixKind::DeletePods.runs(
            "delete its Pending pods, since only a new pod gets the present policy",
            line,
        )
    }
}

fn narrowed(pod: &Replacement) -> Replacement {
    let clings = |own: &Toleration<'_>| {
        own.seconds.is_none()
            && [NO_SCHEDULE, NO_EXECUTE]
                .iter()
                .any(|effect| own.tolerates(UNREACHABLE, "", effect))
    };
    pod.with(|pod| pod.tolerations.retain(|own| !clings(own)))
}

fn for_owner(blocker: &OwnerBlocker) -> Option<Fix> {
    Some(match blocker {
        OwnerBlocker::NoController => FixKind::AddController.says("run it from a Deployment"),
        OwnerBlocker::BackoffLimit => FixKind::RaiseBackoffLimit
            .says("raise its backoffLimit, or its backoffLimitPerIndex if it has one"),
        OwnerBlocker::PodFailurePolicy => FixKind::IgnoreDisruption
            .says("begin its podFailurePolicy with a rule that ignores DisruptionTarget"),
        OwnerBlocker::LowerOrdinal(_) | OwnerBlocker::RunsOnce(_) => return None,
    })
}
