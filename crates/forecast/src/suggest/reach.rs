//! Which pods a suggestion can act on.

use std::collections::BTreeSet;

use berth_admission::decide::Rules;
use berth_admission::model::node::{HOSTNAME_LABEL, TOPOLOGY_LABELS};
use berth_admission::model::pod::PodRef;
use berth_admission::model::{Failure, Labelled};
use berth_admission::policy::Origin;
use berth_admission::webhook_configuration::ENABLED_LABEL;
use berth_scheduler::{ClusterSnapshot, WorkloadName};

use super::draft::{self, Draft};
use super::trial::Situation;

const SYSTEM_NAMESPACE: &str = "kube-system";

#[derive(Default)]
pub(super) struct Reach {
    /// Those whose pods get its wait.
    pub workloads: BTreeSet<WorkloadName>,
    /// The shortest wait that one of their pods has now, for unreachable and for not ready.
    pub shortest_wait: Option<i64>,
    pub shortest_not_ready_wait: Option<i64>,
    /// Each policy that wins over it, with the setting.
    pub shadows: BTreeSet<(String, &'static str)>,
}

/// It has no wait, and doesn't relax. `missing` are the workloads that miss the target now.
pub(super) fn first_draft(situation: &Situation<'_>, missing: &BTreeSet<&WorkloadName>) -> Draft {
    let Situation {
        snapshot, rules, ..
    } = situation;
    let mut draft = Draft {
        only: situation.only.map(String::from),
        longest_not_ready_wait: i64::MAX,
        ..Draft::default()
    };
    draft.owner_kinds.insert("Deployment".into());
    for (_, pod) in snapshot
        .pods()
        .filter(|(_, pod)| situation.counts(&pod.workload) && !pod.belongs_to_node)
    {
        let WorkloadName {
            kind, namespace, ..
        } = &*pod.workload;
        if pod.workload.replaces_at_once() {
            // A Rollout's pods are controlled by ReplicaSets.
            draft.owner_kinds.insert(if kind == "Rollout" {
                "ReplicaSet".into()
            } else {
                kind.clone()
            });
        }
        if rules.configuration.is_some() {
            continue;
        }
        if namespace == SYSTEM_NAMESPACE {
            draft.excluded = Some(namespace.clone());
        } else {
            draft.to_label.insert(namespace.clone());
        }
    }
    let namespaces = missing.iter().map(|name| &name.namespace);
    draft.to_label.extend(
        namespaces
            .filter(|name| may_be_opted_in(rules, name))
            .cloned(),
    );
    draft.topology_keys = keys_of_every_node(snapshot);
    draft
}

/// One that someone has labelled `false` stays out.
fn may_be_opted_in(rules: &Rules, name: &str) -> bool {
    let labels = rules
        .namespaces
        .get(name)
        .cloned()
        .unwrap_or_default()
        .of_namespace(name);
    let configuration = rules.configuration.as_ref();
    name != SYSTEM_NAMESPACE
        && labels.label(ENABLED_LABEL) != Some("false")
        && configuration.is_some_and(|configuration| {
            !configuration.includes(&labels) && configuration.could_include(&labels)
        })
}

fn keys_of_every_node(snapshot: &ClusterSnapshot) -> Vec<String> {
    let is_everywhere = |key: &&str| {
        snapshot
            .node_infos()
            .all(|(_, info)| info.node.labels.label(key).is_some())
    };
    [TOPOLOGY_LABELS[0], HOSTNAME_LABEL]
        .into_iter()
        .filter(is_everywhere)
        .map(String::from)
        .collect()
}

impl Reach {
    /// `draft` has a wait.
    pub fn of(situation: &Situation<'_>, draft: &Draft) -> Self {
        let rules = draft.rules(situation.rules, situation.snapshot);
        let mut reach = Self::default();
        for of_pod in situation
            .pods
            .filter_map(|pod| Self::of_pod(pod, situation, draft, &rules))
        {
            let shorter = |one: Option<i64>, other| one.into_iter().chain(other).min();
            reach.workloads.extend(of_pod.workloads);
            reach.shadows.extend(of_pod.shadows);
            reach.shortest_wait = shorter(reach.shortest_wait, of_pod.shortest_wait);
            reach.shortest_not_ready_wait = shorter(
                reach.shortest_not_ready_wait,
                of_pod.shortest_not_ready_wait,
            );
        }
        reach
    }

    fn of_pod(
        pod: PodRef<'_>,
        situation: &Situation<'_>,
        draft: &Draft,
        rules: &Rules,
    ) -> Option<Self> {
        let workload =
            Some(WorkloadName::of_pod(pod.metadata)).filter(|name| situation.counts(name))?;
        let mut reach = Self::default();
        rules.afresh(pod, |decision, _| {
            let wanted = &decision.resolution;
            let wait = wanted
                .waits
                .unreachable
                .filter(|_| workload.replaces_at_once());
            let spread = wanted.spread.filter(|_| !draft.topology_keys.is_empty());
            for (origin, setting) in [
                (wait.map(|wait| wait.origin), "the wait"),
                (spread.map(|spread| spread.origin), "spread"),
            ] {
                let winner = origin.filter(|origin: &Origin<'_>| origin.policy != draft::NAME);
                reach
                    .shadows
                    .extend(winner.map(|origin| (origin.policy.into(), setting)));
            }
            let record = decision.applied.wait(Failure::Unreachable);
            if record.is_some_and(|record| record.policy == draft::NAME) {
                reach.shortest_wait = Failure::Unreachable
                    .evicts_after(&pod.spec.tolerations)
                    .seconds();
                reach.shortest_not_ready_wait = Failure::NotReady
                    .evicts_after(&pod.spec.tolerations)
                    .seconds();
                reach.workloads.insert(workload);
            }
        });
        Some(reach)
    }
}
