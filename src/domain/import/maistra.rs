//! A Maistra ServiceMeshControlPlane. There a component's selector and its tolerations each replace
//! the default whole, unless empty, which is how a policy's layers work too.

use serde_json::{Map, Value};

use super::notes::Notes;
use super::settings;
use crate::domain::model::{Failure, Selector, syntax};
use crate::domain::policy::{Component, Matcher, PolicySpec, Seconds, Settings};
use crate::domain::wording::listed;

pub(super) fn convert(object: &Value, namespace: &str, notes: &mut Notes) -> PolicySpec {
    let spec = &object["spec"];
    let rest = entries(spec, "spec", notes)
        .filter(|(key, _)| !["runtime", "gateways"].contains(&key.as_str()));
    let rest = listed(rest.map(|(key, _)| format!("spec.{key}")));
    if !rest.is_empty() {
        notes.lost(
            &format!("the rest ({rest})"),
            "only spec.runtime and the runtime of the gateways are read",
        );
    }
    leave_others(
        &spec["runtime"],
        "spec.runtime",
        &["defaults", "components"],
        notes,
    );
    let defaults = runtime(&spec["runtime"]["defaults"], "spec.runtime.defaults", notes);
    let mut policy = PolicySpec {
        namespaces: Some(vec![namespace.into()]),
        priority: 10,
        defaults,
        ..PolicySpec::default()
    };

    let gateways = &spec["gateways"];
    // First, since they may carry the labels of the two standard gateways too.
    for group in ["additionalIngress", "additionalEgress"] {
        for (name, gateway) in entries(&gateways[group], &format!("spec.gateways.{group}"), notes) {
            let field = format!("spec.gateways.{group}.{name}.runtime");
            if gateway["namespace"]
                .as_str()
                .is_some_and(|own| own != namespace)
            {
                notes.lost(
                    &field,
                    "the gateway is in another namespace, which needs a policy of its own",
                );
            } else {
                add(&mut policy, named(name), &gateway["runtime"], &field, notes);
            }
        }
    }
    for (key, value) in entries(
        &spec["runtime"]["components"],
        "spec.runtime.components",
        notes,
    ) {
        add(
            &mut policy,
            component(key),
            value,
            &format!("spec.runtime.components.{key}"),
            notes,
        );
    }
    for name in ["ingress", "egress"] {
        add(
            &mut policy,
            named(name),
            &gateways[name]["runtime"],
            &format!("spec.gateways.{name}.runtime"),
            notes,
        );
    }
    policy
}

fn entries<'v>(
    map: &'v Value,
    field: &str,
    notes: &mut Notes,
) -> impl Iterator<Item = (&'v String, &'v Value)> + use<'v> {
    if !map.is_object() && !map.is_null() {
        notes.lost(field, "it is not a map");
    }
    map.as_object().into_iter().flat_map(Map::iter)
}

fn leave_others(map: &Value, field: &str, read: &[&str], notes: &mut Notes) {
    for (key, _) in entries(map, field, notes).filter(|(key, _)| !read.contains(&key.as_str())) {
        notes.lost(
            &format!("{field}.{key}"),
            "Berth sets only a pod's nodeSelector and tolerations",
        );
    }
}

fn runtime(runtime: &Value, field: &str, notes: &mut Notes) -> Settings {
    let pod = &runtime["pod"];
    let pod_field = format!("{field}.pod");
    leave_others(runtime, field, &["pod"], notes);
    leave_others(pod, &pod_field, &["nodeSelector", "tolerations"], notes);
    Settings {
        node_selector: settings::node_selector(
            &pod["nodeSelector"],
            &format!("{pod_field}.nodeSelector"),
            notes,
        ),
        ..settings::tolerations(
            &pod["tolerations"],
            &format!("{pod_field}.tolerations"),
            notes,
        )
    }
}

fn named(name: &str) -> Component {
    Component {
        name: name.into(),
        ..Component::default()
    }
}

/// Maistra's name for a component, where its pods are labelled otherwise.
fn component(key: &str) -> Component {
    let labelled = |name: &str, label: (&str, &str)| {
        let labels = Selector {
            match_labels: [label].into_iter().collect(),
            ..Selector::default()
        };
        Component {
            matchers: Some(vec![Matcher {
                labels,
                ..Matcher::default()
            }]),
            ..named(name)
        }
    };
    match key {
        "tracing" | "tracing.jaeger" | "tracing.jaeger.allInOne" => named("jaeger"),
        "tracing.jaeger.elasticsearch" => labelled("elasticsearch", ("component", "elasticsearch")),
        _ => named(key),
    }
}

fn add(
    policy: &mut PolicySpec,
    mut component: Component,
    source: &Value,
    field: &str,
    notes: &mut Notes,
) {
    let settings = &mut component.settings;
    *settings = runtime(source, field, notes);
    for failure in Failure::BOTH {
        // Its own tolerations replace the default's whole list, the waits included.
        if settings.tolerations.is_some() && policy.defaults.seconds(failure).is_some() {
            settings
                .seconds_mut(failure)
                .get_or_insert(Seconds::Unchanged);
        }
    }
    let name = &component.name;
    if !component.settings.sets_a_value() {
        return;
    }
    if name.is_empty() || name.contains('.') || syntax::label_value(name).is_err() {
        notes.lost(
            field,
            "no pod is labelled with this name; write a component with a `match` for it",
        );
    } else if policy
        .components
        .iter()
        .any(|earlier| earlier.name == *name)
    {
        notes.lost(
            field,
            format_args!("an earlier entry already places the component {name}"),
        );
    } else {
        policy.components.push(component);
    }
}
