//! A dump's objects, which come in any order, and the model that they make.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use anyhow::bail;
use berth_admission::decide::{NodeFacts, Rules};
use berth_admission::model::Pod;
use berth_admission::model::pod::PodRef;
use berth_admission::policy::BerthResource;
use berth_admission::policy::{Policy, PolicySet, Pool};
use berth_admission::webhook_configuration::{WebhookConfiguration, opted_in};
use berth_admission::wording::{clipped, counted, listed};
use berth_scheduler::PrunedPod;
use berth_scheduler::{
    ClusterObject, ClusterObjects, ClusterSnapshot, NodeInfo, ObjectKind, PodInfo, SnapshotBuilder,
};
use jiff::Timestamp;
use rayon::prelude::*;
use serde_json::Value;

use super::gaps::{self, Gaps};
use super::object::{self, Content, DumpedObject, Parsed};

/// How many objects are parsed at a time, on all cores.
pub(super) const BATCH: usize = 1024;

/// The kind that shows a part to be there, and what to ask kubectl for.
const PARTS: [(ObjectKind, &str, &str); 10] = [
    (
        ObjectKind::Webhooks,
        "ValidatingWebhookConfiguration",
        "validatingwebhookconfigurations",
    ),
    (ObjectKind::Services, "Service", "services"),
    (ObjectKind::Namespaces, "Namespace", "namespaces"),
    (
        ObjectKind::Claims,
        "PersistentVolumeClaim",
        "persistentvolumeclaims",
    ),
    (ObjectKind::Volumes, "PersistentVolume", "persistentvolumes"),
    (ObjectKind::Workloads, "Deployment", "deployments"),
    (ObjectKind::Quotas, "ResourceQuota", "resourcequotas"),
    (ObjectKind::LimitRanges, "LimitRange", "limitranges"),
    (ObjectKind::AttachLimits, "CSINode", "csinodes"),
    (ObjectKind::Drivers, "CSIDriver", "csidrivers"),
];

#[derive(Default)]
pub struct Dump {
    kinds: BTreeSet<String>,
    /// By name, so that an object which is in two files counts once.
    node_infos: BTreeMap<String, NodeInfo>,
    pods: BTreeMap<String, PrunedPod>,
    objects: ClusterObjects,
    policies: BTreeMap<String, Arc<Policy>>,
    pools: BTreeMap<String, Arc<Pool>>,
    configuration: Option<WebhookConfiguration>,
    /// The namespaces in which Berth has changed a pod.
    stamped: BTreeSet<String>,
    /// The kinds of list whose last page so far is not the last.
    unfinished: BTreeSet<String>,
    /// Of the file that is being read: how many values are Kubernetes objects, and how many are not.
    objects_in_file: usize,
    strays_in_file: usize,
    files_without_objects: Vec<String>,
    warnings: Vec<String>,
    /// The minor version of the newest kubelet, which the control plane is at least.
    pub minor: Option<u32>,
    pub newest_time: Option<Timestamp>,
}

pub struct DumpedRules {
    pub rules: Rules,
    /// If not, pods keep what Berth gave them.
    pub are_known: bool,
    /// Berth has changed pods, by policies that the dump lacks.
    pub lacks_policies: bool,
    pub assumption: Option<&'static str>,
}

impl Dump {
    /// An object, or an array of them.
    pub fn add(&mut self, value: Value) -> anyhow::Result<()> {
        match value {
            Value::Array(items) => items.into_iter().try_for_each(|item| self.add(item)),
            object => {
                let untyped = self.take(object::parse(object)?);
                self.strays_in_file += usize::from(untyped.is_some());
                Ok(())
            }
        }
    }

    /// Gives back a value that lacks its kind.
    pub(super) fn take(&mut self, parsed: Parsed) -> Option<Value> {
        match parsed {
            Parsed::Object(object) => self.insert(*object),
            Parsed::Unused => {}
            Parsed::Untyped(value) => return Some(value),
        }
        self.objects_in_file += 1;
        None
    }

    fn insert(
        &mut self,
        DumpedObject {
            kind,
            title,
            newest_time,
            content,
        }: DumpedObject,
    ) {
        self.newest_time = self.newest_time.max(newest_time);
        self.kinds.insert(kind);
        match content {
            Content::Pod(pod) => {
                if pod.is_changed_by_berth {
                    self.stamped.insert(pod.namespace.to_string());
                }
                self.pods.insert(title, pod);
            }
            Content::Node(node_info, minor) => {
                self.minor = self.minor.max(minor);
                self.node_infos
                    .insert(node_info.node.name.clone(), *node_info);
            }
            Content::Berth(None) => {}
            Content::Berth(Some(BerthResource::Policy(policy))) => {
                self.policies.insert(title, policy);
            }
            Content::Berth(Some(BerthResource::Pool(pool))) => {
                self.pools.insert(title, pool);
            }
            Content::Other(object) => {
                if let ClusterObject::Webhooks { configuration, .. } = &object
                    && configuration.pods_entry().is_some()
                {
                    self.configuration = Some((**configuration).clone());
                }
                self.objects.insert(object);
            }
        }
    }

