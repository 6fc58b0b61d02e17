//! Keeps each pool's state, a round at a time. The watches only say when to look.

use std::time::{Duration, Instant};

use super::Shift;
use crate::cluster::collection::{Collection, NODES};
use crate::cluster::events::About;
use crate::cluster::mirror::{change, latest};
use crate::cluster::stored::Stored;
use crate::domain::drain::hold;
use crate::domain::enroll::Census;
use crate::domain::health::Duty;
use crate::domain::model::Node;
use crate::domain::policy::Kind;
use crate::ops::pass::Deed;
use crate::ops::steward::{Round, Steward};

const BUSY_PAUSE: Duration = Duration::from_millis(300);
/// Room and budgets change with no event that this job watches.
const STUCK_PAUSE: Duration = Duration::from_secs(2);
const IDLE_PAUSE: Duration = Duration::from_secs(15);
const LONGEST_BACKOFF: Duration = Duration::from_secs(60);

fn has_work(pools: &[&Stored], nodes: &[&Node]) -> bool {
    let wants_attention = |item: &&Stored| {
        item.pool().is_some_and(|pool| {
            let lacks_taints = pool.spec.enroll.is_some()
                && Census::take(pool, nodes.iter().copied()).untainted > 0;
            pool.holds_nodes() || lacks_taints || Duty::Drain.find(&item.status).is_some()
        })
    };
    pools.iter().any(wants_attention) || nodes.iter().any(|node| !hold::of(node).is_empty())
}

pub(super) async fn run(shift: &Shift) {
    let mirrors = shift.replica.mirrors();
    let mut pools = mirrors.all(Collection::of(Kind::Pool), Stored::parser(Kind::Pool));
    let mut nodes = mirrors.all(NODES, Node::parse);
    let mut steward = Steward::default();
    let mut backoff = BUSY_PAUSE;
    loop {
        let is_due = latest(&mut pools)
            .zip(latest(&mut nodes))
            .is_some_and(|(pools, nodes)| {
                has_work(
                    &Vec::from_iter(pools.values().map(AsRef::as_ref)),
                    &Vec::from_iter(nodes.values().map(AsRef::as_ref)),
                )
            });
        let started = Instant::now();
        let mut round = Round::default();
        let mut least = BUSY_PAUSE;
        if is_due && !shift.leads().await {
            round.is_busy = true;
            least = STUCK_PAUSE;
        } else if is_due && let Err(error) = steward.round(&shift.replica.cluster, &mut round).await
        {
            shift.failed("drain", error);
            backoff = (backoff * 2).min(LONGEST_BACKOFF);
            (least, round.is_busy) = (backoff, true);
        } else {
            backoff = BUSY_PAUSE;
            shift.metrics.pools_draining.set(round.draining as i64);
            shift.metrics.pools_stuck.set(round.stuck as i64);
            shift
                .metrics
                .pods_remaining
                .set(round.pods_remaining as i64);
        }
        tell(shift, &round);
        // A round reads the whole cluster, so one that gets nowhere takes a quarter of the time at most.
        let most = match round {
            Round { is_busy: true, .. } => Duration::ZERO,
            Round { draining: 0, .. } => IDLE_PAUSE,
            _ => STUCK_PAUSE.max(started.elapsed() * 3),
        };
        tokio::time::sleep(least).await;
        tokio::select! {
            () = change(&mut pools) => {}
            () = change(&mut nodes) => {}
            () = tokio::time::sleep(most) => {}
        }
    }
}

fn tell(shift: &Shift, round: &Round) {
    for (name, reason, note) in &round.nodes {
        shift.events.tell(About::Node(name), reason, note, false);
    }
    for [name, uid, reason, note] in &round.pools {
        let is_fine = matches!(reason.as_str(), "Drained" | "InProgress" | "Cordoned");
        shift
            .events
            .tell(About::Pool { name, uid }, reason, note, !is_fine);
    }
    for (pod, deed) in &round.pods {
        let (reason, note, is_warning) = match deed {
            Deed::Evicted => (
                "Evicted",
                "Evicted, as its node's pool is to be drained",
                false,
            ),
            Deed::Deleted => (
                "Deleted",
                "Deleted, as its eviction was refused for longer than deleteAfterSeconds",
                true,
            ),
            Deed::Surged => (
                "Surged",
                "Let go by its ReplicaSet, and runs on until its replacement is ready",
                false,
            ),
            Deed::SurgeUndone => (
                "SurgeUndone",
                "Given back to its ReplicaSet, as its replacement was not ready",
                true,
            ),
        };
        let about = About::Pod {
            namespace: &pod.namespace,
            name: &pod.name,
            uid: &pod.uid,
        };
        shift.events.tell(about, reason, note, is_warning);
    }
}
