//! Reads a cluster into the model of where pods can go. What the user may not read is left out,
//! and the model is told.

use berth_admission::decide::Rules;
use berth_admission::model::pod::PodRef;
use berth_scheduler::{ClusterObjects, ClusterSnapshot, NodeInfo, ObjectKind, PodInfo};
use jiff::Timestamp;

use super::webhook_probe;
use crate::cluster::collection::{self as of, Collection, ObjectSource};
use crate::cluster::pods::{self, Unread};
use crate::cluster::{Cluster, ClusterError, Query};

/// How much of a collection the model needs.
#[derive(Clone, Copy, PartialEq)]
enum ReadExtent {
    Cluster,
    /// Every namespace, or failing that the one asked about.
    AllIfPermitted,
    /// Only the namespace asked about.
    Focus,
}

impl ReadExtent {
    fn of(part: ObjectKind) -> Self {
        match part {
            ObjectKind::Claims => Self::AllIfPermitted,
            ObjectKind::Quotas | ObjectKind::LimitRanges | ObjectKind::Workloads => Self::Focus,
            _ => Self::Cluster,
        }
    }
}

pub struct SnapshotReader<'a> {
    pub cluster: &'a Cluster,
    /// Or why they can't be read.
    pub rules: Result<&'a Rules, &'a str>,
    /// The namespace whose pods will be asked about, if not all. The others only take up capacity.
    pub focus: Option<&'a str>,
}

impl SnapshotReader<'_> {
    pub async fn read(&self) -> Result<ClusterSnapshot, ClusterError> {
        self.read_what_is_permitted(|_, _| {}).await
    }

    pub async fn read_what_is_permitted(
        &self,
        visit: impl FnMut(PodRef<'_>, &str),
    ) -> Result<ClusterSnapshot, ClusterError> {
        let mut snapshot = self.without_pods().await?;
        match self.add_pods(&mut snapshot, visit).await {
            Err(error) if !error.is_forbidden() => Err(error),
            _ => Ok(snapshot),
        }
    }

    /// Hands `visit` each pod in focus with its JSON, and returns what it had to leave out of those.
    pub async fn read_visiting(
        &self,
        visit: impl FnMut(PodRef<'_>, &str),
    ) -> Result<(ClusterSnapshot, Vec<Unread>), ClusterError> {
        let mut snapshot = self.without_pods().await?;
        let unread = self.add_pods(&mut snapshot, visit).await?;
        Ok((snapshot, unread))
    }

    async fn without_pods(&self) -> Result<ClusterSnapshot, ClusterError> {
        let mut objects = ClusterObjects::default();
        if let Err(cause) = self.rules {
            objects.missing.insert(ObjectKind::Policies, cause.into());
        }
        for source in of::OBJECT_SOURCES {
            if let Err(error) = self.list(&mut objects, source).await {
                objects
                    .missing
                    .insert(source.part, gap(error, source.collection)?);
            }
        }
        let node_infos = match self
            .cluster
            .list(of::NODES, Query::default(), NodeInfo::parse)
            .await
        {
            Ok(node_infos) => node_infos,
            Err(error) => {
                objects
                    .missing
                    .insert(ObjectKind::Nodes, gap(error, of::NODES)?);
                Vec::new()
            }
        };
        let mut snapshot = ClusterSnapshot::new(node_infos, objects);
        if let Ok(rules) = self.rules {
            snapshot.take_rules(rules);
        }
        Ok(snapshot)
    }

    async fn list(
        &self,
        objects: &mut ClusterObjects,
        source: ObjectSource,
    ) -> Result<(), ClusterError> {
        let ObjectSource {
            part,
            kind,
            collection,
            labels,
        } = source;
        let extent = ReadExtent::of(part);
        let all = Query {
            labels: labels.unwrap_or_default(),
            ..Query::default()
        };
        let focused = Query {
            namespace: self.focus.unwrap_or_default(),
            ..all
        };
        let first = if extent == ReadExtent::Focus {
            focused
        } else {
            all
        };
        let mut add = |json: &str| {
            // The others are still read.
            if let Err(cause) = objects.add(kind, json) {
                objects
                    .missing
                    .insert(part, unreadable_item(collection, cause));
            }
            Ok(())
        };
        match self.cluster.each(collection, first, &mut add).await {
            Err(error) if error.is_forbidden() && extent == ReadExtent::AllIfPermitted => {
                self.cluster.each(collection, focused, &mut add).await
            }
            result => result,
        }
    }

    async fn add_pods(
        &self,
        snapshot: &mut ClusterSnapshot,
        mut visit: impl FnMut(PodRef<'_>, &str),
    ) -> Result<Vec<Unread>, ClusterError> {
        let mut unseen = None;
        if !pods::may_list_all(self.cluster).await? {
            unseen = Some("you may not list the pods of all namespaces".to_owned());
        }
        let only = if unseen.is_some() { self.focus } else { None };
        let namespaces: Vec<String> = snapshot.objects.namespaces.keys().cloned().collect();
        let mut namespaces: Vec<&str> = namespaces.iter().map(String::as_str).collect();
        namespaces.sort_unstable();
        let mut unreadable = Vec::new();
        let walked = pods::walk(self.cluster, only, &namespaces, |pod, json| {
            let metadata = pod.metadata;
            let mut rules = None;
            if self.focus.is_none_or(|focus| metadata.namespace == focus) {
                visit(pod, json);
                rules = self.rules.ok();
            }
            match PodInfo::parse(json, &snapshot.objects.workloads, rules) {
                Ok(Some(pod_info)) => snapshot.add_pod(pod_info),
                Ok(None) => {}
                Err(cause) => unreadable.push(Unread::Pod {
                    name: metadata.name.to_string().into(),
                    namespace: metadata.namespace.to_string().into(),
                    node: pod.spec.node_name.to_string(),
                    cause,
                }),
            }
        })
        .await;
        let walked = walked.map(|mut unread| {
            unread.append(&mut unreadable);
            unread
        });
        for unread in walked.iter().flatten() {
            match unread {
                Unread::Pod { node, .. } => snapshot.add_unreadable_pod(node, unread.to_string()),
                Unread::Namespace(_) => {
                    unseen.get_or_insert_with(|| unread.to_string());
                }
            }
        }
        if let Some(cause) = unseen {
            snapshot.objects.missing.insert(ObjectKind::Pods, cause);
        }
        snapshot.let_leave(Timestamp::now());
        snapshot.find_webhooks(
            self.rules
                .ok()
                .and_then(|rules| rules.configuration.as_ref()),
        );
        if let Ok(rules) = self.rules
            && snapshot.berth_replicas().is_empty()
        {
            snapshot.check_berth(webhook_probe::answers(self.cluster, rules, self.focus).await);
        }

        let mut unread = walked?;
        unread.retain(|unread| self.focus.is_none_or(|focus| unread.is_in(focus)));
        Ok(unread)
    }
}

/// Why the model must do without `collection`. A fault that may pass is an error instead.
pub(super) fn gap(error: ClusterError, collection: Collection) -> Result<String, ClusterError> {
    let plural = collection.plural;
    match error {
        ClusterError::Decode(cause) => Ok(unreadable_item(collection, cause)),
        error if error.is_forbidden() => Ok(format!("you may not list {plural}")),
        error => Err(error),
    }
}

pub(super) fn unreadable_item(collection: Collection, cause: impl std::fmt::Display) -> String {
    format!("one of the {} can't be read: {cause}", collection.plural)
}
