//! Kubernetes as early replacement meets it, in turns of a second: kubelets, the node controller,
//! Deployments, ReplicaSets and a scheduler.

use berth_admission::fixtures::{asking, map, merged, node_object, now, pod_of};
use berth_admission::model::taint::{SILENT, UNREACHABLE};
use jiff::{SignedDuration, Timestamp};
use proptest::prelude::RngExt;
use proptest::test_runner::TestRng;
use serde_json::{Value, json};

pub const COST: &str = "controller.kubernetes.io/pod-deletion-cost";
pub const OWN_COST: &str = "7";
const GRACE: i64 = 50;
const WAIT: i64 = 300;
const START_UP: i64 = 3;
const PODS_ON_A_NODE: usize = 4;

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Fault {
    #[default]
    None,
    /// It answers probes, and can't reach the API server.
    Hung,
    CutOff,
    /// Its pods are gone when it comes back.
    Off,
}

#[derive(Clone, Default, PartialEq)]
pub struct Machine {
    pub fault: Fault,
    pub renewed: i64,
    pub marked: Option<i64>,
    pub tainted: Option<i64>,
    pub is_cordoned: bool,
    /// Until then its kubelet reports nothing of its pods.
    reports_from: i64,
    has_rebooted: bool,
}

#[derive(Clone, PartialEq)]
pub struct App {
    pub name: &'static str,
    pub replicas: usize,
    pub min_ready: usize,
    pub strategy: &'static str,
    pub pod_spec: &'static str,
    /// What the ReplicaSet of each version wants.
    pub wanted: Vec<usize>,
}

#[derive(Clone, PartialEq)]
pub struct Pod {
    pub app: usize,
    pub version: usize,
    pub node: Option<usize>,
    pub bound: i64,
    pub is_ready: bool,
    pub is_terminating: bool,
    ready_from: i64,
    /// All that Berth's patches act on.
    pub metadata: Value,
}

impl Pod {
    pub fn is_detached(&self) -> bool {
        self.metadata["ownerReferences"][0]["kind"] == "Deployment"
    }
}

pub struct World {
    pub second: i64,
    pub machines: Vec<Machine>,
    pub apps: Vec<App>,
    pub pods: Vec<Pod>,
    pub dice: TestRng,
    made: usize,
}

pub fn time(second: i64) -> Timestamp {
    now() + SignedDuration::from_secs(second)
}

impl World {
    pub fn new(nodes: usize, apps: Vec<App>, dice: TestRng) -> Self {
        Self {
            second: 0,
            machines: vec![Machine::default(); nodes],
            apps,
            pods: Vec::new(),
            dice,
            made: 0,
        }
    }

    pub fn turn(&mut self) {
        self.second += 1;
        self.run_machines();
        for app in 0..self.apps.len() {
            self.roll(app);
            (0..self.apps[app].wanted.len()).for_each(|version| self.scale(app, version));
        }
        self.schedule();
    }

    pub fn mend(&mut self, node: usize) {
        let machine = &mut self.machines[node];
        machine.has_rebooted |= machine.fault == Fault::Off;
        if machine.fault != Fault::None {
            machine.renewed = self.second;
            machine.reports_from = self.second + if machine.has_rebooted { 20 } else { 5 };
        }
        machine.fault = Fault::None;
    }

    fn run_machines(&mut self) {
        let second = self.second;
        for (index, machine) in self.machines.iter_mut().enumerate() {
            let is_alive = machine.fault == Fault::None;
            if is_alive && (second + index as i64) % 10 == 0 {
                machine.renewed = second;
            }
            machine.marked =
                (second - machine.renewed > GRACE).then(|| machine.marked.unwrap_or(second));
            let reports = is_alive && second >= machine.reports_from;
            self.pods
                .retain(|pod| !(reports && pod.is_terminating && pod.node == Some(index)));
            for pod in self.pods.iter_mut().filter(|pod| pod.node == Some(index)) {
                if reports && machine.has_rebooted {
                    pod.ready_from = second + 15;
                }
                if reports {
                    pod.is_ready = second >= pod.ready_from;
                } else if let Some(marked) = machine.marked {
                    pod.is_ready = false;
                    pod.is_terminating |=
                        second - marked > WAIT && !self.apps[pod.app].pod_spec.contains("Exists");
                }
            }
            machine.has_rebooted &= !reports;
        }
    }

    fn members(&self, app: usize, version: usize) -> impl Iterator<Item = (usize, &Pod)> {
        let all = self.pods.iter().enumerate();
        all.filter(move |(_, pod)| {
            (pod.app, pod.version) == (app, version) && !pod.is_terminating && !pod.is_detached()
        })
    }

    fn roll(&mut self, index: usize) {
        let newest = self.apps[index].wanted.len() - 1;
        let available = self
            .members(index, newest)
            .filter(|(_, pod)| pod.is_ready)
            .count();
        let app = &mut self.apps[index];
        app.wanted[newest] = app.replicas;
        for old in &mut app.wanted[..newest] {
            *old = app.replicas.saturating_sub(available).min(*old);
        }
    }

