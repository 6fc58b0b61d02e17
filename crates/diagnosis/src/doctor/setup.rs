//! Whether the parts of an install are there: its webhook, CRDs, policies and endpoints.

use berth_admission::policy::{GROUP, Kind, PolicySet, crd};
use berth_admission::shell;
use berth_admission::webhook_configuration::{PODS_ENTRY, Service, WebhookConfiguration};
use berth_admission::wording::{counted, listed};
use k8s_openapi::api::discovery::v1::EndpointSlice;
use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::{
    CustomResourceDefinition, CustomResourceValidation,
};

use super::Check;

fn upgrade_crds() -> String {
    shell::inline("berth crds | kubectl apply --server-side --force-conflicts -f -")
}

pub fn webhook(configurations: &[WebhookConfiguration]) -> Check {
    let names = listed(
        configurations
            .iter()
            .map(|configuration| &configuration.metadata.name),
    );
    match configurations.len() {
        0 => Check::failed(
            "webhook",
            format!("no webhook configuration has {PODS_ENTRY}; install the chart"),
        ),
        1 => Check::ok("webhook", format!("configured by {names}")),
        _ => Check::failed(
            "webhook",
            format!("Berth is installed more than once: {names}"),
        ),
    }
}

pub fn crd_name(kind: Kind) -> String {
    format!("{}.{GROUP}", kind.plural())
}

pub fn definition(kind: Kind, found: Option<&CustomResourceDefinition>) -> Check {
    let name = crd_name(kind);
    let Some(found) = found else {
        return Check::failed(
            "CRDs",
            format!(
                "{name} is missing; install the chart, or run {}",
                upgrade_crds()
            ),
        );
    };
    let ours = serde_json::from_value(crd::definition(kind));
    if ours.is_ok_and(|ours| schema(&ours) == schema(found)) {
        return Check::ok("CRDs", format!("{name} is current"));
    }
    Check::failed(
        "CRDs",
        format!(
            "{name} is stale, or of another version than this berth; run {}",
            upgrade_crds()
        ),
    )
}

fn schema(definition: &CustomResourceDefinition) -> Option<&CustomResourceValidation> {
    definition.spec.versions.first()?.schema.as_ref()
}

/// `invalid` says what is wrong with each resource that was left out.
pub fn policies(set: &PolicySet, invalid: &[String]) -> Vec<Check> {
    let mut checks = vec![match set.policies().count() {
        0 => Check::warning(
            "policies",
            "there is no valid BerthPolicy, so no pod is changed",
        ),
        count => Check::ok("policies", format!("{} in use", counted(count, "policy"))),
    }];
    for problem in invalid {
        checks.push(Check::failed("policies", problem));
    }
    checks
}

pub fn endpoints(service: &Service, slices: &[EndpointSlice]) -> Check {
    // With the job hold-evictions, the controller's pods are behind another port.
    let is_the_webhooks = |slice: &&EndpointSlice| {
        slice
            .ports
            .iter()
            .flatten()
            .any(|port| port.name.as_deref() != Some("evictions"))
    };
    let ready = slices
        .iter()
        .filter(is_the_webhooks)
        .flat_map(|slice| &slice.endpoints)
        .filter(|endpoint| {
            endpoint.conditions.as_ref().and_then(|state| state.ready) != Some(false)
        })
        .count();
    let name = format!("Service {}/{}", service.namespace, service.name);
    if ready == 0 {
        return Check::failed(
            "endpoints",
            format!("{name} has no endpoints that are ready; look at Berth's pods"),
        );
    }
    Check::ok("endpoints", format!("{name} has {ready} ready"))
}
