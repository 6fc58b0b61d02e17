//! Node objects with no kubelet. To the real controllers and scheduler they are alive for as long as
//! their leases are renewed, their pods marked Ready, and their pods' deletions finished.

use std::collections::BTreeMap;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::sync::{Arc, Mutex, Weak};
use std::time::{Duration, Instant};

use super::api::{self, Api};
use super::objects::{brief, merged};
use super::{Value, json, text, until, volumes};

pub const LEASES: &str = "/apis/coordination.k8s.io/v1/namespaces/kube-node-lease/leases";
/// A pod's annotation: the seconds that it takes to get ready, or `never`.
pub const START: &str = "test.example.com/start";
/// A pod's annotation: the address that it gets, and so its Service's endpoint.
pub const ADDRESS: &str = "test.example.com/address";
const WORKERS: usize = 8;

/// The renewals of a period are spread over so many turns, as real kubelets' are.
const TURNS: u32 = 20;

/// Each live node, and how far its clock is behind.
type Alive = Mutex<BTreeMap<String, Duration>>;

pub struct Nodes {
    api: Api,
    /// The threads end when this is dropped.
    alive: Arc<Alive>,
}

pub fn path(name: &str) -> String {
    format!("/api/v1/nodes/{name}")
}

pub fn node(name: &str, fields: &str) -> Value {
    let room = json!({"cpu": "64", "memory": "256Gi", "pods": "250", "ephemeral-storage": "100Gi"});
    let now = format!("{:.0}", jiff::Timestamp::now());
    let ready = json!({"type": "Ready", "status": "True", "lastHeartbeatTime": now, "lastTransitionTime": now});
    let status = json!({"capacity": room, "allocatable": room, "conditions": [ready]});
    let metadata = json!({"name": name, "labels": {"kubernetes.io/hostname": name}});
    merged(
        json!({"apiVersion": "v1", "kind": "Node", "metadata": metadata, "status": status}),
        fields,
    )
}

impl Nodes {
    pub fn new(api: &Api, renewal: Duration) -> Self {
        let nodes = Self {
            api: api.clone(),
            alive: Arc::default(),
        };
        let (api, alive) = (nodes.api.clone(), Arc::downgrade(&nodes.alive));
        std::thread::spawn(move || renew_in_turns(&api, &alive, renewal));
        let (api, alive) = (nodes.api.clone(), Arc::downgrade(&nodes.alive));
        std::thread::spawn(move || follow_pods(&api, &alive));
        nodes
    }

    pub fn join(&self, name: &str, fields: &str) {
        self.join_with_slow_clock(name, fields, Duration::ZERO);
    }

    /// From the start, since Kubernetes takes a Lease that steps back for a silent one.
    pub fn join_with_slow_clock(&self, name: &str, fields: &str, lag: Duration) {
        self.set_clock_back(name, lag);
        renew(&self.api, name, lag);
        self.api.create(&node(name, fields));
    }

    /// Returns once pods can be scheduled there.
    pub fn add(&self, names: &[&str], fields: &str) {
        names.iter().for_each(|name| self.join(name, fields));
        for name in names {
            until(
                || self.taints(name),
                |taints| !taints.contains(&"not-ready:NoSchedule".into()),
            );
        }
    }

    pub fn silence(&self, name: &str) {
        self.alive.lock().unwrap().remove(name);
    }

    /// The pods that came to it while it was silent now start, or stop. Those that Berth took out of traffic return.
    pub fn revive(&self, name: &str) {
        self.set_clock_back(name, Duration::ZERO);
        for pod in self.api.list(&format!(
            "/api/v1/pods?fieldSelector=spec.nodeName%3D{name}"
        )) {
            tend(&self.api, &pod);
            if api::condition(&pod, "Ready")["reason"] == "NodeSilent" {
                run(&self.api, &pod, "True");
            }
        }
    }

    /// Revives a node that Kubernetes has marked, and reports it Ready.
    pub fn report_ready(&self, name: &str) {
        renew(&self.api, name, Duration::ZERO);
        let status = json!({"status": {"conditions": node(name, "")["status"]["conditions"]}});
        self.api
            .call("PATCH", &format!("{}/status", path(name)), &status)
            .json();
        self.revive(name);
    }

    fn set_clock_back(&self, name: &str, lag: Duration) {
        self.alive.lock().unwrap().insert(name.into(), lag);
    }

    pub fn silence_all(&self) {
        self.alive.lock().unwrap().clear();
    }

    pub fn taints(&self, name: &str) -> Vec<String> {
        brief(&self.api.get(&path(name))["spec"]["taints"])
    }

