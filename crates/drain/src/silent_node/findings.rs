//! What the detector has made of the nodes.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Doubt {
    /// Its Lease is late, which alone proves little.
    Overdue,
    /// It has failed a probe while some node's Lease was late. It gets the taint.
    Suspect,
    /// It has failed both signals.
    Silent { last_renewal: Timestamp },
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Findings {
    /// By name. A node that renews its Lease in time is not here.
    pub doubts: BTreeMap<String, Doubt>,
    /// The nodes that have gone silent twice within ten minutes.
    pub flapping: BTreeSet<String>,
    /// So many nodes seem dead that the fault may be the controller's own.
    pub is_braked: bool,
    /// All nodes are being probed, so more may turn out to be dead.
    pub is_sweeping: bool,
    /// The nodes that have answered a probe.
    pub answering: usize,
    /// The live ones that don't. None while a first probe is under way.
    pub unanswered: Option<u32>,
}

impl Findings {
    pub fn silent(&self) -> impl Iterator<Item = (&str, Timestamp)> {
        self.doubts.iter().filter_map(|(name, doubt)| match doubt {
            Doubt::Silent { last_renewal } => Some((name.as_str(), *last_renewal)),
            Doubt::Overdue | Doubt::Suspect => None,
        })
    }

    pub fn wants_taint(&self, node: &str) -> bool {
        !self.is_braked
            && self
                .doubts
                .get(node)
                .is_some_and(|doubt| *doubt != Doubt::Overdue)
    }

    /// Whether anything new may be written.
    pub fn are_firm(&self) -> bool {
        !self.is_braked && !self.is_sweeping
    }
}
