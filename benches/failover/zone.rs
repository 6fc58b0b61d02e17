//! A zone of 40 nodes dies with 300 pods. The clusters are set up together, and fail in turn.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, Mutex};
use std::thread::sleep;
use std::time::{Duration, Instant};

use super::drop_packets;
use crate::support::controller::Controller;
use crate::support::objects::*;
use crate::support::relay::Relay;
use crate::support::*;
use crate::zones::{ZONE_SIZE, Zones};
use crate::{figure, quantile, target};

const EARLY: &str = "controller: {enabled: true, jobs: {earlyReplacement: true}}, policies: {default: {defaults: {notReadySeconds: 300, unreachableSeconds: 300, replaceAfterSeconds: 15}}}";
const FAST: &str = "controller: {enabled: true, jobs: {fastEviction: true}}, policies: {default: {defaults: {unreachableSeconds: 20}}}";
const NO_WAIT: &str = "policies: {default: {defaults: {unreachableSeconds: 0}}}";
const TUNED: &str =
    "--node-monitor-grace-period=20s --node-monitor-period=2s --node-eviction-rate=50";
const AWAY: Duration = Duration::from_secs(90);

struct Run {
    controller: Option<(Controller, Relay)>,
    zones: Zones,
    pods: Vec<Value>,
}

/// When each thing was first seen.
type Seen = Arc<Mutex<BTreeMap<String, Instant>>>;

