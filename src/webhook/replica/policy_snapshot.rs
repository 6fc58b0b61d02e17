//! Turns the watched policies and pools into the policy set that serves, with the facts about
//! nodes that it needs.

use std::collections::BTreeSet;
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
pub(super) struct PoliciesJob {
    /// The UID and the generation of each resource in `set`.
    specs: BTreeSet<(String, i64)>,
    set: Arc<PolicySet>,
}

impl PoliciesJob {
    /// A status that is written changes no spec, and keeps the set.
    fn compile<'s>(&mut self, all: impl Iterator<Item = &'s Stored> + Clone) -> Arc<PolicySet> {
        let specs = all
            .clone()
            .map(|item| (item.uid.clone(), item.generation))
            .collect();
        if specs != self.specs {
            (self.specs, self.set) = (specs, berth_resources::compile(all).into());
        }
        self.set.clone()
    }
}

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
        let set = self.compile(policies.values().chain(pools.values()).map(Arc::as_ref));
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
        if !live
            .policies
            .load()
            .as_ref()
            .is_some_and(|served| Arc::ptr_eq(served, &set))
        {
            serve_node_facts(context, &set);
            live.policies.store(Some(set.clone()));
        }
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

#[cfg(test)]
mod tests {
    use berth_admission::fixtures::map;

    use super::*;

    #[test]
    fn only_a_change_of_spec_compiles_the_set_again() {
        let mut job = PoliciesJob::default();
        let mut compile = |metadata: &str, nodes: u32| {
            let pool = map(&format!(
                "metadata: {{name: a, {metadata}}}, spec: {{nodeSelector: {{a: b}}}}, status: {{nodes: {nodes}}}"
            ));
            job.compile([&Stored::parser(Kind::Pool)(&pool.to_string()).unwrap()].into_iter())
        };
        let first = compile("uid: u, generation: 1", 1);
        assert_eq!(first.pools().count(), 1);
        assert!(Arc::ptr_eq(&first, &compile("uid: u, generation: 1", 2)));
        let edited = compile("uid: u, generation: 2", 2);
        assert!(!Arc::ptr_eq(&first, &edited));
        assert!(!Arc::ptr_eq(&edited, &compile("uid: v, generation: 2", 2)));
    }
}
