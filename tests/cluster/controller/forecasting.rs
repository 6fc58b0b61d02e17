//! The job `forecast`, and the loop from a gate to the policy that meets it.

use super::*;

const NS: &str = "outlook";

fn limit(cluster: &Cluster, name: &str, value: &str) {
    cluster
        .kubectl(
            &format!("annotate --overwrite -n {NS} deployment {name} berth.dev/max-outage={value}"),
            "",
        )
        .ok();
}

pub fn it_becomes_metrics_and_events(cluster: &Cluster) {
    cluster.api.namespace(NS, "");
    cluster.launch("Deployment", NS, "big", 1, &asking("8"));
    add_node(cluster, "new-1", 4);
    cluster.launch("Deployment", NS, "small", 1, "nodeSelector: {pool: new}");
    add_node(cluster, "new-2", 4);
    let forecast = || {
        let controller = cluster.controller("--jobs forecast");
        until(
            || controller.metric("berth_forecast_timestamp_seconds"),
            |time| *time > 0.0,
        );
        controller
    };
    let [unsurvivable, longest] = ["unsurvivable", "longest_outage_seconds"]
        .map(|name| format!("berth_forecast_{name}{{extent=\"node\"}}"));

    let controller = forecast();
    assert_eq!(controller.metric(&unsurvivable), 1.0);
    assert!((340.0..380.0).contains(&controller.metric(&longest)));
    controller.stop();

    limit(cluster, "big", "any");
    limit(cluster, "small", "2m");
    assert_eq!(forecast_events(cluster), [""; 0]);
    let controller = forecast();
    assert_eq!(controller.metric(&unsurvivable), 0.0);
    until_eq(|| forecast_events(cluster), ["small"]);
    // As a team whose rights end at its namespace.
    for line in [
        "create role team --verb=get,list --resource=deployments,replicasets,events",
        "create rolebinding team --role=team --user=team",
    ] {
        cluster.kubectl(&format!("-n {NS} {line}"), "").ok();
    }
    let describe = format!("--as=team describe -n {NS} deployment small");
    until(
        || cluster.kubectl(&describe, ""),
        |ran| ran.stdout.contains("Events:"),
    )
    .expect(0, &["MaxOutageMissed", "new-1"]);
    controller.stop();

    limit(cluster, "small", "10m");
    assert_eq!(forecast().metric(&longest), 0.0);
}

fn forecast_events(cluster: &Cluster) -> Vec<String> {
    let path = format!("/api/v1/namespaces/{NS}/events?fieldSelector=reason%3DMaxOutageMissed");
    each(&cluster.api.list(&path), "/involvedObject/name")
}

pub fn a_suggestion_turns_the_gate_green(cluster: &Cluster) {
    cluster.api.namespace("unlabelled", "labels: null");
    cluster.launch("Deployment", "unlabelled", "web", 1, "");
    add_node(cluster, "new-1", 4);
    let gate = "forecast -n unlabelled --each node --max-outage 2m";
    cluster.berth(gate).expect(1, &["unlabelled/web"]);
    let suggestion = cluster.berth(&format!("{gate} --suggest")).ok().stdout;
    cluster.kubectl("apply -f -", &suggestion).ok();
    for line in suggestion.lines() {
        if let Some(arguments) = line.strip_prefix("#   kubectl ") {
            cluster.kubectl(arguments, "").ok();
        } else if let Some(arguments) = line.strip_prefix("#   berth sync") {
            until(
                || cluster.berth(&format!("sync {arguments} --yes")),
                |ran| ran.code == 0,
            );
        }
    }
    let report = cluster.berth(&format!("{gate} -o json")).ok().json();
    assert_eq!(report["failures"][0]["workloads"][0]["seconds"]["max"], 100);
    let again = cluster.berth(&format!("{gate} --suggest")).ok().stdout;
    assert_eq!(yaml(&again), yaml(&suggestion));
}
