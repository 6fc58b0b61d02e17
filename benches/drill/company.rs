//! Three uneven zones of four-core nodes, and fifty workloads that nobody has tuned.

use std::collections::BTreeMap;

use crate::support::api::Api;
use crate::support::guard::{self, Guard};
use crate::support::machines::{Machines, addressed};
use crate::support::nodes::Nodes;
use crate::support::objects::*;
use crate::support::volumes::{Attacher, MANAGED, disk};
use crate::support::*;

const ZONE: &str = "topology.kubernetes.io/zone";
const ZONES: [(&str, usize); 3] = [("a", 12), ("b", 10), ("c", 8)];
const TEAMS: [&str; 3] = ["shop", GUARDED, "platform"];

/// The namespace whose new pods need the webhook.
const GUARDED: &str = "payments";

pub struct Workload {
    pub replicas: usize,
    /// How many ready pods it needs.
    pub needs: usize,
    pub can_surge: bool,
}

pub struct Company {
    pub workloads: BTreeMap<String, Workload>,
    pub guard: Guard,
    _attacher: Attacher,
}

pub fn nodes_of(zone: &str) -> Vec<String> {
    let (_, count) = ZONES.into_iter().find(|(name, _)| *name == zone).unwrap();
    (0..count).map(|index| format!("{zone}-{index}")).collect()
}

struct Builder<'a> {
    api: &'a Api,
    nodes: &'a Nodes,
    workloads: BTreeMap<String, Workload>,
}

impl Builder<'_> {
    /// Cordons the other zones, so that both clusters have the same pods in each.
    fn open_only(&self, zones: &str) {
        for (zone, _) in ZONES {
            let is_closed = !zones.contains(zone);
            for name in nodes_of(zone) {
                self.api.patch(
                    &nodes::path(&name),
                    &format!("spec: {{unschedulable: {is_closed}}}"),
                );
            }
            for name in nodes_of(zone) {
                until_eq(|| self.nodes.taints(&name).len(), usize::from(is_closed));
            }
        }
    }

    fn launch(&mut self, kind: &str, namespace: &str, name: &str, replicas: usize, spec: &str) {
        let fields = format!("spec: {{{}, {spec}}}", asking("600m"));
        self.api
            .create(&workload(kind, namespace, name, replicas, &fields));
        self.api.running(namespace, name, replicas);
        let workload = Workload {
            replicas,
            needs: 1,
            can_surge: kind == "Deployment" && !spec.contains("volumes"),
        };
        self.workloads.insert(name.into(), workload);
    }

    /// Deployments, which the teams own in turn.
    fn launch_many(
        &mut self,
        prefix: &str,
        count: usize,
        replicas: usize,
        spec: impl Fn(&str) -> String,
    ) {
        for (index, team) in TEAMS.iter().cycle().take(count).enumerate() {
            let name = format!("{prefix}-{index}");
            self.launch("Deployment", team, &name, replicas, &spec(&name));
        }
    }

    /// Its volume can attach in any zone, to one node at a time.
    fn launch_database(&mut self, kind: &str, name: &str) {
        self.api.apply(&disk("data", name, ""));
        self.launch(kind, "data", name, 1, &mounting(&format!("disk-{name}")));
    }
}

impl Company {
    pub fn build(api: &Api, nodes: &Nodes, machines: &Machines) -> Self {
        let attacher = Attacher::start(api);
        for (zone, _) in ZONES {
            for name in nodes_of(zone) {
                let address = addressed(machines.address(&name));
                let fields = format!(
                    "metadata: {{labels: {{kubernetes.io/os: linux, {ZONE}: {zone}}}, annotations: {{{MANAGED}}}}}, \
                     status: {{allocatable: {{cpu: '4'}}, {address}}}"
                );
                nodes.join(&name, &fields);
            }
        }
        for namespace in TEAMS.iter().chain(&["data"]) {
            api.namespace(namespace, "labels: null");
        }
        let plain = |_: &str| String::new();
        let mut builder = Builder {
            api,
            nodes,
            workloads: BTreeMap::new(),
        };

        builder.open_only("a");
        builder.launch_many("single-a", 9, 1, plain);
        builder.launch_many("bunched-a", 7, 3, plain);
        builder.launch_database("StatefulSet", "postgres");
        builder.launch_database("StatefulSet", "mysql");
        builder.launch_database("Deployment", "wiki");
        builder.launch(
            "Deployment",
            "platform",
            "agent",
            1,
            "tolerations: [{operator: Exists, effect: NoExecute}]",
        );
        builder.launch("Deployment", "platform", guard::APP, 2, "");
        builder.launch("StatefulSet", "data", "zookeeper", 2, "");
        for zone in ["b", "c"] {
            builder.open_only(zone);
            builder.launch_many(&format!("single-{zone}"), 5, 1, plain);
            builder.launch_many(&format!("bunched-{zone}"), 2, 3, plain);
            builder.launch_database("StatefulSet", &format!("redis-{zone}"));
        }
        api.patch(
            "/apis/apps/v1/namespaces/data/statefulsets/zookeeper",
            "{metadata: {annotations: {berth.dev/min-ready: majority}}, spec: {replicas: 3}}",
        );
        api.running("data", "zookeeper", 3);
        let quorum = builder.workloads.get_mut("zookeeper").unwrap();
        (quorum.replicas, quorum.needs) = (3, 2);
        builder.open_only("abc");
        builder.launch_many("hard-spread", 6, 3, |name| spread(name, ZONE, ""));
        builder.launch_many("apart", 6, 2, |name| apart(name, ZONE));
        Self {
            workloads: builder.workloads,
            guard: Guard::start(api, "platform", GUARDED),
            _attacher: attacher,
        }
    }
}
