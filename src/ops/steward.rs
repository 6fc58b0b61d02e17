//! Keeps every pool's state. One round covers them all, since their pods compete for the same room.

use std::collections::{BTreeMap, HashSet};

use jiff::Timestamp;

use super::pass::{self, Deed, Pass};
use super::{conditions, withheld};
use crate::cluster::stored::{self, Stored};
use crate::cluster::{Cluster, ClusterError, nodes, read};
use crate::domain::drain::hold::{self, Wishes};
use crate::domain::drain::{Cause, EvictionOptions, Resident};
use crate::domain::enroll::{enrolls, is_member};
use crate::domain::health::{Duty, drained};
use crate::domain::model::Node;
use crate::domain::policy::{Kind, Pool, PoolState, PoolStatus};

#[derive(Default)]
pub struct Round {
    pub pods: Vec<(Resident, Deed)>,
    /// Each with a reason in one word, and a note.
    pub nodes: Vec<(String, &'static str, String)>,
    /// The pools whose `Drained` has a new reason: name, uid, reason and message.
    pub pools: Vec<[String; 4]>,
    /// How many pools are to be drained and aren't, and how many of those need a person.
    pub draining: usize,
    pub stuck: usize,
    pub pods_remaining: usize,
    /// Whether something is on its way, so that the next round should come soon.
    pub is_busy: bool,
}

/// What it remembers is only an aid: after a restart, a round is lost and nothing else.
#[derive(Default)]
pub struct Steward {
    /// The nodes that were closed to new pods, and lacked a NoExecute taint, a round ago.
    closed: HashSet<String>,
}

struct Declared<'s> {
    item: &'s Stored,
    pool: &'s Pool,
    /// Whether it holds its nodes, and they are not the last.
    is_carried_out: bool,
}

/// In the order of their names, each pool holds its members unless no other node would be left.
fn declared<'s>(pools: &'s [Stored], nodes: &[Node]) -> Vec<Declared<'s>> {
    let mut open: Vec<&Node> = nodes
        .iter()
        .filter(|node| node.ready && !node.cordoned && !node.is_control_plane())
        .collect();
    let mut all = Vec::new();
    for (item, pool) in pools.iter().filter_map(|item| Some((item, item.pool()?))) {
        let is_carried_out = pool.holds_nodes() && open.iter().any(|node| !is_member(pool, node));
        if is_carried_out {
            open.retain(|node| !is_member(pool, node));
        }
        all.push(Declared {
            item,
            pool,
            is_carried_out,
        });
    }
    all
}

impl Steward {
    pub async fn round(
        &mut self,
        cluster: &Cluster,
        round: &mut Round,
    ) -> Result<(), ClusterError> {
        let mut nodes = read::nodes(cluster, "").await?;
        let pools = read::stored(cluster, Kind::Pool).await?;
        let declared = declared(&pools, &nodes);
        if keep_cordons(cluster, &nodes, &declared, round).await? {
            nodes = read::nodes(cluster, "").await?;
            round.is_busy = true;
        }
        for one in &declared {
            let wanted = match one.pool.spec.state {
                None | Some(PoolState::Active) => PoolStatus::default(),
                _ if !one.is_carried_out => drained::would_empty_the_cluster(),
                Some(PoolState::Cordoned) => drained::only_cordoned(),
                Some(PoolState::Drained) => drain(cluster, one, &nodes, round).await?,
            };
            report(cluster, one, wanted, round).await?;
        }
        self.add_withheld_taints(cluster, &nodes, &pools, round)
            .await
    }

    async fn add_withheld_taints(
        &mut self,
        cluster: &Cluster,
        nodes: &[Node],
        pools: &[Stored],
        round: &mut Round,
    ) -> Result<(), ClusterError> {
        let set = stored::compile(pools);
        let earlier = std::mem::take(&mut self.closed);
        for pool in set.pools() {
            for node in nodes
                .iter()
                .filter(|node| enrolls(pool, node) && !withheld::due(node, pool, &set).is_empty())
            {
                self.closed.insert(node.name.clone());
                // The scheduler gets a round to hear that the node is closed.
                round.is_busy |= !earlier.contains(&node.name);
                if earlier.contains(&node.name) && withheld::add(cluster, node, pool, &set).await? {
                    round.nodes.push((
                        node.name.clone(),
                        "Tainted",
                        format!("Added the withheld taints of pool {}", pool.name),
                    ));
                }
            }
        }
        Ok(())
    }
}

