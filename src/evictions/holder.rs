//! Answers one eviction: reads what that rests on, and stores a hold before it says so.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use berth_admission::decide::Rules;
use berth_admission::model::Node;
use berth_admission::review::{EvictionAnswer, EvictionRequest};
use berth_drain::DrainPod;
use berth_drain::hold::{self, Holding};
use berth_drain::surge::reading::node_of;
use jiff::Timestamp;
use k8s_openapi::api::core::v1::Pod;
use parking_lot::Mutex;
use tokio::time::Instant;

use super::inputs::Inputs;
use crate::cluster::collection::PODS;
use crate::cluster::events::{About, Events, Notice};
use crate::cluster::{Cluster, ClusterError, Query, pods, read};
use crate::surge::reading;

/// Some drainers try again with no pause, so Berth makes one.
const BETWEEN_TRIES: Duration = Duration::from_millis(400);
/// For so long a hold is repeated with no reading. To let a pod go always takes a fresh one.
const HOLD_LIFE: Duration = Duration::from_secs(3);
/// The kubelet writes to a pod too.
const TRIES: usize = 3;

struct LastTry {
    answered: Instant,
    /// With when it was found.
    hold: Option<(Instant, EvictionAnswer)>,
}

pub(super) struct Holder {
    pub inputs: Arc<Inputs>,
    /// It writes with no Lease.
    cluster: Cluster,
    events: Events,
    /// By the uid of a pod that has the setting.
    last_tries: Mutex<HashMap<String, LastTry>>,
}

impl Holder {
    pub fn new(inputs: Arc<Inputs>, cluster: Cluster) -> Self {
        Self {
            inputs,
            events: Events::start(&cluster),
            cluster,
            last_tries: Mutex::default(),
        }
    }

    /// What can't be read or written lets the eviction pass, so that no fault stops an upgrade.
    pub async fn answer(&self, request: &EvictionRequest, rules: &Rules) -> EvictionAnswer {
        self.try_to_answer(request, rules)
            .await
            .unwrap_or_else(|error| {
                tracing::warn!(
                    namespace = request.namespace,
                    name = request.name,
                    "an eviction passes unchecked: {error}"
                );
                EvictionAnswer::Warn(format!(
                    "the eviction of {} is not held, as Berth has failed: {error}",
                    request.name
                ))
            })
    }

    async fn try_to_answer(
        &self,
        request: &EvictionRequest,
        rules: &Rules,
    ) -> Result<EvictionAnswer, ClusterError> {
        let Some((pod, seconds)) = self.pod_with_the_setting(request, rules).await? else {
            return Ok(EvictionAnswer::Pass);
        };
        if request.is_dry_run {
            return self.look(&pod, seconds, true).await;
        }
        let last = self
            .last_tries
            .lock()
            .get(&pod.uid)
            .map(|last| (last.answered, last.hold.clone()));
        let mut hold = None;
        if let Some((answered, earlier)) = last {
            tokio::time::sleep_until(answered + BETWEEN_TRIES).await;
            hold = earlier.filter(|(found, _)| found.elapsed() < HOLD_LIFE);
        }
        let (found, answer) = match hold {
            Some(hold) => hold,
            None => (Instant::now(), self.look(&pod, seconds, false).await?),
        };
        let mut last_tries = self.last_tries.lock();
        last_tries.retain(|_, last| last.answered.elapsed() < HOLD_LIFE);
        let hold = matches!(answer, EvictionAnswer::Hold(_)).then(|| (found, answer.clone()));
        last_tries.insert(
            pod.uid,
            LastTry {
                answered: Instant::now(),
                hold,
            },
        );
        Ok(answer)
    }

    /// With its `holdEvictionSeconds`.
    async fn pod_with_the_setting(
        &self,
        request: &EvictionRequest,
        rules: &Rules,
    ) -> Result<Option<(DrainPod, i64)>, ClusterError> {
        let parse = |json: &str| {
            pods::view(json, |pod| {
                let seconds = rules.afresh(pod, |decision, _| decision.hold_eviction)?;
                Some((DrainPod::of(pod), seconds))
            })
        };
        let key = format!("{}/{}", request.namespace, request.name);
        let cached = self
            .inputs
            .context
            .model
            .cache
            .pods()
            .current()
            .map(|all| all.get(&*key).cloned());
        let found = match cached {
            // One that is too new for the cache is not available yet.
            Ok(pod) => pod.and_then(|pod| parse(&pod.as_ref().as_ref().ok()?.json).ok()?),
            Err(_) => {
                let fields = format!("metadata.name={}", request.name);
                let query = Query::within(&request.namespace).fields(&fields);
                self.cluster.list(PODS, query, parse).await?.pop().flatten()
            }
        };
        let is_meant = |pod: &DrainPod| request.pod_uid.is_empty() || request.pod_uid == pod.uid;
        Ok(found.filter(|(pod, _)| is_meant(pod) && pod.is_at_stake() && !pod.node.is_empty()))
    }

