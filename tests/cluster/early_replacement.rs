//! The job `early-replacement`, on three zones of two nodes whose probes can be dropped.

use std::time::{Duration, Instant};

use jiff::Timestamp;

use crate::fixture::Cluster;
use crate::harness::Suite;
use crate::support::api::condition;
use crate::support::controller::Controller;
use crate::support::machines::{Machines, addressed};
use crate::support::objects::*;
use crate::support::plane::Plane;
use crate::support::relay::Relay;
use crate::support::*;

const NODES: [&str; 6] = ["a0", "a1", "b0", "b1", "c0", "c1"];
const ZONE: &str = "topology.kubernetes.io/zone";
const ON: &str = "controller: {enabled: true, jobs: {drain: false, sync: false, reserve: false, forecast: false, earlyReplacement: true}}";
const POLICY: &str = "/apis/berth.dev/v1/berthpolicies/early";
const COST: &str = "controller.kubernetes.io/pod-deletion-cost";

pub fn register(suite: &mut Suite) {
    suite.standalone(a_zone_dies_with_the_leader_and_returns_with_all_its_pods);
    suite.standalone(an_old_version_goes_and_a_job_that_is_off_leaves_nothing);
    suite.standalone(late_leases_or_most_nodes_at_once_bring_no_write);
    suite.standalone(with_no_probe_and_no_taint_it_goes_by_kubernetes_mark);
}

struct Site {
    machines: Machines,
    cluster: Cluster,
}

impl std::ops::Deref for Site {
    type Target = Cluster;

    fn deref(&self) -> &Cluster {
        &self.cluster
    }
}

impl Site {
    /// Berth's own pods are in zone b.
    fn start(grace: u32, has_addresses: bool) -> Self {
        let cluster = Cluster::on(
            Plane::start("").with_controllers(grace),
            16,
            &format!("{ON}, nodeSelector: {{{ZONE}: b}}"),
        );
        let machines = Machines::new(&cluster.net);
        for name in NODES {
            let address = if has_addresses {
                addressed(machines.address(name))
            } else {
                String::new()
            };
            let labels = format!("{ZONE}: {}, kubernetes.io/os: linux", &name[..1]);
            cluster.nodes.add(&[name], &format!("metadata: {{labels: {{{labels}}}}}, status: {{allocatable: {{cpu: '8'}}, {address}}}"));
        }
        cluster.api.namespace("apps", "");
        cluster
            .api
            .enact(&policy("early", "defaults: {replaceAfterSeconds: 15}"));
        Self { machines, cluster }
    }

    /// Its pods start on `node`, and their replacements may go anywhere. `fields` are the Deployment's.
    fn launch_on(
        &self,
        node: &str,
        app: &str,
        count: usize,
        template: &str,
        fields: &str,
    ) -> Vec<Value> {
        let preferred = format!(
            "spec: {{affinity: {{nodeAffinity: {{preferredDuringSchedulingIgnoredDuringExecution: [{{weight: 100, preference: {{matchExpressions: [{{key: kubernetes.io/hostname, operator: In, values: [{node}]}}]}}}}]}}}}}}"
        );
        let deployment = merged(
            workload("Deployment", "apps", app, count, template),
            &format!("spec: {{template: {{{preferred}}}}}"),
        );
        self.api.create(&merged(deployment, fields));
        let pods = self.api.running("apps", app, count);
        assert!(each(&pods, "/spec/nodeName").contains(&node.into()));
        pods
    }

    fn await_probes(&self, controller: &Controller) {
        until_eq(
            || controller.metric("berth_nodes_answering"),
            NODES.len() as f64,
        );
    }

    /// Each pod of `app` as `zone owner Ready`, sorted.
    fn shape(&self, app: &str) -> Vec<String> {
        let brief = |pod: &Value| {
            let state = if pod["metadata"]["deletionTimestamp"].is_string() {
                json!("Terminating")
            } else {
                condition(pod, "Ready")["status"].take()
            };
            let zone = match text(&pod["spec"]["nodeName"]).starts_with('a') {
                true => "a",
                false => "other",
            };
            format!(
                "{zone} {} {}",
                text(&pod["metadata"]["ownerReferences"][0]["kind"]),
                text(&state)
            )
        };
        let mut shape = Vec::from_iter(self.api.pods_of("apps", app).iter().map(brief));
        shape.sort();
        shape
    }

    fn tainted(&self) -> Vec<&str> {
        let is_tainted = |name: &&str| {
            self.nodes
                .taints(name)
                .iter()
                .any(|taint| taint.ends_with("/berth-silent:NoSchedule"))
        };
        NODES.into_iter().filter(is_tainted).collect()
    }

