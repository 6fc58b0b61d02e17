//! Tests on real Kubernetes programs. They are ignored by a plain `cargo test`; `scripts/test`
//! provides the programs and runs them.

#[path = "../support/mod.rs"]
pub mod support;

mod admission;
mod certificates;
mod chart;
mod doctor;
mod drain;
mod enrolment;
mod kubelet;
mod plugins;
mod real_node;
mod resources;
mod restart;
mod scheduling;
mod sync;
mod updates;

use std::ops::Deref;
use std::time::Duration;

use support::chart::Installed;
use support::nodes::Nodes;
use support::plane::Plane;

/// Berth, the controllers and the scheduler, with nodes for them to work on.
pub struct Cluster {
    nodes: Nodes,
    installed: Installed,
}

impl Cluster {
    /// For tests in which nodes go silent.
    const QUICK_GRACE: u32 = 8;
    const LONG_GRACE: u32 = 600;

    fn start(grace: u32, values: &str) -> Self {
        let installed = Plane::start("").with_controllers(grace).with_berth(values);
        Self {
            nodes: Nodes::new(&installed.api, Duration::from_secs(grace.into()) / 8),
            installed,
        }
    }
}

impl Deref for Cluster {
    type Target = Installed;

    fn deref(&self) -> &Installed {
        &self.installed
    }
}
