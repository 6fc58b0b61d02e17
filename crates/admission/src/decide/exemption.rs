//! Pods that no policy touches.

use super::{Note, Reason};
use crate::model::Toleration;
use crate::model::pod::PodRef;

pub(super) fn exemption(pod: PodRef<'_>) -> Option<Note> {
    if pod.metadata.is_mirror() {
        Some(Reason::MirrorPod.note("a mirror pod only reflects a file on its node"))
    } else if pod.metadata.has_daemon_set() {
        Some(
            Reason::DaemonSetPod
                .note("a DaemonSet's pods belong to their nodes, and are never changed"),
        )
    } else if !pod.spec.tolerations.iter().all(Toleration::is_well_formed) {
        Some(
            Reason::InvalidPod
                .note("a toleration is invalid, so the API server will refuse the pod"),
        )
    } else {
        None
    }
}
