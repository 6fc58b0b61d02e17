//! The leader's part: the taints, then the surges, then the pods' `Ready`.

use std::collections::{BTreeSet, HashSet};
use std::time::Duration;

use berth_drain::silent_node::{Findings, ReplacementStep, Replacer, unready_patch};
use berth_drain::surge::record::{SurgeCause, SurgeRecord};
use berth_drain::{ActionError, DrainPod};
use berth_scheduler::{PodId, PodInfo};
use futures::StreamExt;
use jiff::Timestamp;
use k8s_openapi::api::core::v1::Pod;

use super::probe_report;
use super::taints::Taints;
use crate::cluster::ClusterError;
use crate::cluster::changes::Changes;
use crate::cluster::events::{About, Notice};
use crate::runner::backoff::Backoff;
use crate::runner::context::{Context, Silence};
use crate::runner::job::{Job, JobOutcome};
use crate::runner::steady_clock;
use crate::surge;

const CONCURRENT_WRITES: usize = 16;
const WHILE_QUIET: Duration = Duration::from_secs(5);
const WHILE_SILENT: Duration = Duration::from_secs(1);

#[derive(Default)]
pub struct EarlyReplacementJob {
    taints: Taints,
    replacer: Replacer,
    /// By pod uid.
    backoff: Backoff,
    /// The nodes and the pods that have had their Event in this silence.
    announced: BTreeSet<String>,
    explained: HashSet<String>,
}

impl Job<Context> for EarlyReplacementJob {
    const PAUSE: Duration = Duration::from_millis(100);

    fn triggers(&self, context: &Context) -> Changes {
        context
            .silence
            .iter()
            .map(|silence| Changes::default().or(silence.clone()))
            .collect()
    }

    async fn run(&mut self, context: &Context) -> anyhow::Result<JobOutcome> {
        let mut outcome = JobOutcome::again_in(Some(WHILE_QUIET));
        let cache = &context.model.cache;
        let silence = latest(context);
        if silence.is_none() {
            let failures = [
                cache.nodes().current().err(),
                cache.node_leases().current().err(),
            ];
            // Until the first look, the taints of an earlier leader stand.
            if failures
                .iter()
                .flatten()
                .all(|error| matches!(error, ClusterError::NotListed(_)))
            {
                return Ok(outcome);
            }
            outcome
                .errors
                .extend(failures.iter().flatten().map(ToString::to_string));
        }
        let is_behind = self
            .taints
            .keep(context, silence.as_ref(), &mut outcome.errors)
            .await;
        let Some(Silence { findings, api_time }) = silence else {
            return Ok(outcome);
        };
        self.announce(context, &findings);
        if is_behind {
            outcome.next_in = Some(Duration::ZERO);
        } else if findings.are_firm() && self.has_work(context, &findings)? {
            let is_pressing = self
                .replace(context, &findings, api_time, &mut outcome.errors)
                .await?;
            outcome.next_in = Some(if is_pressing {
                Duration::ZERO
            } else {
                WHILE_SILENT
            });
        } else if let Some(unanswered) = findings.unanswered.filter(|_| findings.are_firm()) {
            context.model.cache.pods().changes().listed().await;
            probe_report::write(context, unanswered).await?;
        }
        Ok(outcome)
    }
}

fn latest(context: &Context) -> Option<Silence> {
    context.silence.as_ref()?.borrow().clone()
}

/// A step's writes take a while, and a node may be heard from meanwhile.
fn is_still_silent(context: &Context, node: &str) -> bool {
    let Some(silence) = &context.silence else {
        return false;
    };
    silence
        .borrow()
        .as_ref()
        .is_some_and(|silence| silence.findings.wants_taint(node))
}

impl EarlyReplacementJob {
    fn announce(&mut self, context: &Context, findings: &Findings) {
        let silent = BTreeSet::from_iter(findings.silent().map(|(name, _)| name.to_owned()));
        self.announced.retain(|name| silent.contains(name));
        if silent.is_empty() {
            self.explained.clear();
        }
        for name in silent.into_iter().filter(|_| findings.are_firm()) {
            if self.announced.insert(name.clone()) {
                let note = "Its Lease is overdue, and it doesn't answer or Kubernetes has marked it, so pods with replaceAfterSeconds get replacements";
                context
                    .events
                    .publish(About::Node(&name), Notice::warning("NodeSilent", note));
            }
        }
    }

