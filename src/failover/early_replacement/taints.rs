//! Keeps the taint on the nodes that seem dead, and on no others.

use std::collections::BTreeSet;
use std::time::Duration;

use berth_drain::silent_node::taint;
use jiff::Timestamp;

use crate::cluster::changes::Changes;
use crate::cluster::events::{About, Notice};
use crate::cluster::nodes;
use crate::runner::backoff::Backoff;
use crate::runner::context::{Context, Silence};
use crate::runner::job::{Job, JobOutcome};

#[derive(Default)]
pub struct Taints {
    /// As last seen, so that they can be lifted while the watch of nodes is stale.
    tainted: BTreeSet<String>,
    backoff: Backoff,
}

impl Taints {
    /// With no `silence` it lifts them all. Says whether a taint was wanted that the cache lacks,
    /// and was not refused.
    pub(super) async fn keep(
        &mut self,
        context: &Context,
        silence: Option<&Silence>,
        errors: &mut Vec<String>,
    ) -> bool {
        if let Ok(all) = context.model.cache.nodes().current() {
            let nodes = all
                .values()
                .flat_map(|info| info.as_ref())
                .map(|info| &info.node);
            self.tainted = nodes
                .filter(|node| node.has_silent_taint())
                .map(|node| node.name.clone())
                .collect();
        }
        let findings = silence.map(|silence| &silence.findings);
        let is_wanted = |name: &str| findings.is_some_and(|findings| findings.wants_taint(name));
        let doubted = findings
            .filter(|findings| findings.are_firm())
            .into_iter()
            .flat_map(|findings| findings.doubts.keys());
        let to_add = doubted.filter(|name| is_wanted(name) && !self.tainted.contains(*name));
        let to_lift = self.tainted.iter().filter(|name| !is_wanted(name));
        let names = to_add
            .chain(to_lift)
            .filter(|name| self.backoff.allows(name))
            .cloned()
            .collect();

        let api_time = silence.map_or_else(Timestamp::now, |silence| silence.api_time);
        let results = nodes::edit_each(context.model.cluster(), names, |name, view| {
            taint::patch(view, is_wanted(name), api_time)
        });
        let mut is_behind = false;
        for (name, result) in results.await {
            match result {
                Ok(_) if is_wanted(&name) => is_behind = true,
                Ok(_) => _ = self.tainted.remove(&name),
                Err(error) => {
                    if self.backoff.failed(&name) == 1 && is_wanted(&name) {
                        let note = format!(
                            "It seems dead, and can't be tainted, so its pods wait for Kubernetes to mark it: {error}"
                        );
                        context
                            .events
                            .publish(About::Node(&name), Notice::warning("TaintRefused", &note));
                    }
                    errors.push(format!("the silent taint of node {name}: {error}"));
                }
            }
        }
        is_behind
    }
}

/// As a job, it lifts what early-replacement has left behind.
impl Job<Context> for Taints {
    const PAUSE: Duration = Duration::from_secs(1);

    fn triggers(&self, context: &Context) -> Changes {
        context.model.cache.nodes().changes()
    }

    async fn run(&mut self, context: &Context) -> anyhow::Result<JobOutcome> {
        let mut errors = Vec::new();
        self.keep(context, None, &mut errors).await;
        Ok(JobOutcome {
            errors,
            next_in: self.backoff.next_in(),
        })
    }
}
