//! One object of a dump, cut down to what the model reads.

use berth_admission::policy::{self, BerthResource};
use berth_admission::wording::{clipped, without_position};
use berth_scheduler::{ClusterObject, NodeInfo, PrunedPod};
use jiff::Timestamp;
use serde_json::Value;

/// Other groups have kinds of the same names.
const GROUPS: [&str; 7] = [
    "coordination.k8s.io",
    "",
    "apps",
    "batch",
    "storage.k8s.io",
    "admissionregistration.k8s.io",
    "berth.dev",
];

pub(super) struct DumpedObject {
    pub kind: String,
    /// As `Kind namespace/name`.
    pub title: String,
    pub newest_time: Option<Timestamp>,
    pub content: Content,
}

pub(super) enum Content {
    Pod(PrunedPod),
    /// With the minor version of its kubelet.
    Node(Box<NodeInfo>, Option<u32>),
    Berth(Option<BerthResource>),
    Other(ClusterObject),
}

pub(super) enum Parsed {
    Object(Box<DumpedObject>),
    /// Of another API group.
    Unused,
    /// It lacks `apiVersion` or `kind`, which its list may give.
    Untyped(Value),
}

/// The API server leaves the kind out of a list's items, and `jq .items` drops the list.
fn kind_by_shape(object: &Value) -> Option<&'static str> {
    object["metadata"]["name"].as_str()?;
    if object["spec"]["containers"].is_array() {
        Some("Pod")
    } else if object["status"]["allocatable"].is_object() {
        Some("Node")
    } else {
        None
    }
}

pub(super) fn parse(mut object: Value) -> anyhow::Result<Parsed> {
    let kind = match (object["apiVersion"].as_str(), object["kind"].as_str()) {
        (Some(version), Some(kind)) => {
            if !GROUPS.contains(&version.rsplit_once('/').map_or("", |(group, _)| group)) {
                return Ok(Parsed::Unused);
            }
            kind
        }
        _ => match kind_by_shape(&object) {
            Some(kind) => kind,
            None => return Ok(Parsed::Untyped(object)),
        },
    };
    let kind = kind.to_owned();
    let text = |field: &str| object["metadata"][field].as_str().unwrap_or_default();
    let title = match text("namespace") {
        "" => format!("{kind} {}", text("name")),
        namespace => format!("{kind} {namespace}/{}", text("name")),
    };
    let newest_time = newest_time(&object);
    let content = content(&kind, &mut object).map_err(|cause| unreadable(&title, &cause))?;
    Ok(Parsed::Object(Box::new(DumpedObject {
        kind,
        title,
        newest_time,
        content,
    })))
}

pub(super) fn unreadable(object: &str, cause: &serde_json::Error) -> anyhow::Error {
    let (object, cause) = (clipped(object, 200), without_position(cause));
    anyhow::anyhow!("{object} can't be read: {}", clipped(&cause, 200))
}

/// A deletion's time lies ahead, so it is left out.
fn newest_time(object: &Value) -> Option<Timestamp> {
    let in_list = |pointer: &str, field: &'static str| {
        object
            .pointer(pointer)
            .and_then(Value::as_array)
            .into_iter()
            .flatten()
            .map(move |item| &item[field])
    };
    let times = in_list("/status/conditions", "lastTransitionTime")
        .chain(in_list("/spec/taints", "timeAdded"))
        .chain(in_list("/metadata/managedFields", "time"))
        .chain([
            &object["metadata"]["creationTimestamp"],
            &object["spec"]["renewTime"],
        ]);
    // In this format, the order of the texts is that of the times.
    times.filter_map(Value::as_str).max()?.parse().ok()
}

fn content(kind: &str, object: &mut Value) -> serde_json::Result<Content> {
    Ok(match kind {
        "Pod" => Content::Pod(PrunedPod::new(object.take())),
        "Node" => {
            let version = object["status"]["nodeInfo"]["kubeletVersion"].as_str();
            let minor = version.and_then(|version| version.split('.').nth(1)?.parse().ok());
            Content::Node(NodeInfo::parse(&object.to_string())?.into(), minor)
        }
        // An invalid one is left out, as the webhook leaves it out.
        "BerthPolicy" | "BerthPool" => Content::Berth(policy::read_valid(object).ok()),
        _ => Content::Other(ClusterObject::parse(kind, &object.to_string())?),
    })
}
