//! Field ownership after `sync`. A patch makes Berth the owner of `spec.tolerations`, and the
//! author's next server-side apply would then fail with a conflict.

use serde_json::Value;

use crate::domain::model::metadata::FIELD_MANAGER;

/// The managed fields `now`, with the owner of the tolerations as it was `before` Berth's patch.
pub fn restored(before: &Value, now: &Value) -> Vec<Value> {
    let entries = |list: &Value| list.as_array().cloned().unwrap_or_default().into_iter();
    let mut owners: Vec<Value> = entries(before)
        .filter(|entry| entry["fieldsV1"]["f:spec"].get("f:tolerations").is_some())
        .collect();
    let same = |a: &Value, b: &Value| {
        ["manager", "operation", "subresource"]
            .iter()
            .all(|field| a[field] == b[field])
    };
    let others = entries(now).filter(|entry| entry["manager"] != FIELD_MANAGER);
    let others: Vec<Value> = others
        .filter(|entry| !owners.iter().any(|owner| same(owner, entry)))
        .collect();
    owners.extend(others);
    owners
}
