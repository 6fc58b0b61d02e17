//! ResourceQuotas, as admission applies them to a pod.

use berth_admission::model::selector::Requirement;
use k8s_openapi::api::core::v1::ResourceQuota;

use crate::resource_list::{self, CPU, MEMORY, ResourceList};
use crate::scheduling_requirements::SchedulingRequirements;

/// Unlike `pods`, it counts a Terminating pod until the object is gone.
pub const POD_OBJECTS: &str = "count/pods";

#[derive(Clone, Debug, PartialEq)]
pub struct Quota {
    pub namespace: String,
    pub name: String,
    /// Each has the scope's name as its key.
    scopes: Vec<Requirement>,
    hard: ResourceList,
    used: ResourceList,
}

impl Quota {
    pub fn parse(json: &str) -> serde_json::Result<Self> {
        let object: ResourceQuota = serde_json::from_str(json)?;
        let spec = object.spec.unwrap_or_default();
        let status = object.status.unwrap_or_default();
        let mut scopes = Vec::new();
        for key in spec.scopes.unwrap_or_default() {
            scopes.push(Requirement::new(&key, "Exists", &[]));
        }
        let selector = spec.scope_selector.unwrap_or_default();
        for scope in selector.match_expressions.unwrap_or_default() {
            scopes.push(Requirement {
                key: scope.scope_name,
                operator: scope.operator,
                values: scope.values.unwrap_or_default(),
            });
        }
        let mut quota = Self {
            namespace: object.metadata.namespace.unwrap_or_default(),
            name: object.metadata.name.unwrap_or_default(),
            scopes,
            hard: ResourceList::default(),
            used: ResourceList::default(),
        };
        for (stated, kept) in [
            (status.hard, &mut quota.hard),
            (status.used, &mut quota.used),
        ] {
            for (resource, quantity) in stated.unwrap_or_default() {
                // One that can't be read is taken for no limit.
                let amount = resource_list::parse(&resource, &quantity.0).unwrap_or(i64::MAX);
                kept.set(&resource, amount);
            }
        }
        Ok(quota)
    }

    pub(super) fn covers(&self, pod: &SchedulingRequirements) -> bool {
        self.scopes.iter().all(|scope| is_in_scope(pod, scope))
    }

    /// What it insists on for every container, and `pod` lacks.
    pub(super) fn unstated(&self, pod: &SchedulingRequirements) -> Option<&'static str> {
        let is_limited = |resource: &&str| {
            let short = resource.trim_start_matches("requests.");
            self.hard
                .named(resource)
                .or(self.hard.named(short))
                .is_some()
        };
        pod.unstated.iter().copied().find(is_limited)
    }

    /// The resources that have no room for `pod` after `more`.
    pub(super) fn exceeded_by<'s>(
        &'s self,
        pod: &'s SchedulingRequirements,
        more: impl Iterator<Item = &'s SchedulingRequirements> + Clone,
    ) -> impl Iterator<Item = &'s str> {
        self.hard.iter().filter_map(move |(resource, hard)| {
            let all = more.clone().chain([pod]).map(|pod| charge(pod, resource));
            let used = all.fold(self.used.get(resource), i64::saturating_add);
            (charge(pod, resource) > 0 && used > hard).then_some(resource)
        })
    }

    /// Counts `pod` in with 1, and out with -1.
    pub(super) fn count(&mut self, pod: &SchedulingRequirements, sign: i64) {
        for (resource, _) in self.hard.iter() {
            let change = charge(pod, resource).saturating_mul(sign);
            let used = self.used.get(resource).saturating_add(change);
            self.used.set(resource, used);
        }
    }
}

fn charge(pod: &SchedulingRequirements, resource: &str) -> i64 {
    if matches!(resource, "pods" | POD_OBJECTS) {
        1
    } else if let Some(limited) = resource.strip_prefix("limits.") {
        pod.limits.get(limited)
    } else {
        pod.requests.get(resource.trim_start_matches("requests."))
    }
}

fn is_in_scope(pod: &SchedulingRequirements, scope: &Requirement) -> bool {
    let asks_for = |resource| pod.requests.get(resource) > 0 || pod.limits.get(resource) > 0;
    match scope.key.as_str() {
        "Terminating" => pod.has_deadline,
        "NotTerminating" => !pod.has_deadline,
        "BestEffort" => !asks_for(CPU) && !asks_for(MEMORY),
        "NotBestEffort" => asks_for(CPU) || asks_for(MEMORY),
        "PriorityClass" => {
            let class = Some(pod.priority_class.as_str());
            scope.holds_for(class.filter(|class| !class.is_empty()))
        }
        "CrossNamespacePodAffinity" => pod.pod_terms().any(|term| {
            term.namespace_selector.is_some() || term.namespaces != [pod.namespace.as_str()]
        }),
        _ => false,
    }
}