    pub fn is_cordoned(&self, name: &str) -> bool {
        self.api.get(&path(name))["spec"]["unschedulable"] == true
    }
}

fn renew_in_turns(api: &Api, alive: &Weak<Alive>, renewal: Duration) {
    let turn_of =
        |name: &str| BuildHasherDefault::<DefaultHasher>::new().hash_one(name) as u32 % TURNS;
    for turn in (0..TURNS).cycle() {
        let next = Instant::now() + renewal / TURNS;
        let Some(all) = alive.upgrade().map(|alive| alive.lock().unwrap().clone()) else {
            return;
        };
        for (name, lag) in all.iter().filter(|(name, _)| turn_of(name) == turn) {
            renew(api, name, *lag);
        }
        std::thread::sleep(next.saturating_duration_since(Instant::now()));
    }
}

fn renew(api: &Api, name: &str, lag: Duration) {
    let spec = json!({"holderIdentity": name, "leaseDurationSeconds": 40, "renewTime": format!("{:.6}", jiff::Timestamp::now() - lag)});
    let lease = json!({"apiVersion": "coordination.k8s.io/v1", "kind": "Lease", "metadata": {"name": name}, "spec": spec});
    let _ = api.try_call(
        "PATCH",
        &format!("{LEASES}/{name}?fieldManager=test"),
        &lease,
    );
}

fn follow_pods(api: &Api, alive: &Weak<Alive>) {
    let (sender, receiver) = std::sync::mpsc::channel::<Value>();
    let receiver = Arc::new(Mutex::new(receiver));
    for _ in 0..WORKERS {
        let (api, receiver) = (api.clone(), receiver.clone());
        std::thread::spawn(move || {
            std::iter::from_fn(|| receiver.lock().unwrap().recv().ok())
                .for_each(|pod| tend(&api, &pod))
        });
    }
    let is_ours = |pod: &Value| {
        alive.upgrade().is_some_and(|alive| {
            alive
                .lock()
                .unwrap()
                .contains_key(text(&pod["spec"]["nodeName"]))
        })
    };
    api.watch(
        "/api/v1/pods",
        || alive.strong_count() > 0,
        |kind, pod| {
            if kind != "DELETED" && is_ours(&pod) {
                let _ = sender.send(pod);
            }
        },
    );
}

fn tend(api: &Api, pod: &Value) {
    let (path, uid) = (api::path(pod), &pod["metadata"]["uid"]);
    if pod["metadata"]["deletionTimestamp"].is_string() {
        let _ = api.try_call(
            "DELETE",
            &path,
            &json!({"gracePeriodSeconds": 0, "preconditions": {"uid": uid}}),
        );
        volumes::unmount(api, pod);
    } else if pod["status"]["phase"] == "Pending" && volumes::has_disk(pod) {
        let (api, pod) = (api.clone(), pod.clone());
        std::thread::spawn(move || volumes::mount(&api, &pod).then(|| run(&api, &pod, "True")));
    } else if pod["status"]["phase"] == "Pending" {
        match text(&pod["metadata"]["annotations"][START]) {
            "" => run(api, pod, "True"),
            "never" => run(api, pod, "False"),
            seconds => {
                let (api, pod, delay) = (api.clone(), pod.clone(), seconds.parse().unwrap());
                run(&api, &pod, "False");
                std::thread::spawn(move || {
                    std::thread::sleep(Duration::from_secs(delay));
                    run(&api, &pod, "True");
                });
            }
        }
    }
}

/// Marks a pod as running, and Ready or not.
pub fn run(api: &Api, pod: &Value, ready: &str) {
    let now = format!("{:.0}", jiff::Timestamp::now());
    let mut conditions = vec![json!({"type": "Ready", "status": ready, "lastTransitionTime": now})];
    conditions.extend(Some(api::condition(pod, "PodScheduled")).filter(Value::is_object));
    let mut status = json!({"phase": "Running", "conditions": conditions});
    if let Some(address) = pod["metadata"]["annotations"][ADDRESS].as_str() {
        status["podIP"] = address.into();
    }
    if volumes::has_disk(pod) {
        // Without it, a Terminating pod would count as stopped, and lose its volume.
        status["containerStatuses"] = json!([{"name": "main", "image": "none", "imageID": "", "ready": true, "restartCount": 0, "state": {"running": {}}}]);
    }
    let _ = api.try_call(
        "PATCH",
        &format!("{}/status", api::path(pod)),
        &json!({"metadata": {"uid": pod["metadata"]["uid"]}, "status": status}),
    );
}
