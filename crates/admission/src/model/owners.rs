//! What each kind of owner does about a pod that it loses. An owner that is not listed is unknown.

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Replaces {
    /// As soon as the pod is being deleted, like a ReplicaSet.
    AtOnce,
    /// Under the same name, and so only once the pod is gone, like a StatefulSet.
    WhenGone,
    /// By the rules in a Job's spec.
    AsAJob,
    /// It runs the pod once. It may have retries of its own, which Berth can't read.
    Never,
    /// The pod belongs to its node, like a DaemonSet's.
    OnItsNode,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Role {
    Service,
    /// It runs to an end, so it is never "down".
    Batch,
}

use Replaces::{AsAJob, AtOnce, Never, OnItsNode, WhenGone};
use Role::{Batch, Service};

pub const ARGO: &str = "argoproj.io";

/// By API group and kind. The group of Kubernetes' own kinds is "".
const OWNERS: &[(&str, &str, Replaces, Role)] = &[
    ("", "Deployment", AtOnce, Service),
    ("", "ReplicaSet", AtOnce, Service),
    ("", "ReplicationController", AtOnce, Service),
    ("", "StatefulSet", WhenGone, Service),
    ("", "Job", AsAJob, Batch),
    ("", "DaemonSet", OnItsNode, Service),
    (ARGO, "Rollout", AtOnce, Service),
    (ARGO, "Workflow", Never, Batch),
    ("apps.kruise.io", "CloneSet", AtOnce, Service),
    ("apps.kruise.io", "StatefulSet", WhenGone, Service),
    ("apps.kruise.io", "DaemonSet", OnItsNode, Service),
    ("apps.kruise.io", "BroadcastJob", OnItsNode, Batch),
    ("batch.volcano.sh", "Job", WhenGone, Batch),
    ("core.strimzi.io", "StrimziPodSet", WhenGone, Service),
    ("longhorn.io", "InstanceManager", OnItsNode, Service),
    ("longhorn.io", "BackingImageManager", OnItsNode, Service),
    ("postgresql.cnpg.io", "Cluster", WhenGone, Service),
    ("sparkoperator.k8s.io", "SparkApplication", Never, Batch),
    ("tekton.dev", "TaskRun", Never, Batch),
];

pub fn find(group: &str, kind: &str) -> Option<(Replaces, Role)> {
    let row = OWNERS.iter().find(|row| (row.0, row.1) == (group, kind))?;
    Some((row.2, row.3))
}
