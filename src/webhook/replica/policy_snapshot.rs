//! Turns the watched policies and pools into the policy set that serves, with the facts about
//! nodes that it needs.

use std::sync::Arc;
use std::time::Duration;

use berth_admission::decide::NodeFacts;
use berth_admission::policy::{Kind, PolicySet};

use super::jobs::Context;
use crate::cluster::berth_resources::{self, Stored};
use crate::cluster::changes::Changes;
use crate::cluster::store::Objects;
use crate::runner::job::{Job, JobOutcome};

/// The resources as stored, and the set compiled from exactly those.
pub struct PolicySnapshot {
    policies: Objects<Stored>,
    pools: Objects<Stored>,
    pub set: Arc<PolicySet>,
}

impl PolicySnapshot {
    pub fn stored(&self) -> impl Iterator<Item = &Stored> {
        self.policies
            .values()
            .chain(self.pools.values())
            .map(Arc::as_ref)
    }
}

#[derive(Default)]
pub(super) struct PoliciesJob;

impl Job<Context> for PoliciesJob {
    /// A burst of changes is compiled once.
    const PAUSE: Duration = Duration::from_millis(20);

    fn triggers(&self, context: &Context) -> Changes {
        Changes::default()
            .or(context.policies.clone())
            .or(context.pools.clone())
    }

    async fn run(&mut self, context: &Context) -> anyhow::Result<JobOutcome> {
        context.namespaces.loaded().await;
        let (Some(policies), Some(pools)) = (
            context.policies.borrow().clone(),
            context.pools.borrow().clone(),
        ) else {
            return Ok(JobOutcome::default());
        };
        let live = &context.replica.live;
        let all = policies.values().chain(pools.values()).map(Arc::as_ref);
        let set = Arc::new(berth_resources::compile(all));
        if live.policies.load().is_none() {
            if set.has_spread() {
                context.await_nodes().await;
            }
            tracing::info!(
                policies = set.policies().count(),
                pools = set.pools().count(),
                "loaded from the cluster"
            );
        }
        for (kind, objects) in [(Kind::Policy, &policies), (Kind::Pool, &pools)] {
            let invalid = objects
                .values()
                .filter(|item| item.problem().is_some())
                .count();
            live.metrics.know(kind, objects.len() - invalid, invalid);
        }
        serve_node_facts(context, &set);
        live.policies.store(Some(set.clone()));
        context.snapshot.send_replace(Some(Arc::new(PolicySnapshot {
            policies,
            pools,
            set,
        })));
        Ok(JobOutcome::default())
    }
}

#[derive(Default)]
pub(super) struct NodesJob;

impl Job<Context> for NodesJob {
    /// Nodes may change all the time.
    const PAUSE: Duration = Duration::from_millis(250);

    fn triggers(&self, context: &Context) -> Changes {
        Changes::default().or(context.nodes.clone())
    }

    async fn run(&mut self, context: &Context) -> anyhow::Result<JobOutcome> {
        if let Some(set) = context.replica.live.policies.load_full() {
            serve_node_facts(context, &set);
        }
        Ok(JobOutcome::default())
    }
}

fn serve_node_facts(context: &Context, set: &PolicySet) {
    let facts = context.node_facts(set).unwrap_or_else(NodeFacts::unknown);
    context.replica.live.nodes.store(facts.into());
}
