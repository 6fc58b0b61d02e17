//! Keeps the admission policies of the reserved pools.

use std::collections::BTreeMap;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use berth_admission::model::Node;
use berth_admission::policy::{Kind, Mode};
use berth_admission::reserve::{AdmissionPolicy, ReservationRecord};
use berth_admission::webhook_configuration::WebhookConfiguration;
use berth_diagnosis::health::{ControllerCondition, reserved};
use serde_json::Value;
use tokio::time::Instant;

use super::reserve::{self, Kept, Stranded};
use crate::cluster::changes::Changes;
use crate::cluster::collection::{ADMISSION_BINDINGS, ADMISSION_POLICIES};
use crate::cluster::events::{About, Notice};
use crate::cluster::from_json;
use crate::cluster::kind_cache::KindCache;
use crate::runner::backoff::Backoff;
use crate::runner::context::Context;
use crate::runner::job::{Job, JobOutcome};

/// For an API server to load a policy.
const LOADING_TIME: Duration = Duration::from_secs(2);
/// Finding the workloads that a reservation refuses takes a look at every pod.
const STRANDED_LIFE: Duration = Duration::from_secs(120);
const RETRY: &str = "policies";

/// An object's uid and generation. They change when it is edited or replaced, and not with its status.
type ObjectVersion = [Value; 2];

fn edition(json: &str) -> serde_json::Result<ObjectVersion> {
    let mut object: Value = from_json(json)?;
    Ok(["uid", "generation"].map(|field| object["metadata"][field].take()))
}

/// All that the policies depend on. A pool's status, a cordon or a node's failure is none of that.
struct Inputs {
    pools: Vec<(String, i64)>,
    nodes: Vec<Node>,
    configurations: Vec<WebhookConfiguration>,
    policies: Vec<Arc<ObjectVersion>>,
}

impl Inputs {
    /// The nodes count only while some pool `is_reserved`.
    fn differs_from(&self, old: &Self, is_reserved: bool) -> bool {
        (&self.pools, &self.configurations, &self.policies)
            != (&old.pools, &old.configurations, &old.policies)
            || (is_reserved && self.nodes != old.nodes)
    }
}

struct ReservationCheck {
    stranded: Stranded,
    under: Vec<ReservationRecord>,
    at: Instant,
}

#[derive(Default)]
pub struct ReserveJob {
    /// Of its two admission policies and their bindings.
    watches: OnceLock<Vec<KindCache<ObjectVersion>>>,
    kept_for: Option<Inputs>,
    counts: Option<ReservationCheck>,
    has_failed: bool,
    backoff: Backoff,
}

impl Job<Context> for ReserveJob {
    /// So that a burst of nodes is written once.
    const PAUSE: Duration = Duration::from_secs(1);

    fn triggers(&self, context: &Context) -> Changes {
        let cache = &context.model.cache;
        let shared = [
            cache.resources(Kind::Pool).changes(),
            cache.nodes().changes(),
            cache.configurations().changes(),
        ];
        self.watches(context)
            .iter()
            .map(KindCache::changes)
            .chain(shared)
            .collect()
    }

    async fn run(&mut self, context: &Context) -> anyhow::Result<JobOutcome> {
        let (inputs, is_used) = self.inputs(context)?;
        let check_age = self.counts.as_ref().map(|counts| counts.at.elapsed());
        let is_due = self
            .kept_for
            .as_ref()
            .is_none_or(|old| inputs.differs_from(old, is_used))
            || (is_used && check_age.is_none_or(|age| age >= STRANDED_LIFE))
            || (self.has_failed && self.backoff.allows(RETRY));
        let mut errors = Vec::new();
        if is_due {
            errors = self.keep(context, &inputs.nodes).await?;
            self.kept_for = Some(inputs);
            self.has_failed = !errors.is_empty();
            if self.has_failed {
                self.backoff.failed(RETRY);
            } else {
                self.backoff.forget(RETRY);
            }
        }
        let counts = self.counts.as_ref().filter(|_| is_used);
        let next_check = counts.map(|counts| STRANDED_LIFE.saturating_sub(counts.at.elapsed()));
        let next_in = self.backoff.next_in().or(next_check);
        Ok(JobOutcome { next_in, errors })
    }
}

impl ReserveJob {
    fn watches(&self, context: &Context) -> &[KindCache<ObjectVersion>] {
        self.watches.get_or_init(|| {
            let (mut watches, cache) = (Vec::new(), &context.model.cache);
            for mode in [Mode::Enforce, Mode::Audit] {
                let name = AdmissionPolicy::name(&context.reserve_role, mode);
                for collection in [ADMISSION_POLICIES, ADMISSION_BINDINGS] {
                    // In 1.30 an empty list of these lacks `items`, which kube refuses. Its metadata list has them.
                    watches.push(cache.metadata_of_one(collection, &name, edition));
                }
            }
            watches
        })
    }

    /// Also says whether any pool is reserved, or was.
    fn inputs(&self, context: &Context) -> anyhow::Result<(Inputs, bool)> {
        let cache = &context.model.cache;
        let pools = cache.resources(Kind::Pool).sorted()?;
        let is_used = pools.iter().any(|item| {
            item.pool()
                .is_some_and(|pool| ControllerCondition::Reserve.is_asked_by(pool))
                || ControllerCondition::Reserve.find(&item.status).is_some()
        });
        let mut nodes = Vec::new();
        for Node {
            name,
            labels,
            mut taints,
            ..
        } in context.model.nodes()?
        {
            taints.retain(|taint| !taint.is_lifecycle());
            nodes.push(Node {
                name,
                labels,
                taints,
                ..Node::default()
            });
        }
        // One that may not be watched is found out by the write.
        let policies = self
            .watches(context)
            .iter()
            .flat_map(|watch| watch.sorted().unwrap_or_default());
        let inputs = Inputs {
            pools: pools
                .iter()
                .map(|item| (item.uid.clone(), item.generation))
                .collect(),
            nodes,
            configurations: cache.readable_configurations()?,
            policies: policies.collect(),
        };
        Ok((inputs, is_used))
    }

    /// Returns the errors of the policies and pools that could not be written.
    async fn keep(&mut self, context: &Context, nodes: &[Node]) -> anyhow::Result<Vec<String>> {
        let (model, cluster) = (&context.model, context.model.cluster());
        let kept = Kept::keep(cluster, &context.reserve_role, nodes).await?;
        if kept.has_written() {
            tokio::time::sleep(LOADING_TIME).await;
        }
        let under = kept.records();
        let counts = match self.counts.take() {
            Some(old) if old.under == under && old.at.elapsed() < STRANDED_LIFE => old,
            _ => {
                let mut stranded = Ok(BTreeMap::new());
                if under.iter().any(|record| !record.pools.is_empty()) {
                    stranded = reserve::stranded(model).await;
                }
                ReservationCheck {
                    stranded,
                    under,
                    at: Instant::now(),
                }
            }
        };
        let counts = self.counts.insert(counts);
        let mut errors = kept.errors();
        for (pool, result) in kept.report(cluster, &counts.stranded).await {
            match result {
                Ok(status) => {
                    if let Some(condition) = ControllerCondition::Reserve.find(&status) {
                        let notice = Notice::normal(&condition.reason, &condition.message);
                        let about = About::Pool {
                            name: &pool.name,
                            uid: &pool.uid,
                        };
                        context.events.publish(
                            about,
                            notice.warning_if(reserved::needs_attention(condition)),
                        );
                    }
                }
                Err(error) => errors.push(format!("pool {}: {error}", pool.name)),
            }
        }
        Ok(errors)
    }
}
