//! A pod spec's selector and tolerations, as a policy's settings.

use serde::Deserialize;
use serde_json::Value;

use super::notes::Notes;
use crate::model::effect::NO_SCHEDULE;
use crate::model::{Failure, Labels, Toleration, syntax};
use crate::policy::{MAX_SECONDS, Seconds, Settings};

pub(super) fn node_selector(selector: &Value, field: &str, notes: &mut Notes) -> Option<Labels> {
    if !selector.is_object() && !selector.is_null() {
        notes.unreadable(field, "it is not a map");
    }
    let mut pairs = Vec::new();
    for (key, value) in selector.as_object()? {
        match label(key, value) {
            Ok(value) => pairs.push((key.as_str(), value)),
            Err(fix) => notes.unreadable(&format!("{field}[{key:?}]"), fix),
        }
    }
    if pairs.is_empty() {
        return None;
    }
    Some(pairs.into_iter().collect())
}

/// The label's value, or what to change about the label.
fn label<'v>(key: &str, value: &'v Value) -> Result<&'v str, &'static str> {
    let value = value
        .as_str()
        .ok_or("its value is not a string; put it in quotes")?;
    syntax::label_key(key)?;
    syntax::label_value(value)?;
    Ok(value)
}

/// Not-ready and unreachable entries become the seconds. An empty list sets nothing.
pub(super) fn tolerations(list: &Value, field: &str, notes: &mut Notes) -> Settings {
    let mut settings = Settings::default();
    if !list.is_array() && !list.is_null() {
        notes.unreadable(field, "it is not a list");
    }
    for (index, entry) in list.as_array().into_iter().flatten().enumerate() {
        let field = format!("{field}[{index}]");
        settings.tolerations.get_or_insert_default();
        let known = ["key", "operator", "value", "effect", "tolerationSeconds"];
        if let Some(unknown) = entry
            .as_object()
            .and_then(|map| map.keys().find(|key| !known.contains(&key.as_str())))
        {
            notes.unreadable(
                &field,
                format_args!("a toleration has no field `{unknown}`"),
            );
            continue;
        }
        match Toleration::deserialize(entry) {
            Ok(toleration) => take(&mut settings, toleration.to_static(), &field, notes),
            Err(error) => notes.unreadable(&field, error),
        }
    }
    settings
}

fn take(
    settings: &mut Settings,
    mut toleration: Toleration<'static>,
    field: &str,
    notes: &mut Notes,
) {
    let spelled = (toleration.key.is_empty() || syntax::label_key(&toleration.key).is_ok())
        && syntax::label_value(&toleration.value).is_ok();
    if matches!(&*toleration.operator, "Gt" | "Lt") {
        notes.unreadable(field, format_args!("{toleration} is not valid in a policy"));
        return;
    }
    // The API server refuses such an entry too, so no running pod depends on it.
    if !spelled || !toleration.is_well_formed() {
        notes.lost(field, format_args!("{toleration} is not valid in a policy"));
        return;
    }
    if toleration.seconds > Some(MAX_SECONDS) {
        notes.add(format!(
            "{field}: its seconds are cut to {MAX_SECONDS}, a year"
        ));
    }
    toleration.seconds = toleration
        .seconds
        .map(|seconds| seconds.clamp(0, MAX_SECONDS));
    let failures: Vec<Failure> = Failure::BOTH
        .into_iter()
        .filter(|failure| failure.tolerated_by(&toleration))
        .collect();
    if failures.is_empty() {
        settings
            .tolerations
            .get_or_insert_default()
            .push(toleration);
        return;
    }
    // Only the first match counts, and an unlimited one has no number of seconds to become.
    let wait = toleration.seconds.map_or(Seconds::Unchanged, Seconds::Wait);
    for failure in failures {
        settings.seconds_mut(failure).get_or_insert(wait);
    }
    if toleration.key.is_empty() {
        notes.lost(
            &format!("the NoExecute part of {field}"),
            "a policy can't give a wildcard for NoExecute; name the taints",
        );
    } else if toleration.seconds.is_none() {
        notes.lost(
            field,
            format_args!("a policy can't wait for ever; the longest is {MAX_SECONDS} seconds"),
        );
    }
    if toleration.effect.is_empty() {
        settings
            .tolerations
            .get_or_insert_default()
            .push(Toleration {
                effect: NO_SCHEDULE.into(),
                ..toleration
            });
    }
}
