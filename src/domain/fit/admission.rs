//! What would refuse a pod before the scheduler sees it.

use super::doubt::{Doubt, Part};
use super::inventory::Inventory;
use super::landing::{Landing, Refusal};
use super::replacement::Replacement;

/// None if it would be admitted.
pub(super) fn objection(inventory: &Inventory, pod: &Replacement) -> Option<Landing> {
    if let Some(denial) = &pod.denial {
        return Some(Landing::Refused(Refusal::Denied(denial.clone())));
    }
    let pod = &pod.shape;
    let quotas = inventory.quotas.get(&pod.namespace)?;
    for quota in quotas.iter().filter(|quota| quota.covers(pod)) {
        if let Some(resource) = quota.exceeded_by(pod) {
            return Some(Landing::Refused(Refusal::OverQuota {
                quota: quota.name.clone(),
                resource: resource.into(),
            }));
        }
        if let Some(resource) = quota.unstated(pod) {
            let quota = quota.name.clone();
            let may_get_defaults = inventory.limit_ranges.contains(&pod.namespace)
                || inventory.lacks(Part::LimitRanges).is_some();
            return Some(if may_get_defaults {
                Landing::Unknown(Doubt::Defaults { quota, resource })
            } else {
                Landing::Refused(Refusal::Unstated { quota, resource })
            });
        }
    }
    None
}
