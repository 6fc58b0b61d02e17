//! One step of the drain that a pool declares, and the condition that follows from it.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use berth_admission::enroll::is_member;
use berth_admission::model::Node;
use berth_admission::policy::PoolStatus;
use berth_diagnosis::health::ControllerCondition;
use berth_diagnosis::health::drained::{self, DrainProgress};
use berth_drain::{
    ActionKind, DrainRecords, EvictionOptions, ExpectedDowntime, RecentActions, Requester,
    cordon_owner,
};
use berth_scheduler::WorkloadName;
use jiff::Timestamp;

use super::declared_state::DeclaredPool;
use super::report::{PoolChange, PoolsReport};
use crate::cluster::{ClusterError, read};
use crate::drain::engine::{DrainedPool, NodeDrainer, PodScope, StillWanted};
use crate::snapshot::cached::{CachedSnapshot, time_until};

/// What the controller remembers of one pool's drain.
#[derive(Default)]
pub(super) struct DeclaredDrain {
    generation: i64,
    /// These are ahead of the cache, which lags the controller's own writes.
    records: DrainRecords,
    saved: DrainRecords,
    /// The workloads that an Event has named.
    announced: BTreeSet<WorkloadName>,
    taken_down: BTreeSet<String>,
}

impl DeclaredDrain {
    /// Returns the members that the pool doesn't hold yet.
    fn load_records<'n>(&mut self, one: &DeclaredPool<'n>) -> Vec<&'n Node> {
        let mut stored = DrainRecords::new();
        let mut unheld = Vec::new();
        for node in &one.members {
            let owner = cordon_owner::of(node).remove(&one.pool.name);
            match owner.filter(|owner| {
                node.cordoned && owner.uid == one.item.uid && owner.drain.draining_since.is_some()
            }) {
                Some(owner) => {
                    stored.insert(node.name.clone(), owner.drain);
                }
                None => unheld.push(*node),
            }
        }
        self.records.retain(|node, own| {
            stored
                .get(node)
                .is_some_and(|record| record.draining_since == own.draining_since)
        });
        for (node, record) in stored {
            if !self.records.contains_key(&node) {
                self.saved.insert(node.clone(), record.clone());
                self.records.insert(node, record);
            }
        }
        self.saved.retain(|node, _| self.records.contains_key(node));
        unheld
    }

    /// None leaves the condition as it is. `node_errors` are by node.
    pub async fn step(
        &mut self,
        model: &CachedSnapshot,
        one: &DeclaredPool<'_>,
        node_errors: &BTreeMap<String, String>,
        recent: &mut RecentActions,
        report: &mut PoolsReport,
    ) -> Result<Option<PoolStatus>, ClusterError> {
        let DeclaredPool { item, pool, .. } = one;
        let condition = ControllerCondition::Drain.find(&item.status);
        let says_drained = condition.is_some_and(|found| found.status == "True");
        let is_current = ControllerCondition::Drain.is_attended(&item.status, item.generation);
        if std::mem::replace(&mut self.generation, item.generation) != item.generation {
            recent.forget_failures();
        }
        let unheld = self.load_records(one);
        let (refused, joining): (Vec<&Node>, Vec<&Node>) = unheld
            .into_iter()
            .partition(|node| node_errors.contains_key(&node.name));
        if !joining.is_empty() {
            // No pod may hop to a member whose cordon is yet to come.
            let names: Vec<&str> = joining.iter().map(|node| node.name.as_str()).collect();
            return Ok((says_drained || !is_current).then(|| drained::cordoning(&names)));
        }
        let options = EvictionOptions::from(&pool.spec.drain.clone().unwrap_or_default());
        let may_return = self
            .records
            .values()
            .any(|record| !record.evictions.is_empty());
        let mut drainer = NodeDrainer {
            model,
            options: &options,
            scope: PodScope::ALL,
            requester: Requester::Pool {
                generation: item.generation,
            },
            pool: Some(DrainedPool {
                name: &pool.name,
                saved: &mut self.saved,
            }),
            still_wanted: StillWanted::WhilePoolIsUnchanged {
                name: &pool.name,
                uid: &item.uid,
                generation: item.generation,
                read_at: Default::default(),
            },
            dry_runs: None,
            webhook_answers: None,
            records: &mut self.records,
            recent,
        };
        model.drain_changes().listed().await;
        if says_drained
            && is_current
            && refused.is_empty()
            && !may_return
            && drainer.looks_clear()?
        {
            return Ok(None);
        }
        let mut done = drainer.step().await?;
        let step = &done.step;
        let is_clear =
            step.waiting.is_empty() && step.may_return.is_empty() && step.attached.is_empty();
        if is_clear && refused.is_empty() {
            if says_drained && is_current {
                return Ok(None);
            }
            let mut members = read::nodes(model.cluster(), "").await?;
            members.retain(|node| is_member(pool, node));
            let are_held = members
                .iter()
                .all(|node| cordon_owner::is_held_by(node, &pool.name, &item.uid));
            if !are_held || !drainer.verify_clear(&members).await? {
                return Err(ClusterError::CacheBehind("pods or nodes"));
            }
        }

        let mut news: Vec<&ExpectedDowntime> = step.preview.downtime.iter().collect();
        for done in &done.done {
            if let ActionKind::Evict {
                downtime: Some(downtime),
                ..
            } = &done.action.kind
            {
                self.taken_down.insert(downtime.workload.to_string());
                news.push(downtime);
            }
        }
        for downtime in news {
            if self.announced.insert(downtime.workload.clone()) {
                report.add_news(item, PoolChange::Downtime(downtime.clone()));
            }
        }
        let left = step
            .waiting
            .iter()
            .map(|entry| &entry.node)
            .chain(&step.attached);
        let returning = self.records.iter().filter(|(_, record)| {
            step.may_return
                .iter()
                .any(|workload| record.evictions.contains_key(workload))
        });
        let since = left
            .chain(returning.map(|(node, _)| node))
            .filter_map(|node| self.records.get(node)?.draining_since);
        let deadline = since
            .min()
            .zip(options.timeout)
            .and_then(|(since, limit)| Timestamp::from_second(since).ok()?.checked_add(limit).ok());
        let is_overdue = time_until(deadline).is_zero();
        if !is_overdue {
            report.look_again_in(time_until(deadline));
        }
        report.look_again_in(if done.has_acted {
            Duration::ZERO
        } else {
            time_until(step.next_deadline)
        });
        let status = drained::of_drain(&DrainProgress {
            step,
            node_errors: &drained::errors_of(&refused, node_errors),
            taken_down: &self.taken_down,
            is_overdue,
        });
        report.add_pods_of(&mut done);
        Ok(Some(status))
    }
}
