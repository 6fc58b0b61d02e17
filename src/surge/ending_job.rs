//! Ends the surges that are no drain's. It runs whenever the controller has the rights, so none is
//! left when the job that began it is switched off.

use std::collections::HashMap;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::time::Duration;

use berth_admission::model::Labelled;
use berth_admission::model::Node;
use berth_admission::model::metadata::HASH_LABEL;
use berth_drain::hold;
use berth_drain::silent_node::{Findings, Returns};
use berth_drain::surge::ending::{Ending, Write};
use berth_drain::surge::record::SurgeCause;
use berth_drain::{ActionError, DrainPod};
use berth_scheduler::{ClusterSnapshot, PodId};
use futures::StreamExt;
use jiff::Timestamp;
use k8s_openapi::api::core::v1::Pod;
use kube::ResourceExt;
use tokio::time::Instant;

use super::ending::{self, Members};
use super::reading;
use crate::cluster::changes::Changes;
use crate::cluster::events::{About, Notice};
use crate::runner::backoff::Backoff;
use crate::runner::context::Context;
use crate::runner::job::{Job, JobOutcome};
use crate::runner::steady_clock;

const INTERVAL: Duration = Duration::from_secs(1);
/// A node may stay dead for days, and the model is dear to build.
const WHILE_ALL_ARE_DOWN: Duration = Duration::from_secs(5);
const CONCURRENT_GROUPS: usize = 8;
/// Until then, a ReplicaSet that has no pod is taken to be making one.
const TIME_TO_REPLACE: u64 = 10;

#[derive(Default)]
pub struct EndingJob {
    returns: Returns,
    /// By ReplicaSet, what the cache showed when it was last read afresh.
    seen: HashMap<String, u64>,
    backoff: Backoff,
    /// When the last model was built, if the nodes of all the pods were down then.
    all_down_at: Option<Instant>,
}

impl Job<Context> for EndingJob {
    const PAUSE: Duration = Duration::from_millis(250);

    fn triggers(&self, _: &Context) -> Changes {
        Changes::default()
    }

    async fn run(&mut self, context: &Context) -> anyhow::Result<JobOutcome> {
        context.model.cache.pods().changes().listed().await;
        // It may miss a change from here on, so what it has seen no longer proves anything.
        let mut returns = std::mem::take(&mut self.returns);
        let mut pods = super::with_a_record(&context.model.cache)?;
        pods.retain(DrainPod::has_surge_cause);
        returns.forget_all_but(&pods);
        report(context, &pods);
        let findings = context
            .silence
            .as_ref()
            .map(|silence| silence.borrow().clone());
        let findings = findings.map(|silence| silence.map(|silence| silence.findings));
        if pods.is_empty() || findings == Some(None) {
            self.seen.clear();
            return Ok(JobOutcome::again_in(Some(INTERVAL)));
        }
        let findings = findings.flatten();
        context.model.changes().listed().await;
        let nodes = &reading::undoubted(context, context.model.cache.nodes().current()?);
        let is_down = |pod: &DrainPod| nodes(&pod.node).is_none_or(|node| !node.ready);
        let are_all_down = pods.iter().all(is_down);
        if are_all_down
            && self
                .all_down_at
                .is_some_and(|at| at.elapsed() < WHILE_ALL_ARE_DOWN)
        {
            return Ok(JobOutcome::again_in(Some(INTERVAL)));
        }
        self.all_down_at = are_all_down.then(Instant::now);
        let (snapshot, _) = context.model.snapshot(Timestamp::now())?;
        self.returns = returns;

        let by_owner = ending::by_owner(&pods);
        self.seen
            .retain(|owner, _| by_owner.contains_key(owner.as_str()));
        let mut ends = Vec::new();
        for (owner, members) in &by_owner {
            if let Some(endings) = self.endings_if_due(owner, members, &snapshot, findings.as_ref())
            {
                let end = async move {
                    ending::end(
                        context.model.cluster(),
                        members,
                        &endings,
                        nodes,
                        |pod, write| publish(context, pod, write),
                    )
                    .await
                };
                ends.push(async move { (owner, members[0].0, end.await) });
            }
        }
        drop(snapshot);
        let results: Vec<_> = futures::stream::iter(ends)
            .buffer_unordered(CONCURRENT_GROUPS)
            .collect()
            .await;

        let mut outcome = JobOutcome::again_in(Some(INTERVAL));
        for (owner, pod, result) in results {
            self.backoff.failed(owner);
            match result {
                Ok(()) | Err(ActionError::Outdated | ActionError::RefusedByBudget(_)) => {}
                Err(error) => outcome.errors.push(format!("{}: {error}", pod.workload)),
            }
        }
        Ok(outcome)
    }
}

