//! One step of the drain that a pool declares, and the condition that follows from it.

use std::collections::BTreeMap;
use std::time::Duration;

use berth_admission::enroll::is_member;
use berth_admission::model::Node;
use berth_admission::policy::PoolStatus;
use berth_diagnosis::health::ControllerCondition;
use berth_diagnosis::health::drained::{self, DrainProgress};
use berth_drain::pool_drain::PoolDrain;
use berth_drain::{ActionKind, EvictionOptions, RecentActions, Requester, cordon_owner};

use super::declared_state::DeclaredPool;
use super::report::{PoolsReport, downtime_notice};
use crate::cluster::{ClusterError, read};
use crate::drain::engine::{DrainedPool, NodeDrainer, PodScope, StillWanted};
use crate::snapshot::cached::{CachedSnapshot, time_until};

/// None leaves the condition as it is. `node_errors` are by node.
pub(super) async fn step(
    drain: &mut PoolDrain,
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
    if std::mem::replace(&mut drain.generation, item.generation) != item.generation {
        recent.forget_failures();
    }
    let unheld = drain.load_records(&pool.name, &item.uid, &one.members);
    let (refused, joining): (Vec<&Node>, Vec<&Node>) = unheld
        .into_iter()
        .partition(|node| node_errors.contains_key(&node.name));
    if !joining.is_empty() {
        // No pod may hop to a member whose cordon is yet to come.
        let names: Vec<&str> = joining.iter().map(|node| node.name.as_str()).collect();
        return Ok((says_drained || !is_current).then(|| drained::cordoning(&names)));
    }
    let options = EvictionOptions::from(&pool.spec.drain.clone().unwrap_or_default());
    let may_return = drain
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
            saved: &mut drain.saved,
        }),
        still_wanted: StillWanted::WhilePoolIsUnchanged {
            name: &pool.name,
            uid: &item.uid,
            generation: item.generation,
            read_at: Default::default(),
        },
        dry_runs: None,
        webhook_answers: None,
        records: &mut drain.records,
        recent,
    };
    model.drain_changes().listed().await;
    if says_drained
        && is_current
        && refused.is_empty()
        && !may_return
        && drainer.recent.claimed.is_empty()
        && drainer.looks_clear()?
    {
        return Ok(None);
    }
    let mut done = drainer.step().await?;
    let step = &done.step;
    report.look_again_in(if done.has_acted {
        Duration::ZERO
    } else {
        time_until(step.next_deadline)
    });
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

    let caused = done.done.iter().filter_map(|done| match &done.action.kind {
        ActionKind::Evict { downtime, .. } => downtime.clone(),
        _ => None,
    });
    for downtime in drain.note_downtime(&step.preview.downtime, &Vec::from_iter(caused)) {
        report.add_news(item, downtime_notice(&downtime));
    }
    let deadline = drain.deadline(step, options.timeout);
    let is_overdue = time_until(deadline).is_zero();
    if !is_overdue {
        report.look_again_in(time_until(deadline));
    }
    let status = drained::of_drain(&DrainProgress {
        step,
        node_errors: &drained::errors_of(&refused, node_errors),
        taken_down: &drain.taken_down,
        is_overdue,
    });
    report.add_pods_of(&mut done);
    Ok(Some(status))
}
