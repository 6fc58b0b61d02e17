//! The rules of [`super::syntax`] again, in the form that a CRD can enforce. The length caps are
//! what lets the API server accept the CEL rules within its cost budget.

use std::borrow::Cow;
use std::ops::RangeInclusive;

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};

const NAME: &str = "[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?";
const DNS_PART: &str = "[a-z0-9]([-a-z0-9]*[a-z0-9])?";

fn subdomain() -> String {
    format!("{DNS_PART}([.]{DNS_PART})*")
}

fn key() -> String {
    format!("({}/)?{NAME}", subdomain())
}

fn string(pattern: &str, max_length: usize) -> Schema {
    json_schema!({"type": "string", "pattern": format!("^{pattern}$"), "maxLength": max_length})
}

fn key_string(pattern: &str) -> Schema {
    let mut schema = string(pattern, 317);
    // A second pattern, since RE2 has no look-ahead with which to cap the prefix.
    schema.insert(
        "allOf".into(),
        serde_json::json!([{"pattern": "^[^/]{0,253}(/.*)?$"}]),
    );
    schema
}

macro_rules! schemas {
    ($($name:ident => $schema:expr;)*) => {$(
        pub struct $name;

        impl JsonSchema for $name {
            fn schema_name() -> Cow<'static, str> {
                stringify!($name).into()
            }

            fn json_schema(_: &mut SchemaGenerator) -> Schema {
                $schema
            }
        }
    )*};
}

schemas! {
    LabelKey => key_string(&key());
    LabelKeyOrEmpty => key_string(&format!("({})?", key()));
    LabelValue => string(&format!("({NAME})?"), 63);
    LabelName => string(NAME, 63);
    NamespaceName => string(DNS_PART, 63);
    ObjectNameOrEmpty => string(&format!("({})?", subdomain()), 253);
    LabelMap => json_schema!({
        "type": "object",
        "maxProperties": 32,
        "additionalProperties": string(&format!("({NAME})?"), 63),
        "x-kubernetes-validations": [{
            "rule": format!("self.all(k, k.matches('^{}$') && k.matches('^[^/]{{0,253}}(/.*)?$'))", key()),
            "message": "each key must be a valid label key",
        }],
    });
}

/// A number of seconds, or `word`. `type(self) == int` would be over the API server's cost budget,
/// and `in` is not.
pub fn seconds_or(word: &str, range: RangeInclusive<i64>) -> Schema {
    json_schema!({
        "x-kubernetes-int-or-string": true,
        "minimum": range.start(),
        "maximum": range.end(),
        "x-kubernetes-validations": [{
            "rule": format!("type(self) in [int] || self == '{word}'"),
            "message": format!("write the seconds as a number with no unit or quotes, such as 60, or write {word}"),
        }],
    })
}

/// The word of a schema from `seconds_or`.
pub fn word_for_seconds(schema: &serde_json::Value) -> &str {
    let rule = schema["x-kubernetes-validations"][0]["rule"].as_str();
    rule.and_then(|rule| rule.split('\'').nth(1))
        .unwrap_or_default()
}
