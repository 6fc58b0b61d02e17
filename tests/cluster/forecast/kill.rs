//! One failure, forecast and then carried out.

use std::time::Duration;

use jiff::Timestamp;

use super::*;

pub const GRACE: u32 = 8;
pub const RATE: f64 = 0.25;

pub fn forecast(cluster: &Cluster, flags: &str) -> Value {
    let settings = format!(
        "--node-monitor-grace-period {GRACE}s --node-monitor-period 1s --node-eviction-rate {RATE} --kube-api-qps 500"
    );
    let all = cluster
        .berth(&format!("forecast {flags} {settings} -o json"))
        .ok()
        .json();
    all["failures"][0].clone()
}

pub struct Kill<'c> {
    cluster: &'c Cluster,
    failure: Value,
    before: Vec<String>,
    at: Timestamp,
}

impl<'c> Kill<'c> {
    pub fn begin(cluster: &'c Cluster, flags: &str) -> Self {
        let failure = forecast(cluster, flags);
        let before = each(&cluster.api.list("/api/v1/pods"), "/metadata/uid");
        for node in items(&failure["nodes"]) {
            cluster.nodes.silence(text(node));
        }
        Self {
            cluster,
            failure,
            before,
            at: Timestamp::now(),
        }
    }

    pub fn fence_after(&self, seconds: u32) {
        until(|| self.elapsed(), |elapsed| *elapsed >= seconds.into());
        let nodes = Vec::from_iter(items(&self.failure["nodes"]).iter().map(text)).join(" ");
        let taint = format!("taint node {nodes} node.kubernetes.io/out-of-service=test:NoExecute");
        until(
            || self.cluster.kubectl(&format!("{taint} --overwrite"), ""),
            |ran| ran.code == 0,
        );
    }

    pub fn workloads(&self) -> &[Value] {
        items(&self.failure["workloads"])
    }

    #[track_caller]
    pub fn of(&self, name: &str) -> &Value {
        let found = self
            .workloads()
            .iter()
            .find(|workload| workload["name"] == name);
        found.unwrap_or_else(|| panic!("no {name} in {}", self.failure))
    }

    pub fn has_node(&self, name: &Value) -> bool {
        items(&self.failure["nodes"]).contains(name)
    }

    fn elapsed(&self) -> f64 {
        Timestamp::now().duration_since(self.at).as_secs_f64()
    }

    pub fn is_new(&self, pod: &Value) -> bool {
        !self.before.iter().any(|uid| pod["metadata"]["uid"] == *uid)
    }

    /// Its pods that were made since the failure.
    pub fn new_pods(&self, workload: &Value) -> Vec<Value> {
        let mut pods = self
            .cluster
            .api
            .pods_of(text(&workload["namespace"]), text(&workload["name"]));
        pods.retain(|pod| self.is_new(pod));
        pods
    }

    /// When each new pod got a live node, in whole seconds since the failure.
    pub fn times(&self, workload: &Value) -> Vec<i64> {
        let mut times = Vec::new();
        for pod in self.new_pods(workload) {
            if !self.has_node(&pod["spec"]["nodeName"]) {
                times.extend(outage::bound_after(&pod, self.at));
            }
        }
        times.sort_unstable();
        times
    }

    /// How the real cluster differs from the forecast, once it has had its time.
    pub fn misses(&self) -> Vec<String> {
        let latest = self
            .workloads()
            .iter()
            .filter_map(|workload| workload["seconds"]["max"].as_f64());
        // The range is for a first replacement, and the last node's taint may come a while later.
        let patience = latest.fold(0.0, f64::max) + 20.0;
        loop {
            let misses: Vec<String> = self
                .workloads()
                .iter()
                .filter_map(|workload| self.miss(workload))
                .collect();
            if misses.is_empty() || self.elapsed() > patience {
                return misses;
            }
            std::thread::sleep(Duration::from_millis(500));
        }
    }

    fn miss(&self, workload: &Value) -> Option<String> {
        let times = self.times(workload);
        let promised = workload["podsReplaced"].as_u64().unwrap() as usize;
        let range = &workload["seconds"];
        // Such a Deployment's pod is bound after its wait, and only its disk waits for the fence.
        let is_bound_early =
            workload["kind"] == "Deployment" && text(&workload["cause"]).contains("been fenced");
        let earliest = range["min"].as_i64().filter(|_| is_bound_early);
        let is_in_time = range.is_null()
            || times
                .first()
                .is_none_or(|first| outage::holds(range, earliest.unwrap_or(0).max(*first)));
        (times.len() < promised || !is_in_time).then(|| {
            let said = each(&self.new_pods(workload), "/status/conditions/0/message");
            format!("{workload} took {times:?}; the scheduler says {said:?}")
        })
    }

    /// Waits for the sign that it is stuck in the way that was forecast.
    #[track_caller]
    pub fn assert_stuck(&self, name: &str, outcome: &str) {
        let workload = self.of(name);
        assert_eq!(workload["outcome"], outcome, "{workload}");
        let namespace = text(&workload["namespace"]);
        let is_leaving = |pod: &Value| pod["metadata"]["deletionTimestamp"].is_string();
        let pods = || self.cluster.api.pods_of(namespace, name);
        match outcome {
            "noRoom" | "noNode" => {
                let pending = self.cluster.api.unschedulable(namespace, name);
                let said = api::condition(&pending, "PodScheduled")["message"].to_string();
                assert!(
                    outcome == "noNode" || said.contains("Insufficient"),
                    "{name}: {said}"
                );
            }
            "neverEvicted" => assert!(pods().iter().all(|pod| !is_leaving(pod)), "{name}"),
            _ => drop(until(pods, |pods| pods.iter().any(is_leaving))),
        }
        assert_eq!(
            self.times(workload).len(),
            workload["podsReplaced"],
            "{workload}"
        );
    }
}
