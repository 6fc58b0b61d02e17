//! Restarting a Deployment or a StatefulSet: whether it can help, and when it is over.

use serde_json::{Value, json};

use super::{Rules, fits};
use crate::domain::decide::{Scheduling, amend};
use crate::domain::manifest::Workload;
use crate::domain::model::Node;
use crate::domain::model::pod::PodRef;

/// Why a changed template would not replace every pod of `object`.
pub fn obstacle(object: &Value) -> Option<&'static str> {
    let (spec, strategy) = (&object["spec"], &object["spec"]["updateStrategy"]);
    if spec["paused"] == true {
        Some("it is paused")
    } else if strategy["type"] == "OnDelete" {
        Some("its update strategy is OnDelete, so delete its pods yourself")
    } else if strategy["rollingUpdate"]["partition"].as_i64() > Some(0) {
        Some("its rolling update has a partition")
    } else {
        None
    }
}

/// The next pod of `object`, fit for a dry run.
pub fn trial_pod(object: &Value) -> Result<Value, String> {
    let mut pod = Workload::from_object(object, "", "")
        .map_err(|error| error.to_string())?
        .ok_or("it is not a workload")?
        .pod;
    pod["metadata"]["name"] = Value::Null;
    pod["metadata"]["generateName"] = json!("berth-trial-");
    // The StatefulSet controller adds these, and their mounts are invalid without them.
    let mut volumes = pod["spec"]["volumes"]
        .as_array()
        .cloned()
        .unwrap_or_default();
    for claim in object["spec"]["volumeClaimTemplates"]
        .as_array()
        .into_iter()
        .flatten()
    {
        let name = &claim["metadata"]["name"];
        volumes.retain(|volume| volume["name"] != *name);
        volumes.push(json!({"name": name, "persistentVolumeClaim": {"claimName": name}}));
    }
    pod["spec"]["volumes"] = volumes.into();
    Ok(pod)
}

/// Why a restart is of no use, given the trial pod as the API server admitted it.
pub fn objection(admitted: PodRef<'_>, rules: &Rules, nodes: &[Node]) -> Option<String> {
    let scheduling = Scheduling::of(admitted.spec);
    if rules.afresh(admitted, |decision, _| amend(decision).needs_restart) {
        Some("the webhook would not change it as the policy says; run `berth doctor`".into())
    } else if nodes.iter().any(|node| fits(&scheduling, node)) {
        None
    } else {
        Some(format!(
            "no node would fit its new pods, which select {{{}}}",
            scheduling.node_selector
        ))
    }
}

#[derive(Debug, PartialEq)]
pub enum Progress {
    Done,
    Waiting(String),
    Failed(String),
}

pub fn progress(object: &Value) -> Progress {
    let status = &object["status"];
    let count = |field: &str| status[field].as_i64().unwrap_or(0);
    if count("observedGeneration") < object["metadata"]["generation"].as_i64().unwrap_or(0) {
        return Progress::Waiting("its controller has not seen the change".into());
    }
    let mut conditions = status["conditions"].as_array().into_iter().flatten();
    if let Some(stalled) =
        conditions.find(|condition| condition["reason"] == "ProgressDeadlineExceeded")
    {
        return Progress::Failed(stalled["message"].as_str().unwrap_or_default().into());
    }
    let wanted = object["spec"]["replicas"].as_i64().unwrap_or(1);
    let [all, updated, available] = ["replicas", "updatedReplicas", "availableReplicas"].map(count);
    if [all, updated, available] == [wanted; 3]
        && status["currentRevision"] == status["updateRevision"]
    {
        return Progress::Done;
    }
    Progress::Waiting(format!(
        "of {wanted} pods, {updated} are new; of the {all} that exist, {available} are available"
    ))
}
