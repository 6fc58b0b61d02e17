//! How long a dead node waits for its NoExecute taint. Each zone has a queue, whose pace depends on
//! how much of the zone is down.

use std::collections::BTreeMap;

use berth_scheduler::{ClusterSnapshot, NodeId};

use super::Timing;
use super::timing::SecondsRange;
use crate::fast_eviction::{self, ZoneCounts};
use berth_scheduler::zone_health::{ZoneHealth, ZoneKey, is_counted, zone_key};

const LARGE_ZONE: usize = 50;
const LARGE_ZONE_ON_EKS: usize = 100_000;
const SLOW_RATE: f64 = 0.01;
/// How often in a second the node controller looks at its queues.
const LOOKS_PER_SECOND: usize = 10;

/// The controller manager's `--large-cluster-size-threshold`, if nobody has said.
pub(super) fn default_threshold(snapshot: &ClusterSnapshot) -> usize {
    if snapshot.node_infos().any(|(_, info)| info.is_of_eks) {
        LARGE_ZONE_ON_EKS
    } else {
        LARGE_ZONE
    }
}

/// Why no taint comes.
#[derive(Clone, Debug, PartialEq)]
pub enum TaintingStop {
    Zone {
        zone: String,
        down: usize,
        nodes: usize,
    },
    Everywhere,
    RateIsZero,
}

/// Each zone's health before the failure.
#[derive(Clone)]
pub(super) struct Zones(BTreeMap<ZoneKey, ZoneHealth>);

impl Zones {
    pub fn of(snapshot: &ClusterSnapshot) -> Self {
        let mut zones: BTreeMap<ZoneKey, ZoneHealth> = BTreeMap::new();
        for node in snapshot
            .node_infos()
            .map(|(_, info)| &info.node)
            .filter(|node| is_counted(node))
        {
            zones.entry(zone_key(node)).or_default().count(!node.ready);
        }
        Self(zones)
    }

    /// The wait of each of `dead`, in that order. `is_fast` if the job fast-eviction is running.
    pub fn delays(
        &self,
        snapshot: &ClusterSnapshot,
        dead: &[NodeId],
        timing: &Timing,
        is_fast: bool,
    ) -> Vec<Result<SecondsRange, TaintingStop>> {
        let nodes = || dead.iter().map(|id| &snapshot.node_info(*id).node);
        let mut zones = self.0.clone();
        let mut queued: BTreeMap<ZoneKey, usize> = BTreeMap::new();
        for node in nodes() {
            *queued.entry(zone_key(node)).or_default() += 1;
            if node.ready && is_counted(node) {
                zones.entry(zone_key(node)).or_default().down += 1;
            }
        }
        let cluster = ZoneHealth {
            nodes: zones.values().map(|zone| zone.nodes).sum(),
            down: zones.values().map(|zone| zone.down).sum(),
        };
        if cluster.is_wholly_down() {
            return vec![Err(TaintingStop::Everywhere); dead.len()];
        }
        let delay = |key: ZoneKey| {
            let health = zones.get(&key).copied().unwrap_or_default();
            let counts = ZoneCounts {
                suspected: health,
                confirmed: health.down,
                marked: health,
                lacks_a_lease: false,
            };
            if is_fast && fast_eviction::limit(counts, cluster).is_none() {
                return Ok(SecondsRange::exactly(0));
            }
            delay(&key.1, health, queued[&key], timing)
        };
        nodes().map(zone_key).map(delay).collect()
    }
}

fn delay(
    zone: &str,
    health: ZoneHealth,
    queued: usize,
    timing: &Timing,
) -> Result<SecondsRange, TaintingStop> {
    let ZoneHealth { nodes, down } = health;
    let rate = timing.node_eviction_rate;
    let rate = match health.is_unhealthy() && !health.is_wholly_down() {
        true if nodes <= timing.large_cluster_size_threshold.unwrap_or(LARGE_ZONE) => {
            return Err(TaintingStop::Zone {
                zone: zone.into(),
                down,
                nodes,
            });
        }
        true => SLOW_RATE,
        false if rate <= 0.0 => return Err(TaintingStop::RateIsZero),
        false => rate,
    };
    // The first goes at once, unless the queue has changed its pace on the way, which costs a turn.
    let turns = queued - 1 + usize::from(health.is_unhealthy());
    let paced = (turns as f64 / rate).ceil() as i64;
    // Each turn may be seen one look late, and the queue never catches up.
    let drift = (turns / LOOKS_PER_SECOND) as i64;
    Ok(SecondsRange::between(0, paced.saturating_add(drift)))
}