    fn await_events(&self, reason: &str, count: usize) -> Vec<Value> {
        until(
            || {
                self.api
                    .list(&format!("/api/v1/events?fieldSelector=reason%3D{reason}"))
            },
            |events| events.len() >= count,
        )
    }

    fn await_only(&self, pods: &[Value]) {
        let all = || self.api.list(&api::pods("apps"));
        let is_left = |pod: &Value| pod["metadata"]["annotations"]["berth.dev/surged"].is_string();
        until(all, |now| {
            each(now, "/metadata/uid") == each(pods, "/metadata/uid") && !now.iter().any(is_left)
        });
        assert_eq!(self.tainted(), [""; 0]);
    }
}

const REPLACED: [&str; 2] = ["a Deployment False", "other ReplicaSet True"];

fn a_zone_dies_with_the_leader_and_returns_with_all_its_pods() {
    let site = Site::start(600, true);
    let jobs = || condition(&site.api.get(POLICY), "JobsRunning")["reason"].take();
    until_eq(jobs, "NoController");
    site.berth("doctor -n apps")
        .expect(1, &["no controller runs early-replacement"]);
    for action in [
        "create pods -n apps",
        "patch berthpools/x --subresource status",
        "patch deployments -n apps",
    ] {
        assert!(!site.account_may("berth-controller", action), "{action}");
    }
    let (leader, standby) = (site.controller("").leading(), site.another_controller(""));
    until_eq(jobs, "Running");
    site.await_probes(&standby);
    until(
        || site.berth("doctor -n apps").stdout,
        |said| said.contains("6 of 6 live nodes answer"),
    );

    let costly = format!("metadata: {{annotations: {{{COST}: '5'}}}}");
    site.launch_on("a0", "web", 1, &costly, "");
    site.launch_on("a1", "many", 4, "", "");
    site.launch_on(
        "a0",
        "pair",
        2,
        &format!("spec: {{{}}}", apart("pair", ZONE)),
        "spec: {strategy: {type: Recreate}}",
    );
    site.launch_on(
        "a0",
        "anywhere",
        1,
        "spec: {tolerations: [{operator: Exists}]}",
        "",
    );
    site.launch_on(
        "a1",
        "skipping",
        1,
        "metadata: {annotations: {berth.dev/skip: surge}}",
        "",
    );
    site.api
        .apply(&budget("apps", "many", "many", "maxUnavailable: 1"));
    let before = site.api.list(&api::pods("apps"));
    let forecast = site.berth("forecast --zone a -n apps -o json").ok().json();

    let failed = Timestamp::now();
    for name in ["a0", "a1"] {
        site.machines.cut_off(&site.nodes, name);
    }
    drop(leader);
    until_eq(|| site.shape("web"), REPLACED);
    until_eq(|| site.shape("many"), REPLACED.map(|pod| [pod; 4]).concat());
    until_eq(
        || site.shape("pair"),
        ["a ReplicaSet False", "other ReplicaSet True"],
    );
    for app in ["anywhere", "skipping"] {
        assert_eq!(site.shape(app), ["a ReplicaSet True"]);
    }
    assert_eq!(site.tainted(), ["a0", "a1"]);
    for row in items(&forecast["failures"][0]["workloads"]) {
        let app = text(&row["name"]);
        assert_eq!(
            row["replacedEarly"] == true,
            ["web", "many"].contains(&app),
            "{row}"
        );
        let new = site
            .api
            .pods_of("apps", app)
            .into_iter()
            .filter_map(|pod| outage::bound_after(&pod, failed));
        let first = new.filter(|seconds| *seconds > 0).min();
        assert!(
            first.is_none_or(|first| outage::holds(&row["seconds"], first)),
            "{first:?} {row}"
        );
    }
    site.berth("status -n apps").expect(
        0,
        &[
            "2 nodes tainted as silent (a0, a1)",
            "Down now: Deployment apps/anywhere",
            "went silent",
        ],
    );
    let now = site.berth("forecast --now -o json").json();
    let rows = items(&now["failures"][0]["workloads"]);
    assert_eq!(each(rows, "/name"), ["anywhere", "pair", "skipping"]);
    site.await_events("NodeSilent", 2);
    site.await_events("ReplacedEarly", 5);
    assert_has(
        &json!(site.await_events("NotReplacedEarly", 2)).to_string(),
        &["Recreate", "the same node"],
    );
    assert_eq!(standby.metric("berth_pods_replaced_early_total"), 5.0);

    let returned = Instant::now();
    for name in ["a0", "a1"] {
        site.machines.reconnect(&site.nodes, name);
    }
    site.await_only(&before);
    assert!(returned.elapsed() >= Duration::from_secs(30));
    let hashes = |pods: &[Value]| each(pods, "/metadata/labels/pod-template-hash");
    assert_eq!(hashes(&site.api.list(&api::pods("apps"))), hashes(&before));
    assert_eq!(
        site.api.running("apps", "web", 1)[0]["metadata"]["annotations"][COST],
        "5"
    );
    assert_eq!(site.shape("many"), ["a ReplicaSet True"; 4]);
    site.await_events("GivenBack", 5);
}

