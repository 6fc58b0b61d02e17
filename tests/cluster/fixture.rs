//! The fixture for scenarios in which pods are scheduled.

use std::ops::Deref;
use std::time::Duration;

use crate::support::Value;
use crate::support::chart::Installed;
use crate::support::nodes::Nodes;
use crate::support::objects::{INFRA, INFRA_NODE, pool, workload};
use crate::support::plane::Plane;

/// Berth, the controllers and the scheduler, with nodes for them to work on.
pub struct Cluster {
    pub nodes: Nodes,
    installed: Installed,
}

impl Cluster {
    /// For tests in which nodes go silent.
    pub const QUICK_GRACE: u32 = 8;
    pub const LONG_GRACE: u32 = 600;

    pub fn start(grace: u32, values: &str) -> Self {
        Self::on(Plane::start("").with_controllers(grace), grace, values)
    }

    pub fn on(plane: Plane, grace: u32, values: &str) -> Self {
        let installed = plane.with_berth(values);
        Self {
            nodes: Nodes::new(&installed.api, Duration::from_secs(grace.into()) / 8),
            installed,
        }
    }

    pub fn reset(&self) {
        self.nodes.silence_all();
        self.installed.reset();
    }

    /// Makes a workload, and waits until its pods run. `spec` is for their template.
    #[track_caller]
    pub fn launch(
        &self,
        kind: &str,
        namespace: &str,
        name: &str,
        count: usize,
        spec: &str,
    ) -> Vec<Value> {
        self.api.create(&workload(
            kind,
            namespace,
            name,
            count,
            &format!("spec: {{{spec}}}"),
        ));
        self.api.running(namespace, name, count)
    }

    /// Leaves a plain node `worker`, and a node `infra` in a pool of that name.
    pub fn reset_to_worker_and_infra(&self) {
        self.reset();
        self.nodes.add(&["worker"], "");
        self.nodes.add(&["infra"], INFRA_NODE);
        self.api.enact(&pool("infra", INFRA));
    }
}

impl Deref for Cluster {
    type Target = Installed;

    fn deref(&self) -> &Installed {
        &self.installed
    }
}
