//! The rollout of a Deployment or a StatefulSet: how it goes, and when it is over.

use berth_drain::{DowntimeCause, ExpectedDowntime, NoSurge};
use berth_scheduler::{Strategy, WorkloadName};
use k8s_openapi::api::apps::v1::DeploymentSpec;
use k8s_openapi::api::apps::v1::{Deployment, StatefulSet};
use k8s_openapi::apimachinery::pkg::util::intstr::IntOrString;

use super::RestartBlocker;

#[derive(Debug, PartialEq)]
pub enum RolloutState {
    Done,
    Waiting(String),
    Failed(String),
}

/// What a restart needs to know of either kind.
#[derive(Debug, Default)]
pub struct Rollout {
    /// Why a changed template would not replace every pod.
    pub first_failure: Option<RestartBlocker>,
    pub strategy: Strategy,
    /// How many pods are sure to stay available during it, and why no surge keeps more.
    kept: usize,
    no_surge: Option<NoSurge>,
    is_observed: bool,
    stalled: Option<String>,
    wanted: i32,
    all: i32,
    updated: i32,
    available: i32,
    has_two_revisions: bool,
}

impl From<Deployment> for Rollout {
    fn from(deployment: Deployment) -> Self {
        let spec = deployment.spec.unwrap_or_default();
        let status = deployment.status.unwrap_or_default();
        let mut conditions = status.conditions.into_iter().flatten();
        let stalled = conditions
            .find(|condition| condition.reason.as_deref() == Some("ProgressDeadlineExceeded"));
        let unavailable = most_unavailable(&spec);
        let is_rolling = spec
            .strategy
            .as_ref()
            .is_some_and(|strategy| strategy.rolling_update.is_some());
        Self {
            kept: count(spec.replicas.unwrap_or(1)).saturating_sub(unavailable),
            no_surge: Some(if is_rolling {
                NoSurge::MaxUnavailable
            } else {
                NoSurge::Strategy
            }),
            first_failure: (spec.paused == Some(true)).then_some(RestartBlocker::Paused),
            strategy: Strategy::Rolling { unavailable },
            is_observed: status.observed_generation >= deployment.metadata.generation,
            stalled: stalled.map(|condition| condition.message.unwrap_or_default()),
            wanted: spec.replicas.unwrap_or(1),
            all: status.replicas.unwrap_or(0),
            updated: status.updated_replicas.unwrap_or(0),
            available: status.available_replicas.unwrap_or(0),
            has_two_revisions: false,
        }
    }
}

fn count(pods: i32) -> usize {
    pods.try_into().unwrap_or(0)
}

/// Of a pod.
fn hundredths(value: Option<&IntOrString>, replicas: usize) -> usize {
    match value {
        Some(IntOrString::Int(pods)) => count(*pods).saturating_mul(100),
        Some(IntOrString::String(share)) => {
            replicas.saturating_mul(share.trim_end_matches('%').parse().unwrap_or(0))
        }
        None => 0,
    }
}

fn most_unavailable(spec: &DeploymentSpec) -> usize {
    let replicas = count(spec.replicas.unwrap_or(1));
    let Some(rolling) = spec
        .strategy
        .as_ref()
        .and_then(|strategy| strategy.rolling_update.as_ref())
    else {
        return replicas;
    };
    let unavailable = hundredths(rolling.max_unavailable.as_ref(), replicas) / 100;
    // With neither, the controller allows one, or it could never begin.
    if hundredths(rolling.max_surge.as_ref(), replicas) == 0 {
        unavailable.max(1)
    } else {
        unavailable
    }
}

impl From<StatefulSet> for Rollout {
    fn from(set: StatefulSet) -> Self {
        let spec = set.spec.unwrap_or_default();
        let status = set.status.unwrap_or_default();
        let strategy = spec.update_strategy.unwrap_or_default();
        let update = strategy.rolling_update.unwrap_or_default();
        let replicas = count(spec.replicas.unwrap_or(1));
        let unavailable = hundredths(update.max_unavailable.as_ref(), replicas).div_ceil(100);
        // Only in order does it wait for the pods that are down already.
        let before = match spec.pod_management_policy.as_deref() {
            Some("Parallel") => replicas.min(count(status.available_replicas.unwrap_or(0))),
            _ => replicas,
        };
        let first_failure = if strategy.type_.as_deref() == Some("OnDelete") {
            Some(RestartBlocker::OnDelete)
        } else if update.partition > Some(0) {
            Some(RestartBlocker::Partitioned)
        } else {
            None
        };
        Self {
            first_failure,
            strategy: Strategy::OneByOne,
            kept: before.saturating_sub(unavailable.max(1)),
            no_surge: None,
            is_observed: status.observed_generation >= set.metadata.generation,
            stalled: None,
            wanted: spec.replicas.unwrap_or(1),
            all: status.replicas,
            updated: status.updated_replicas.unwrap_or(0),
            available: status.available_replicas.unwrap_or(0),
            has_two_revisions: status.current_revision != status.update_revision,
        }
    }
}

impl Rollout {
    /// None if it keeps `min_ready` pods available, or has none to lose.
    pub fn downtime(&self, workload: &WorkloadName, min_ready: usize) -> Option<ExpectedDowntime> {
        (self.kept < min_ready && self.available > 0).then(|| ExpectedDowntime {
            workload: workload.clone(),
            min_ready,
            cause: DowntimeCause::Rollout(self.kept),
            no_surge: self.no_surge.clone().unwrap_or(NoSurge::NotADeployment),
        })
    }

    pub fn may_leave_no_pod(&self) -> bool {
        self.kept == 0
    }

