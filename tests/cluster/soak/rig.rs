//! The cluster of a soak: eight nodes in a pool that enrolls, three workers, and two replicas that
//! each reach the API server through a relay.

use std::sync::{Arc, Mutex, MutexGuard};
use std::time::{Duration, Instant};

use rustix::process::Signal;

use super::audit_log::AuditLog;
use super::witness::Witness;
use crate::support::controller::Controller;
use crate::support::machines::{Machines, addressed};
use crate::support::nodes::{Nodes, START};
use crate::support::objects::*;
use crate::support::plane::Plane;
use crate::support::process::{BERTH, Process};
use crate::support::relay::{Fault, Relay};
use crate::support::server::Server;
use crate::support::*;

/// A member that someone else has cordoned.
pub const HELD: &str = "member-0";
pub const NAMESPACE: &str = "apps";
pub const APPS: [(&str, usize); 4] = [("guarded", 3), ("single", 1), ("pooled", 2), ("large", 2)];
/// No drain may take these below their `min-ready`. Each has its kind, its replicas and that number.
pub const KEPT_UP: [(&str, &str, usize, usize); 3] = [
    ("quorum", "StatefulSet", 3, 2),
    ("pair", "Deployment", 2, 1),
    ("most", "Deployment", 4, 3),
];
/// For each command that evicts.
pub const NEVER_DOWN: &str = "--downtime Never --surge";
const GRACE: u32 = 20;
const WINDOW: Duration = Duration::from_secs(10);
/// In a window: so many at rest, and for each change that calls for writes, one to each node from each replica.
const WRITES_AT_REST: usize = 30;
const WRITES_FOR_A_CHANGE: usize = 24;
/// In a window, by the controller, besides watches and its Lease. A start lists some twenty kinds, a
/// sync reads each pod, and each step of a drain that acts reads afresh some twenty things.
const MOST_READS: usize = 500;
/// Of the whole cluster's pods: at a start, after a restart of the API server, and before a drain is called done.
const MOST_POD_LISTS: usize = 6;

pub struct Rig {
    pub replicas: [Option<Server>; 2],
    pub relays: [Relay; 2],
    pub controller: Option<Controller>,
    controllers_relay: Relay,
    pub nodes: Nodes,
    pub members: Vec<String>,
    pub machines: Machines,
    /// Every node that has been cut off. Each is only once.
    pub cut_off: Vec<String>,
    /// Makes names and values that were never used.
    pub serial: usize,
    pub changes: Vec<Instant>,
    program: String,
    witness: Arc<Mutex<Witness>>,
    pub plane: Plane,
    pub audit_log: AuditLog,
}

impl Rig {
    pub fn start() -> Self {
        let audit_log = AuditLog::create();
        let plane = Plane::start(&audit_log.api_server_flags()).with_controllers(GRACE);
        plane.install_chart(
            "enroll: {enabled: true}, timeoutSeconds: 1, controller: {enabled: true, jobs: {earlyReplacement: true}}",
        );
        let mut rig = Self {
            replicas: [None, None],
            controller: None,
            controllers_relay: Relay::start(&plane, "controller"),
            relays: [(); 2].map(|()| Relay::start(&plane, "berth")),
            nodes: Nodes::new(&plane.api, Duration::from_secs(2)),
            members: Vec::new(),
            machines: Machines::new(&plane.net),
            cut_off: Vec::new(),
            serial: 0,
            changes: Vec::new(),
            program: std::env::var("SOAK_PROGRAM").unwrap_or(BERTH.into()),
            witness: Arc::default(),
            plane,
            audit_log,
        };
        rig.populate();
        rig.plane
            .api
            .follow("/api/v1/nodes", &rig.witness, Witness::see_node);
        rig.plane.api.follow(
            "/api/v1/namespaces/apps/pods",
            &rig.witness,
            Witness::see_pod,
        );
        rig
    }

