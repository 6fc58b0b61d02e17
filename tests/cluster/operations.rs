//! The operations as a controller would call them: on a task of their own, with no terminal.

use std::sync::{Arc, Mutex};

use berth::cluster::{Cluster as Client, read};
use berth::doctor::checks::DoctorPlan;
use berth::drain::engine::{Drain, EvictionEvent};
use berth::pools::enroll::Enroll;
use berth::runner::control::{Control, RunError};
use berth::running_pods::sync::{SyncEvent, SyncOptions, SyncPlan};
use berth::snapshot::read_rules;
use berth_drain::EvictionOptions;
use tokio_util::sync::CancellationToken;

use crate::fixture::Cluster;
use crate::harness::Suite;
use crate::support::objects::*;
use crate::support::*;

pub fn register(suite: &mut Suite) {
    suite
        .shared_with_reset(
            || Cluster::start(Cluster::LONG_GRACE, ""),
            Cluster::reset_to_worker_and_infra,
        )
        .scenario(a_cancelled_drain_leaves_the_cordon_and_the_pod)
        .scenario(a_cancelled_sync_starts_no_more_writes)
        .scenario(an_enrollment_returns_its_outcome)
        .scenario(the_doctor_sends_each_check);
}

/// Spawning it is what shows that the run is `Send`.
fn on_a_task<T: Send + 'static, F>(cluster: &Cluster, work: impl FnOnce(Client) -> F) -> T
where
    F: Future<Output = T> + Send + 'static,
{
    let runtime = tokio::runtime::Runtime::new().unwrap();
    let config = cluster.file("admin.config");
    let client = runtime
        .block_on(Client::connect(&berth::cluster::ConnectionTarget {
            kubeconfig: Some(config),
            ..Default::default()
        }))
        .unwrap();
    runtime.block_on(runtime.spawn(work(client))).unwrap()
}

fn options() -> EvictionOptions {
    EvictionOptions {
        parallel: 1,
        ..EvictionOptions::default()
    }
}

fn a_cancelled_drain_leaves_the_cordon_and_the_pod(cluster: &Cluster) {
    let api = &cluster.api;
    api.namespace("held", "");
    api.create(&workload("Deployment", "held", "web", 2, ""));
    api.running("held", "web", 2);
    api.apply(&budget("held", "one", "web", "minAvailable: 1"));
    let result = on_a_task(cluster, async |client| {
        let nodes = read::nodes(&client, "kubernetes.io/hostname=worker")
            .await
            .unwrap();
        let drain = Drain::plan(&client, nodes, options()).await.unwrap();
        let cancel = CancellationToken::new();
        let report = |event| {
            if matches!(event, EvictionEvent::Waiting { .. }) {
                cancel.cancel();
            }
        };
        drain.run(&client, &Control::new(&report, &cancel)).await
    });
    assert!(matches!(result, Err(RunError::Cancelled)), "{result:?}");
    assert!(cluster.nodes.is_cordoned("worker"));
    let pods = api.pods_of("held", "web");
    let stays = |pod: &Value| {
        pod["spec"]["nodeName"] == "worker" && pod["metadata"]["deletionTimestamp"].is_null()
    };
    assert!(pods.iter().any(stays), "{pods:?}");
}

fn a_cancelled_sync_starts_no_more_writes(cluster: &Cluster) {
    let api = &cluster.api;
    api.namespace("halfway", "");
    api.create(&workload("Deployment", "halfway", "web", 20, ""));
    api.running("halfway", "web", 20);
    api.enact(&policy(
        "fast",
        "defaults: {notReadySeconds: 9, unreachableSeconds: 9}",
    ));
    let synced = on_a_task(cluster, async |client| {
        let rules = read_rules::installed(&client).await.unwrap();
        let options = SyncOptions {
            overrides: Default::default(),
            restart: false,
            timeout: None,
            rate: 2,
        };
        let plan = SyncPlan::make(
            &client,
            &rules,
            Some("halfway"),
            &Default::default(),
            &[],
            options,
        )
        .await
        .unwrap();
        let cancel = CancellationToken::new();
        let report = |_: SyncEvent| cancel.cancel();
        plan.run(&client, &Control::new(&report, &cancel)).await
    });
    assert!(synced.changed > 0 && synced.skipped > 0);
    assert_eq!(synced.changed + synced.skipped, 20);
    let pods = api.pods_of("halfway", "web");
    assert_eq!(
        pods.iter().filter(|pod| waits(pod) == [9, 9]).count(),
        synced.changed
    );
}

fn an_enrollment_returns_its_outcome(cluster: &Cluster) {
    let spec = "nodeSelector: {own: 'yes'}, enroll: {matchLabels: {kubernetes.io/hostname: worker}}, \
                taints: [{key: own, effect: NoExecute}]";
    cluster.api.enact(&pool("own", spec));
    let enrolled = on_a_task(cluster, async |client| {
        let set = read::resources(&client).await.unwrap().set;
        let enroll = Enroll::plan(&client, &set, "own", options(), true)
            .await
            .unwrap();
        let cancel = CancellationToken::new();
        enroll
            .run(&client, &Control::new(&|_| {}, &cancel))
            .await
            .unwrap()
    });
    assert_eq!(enrolled.nodes, 1);
    until_eq(|| cluster.nodes.taints("worker"), ["own:NoExecute"]);
}

fn the_doctor_sends_each_check(cluster: &Cluster) {
    let sent = Arc::new(Mutex::new(Vec::new()));
    let names = sent.clone();
    let checks = on_a_task(cluster, async move |client| {
        let report = |check: berth_diagnosis::doctor::Check| names.lock().unwrap().push(check.name);
        let cancel = CancellationToken::new();
        let examination = DoctorPlan::Whole { namespace: None };
        examination
            .run(&client, &Control::new(&report, &cancel))
            .await
            .unwrap()
    });
    let returned: Vec<_> = checks.iter().map(|check| check.name).collect();
    assert!(returned.contains(&"probe"));
    assert_eq!(*sent.lock().unwrap(), returned);
}
