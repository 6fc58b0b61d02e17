//! Host ports.

use super::context::FilterContext;
use super::failure::{Filter, Passed};
use crate::pod_constraints::HostPort;
use crate::scheduling_requirements::SchedulingRequirements;

pub(super) fn check<'w>(
    pod: &'w SchedulingRequirements,
    context: FilterContext<'_, '_>,
) -> Passed<'w> {
    for wanted in &pod.ports {
        let mut taken = context.pods().flat_map(|other| &other.requirements.ports);
        if taken.any(|taken| clash(wanted, taken)) {
            return Err(Filter::HostPort.about(&wanted.port));
        }
    }
    Ok(())
}

fn clash(a: &HostPort, b: &HostPort) -> bool {
    a.port == b.port && (a.address.is_none() || b.address.is_none() || a.address == b.address)
}
