//! How Kubernetes' node controller groups nodes into zones, and judges each zone.

use berth_admission::model::{Labelled, Node};

const EXCLUDED_LABEL: &str = "node.kubernetes.io/exclude-disruption";
const UNHEALTHY_PERCENT: usize = 55;

/// A region and a zone. Nodes with neither form one zone.
pub type ZoneKey = (String, String);

pub fn zone_key(node: &Node) -> ZoneKey {
    (
        node.region().unwrap_or_default().into(),
        node.zone().unwrap_or_default().into(),
    )
}

pub fn is_counted(node: &Node) -> bool {
    node.labels.label(EXCLUDED_LABEL).is_none()
}

#[derive(Clone, Copy, Debug, Default)]
pub struct ZoneHealth {
    pub nodes: usize,
    pub down: usize,
}

impl ZoneHealth {
    pub fn count(&mut self, is_down: bool) {
        self.nodes += 1;
        self.down += usize::from(is_down);
    }

    pub fn is_mostly_down(self) -> bool {
        self.down * 100 >= self.nodes * UNHEALTHY_PERCENT
    }

    /// Kubernetes then slows its tainting, or stops it, unless the zone is wholly down.
    pub fn is_unhealthy(self) -> bool {
        self.down > 2 && self.is_mostly_down()
    }

    pub fn is_wholly_down(self) -> bool {
        self.down == self.nodes
    }
}
