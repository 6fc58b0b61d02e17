//! Feeds the detector with the Leases, the nodes and the answers to its probes, leader or not.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use berth_drain::silent_node::{Answer, Detector, Probe};
use berth_scheduler::lease::ApiServerClock;
use jiff::Timestamp;
use tokio::sync::{Semaphore, watch};
use tokio::task::JoinSet;

use super::probe;
use crate::runner::context::{Context, Silence};
use crate::runner::steady_clock;

const TICK: Duration = Duration::from_millis(200);

struct Lookout {
    detector: Detector,
    clock: ApiServerClock,
    sockets: Arc<Semaphore>,
    /// Each ends with its answer, and the times at which it began and ended.
    probes: JoinSet<(Probe, Answer, Timestamp, Timestamp)>,
}

/// It never returns.
pub async fn keep(context: Arc<Context>, silence: watch::Sender<Option<Silence>>, sockets: usize) {
    let heartbeat = context.tasks.heartbeats.register("lookout");
    let mut lookout = Lookout {
        detector: Detector::default(),
        clock: ApiServerClock::default(),
        sockets: Semaphore::new(sockets).into(),
        probes: JoinSet::new(),
    };
    // A new leader must not have to list the cluster first.
    drop(context.model.changes());
    loop {
        heartbeat.next_within(TICK);
        let new = lookout.look(&context);
        if let Some(Silence { findings, .. }) = &new {
            let metrics = &context.metrics;
            metrics.nodes_answering.set(findings.answering as i64);
            metrics.nodes_not_answering.set(
                findings
                    .unanswered
                    .map_or(metrics.nodes_not_answering.get(), i64::from),
            );
            metrics.nodes_silent.set(findings.silent().count() as i64);
        }
        let is_braked = new.as_ref().is_none_or(|new| new.findings.is_braked);
        context
            .metrics
            .early_replacement_braked
            .set(is_braked.into());
        silence.send_if_modified(|old| {
            let has_changed =
                old.as_ref().map(|old| &old.findings) != new.as_ref().map(|new| &new.findings);
            *old = new;
            has_changed
        });
        tokio::time::sleep(TICK).await;
    }
}

impl Lookout {
    fn look(&mut self, context: &Context) -> Option<Silence> {
        while let Some(ended) = self.probes.try_join_next() {
            if let Ok((probe, answer, started, ended)) = ended {
                self.detector.hear(&probe, answer, started, ended);
            }
        }
        let cache = &context.model.cache;
        let (nodes, leases) = (cache.nodes().current(), cache.node_leases().current());
        let (nodes, leases, now) = (nodes.ok()?, leases.ok()?, steady_clock::now());
        let api_time = self.clock.read(leases.values().map(Arc::as_ref), now)?;
        let renewals: HashMap<&str, _> = leases
            .values()
            .map(|lease| (lease.node.as_str(), lease.renewed_at))
            .collect();
        let readable = nodes.values().flat_map(|node| node.as_ref());
        let nodes = Vec::from_iter(
            readable.map(|info| (info, renewals.get(&*info.node.name).copied().flatten())),
        );
        for probe in self.detector.observe(&nodes, api_time, now) {
            let sockets = self.sockets.clone();
            self.probes.spawn(async move {
                let _socket = sockets.acquire().await;
                let started = steady_clock::now();
                let answer = probe::send(probe.address).await;
                (probe, answer, started, steady_clock::now())
            });
        }
        Some(Silence {
            findings: self.detector.findings(now),
            api_time,
        })
    }
}