    /// A node may stay dead for days, and the model is dear to build.
    fn has_work(&self, context: &Context, findings: &Findings) -> Result<bool, ClusterError> {
        if findings.silent().next().is_none() {
            return Ok(false);
        }
        let all = context.model.cache.pods().current()?;
        let pods = all.values().flat_map(|pod| pod.as_ref());
        let stranded = pods.filter(|pod| self.announced.contains(&*pod.node));
        let mut stranded = stranded.map(|pod| surge::drain_pod(&pod.json));
        Ok(stranded.any(|pod| {
            pod.workload.is_deployment() && pod.is_at_stake() && (pod.ready || !pod.is_detached)
        }))
    }

    /// Says whether the next step should follow at once.
    async fn replace(
        &mut self,
        context: &Context,
        findings: &Findings,
        api_time: Timestamp,
        errors: &mut Vec<String>,
    ) -> anyhow::Result<bool> {
        let (mut snapshot, rules) = context.model.snapshot(Timestamp::now())?;
        rules.map_err(anyhow::Error::msg)?;
        let may_try = |pod: &PodInfo| self.backoff.allows(&pod.uid);
        let ReplacementStep {
            surge,
            set_unready,
            left,
            is_pressing,
        } = self
            .replacer
            .step(&mut snapshot, findings, may_try, steady_clock::now());
        for (id, why) in left {
            let pod = snapshot.pod(id);
            if self.explained.insert(pod.uid.clone()) {
                let about = About::Pod {
                    namespace: &pod.requirements.namespace,
                    name: &pod.name,
                    uid: &pod.uid,
                };
                let note = format!("Its node is silent, and it gets no replacement yet, as {why}");
                context
                    .events
                    .publish(about, Notice::warning("NotReplacedEarly", &note));
            }
        }
        let pods = |ids: Vec<PodId>| {
            Vec::from_iter(
                ids.into_iter()
                    .filter_map(|id| surge::cached_pod(&context.model.cache, snapshot.pod(id))),
            )
        };
        let (to_surge, to_set_unready) = (pods(surge), pods(set_unready));
        drop(snapshot);

        let cluster = context.model.cluster();
        let begin = async |pod: &DrainPod| {
            surge::begin(
                cluster,
                pod,
                SurgeRecord::of(SurgeCause::SilentNode, api_time),
            )
            .await
        };
        let surged = self.write_each(context, &to_surge, begin, errors).await;
        for pod in &surged {
            self.replacer.note_surged(&pod.uid, steady_clock::now());
            context.metrics.pods_replaced_early.inc();
            let about = About::Pod {
                namespace: &pod.namespace,
                name: &pod.name,
                uid: &pod.uid,
            };
            let note = "Its node is silent, so it is detached from its ReplicaSet, which starts a replacement. It is given back if the node returns";
            context
                .events
                .publish(about, Notice::warning("ReplacedEarly", note));
        }
        let set_unready = async |pod: &DrainPod| {
            let pods = cluster.within::<Pod>(&pod.namespace);
            pods.merge_status_by_keys(&pod.name, &unready_patch(&pod.uid, api_time))
                .await?;
            Ok(())
        };
        let unready = self
            .write_each(context, &to_set_unready, set_unready, errors)
            .await;
        for pod in &unready {
            self.replacer.note_unready(&pod.uid, steady_clock::now());
        }
        Ok(is_pressing || !surged.is_empty() || !unready.is_empty())
    }

    /// Returns the pods that were written to.
    async fn write_each<'p>(
        &mut self,
        context: &Context,
        pods: &'p [DrainPod],
        write: impl AsyncFn(&DrainPod) -> Result<(), ActionError>,
        errors: &mut Vec<String>,
    ) -> Vec<&'p DrainPod> {
        let due = pods
            .iter()
            .filter(|pod| self.backoff.allows(&pod.uid) && is_still_silent(context, &pod.node));
        let writes = futures::stream::iter(due).map(async |pod| (pod, write(pod).await));
        let results: Vec<_> = writes.buffer_unordered(CONCURRENT_WRITES).collect().await;
        let mut written = Vec::new();
        for (pod, result) in results {
            let Err(error) = result else {
                written.push(pod);
                continue;
            };
            self.backoff.failed(&pod.uid);
            if error != ActionError::Outdated {
                errors.push(format!("pod {}: {error}", pod.title()));
            }
        }
        written
    }
}
