//! How many volumes a node can attach.

use std::collections::HashSet;

use super::context::FilterContext;
use super::failure::{Filter, Passed};
use crate::scheduling_requirements::SchedulingRequirements;
use crate::storage::{Disk, Storage};

pub(super) fn check<'w>(
    pod: &'w SchedulingRequirements,
    context: FilterContext<'w, '_>,
) -> Passed<'w> {
    let storage = &context.snapshot.objects.storage;
    for disk in disks(storage, pod) {
        let Some(limit) = storage.attach_limit(&context.node_info.node.name, &disk.driver) else {
            continue;
        };
        let mut attached: HashSet<&Disk> = context
            .pods()
            .flat_map(|other| disks(storage, &other.requirements))
            .collect();
        if attached.contains(disk) {
            continue;
        }
        attached.extend(disks(storage, pod));
        attached.retain(|other| other.driver == disk.driver);
        if attached.len() > limit {
            return Err(Filter::AttachLimit.about(&disk.driver));
        }
    }
    Ok(())
}

fn disks<'w>(
    storage: &'w Storage,
    pod: &'w SchedulingRequirements,
) -> impl Iterator<Item = &'w Disk> {
    let claims = pod.claims.iter();
    claims.filter_map(|claim| storage.volume_of(&pod.namespace, claim)?.disk.as_ref())
}
