//! The resources as plain JSON Schema, for tools that know nothing of Kubernetes' extensions.

use serde_json::{Value, json};

use super::{API_VERSION, Kind, crd};
use crate::model::schema::word_for_seconds;

const DRAFT: &str = "http://json-schema.org/draft-07/schema#";

pub fn of(kind: Kind) -> Value {
    let mut schema = resource(kind);
    schema["$schema"] = DRAFT.into();
    schema
}

pub fn of_both() -> Value {
    let case = |kind: Kind| json!({"if": {"properties": {"kind": {"const": kind.name()}}}, "then": resource(kind)});
    json!({
        "$schema": DRAFT,
        "type": "object",
        "required": ["kind"],
        "properties": {"kind": {"enum": Kind::BOTH.map(Kind::name)}},
        "allOf": Kind::BOTH.map(case),
    })
}

fn resource(kind: Kind) -> Value {
    let mut spec = crd::spec_schema(kind).clone();
    make_plain(&mut spec);
    json!({
        "title": kind.name(),
        "description": spec["description"],
        "type": "object",
        "required": ["apiVersion", "kind", "metadata", "spec"],
        "additionalProperties": false,
        "properties": {
            "apiVersion": {"enum": [API_VERSION]},
            "kind": {"enum": [kind.name()]},
            "metadata": {"type": "object", "required": ["name"]},
            "spec": spec,
            "status": {"type": "object"},
        },
    })
}

fn make_plain(schema: &mut Value) {
    let word = word_for_seconds(schema).to_owned();
    let Some(keywords) = schema.as_object_mut() else {
        return;
    };
    if keywords.contains_key("x-kubernetes-int-or-string") {
        keywords.insert(
            "anyOf".into(),
            json!([{"type": "integer"}, {"enum": [word]}]),
        );
    }
    keywords.retain(|name, _| !name.starts_with("x-kubernetes-"));
    if let Some(Value::Object(fields)) = keywords.get_mut("properties") {
        fields.values_mut().for_each(make_plain);
        keywords.insert("additionalProperties".into(), false.into());
    }
    for name in ["items", "additionalProperties"] {
        keywords.get_mut(name).into_iter().for_each(make_plain);
    }
}
