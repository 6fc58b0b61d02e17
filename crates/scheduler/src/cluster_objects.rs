//! All that the model knows of a cluster besides its nodes and pods.

use std::collections::{BTreeMap, HashMap, HashSet};

use berth_admission::model::metadata::{HASH_LABEL, MetadataView};
use berth_admission::model::{Labelled, Labels};
use berth_admission::webhook_configuration::{
    PODS_ENTRY, Service, WebhookConfiguration, WebhookEntry,
};
use serde::Deserialize;

use crate::needs::WorkloadNeeds;
use crate::resource_quota::Quota;
use crate::scheduling_requirements::SchedulingRequirements;
use crate::storage::{Storage, StorageItem};
use crate::unknown_reason::{ObjectKind, UnknownReason};
use crate::workload::{Workload, Workloads};
use crate::workload_name::WorkloadName;

#[derive(Deserialize)]
struct Object<'a> {
    #[serde(borrow)]
    metadata: MetadataView<'a>,
}

#[derive(Deserialize)]
struct ServiceView {
    metadata: Service,
    #[serde(default)]
    spec: ServiceSpec,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct ServiceSpec {
    selector: Labels,
}

#[derive(Clone, Debug, Default)]
pub struct ClusterObjects {
    pub namespaces: HashMap<String, Labels>,
    /// Of the namespaces that have such annotations.
    pub namespace_needs: HashMap<String, WorkloadNeeds>,
    pub workloads: Workloads,
    pub storage: Storage,
    /// By namespace.
    pub quotas: HashMap<String, Vec<Quota>>,
    /// The namespaces that have a LimitRange.
    pub limit_ranges: HashSet<String>,
    /// Those that fail closed on a write of a failover, by the kind and name of their configuration.
    pub(super) webhooks: BTreeMap<(String, String), Vec<WebhookEntry>>,
    /// Each one's selector.
    pub services: HashMap<Service, Labels>,
    /// Those of them that name `pod-template-hash`, each with its namespace.
    pub hash_selectors: Vec<(String, Labels)>,
    /// The parts that could not be read, or not whole, each with the cause.
    pub missing: BTreeMap<ObjectKind, String>,
}

/// One object, as the model keeps it.
#[derive(Clone, Debug, PartialEq)]
pub enum ClusterObject {
    Namespace {
        name: String,
        labels: Labels,
        needs: WorkloadNeeds,
    },
    Workload(WorkloadName, Box<Workload>),
    Storage(StorageItem),
    Quota(Quota),
    LimitRange {
        namespace: String,
    },
    Webhooks {
        kind: String,
        configuration: Box<WebhookConfiguration>,
    },
    Service {
        service: Service,
        selector: Labels,
    },
    /// Of a kind that the model has no use for.
    Other,
}

impl ClusterObject {
    pub fn parse(kind: &str, json: &str) -> serde_json::Result<Self> {
        Ok(match kind {
            "Namespace" => {
                let Object { metadata } = serde_json::from_str(json)?;
                Self::Namespace {
                    name: metadata.name.to_string(),
                    labels: Labels::from(&metadata.labels),
                    needs: WorkloadNeeds::of(&metadata),
                }
            }
            "ReplicaSet" if is_of_a_deployment(json)? => Self::Other,
            "Deployment" | "StatefulSet" | "ReplicaSet" | "Job" | "CronJob" => {
                let (name, controller) = Workload::parse(kind, json)?;
                Self::Workload(name, controller.into())
            }
            "PersistentVolumeClaim" => Self::Storage(StorageItem::claim(json)?),
            "PersistentVolume" => Self::Storage(StorageItem::volume(json)?),
            "CSIDriver" => Self::Storage(StorageItem::driver(json)?),
            "CSINode" => Self::Storage(StorageItem::attach_limits(json)?),
            "ResourceQuota" => Self::Quota(Quota::parse(json)?),
            "LimitRange" => {
                let Object { metadata } = serde_json::from_str(json)?;
                let namespace = metadata.namespace.to_string();
                Self::LimitRange { namespace }
            }
            "MutatingWebhookConfiguration" | "ValidatingWebhookConfiguration" => Self::Webhooks {
                kind: kind.into(),
                configuration: serde_json::from_str(json)?,
            },
            "Service" => {
                let ServiceView { metadata, spec } = serde_json::from_str(json)?;
                Self::Service {
                    service: metadata,
                    selector: spec.selector,
                }
            }
            _ => Self::Other,
        })
    }
}

fn is_of_a_deployment(json: &str) -> serde_json::Result<bool> {
    let Object { metadata } = serde_json::from_str(json)?;
    Ok(metadata.labels.label(HASH_LABEL).is_some())
}

impl ClusterObjects {
    pub fn add(&mut self, kind: &str, json: &str) -> serde_json::Result<()> {
        self.insert(ClusterObject::parse(kind, json)?);
        Ok(())
    }

