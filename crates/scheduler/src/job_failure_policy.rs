//! Whether a Job makes another pod after one has been disrupted.

use k8s_openapi::api::batch::v1::{PodFailurePolicy, PodFailurePolicyRule};
use serde::Deserialize;

/// The exit codes of a container that SIGTERM or SIGKILL ends.
const SIGNAL_EXIT_CODES: [i32; 2] = [143, 137];
pub const INDEX_FAILURES_ANNOTATION: &str = "batch.kubernetes.io/job-index-failure-count";

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct JobSpec {
    backoff_limit: Option<usize>,
    backoff_limit_per_index: Option<usize>,
    pod_replacement_policy: String,
    pod_failure_policy: Option<PodFailurePolicy>,
    parallelism: Option<usize>,
    completions: Option<usize>,
}

/// What the Job's `podFailurePolicy` makes of a disrupted pod.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum OnDisruption {
    Count,
    Ignore,
    Fail,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct JobRules {
    pub failed: usize,
    pub on_disruption: OnDisruption,
    /// Whether it replaces a pod only once that has ended, and not as soon as it is deleted.
    pub waits_for_failure: bool,
    pub has_failure_policy: bool,
    backoff_limit: usize,
    backoff_limit_per_index: Option<usize>,
}

/// A container may exit with any code, so a rule on codes is credited only if it does harm.
fn on_disruption(rule: &PodFailurePolicyRule) -> Option<OnDisruption> {
    let action = match rule.action.as_str() {
        "Ignore" => OnDisruption::Ignore,
        "FailJob" | "FailIndex" => OnDisruption::Fail,
        _ => OnDisruption::Count,
    };
    let by_condition = rule.on_pod_conditions.iter().flatten().any(|condition| {
        condition.type_ == "DisruptionTarget" && matches!(&*condition.status, "" | "True")
    });
    let by_code = rule.on_exit_codes.as_ref().is_some_and(|codes| {
        let matches = |code| codes.values.contains(code) == (codes.operator == "In");
        action == OnDisruption::Fail && SIGNAL_EXIT_CODES.iter().any(matches)
    });
    (by_condition || by_code).then_some(action)
}

impl JobSpec {
    pub fn rules(&self, failed: usize) -> JobRules {
        let mut rules = self
            .pod_failure_policy
            .iter()
            .flat_map(|policy| &policy.rules);
        let default_limit = match self.backoff_limit_per_index {
            Some(_) => usize::MAX,
            None => 6,
        };
        JobRules {
            failed,
            on_disruption: rules.find_map(on_disruption).unwrap_or(OnDisruption::Count),
            waits_for_failure: self.pod_replacement_policy == "Failed"
                || self.pod_failure_policy.is_some(),
            has_failure_policy: self.pod_failure_policy.is_some(),
            backoff_limit: self.backoff_limit.unwrap_or(default_limit),
            backoff_limit_per_index: self.backoff_limit_per_index,
        }
    }

    /// How many pods it runs at once, with so many done.
    pub fn wanted_pods(&self, succeeded: usize) -> usize {
        let parallelism = self.parallelism.unwrap_or(1);
        match self.completions {
            Some(completions) => parallelism.min(completions.saturating_sub(succeeded)),
            None if succeeded > 0 => 0,
            None => parallelism,
        }
    }
}

impl JobRules {
    /// After it has lost `lost` more pods, one of whose index has failed `index_failures` times before.
    pub(super) fn has_retries_left(&self, lost: usize, index_failures: usize) -> bool {
        self.failed.saturating_add(lost) <= self.backoff_limit
            && self
                .backoff_limit_per_index
                .is_none_or(|limit| index_failures < limit)
    }
}
