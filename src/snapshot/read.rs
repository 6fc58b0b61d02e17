//! Reads a cluster into the model of where pods can go. What the user may not read is left out,
//! and the model is told.

use berth_admission::decide::Rules;
use berth_admission::model::pod::PodRef;
use berth_scheduler::{
    ClusterObjects, ClusterSnapshot, NodeInfo, ObjectKind, PodInfo, SnapshotBuilder,
};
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
        match self.read_with_pods(visit).await? {
            (_, Err(error)) if !error.is_forbidden() => Err(error),
            (snapshot, _) => Ok(snapshot),
        }
    }

    /// Hands `visit` each pod in focus with its JSON, and returns what it had to leave out of those.
    pub async fn read_visiting(
        &self,
        visit: impl FnMut(PodRef<'_>, &str),
    ) -> Result<(ClusterSnapshot, Vec<Unread>), ClusterError> {
        let (snapshot, unread) = self.read_with_pods(visit).await?;
        Ok((snapshot, unread?))
    }

    async fn read_with_pods(
        &self,
        visit: impl FnMut(PodRef<'_>, &str),
    ) -> Result<(ClusterSnapshot, Result<Vec<Unread>, ClusterError>), ClusterError> {
        let mut objects = ClusterObjects::default();
        for source in of::OBJECT_SOURCES {
            if let Err(error) = self.list(&mut objects, source).await {
                note_gap(&mut objects, source.part, source.collection, error)?;
            }
        }
        let parse = |json: &str| Ok(NodeInfo::parse(json).map_err(|cause| cause.to_string()));
        let mut nodes = Vec::new();
        match self.cluster.list(of::NODES, Query::default(), parse).await {
            Ok(listed) => nodes = listed,
            Err(error) => note_gap(&mut objects, ObjectKind::Nodes, of::NODES, error)?,
        }
        let mut builder = SnapshotBuilder::new(nodes, objects);
        let unread = self.add_pods(&mut builder, visit).await;
        let mut snapshot = builder.build(self.rules, Timestamp::now());
        if let Ok(rules) = self.rules
            && snapshot.berth_replicas().is_empty()
        {
            snapshot.check_berth(webhook_probe::answers(self.cluster, rules, self.focus).await);
        }
        Ok((snapshot, unread))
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
        let all = Query::default().labels(labels);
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
                objects.note_unreadable(part, collection.plural, cause);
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
        builder: &mut SnapshotBuilder,
        mut visit: impl FnMut(PodRef<'_>, &str),
    ) -> Result<Vec<Unread>, ClusterError> {
        let mut unseen = None;
        if !pods::may_list_all(self.cluster).await? {
            unseen = Some("you may not list the pods of all namespaces".to_owned());
        }
        let only = if unseen.is_some() { self.focus } else { None };
        let namespaces: Vec<String> = builder.objects().namespaces.keys().cloned().collect();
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
            match PodInfo::parse(json, &builder.objects().workloads, rules) {
                Ok(pod) => builder.add_pod(pod),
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
                Unread::Pod { node, .. } => builder.add_unreadable_pod(node, unread.to_string()),
                Unread::Namespace(_) => {
                    unseen.get_or_insert_with(|| unread.to_string());
                }
            }
        }
        if let Some(cause) = unseen {
            builder.objects().missing.insert(ObjectKind::Pods, cause);
        }
        let mut unread = walked?;
        unread.retain(|unread| self.focus.is_none_or(|focus| unread.is_in(focus)));
        Ok(unread)
    }
}

/// Notes that the model must do without `collection`. A fault that may pass is an error instead.
pub(super) fn note_gap(
    objects: &mut ClusterObjects,
    part: ObjectKind,
    collection: Collection,
    error: ClusterError,
) -> Result<(), ClusterError> {
    let plural = collection.plural;
    match error {
        ClusterError::Decode(cause) => objects.note_unreadable(part, plural, cause),
        error if error.is_forbidden() => {
            objects
                .missing
                .insert(part, format!("you may not list {plural}"));
        }
        error => return Err(error),
    }
    Ok(())
}
