//! Finds the silent nodes by two signals, a late Lease and a failed probe, and says whom to probe.
//!
//! Every time here is by a clock of the caller's that never jumps, unless it says otherwise.

use std::collections::HashMap;
use std::net::{IpAddr, SocketAddr};
use std::time::Duration;

use berth_scheduler::NodeInfo;
use berth_scheduler::zone_health::ZoneHealth;
use jiff::{SignedDuration, Timestamp};

use super::{Doubt, Findings};

pub const PROBE_TIMEOUT: Duration = Duration::from_secs(1);
/// A kubelet's renewals come up to 10.3 s apart.
const OVERDUE: SignedDuration = SignedDuration::from_secs(11);
const UNANSWERED: SignedDuration = SignedDuration::from_secs(3);
/// A kubelet logs each probe, so a late node that answers is asked only this often.
const ANSWER_LIFE: SignedDuration = SignedDuration::from_secs(5);
/// A node that fails a probe so soon after a sweep belongs to that failure.
const SWEEP_LIFE: SignedDuration = SignedDuration::from_secs(5);
const FLAPPING: SignedDuration = SignedDuration::from_mins(10);
/// For a live node that doesn't answer. The pause doubles, up to about an hour.
const FIRST_RETRY: SignedDuration = SignedDuration::from_secs(2);
const MOST_DOUBLINGS: u32 = 11;

#[derive(Clone, Debug)]
pub struct Probe {
    pub node: String,
    pub address: SocketAddr,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Answer {
    /// A connection, or a refusal.
    Yes,
    No,
    /// The fault was on this side.
    Unknown,
}

#[derive(Default)]
struct WatchedNode {
    uid: String,
    /// By the API server's clock.
    renewed_at: Option<Timestamp>,
    /// When that was seen to change.
    renewal_seen: Option<Timestamp>,
    is_overdue: bool,
    /// It is not Ready, and has no Lease to say more.
    is_down_unleased: bool,
    has_address: bool,
    has_answered: bool,
    has_been_probed: bool,
    is_being_probed: bool,
    is_in_sweep: bool,
    /// None for one that needs no probe while its Lease is in time.
    retry_at: Option<Timestamp>,
    answered_at: Option<Timestamp>,
    /// The first and the last moment of the probes that it has failed since its last renewal.
    failing: Option<(Timestamp, Timestamp)>,
    /// How often it has failed a probe and then renewed, since its last answer.
    misses: u32,
    is_suspect: bool,
    /// Its last renewal, while it is silent.
    silent_from: Option<Timestamp>,
    /// When its last two silences began, the later first.
    silences: [Option<Timestamp>; 2],
}

#[derive(Default)]
pub struct Detector {
    nodes: HashMap<String, WatchedNode>,
    is_sweeping: bool,
    swept_at: Option<Timestamp>,
}

/// A node writes its own address, so it must not point a probe at a metadata service.
fn may_probe(address: &SocketAddr) -> bool {
    let ip = address.ip().to_canonical();
    let is_local = match ip {
        IpAddr::V4(ip) => ip.is_link_local() || ip.is_broadcast(),
        IpAddr::V6(ip) => ip.is_unicast_link_local(),
    };
    !is_local && !ip.is_multicast() && !ip.is_unspecified() && address.port() != 0
}

fn is_within(time: Option<Timestamp>, length: SignedDuration, now: Timestamp) -> bool {
    time.is_some_and(|time| now.duration_since(time) < length)
}

impl WatchedNode {
    /// The taint is an earlier leader's word that the node once answered, and then didn't.
    fn new(info: &NodeInfo, renewed_at: Option<Timestamp>, now: Timestamp) -> Self {
        let is_suspect = renewed_at.is_some() && info.silent_taint_at >= renewed_at;
        Self {
            uid: info.uid.clone(),
            renewed_at,
            is_suspect,
            has_answered: is_suspect,
            retry_at: Some(now),
            ..Self::default()
        }
    }

