//! Takes a forecast, silences those nodes, and compares what the real controllers and scheduler do.

mod failures;
mod fixes;
mod kill;
mod outcomes;
mod random;
mod reading;

use self::kill::{GRACE, RATE};
use crate::fixture::Cluster;
use crate::harness::Suite;
use crate::support::objects::*;
use crate::support::plane::Plane;
use crate::support::volumes::MANAGED;
use crate::support::*;

const ZONE: &str = "topology.kubernetes.io/zone";
const HOST: &str = "kubernetes.io/hostname";

pub fn register(suite: &mut Suite) {
    let start = || {
        Cluster::on(
            Plane::start("").with_paced_controllers(GRACE, RATE),
            GRACE,
            "",
        )
    };
    suite
        .shared_with_reset(start, Cluster::reset)
        .scenario(outcomes::each_outcome_of_a_node)
        .scenario(failures::a_zone_at_the_queues_pace)
        .scenario(failures::a_pool_that_stops_the_queue)
        .scenario(failures::an_autoscaler_and_the_charts_settings)
        .scenario(reading::a_workload_that_is_down_is_named_first)
        .scenario(reading::a_dump_gives_the_same_forecast);
    suite
        .shared_with_reset(start, Cluster::reset)
        .scenario(failures::deleted_nodes)
        .scenario(failures::a_relaxed_spread_lets_a_dead_zones_pod_be_replaced)
        .scenario(random::seeded_clusters);
    suite.shared(start).scenario(fixes::each_kind_of_fix_works);
    suite.standalone(reading::with_read_rights_and_no_berth);
}

/// A namespace whose pods wait 2 s.
fn namespace(cluster: &Cluster, name: &str) {
    cluster.api.namespace(name, "");
    let spec = format!("namespaces: [{name}], defaults: {{unreachableSeconds: 2}}");
    cluster.api.enact(&policy(name, &spec));
}

fn add_node(cluster: &Cluster, name: &str, cores: u32, labels: &str) {
    let fields = format!(
        "metadata: {{labels: {{{labels}}}, annotations: {{{MANAGED}}}}}, status: {{allocatable: {{cpu: '{cores}'}}}}"
    );
    cluster.nodes.add(&[name], &fields);
}

/// With one pod. `spec` is the pod's.
fn one(kind: &str, namespace: &str, name: &str, spec: &str) -> Value {
    workload(kind, namespace, name, 1, &format!("spec: {{{spec}}}"))
}

fn start_all(cluster: &Cluster, workloads: &[Value]) {
    for workload in workloads {
        cluster.api.create(workload);
    }
    for workload in workloads {
        let metadata = &workload["metadata"];
        let count = workload["spec"]["replicas"].as_u64().unwrap_or(1) as usize;
        cluster
            .api
            .running(text(&metadata["namespace"]), text(&metadata["name"]), count);
    }
}
