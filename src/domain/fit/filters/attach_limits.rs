//! How many volumes a node can attach.

use std::collections::HashSet;

use super::obstacle::{Filter, Passed};
use super::site::Site;
use crate::domain::fit::shape::Shape;
use crate::domain::fit::storage::{Disk, Storage};

pub(super) fn check<'w>(pod: &'w Shape, site: Site<'w, '_>) -> Passed<'w> {
    let storage = &site.world.inventory.storage;
    for disk in disks(storage, pod) {
        let Some(limit) = storage.attach_limit(&site.host.node.name, &disk.driver) else {
            continue;
        };
        let mut attached: HashSet<&Disk> = site
            .occupants()
            .flat_map(|other| disks(storage, &other.shape))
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

fn disks<'w>(storage: &'w Storage, pod: &'w Shape) -> impl Iterator<Item = &'w Disk> {
    let claims = pod.claims.iter();
    claims.filter_map(|claim| storage.volume_of(&pod.namespace, claim)?.disk.as_ref())
}
