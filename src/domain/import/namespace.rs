//! The namespace annotations of PodNodeSelector, PodTolerationRestriction and OpenShift.

use serde_json::Value;

use super::notes::Notes;
use super::settings;
use crate::domain::model::namespace::{
    ALLOWED_TOLERATIONS, DEFAULT_TOLERATIONS, NODE_SELECTOR, OPENSHIFT_NODE_SELECTOR,
};
use crate::domain::model::syntax;
use crate::domain::policy::{OnConflict, PolicySpec, Settings};

pub(super) fn convert(object: &Value, name: &str, notes: &mut Notes) -> PolicySpec {
    let [selector, openshift, tolerations, allowed] = [
        NODE_SELECTOR,
        OPENSHIFT_NODE_SELECTOR,
        DEFAULT_TOLERATIONS,
        ALLOWED_TOLERATIONS,
    ]
    .map(|key| {
        let value = object["metadata"]["annotations"].get(key)?;
        if !value.is_string() && !value.is_null() {
            notes.lost(key, "it is not a string; put it in quotes");
        }
        Some((key, value.as_str().unwrap_or_default()))
    });
    let mut defaults = Settings::default();
    if let Some((key, text)) = tolerations.filter(|(_, text)| !text.is_empty()) {
        match serde_json::from_str(text) {
            Ok(list) => defaults = settings::tolerations(&list, key, notes),
            Err(error) => notes.lost(key, format_args!("it is not JSON: {error}")),
        }
        defaults
            .tolerations
            .take_if(|tolerations| tolerations.is_empty());
    }
    if selector.is_some() && openshift.is_some() {
        notes.lost(
            OPENSHIFT_NODE_SELECTOR,
            format_args!("OpenShift ignores it beside {NODE_SELECTOR}"),
        );
    }
    match selector
        .or(openshift)
        .map(|(key, text)| (key, syntax::label_list(text)))
    {
        Some((key, Err(why))) => notes.lost(key, why),
        Some((key, Ok(labels))) if labels.is_empty() => notes.lost(
            key,
            "it is empty, which only turns off the cluster's default",
        ),
        Some((_, Ok(labels))) => {
            defaults.node_selector = Some(labels);
            // The plugins refuse a pod with another value for one of their keys.
            defaults.on_conflict.placement = Some(OnConflict::Deny);
        }
        None => {}
    }
    if allowed.is_some() {
        notes.lost(ALLOWED_TOLERATIONS, "Berth does not restrict tolerations");
    }
    PolicySpec {
        namespaces: Some(vec![name.into()]),
        defaults,
        ..PolicySpec::default()
    }
}
