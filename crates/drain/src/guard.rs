//! The last check before an eviction, on a fresh reading of the pod's workload.

use std::collections::{BTreeMap, HashMap};

use berth_admission::model::Node;
use jiff::Timestamp;

use crate::eviction_mark::Marker;
use crate::pod::DrainPod;
use crate::step_clock::has_been_ready_for;
use crate::wait_reasons::ActionError;

/// The pods that are Ready and not Terminating, by uid, each with since when if it says.
pub type ReadyPods = HashMap<String, Option<Timestamp>>;

#[derive(Clone, Debug)]
pub struct AvailabilityGuard {
    /// The node of each sibling that the step counts on, by uid.
    pub siblings: BTreeMap<String, String>,
    /// How many of them must still be available.
    pub needed: usize,
    /// A label selector that all of them match.
    pub selector: String,
    pub(super) min_ready_seconds: u32,
}

impl AvailabilityGuard {
    /// `nodes` were read after the pod was marked, and `ready` after them.
    pub fn check(
        &self,
        pod: &DrainPod,
        marker: &Marker,
        nodes: &HashMap<String, Node>,
        ready: &ReadyPods,
        now: Timestamp,
    ) -> Result<(), ActionError> {
        if !ready.contains_key(&pod.uid) {
            return Ok(());
        }
        let (mut free, mut rivals) = (0, Vec::new());
        for (uid, node) in &self.siblings {
            let is_available = ready
                .get(uid)
                .is_some_and(|since| has_been_ready_for(*since, self.min_ready_seconds, now));
            if let Some(node) = nodes.get(node)
                && node.ready
                && !node.has_silent_taint()
                && is_available
            {
                match marker.rival_for(node, uid) {
                    Some(rival) => rivals.push(rival),
                    None => free += 1,
                }
            }
        }
        if free >= self.needed {
            Ok(())
        } else if free + rivals.len() >= self.needed {
            let gives_way = rivals.iter().any(|rival| *rival < marker.id);
            Err(ActionError::Contended { gives_way })
        } else {
            Err(ActionError::Outdated)
        }
    }
}
