//! What a command has learnt by dry runs: which replacements are refused, and which surges.

use std::collections::HashMap;
use std::time::Duration;

use berth_drain::{ActionError, DrainPod, DryRunAnswers};
use berth_scheduler::WorkloadName;
use berth_scheduler::trial::{self, Admission};
use futures::StreamExt;
use parking_lot::Mutex;
use tokio::time::Instant;

use super::actions;
use crate::cluster::Cluster;
use crate::snapshot::ask_admission;
use crate::surge;

/// How long one dry run serves a workload.
const ANSWER_LIFE: Duration = Duration::from_secs(30);

#[derive(Default)]
struct Answers {
    /// By the owner of the template.
    pods: HashMap<WorkloadName, (Instant, Admission)>,
    refused_surges: HashMap<WorkloadName, String>,
}

#[derive(Default)]
pub struct DryRuns(Mutex<Answers>);

impl DryRuns {
    pub(super) fn answers(&self) -> DryRunAnswers {
        let answers = self.0.lock();
        let mut refused_pods = HashMap::new();
        for (owner, (_, answer)) in &answers.pods {
            refused_pods.extend(answer.refusal().map(|why| (owner.clone(), why.to_owned())));
        }
        DryRunAnswers {
            refused_pods,
            refused_surges: answers.refused_surges.clone(),
        }
    }

    pub(super) fn not_asked(&self) -> Option<String> {
        trial::not_asked(self.0.lock().pods.values().map(|(_, answer)| answer))
    }

    /// Tries a pod from each template that has no recent answer. Says whether a refusal came or went.
    pub(super) async fn try_pods(&self, cluster: &Cluster, mut owners: Vec<WorkloadName>) -> bool {
        owners.retain(|owner| {
            let answers = self.0.lock();
            answers
                .pods
                .get(owner)
                .is_none_or(|(at, _)| at.elapsed() >= ANSWER_LIFE)
        });
        let mut has_changed = false;
        for (owner, mut answer) in ask_admission::of_each(cluster, owners, || ()).await {
            let mut answers = self.0.lock();
            let earlier = answers.pods.remove(&owner).map(|(_, earlier)| earlier);
            let earlier = earlier.filter(|earlier| earlier.refusal().is_some());
            match (earlier, &answer) {
                // No answer takes no refusal back.
                (Some(earlier), Admission::NotAsked(_)) => answer = earlier,
                (earlier, _) => has_changed |= earlier.is_some() != answer.refusal().is_some(),
            }
            answers.pods.insert(owner, (Instant::now(), answer));
        }
        has_changed
    }

    /// A refusal may have ended.
    pub(super) async fn retry_refused_pods(&self, cluster: &Cluster) {
        let refused = self.answers().refused_pods.into_keys().collect();
        self.try_pods(cluster, refused).await;
    }

    /// Tries the writes of each pod's surge. Says whether any is refused.
    pub(super) async fn try_surges(&self, cluster: &Cluster, pods: &[&DrainPod]) -> bool {
        let mut tries = Vec::new();
        for pod in pods {
            tries.push(async move { (*pod, surge::try_out(cluster, pod).await) });
        }
        let mut tries = futures::stream::iter(tries).buffer_unordered(actions::CONCURRENT_CALLS);
        let mut is_any_refused = false;
        while let Some((pod, result)) = tries.next().await {
            if let Err(ActionError::Denied(why)) = result {
                self.0
                    .lock()
                    .refused_surges
                    .insert(pod.workload.clone(), why);
                is_any_refused = true;
            }
        }
        is_any_refused
    }
}
