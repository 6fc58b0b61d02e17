//! The collections that are listed or watched through narrow views.

use berth_admission::policy::{API_VERSION, Kind};
use berth_scheduler::ObjectKind;
use kube::core::{ApiResource, GroupVersionKind};

#[derive(Clone, Copy, Debug)]
pub struct Collection {
    pub api_version: &'static str,
    pub plural: &'static str,
}

pub const PODS: Collection = Collection::new("v1", "pods");
pub const NODES: Collection = Collection::new("v1", "nodes");
pub const NAMESPACES: Collection = Collection::new("v1", "namespaces");
pub const SECRETS: Collection = Collection::new("v1", "secrets");
pub const DAEMON_SETS: Collection = Collection::new("apps/v1", "daemonsets");
pub const DEPLOYMENTS: Collection = Collection::new("apps/v1", "deployments");
pub const STATEFUL_SETS: Collection = Collection::new("apps/v1", "statefulsets");
pub const REPLICA_SETS: Collection = Collection::new("apps/v1", "replicasets");
pub const JOBS: Collection = Collection::new("batch/v1", "jobs");
pub const CRON_JOBS: Collection = Collection::new("batch/v1", "cronjobs");
pub const CLAIMS: Collection = Collection::new("v1", "persistentvolumeclaims");
pub const VOLUMES: Collection = Collection::new("v1", "persistentvolumes");
pub const QUOTAS: Collection = Collection::new("v1", "resourcequotas");
pub const LIMIT_RANGES: Collection = Collection::new("v1", "limitranges");
pub const CSI_NODES: Collection = Collection::new("storage.k8s.io/v1", "csinodes");
pub const CSI_DRIVERS: Collection = Collection::new("storage.k8s.io/v1", "csidrivers");
pub const LEASES: Collection = Collection::new("coordination.k8s.io/v1", "leases");
pub const VOLUME_ATTACHMENTS: Collection =
    Collection::new("storage.k8s.io/v1", "volumeattachments");
pub const SERVICES: Collection = Collection::new("v1", "services");
pub const BUDGETS: Collection = Collection::new("policy/v1", "poddisruptionbudgets");
pub const ENDPOINT_SLICES: Collection = Collection::new("discovery.k8s.io/v1", "endpointslices");
pub const WEBHOOK_CONFIGURATIONS: Collection = Collection::new(
    "admissionregistration.k8s.io/v1",
    "mutatingwebhookconfigurations",
);
pub const VALIDATING_CONFIGURATIONS: Collection = Collection::new(
    "admissionregistration.k8s.io/v1",
    "validatingwebhookconfigurations",
);
pub const ADMISSION_POLICIES: Collection = Collection::new(
    "admissionregistration.k8s.io/v1",
    "validatingadmissionpolicies",
);
pub const ADMISSION_BINDINGS: Collection = Collection::new(
    "admissionregistration.k8s.io/v1",
    "validatingadmissionpolicybindings",
);
pub const CLUSTER_ROLES: Collection =
    Collection::new("rbac.authorization.k8s.io/v1", "clusterroles");

/// A collection that the model of a cluster reads, besides its nodes and pods.
#[derive(Clone, Copy)]
pub struct ObjectSource {
    pub part: ObjectKind,
    pub kind: &'static str,
    pub collection: Collection,
    pub labels: Option<&'static str>,
}

const fn source(part: ObjectKind, kind: &'static str, collection: Collection) -> ObjectSource {
    ObjectSource {
        part,
        kind,
        collection,
        labels: None,
    }
}

pub(crate) const NAMESPACES_SOURCE: usize = 0;
pub(crate) const MUTATING_SOURCE: usize = 1;
pub(crate) const SERVICES_SOURCE: usize = 2;
/// In a type, `OBJECT_SOURCES.len()` makes a cycle for the optimizing compiler.
pub const OBJECT_SOURCE_COUNT: usize = 15;

pub const OBJECT_SOURCES: [ObjectSource; OBJECT_SOURCE_COUNT] = [
    source(ObjectKind::Namespaces, "Namespace", NAMESPACES),
    source(
        ObjectKind::Webhooks,
        "MutatingWebhookConfiguration",
        WEBHOOK_CONFIGURATIONS,
    ),
    source(ObjectKind::Services, "Service", SERVICES),
    source(
        ObjectKind::Webhooks,
        "ValidatingWebhookConfiguration",
        VALIDATING_CONFIGURATIONS,
    ),
    source(ObjectKind::Volumes, "PersistentVolume", VOLUMES),
    source(ObjectKind::AttachLimits, "CSINode", CSI_NODES),
    source(ObjectKind::Claims, "PersistentVolumeClaim", CLAIMS),
    source(ObjectKind::Drivers, "CSIDriver", CSI_DRIVERS),
    source(ObjectKind::Quotas, "ResourceQuota", QUOTAS),
    source(ObjectKind::LimitRanges, "LimitRange", LIMIT_RANGES),
    source(ObjectKind::Workloads, "Deployment", DEPLOYMENTS),
    source(ObjectKind::Workloads, "StatefulSet", STATEFUL_SETS),
    ObjectSource {
        // A Deployment speaks for its ReplicaSets, which may be ten times as many.
        labels: Some("!pod-template-hash"),
        ..source(ObjectKind::Workloads, "ReplicaSet", REPLICA_SETS)
    },
    source(ObjectKind::Workloads, "Job", JOBS),
    source(ObjectKind::Workloads, "CronJob", CRON_JOBS),
];

impl Collection {
    pub const fn new(api_version: &'static str, plural: &'static str) -> Self {
        Self {
            api_version,
            plural,
        }
    }

    pub fn of(kind: Kind) -> Self {
        Self::new(API_VERSION, kind.plural())
    }

    /// In `namespace`, or with "" across the cluster.
    pub(crate) fn api<K>(self, client: &kube::Client, namespace: &str) -> kube::Api<K>
    where
        K: kube::Resource<DynamicType = ApiResource, Scope = kube::core::DynamicResourceScope>,
    {
        let (group, version) = self
            .api_version
            .rsplit_once('/')
            .unwrap_or(("", self.api_version));
        let kind = GroupVersionKind::gvk(group, version, "");
        let resource = ApiResource::from_gvk_with_plural(&kind, self.plural);
        if namespace.is_empty() {
            kube::Api::all_with(client.clone(), &resource)
        } else {
            kube::Api::namespaced_with(client.clone(), namespace, &resource)
        }
    }
}
