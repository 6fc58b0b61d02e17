//! Holds a value to the CRD's schema: known fields, types, allowed words, ranges and sizes. What
//! fails is reported and left out, so that the rest can still be read and checked.

use serde_json::{Map, Value};

use super::MAX_SECONDS;
use super::problem::Problems;
use crate::model::schema::word_for_seconds;
use crate::wording::{clipped, nearest};
use crate::yaml::Path;

pub fn describe(value: &Value) -> String {
    match value {
        Value::Null => "nothing".into(),
        Value::Bool(flag) => format!("the boolean {flag}"),
        Value::Number(number) => format!("the number {number}"),
        Value::String(text) => format!("the string {:?}", clipped(text, 60)),
        Value::Array(_) => "a list".into(),
        Value::Object(_) => "a map".into(),
    }
}

/// The part of `value` that fits `schema`.
pub fn conform(
    value: &Value,
    schema: &Value,
    path: &Path,
    problems: &mut Problems,
) -> Option<Value> {
    // Only seconds have no type, since they are a number or a word.
    match (schema["type"].as_str(), value) {
        (Some("object"), Value::Object(map)) => Some(object(map, schema, path, problems)),
        (Some("array"), Value::Array(items)) => Some(array(items, schema, path, problems)),
        (Some("string"), Value::String(text)) => word(text, schema, path, problems),
        (Some("boolean"), Value::Bool(_)) => Some(value.clone()),
        (None, Value::String(text)) if text == word_for_seconds(schema) => Some(value.clone()),
        (Some("integer") | None, Value::Number(number))
            if !number.is_f64() || number.as_f64() > Some(1e15) =>
        {
            in_range(value, schema, path, problems)
        }
        _ => {
            let message = format!("expected {}, found {}", expected(schema), describe(value));
            problems.malformed(path, message, type_fix(value, schema));
            None
        }
    }
}

fn expected(schema: &Value) -> String {
    let plain = match schema["type"].as_str() {
        Some("object") => "a map",
        Some("array") => "a list",
        Some("string") => "a string",
        Some("boolean") => "true or false",
        Some(_) => "a whole number",
        None => {
            return format!(
                "a whole number of seconds, or `{}`",
                word_for_seconds(schema)
            );
        }
    };
    plain.into()
}

/// What to do about a value of the wrong type.
fn type_fix(value: &Value, schema: &Value) -> String {
    let fix = match (schema["type"].as_str(), value) {
        (Some("object"), Value::String(_)) if schema["properties"].is_object() => {
            let names: Vec<&str> = fields(schema).collect();
            return format!("put it under one of: {}", names.join(", "));
        }
        (Some("object"), _) => "write `key: value` pairs, with no `-` before them",
        (Some("array"), _) => "put it in brackets, or begin each item with `- `",
        (Some("string"), Value::Null) => "for an empty value, write \"\"",
        (Some("string"), Value::Bool(_) | Value::Number(_)) => "put it in quotes",
        (Some("string"), _) => "give one value",
        (Some("boolean"), _) => "write true or false, with no quotes",
        (Some(_), _) => "write digits only, with no quotes or unit",
        (None, _) => "write the seconds as digits only, with no quotes or unit",
    };
    fix.into()
}

fn in_range(value: &Value, schema: &Value, path: &Path, problems: &mut Problems) -> Option<Value> {
    let least = schema["minimum"].as_i64().unwrap_or(0);
    let most = schema["maximum"].as_i64().unwrap_or(MAX_SECONDS);
    if value
        .as_i64()
        .is_some_and(|number| (least..=most).contains(&number))
    {
        return Some(value.clone());
    }
    problems.malformed(
        path,
        format!("{value} is out of range"),
        format!("use a number from {least} to {most}"),
    );
    None
}

fn strings(list: &Value) -> impl Iterator<Item = &str> + Clone {
    list.as_array()
        .into_iter()
        .flatten()
        .filter_map(Value::as_str)
}

fn fields(schema: &Value) -> impl Iterator<Item = &str> + Clone {
    schema["properties"]
        .as_object()
        .into_iter()
        .flat_map(Map::keys)
        .map(String::as_str)
}

