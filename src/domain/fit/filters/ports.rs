//! Host ports.

use super::obstacle::{Filter, Passed};
use super::site::Site;
use crate::domain::fit::constraints::HostPort;
use crate::domain::fit::shape::Shape;

pub(super) fn check<'w>(pod: &'w Shape, site: Site<'_, '_>) -> Passed<'w> {
    for wanted in &pod.ports {
        let mut taken = site.occupants().flat_map(|other| &other.shape.ports);
        if taken.any(|taken| clash(wanted, taken)) {
            return Err(Filter::HostPort.about(&wanted.port));
        }
    }
    Ok(())
}

fn clash(a: &HostPort, b: &HostPort) -> bool {
    a.port == b.port && (a.address.is_none() || b.address.is_none() || a.address == b.address)
}
