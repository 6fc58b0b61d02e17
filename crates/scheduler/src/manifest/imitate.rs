//! What the DaemonSet controller and the API server do to a pod before any webhook sees it.

use std::collections::BTreeMap;

use anyhow::{Context, ensure};
use berth_admission::model::effect::NO_EXECUTE;
use berth_admission::model::{
    ClusterDefault, Failure, Labelled, Labels, Toleration, daemon_set, toleration,
};
use serde::Deserialize;
use serde_json::{Value, json};

use super::ManifestWorkload;

pub fn before_webhooks(
    workload: &ManifestWorkload,
    runtime_classes: &BTreeMap<String, Value>,
    cluster_default: ClusterDefault,
) -> anyhow::Result<Value> {
    let mut pod = workload.pod.value();
    let own = pod["spec"]["tolerations"]
        .as_array()
        .cloned()
        .unwrap_or_default();
    let mut tolerations: Vec<Toleration<'_>> =
        toleration::owned(&pod["spec"]["tolerations"]).context("tolerations")?;
    let read = tolerations.clone();
    let owned = if own.is_empty() {
        json!({})
    } else {
        json!({"f:tolerations": {}})
    };
    pod["metadata"]["managedFields"] = json!([{"fieldsV1": {"f:spec": owned}}]);
    if workload.kind == "DaemonSet" {
        daemon_set::add_controller_tolerations(
            &mut tolerations,
            pod["spec"]["hostNetwork"] == true,
        );
    }
    add_default_waits(&mut tolerations, cluster_default);
    let class = pod["spec"]["runtimeClassName"]
        .as_str()
        .and_then(|name| runtime_classes.get(name));
    if let Some(scheduling) = class.filter(|scheduling| !scheduling.is_null()) {
        join_runtime_class(&mut pod, &mut tolerations, scheduling).context("its RuntimeClass")?;
    }
    // An entry that is as it was read keeps its own JSON, with any fields that Berth doesn't know.
    let written = |(index, entry): (usize, &Toleration<'_>)| {
        if read.get(index) == Some(entry) {
            own[index].clone()
        } else {
            json!(entry)
        }
    };
    pod["spec"]["tolerations"] = tolerations.iter().enumerate().map(written).collect();
    Ok(pod)
}

fn add_default_waits(tolerations: &mut Vec<Toleration<'static>>, cluster_default: ClusterDefault) {
    for failure in Failure::BOTH {
        // The API server looks at neither the operator nor the value here.
        let mentions = |t: &Toleration<'_>| {
            (t.key.is_empty() || t.key == failure.key())
                && (t.effect.is_empty() || t.effect == NO_EXECUTE)
        };
        if !tolerations.iter().any(mentions) {
            tolerations.push(
                failure
                    .toleration()
                    .with_seconds(Some(cluster_default.seconds(failure))),
            );
        }
    }
}

fn join_runtime_class(
    pod: &mut Value,
    tolerations: &mut Vec<Toleration<'static>>,
    scheduling: &Value,
) -> anyhow::Result<()> {
    let labels = |value: &Value| Labels::deserialize(&value["nodeSelector"]);
    let own = labels(&pod["spec"])?;
    for (key, value) in labels(scheduling)?.iter() {
        ensure!(
            own.label(key).is_none_or(|own| own == value),
            "it selects {key}={value} and the pod another value, so the API server would refuse the pod"
        );
        pod["spec"]["nodeSelector"][key] = value.into();
    }
    let extra: Vec<_> = toleration::owned(&scheduling["tolerations"])?;
    *tolerations = toleration::pruned(tolerations.iter().chain(&extra))
        .into_iter()
        .cloned()
        .collect();
    Ok(())
}
