//! Requests against what a node has left, and its limit of pods.

use super::obstacle::{Filter, Passed};
use super::site::Site;
use crate::domain::fit::amounts::PODS;
use crate::domain::fit::shape::Shape;

pub(super) fn check<'w>(pod: &'w Shape, site: Site<'_, '_>) -> Passed<'w> {
    let pods = site.host.pods.len() - site.without.len();
    let most = usize::try_from(site.host.allocatable.get(PODS)).unwrap_or(0);
    if pods >= most {
        return Err(Filter::PodCount.about(""));
    }
    for (resource, wanted) in pod.requests.iter() {
        let mut free = site.host.free(resource);
        for id in site.without {
            free = free.saturating_add(site.world.pod(*id).shape.requests.get(resource));
        }
        if wanted > 0 && wanted > free {
            return Err(Filter::Resource.about(resource));
        }
    }
    Ok(())
}