    pub fn insert(&mut self, item: ClusterObject) {
        match item {
            ClusterObject::Namespace {
                name,
                labels,
                needs,
            } => {
                if !needs.is_empty() {
                    self.namespace_needs.insert(name.clone(), needs);
                }
                self.namespaces.insert(name, labels);
            }
            ClusterObject::Workload(name, workload) => match self.workloads.get_mut(&name) {
                Some(known) => known.join(*workload),
                None => {
                    self.workloads.insert(name, *workload);
                }
            },
            ClusterObject::Storage(item) => self.storage.insert(item),
            ClusterObject::Quota(quota) => {
                let quotas = self.quotas.entry(quota.namespace.clone()).or_default();
                quotas.retain(|known| known.name != quota.name);
                quotas.push(quota);
            }
            ClusterObject::LimitRange { namespace } => {
                self.limit_ranges.insert(namespace);
            }
            ClusterObject::Webhooks {
                kind,
                configuration,
            } => {
                let WebhookConfiguration {
                    metadata,
                    mut webhooks,
                } = *configuration;
                webhooks.retain(|entry| !entry.fails_closed_on().is_empty());
                self.webhooks.insert((kind, metadata.name), webhooks);
            }
            ClusterObject::Service { service, selector } => {
                if selector.label(HASH_LABEL).is_some() {
                    self.hash_selectors
                        .push((service.namespace.clone(), selector.clone()));
                }
                self.services.insert(service, selector);
            }
            ClusterObject::Other => {}
        }
    }

    /// Each quota and resource that would refuse `pod`, beside all that exists and `more`.
    pub fn exceeded_quotas<'s>(
        &'s self,
        pod: &'s SchedulingRequirements,
        more: impl Iterator<Item = &'s SchedulingRequirements> + Clone,
    ) -> impl Iterator<Item = (&'s str, &'s str)> {
        let quotas = self.quotas.get(&pod.namespace).into_iter().flatten();
        quotas
            .filter(|quota| quota.covers(pod))
            .flat_map(move |quota| {
                let more = more.clone().filter(|other| quota.covers(other));
                quota
                    .exceeded_by(pod, more)
                    .map(|resource| (quota.name.as_str(), resource))
            })
    }

    pub fn note_unreadable(
        &mut self,
        part: ObjectKind,
        plural: &str,
        cause: impl std::fmt::Display,
    ) {
        self.missing
            .insert(part, format!("one of the {plural} can't be read: {cause}"));
    }

    pub fn lacks(&self, part: ObjectKind) -> Option<UnknownReason> {
        self.missing.get(&part).cloned().map(UnknownReason::Unread)
    }

    /// Whether another product has one that fails closed.
    pub fn has_other_webhooks(&self) -> bool {
        self.webhooks
            .values()
            .flatten()
            .any(|entry| entry.name != PODS_ENTRY)
    }

    /// What is taken for granted, each with its cause.
    pub fn assumptions(&self) -> Vec<String> {
        let worded =
            |(part, cause): (&ObjectKind, _)| Some(format!("{cause}, so {}", part.assumption()?));
        // Services matter only as the way to a webhook.
        let has_webhooks = self.has_other_webhooks();
        let missing = self
            .missing
            .iter()
            .filter(|(part, _)| **part != ObjectKind::Services || has_webhooks);
        missing.filter_map(worded).collect()
    }
}
