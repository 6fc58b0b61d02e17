//! When so many nodes are down that Kubernetes' slow pace must stand. The forecast asks here too.

use berth_scheduler::zone_health::ZoneHealth;

/// On the controller's pods, while the job is on.
pub const POD_LABEL: &str = "berth.dev/fast-eviction";

#[derive(Clone, Copy, Debug, Default)]
pub struct ZoneCounts {
    /// With the nodes whose Lease is silent or missing, since nodes that die together are marked one by one.
    pub suspected: ZoneHealth,
    /// The nodes that are not Ready, and whose Lease is silent.
    pub confirmed: usize,
    /// The nodes that are not Ready, which is what Kubernetes goes by.
    pub marked: ZoneHealth,
    pub lacks_a_lease: bool,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Limit {
    /// The whole zone is silent, and Kubernetes has marked most of it, but not all. If the rest come back, it would spare these.
    ZoneUnconfirmed,
    Zone,
    Cluster,
}

/// None if the zone's dead nodes may be tainted at once.
pub fn limit(zone: ZoneCounts, cluster: ZoneHealth) -> Option<Limit> {
    if cluster.is_mostly_down() {
        Some(Limit::Cluster)
    } else if !zone.suspected.is_unhealthy() {
        None
    } else if !zone.suspected.is_wholly_down() || zone.lacks_a_lease {
        Some(Limit::Zone)
    } else if zone.confirmed < zone.suspected.nodes && zone.marked.is_unhealthy() {
        Some(Limit::ZoneUnconfirmed)
    } else {
        None
    }
}
