//! The CustomResourceDefinitions, generated from the resource types.

use std::sync::LazyLock;

use schemars::generate::SchemaSettings;
use schemars::transform::RecursiveTransform;
use schemars::{JsonSchema, Schema};
use serde_json::{Value, json};

use super::{GROUP, Kind, PolicySpec, PoolSpec, PoolStatus, ResourceStatus};

/// Kubernetes wants a structural schema: one type for each field, and no alternatives.
fn make_structural(schema: &mut Schema) {
    let Some(fields) = schema.as_object_mut() else {
        return;
    };
    if let Some(Value::Array(choices)) = fields.shift_remove("anyOf")
        && let Some(Value::Object(first)) = choices.into_iter().next()
    {
        for (name, value) in first {
            fields.entry(name).or_insert(value);
        }
    }
    if let Some(Value::Array(types)) = fields.get("type") {
        let first = types.first().cloned().unwrap_or_default();
        fields.insert("type".into(), first);
    }
    if let Some(Value::Array(values)) = fields.get_mut("enum") {
        values.retain(|value| !value.is_null());
    }
    // A default would turn "not set" into "set", which changes which policy wins.
    for name in ["default", "format", "title"] {
        fields.shift_remove(name);
    }
}

fn schema_of<T: JsonSchema>() -> Value {
    let settings = SchemaSettings::draft07().with(|settings| {
        settings.inline_subschemas = true;
        settings.meta_schema = None;
        settings.transforms = vec![Box::new(RecursiveTransform(make_structural))];
    });
    settings
        .into_generator()
        .into_root_schema_for::<T>()
        .to_value()
}

pub(super) fn spec_schema(kind: Kind) -> &'static Value {
    static POLICY: LazyLock<Value> = LazyLock::new(schema_of::<PolicySpec>);
    static POOL: LazyLock<Value> = LazyLock::new(schema_of::<PoolSpec>);
    match kind {
        Kind::Policy => &POLICY,
        Kind::Pool => &POOL,
    }
}

fn status_schema(kind: Kind) -> Value {
    match kind {
        Kind::Policy => schema_of::<ResourceStatus>(),
        Kind::Pool => schema_of::<PoolStatus>(),
    }
}

/// What `kubectl get` shows.
fn columns(kind: Kind) -> Vec<Value> {
    let column =
        |name: &str, kind: &str, path: &str| json!({"name": name, "type": kind, "jsonPath": path});
    let mut columns = match kind {
        Kind::Policy => vec![
            column("Priority", "integer", ".spec.priority"),
            column("Mode", "string", ".spec.mode"),
            column("Not-Ready", "string", ".spec.defaults.notReadySeconds"),
            column("Unreachable", "string", ".spec.defaults.unreachableSeconds"),
            column("Pool", "string", ".spec.defaults.pool"),
            column(
                "Pools",
                "string",
                r#".status.conditions[?(@.type=="PoolsAvailable")].reason"#,
            ),
        ],
        Kind::Pool => vec![
            column("Nodes", "integer", ".status.nodes"),
            column("Nodes-Ready", "integer", ".status.ready"),
            column("Cordoned", "integer", ".status.cordoned"),
            column("Untainted", "integer", ".status.untainted"),
            column("State", "string", ".spec.state"),
            column(
                "Drain",
                "string",
                r#".status.conditions[?(@.type=="Drained")].reason"#,
            ),
            column("Pods-Left", "integer", ".status.podsRemaining"),
        ],
    };
    columns.push(column(
        "Ready",
        "string",
        r#".status.conditions[?(@.type=="Ready")].status"#,
    ));
    columns.push(column("Age", "date", ".metadata.creationTimestamp"));
    columns
}

pub fn definition(kind: Kind) -> Value {
    let spec = spec_schema(kind);
    json!({
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": format!("{}.{GROUP}", kind.plural())},
        "spec": {
            "group": GROUP,
            "scope": "Cluster",
            "names": {
                "kind": kind.name(),
                "plural": kind.plural(),
                "singular": kind.name().to_lowercase(),
                "shortNames": [if kind == Kind::Policy { "bp" } else { "bpool" }],
                "categories": ["berth"],
            },
            "versions": [{
                "name": "v1",
                "served": true,
                "storage": true,
                "subresources": {"status": {}},
                "additionalPrinterColumns": columns(kind),
                "schema": {"openAPIV3Schema": {
                    "type": "object",
                    "description": spec["description"],
                    "required": ["spec"],
                    "properties": {"spec": spec, "status": status_schema(kind)},
                }},
            }],
        },
    })
}