    pub fn replicas(&self) -> usize {
        count(self.wanted)
    }

    pub fn state(&self) -> RolloutState {
        let Self {
            wanted,
            all,
            updated,
            available,
            ..
        } = *self;
        if !self.is_observed {
            RolloutState::Waiting("its controller has not seen the change".into())
        } else if let Some(message) = &self.stalled {
            RolloutState::Failed(message.clone())
        } else if all == wanted
            && updated == wanted
            && available == wanted
            && !self.has_two_revisions
        {
            RolloutState::Done
        } else {
            RolloutState::Waiting(format!(
                "of {wanted} pods, {updated} are new; of the {all} that exist, {available} are available"
            ))
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use berth_admission::fixtures::parsed;

    fn rollout(kind: &str, spec: &str, status: &str) -> Rollout {
        let fields = format!(
            "metadata: {{generation: 2}}, spec: {{replicas: 2, {spec}}}, status: {{{status}}}"
        );
        match kind {
            "Deployment" => parsed::<Deployment>(&fields).into(),
            _ => parsed::<StatefulSet>(&fields).into(),
        }
    }

    #[test]
    fn what_keeps_a_template_from_reaching_every_pod() {
        let partition = |at: u8| format!("updateStrategy: {{rollingUpdate: {{partition: {at}}}}}");
        for (name, kind, spec, expected) in [
            ("a plain Deployment", "Deployment", "", None),
            (
                "paused",
                "Deployment",
                "paused: true",
                Some(RestartBlocker::Paused),
            ),
            (
                "OnDelete",
                "StatefulSet",
                "updateStrategy: {type: OnDelete}",
                Some(RestartBlocker::OnDelete),
            ),
            ("the default partition", "StatefulSet", &partition(0), None),
            (
                "a partition",
                "StatefulSet",
                &partition(1),
                Some(RestartBlocker::Partitioned),
            ),
        ] {
            assert_eq!(rollout(kind, spec, "").first_failure, expected, "{name}");
        }
    }

    #[test]
    fn how_many_of_two_pods_may_be_unavailable() {
        for (strategy, unavailable) in [
            ("rollingUpdate: {maxSurge: 25%, maxUnavailable: 25%}", 0),
            ("rollingUpdate: {maxSurge: 0, maxUnavailable: 25%}", 1),
            ("rollingUpdate: {maxSurge: 1, maxUnavailable: 50%}", 1),
            ("rollingUpdate: {maxSurge: 1, maxUnavailable: 2}", 2),
            ("type: Recreate", 2),
        ] {
            let found = rollout("Deployment", &format!("strategy: {{{strategy}}}"), "").strategy;
            assert_eq!(found, Strategy::Rolling { unavailable }, "{strategy}");
        }
    }

    #[test]
    fn which_rollouts_take_a_workload_of_two_below_its_min_ready() {
        let rolling = |most: &str| {
            format!("strategy: {{rollingUpdate: {{maxSurge: 1, maxUnavailable: {most}}}}}")
        };
        let together = "updateStrategy: {rollingUpdate: {maxUnavailable: 2}}";
        for (kind, spec, available, min_ready, is_down) in [
            ("Deployment", &*rolling("25%"), 2, 2, false),
            ("Deployment", &rolling("1"), 2, 1, false),
            ("Deployment", &rolling("1"), 2, 2, true),
            ("Deployment", &rolling("100%"), 2, 1, true),
            ("Deployment", "strategy: {type: Recreate}", 2, 1, true),
            ("Deployment", "strategy: {type: Recreate}", 0, 1, false),
            ("StatefulSet", "", 2, 1, false),
            ("StatefulSet", "", 2, 2, true),
            ("StatefulSet", "", 1, 1, false),
            ("StatefulSet", "podManagementPolicy: Parallel", 1, 1, true),
            ("StatefulSet", together, 2, 1, true),
        ] {
            let rollout = rollout(kind, spec, &format!("availableReplicas: {available}"));
            let found = rollout.downtime(&WorkloadName::default(), min_ready);
            assert_eq!(
                found.is_some(),
                is_down,
                "{kind} {spec} {available} {min_ready}"
            );
        }
    }

    #[test]
    fn when_a_rollout_is_over() {
        let counts = |seen: u8, all: u8, updated: u8, available: u8| {
            format!(
                "observedGeneration: {seen}, replicas: {all}, updatedReplicas: {updated}, availableReplicas: {available}"
            )
        };
        let stalled = counts(2, 3, 1, 2)
            + ", conditions: [{reason: ProgressDeadlineExceeded, message: late}]";
        let two_revisions = counts(2, 2, 2, 2) + ", currentRevision: a, updateRevision: b";
        for (name, kind, status, expected) in [
            (
                "all new and available",
                "Deployment",
                counts(2, 2, 2, 2),
                "Done",
            ),
            (
                "the old generation's status",
                "Deployment",
                counts(1, 2, 2, 2),
                "Waiting",
            ),
            (
                "an old pod is left",
                "Deployment",
                counts(2, 3, 2, 2),
                "Waiting",
            ),
            (
                "a new pod is missing",
                "Deployment",
                counts(2, 2, 1, 2),
                "Waiting",
            ),
            (
                "a new pod is unready",
                "StatefulSet",
                counts(2, 2, 2, 1),
                "Waiting",
            ),
            (
                "past its deadline",
                "Deployment",
                stalled,
                "Failed(\"late\")",
            ),
            ("two revisions", "StatefulSet", two_revisions, "Waiting"),
        ] {
            let state = format!("{:?}", rollout(kind, "", &status).state());
            assert!(state.starts_with(expected), "{name}: {state}");
        }
    }
}
