//! The pod that a workload's controller would send to the API server.

use anyhow::{Context, anyhow, bail, ensure};
use berth_admission::wording::clipped;
use serde_json::{Value, json};

use super::kinds::{KINDS, WorkloadKind};
use super::{PodText, custom};

/// Stands in for hashes and UIDs, which exist only in a cluster.
const PLACEHOLDER: &str = "0000000000";

#[derive(Clone, Debug)]
pub struct ManifestWorkload {
    pub kind: String,
    pub namespace: String,
    pub name: String,
    /// Where it was read.
    pub origin: String,
    pub pod: PodText,
    /// Whether it is a Pod that an API server has stored, so that its `nodeName` may be the scheduler's.
    pub is_running: bool,
    /// Those that a StatefulSet gives its first pod.
    pub claims: Vec<String>,
}

impl ManifestWorkload {
    /// None if `object` is not a workload.
    pub fn from_object(
        object: &Value,
        namespace: &str,
        origin: &str,
    ) -> anyhow::Result<Option<Self>> {
        let Some(kind) = KINDS.iter().find(|kind| kind.is(object)) else {
            return slip(object).map_or(Ok(None), Err);
        };
        let name = metadata_text(object, kind, "name")?;
        let prefix = metadata_text(object, kind, "generateName")?;
        let name = name
            .or(prefix)
            .with_context(|| format!("{} has no metadata.name", kind.name))?;
        let namespace = metadata_text(object, kind, "namespace")?.unwrap_or(namespace);
        Ok(Some(Self {
            kind: kind.name.into(),
            is_running: kind.name == "Pod" && is_stored(object),
            namespace: namespace.into(),
            name: name.into(),
            origin: origin.into(),
            pod: PodText::new(&pod_of(object, kind, name, namespace)?),
            claims: first_claims(object, name),
        }))
    }

    /// One for each pod template in an object of a kind that Berth doesn't know.
    pub fn from_custom(object: &Value, namespace: &str, origin: &str) -> anyhow::Result<Vec<Self>> {
        let kind = object["kind"].as_str().unwrap_or_default();
        let acts_as = custom::acts_as(object);
        let mut workloads = Vec::new();
        for template in custom::templates(object) {
            let stand_in = json!({
                "kind": acts_as.unwrap_or("ReplicaSet"),
                "metadata": object["metadata"],
                "spec": {"template": template, "jobTemplate": {"spec": {"template": template}}},
            });
            let workload = Self::from_object(&stand_in, namespace, origin)
                .map_err(|cause| anyhow!("{kind}, read as if it were a {cause}"))?;
            let Some(mut workload) = workload else {
                continue;
            };
            if acts_as.is_none() {
                let mut pod = workload.pod.value();
                for field in ["apiVersion", "kind"] {
                    pod["metadata"]["ownerReferences"][0][field] = object[field].clone();
                }
                workload.pod = PodText::new(&pod);
            }
            workload.kind = kind.into();
            workloads.push(workload);
        }
        Ok(workloads)
    }
}

fn is_stored(object: &Value) -> bool {
    let is_set = |field: &&str| {
        object["metadata"][field]
            .as_str()
            .is_some_and(|text| !text.is_empty())
    };
    ["uid", "resourceVersion"].iter().any(is_set)
}

fn first_claims(object: &Value, name: &str) -> Vec<String> {
    let templates = object["spec"]["volumeClaimTemplates"]
        .as_array()
        .into_iter()
        .flatten();
    templates
        .filter_map(|template| template["metadata"]["name"].as_str())
        .map(|template| format!("{template}-{name}-0"))
        .collect()
}

/// None if the field is absent or empty.
fn metadata_text<'o>(
    object: &'o Value,
    kind: &WorkloadKind,
    field: &'static str,
) -> anyhow::Result<Option<&'o str>> {
    match &object["metadata"][field] {
        Value::Null => Ok(None),
        Value::String(text) if text.is_empty() => Ok(None),
        Value::String(text) => Ok(Some(text)),
        other => bail!(
            "{}: metadata.{field} is {other}, not a string; put it in quotes",
            kind.name
        ),
    }
}

