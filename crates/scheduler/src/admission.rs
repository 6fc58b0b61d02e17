//! What would refuse a pod before the scheduler sees it.

use berth_admission::reserve::{EntryFields, Violation};

use crate::cluster_objects::ClusterObjects;
use crate::cluster_snapshot::ClusterSnapshot;
use crate::replacement::Replacement;
use crate::scheduling_requirements::SchedulingRequirements;
use crate::scheduling_result::{AdmissionRefusal, SchedulingResult};
use crate::unknown_reason::{ObjectKind, UnknownReason};
use crate::workload_name::WorkloadName;

impl ClusterSnapshot {
    /// Notes that a pod from the template of `owner` was refused in a dry run.
    pub fn note_dry_run_refusal(&mut self, owner: &WorkloadName, why: &str) {
        let pods = self.pods_in(&owner.namespace);
        let own = pods.filter(|(_, pod)| pod.template_owner().as_ref() == Some(owner));
        let own: Vec<_> = own
            .filter_map(|(id, pod)| Some((id, pod.next.clone()?)))
            .collect();
        for (id, next) in own {
            let next = Replacement {
                dry_run_refusal: Some(why.into()),
                ..(*next).clone()
            };
            self.set_next(id, next.into());
        }
    }

    /// The reservations that stand against `pod`, were it on `node_name` or had it named that.
    pub fn violations(
        &self,
        pod: &SchedulingRequirements,
        node_name: Option<&str>,
    ) -> Vec<Violation> {
        let entry_fields = EntryFields {
            node_name: node_name.or(pod.node_name.as_deref()).unwrap_or_default(),
            tolerations: &pod.tolerations,
            node_selector: &pod.node_selector,
            affinity: pod.node_affinity.as_ref(),
        };
        self.reservations.violations(&pod.namespace, entry_fields)
    }
}

/// None if it would be admitted.
pub(super) fn objection(snapshot: &ClusterSnapshot, pod: &Replacement) -> Option<SchedulingResult> {
    if let Some(denial) = &pod.denial {
        return Some(SchedulingResult::Refused(AdmissionRefusal::Denied(
            denial.clone(),
        )));
    }
    if let Some(violation) = snapshot
        .violations(&pod.requirements, None)
        .into_iter()
        .find(Violation::refuses)
    {
        return Some(SchedulingResult::Refused(AdmissionRefusal::Reserved(
            violation,
        )));
    }
    let others = [
        snapshot.webhook_objection(&pod.requirements),
        over_quota(&snapshot.objects, pod),
        pod.dry_run_refusal.as_deref().map(of_dry_run),
    ];
    SchedulingResult::worst(others.into_iter().flatten())
}

/// Whether a webhook or a policy said no. Each chooses its own code, so only the message tells.
pub fn is_admission_denial(message: &str) -> bool {
    message.contains("denied the request") || message.contains("denied request")
}

/// Whether a pod's controller would get the same refusal. Other admission may go by who asks.
pub fn holds_for_anyone(refusal: &str) -> bool {
    let causes = ["violates PodSecurity", "not found", "no PriorityClass"];
    !is_admission_denial(refusal) && causes.iter().any(|cause| refusal.contains(cause))
}

fn of_dry_run(refusal: &str) -> SchedulingResult {
    if holds_for_anyone(refusal) {
        SchedulingResult::Refused(AdmissionRefusal::Reported(refusal.into()))
    } else {
        SchedulingResult::Unknown(UnknownReason::RefusedToYou(refusal.into()))
    }
}

fn over_quota(objects: &ClusterObjects, pod: &Replacement) -> Option<SchedulingResult> {
    let pod = &pod.requirements;
    let quotas = objects.quotas.get(&pod.namespace)?;
    for quota in quotas.iter().filter(|quota| quota.covers(pod)) {
        if let Some(resource) = quota.exceeded_by(pod, [].into_iter()).next() {
            return Some(SchedulingResult::Refused(AdmissionRefusal::OverQuota {
                quota: quota.name.clone(),
                resource: resource.into(),
            }));
        }
        if let Some(resource) = quota.unstated(pod) {
            let quota = quota.name.clone();
            let may_get_defaults = objects.limit_ranges.contains(&pod.namespace)
                || objects.lacks(ObjectKind::LimitRanges).is_some();
            return Some(if may_get_defaults {
                SchedulingResult::Unknown(UnknownReason::Defaults { quota, resource })
            } else {
                SchedulingResult::Refused(AdmissionRefusal::Unstated { quota, resource })
            });
        }
    }
    None
}
