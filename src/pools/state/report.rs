//! What one reconciliation of the pools did and found.

use std::time::Duration;

use berth_drain::{ActionError, DrainPod, ExpectedDowntime};

use crate::cluster::ClusterError;
use crate::cluster::berth_resources::Stored;
use crate::cluster::events::Notice;
use crate::drain::engine::{ActionDone, StepReport};

#[derive(Default)]
pub struct PoolsReport {
    pub pods: Vec<ActionDone>,
    pub pod_errors: Vec<(DrainPod, ActionError)>,
    /// Each with the node's name.
    pub nodes: Vec<(String, Notice)>,
    /// Each with the pool's name and uid.
    pub pools: Vec<(String, String, Notice)>,
    /// Of all the pods, nodes and pools that failed.
    pub errors: Vec<String>,
    /// How many pools are to be drained and aren't, and how many of those need a person.
    pub draining: usize,
    pub stuck: usize,
    pub pods_remaining: usize,
    /// Whether a change to a pod or its workload could call for something.
    pub depends_on_pods: bool,
    /// When to reconcile again, if nothing changes before.
    pub next_in: Option<Duration>,
}

impl PoolsReport {
    pub(super) fn add_news(&mut self, pool: &Stored, notice: Notice) {
        self.pools
            .push((pool.name.clone(), pool.uid.clone(), notice));
    }

    /// Only the first failure in a row is worth an Event.
    pub(super) fn add_node_error(&mut self, name: &str, error: &ClusterError, is_first: bool) {
        self.errors.push(format!("node {name}: {error}"));
        if is_first {
            let note = format!("Berth can't write to it: {error}");
            self.nodes
                .push((name.into(), Notice::warning("WriteFailed", &note)));
        }
    }

    pub(super) fn add_pods_of(&mut self, step: &mut StepReport) {
        self.pods.append(&mut step.done);
        for (pod, error) in step.failures.drain(..) {
            self.errors.push(format!("pod {}: {error}", pod.title()));
            self.pod_errors.push((pod, error));
        }
    }

    pub fn look_again_in(&mut self, pause: Duration) {
        self.next_in = Some(self.next_in.map_or(pause, |sooner| sooner.min(pause)));
    }
}

pub fn downtime_notice(downtime: &ExpectedDowntime) -> Notice {
    Notice::warning("Downtime", &downtime.to_string()).related_to(&downtime.workload)
}
