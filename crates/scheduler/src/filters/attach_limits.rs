//! How many volumes a node can attach.

use std::collections::HashSet;

use super::context::FilterContext;
use super::failure::{Filter, Passed};
use crate::scheduling_requirements::SchedulingRequirements;
use crate::storage::Disk;

pub(super) fn check<'w>(
    pod: &'w SchedulingRequirements,
    context: FilterContext<'w, '_>,
) -> Passed<'w> {
    let storage = &context.snapshot.objects.storage;
    for disk in storage.disks(pod) {
        let Some(limit) = storage.attach_limit(&context.node_info.node.name, &disk.driver) else {
            continue;
        };
        let mut attached: HashSet<&Disk> = context
            .pods()
            .flat_map(|other| storage.disks(&other.requirements))
            .collect();
        if attached.contains(disk) {
            continue;
        }
        attached.extend(storage.disks(pod));
        attached.retain(|other| other.driver == disk.driver);
        if attached.len() > limit {
            return Err(Filter::AttachLimit.about(&disk.driver));
        }
    }
    Ok(())
}
