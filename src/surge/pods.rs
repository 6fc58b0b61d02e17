//! Surged pods, as the cache has them.

use berth_drain::DrainPod;
use berth_scheduler::PodInfo;

use crate::cluster::{ClusterError, pods};
use crate::snapshot::cache::ClusterCache;

/// Those that have the annotation, whatever it says, and are not being deleted. By uid.
pub(crate) fn with_a_record(cache: &ClusterCache) -> Result<Vec<DrainPod>, ClusterError> {
    let all = cache.pods().current()?;
    let noted = all
        .values()
        .flat_map(|pod| pod.as_ref())
        .filter(|pod| pod.has_surge_record);
    let mut found = Vec::from_iter(
        noted
            .map(|pod| drain_pod(&pod.json))
            .filter(|pod| pod.deletion.is_none()),
    );
    found.sort_by(|a, b| a.uid.cmp(&b.uid));
    Ok(found)
}

/// None if it has gone since the model was made.
pub(crate) fn cached_pod(cache: &ClusterCache, pod: &PodInfo) -> Option<DrainPod> {
    let all = cache.pods().current().ok()?;
    let found = drain_pod(&all.get(&*pod.title())?.as_ref().as_ref().ok()?.json);
    (found.uid == pod.uid).then_some(found)
}

/// One that can't be read is still there, and is named.
pub(crate) fn drain_pod(json: &str) -> DrainPod {
    pods::view(json, DrainPod::of).unwrap_or_else(|cause| {
        DrainPod::unreadable(&serde_json::from_str(json).unwrap_or_default(), &cause)
    })
}
