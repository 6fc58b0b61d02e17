//! Kinds that Berth doesn't know, and whether they make pods.

use serde_json::Value;

/// The pod templates in an object of any kind. Those within lists are not counted, since there they
/// are mostly patterns and patches.
pub(super) fn templates(object: &Value) -> Vec<&Value> {
    let mut found = Vec::new();
    for (name, value) in object.as_object().into_iter().flatten() {
        if name.to_lowercase().ends_with("template") && value["spec"]["containers"].is_array() {
            found.push(value);
        } else if name != "status" {
            found.extend(templates(value));
        }
    }
    found
}

/// The built-in kind whose pods those of `object` look like.
pub(super) fn acts_as(object: &Value) -> Option<&'static str> {
    let group = object["apiVersion"].as_str()?.split('/').next()?;
    match (group, object["kind"].as_str()?) {
        ("argoproj.io", "Rollout") | ("serving.knative.dev", _) => Some("Deployment"),
        ("keda.sh", "ScaledJob") => Some("CronJob"),
        _ => None,
    }
}

/// Whether an object with no pod template is likely to bring pods about all the same.
pub(super) fn may_make_pods(object: &Value) -> bool {
    const INSTALLERS: [&str; 7] = [
        "Template",
        "HelmRelease",
        "HelmChart",
        "Application",
        "ApplicationSet",
        "Kustomization",
        "Subscription",
    ];
    let kind = object["kind"].as_str().unwrap_or_default();
    let version = object["apiVersion"].as_str().unwrap_or_default();
    let is_custom = version.contains('.')
        && !version.contains(".k8s.io/")
        && !version.starts_with("berth.dev/");
    INSTALLERS.contains(&kind) || (is_custom && speaks_of_pods(&object["spec"]))
}

fn speaks_of_pods(value: &Value) -> bool {
    const FIELDS: [&str; 8] = [
        "containers",
        "container",
        "image",
        "replicas",
        "instances",
        "nodeSelector",
        "tolerations",
        "podTemplate",
    ];
    match value {
        Value::Object(map) => map
            .iter()
            .any(|(name, field)| FIELDS.contains(&name.as_str()) || speaks_of_pods(field)),
        Value::Array(items) => items.iter().any(speaks_of_pods),
        _ => false,
    }
}
