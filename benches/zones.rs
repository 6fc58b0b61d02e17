//! Three zones of 40 nodes, on a control plane with the controller manager's own timings.

use std::time::Duration;

use crate::support::chart::Installed;
use crate::support::machines::addressed;
use crate::support::nodes::Nodes;
use crate::support::objects::*;
use crate::support::plane::Plane;
use crate::support::*;

pub const ZONE: &str = "topology.kubernetes.io/zone";
pub const ZONE_SIZE: usize = 40;

pub struct Zones {
    pub nodes: Nodes,
    pub cluster: Installed,
    /// The third part of zone a's addresses, if the nodes have any. The other zones' follow.
    pub subnet: Option<usize>,
}

impl Zones {
    /// Berth's own pods go to a zone that lives. `flags` are the controller manager's.
    pub fn start(flags: &str, values: &str, subnet: Option<usize>) -> Self {
        let cluster = Plane::start("")
            .with_default_controllers(flags)
            .with_berth(values);
        let zones = Self {
            nodes: Nodes::new(&cluster.api, Duration::from_secs(10)),
            cluster,
            subnet,
        };
        zones.join("b", 0..1);
        until(
            || {
                each(
                    &zones.cluster.api.list(&api::pods("berth")),
                    "/status/phase",
                )
            },
            |phases| phases.len() > 1 && phases.iter().all(|phase| phase == "Running"),
        );
        zones
    }

    pub fn names(zone: &str) -> Vec<String> {
        (0..ZONE_SIZE)
            .map(|index| format!("{zone}-{index}"))
            .collect()
    }

    fn join(&self, zone: &str, indexes: std::ops::Range<usize>) {
        for index in indexes {
            let subnet = self.subnet.map(|first| first + "abc".find(zone).unwrap());
            let address = subnet.map(|subnet| {
                addressed(
                    format!("10.77.{subnet}.{}:10250", index + 1)
                        .parse()
                        .unwrap(),
                )
            });
            self.nodes.join(&format!("{zone}-{index}"), &format!("metadata: {{labels: {{kubernetes.io/os: linux, {ZONE}: {zone}}}}}, status: {{{}}}", address.unwrap_or_default()));
        }
        until(
            || {
                json!(self.cluster.api.list("/api/v1/nodes"))
                    .to_string()
                    .contains(NOT_READY)
            },
            |is_tainted| !is_tainted,
        );
    }

    /// Deployments of these sizes in the namespace `apps`. Unless `is_spread`, all their pods are in zone a.
    pub fn populate(&self, sizes: &[usize], is_spread: bool) {
        let (api, first) = (&self.cluster.api, nodes::path("b-0"));
        let join_the_rest = || {
            self.join("b", 1..ZONE_SIZE);
            self.join("c", 0..ZONE_SIZE);
            api.patch(&first, "spec: {unschedulable: false}");
        };
        api.patch(&first, "spec: {unschedulable: true}");
        self.join("a", 0..ZONE_SIZE);
        if is_spread {
            join_the_rest();
        }
        for (index, size) in sizes.iter().enumerate() {
            let app = format!("app-{index}");
            let apart = if is_spread {
                spread(&app, ZONE, "")
            } else {
                String::new()
            };
            let fields = format!(
                "metadata: {{annotations: {{{}: 10.88.0.1}}}}, spec: {{{}, {apart}}}",
                nodes::ADDRESS,
                asking("1")
            );
            api.create(&workload("Deployment", "apps", &app, *size, &fields));
        }
        for (index, size) in sizes.iter().enumerate() {
            api.running("apps", &format!("app-{index}"), *size);
        }
        if !is_spread {
            join_the_rest();
        }
    }
}
