//! PodDisruptionBudgets, as the Eviction API reads them.

use berth_admission::model::Selector;
use serde::Deserialize;
use serde_json::Value;

use crate::pod::DrainPod;

#[derive(Clone, Debug, PartialEq, Deserialize)]
pub struct DisruptionBudget {
    metadata: BudgetMetadata,
    #[serde(default)]
    spec: BudgetSpec,
    #[serde(default)]
    status: BudgetStatus,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct BudgetMetadata {
    owner_references: Vec<Value>,
    namespace: String,
    name: String,
    generation: i64,
    resource_version: String,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct BudgetSpec {
    /// None selects no pod, and an empty one all.
    selector: Option<Selector>,
    min_available: Value,
    max_unavailable: Value,
    unhealthy_pod_eviction_policy: String,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct BudgetStatus {
    observed_generation: i64,
    expected_pods: i64,
    desired_healthy: i64,
    current_healthy: i64,
}

impl DisruptionBudget {
    pub fn name(&self) -> String {
        format!("{}/{}", self.metadata.namespace, self.metadata.name)
    }

    pub fn version(&self) -> &str {
        &self.metadata.resource_version
    }

    /// How many ready pods it keeps.
    pub fn desired_healthy(&self) -> usize {
        self.status.desired_healthy.try_into().unwrap_or(0)
    }

    /// Whether it refuses `pod`, which is not Ready, until more of its pods are.
    pub fn holds_unhealthy(&self, pod: &DrainPod) -> bool {
        !pod.ready && !self.is_met() && self.spec.unhealthy_pod_eviction_policy != "AlwaysAllow"
    }

    pub fn has_owner(&self) -> bool {
        !self.metadata.owner_references.is_empty()
    }

    /// Whether one more ready pod would let one go.
    pub fn is_met(&self) -> bool {
        self.status.current_healthy >= self.status.desired_healthy
    }

    pub fn guards(&self, pod: &DrainPod) -> bool {
        pod.is_under_budgets()
            && self.metadata.namespace == pod.namespace
            && self
                .spec
                .selector
                .as_ref()
                .is_some_and(|selector| selector.matches(&pod.labels))
    }

    /// Whether no amount of waiting would let `pod` be evicted.
    pub fn never_allows(&self, pod: &DrainPod) -> bool {
        let Self { spec, status, .. } = self;
        let is_met = status.desired_healthy > 0 && status.current_healthy >= status.desired_healthy;
        if !pod.ready && (is_met || spec.unhealthy_pod_eviction_policy == "AlwaysAllow") {
            return false;
        }
        let is_current =
            status.observed_generation >= self.metadata.generation && status.expected_pods > 0;
        spec.max_unavailable == 0
            || spec.max_unavailable == "0%"
            || spec.min_available == "100%"
            || (is_current && status.desired_healthy >= status.expected_pods)
    }
}

/// Those of `budgets` that the Eviction API asks about `pod`.
pub(super) fn guarding<'b>(
    budgets: &'b [DisruptionBudget],
    pod: &DrainPod,
) -> Vec<&'b DisruptionBudget> {
    budgets.iter().filter(|budget| budget.guards(pod)).collect()
}
