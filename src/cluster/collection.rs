//! The collections that are listed or watched through narrow views.

use berth_admission::policy::{API_VERSION, Kind};
use berth_scheduler::ObjectKind;
use k8s_openapi::Resource;
use k8s_openapi::api::admissionregistration::v1::{
    MutatingWebhookConfiguration, ValidatingAdmissionPolicy, ValidatingAdmissionPolicyBinding,
    ValidatingWebhookConfiguration,
};
use k8s_openapi::api::{apps, batch, coordination, core, discovery, policy, rbac, storage};
use kube::core::{ApiResource, GroupVersionKind};

#[derive(Clone, Copy, Debug)]
pub struct Collection {
    pub api_version: &'static str,
    pub plural: &'static str,
}

pub const PODS: Collection = typed::<core::v1::Pod>();
pub const NODES: Collection = typed::<core::v1::Node>();
pub const NAMESPACES: Collection = typed::<core::v1::Namespace>();
pub const SECRETS: Collection = typed::<core::v1::Secret>();
pub const DAEMON_SETS: Collection = typed::<apps::v1::DaemonSet>();
pub const LEASES: Collection = typed::<coordination::v1::Lease>();
pub const VOLUME_ATTACHMENTS: Collection = typed::<storage::v1::VolumeAttachment>();
pub const BUDGETS: Collection = typed::<policy::v1::PodDisruptionBudget>();
pub const ENDPOINT_SLICES: Collection = typed::<discovery::v1::EndpointSlice>();
pub const WEBHOOK_CONFIGURATIONS: Collection = typed::<MutatingWebhookConfiguration>();
pub const ADMISSION_POLICIES: Collection = typed::<ValidatingAdmissionPolicy>();
pub const ADMISSION_BINDINGS: Collection = typed::<ValidatingAdmissionPolicyBinding>();
pub const CLUSTER_ROLES: Collection = typed::<rbac::v1::ClusterRole>();

pub const fn typed<K: Resource>() -> Collection {
    Collection::new(K::API_VERSION, K::URL_PATH_SEGMENT)
}

/// A collection that the model of a cluster reads, besides its nodes and pods.
#[derive(Clone, Copy)]
pub struct ObjectSource {
    pub part: ObjectKind,
    pub kind: &'static str,
    pub collection: Collection,
    pub labels: &'static str,
}

const fn source<K: Resource>(part: ObjectKind) -> ObjectSource {
    ObjectSource {
        part,
        kind: K::KIND,
        collection: typed::<K>(),
        labels: "",
    }
}

pub(crate) const NAMESPACES_SOURCE: usize = 0;
pub(crate) const MUTATING_SOURCE: usize = 1;
pub(crate) const SERVICES_SOURCE: usize = 2;
/// In a type, `OBJECT_SOURCES.len()` makes a cycle for the optimizing compiler.
pub const OBJECT_SOURCE_COUNT: usize = 15;

pub const OBJECT_SOURCES: [ObjectSource; OBJECT_SOURCE_COUNT] = [
    source::<core::v1::Namespace>(ObjectKind::Namespaces),
    source::<MutatingWebhookConfiguration>(ObjectKind::Webhooks),
    source::<core::v1::Service>(ObjectKind::Services),
    source::<ValidatingWebhookConfiguration>(ObjectKind::Webhooks),
    source::<core::v1::PersistentVolume>(ObjectKind::Volumes),
    source::<storage::v1::CSINode>(ObjectKind::AttachLimits),
    source::<core::v1::PersistentVolumeClaim>(ObjectKind::Claims),
    source::<storage::v1::CSIDriver>(ObjectKind::Drivers),
    source::<core::v1::ResourceQuota>(ObjectKind::Quotas),
    source::<core::v1::LimitRange>(ObjectKind::LimitRanges),
    source::<apps::v1::Deployment>(ObjectKind::Workloads),
    source::<apps::v1::StatefulSet>(ObjectKind::Workloads),
    ObjectSource {
        // A Deployment speaks for its ReplicaSets, which may be ten times as many.
        labels: "!pod-template-hash",
        ..source::<apps::v1::ReplicaSet>(ObjectKind::Workloads)
    },
    source::<batch::v1::Job>(ObjectKind::Workloads),
    source::<batch::v1::CronJob>(ObjectKind::Workloads),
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