fn pod_of(
    object: &Value,
    kind: &WorkloadKind,
    name: &str,
    namespace: &str,
) -> anyhow::Result<Value> {
    let invalid = |what: &str, fault: anyhow::Error| {
        let path = format!("{}/{what}", kind.template)[1..].replace('/', ".");
        anyhow!("{} {name}: {path} {fault}", kind.name)
    };
    let template = match object.pointer(kind.template) {
        Some(template) if template["spec"].is_object() => template,
        _ => return Err(invalid("spec", anyhow!("is missing"))),
    };
    let has_owner = !kind.owner.is_empty();
    let mut metadata = template["metadata"]
        .as_object()
        .cloned()
        .unwrap_or_default();
    if has_owner {
        metadata.retain(|key, _| ["labels", "annotations", "finalizers"].contains(&key.as_str()));
    }
    metadata.insert("namespace".into(), namespace.into());
    let mut pod =
        json!({"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": template["spec"]});
    for (part, map) in [
        ("metadata", "labels"),
        ("metadata", "annotations"),
        ("spec", "nodeSelector"),
    ] {
        check_string_map(&pod[part][map])
            .map_err(|fault| invalid(&format!("{part}/{map}"), fault))?;
    }
    if has_owner {
        adopt(&mut pod["metadata"], kind, name);
    }
    Ok(pod)
}

/// A misspelt workload, which would otherwise be passed over as another kind. A custom API's group
/// always has a dot, and the built-in ones have no kinds this close to a workload's.
fn slip(object: &Value) -> Option<anyhow::Error> {
    let name = object["kind"].as_str()?;
    let api_version = object["apiVersion"].as_str()?;
    if api_version.contains('.') {
        return None;
    }
    let is_close = |kind: &&WorkloadKind| {
        strsim::damerau_levenshtein(&clipped(name, 30).to_lowercase(), &kind.name.to_lowercase())
            <= 1
    };
    let meant = KINDS.iter().find(is_close)?;
    Some(anyhow!(
        "{api_version} has no kind {name}; did you mean {} {}?",
        meant.api_version,
        meant.name
    ))
}

fn check_string_map(map: &Value) -> anyhow::Result<()> {
    if map.is_null() {
        return Ok(());
    }
    for (key, value) in map.as_object().context("is not a map")? {
        ensure!(
            value.is_string() || value.is_null(),
            "has {key}: {value}, which is not a string; put it in quotes"
        );
    }
    Ok(())
}

/// Gives the pod its name, its owner and the labels that its controller adds.
fn adopt(metadata: &mut Value, kind: &WorkloadKind, name: &str) {
    let owner = if kind.owner == kind.name {
        name.to_owned()
    } else {
        format!("{name}-{PLACEHOLDER}")
    };
    let first = format!("{name}-0");
    let labels: &[(&str, &str)] = match kind.name {
        "Deployment" => &[("pod-template-hash", PLACEHOLDER)],
        "StatefulSet" => &[
            ("controller-revision-hash", PLACEHOLDER),
            ("statefulset.kubernetes.io/pod-name", &first),
            ("apps.kubernetes.io/pod-index", "0"),
        ],
        "DaemonSet" => &[
            ("controller-revision-hash", PLACEHOLDER),
            ("pod-template-generation", "1"),
        ],
        "Job" | "CronJob" => &[
            ("job-name", &owner),
            ("batch.kubernetes.io/job-name", &owner),
            ("controller-uid", PLACEHOLDER),
            ("batch.kubernetes.io/controller-uid", PLACEHOLDER),
        ],
        "DeploymentConfig" => &[("deploymentconfig", name), ("deployment", &owner)],
        _ => &[],
    };
    for (key, value) in labels {
        metadata["labels"][key] = json!(value);
    }
    match kind.name {
        "StatefulSet" => metadata["name"] = json!(first),
        _ => metadata["generateName"] = json!(format!("{owner}-")),
    }
    let api_version = KINDS
        .iter()
        .find(|other| other.name == kind.owner)
        .map(|other| other.api_version);
    metadata["ownerReferences"] = json!([{"apiVersion": api_version, "kind": kind.owner, "name": owner, "uid": PLACEHOLDER, "controller": true}]);
}