    fn populate(&mut self) {
        self.plane.api.namespace("probe", "");
        self.plane.api.namespace(NAMESPACE, "");
        self.heal();
        for replica in self.replicas.iter().flatten() {
            until(
                || replica.admin.get("/readyz").unwrap(),
                |reply| reply.code == 200,
            );
        }
        self.plane.await_webhook();
        for name in ["worker-0", "worker-1", "worker-2"] {
            self.nodes.add(&[name], &self.status_of(name));
        }
        for _ in 0..8 {
            self.add_member();
        }
        self.set_pool(&["NoSchedule"]);
        self.set_wait(120);
        let api = &self.plane.api;
        api.create(&workload(
            "DaemonSet",
            NAMESPACE,
            "network",
            1,
            "spec: {tolerations: [{key: pool, operator: Exists}]}",
        ));
        self.witness().daemons.insert("network".into());
        for (app, count) in APPS {
            let cpu = if app == "large" { "2" } else { "250m" };
            api.create(&workload(
                "Deployment",
                NAMESPACE,
                app,
                count,
                &format!("spec: {{{}}}", asking(cpu)),
            ));
            api.running(NAMESPACE, app, count);
        }
        for (app, kind, count, min_ready) in KEPT_UP {
            let fields = format!(
                "metadata: {{annotations: {{berth.dev/min-ready: '{min_ready}', {START}: '1'}}}}"
            );
            api.create(&workload(kind, NAMESPACE, app, count, &fields));
        }
        for (app, _, count, _) in KEPT_UP {
            api.running(NAMESPACE, app, count);
        }
        api.apply(&budget(NAMESPACE, "guarded", "guarded", "minAvailable: 2"));
    }

