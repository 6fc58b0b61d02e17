//! What a pod asks for in all, from its containers, its own resources and its overhead.

use crate::pod_view::{Container, Resources, SchedulerView, Spec};
use crate::resource_list::{CPU, MEMORY, ResourceList};

/// What a new pod asks for.
pub(super) fn requested(spec: &Spec<'_>) -> ResourceList {
    let mut sum = total(spec, pod_level_requests(spec).as_ref(), |container| {
        asked(&container.resources)
    });
    sum.add(&spec.overhead);
    sum
}

/// What a running pod holds, which is more while it is being resized.
pub(super) fn held(pod: &SchedulerView<'_>, resize_is_infeasible: bool) -> ResourceList {
    let SchedulerView { spec, status } = pod;
    let of_container = |container: &Container<'_>| {
        let mut amounts = asked(&container.resources);
        let mut statuses = status
            .container_statuses
            .iter()
            .chain(status.init_container_statuses.iter());
        if let Some(status) = statuses.find(|status| status.name == container.name)
            && let Some(actual) = &status.resources
        {
            if resize_is_infeasible {
                amounts = ResourceList::default();
            }
            amounts.raise_to(&actual.requests);
            amounts.raise_to(&status.allocated_resources);
        }
        amounts
    };
    let mut sum = total(spec, pod_level_requests(spec).as_ref(), of_container);
    sum.add(&spec.overhead);
    sum
}

/// A pod-level limit stands for a request that neither the pod nor a container makes.
fn pod_level_requests(spec: &Spec<'_>) -> Option<ResourceList> {
    let own = spec.resources.as_ref()?;
    let of_containers = total(spec, None, |container| asked(&container.resources));
    let mut requests = own.requests.clone();
    for (resource, limit) in own.limits.iter() {
        if requests
            .named(resource)
            .or(of_containers.named(resource))
            .is_none()
        {
            requests.set(resource, limit);
        }
    }
    Some(requests)
}

/// Only a quota looks at these.
pub(super) fn limits(spec: &Spec<'_>) -> ResourceList {
    let own = spec.resources.as_ref().map(|own| &own.limits);
    let mut sum = total(spec, own, |container| container.resources.limits.clone());
    for (resource, overhead) in spec.overhead.iter() {
        if let Some(limit) = sum.named(resource) {
            sum.set(resource, limit.saturating_add(overhead));
        }
    }
    sum
}

/// A limit stands for a request that is left out. The API server does that to pods, and not to templates.
pub(super) fn asked(resources: &Resources) -> ResourceList {
    let mut amounts = resources.limits.clone();
    for (resource, amount) in resources.requests.iter() {
        amounts.set(resource, amount);
    }
    amounts
}

/// The most that is in use at any moment: during an init step, or once all is running.
fn total(
    spec: &Spec<'_>,
    own: Option<&ResourceList>,
    of: impl Fn(&Container<'_>) -> ResourceList,
) -> ResourceList {
    let mut running = ResourceList::default();
    let mut largest_step = ResourceList::default();
    for container in spec.init_containers.iter() {
        if container.is_sidecar() {
            running.add(&of(container));
        } else {
            let mut step = of(container);
            step.add(&running);
            largest_step.raise_to(&step);
        }
    }
    for container in spec.containers.iter() {
        running.add(&of(container));
    }
    running.raise_to(&largest_step);
    for (resource, amount) in own.into_iter().flat_map(ResourceList::iter) {
        if resource == CPU || resource == MEMORY || resource.starts_with("hugepages-") {
            running.set(resource, amount);
        }
    }
    running
}
