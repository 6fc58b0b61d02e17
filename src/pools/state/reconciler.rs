//! One reconciliation: surges that nobody carries on, cordons, drains, conditions and deferred taints.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::sync::Mutex;
use std::time::Duration;

use berth_admission::model::Node;
use berth_admission::policy::{Kind, PoolState, PoolStatus};
use berth_diagnosis::health::{ControllerCondition, drained};
use berth_drain::cordon::{self, BY_DRAIN, BY_ENROLL};
use berth_drain::pool_drain::PoolDrain;
use berth_drain::{DrainPod, ListedPod, RecentActions, Requester, WaitReason, cordon_owner};
use jiff::Timestamp;

use super::cordons::Cordons;
use super::declared_drain;
use super::declared_state::{self, DeclaredPool};
use super::deferred_taints::DeferredTaints;
use super::report::PoolsReport;
use crate::cluster::events::Notice;
use crate::cluster::{ClusterError, berth_resources};
use crate::drain::engine::{self, rooms};
use crate::pools::write_conditions;
use crate::runner::backoff::Backoff;
use crate::snapshot::cached::{CachedSnapshot, time_until};

/// What it remembers is only an aid. All that a restart needs is on the nodes and pods.
pub struct PoolReconciler {
    recent: RecentActions,
    cordons: Cordons,
    taints: DeferredTaints,
    /// These are by the pool's uid.
    drains: HashMap<String, PoolDrain>,
    backoff: Backoff,
    /// The cache may not show the last one yet.
    last_reasons: HashMap<String, String>,
}

impl Default for PoolReconciler {
    fn default() -> Self {
        Self {
            recent: RecentActions::new(Timestamp::now()),
            cordons: Cordons::default(),
            taints: DeferredTaints::default(),
            drains: HashMap::new(),
            backoff: Backoff::default(),
            last_reasons: HashMap::new(),
        }
    }
}

impl PoolReconciler {
    /// Fails only if the pools or the nodes can't be seen.
    pub async fn reconcile(
        &mut self,
        model: &CachedSnapshot,
        report: &mut PoolsReport,
    ) -> Result<(), ClusterError> {
        let pools = model.cache.resources(Kind::Pool).sorted()?;
        let nodes = model.nodes()?;
        let declared = declared_state::of(&pools, &nodes);
        self.recent.forget_old(Timestamp::now());
        self.drains.retain(|uid, _| {
            declared
                .iter()
                .any(|one| one.item.uid == *uid && one.is_draining())
        });
        self.last_reasons
            .retain(|uid, _| pools.iter().any(|item| item.uid == *uid));

        report.depends_on_pods = declared.iter().any(DeclaredPool::is_draining);
        if !report.depends_on_pods {
            self.recent.awaited.clear();
            rooms::release(model.cluster(), rooms::CONTROLLER, &mut self.recent).await;
        }
        let (open_surges, surging) = match self.close_surges(model, &nodes, &declared, report).await
        {
            Ok(open) => {
                let nodes = open.iter().map(|entry| entry.node.clone()).collect();
                (open, nodes)
            }
            Err(error) => {
                report.errors.push(format!("surges: {error}"));
                // Any node may have one, so none is released.
                (
                    Vec::new(),
                    nodes.iter().map(|node| node.name.clone()).collect(),
                )
            }
        };
        self.cordons
            .keep(model.cluster(), &nodes, &declared, &surging, report)
            .await?;
        for one in &declared {
            let mut status = None;
            if self.backoff.allows(&one.item.uid) {
                match self
                    .keep_state(model, one, &nodes, &open_surges, report)
                    .await
                {
                    Ok(written) => {
                        self.backoff.forget(&one.item.uid);
                        status = written;
                    }
                    Err(error) => {
                        let failures = self.backoff.failed(&one.item.uid);
                        // A cache is often a moment behind.
                        if failures > 1 || !matches!(error, ClusterError::CacheBehind(_)) {
                            report
                                .errors
                                .push(format!("pool {}: {error}", one.pool.name));
                            report.add_news(
                                one.item,
                                Notice::warning("DrainFailed", &error.to_string()),
                            );
                            report_failure(model, one, &error).await;
                        }
                    }
                }
            }
            count(one, status.as_ref().unwrap_or(&one.item.status), report);
        }
        if let Some(pause) = self.backoff.next_in() {
            report.look_again_in(pause);
        }
        let set = berth_resources::compile(pools.iter().map(AsRef::as_ref));
        self.taints.add_due(model, &nodes, &set, report).await
    }