/// Says whether any node was written.
async fn keep_cordons(
    cluster: &Cluster,
    nodes: &[Node],
    declared: &[Declared<'_>],
    round: &mut Round,
) -> Result<bool, ClusterError> {
    let is_being_drained = |node: &Node| {
        declared.iter().any(|one| {
            one.is_carried_out
                && one.pool.spec.state == Some(PoolState::Drained)
                && is_member(one.pool, node)
        })
    };
    let called_off: Vec<Node> = nodes
        .iter()
        .filter(|node| !hold::of(node).is_empty() && !is_being_drained(node))
        .cloned()
        .collect();
    let still_surging = pass::call_off_surges(cluster, &called_off, &mut round.pods).await?;
    round.is_busy |= !still_surging.is_empty();
    let now = Timestamp::now();
    let mut any = false;
    for node in nodes {
        let mut wishes = Wishes::default();
        for one in declared {
            let wants_it = one.pool.holds_nodes() && is_member(one.pool, node);
            if wants_it && one.is_carried_out {
                wishes.holding.push((&one.pool.name, &one.item.uid));
            } else if !wants_it && !still_surging.contains(&node.name) {
                wishes.releasing.push(&one.pool.name);
            }
        }
        if wishes.changes(node, now)
            && nodes::edit(cluster, &node.name, &|view| wishes.patch(view, now)).await?
        {
            any = true;
            round.nodes.push(match wishes.holding.first() {
                Some((pool, _)) => (
                    node.name.clone(),
                    "Held",
                    format!("Kept cordoned by the state of pool {pool}"),
                ),
                None => (
                    node.name.clone(),
                    "Released",
                    "No pool's state holds it any more".into(),
                ),
            });
        }
    }
    Ok(any)
}

async fn drain(
    cluster: &Cluster,
    one: &Declared<'_>,
    all: &[Node],
    round: &mut Round,
) -> Result<PoolStatus, ClusterError> {
    let Declared { item, pool, .. } = one;
    let members: Vec<Node> = all
        .iter()
        .filter(|node| is_member(pool, node))
        .cloned()
        .collect();
    if members.is_empty() {
        return Ok(drained::without_nodes(&item.status, item.generation));
    }
    let holds: BTreeMap<&str, hold::Hold> = members
        .iter()
        .filter_map(|node| Some((&*node.name, hold::of(node).remove(&pool.name)?)))
        .collect();
    if holds.len() < members.len() {
        // One has just joined, and the next round cordons it.
        round.is_busy = true;
        return Ok(Duty::Drain.part_of(&item.status));
    }
    let mut evictions: BTreeMap<String, usize> = BTreeMap::new();
    for (workload, count) in holds.values().flat_map(|hold| &hold.evictions) {
        let total = evictions.entry(workload.clone()).or_default();
        *total = total.saturating_add(*count);
    }
    let now = Timestamp::now();
    let cordoned_at = |node: &str| {
        holds
            .get(node)
            .and_then(|hold| Timestamp::from_second(hold.since).ok())
            .unwrap_or(now)
    };
    let options = EvictionOptions::from(&pool.spec.drain.clone().unwrap_or_default());
    let pass = Pass {
        cluster,
        nodes: &members,
        options: &options,
        cordoned_at: &cordoned_at,
        evictions: &evictions,
        generation: item.generation,
    };
    let was_drained = Duty::Drain
        .find(&item.status)
        .is_some_and(|found| found.status == "True");
    if was_drained && pass.is_clear().await? {
        return Ok(drained::of_drain(&[], &[], false));
    }
    let mut passed = pass.run().await?;
    for (pod, deed) in &passed.deeds {
        if matches!(deed, Deed::Evicted | Deed::Deleted) && pod.tolerates_cordon() {
            let workload = pod.workload.to_string();
            nodes::edit(cluster, &pod.node, &|view| {
                hold::count_eviction(view, &pool.name, &workload)
            })
            .await?;
        }
    }
    round.is_busy |= passed
        .remaining
        .iter()
        .any(|entry| entry.reason >= Cause::Surging);
    round.pods.append(&mut passed.deeds);
    passed.blockers.dedup_by(|a, b| a.pod == b.pod);
    let blocked = passed
        .blockers
        .into_iter()
        .map(|entry| entry.map(|why| Cause::Blocked(format!("{why} ({} overrides)", why.field()))));
    passed.remaining.extend(blocked);
    let oldest = passed
        .remaining
        .iter()
        .map(|entry| &entry.node)
        .chain(&passed.attached)
        .map(|node| cordoned_at(node))
        .min();
    let is_overdue = oldest.zip(options.timeout).is_some_and(|(since, limit)| {
        now.duration_since(since).as_secs_f64() > limit.as_secs_f64()
    });
    Ok(drained::of_drain(
        &passed.remaining,
        &passed.attached,
        is_overdue,
    ))
}

async fn report(
    cluster: &Cluster,
    one: &Declared<'_>,
    wanted: PoolStatus,
    round: &mut Round,
) -> Result<(), ClusterError> {
    let Declared { item, pool, .. } = one;

    if let Some(condition) = Duty::Drain.find(&wanted).filter(|condition| {
        condition.status == "False" && pool.spec.state == Some(PoolState::Drained)
    }) {
        round.draining += 1;
        round.stuck += usize::from(drained::is_stuck(condition));
        round.pods_remaining += wanted.pods_remaining.unwrap_or(0);
    }
    let old = Duty::Drain.find(&item.status);
    let news = Duty::Drain
        .find(&wanted)
        .filter(|new| old.is_none_or(|old| old.reason != new.reason));
    let news =
        news.map(|new| [&item.name, &item.uid, &new.reason, &new.message].map(String::clone));
    conditions::write(cluster, item, Duty::Drain, wanted).await?;
    round.pools.extend(news);
    Ok(())
}