fn report(context: &Context, pods: &[DrainPod]) {
    let starts = Vec::from_iter(pods.iter().filter_map(|pod| Some(pod.open_surge()?.since)));
    let age = |since: &i64| Timestamp::now().as_second().saturating_sub(*since).max(0);
    context.metrics.surged_pods.set(starts.len() as i64);
    context
        .metrics
        .longest_surge_seconds
        .set(starts.iter().map(age).max().unwrap_or(0));
}

fn publish(context: &Context, pod: &Pod, write: &Write) {
    let notice = match write {
        Write::MarkSpare(_) | Write::UnmarkSpare(_) => return,
        Write::GiveBack(_) => {
            context.metrics.pods_given_back.inc();
            Notice::normal(
                "GivenBack",
                "Given back to its ReplicaSet, which drops its replacement",
            )
        }
        Write::Evict => Notice::normal("Evicted", "Evicted, as its surge is over"),
        Write::Discard => Notice::normal("Evicted", "Evicted, as its ReplicaSet wants no pod"),
    };
    let (namespace, uid) = (
        pod.namespace().unwrap_or_default(),
        pod.uid().unwrap_or_default(),
    );
    context.events.publish(
        About::Pod {
            namespace: &namespace,
            name: &pod.name_any(),
            uid: &uid,
        },
        notice,
    );
}

impl EndingJob {
    /// None unless a fresh reading may lead to a write that the last one didn't.
    fn endings_if_due(
        &mut self,
        owner: &str,
        members: &Members<'_>,
        snapshot: &ClusterSnapshot,
        findings: Option<&Findings>,
    ) -> Option<HashMap<String, Ending>> {
        let (pod, record) = *members.first()?;
        let deployment = snapshot.objects.workloads.get(&pod.workload)?;
        let siblings = snapshot.pods_of(&pod.workload);
        let node_named = |name: &str| Some(&snapshot.node_info(snapshot.node_named(name)?).node);
        let mut endings = HashMap::new();
        for (pod, record) in members.iter().filter(|(pod, _)| pod.is_surged()) {
            let node = node_named(&pod.node);
            let ending = match record.cause? {
                SurgeCause::SilentNode => self.returns.ending(
                    pod,
                    node,
                    deployment.min_ready_seconds,
                    findings,
                    steady_clock::now(),
                ),
                SurgeCause::Eviction => hold::ending(record, node, Timestamp::now()),
            };
            endings.insert(pod.uid.clone(), ending);
        }
        let is_of_its_version = |id: &PodId| {
            snapshot.pod(*id).requirements.labels.label(HASH_LABEL) == Some(&record.hash)
        };
        let may_be_unwanted = !siblings.iter().any(is_of_its_version)
            && (deployment.replicas == 0
                || Timestamp::now().as_second().abs_diff(record.since) >= TIME_TO_REPLACE);
        let is_idle = |pod: &DrainPod| {
            matches!(
                endings.get(&pod.uid),
                Some(Ending::NodeIsDown | Ending::Wait)
            )
        };
        if !may_be_unwanted && members.iter().all(|(pod, _)| is_idle(pod)) {
            return None;
        }

        let mut state = DefaultHasher::new();
        deployment.generation.hash(&mut state);
        for pod in siblings.iter().map(|id| snapshot.pod(*id)) {
            let node = pod.node_id().map(|id| &snapshot.node_info(id).node);
            let is_doubted = |node: &Node| {
                findings.is_some_and(|findings| findings.doubts.contains_key(&node.name))
            };
            let is_available = pod.ready
                && pod.ready_since.is_none_or(|since| {
                    Timestamp::now().duration_since(since).as_secs()
                        >= deployment.min_ready_seconds.into()
                });
            (&pod.uid, pod.ready, is_available, endings.get(&pod.uid)).hash(&mut state);
            node.map(|node| (node.ready, node.is_being_drained(), is_doubted(node)))
                .hash(&mut state);
        }
        if self.seen.insert(owner.into(), state.finish()) != Some(state.finish()) {
            self.backoff.forget(owner);
        }
        self.backoff.allows(owner).then_some(endings)
    }
}