    fn renew(&mut self, renewed_at: Option<Timestamp>, now: Timestamp) {
        self.renewed_at = renewed_at;
        self.renewal_seen = Some(now);
        self.is_suspect = false;
        self.silent_from = None;
        if self.failing.take().is_some() {
            self.miss(now);
        }
    }

    /// It is alive, and a probe didn't get through. Once may be a return, and twice is a firewall.
    fn miss(&mut self, now: Timestamp) {
        let pause = match self.misses {
            0 => SignedDuration::ZERO,
            misses => FIRST_RETRY * (1 << misses.min(MOST_DOUBLINGS)),
        };
        self.has_answered &= self.misses == 0;
        self.misses = self.misses.saturating_add(1);
        self.retry_at = now.checked_add(pause).ok();
    }

    /// A Lease's time is cut to the second, so when it was seen to change may say more.
    fn silence(&self, api_time: Timestamp, now: Timestamp) -> Option<SignedDuration> {
        let by_lease = api_time.duration_since(self.renewed_at?);
        let by_sight = self.renewal_seen.map(|seen| now.duration_since(seen));
        Some(by_lease.min(by_sight.unwrap_or(by_lease - SignedDuration::from_secs(1))))
    }

    fn fails_probe(&self) -> bool {
        self.has_answered && self.failing.is_some()
    }

    fn seems_dead(&self) -> bool {
        self.is_overdue || self.is_down_unleased || self.is_suspect || self.fails_probe()
    }

    fn is_due_a_probe(&self, now: Timestamp) -> bool {
        if self.is_being_probed || self.silent_from.is_some() {
            false
        } else if self.is_in_sweep {
            true
        } else if self.is_overdue {
            self.has_answered && !is_within(self.answered_at, ANSWER_LIFE, now)
        } else {
            self.retry_at.is_some_and(|at| at <= now)
        }
    }

    fn judge(&mut self, info: &NodeInfo, api_time: Timestamp, now: Timestamp) {
        let silence = self.silence(api_time, now);
        self.is_overdue = silence >= Some(OVERDUE);
        self.is_down_unleased = silence.is_none() && !info.node.ready;
        let fails_for_long = self
            .failing
            .is_some_and(|(first, last)| last.duration_since(first) >= UNANSWERED);
        let by_probe = self.is_suspect && self.has_answered && fails_for_long;
        if self.is_overdue && self.silent_from.is_none() && (by_probe || info.is_silent) {
            self.silent_from = silence.and_then(|silence| now.checked_sub(silence).ok());
            self.silences = [Some(now), self.silences[0]];
        }
    }

    fn doubt(&self) -> Option<Doubt> {
        match self.silent_from {
            Some(last_renewal) => Some(Doubt::Silent { last_renewal }),
            None if self.is_suspect && self.has_answered => Some(Doubt::Suspect),
            None => (self.is_overdue || self.is_suspect).then_some(Doubt::Overdue),
        }
    }
}

impl Detector {
    /// Takes each node with its Lease's last renewal, and returns the probes to start. `api_time` and
    /// the renewals are by the API server's clock.
    pub fn observe(
        &mut self,
        nodes: &[(&NodeInfo, Option<Timestamp>)],
        api_time: Timestamp,
        now: Timestamp,
    ) -> Vec<Probe> {
        let mut earlier = std::mem::replace(&mut self.nodes, HashMap::with_capacity(nodes.len()));
        for (info, renewed_at) in nodes {
            let known = earlier
                .remove_entry(&info.node.name)
                .filter(|(_, node)| node.uid == info.uid);
            let (name, mut node) = known.unwrap_or_else(|| {
                (
                    info.node.name.clone(),
                    WatchedNode::new(info, *renewed_at, now),
                )
            });
            // A Lease that is deleted has not been renewed.
            if renewed_at.is_some() && *renewed_at != node.renewed_at {
                node.renew(*renewed_at, now);
            }
            node.has_address = info.kubelet.as_ref().is_some_and(may_probe);
            node.judge(info, api_time, now);
            self.nodes.insert(name, node);
        }
        self.sweep(now);

        let mut probes = Vec::new();
        for (info, _) in nodes {
            if let (Some(node), Some(address)) = (self.nodes.get_mut(&info.node.name), info.kubelet)
                && node.has_address
                && node.is_due_a_probe(now)
            {
                node.is_being_probed = true;
                node.retry_at = None;
                probes.push(Probe {
                    node: info.node.name.clone(),
                    address,
                });
            }
        }
        probes
    }

