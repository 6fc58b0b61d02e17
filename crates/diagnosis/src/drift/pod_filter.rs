//! The pods that a command was asked about, by workload or by label.

use berth_admission::model::Selector;
use berth_admission::model::metadata::MetadataView;
use berth_scheduler::WorkloadName;

/// By default, all.
#[derive(Clone, Default)]
pub struct PodFilter {
    /// Each a kind and a name.
    pub workloads: Vec<(&'static str, String)>,
    pub labels: Selector,
}

impl PodFilter {
    pub fn is_all(&self) -> bool {
        self.workloads.is_empty() && self.labels.is_empty()
    }

    pub(super) fn has(&self, pod: &MetadataView<'_>) -> bool {
        let mut named = self.workloads.iter();
        self.labels.matches(&pod.labels)
            && (self.workloads.is_empty() || named.any(|(kind, name)| belongs(pod, kind, name)))
    }

    /// For one that has no pod.
    pub(super) fn has_workload(&self, workload: &WorkloadName) -> bool {
        let mut named = self.workloads.iter();
        self.is_all() || named.any(|(kind, name)| *kind == workload.kind && *name == workload.name)
    }
}

fn belongs(pod: &MetadataView<'_>, kind: &str, name: &str) -> bool {
    let owner = pod
        .controller()
        .map_or(("", ""), |owner| (&*owner.kind, &*owner.name));
    // These two name what they make after themselves, with a number.
    let is_numbered = |made: &str| {
        let (stem, number) = owner.1.rsplit_once('-').unwrap_or_default();
        owner.0 == made && stem == name && number.parse::<u64>().is_ok()
    };
    match kind {
        "Pod" => pod.name == name,
        "CronJob" => is_numbered("Job"),
        "DeploymentConfig" => is_numbered("ReplicationController"),
        _ => {
            let workload = pod.workload();
            (workload.kind, workload.name) == (kind, name) || owner == (kind, name)
        }
    }
}
