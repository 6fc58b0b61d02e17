//! What becomes of a pod that was surged for a silent node, once that is heard from again.

use std::collections::HashMap;

use berth_admission::model::Node;
use jiff::{SignedDuration, Timestamp};

use super::Findings;
use crate::pod::DrainPod;
use crate::surge::ending::Ending;

/// A kubelet that has restarted renews its Lease while its dead pods still read Ready.
const PROOF: SignedDuration = SignedDuration::from_secs(30);
/// With no Leases to go by, it must outlast the time that Kubernetes takes to mark a node.
const PROOF_WITHOUT_LEASES: SignedDuration = SignedDuration::from_secs(60);
const TIME_TO_GET_READY: SignedDuration = SignedDuration::from_mins(5);
/// A Deployment may never be whole, and a budget may allow no eviction. No surge may last for that.
const LONGEST_WAIT: SignedDuration = SignedDuration::from_mins(10);

#[derive(Clone, Copy)]
struct Sighting {
    node_back: Timestamp,
    ready: Option<Timestamp>,
}

/// What this process has itself seen of each surged pod, by uid. A pod's own timestamps can't be trusted.
#[derive(Default)]
pub struct Returns(HashMap<String, Sighting>);

impl Returns {
    pub fn forget_all_but(&mut self, pods: &[DrainPod]) {
        let mut earlier = std::mem::take(&mut self.0);
        self.0
            .extend(pods.iter().filter_map(|pod| earlier.remove_entry(&pod.uid)));
    }

    /// `findings` is None while the job is off.
    pub fn ending(
        &mut self,
        pod: &DrainPod,
        node: Option<&Node>,
        min_ready_seconds: u32,
        findings: Option<&Findings>,
        now: Timestamp,
    ) -> Ending {
        let is_doubted = findings.is_some_and(|findings| findings.doubts.contains_key(&pod.node));
        let Some(node) = node.filter(|node| node.ready && !is_doubted) else {
            self.0.remove(&pod.uid);
            return Ending::NodeIsDown;
        };
        let seen = self.0.entry(pod.uid.clone()).or_insert(Sighting {
            node_back: now,
            ready: None,
        });
        seen.ready = seen.ready.or(Some(now)).filter(|_| pod.ready);

        let proof = findings.map_or(PROOF_WITHOUT_LEASES, |_| PROOF);
        let back_for = now.duration_since(seen.node_back);
        let proof_of_pod = proof.max(SignedDuration::from_secs(min_ready_seconds.into()));
        let is_proven = seen
            .ready
            .is_some_and(|since| now.duration_since(since) >= proof_of_pod);
        let is_flapping = findings.is_some_and(|findings| findings.flapping.contains(&pod.node));
        let is_never_ready = !pod.ready && back_for >= TIME_TO_GET_READY;
        if back_for >= LONGEST_WAIT && (is_proven || !pod.ready) {
            Ending::GiveBack
        } else if back_for >= proof
            && (pod.finished || is_never_ready || is_flapping || node.is_being_drained())
        {
            Ending::Evict
        } else if is_proven {
            Ending::GiveBack
        } else {
            Ending::Wait
        }
    }
}