    fn scale(&mut self, app: usize, version: usize) {
        let wanted = self.apps[app].wanted[version];
        let mut members = Vec::from_iter(self.members(app, version));
        let cost = |pod: &Pod| {
            pod.metadata["annotations"][COST]
                .as_str()
                .map_or(0, |cost| cost.parse().unwrap())
        };
        members.sort_by_key(|(_, pod)| (pod.node.is_some(), pod.is_ready, cost(pod), pod.bound));
        let members = Vec::from_iter(members.into_iter().map(|(index, _)| index));
        for index in &members[..members.len().saturating_sub(wanted)] {
            self.pods[*index].is_terminating = true;
        }
        self.pods
            .retain(|pod| pod.node.is_some() || !pod.is_terminating);
        for _ in members.len()..wanted {
            self.made += 1;
            let App { name, .. } = self.apps[app];
            let metadata = map(&format!(
                "name: p{0}, uid: p{0}, namespace: shop, creationTimestamp: '{1}', labels: {{app: {name}, pod-template-hash: v{version}}}, annotations: {{{COST}: '{OWN_COST}'}}, \
                 ownerReferences: [{{apiVersion: apps/v1, kind: ReplicaSet, name: {name}-v{version}, uid: {name}-v{version}, controller: true}}]",
                self.made,
                time(self.second)
            ));
            self.pods.push(Pod {
                app,
                version,
                node: None,
                bound: 0,
                is_ready: false,
                is_terminating: false,
                ready_from: 0,
                metadata,
            });
        }
    }

    /// The nodes that have room, and that take a pod with this spec.
    pub fn open_nodes(&self, pod_spec: &str) -> Vec<usize> {
        let is_open = |index: &usize| {
            let machine = &self.machines[*index];
            let repels =
                machine.is_cordoned || machine.marked.is_some() || machine.tainted.is_some();
            let pods = self.pods.iter().filter(|pod| {
                pod.node == Some(*index) && !(pod.is_terminating && machine.fault == Fault::None)
            });
            (!repels || pod_spec.contains("Exists")) && pods.count() < PODS_ON_A_NODE
        };
        (0..self.machines.len()).filter(is_open).collect()
    }

    fn schedule(&mut self) {
        for index in 0..self.pods.len() {
            if self.pods[index].node.is_some() {
                continue;
            }
            let open = self.open_nodes(self.apps[self.pods[index].app].pod_spec);
            if !open.is_empty() {
                let pod = &mut self.pods[index];
                pod.node = Some(open[self.dice.random_range(0..open.len())]);
                (pod.bound, pod.ready_from) = (self.second, self.second + START_UP);
            }
        }
    }

    pub fn node_json(&self, index: usize) -> Value {
        let machine = &self.machines[index];
        let mut node = node_object(
            &format!("n{index}"),
            "status: {addresses: [{type: InternalIP, address: 10.0.0.1}], daemonEndpoints: {kubeletEndpoint: {Port: 10250}}}",
        );
        let taint = |key: &str, at: i64| json!({"key": key, "effect": "NoSchedule", "timeAdded": time(at).to_string()});
        let taints = [
            (UNREACHABLE, machine.marked),
            (SILENT, machine.tainted),
            (
                "node.kubernetes.io/unschedulable",
                machine.is_cordoned.then_some(0),
            ),
        ];
        let taints = Vec::from_iter(
            taints
                .into_iter()
                .filter_map(|(key, at)| Some(taint(key, at?))),
        );
        node["spec"] = json!({"unschedulable": machine.is_cordoned, "taints": taints});
        if machine.marked.is_some() {
            node["status"]["conditions"][0]["status"] = "Unknown".into();
        }
        node
    }

    pub fn deployment_json(&self, app: usize) -> Value {
        let App {
            name,
            replicas,
            min_ready,
            strategy,
            ..
        } = &self.apps[app];
        map(&format!(
            "apiVersion: apps/v1, kind: Deployment, metadata: {{name: {name}, uid: {name}, namespace: shop, annotations: {{berth.dev/min-ready: '{min_ready}'}}}}, \
             spec: {{replicas: {replicas}, strategy: {{type: {strategy}}}, selector: {{}}, template: {{metadata: {{labels: {{app: {name}}}}}}}}}"
        ))
    }

    pub fn pod_json(&self, pod: &Pod) -> Value {
        let node = pod.node.map(|index| format!("n{index}"));
        let spec = format!("{}, {}", asking("1"), self.apps[pod.app].pod_spec);
        let mut json = merged(pod_of("app", "pod", "", &spec), "apiVersion: v1");
        json["spec"]["nodeName"] = json!(node);
        json["metadata"] = pod.metadata.clone();
        if pod.is_terminating {
            json["metadata"]["deletionTimestamp"] = now().to_string().into();
        }
        json["status"]["conditions"] = json!([
            {"type": "Ready", "status": if pod.is_ready { "True" } else { "False" }},
            {"type": "PodScheduled", "status": "True", "lastTransitionTime": time(pod.bound).to_string()},
        ]);
        json
    }
}
