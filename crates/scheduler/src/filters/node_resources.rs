//! Requests against what a node has left, and its limit of pods.

use super::context::FilterContext;
use super::failure::{Filter, Passed};
use crate::resource_list::PODS;
use crate::scheduling_requirements::SchedulingRequirements;

pub(super) fn check<'w>(
    pod: &'w SchedulingRequirements,
    context: FilterContext<'_, '_>,
) -> Passed<'w> {
    let pods = context.node_info.pods.len() - context.without.len();
    let most = usize::try_from(context.node_info.allocatable.get(PODS)).unwrap_or(0);
    if pods >= most {
        return Err(Filter::PodCount.about(""));
    }
    for (resource, wanted) in pod.requests.iter() {
        let mut free = context.node_info.free(resource);
        for id in context.without {
            free = free.saturating_add(
                context
                    .snapshot
                    .pod(*id)
                    .requirements
                    .requests
                    .get(resource),
            );
        }
        if wanted > 0 && wanted > free {
            return Err(Filter::Resource.about(resource));
        }
    }
    Ok(())
}