/// Each has the controller manager's flags, and the chart's values.
fn start<const N: usize>(set_ups: [(&str, &str); N], sizes: &[usize], is_spread: bool) -> [Run; N] {
    let one = |index: usize| {
        let (flags, values) = set_ups[index];
        let zones = Zones::start(
            flags,
            values,
            Some(3 * index + if is_spread { 100 } else { 0 }),
        );
        zones.cluster.api.namespace("apps", "");
        zones.populate(sizes, is_spread);
        let controller = values.contains("controller").then(|| {
            let relay = Relay::start(&zones.cluster, "controller");
            (zones.cluster.controller(&relay.flag).leading(), relay)
        });
        if let (Some((controller, _)), EARLY) = (&controller, values) {
            until_eq(
                || controller.metric("berth_nodes_answering"),
                3.0 * ZONE_SIZE as f64,
            );
            until_eq(
                || {
                    json!(zones.cluster.api.list(&api::pods("berth")))
                        .to_string()
                        .matches(r#""berth.dev/probes""#)
                        .count()
                },
                2,
            );
        }
        Run {
            pods: zones.cluster.api.list(&api::pods("apps")),
            controller,
            zones,
        }
    };
    std::thread::scope(|scope| {
        std::array::from_fn(|index| scope.spawn(move || one(index))).map(|run| run.join().unwrap())
    })
}

impl Run {
    fn network(&self) -> String {
        format!("10.77.{}.0/24", self.zones.subnet.unwrap())
    }

    fn kill_zone(&self) -> Instant {
        drop_packets("-A", &self.network());
        Zones::names("a")
            .iter()
            .for_each(|node| self.zones.nodes.silence(node));
        Instant::now()
    }

    /// Kills the zone. Returns when that was, and the seconds until each of `count` things was seen.
    fn time(
        &self,
        path: &'static str,
        count: usize,
        see: fn(&mut BTreeMap<String, Instant>, &str, &Value),
    ) -> (Instant, BTreeMap<String, f64>) {
        let seen = Seen::default();
        self.zones.cluster.api.follow(path, &seen, see);
        let died = self.kill_zone();
        while seen.lock().unwrap().len() < count {
            assert!(died.elapsed() < Duration::from_secs(600));
            sleep(Duration::from_millis(500));
        }
        let seen = seen.lock().unwrap();
        (
            died,
            seen.iter()
                .map(|(name, at)| (name.clone(), (*at - died).as_secs_f64()))
                .collect(),
        )
    }

    /// Until each workload has a pod bound again.
    fn time_workloads(&self, name: &str, count: usize) -> (Instant, BTreeMap<String, f64>) {
        let (died, seconds) = self.time("/api/v1/namespaces/apps/pods", count, |seen, _, pod| {
            if pod["spec"]["nodeName"]
                .as_str()
                .is_some_and(|node| !node.starts_with('a'))
            {
                seen.entry(text(&pod["metadata"]["labels"]["app"]).into())
                    .or_insert_with(Instant::now);
            }
        });
        let all = Vec::from_iter(seconds.values().copied());
        let [first, median, last] = [0.0, 0.5, 1.0].map(|share| quantile(&all, share));
        figure(
            name,
            format!(
                "{first:.0} to {last:.0} s, median {median:.0} s, sum {:.0} s",
                all.iter().sum::<f64>()
            ),
        );
        (died, seconds)
    }

    fn return_at(&self, time: Instant) {
        let (api, uids) = (&self.zones.cluster.api, |pods: &[Value]| {
            BTreeSet::from_iter(each(pods, "/metadata/uid"))
        });
        sleep(time.saturating_duration_since(Instant::now()));
        let mut on_dead_nodes = api.list(&api::pods("apps"));
        on_dead_nodes.retain(|pod| text(&pod["spec"]["nodeName"]).starts_with('a'));
        target(
            "Replacements bound to a dead node",
            (&uids(&on_dead_nodes) - &uids(&self.pods)).len() as f64,
            0.0,
        );

        drop_packets("-D", &self.network());
        Zones::names("a")
            .iter()
            .for_each(|node| self.zones.nodes.report_ready(node));
        // Kubernetes has set them unready too.
        for pod in &self.pods {
            nodes::run(api, pod, "True");
        }
        let returned = Instant::now();
        let left = || {
            let (pods, nodes) = (api.list(&api::pods("apps")), api.list("/api/v1/nodes"));
            let has_mark = |object: &&Value| {
                object["metadata"]["annotations"]["berth.dev/surged"].is_string()
                    || object["spec"]["taints"]
                        .to_string()
                        .contains("berth-silent")
            };
            pods.len().saturating_sub(self.pods.len())
                + pods.iter().chain(&nodes).filter(has_mark).count()
        };
        while left() > 0 && returned.elapsed() < Duration::from_secs(240) {
            sleep(Duration::from_secs(3));
        }
        figure(
            "From the return until all is as it was",
            format!("{:.0?}", returned.elapsed()),
        );
        target(
            "Pods lost, of 300, when the zone returns after 90 s",
            (&uids(&self.pods) - &uids(&api.list(&api::pods("apps")))).len() as f64,
            0.0,
        );
        target(
            "Spare pods, taints and annotations left",
            left() as f64,
            0.0,
        );
    }

    fn hang_a_third(&self) {
        let (relay, since) = (&self.controller.as_ref().unwrap().1, Instant::now());
        let hung = Vec::from_iter(
            ["a", "b", "c"]
                .into_iter()
                .flat_map(Zones::names)
                .step_by(3),
        );
        hung.iter().for_each(|node| self.zones.nodes.silence(node));
        sleep(Duration::from_secs(35));
        hung.iter().for_each(|node| self.zones.nodes.revive(node));
        sleep(Duration::from_secs(12));
        target(
            "Writes, when a third of the Leases hang for 35 s",
            relay.writes(since).len() as f64,
            0.0,
        );
    }
}

pub fn with_all_pods_in_it() {
    let sizes = [[1; 30].as_slice(), &[5; 54]].concat();
    let [early, tuned, fast] = start([("", EARLY), (TUNED, NO_WAIT), ("", FAST)], &sizes, false);
    let forecast = early
        .zones
        .cluster
        .berth("forecast --zone a -n apps -o json")
        .ok()
        .json();
    let sum = |seconds: &BTreeMap<String, f64>| seconds.values().sum::<f64>();
    let (died, ours) = early.time_workloads("early-replacement, with a 300 s wait", sizes.len());
    let rows = items(&forecast["failures"][0]["workloads"]);
    let outside = rows
        .iter()
        .filter(|row| !outage::holds(&row["seconds"], ours[text(&row["name"])].round() as i64));
    target(
        &format!("Workloads outside the forecast's {}", rows[0]["seconds"]),
        outside.count() as f64,
        0.0,
    );
    let slow = std::thread::scope(|scope| {
        // Its pods move only after a minute, when the first cluster's have.
        sleep(Duration::from_secs(10));
        let slow = scope.spawn(|| {
            fast.time_workloads("fast-eviction, with a 20 s wait", sizes.len())
                .1
        });
        early.return_at(died + AWAY);
        slow.join().unwrap()
    });
    drop((early, fast));
    let (_, peers) = tuned.time_workloads("A tuned control plane, with no wait", sizes.len());
    target(
        "The sum, over the tuned control plane's",
        sum(&ours) / sum(&peers),
        0.45,
    );
    target(
        "The sum, over fast-eviction's",
        sum(&ours) / sum(&slow),
        0.2,
    );
}

pub fn with_spread_pods() {
    let [early, alone] = start([("", EARLY), ("", "")], &[15; 60], true);
    for (run, index) in [&early, &alone]
        .into_iter()
        .flat_map(|run| (0..60).map(move |index| (run, index)))
    {
        run.zones.cluster.api.apply(&format!(
            "{{apiVersion: v1, kind: Service, metadata: {{name: app-{index}, namespace: apps}}, spec: {{selector: {{app: app-{index}}}, ports: [{{port: 80}}]}}}}"));
    }
    early.hang_a_third();
    let [ours, theirs] = [early, alone].map(|run| {
        let (_, seconds) = run.time(
            "/apis/discovery.k8s.io/v1/namespaces/apps/endpointslices",
            300,
            |seen, _, slice| {
                let is_out = |endpoint: &&Value| {
                    endpoint["conditions"]["ready"] == false
                        && text(&endpoint["nodeName"]).starts_with('a')
                };
                for endpoint in items(&slice["endpoints"]).iter().filter(is_out) {
                    seen.entry(text(&endpoint["targetRef"]["name"]).into())
                        .or_insert_with(Instant::now);
                }
            },
        );
        seconds.values().sum::<f64>() / seconds.len() as f64
    });
    figure(
        "Mean time until a dead pod is out of its EndpointSlice",
        format!("{ours:.0} s, and {theirs:.0} s with Kubernetes alone"),
    );
    target("The same, as a ratio", ours / theirs, 0.4);
}
