//! A Maistra ServiceMeshControlPlane. There a component's selector and its tolerations each replace
//! the default whole, unless empty, which is how a policy's layers work too.

use serde_json::{Map, Value};

use super::notes::Notes;
use super::settings;
use crate::model::{Failure, Selector, syntax};
use crate::policy::{Component, Matcher, PolicySpec, Seconds, Settings};
use crate::wording::listed;

/// The first policy is for `namespace`. Each other is for a namespace that has only gateways.
pub(super) fn convert(object: &Value, namespace: &str, notes: &mut Notes) -> Vec<PolicySpec> {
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
    let mut policies = vec![PolicySpec {
        defaults,
        ..policy_for(namespace)
    }];
    let gateways = &spec["gateways"];
    let standard = ["ingress", "egress"];
    let may_be_mistaken = standard
        .iter()
        .any(|name| gateways[name]["runtime"]["pod"].is_object());

    // First, since they carry the labels of the two standard gateways too.
    for group in ["additionalIngress", "additionalEgress"] {
        for (name, gateway) in entries(&gateways[group], &format!("spec.gateways.{group}"), notes) {
            let component = match gateway["service"]["metadata"]["labels"]["app"].as_str() {
                Some(app) => labelled(name, ("app", app)),
                None => named(name),
            };
            let field = format!("spec.gateways.{group}.{name}.runtime");
            add_gateway(
                &mut policies,
                component,
                gateway,
                may_be_mistaken,
                &field,
                notes,
            );
        }
    }
    for (key, value) in entries(
        &spec["runtime"]["components"],
        "spec.runtime.components",
        notes,
    ) {
        let field = format!("spec.runtime.components.{key}");
        let settings = overlay(&policies[0].defaults, value, &field, notes);
        add(
            &mut policies[0],
            Component {
                settings,
                ..component(key)
            },
            &field,
            notes,
        );
    }
    for name in standard {
        let gateway = &gateways[name];
        let component = match gateway["service"]["metadata"]["labels"]["istio"].as_str() {
            Some(own) => labelled(name, ("istio", own)),
            None => named(name),
        };
        let field = format!("spec.gateways.{name}.runtime");
        add_gateway(&mut policies, component, gateway, false, &field, notes);
    }
    policies
}

fn policy_for(namespace: &str) -> PolicySpec {
    PolicySpec {
        namespaces: Some(vec![namespace.into()]),
        priority: 10,
        ..PolicySpec::default()
    }
}

/// One that `may_be_mistaken` for a standard gateway must inherit nothing from that.
fn add_gateway(
    policies: &mut Vec<PolicySpec>,
    mut component: Component,
    gateway: &Value,
    may_be_mistaken: bool,
    field: &str,
    notes: &mut Notes,
) {
    let defaults = policies[0].defaults.clone();
    component.settings = overlay(&defaults, &gateway["runtime"], field, notes);
    let mut index = 0;
    if let Some(namespace) = gateway["namespace"]
        .as_str()
        .filter(|name| !name.is_empty())
    {
        let new = policy_for(namespace);
        let known = policies
            .iter()
            .position(|policy| policy.namespaces == new.namespaces);
        index = known.unwrap_or(policies.len());
        if known.is_none() {
            policies.push(new);
        }
    }
    let settings = &mut component.settings;
    if may_be_mistaken || index > 0 {
        settings.node_selector = settings
            .node_selector
            .take()
            .or(defaults.node_selector.clone());
        settings.tolerations = settings.tolerations.take().or(defaults.tolerations.clone());
        for failure in Failure::BOTH {
            *settings.seconds_mut(failure) =
                settings.seconds(failure).or(defaults.seconds(failure));
        }
    }
    if may_be_mistaken {
        settings.node_selector.get_or_insert_default();
        settings.tolerations.get_or_insert_default();
        for failure in Failure::BOTH {
            settings
                .seconds_mut(failure)
                .get_or_insert(Seconds::Unchanged);
        }
    }
    add(&mut policies[index], component, field, notes);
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

fn labelled(name: &str, label: (&str, &str)) -> Component {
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
}

/// Maistra's name for a component, where its pods are labelled otherwise.
fn component(key: &str) -> Component {
    match key {
        "tracing" | "tracing.jaeger" | "tracing.jaeger.allInOne" => named("jaeger"),
        "tracing.jaeger.elasticsearch" => labelled("elasticsearch", ("component", "elasticsearch")),
        "3scale" => labelled(key, ("app", "3scale-istio-adapter")),
        _ => named(key),
    }
}

fn overlay(defaults: &Settings, source: &Value, field: &str, notes: &mut Notes) -> Settings {
    let mut settings = runtime(source, field, notes);
    for failure in Failure::BOTH {
        // Its own tolerations replace the default's whole list, the waits included.
        if settings.tolerations.is_some() && defaults.seconds(failure).is_some() {
            settings
                .seconds_mut(failure)
                .get_or_insert(Seconds::Unchanged);
        }
    }
    settings
}

fn add(policy: &mut PolicySpec, component: Component, field: &str, notes: &mut Notes) {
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