    /// Nodes that die together have Leases that get late one by one, so the first calls for a look at all.
    fn sweep(&mut self, now: Timestamp) {
        let is_awaited =
            |node: &WatchedNode| node.is_in_sweep && node.has_address && node.silent_from.is_none();
        if self.is_sweeping && !self.nodes.values().any(is_awaited) {
            self.is_sweeping = false;
            self.swept_at = Some(now);
            self.nodes
                .values_mut()
                .for_each(|node| node.is_in_sweep = false);
        }
        if self.is_sweeping {
            return;
        }
        let is_news = |node: &WatchedNode| node.fails_probe() && !node.is_suspect;
        if is_within(self.swept_at, SWEEP_LIFE, now) {
            // Where most fail, the probes may be what is broken. These then go by Kubernetes' mark.
            let is_trusted = !self.is_braked();
            for node in self.nodes.values_mut().filter(|node| is_news(node)) {
                node.is_suspect = true;
                node.has_answered = is_trusted;
            }
        } else if self
            .nodes
            .values()
            .any(|node| node.is_overdue && is_news(node))
        {
            self.is_sweeping = true;
            for node in self.nodes.values_mut() {
                node.is_in_sweep =
                    node.has_answered && !node.is_suspect && !(node.is_overdue && is_news(node));
            }
        }
    }

    pub fn hear(&mut self, probe: &Probe, answer: Answer, started: Timestamp, now: Timestamp) {
        let Some(node) = self.nodes.get_mut(&probe.node) else {
            return;
        };
        node.is_being_probed = false;
        node.has_been_probed = true;
        node.is_in_sweep = false;
        match answer {
            Answer::Yes => {
                node.has_answered = true;
                node.answered_at = Some(now);
                node.failing = None;
                node.misses = 0;
            }
            Answer::No if node.has_answered && node.renewal_seen <= Some(started) => {
                node.failing = Some((node.failing.map_or(started, |(first, _)| first), now));
            }
            Answer::No => node.miss(now),
            Answer::Unknown => {
                node.failing = None;
                node.answered_at = Some(now);
                node.miss(now);
            }
        }
    }

    fn is_braked(&self) -> bool {
        let mut cluster = ZoneHealth::default();
        self.nodes
            .values()
            .for_each(|node| cluster.count(node.seems_dead()));
        cluster.down > 0 && cluster.is_mostly_down()
    }

    pub fn findings(&self, now: Timestamp) -> Findings {
        let mut findings = Findings {
            is_braked: self.is_braked(),
            is_sweeping: self.is_sweeping,
            unanswered: Some(0),
            ..Findings::default()
        };
        for (name, node) in &self.nodes {
            if let Some(doubt) = node.doubt() {
                findings.doubts.insert(name.clone(), doubt);
            }
            if is_within(node.silences[1], FLAPPING, now) {
                findings.flapping.insert(name.clone());
            }
            if node.has_answered {
                findings.answering += 1;
            } else if !node.seems_dead() {
                let is_known = node.has_been_probed || !node.has_address;
                findings.unanswered = findings
                    .unanswered
                    .filter(|_| is_known)
                    .map(|count| count + 1);
            }
        }
        findings
    }
}
