//! A pod as the scheduler and a quota see it.

use berth_admission::model::Labelled;
use berth_admission::model::affinity::NodeAffinity;
use berth_admission::model::node::OS_LABEL;
use berth_admission::model::pod::PodRef;
use berth_admission::model::{Labels, Node, Toleration};

use crate::pod_constraints::{HostPort, PodTerm, Spread};
use crate::pod_requests;
use crate::pod_view::{Spec, Terms};
use crate::resource_list::{CPU, MEMORY, ResourceList};
use crate::unknown_reason::UnknownReason;
use crate::workload_name::WorkloadName;

/// GKE's differs from the default one only in its scores.
const DEFAULT_SCHEDULERS: [&str; 3] = [
    "",
    "default-scheduler",
    "gke.io/optimize-utilization-scheduler",
];

#[derive(Clone, Debug, Default, PartialEq)]
pub struct SchedulingRequirements {
    pub namespace: String,
    pub labels: Labels,
    pub requests: ResourceList,
    /// Set in the pod's own spec, which bypasses the scheduler.
    pub node_name: Option<String>,
    pub node_selector: Labels,
    pub node_affinity: Option<NodeAffinity>,
    /// What its images were built for, where that is known.
    pub os: Option<Box<str>>,
    pub tolerations: Vec<Toleration<'static>>,
    pub ports: Vec<HostPort>,
    pub affinity: Vec<PodTerm>,
    pub anti_affinity: Vec<PodTerm>,
    pub spread: Vec<Spread>,
    pub claims: Vec<String>,
    /// Whether a claim that is missing comes with the pod, as a StatefulSet's does.
    pub brings_claims: bool,
    /// None in a template, which names only the class.
    pub priority: Option<i32>,
    pub priority_class: String,
    pub may_preempt: bool,
    pub grace_seconds: i64,
    pub limits: ResourceList,
    /// What a quota may insist on, and some container lacks.
    pub unstated: Vec<&'static str>,
    pub has_deadline: bool,
    /// None for a scheduler that is known to have the default filters.
    pub other_scheduler: Option<Box<str>>,
    pub has_ephemeral_volume: bool,
    pub unknown_reason: Option<UnknownReason>,
}

impl SchedulingRequirements {
    pub(super) fn of(pod: PodRef<'_>, spec: &Spec<'_>) -> Self {
        let namespace = pod.metadata.namespace.to_string();
        let labels = Labels::from(&pod.metadata.labels);
        let terms = |terms: &Terms| {
            let all = terms.required.iter().cloned();
            all.map(|term| term.of_pod(&namespace, &labels)).collect()
        };
        let spread = spec.topology_spread_constraints.iter().cloned();
        let tolerations = pod.spec.tolerations.iter();
        Self {
            requests: pod_requests::requested(spec),
            node_name: None,
            node_selector: Labels::from(&pod.spec.node_selector),
            node_affinity: pod.spec.node_affinity().cloned(),
            os: pod
                .spec
                .os
                .as_ref()
                .filter(|os| !os.name.is_empty())
                .map(|os| Box::from(&*os.name)),
            tolerations: tolerations.map(Toleration::to_static).collect(),
            ports: host_ports(spec, pod.spec.host_network == Some(true)),
            affinity: terms(&spec.affinity.pod_affinity),
            anti_affinity: terms(&spec.affinity.pod_anti_affinity),
            spread: spread.filter_map(|rule| rule.of_pod(&labels)).collect(),
            claims: claims(spec),
            brings_claims: WorkloadName::of_pod(pod.metadata).replaces_when_gone(),
            priority: spec.priority,
            priority_class: spec.priority_class_name.to_string(),
            may_preempt: spec.preemption_policy != "Never",
            grace_seconds: spec.termination_grace_period_seconds.unwrap_or(30),
            limits: pod_requests::limits(spec),
            unstated: unstated(spec),
            has_deadline: spec.active_deadline_seconds.is_some(),
            other_scheduler: (!DEFAULT_SCHEDULERS.contains(&&*spec.scheduler_name))
                .then(|| Box::from(&*spec.scheduler_name)),
            has_ephemeral_volume: spec.volumes.iter().any(|volume| volume.ephemeral.is_some()),
            unknown_reason: unknown_reason(spec),
            namespace,
            labels,
        }
    }

    pub fn rank(&self) -> i32 {
        self.priority.unwrap_or(0)
    }

    pub fn selects(&self, node: &Node) -> bool {
        node.is_selected_by(&self.node_selector, self.node_affinity.as_ref())
    }

    pub fn can_run_on(&self, node: &Node) -> bool {
        self.os
            .as_deref()
            .is_none_or(|own| node.labels.label(OS_LABEL).is_none_or(|os| os == own))
    }

    /// The namespaces whose pods bear on where it may go, as far as its own rules name them.
    pub fn namespaces_in_rules(&self) -> impl Iterator<Item = &String> {
        let own = (!self.spread.is_empty()).then_some(&self.namespace);
        self.pod_terms()
            .flat_map(|term| &term.namespaces)
            .chain(own)
    }

    pub(super) fn pod_terms(&self) -> impl Iterator<Item = &PodTerm> {
        self.affinity.iter().chain(&self.anti_affinity)
    }
}

fn host_ports(spec: &Spec<'_>, host_network: bool) -> Vec<HostPort> {
    let sidecars = spec.init_containers.iter().filter(|init| init.is_sidecar());
    let mut found = Vec::new();
    for container in spec.containers.iter().chain(sidecars) {
        for port in container.ports.iter() {
            let number = match (port.host_port, port.container_port) {
                (Some(number), _) if number > 0 => number,
                (_, Some(number)) if host_network => number,
                _ => continue,
            };
            let protocol = match &*port.protocol {
                "" => "TCP",
                named => named,
            };
            let address = match &*port.host_ip {
                "" | "0.0.0.0" => None,
                named => Some(named.to_owned()),
            };
            let port = format!("{number}/{protocol}");
            found.push(HostPort { address, port });
        }
    }
    found
}

fn claims(spec: &Spec<'_>) -> Vec<String> {
    spec.volumes
        .iter()
        .filter_map(|volume| volume.persistent_volume_claim.as_ref())
        .map(|source| source.claim_name.to_string())
        .collect()
}

fn unstated(spec: &Spec<'_>) -> Vec<&'static str> {
    let mut lacking = Vec::new();
    if spec.resources.is_some() {
        return lacking;
    }
    for container in spec.containers.iter().chain(spec.init_containers.iter()) {
        let requests = pod_requests::asked(&container.resources);
        let limits = &container.resources.limits;
        for (name, amount) in [
            ("requests.cpu", requests.named(CPU)),
            ("requests.memory", requests.named(MEMORY)),
            ("limits.cpu", limits.named(CPU)),
            ("limits.memory", limits.named(MEMORY)),
        ] {
            if amount.is_none() && !lacking.contains(&name) {
                lacking.push(name);
            }
        }
    }
    lacking
}

fn unknown_reason(spec: &Spec<'_>) -> Option<UnknownReason> {
    if !spec.scheduling_gates.is_empty() {
        Some(UnknownReason::Gates)
    } else if !spec.resource_claims.is_empty() {
        Some(UnknownReason::DeviceClaims)
    } else if spec.volumes.iter().any(|volume| volume.disk.is_some()) {
        Some(UnknownReason::InlineDisk)
    } else if spec.scheduling_group.is_some() || spec.workload_ref.is_some() {
        Some(UnknownReason::SchedulingGroup)
    } else {
        None
    }
}
