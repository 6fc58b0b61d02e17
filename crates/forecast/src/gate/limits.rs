//! How long each workload may be down.

use std::collections::BTreeMap;
use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use berth_admission::wording::counted;
use berth_scheduler::ClusterSnapshot;
use berth_scheduler::needs::{MAX_OUTAGE, MIN_READY, MaxOutage, WorkloadNeeds};
use berth_scheduler::{Recovery, WorkloadName};

use crate::outage::WorkloadReport;

pub struct Limits {
    /// For a workload with no annotation.
    pub default_seconds: i64,
    /// Those that have annotations.
    pub namespaces: HashMap<String, WorkloadNeeds>,
}

impl Limits {
    pub fn of(&self, workload: &WorkloadReport) -> MaxOutage {
        self.of_needs(&workload.workload, &workload.needs)
    }

    fn of_needs(&self, name: &WorkloadName, needs: &WorkloadNeeds) -> MaxOutage {
        let none = WorkloadNeeds::default();
        let namespace = self.namespaces.get(&name.namespace).unwrap_or(&none);
        needs.max_outage(namespace, MaxOutage::Seconds(self.default_seconds))
    }

    /// The workloads that miss their limit with no failure at all, and why: those that are down, and `stranded`.
    pub fn missed_already(
        &self,
        snapshot: &ClusterSnapshot,
        stranded: &BTreeMap<Arc<WorkloadName>, Recovery>,
    ) -> BTreeMap<WorkloadName, String> {
        let down = snapshot
            .health()
            .into_iter()
            .filter(|(_, health)| health.is_down());
        let down = down.map(|(name, health)| (name, format!("it is down already, with {health}")));
        let stranded = stranded
            .iter()
            .map(|(name, recovery)| (name.clone(), format!("under this policy, {recovery}")));
        let has_a_limit = |name: &WorkloadName| {
            let of_pod = snapshot
                .pods_of(name)
                .first()
                .map(|id| snapshot.needs_of(snapshot.pod(*id)));
            let needs =
                of_pod.or_else(|| Some(snapshot.objects.workloads.get(name)?.needs.clone()));
            self.of_needs(name, &needs.unwrap_or_default()) != MaxOutage::Any
        };
        down.chain(stranded)
            .filter(|(name, _)| has_a_limit(name))
            .map(|(name, why)| ((*name).clone(), why))
            .collect()
    }

    pub fn allow(&self, workload: &WorkloadReport) -> bool {
        workload.possible_outage().map(MaxOutage::Seconds) <= Some(self.of(workload))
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

/// Says so if a gate can't see what some workloads need, since it may then pass a lost quorum.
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