    /// Finishes or undoes each surge that neither a pool's drain nor a command carries on. Returns those that stay open.
    async fn close_surges(
        &mut self,
        model: &CachedSnapshot,
        nodes: &[Node],
        declared: &[DeclaredPool<'_>],
        report: &mut PoolsReport,
    ) -> Result<Vec<ListedPod<WaitReason>>, ClusterError> {
        let draining = declared.iter().filter(|one| one.is_draining());
        let draining: HashSet<&String> = draining
            .flat_map(|one| &one.members)
            .map(|node| &node.name)
            .collect();
        let now = Timestamp::now();
        let hold_ends = Mutex::new(Vec::new());
        let is_abandoned = |pod: &DrainPod| {
            let node = nodes.iter().find(|node| node.name == pod.node);
            let is_commands = node.is_some_and(|node| {
                matches!(cordon::cordoned_by(node), Some(BY_DRAIN | BY_ENROLL))
            });
            let held_until = pod.open_surge().and_then(|record| record.held_until(now));
            if let (Some(until), Ok(mut ends)) = (held_until, hold_ends.lock()) {
                ends.push(until);
            }
            // A command that is still running goes by the note of a surge that it has undone.
            held_until.is_none()
                && !draining.contains(&pod.node)
                && (pod.is_surged() || !is_commands)
        };
        let requester = Requester::Pool { generation: 0 };
        let mut closed = engine::cancel_surges(
            model,
            requester,
            &is_abandoned,
            &BTreeSet::new(),
            &mut self.recent,
        )
        .await?;
        let deadlines = hold_ends
            .into_inner()
            .unwrap_or_default()
            .into_iter()
            .chain(closed.step.next_deadline);
        report.look_again_in(if closed.has_acted {
            Duration::ZERO
        } else {
            time_until(deadlines.min())
        });
        report.add_pods_of(&mut closed);
        report.depends_on_pods |= !closed.step.waiting.is_empty();
        Ok(closed.step.waiting)
    }

    /// Returns the pool's status, unless it was left as it is.
    async fn keep_state(
        &mut self,
        model: &CachedSnapshot,
        one: &DeclaredPool<'_>,
        nodes: &[Node],
        open_surges: &[ListedPod<WaitReason>],
        report: &mut PoolsReport,
    ) -> Result<Option<PoolStatus>, ClusterError> {
        let DeclaredPool { item, pool, .. } = one;
        let errors = &self.cordons.errors;
        // Of the nodes that it holds or is to hold, and of their surged pods.
        let problems = || {
            if errors.is_empty() && open_surges.is_empty() {
                return Vec::new();
            }
            let mut own = one.members.clone();
            let held = nodes
                .iter()
                .filter(|node| cordon_owner::is_held_by(node, &pool.name, &item.uid));
            own.extend(held.filter(|node| !one.members.contains(node)));
            let surges = open_surges
                .iter()
                .filter(|entry| own.iter().any(|node| node.name == entry.node));
            [
                drained::errors_of(&own, errors),
                drained::refused_surges(surges),
            ]
            .concat()
        };
        let wanted = match pool.spec.state {
            None | Some(PoolState::Active) => drained::active(&problems()),
            _ if !one.is_carried_out => drained::would_empty_the_cluster(),
            Some(PoolState::Cordoned) => drained::only_cordoned(&problems()),
            Some(PoolState::Drained) if one.members.is_empty() => {
                let is_relabelled = nodes
                    .iter()
                    .any(|node| cordon_owner::is_held_by(node, &pool.name, &item.uid));
                drained::without_nodes(&item.status, item.generation, is_relabelled)
            }
            Some(PoolState::Drained) => {
                let drain = self.drains.entry(item.uid.clone()).or_default();
                match declared_drain::step(drain, model, one, errors, &mut self.recent, report)
                    .await?
                {
                    Some(status) => status,
                    None => return Ok(None),
                }
            }
        };
        write_conditions::write(
            model.cluster(),
            item,
            ControllerCondition::Drain,
            wanted.clone(),
        )
        .await?;
        let stored = ControllerCondition::Drain
            .find(&item.status)
            .map(|old| old.reason.clone());
        let old = self.last_reasons.remove(&item.uid).or(stored);
        if let Some(new) = ControllerCondition::Drain.find(&wanted) {
            self.last_reasons
                .insert(item.uid.clone(), new.reason.clone());
            if old.as_ref() != Some(&new.reason) {
                report.add_news(
                    item,
                    Notice::normal(&new.reason, &new.message).warning_if(drained::is_stuck(new)),
                );
            }
        }
        Ok(Some(wanted))
    }
}

fn count(one: &DeclaredPool<'_>, status: &PoolStatus, report: &mut PoolsReport) {
    if let Some(condition) = ControllerCondition::Drain.find(status)
        && condition.status == "False"
        && one.pool.spec.state == Some(PoolState::Drained)
    {
        report.draining += 1;
        report.stuck += usize::from(drained::is_stuck(condition));
        report.pods_remaining += status.pods_remaining.unwrap_or(0);
    }
}

/// Puts a drain's error in its condition, if that can be written. A pool that is drained stays so.
async fn report_failure(model: &CachedSnapshot, one: &DeclaredPool<'_>, error: &ClusterError) {
    let is_drained = ControllerCondition::Drain
        .find(&one.item.status)
        .is_some_and(|found| found.status == "True");
    if one.is_draining() && !one.members.is_empty() && !is_drained {
        let status = drained::failing(&error.to_string(), &one.item.status);
        let _ = write_conditions::write(
            model.cluster(),
            one.item,
            ControllerCondition::Drain,
            status,
        )
        .await;
    }
}
