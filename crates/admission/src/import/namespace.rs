//! The namespace annotations of PodNodeSelector, PodTolerationRestriction and OpenShift.

use serde_json::Value;

use super::notes::Notes;
use super::settings;
use crate::model::namespace::{
    ALLOWED_TOLERATIONS, DEFAULT_TOLERATIONS, NODE_SELECTOR, OPENSHIFT_NODE_SELECTOR,
    tolerations_json,
};
use crate::model::syntax;
use crate::policy::{OnConflict, PolicySpec, Settings};

struct Annotation<'a> {
    key: &'static str,
    text: &'a str,
}

pub(super) fn convert(object: &Value, name: &str, notes: &mut Notes) -> PolicySpec {
    let selector = annotation(object, NODE_SELECTOR, notes);
    let openshift = annotation(object, OPENSHIFT_NODE_SELECTOR, notes);
    let tolerations = annotation(object, DEFAULT_TOLERATIONS, notes);
    let allowed = annotation(object, ALLOWED_TOLERATIONS, notes);

    let mut defaults = Settings::default();
    if let Some(Annotation { key, text }) = tolerations
        && !text.is_empty()
    {
        match tolerations_json(text) {
            Ok(list) => defaults = settings::tolerations(&list, key, notes),
            Err(error) => notes.unreadable(
                key,
                format_args!("it is not JSON with a list of tolerations: {error}"),
            ),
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
    if let Some(Annotation { key, text }) = selector.or(openshift) {
        match syntax::label_list(text) {
            Err(why) => notes.unreadable(key, why),
            Ok(labels) if labels.is_empty() => notes.lost(
                key,
                "it is empty, which only turns off the cluster's default",
            ),
            Ok(labels) => {
                defaults.node_selector = Some(labels);
                // The plugins refuse a pod with another value for one of their keys.
                defaults.on_conflict.placement = Some(OnConflict::Deny);
            }
        }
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

fn annotation<'a>(
    object: &'a Value,
    key: &'static str,
    notes: &mut Notes,
) -> Option<Annotation<'a>> {
    let value = object["metadata"]["annotations"].get(key)?;
    if !value.is_string() && !value.is_null() {
        notes.unreadable(key, "it is not a string; put it in quotes");
    }
    Some(Annotation {
        key,
        text: value.as_str().unwrap_or_default(),
    })
}
