//! Asks the API server whether Berth's webhook answers, where a pod would be refused without it.

use berth_admission::decide::Rules;
use berth_admission::webhook_configuration::PODS_ENTRY;
use berth_diagnosis::doctor::probe;

use crate::cluster::{Cluster, pods};

/// None if that doesn't matter, or if the user may not make a dry run. It is made in `preferred`,
/// if that namespace is in scope.
pub async fn answers(cluster: &Cluster, rules: &Rules, preferred: Option<&str>) -> Option<bool> {
    rules.configuration.as_ref()?.failing_closed()?;
    let others = rules.namespaces.keys().map(String::as_str);
    let namespace = preferred
        .into_iter()
        .chain(others)
        .find(|name| rules.covering(name).is_some())?;
    let Err(error) = pods::try_out(cluster, namespace, &probe::pod(), |_, _| ()).await else {
        return Some(true);
    };
    let message = error.to_string();
    if message.contains(&format!("failed calling webhook \"{PODS_ENTRY}\"")) {
        return Some(false);
    }
    // Validation, quotas and Pod Security all come after the mutating webhooks.
    let is_past_webhook =
        error.is_admission_denial() || message.contains("quota") || message.contains("PodSecurity");
    is_past_webhook.then_some(true)
}
