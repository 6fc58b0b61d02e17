//! Which nodes to taint now.

use std::collections::{BTreeMap, BTreeSet};

use berth_admission::model::effect::NO_EXECUTE;
use berth_admission::model::node::NodeView;
use berth_admission::model::taint::UNREACHABLE;
use berth_admission::model::{Node, Patch, Taint};
use berth_scheduler::NodeInfo;
use jiff::Timestamp;

use super::limits::{Limit, ZoneCounts, limit};
use berth_scheduler::zone_health::{ZoneHealth, ZoneKey, is_counted, zone_key};

/// In seconds.
#[derive(Clone, Copy)]
pub struct Thresholds {
    /// A Lease that has not been renewed for so long is silent.
    silent: i64,
    /// Some versions of Kubernetes wait one monitor period before they taint, and spare a node that returns.
    settle: i64,
    /// After so long, a node is left to Kubernetes.
    window: i64,
}

impl Thresholds {
    /// They are 20 s and 30 s, unless the grace period is below Kubernetes' default.
    pub fn new(grace_period: i64, monitor_period: i64) -> Self {
        Self {
            // A kubelet renews every 10 s, or it would not last under a grace period of 15 s.
            silent: (grace_period / 2).clamp(if grace_period < 15 { 0 } else { 11 }, 20),
            settle: monitor_period,
            window: (grace_period * 3 / 4).min(30),
        }
    }
}

/// What the job remembers of the nodes that are down, by UID.
#[derive(Default)]
pub struct FastEviction {
    has_looked: bool,
    /// They stay with Kubernetes until they are back, since its slow pace is a brake while nodes return.
    held_back: BTreeSet<String>,
    /// They were within the window, and wait only for the rest of their zone to be marked.
    waiting: BTreeSet<String>,
}

struct Observed<'n> {
    info: &'n NodeInfo,
    /// None if it has no Lease.
    is_silent: Option<bool>,
}

impl Observed<'_> {
    fn is_down(&self) -> bool {
        !self.info.node.ready || self.is_silent != Some(false)
    }
}

fn count(nodes: &[Observed<'_>]) -> (BTreeMap<ZoneKey, ZoneCounts>, ZoneHealth) {
    let mut zones: BTreeMap<ZoneKey, ZoneCounts> = BTreeMap::new();
    let mut cluster = ZoneHealth::default();
    for node in nodes.iter().filter(|node| is_counted(&node.info.node)) {
        let zone = zones.entry(zone_key(&node.info.node)).or_default();
        zone.suspected.count(node.is_down());
        zone.confirmed += usize::from(!node.info.node.ready && node.is_silent == Some(true));
        zone.marked.count(!node.info.node.ready);
        zone.lacks_a_lease |= node.is_silent.is_none();
        cluster.count(node.is_down());
    }
    (zones, cluster)
}

impl FastEviction {
    /// How many nodes are down, and left to Kubernetes until they are back.
    pub fn held_back(&self) -> usize {
        self.held_back.len()
    }

    /// `silence` gives the seconds since a node's Lease was renewed. `now` is by the API server's clock.
    pub fn nodes_to_taint<'n>(
        &mut self,
        nodes: &[&'n NodeInfo],
        silence: impl Fn(&str) -> Option<i64>,
        now: Timestamp,
        thresholds: Thresholds,
    ) -> Vec<&'n NodeInfo> {
        let observe = |info: &&'n NodeInfo| Observed {
            info,
            is_silent: silence(&info.node.name).map(|seconds| seconds >= thresholds.silent),
        };
        let nodes: Vec<Observed<'n>> = nodes.iter().map(observe).collect();
        let (zones, cluster) = count(&nodes);
        let earlier = std::mem::take(self);
        self.has_looked = true;
        let mut due = Vec::new();
        for node in nodes.iter().filter(|node| node.is_down()) {
            let info = node.info;
            let limit = limit(
                zones
                    .get(&zone_key(&info.node))
                    .copied()
                    .unwrap_or_default(),
                cluster,
            );
            // A new leader can't know what held back a node that is marked already.
            let is_held = earlier.held_back.contains(&info.uid)
                || limit == Some(Limit::Cluster)
                || (!info.node.ready && (limit == Some(Limit::Zone) || !earlier.has_looked));
            if is_held {
                self.held_back.insert(info.uid.clone());
                continue;
            }
            let Some(marked_for) = info
                .node
                .changed_at
                .map(|at| now.duration_since(at).as_secs())
            else {
                continue;
            };
            let is_recent = marked_for <= thresholds.window || earlier.waiting.contains(&info.uid);
            if !info.is_silent
                || node.is_silent != Some(true)
                || !is_recent
                || is_tainted(&info.node)
            {
                continue;
            }
            if limit == Some(Limit::ZoneUnconfirmed) {
                self.waiting.insert(info.uid.clone());
            } else if marked_for >= thresholds.settle {
                due.push(info);
            }
        }
        due
    }
}

fn taint() -> Taint {
    Taint::new(UNREACHABLE, NO_EXECUTE)
}

fn is_tainted(node: &Node) -> bool {
    node.taints.iter().any(|own| own.shares_slot(&taint()))
}

/// Empty unless `view` is still the node that `due` describes, in the same failure.
pub fn taint_patch(view: &NodeView<'_>, due: &NodeInfo, now: Timestamp) -> Patch {
    let mut patch = Patch::default();
    let is_unchanged = view.metadata.uid == due.uid.as_str()
        && view.status.is_silent()
        && view.status.ready_changed_at() == due.node.changed_at;
    if is_unchanged && !is_tainted(&Node::from(view)) {
        view.add_taints(&mut patch, &[taint().added_at(now)]);
    }
    patch
}