fn an_old_version_goes_and_a_job_that_is_off_leaves_nothing() {
    let site = Site::start(600, true);
    let controller = site.controller("").leading();
    site.await_probes(&controller);
    let kept = site.launch_on("a0", "kept", 1, "", "");
    for app in ["rolled", "stopped"] {
        site.launch_on("a0", app, 1, "", "");
    }
    site.api
        .apply(&budget("apps", "stopped", "stopped", "minAvailable: 1"));
    site.kubectl("cordon a1", "").ok();
    site.machines.cut_off(&site.nodes, "a0");
    for app in ["kept", "rolled", "stopped"] {
        until_eq(|| site.shape(app), REPLACED);
    }
    site.kubectl("rollout restart deployment rolled -n apps", "")
        .ok();
    site.kubectl("scale deployment stopped -n apps --replicas 0", "")
        .ok();
    until_eq(
        || site.shape("rolled"),
        ["a Deployment Terminating", REPLACED[1]],
    );
    until_eq(|| site.shape("stopped"), ["a Deployment Terminating"]);

    controller.stop();
    site.install_chart(&format!(
        "controller: {{enabled: true}}, nodeSelector: {{{ZONE}: b}}"
    ));
    site.machines.reconnect(&site.nodes, "a0");
    until(
        || site.berth("doctor -n apps").stdout,
        |said| said.contains("its taint is still on a0") && said.contains("it is surged"),
    );
    let _controller = site.controller("").leading();
    site.await_only(&[kept, site.api.running("apps", "rolled", 1)].concat());
}

fn late_leases_or_most_nodes_at_once_bring_no_write() {
    let site = Site::start(600, true);
    let relay = Relay::start(&site, "controller");
    let controller = site.controller(&relay.flag).leading();
    site.await_probes(&controller);
    site.launch_on("a0", "web", 1, "", "");
    until(
        || site.berth("doctor -n apps").stdout,
        |said| said.contains("6 of 6 live nodes answer"),
    );
    let quiet = Instant::now();
    // That nothing happens shows only once the job's time to act is over.
    let let_it_act = || std::thread::sleep(Duration::from_secs(19));
    for name in ["a0", "b1"] {
        site.nodes.silence(name);
    }
    let_it_act();
    assert_eq!(controller.metric("berth_early_replacement_braked"), 0.0);
    for name in ["a0", "a1", "c0", "c1"] {
        site.machines.cut_off(&site.nodes, name);
    }
    site.nodes.revive("b1");
    let_it_act();
    assert_eq!(controller.metric("berth_early_replacement_braked"), 1.0);
    assert_eq!(relay.writes(quiet), [""; 0]);
}

fn with_no_probe_and_no_taint_it_goes_by_kubernetes_mark() {
    let site = Site::start(18, false);
    site.api.apply(
        "{apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingAdmissionPolicy, metadata: {name: platform}, spec: {\
         matchConstraints: {resourceRules: [{apiGroups: [''], apiVersions: [v1], resources: [nodes], operations: [UPDATE]}]}, \
         validations: [{expression: \"!request.userInfo.username.endsWith('berth-controller')\", message: nodes are managed}]}}\n---\n\
         {apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingAdmissionPolicyBinding, metadata: {name: platform}, spec: {policyName: platform, validationActions: [Deny]}}",
    );
    let _controller = site.controller("").leading();
    site.launch_on("a0", "web", 1, "", "");
    until(
        || site.berth("doctor -n apps").stdout,
        |said| said.contains("0 of 6 live nodes answer"),
    );
    site.kubectl("cordon a1", "").ok();
    site.nodes.silence("a0");
    until_eq(|| site.shape("web"), REPLACED);
    assert_eq!(site.tainted(), [""; 0]);
    assert_has(
        text(&site.await_events("TaintRefused", 1)[0]["message"]),
        &["nodes are managed"],
    );
}