    /// None unless it is being drained. A drain evicts within milliseconds of its cordon, so the
    /// cache can't say that it isn't.
    async fn drained_node(&self, name: &str) -> Result<Option<Node>, ClusterError> {
        Ok(read::node(&self.cluster, name)
            .await?
            .filter(|node| node.ready && node.is_being_drained()))
    }

    async fn look(
        &self,
        pod: &DrainPod,
        seconds: i64,
        is_dry_run: bool,
    ) -> Result<EvictionAnswer, ClusterError> {
        let Some(node) = self.drained_node(&pod.node).await? else {
            return Ok(EvictionAnswer::Pass);
        };
        let mut tries = 1;
        loop {
            match self.look_once(pod, &node, seconds, is_dry_run).await {
                Err(error) if error.is_conflict() && tries < TRIES => tries += 1,
                Err(error) if error.is_not_found() => return Ok(EvictionAnswer::Pass),
                result => return result,
            }
        }
    }

    async fn look_once(
        &self,
        pod: &DrainPod,
        node: &Node,
        seconds: i64,
        is_dry_run: bool,
    ) -> Result<EvictionAnswer, ClusterError> {
        let context = &self.inputs.context;
        // While their watch is stale no sibling counts, so the pod stays.
        let nodes = context.model.cache.nodes().current().unwrap_or_default();
        let mut reading =
            reading::read(&self.cluster, pod, &reading::undoubted(context, nodes)).await?;
        reading.live_nodes.insert(node.name.clone(), node.clone());
        reading::confirm(&self.cluster, &mut reading).await?;
        let fresh = reading
            .pods
            .iter()
            .find(|other| other.metadata.uid.as_ref() == Some(&pod.uid));
        let not_held = |why: &dyn std::fmt::Display| {
            EvictionAnswer::Warn(format!(
                "{} goes before a replacement is available, as {why}",
                pod.title()
            ))
        };
        let deadline = match fresh.map_or(Holding::Needless, |fresh| {
            hold::judge(&reading, fresh, seconds)
        }) {
            Holding::Needless => return Ok(EvictionAnswer::Pass),
            Holding::TimeIsUp => return Ok(not_held(&"its holdEvictionSeconds are up")),
            Holding::Impossible(why) => return Ok(not_held(&why)),
            // A 429 would keep a dry run trying for good, since nothing starts.
            _ if is_dry_run => {
                return Ok(EvictionAnswer::Warn(format!(
                    "{} would wait for a replacement, if it can surge",
                    pod.title()
                )));
            }
            Holding::Held { deadline } => deadline,
            Holding::Begin {
                patch,
                deadline,
                detaches,
            } => {
                if detaches && let Err(why) = self.inputs.check_surge(pod, node).await {
                    return Ok(not_held(&why));
                }
                self.cluster
                    .within::<Pod>(&pod.namespace)
                    .merge(&pod.name, &patch)
                    .await?;
                let about = About::Pod {
                    namespace: &pod.namespace,
                    name: &pod.name,
                    uid: &pod.uid,
                };
                let note = format!(
                    "Its node is being drained, so its eviction waits for a replacement, for up to {seconds}s"
                );
                self.events
                    .publish(about, Notice::normal("EvictionHeld", &note));
                deadline
            }
        };
        let until = Timestamp::from_second(deadline).unwrap_or_default();
        let lacks_a_node = reading.pods.iter().any(|pod| node_of(pod).is_none());
        let why = if lacks_a_node {
            " The replacement has no node yet."
        } else {
            ""
        };
        Ok(EvictionAnswer::Hold(format!(
            "{} needs this pod until its replacement is available, and Berth then evicts it.{why} The hold ends at {until}",
            pod.workload
        )))
    }
}