pub fn suggest<'c>(word: &str, known: impl Iterator<Item = &'c str> + Clone) -> String {
    match nearest(word, known.clone()) {
        Some(near) => format!("did you mean `{near}`?"),
        None => format!(
            "use one of: {}",
            known
                .filter(|name| !name.is_empty())
                .collect::<Vec<_>>()
                .join(", ")
        ),
    }
}

fn word(text: &str, schema: &Value, path: &Path, problems: &mut Problems) -> Option<Value> {
    let allowed = strings(&schema["enum"]);
    if schema["enum"].is_null() || allowed.clone().any(|word| word == text) {
        return Some(text.into());
    }
    problems.malformed(
        path,
        format!("{:?} is not allowed here", clipped(text, 60)),
        suggest(text, allowed),
    );
    None
}

fn check_size(size: usize, limit: &Value, path: &Path, problems: &mut Problems) {
    if limit.as_u64().is_some_and(|limit| size as u64 > limit) {
        problems.error(
            path,
            format!("{size} entries are too many"),
            format!("use at most {limit}"),
        );
    }
}

fn array(items: &[Value], schema: &Value, path: &Path, problems: &mut Problems) -> Value {
    check_size(items.len(), &schema["maxItems"], path, problems);
    let schema = &schema["items"];
    // A blank keeps the later items at their own indexes.
    let blank = || {
        if schema["type"] == "object" {
            Value::Object(Map::new())
        } else {
            "".into()
        }
    };
    let each =
        |(index, item)| conform(item, schema, &path.index(index), problems).unwrap_or_else(blank);
    items.iter().enumerate().map(each).collect()
}

fn object(map: &Map<String, Value>, schema: &Value, path: &Path, problems: &mut Problems) -> Value {
    check_size(map.len(), &schema["maxProperties"], path, problems);
    let mut kept = Map::new();
    for (name, value) in map {
        let field = match schema["properties"].as_object() {
            None => Some(&schema["additionalProperties"]),
            Some(known) => known.get(name),
        };
        let Some(field) = field else {
            stray_field(name, schema, path, problems);
            continue;
        };
        // The API server drops a null field, so it is as if it were not there.
        if value.is_null() && schema["properties"].is_object() {
            problems.warning(
                &path.key(name),
                "this has no value, so it is ignored",
                "give it one, or remove it",
            );
        } else if let Some(value) = conform(value, field, &path.key(name), problems) {
            kept.insert(name.clone(), value);
        }
    }
    for name in strings(&schema["required"]).filter(|name| !kept.contains_key(*name)) {
        let choices = strings(&schema["properties"][name]["enum"])
            .collect::<Vec<_>>()
            .join(", ");
        let fix = if choices.is_empty() {
            format!("add `{name}`")
        } else {
            format!("add `{name}`, one of: {choices}")
        };
        problems.malformed(&path.key(name), format!("`{name}` is missing"), fix);
    }
    kept.into()
}

/// Reports a field that `schema` lacks, which may only be indented too little.
fn stray_field(name: &str, schema: &Value, parent: &Path, problems: &mut Problems) {
    let has_it = |child: &&str| fields(&schema["properties"][child]).any(|field| field == name);
    match fields(schema).find(has_it) {
        Some(child) => {
            problems.bad_key(
                &parent.key(name),
                format!("unknown field `{name}`"),
                format!("indent it under `{child}`"),
            );
            problems.excuse(parent.key(name));
        }
        None => unknown_field(name, fields(schema), parent, problems),
    }
}

pub fn unknown_field<'c>(
    name: &str,
    known: impl Iterator<Item = &'c str> + Clone,
    parent: &Path,
    problems: &mut Problems,
) {
    let message = format!("unknown field `{}`", clipped(name, 60));
    let fix = if name.contains(['\u{a0}', '\u{feff}', '\u{200b}']) {
        "the name holds an invisible character, such as a no-break space; retype the line".into()
    } else {
        suggest(name, known.clone())
    };
    problems.bad_key(&parent.key(name), message, fix);
    problems.excuse(parent.key(nearest(name, known).unwrap_or(name)));
}
