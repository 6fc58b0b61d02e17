//! Writes on the controller's own pods how many nodes don't answer, for `doctor` and the forecast.

use berth_admission::model::Labelled;
use berth_drain::silent_node::POD_LABEL;
use berth_scheduler::probe_report::{self, ANNOTATION};
use k8s_openapi::api::core::v1::Pod;
use serde_json::json;

use crate::cluster::{ClusterError, pods};
use crate::runner::context::Context;

pub(super) async fn write(context: &Context, unanswered: u32) -> Result<(), ClusterError> {
    let (cluster, text) = (context.model.cluster(), probe_report::write(unanswered));
    let namespace = cluster.default_namespace();
    let outdated = {
        let all = context.model.cache.pods().current()?;
        let own = all
            .values()
            .flat_map(|pod| pod.as_ref())
            .filter(|pod| *pod.namespace == *namespace && pod.json.contains(POD_LABEL));
        Vec::from_iter(own.filter_map(|pod| {
            pods::view(&pod.json, |pod| {
                let is_current = pod.metadata.annotation(ANNOTATION).as_deref() == Some(&text);
                let is_replica = pod.is_alive() && pod.metadata.labels.label(POD_LABEL).is_some();
                (is_replica && !is_current).then(|| pod.metadata.name.to_string())
            })
            .ok()?
        }))
    };
    let patch = json!({"metadata": {"annotations": {ANNOTATION: text}}});
    for name in outdated {
        match cluster.within::<Pod>(namespace).merge(&name, &patch).await {
            Err(error) if !error.is_not_found() => return Err(error),
            _ => {}
        }
    }
    Ok(())
}