    pub fn end_file(&mut self, name: &str) {
        match (
            std::mem::take(&mut self.objects_in_file),
            std::mem::take(&mut self.strays_in_file),
        ) {
            (0, _) => self.files_without_objects.push(name.into()),
            (_, 0) => {}
            (_, strays) => self.warnings.push(format!(
                "{name} has {} without `apiVersion` or `kind`, which the forecast leaves out",
                counted(strays, "value")
            )),
        }
    }

    pub fn passed_over(&self) -> Option<String> {
        let files = listed(&self.files_without_objects);
        (!files.is_empty()).then(|| format!("no Kubernetes object was found in {files}"))
    }

    /// What looks missing from it.
    pub fn gaps(&self) -> Gaps {
        let mut gaps = gaps::find(
            self.pods.values(),
            &self.node_infos,
            &self.objects.namespaces,
            // No dump that Berth asks for has these.
            ["DaemonSet", "Event"]
                .iter()
                .any(|kind| self.kinds.contains(*kind)),
        );
        gaps.warnings.extend(self.warnings.iter().cloned());
        if self.objects.has_other_webhooks() && !self.kinds.contains("Service") {
            gaps.warnings.push("the dump has webhooks that fail closed, and no services, so their pods are not known".into());
        }
        gaps
    }

    /// `list` is all but the items.
    pub(super) fn end_list(&mut self, list: &Value) {
        let kind = clipped(list["kind"].as_str().unwrap_or("List"), 60).into_owned();
        match list["metadata"]["continue"].as_str() {
            None | Some("") => self.unfinished.remove(&kind),
            Some(_) => self.unfinished.insert(kind),
        };
    }

    /// `preview` stands in for the dump's policies and pools.
    pub fn rules(&self, preview: Option<PolicySet>) -> anyhow::Result<DumpedRules> {
        let are_known = preview.is_some() || !self.policies.is_empty();
        let own = || {
            PolicySet::new(
                self.policies.values().cloned(),
                self.pools.values().cloned(),
            )
        };
        let mut rules = Rules {
            set: preview.unwrap_or_else(own),
            configuration: self.configuration.clone(),
            namespaces: self.objects.namespaces.clone().into_iter().collect(),
            ..Rules::default()
        };
        rules.nodes = NodeFacts::of(&rules.set, self.node_infos.values().map(|info| &info.node));
        let mut assumption = None;
        if let Some(configuration) = &self.configuration {
            rules.cluster_default = configuration.cluster_default()?;
        } else if !self.policies.is_empty() || !self.stamped.is_empty() {
            rules.configuration = Some(WebhookConfiguration::opt_in());
            for name in &self.stamped {
                let labels = rules.namespaces.entry(name.clone()).or_default();
                *labels = opted_in(labels);
            }
            assumption = Some(
                "the dump has no mutatingwebhookconfigurations, so Berth's scope is taken to be the namespaces that are opted in or have a pod that it changed",
            );
        }
        let lacks_policies = !are_known && !self.stamped.is_empty();
        if lacks_policies {
            assumption = Some(
                "the dump has no berthpolicies, so a new pod is taken to get what Berth gave the old one",
            );
        }
        Ok(DumpedRules {
            rules,
            are_known,
            lacks_policies,
            assumption,
        })
    }

    pub fn into_snapshot(
        mut self,
        rules: &Rules,
        are_known: bool,
        now: Timestamp,
        mut visit: Option<impl FnMut(PodRef<'_>, &str)>,
    ) -> anyhow::Result<ClusterSnapshot> {
        if let Some(kind) = self.unfinished.pop_first() {
            bail!("the dump is truncated: its {kind} says that more pages follow");
        }
        for (kind, is_lacking) in [
            ("nodes", self.node_infos.is_empty()),
            ("pods", self.pods.is_empty()),
        ] {
            if is_lacking {
                let passed_over = self
                    .passed_over()
                    .map(|files| format!(", and {files}"))
                    .unwrap_or_default();
                let get = gaps::whole_dump_command();
                bail!("the dump has no {kind}{passed_over}; make one with {get}");
            }
        }
        for (part, kind, plural) in PARTS {
            if !self.kinds.contains(kind) {
                self.objects
                    .missing
                    .insert(part, format!("the dump has no {plural}"));
            }
        }
        let mut builder = SnapshotBuilder::new(self.node_infos.into_values().map(Ok), self.objects);
        let mut pods = self.pods.into_iter();
        while pods.len() > 0 {
            let batch: Vec<(String, PrunedPod)> = pods.by_ref().take(BATCH).collect();
            let workloads = &builder.objects().workloads;
            let parsed: Vec<_> = batch
                .par_iter()
                .map(|(_, pod)| PodInfo::parse(&pod.json, workloads, are_known.then_some(rules)))
                .collect();
            for ((title, pod), parsed) in batch.iter().zip(parsed) {
                let add_pod = || {
                    builder.add_pod(parsed?);
                    if let Some(visit) = &mut visit {
                        visit(
                            serde_json::from_str::<Pod<'_>>(&pod.json)?.parts()?,
                            &pod.json,
                        );
                    }
                    Ok(())
                };
                add_pod().map_err(|cause| object::unreadable(title, &cause))?;
            }
        }
        Ok(builder.build(Ok(rules), now))
    }
}
