//! The pod that a workload's controller would send to the API server.

use serde_json::{Value, json};

use super::kinds::{KINDS, WorkloadKind};
use crate::domain::wording::clipped;

/// Stands in for hashes and UIDs, which exist only in a cluster.
const PLACEHOLDER: &str = "0000000000";

#[derive(Clone, Debug)]
pub struct Workload {
    pub kind: &'static str,
    pub namespace: String,
    pub name: String,
    /// Where it was read.
    pub origin: String,
    pub pod: Value,
}

impl Workload {
    /// None if `object` is not a workload.
    pub fn from_object(
        object: &Value,
        namespace: &str,
        origin: &str,
    ) -> Result<Option<Self>, String> {
        let Some(kind) = KINDS.iter().find(|kind| kind.is(object)) else {
            return slip(object).map_or(Ok(None), Err);
        };
        let field = |name: &str| match &object["metadata"][name] {
            Value::Null => Ok(None),
            Value::String(text) => Ok(Some(text.as_str()).filter(|text| !text.is_empty())),
            other => Err(format!(
                "{}: metadata.{name} is {other}, not a string; put it in quotes",
                kind.name
            )),
        };
        let name = field("name")?
            .or(field("generateName")?)
            .ok_or_else(|| format!("{} has no metadata.name", kind.name))?;
        let namespace = field("namespace")?.unwrap_or(namespace);
        let invalid = |what: &str, fault: &str| {
            let path = format!("{}/{what}", kind.template).replace('/', ".");
            format!("{} {name}: {} {fault}", kind.name, &path[1..])
        };
        let template = object
            .pointer(kind.template)
            .filter(|template| template["spec"].is_object());
        let template = template.ok_or_else(|| invalid("spec", "is missing"))?;
        let mut metadata = template["metadata"]
            .as_object()
            .cloned()
            .unwrap_or_default();
        metadata.retain(|key, _| {
            kind.owner.is_empty() || ["labels", "annotations", "finalizers"].contains(&key.as_str())
        });
        metadata.insert("namespace".into(), namespace.into());
        let mut pod = json!({"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": template["spec"]});
        for (part, map) in [
            ("metadata", "labels"),
            ("metadata", "annotations"),
            ("spec", "nodeSelector"),
        ] {
            if let Some(fault) = string_map_fault(&pod[part][map]) {
                return Err(invalid(&format!("{part}/{map}"), &fault));
            }
        }
        if !kind.owner.is_empty() {
            adopt(&mut pod["metadata"], kind, name);
        }
        Ok(Some(Self {
            kind: kind.name,
            namespace: namespace.into(),
            name: name.into(),
            origin: origin.into(),
            pod,
        }))
    }
}

/// A misspelt workload, which would otherwise be passed over as another kind. A custom API's group
/// always has a dot, and the built-in ones have no kinds this close to a workload's.
fn slip(object: &Value) -> Option<String> {
    let (name, api_version) = (object["kind"].as_str()?, object["apiVersion"].as_str()?);
    let is_close = |kind: &&WorkloadKind| {
        strsim::damerau_levenshtein(&clipped(name, 30).to_lowercase(), &kind.name.to_lowercase())
            <= 1
    };
    let meant = KINDS
        .iter()
        .find(is_close)
        .filter(|_| !api_version.contains('.'))?;
    Some(format!(
        "{api_version} has no kind {name}; did you mean {} {}?",
        meant.api_version, meant.name
    ))
}

fn string_map_fault(map: &Value) -> Option<String> {
    let Some(entries) = map.as_object() else {
        return (!map.is_null()).then(|| "is not a map".into());
    };
    let (key, value) = entries
        .iter()
        .find(|(_, value)| !value.is_string() && !value.is_null())?;
    Some(format!(
        "has {key}: {value}, which is not a string; put it in quotes"
    ))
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