    pub fn witness(&self) -> MutexGuard<'_, Witness> {
        self.witness.lock().unwrap()
    }

    pub fn harm(&self) -> Vec<String> {
        let mut harm = Vec::from_iter(self.witness().harm.iter().cloned());
        // Nothing in the soak allows Berth to delete a pod.
        for deletion in self.audit_log.deletions() {
            if deletion.by == "berth" {
                harm.push(format!(
                    "Berth deleted {} without an eviction",
                    deletion.pod
                ));
            }
        }
        harm
    }

    fn status_of(&self, name: &str) -> String {
        format!(
            "status: {{allocatable: {{cpu: '3'}}, {}}}",
            addressed(self.machines.address(name))
        )
    }

    /// Ends the network faults of the nodes that are not dead.
    pub fn reconnect(&self) {
        let away = std::mem::take(&mut self.witness().away);
        for name in away {
            self.machines.reconnect(&self.nodes, &name);
            self.report_pods(&name);
        }
    }

    /// Kubernetes sets a marked node's pods unready.
    fn report_pods(&self, node: &str) {
        let api = &self.plane.api;
        for pod in api.list(&format!(
            "/api/v1/pods?fieldSelector=spec.nodeName%3D{node}"
        )) {
            nodes::run(api, &pod, "True");
        }
    }

    /// A kubelet puts right a status that was written after its return, or while it was only slow.
    pub fn report_as_kubelets_do(&self) {
        let (api, dead) = (&self.plane.api, self.witness().dead.clone());
        for node in api.list("/api/v1/nodes") {
            let name = text(&node["metadata"]["name"]);
            if !dead.contains(name) && api::condition(&node, "Ready")["status"] != "True" {
                eprintln!("{name} is alive, and was marked");
                self.nodes.report_ready(name);
                self.report_pods(name);
            }
        }
        for pod in api.list(&api::pods(NAMESPACE)) {
            let is_alive = !dead.contains(text(&pod["spec"]["nodeName"]));
            if is_alive && api::condition(&pod, "Ready")["reason"] == "NodeSilent" {
                eprintln!("{} is alive, and was out of traffic", api::path(&pod));
                nodes::run(api, &pod, "True");
            }
        }
    }

    pub fn add_member(&mut self) -> String {
        let name = format!("member-{}", self.serial);
        self.serial += 1;
        let fields = format!(
            "metadata: {{labels: {{group: members, own: label}}}}, {}, \
             spec: {{unschedulable: {}, taints: [{{key: own, effect: PreferNoSchedule}}]}}",
            self.status_of(&name),
            name == HELD
        );
        self.nodes.add(&[&name], &fields);
        self.members.push(name.clone());
        self.changes.push(Instant::now());
        name
    }

    /// Gives its taints a new value.
    pub fn set_pool(&mut self, effects: &[&str]) {
        self.serial += 1;
        let value = format!("v{}", self.serial);
        self.witness().wanted = effects
            .iter()
            .map(|effect| format!("pool={value}:{effect}"))
            .collect();
        let taints: Vec<String> = effects
            .iter()
            .map(|effect| format!("{{key: pool, value: {value}, effect: {effect}}}"))
            .collect();
        let spec = format!(
            "nodeSelector: {{pool: main}}, enroll: {{matchLabels: {{group: members}}}}, taints: [{}]",
            taints.join(", ")
        );
        self.plane.api.apply(&pool("main", &spec));
        self.changes.push(Instant::now());
    }

    /// The pool `retiring` is one worker.
    pub fn declare(&mut self, worker: usize, state: &str) {
        let spec = format!(
            "nodeSelector: {{kubernetes.io/hostname: worker-{worker}}}, state: {state}, drain: {{surge: true, downtime: Never, timeoutSeconds: 20}}"
        );
        self.plane.api.apply(&pool("retiring", &spec));
        self.changes.push(Instant::now());
    }

    pub fn set_wait(&self, seconds: usize) {
        let spec = format!(
            "defaults: {{unreachableSeconds: {seconds}, replaceAfterSeconds: 15}}, components: [{{name: pooled, pool: main}}]"
        );
        self.plane.api.apply(&policy("main", &spec));
    }

    pub fn command(&self, line: &str) -> Process {
        Process::start(
            &mut self.plane.command("admin", &self.program, line),
            self.plane.folder.path(),
        )
    }

    /// Ends every fault.
    pub fn heal(&mut self) {
        self.controller
            .get_or_insert_with(|| {
                self.plane.controller(&format!(
                    "--jobs drain,sync,early-replacement {}",
                    self.controllers_relay.flag
                ))
            })
            .process
            .signal(Signal::CONT);
        for (index, replica) in self.replicas.iter_mut().enumerate() {
            let relay = &self.relays[index];
            relay.set(Fault::None);
            let start = || {
                self.plane
                    .replica_of(&self.program, index == 0, &relay.flag)
            };
            replica
                .get_or_insert_with(start)
                .process
                .signal(Signal::CONT);
        }
    }

    fn writes(&self, since: Instant) -> usize {
        self.relays
            .iter()
            .map(|relay| relay.count(since, &["PATCH "]))
            .sum()
    }

    /// Returns those of the last window.
    pub fn check_the_rate_of_writes(&self) -> usize {
        let writes = self.writes(Instant::now() - WINDOW);
        let changes = self
            .changes
            .iter()
            .filter(|at| at.elapsed() < WINDOW + Duration::from_secs(5))
            .count();
        if writes > WRITES_AT_REST + WRITES_FOR_A_CHANGE * changes {
            self.witness().harm.insert(format!(
                "{writes} writes in {WINDOW:?}, for {changes} changes"
            ));
        }
        writes
    }

    /// Returns the controller's of the last window.
    pub fn check_the_rate_of_reads(&self) -> usize {
        let reads = self.controllers_relay.reads(Instant::now() - WINDOW);
        let is_of_all_pods = |line: &&String| {
            line.starts_with("GET /api/v1/pods?") && !line.contains("fieldSelector")
        };
        let lists = reads.iter().filter(is_of_all_pods).count();
        if reads.len() > MOST_READS || lists > MOST_POD_LISTS {
            let harm = format!(
                "{} reads in {WINDOW:?}, {lists} of them lists of all pods",
                reads.len()
            );
            self.witness().harm.insert(harm);
        }
        reads.len()
    }

    pub fn settle(&mut self) {
        self.heal();
        self.plane.await_webhook();
        self.declare(0, "Active");
        let annotated = |path| json!(self.plane.api.list(path)).to_string();
        until(
            || annotated("/api/v1/nodes").contains("berth.dev/held"),
            |is_held| !is_held,
        );
        // What is left of the other workloads may have nowhere to go, so this takes no such care.
        assert_eq!(self.harm(), [""; 0]);
        self.witness().is_downtime_allowed = true;
        for line in [
            "pool uncordon -l kubernetes.io/hostname --yes",
            "pool enroll main --yes --timeout 60s",
            "sync -A --yes",
        ] {
            let mut command = self.command(line);
            assert_eq!(command.exit_code(), Some(0), "{line}: {}", command.log());
        }
        let pool = || {
            api::condition(
                &self.plane.api.get("/apis/berth.dev/v1/berthpools/main"),
                "Enrolled",
            )
        };
        until(pool, |enrolled| enrolled["status"] == "True");
        let surged = || {
            self.report_as_kubelets_do();
            let pods = self.plane.api.list(&api::pods(NAMESPACE)).into_iter();
            let detached =
                pods.filter(|pod| pod["metadata"]["ownerReferences"][0]["kind"] == "Deployment");
            Vec::from_iter(detached.map(|pod| {
                let record = &pod["metadata"]["annotations"]["berth.dev/surged"];
                format!(
                    "{} on {}: {record}",
                    api::path(&pod),
                    pod["spec"]["nodeName"]
                )
            }))
        };
        until(surged, Vec::is_empty);
        until(
            || self.writes(Instant::now() - WINDOW),
            |writes| *writes == 0,
        );
        let relay = &self.controllers_relay;
        let calls = || {
            [
                relay.reads(Instant::now() - WINDOW),
                relay.writes(Instant::now() - WINDOW),
            ]
            .concat()
        };
        until(calls, Vec::is_empty);
    }
}
