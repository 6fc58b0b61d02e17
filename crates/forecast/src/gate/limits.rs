//! How long each workload may be down.

use std::collections::{BTreeSet, HashMap};

use berth_admission::wording::counted;
use berth_scheduler::ClusterSnapshot;
use berth_scheduler::needs::{MAX_OUTAGE, MIN_READY, MaxOutage, WorkloadNeeds};

use crate::outage::WorkloadReport;

pub struct Limits {
    /// For a workload with no annotation.
    pub default_seconds: i64,
    /// Those that have annotations.
    pub namespaces: HashMap<String, WorkloadNeeds>,
}

impl Limits {
    pub fn of(&self, workload: &WorkloadReport) -> MaxOutage {
        let none = WorkloadNeeds::default();
        let namespace = self
            .namespaces
            .get(&workload.workload.namespace)
            .unwrap_or(&none);
        workload
            .needs
            .max_outage(namespace, MaxOutage::Seconds(self.default_seconds))
    }

    pub fn allow(&self, workload: &WorkloadReport) -> bool {
        workload.outage().map(MaxOutage::Seconds) <= Some(self.of(workload))
    }

    /// Whether its limit comes from a valid annotation, its own or its namespace's.
    pub fn are_stated_for(&self, workload: &WorkloadReport) -> bool {
        let namespace = self.namespaces.get(&workload.workload.namespace);
        let mut both = namespace.into_iter().chain([&workload.needs]);
        self.invalid_annotations(workload).is_empty() && both.any(WorkloadNeeds::states_max_outage)
    }

    /// Each names its object.
    pub fn invalid_annotations(&self, workload: &WorkloadReport) -> Vec<String> {
        let own = [
            workload.needs.invalid_min_ready(),
            workload.needs.invalid_max_outage(),
        ];
        let own = own
            .into_iter()
            .flatten()
            .map(|error| format!("{}: {error}", workload.workload));
        let namespace = self.namespaces.get(&workload.workload.namespace);
        let of_namespace = namespace.and_then(WorkloadNeeds::invalid_max_outage);
        own.chain(
            of_namespace.map(|error| format!("Namespace {}: {error}", workload.workload.namespace)),
        )
        .collect()
    }
}

/// A warning if a gate can't see what some workloads need, since it may then pass a lost quorum.
pub fn unread_annotations(snapshot: &ClusterSnapshot) -> Option<String> {
    let names = snapshot.pods().map(|(_, pod)| &*pod.workload);
    let unread = BTreeSet::from_iter(names.filter(|name| {
        name.group.is_empty()
            && ["Deployment", "StatefulSet"].contains(&name.kind.as_str())
            && !snapshot.objects.workloads.contains_key(name)
    }));
    (!unread.is_empty()).then(|| {
        format!(
            "the Deployment or StatefulSet of {} was not read, so {MIN_READY} and {MAX_OUTAGE} count only on pods and namespaces there",
            counted(unread.len(), "workload")
        )
    })
}
