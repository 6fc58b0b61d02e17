//! Whether the namespaces that policies are meant for are in the webhook's scope.

use std::collections::BTreeMap;

use berth_admission::model::namespace::Namespace;
use berth_admission::policy::PolicySet;
use berth_admission::shell;
use berth_admission::webhook_configuration::{ENABLED_LABEL, WebhookConfiguration};
use berth_admission::wording::{counted, listed};

use super::Check;
use super::annotations::clashes;

const NAME: &str = "namespaces";

/// `namespaces` are all that there are, unless one was `asked_for`.
pub fn judge(
    namespaces: &BTreeMap<String, Namespace>,
    asked_for: bool,
    configuration: &WebhookConfiguration,
    set: &PolicySet,
) -> Vec<Check> {
    let mut checks = Vec::new();
    if !asked_for {
        checks.extend(absent(namespaces, set));
    }
    let mut in_scope = 0;
    for (name, namespace) in namespaces {
        let covering = set.covering(name, &namespace.labels);
        let is_named = covering
            .iter()
            .any(|policy| policy.spec.namespaces.is_some());
        if configuration.includes(&namespace.labels) {
            in_scope += 1;
            for clash in clashes(&namespace.annotations, &covering, set) {
                checks.push(Check::failed(
                    "annotations",
                    format!("namespace {name}: {clash}"),
                ));
            }
        } else if asked_for || is_named {
            checks.push(out_of_scope(name, namespace, configuration));
        }
    }
    if in_scope > 0 {
        checks.push(Check::ok(
            NAME,
            format!("{} in scope", counted(in_scope, "namespace")),
        ));
    } else if !asked_for {
        let fix = shell::inline(format_args!(
            "kubectl label namespace NAME {ENABLED_LABEL}=true"
        ));
        checks.push(Check::failed(
            NAME,
            format!("no namespace is opted in; run {fix}"),
        ));
    }
    checks
}

fn absent(namespaces: &BTreeMap<String, Namespace>, set: &PolicySet) -> Vec<Check> {
    let mut checks = Vec::new();
    for policy in set.policies() {
        let named = policy.spec.namespaces.iter().flatten();
        let absent = listed(named.filter(|name| !namespaces.contains_key(*name)));
        if !absent.is_empty() {
            let message = format!(
                "policy {} names {absent}, and there is no such namespace",
                policy.name
            );
            checks.push(Check::warning(NAME, message));
        }
    }
    checks
}

fn out_of_scope(name: &str, namespace: &Namespace, configuration: &WebhookConfiguration) -> Check {
    let labelled = namespace
        .labels
        .iter()
        .chain([(ENABLED_LABEL, "true")])
        .collect();
    let message = if configuration.includes(&labelled) {
        let fix = shell::inline(format_args!(
            "kubectl label --overwrite namespace {name} {ENABLED_LABEL}=true"
        ));
        format!("{name} is not opted in; run {fix}")
    } else {
        format!(
            "{name} is excluded, as Berth's own namespace and the chart's excludedNamespaces are"
        )
    };
    Check::failed(NAME, message)
}

/// A namespace in scope to try a pod in: if possible one that is not going away, and has a policy.
pub fn for_probe<'n>(
    namespaces: &'n BTreeMap<String, Namespace>,
    configuration: &WebhookConfiguration,
    set: &PolicySet,
) -> Option<&'n str> {
    namespaces
        .iter()
        .filter(|(_, namespace)| configuration.includes(&namespace.labels))
        .min_by_key(|(name, namespace)| {
            (
                namespace.terminating,
                set.covering(name, &namespace.labels).is_empty(),
                namespace.sets_a_wait(),
            )
        })
        .map(|(name, _)| name.as_str())
}
