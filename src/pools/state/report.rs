//! What one reconciliation of the pools did and found.

use std::time::Duration;

use berth_admission::policy::Condition;
use berth_drain::{ActionError, DrainPod, ExpectedDowntime};

use crate::cluster::berth_resources::Stored;
use crate::drain::engine::{ActionDone, StepReport};

pub enum NodeChange {
    Held {
        pool: String,
    },
    Released,
    Tainted {
        pool: String,
    },
    /// A write to the node failed.
    Failed(String),
}

pub enum PoolChange {
    /// Its condition `Drained` has a new reason.
    Condition(Condition),
    Downtime(ExpectedDowntime),
    Failed(String),
}

pub struct PoolNews {
    pub name: String,
    pub uid: String,
    pub change: PoolChange,
}

#[derive(Default)]
pub struct PoolsReport {
    pub pods: Vec<ActionDone>,
    pub pod_errors: Vec<(DrainPod, ActionError)>,
    /// Each with the node's name.
    pub nodes: Vec<(String, NodeChange)>,
    pub pools: Vec<PoolNews>,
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
    pub(super) fn add_news(&mut self, pool: &Stored, change: PoolChange) {
        self.pools.push(PoolNews {
            name: pool.name.clone(),
            uid: pool.uid.clone(),
            change,
        });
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
