//! Builds the model of where pods can go from the cache, with no call to the API server. Only the
//! pods that a change bears on are worked out again.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::Arc;
use std::time::Duration;

use berth_admission::decide::{NodeFacts, Rules};
use berth_admission::model::{Labels, Node};
use berth_admission::policy::Kind;
use berth_admission::webhook_configuration::WebhookConfiguration;
use berth_scheduler::{
    ClusterObject, ClusterObjects, ClusterSnapshot, PodInfo, PrunedPod, SnapshotBuilder, Workloads,
};
use jiff::Timestamp;
use parking_lot::Mutex;

use super::cache::ClusterCache;
use super::read::note_gap;
use crate::cluster::changes::Changes;
use crate::cluster::kind_cache::Parsed;
use crate::cluster::store::Objects;
use crate::cluster::{Cluster, ClusterError, berth_resources};

/// The cluster's rules, or why they can't be read.
pub type RulesOrCause = Result<Rules, String>;

/// All that the rules are made from, but for the namespaces.
#[derive(PartialEq)]
pub struct RulesVersion {
    /// Each policy's and pool's uid and generation.
    resources: Vec<(String, i64)>,
    configuration: Option<WebhookConfiguration>,
    failure: Option<String>,
}

struct ParsedPod {
    source: Arc<Parsed<PrunedPod>>,
    /// None if it has ended.
    pod_info: Parsed<Option<PodInfo>>,
}

/// The pods of the last model, and what they were worked out from.
#[derive(Default)]
struct PodCache {
    version: Option<RulesVersion>,
    nodes: NodeFacts,
    namespaces: HashMap<String, Labels>,
    controllers: Workloads,
    pods: HashMap<Arc<str>, ParsedPod>,
}

pub struct CachedSnapshot {
    pub cache: ClusterCache,
    memo: Arc<Mutex<PodCache>>,
}

impl CachedSnapshot {
    pub fn new(cache: ClusterCache) -> Self {
        Self {
            cache,
            memo: Arc::default(),
        }
    }

    /// For a command, which has no metrics and ends by itself.
    pub fn of_command(cluster: &Cluster) -> Self {
        Self::new(ClusterCache::new(
            cluster,
            Arc::default(),
            Default::default(),
        ))
    }

    /// As it is now, for parts of it to be read afresh.
    pub fn copy(&self) -> Self {
        Self {
            cache: self.cache.copy(),
            memo: self.memo.clone(),
        }
    }

    pub fn cluster(&self) -> &Cluster {
        &self.cache.cluster
    }

    /// Of all that `rules` reads.
    pub fn rule_changes(&self) -> Changes {
        let cache = &self.cache;
        Changes::from_iter([
            cache.resources(Kind::Policy).changes(),
            cache.resources(Kind::Pool).changes(),
            cache.configurations().changes(),
            cache.namespaces().changes(),
        ])
    }

    /// Changes to anything that `snapshot` reads.
    pub fn changes(&self) -> Changes {
        let cache = &self.cache;
        let objects = cache.objects().map(|(_, store)| store.changes());
        let others = [
            self.rule_changes(),
            cache.nodes().changes(),
            cache.pods().changes(),
        ];
        objects.chain(others).collect()
    }

    /// By name. One that can't be read is left out.
    pub fn nodes(&self) -> Result<Vec<Node>, ClusterError> {
        let node_infos = self.cache.nodes().readable()?;
        Ok(node_infos
            .into_iter()
            .map(|node_info| node_info.node)
            .collect())
    }

    /// Where Berth is not installed, there are none. A fault that may pass is an error.
    pub fn rules(&self) -> Result<RulesOrCause, ClusterError> {
        Ok(self.versioned_rules()?.1)
    }

    pub fn versioned_rules(&self) -> Result<(RulesVersion, RulesOrCause), ClusterError> {
        let mut resources = Vec::new();
        let rules = match self.read_rules(&mut resources) {
            Ok(rules) => rules,
            Err(error) if error.is_not_found() => Ok(Rules::default()),
            Err(error) if error.is_forbidden() => Err(error.to_string()),
            Err(error) => return Err(error),
        };
        let rules = rules.map_err(|cause| format!("Berth's policies can't be read: {cause}"));
        let version = RulesVersion {
            resources,
            configuration: rules
                .as_ref()
                .ok()
                .and_then(|rules| rules.configuration.clone()),
            failure: rules.as_ref().err().cloned(),
        };
        Ok((version, rules))
    }

    fn read_rules(
        &self,
        generations: &mut Vec<(String, i64)>,
    ) -> Result<RulesOrCause, ClusterError> {
        let mut resources = self.cache.resources(Kind::Policy).sorted()?;
        resources.extend(self.cache.resources(Kind::Pool).sorted()?);
        generations.extend(
            resources
                .iter()
                .map(|item| (item.uid.clone(), item.generation)),
        );
        let mut configurations = self.cache.readable_configurations()?.into_iter();
        let Some(configuration) =
            configurations.rfind(|configuration| configuration.pods_entry().is_some())
        else {
            return Ok(Ok(Rules::default()));
        };
        let mut namespaces = BTreeMap::new();
        for item in self.cache.namespaces().current()?.values() {
            if let Ok(ClusterObject::Namespace { name, labels, .. }) = item.as_ref() {
                namespaces.insert(name.clone(), labels.clone());
            }
        }
        let set = berth_resources::compile(resources.iter().map(AsRef::as_ref));
        let nodes = if set.has_spread() {
            NodeFacts::of(&set, &self.nodes()?)
        } else {
            NodeFacts::default()
        };
        let rules = configuration
            .cluster_default()
            .map(|cluster_default| Rules {
                set,
                nodes,
                configuration: Some(configuration),
                namespaces,
                cluster_default,
            });
        Ok(rules.map_err(|error| error.to_string()))
    }

    fn objects(&self) -> Result<ClusterObjects, ClusterError> {
        let mut objects = ClusterObjects::default();
        for (source, store) in self.cache.objects() {
            let items = match store.sorted() {
                Ok(items) => items,
                Err(error) => {
                    note_gap(&mut objects, source.part, source.collection, error)?;
                    continue;
                }
            };
            for item in items {
                match item.as_ref() {
                    Ok(item) => objects.insert(item.clone()),
                    Err(cause) => {
                        objects.note_unreadable(source.part, source.collection.plural, cause)
                    }
                }
            }
        }
        Ok(objects)
    }

    pub fn snapshot(
        &self,
        now: Timestamp,
    ) -> Result<(ClusterSnapshot, RulesOrCause), ClusterError> {
        let (version, rules) = self.versioned_rules()?;
        let objects = self.objects()?;
        let node_infos = self.cache.nodes().sorted()?;
        let cached = self.cache.pods().current()?;
        let mut in_order: Vec<_> = cached.iter().collect();
        in_order.sort_unstable_by_key(|(key, _)| *key);

        let mut memo = self.memo.lock();
        let nodes = rules
            .as_ref()
            .map(|rules| rules.nodes.clone())
            .unwrap_or_default();
        memo.keep_valid(version, nodes, &objects, &cached);
        let mut builder =
            SnapshotBuilder::new(node_infos.into_iter().map(Arc::unwrap_or_clone), objects);
        builder.reserve_pods(cached.len());
        let mut previous: Option<PodInfo> = None;
        for (key, source) in in_order {
            let pod = memo.pods.entry(key.clone()).or_insert_with(|| {
                let controllers = &builder.objects().workloads;
                ParsedPod::new(source, controllers, rules.as_ref().ok(), &mut previous)
            });
            match &pod.pod_info {
                Ok(pod) => builder.add_pod(pod.clone()),
                Err(cause) => {
                    let node = source.as_ref().as_ref().map_or("", |pod| &pod.node);
                    builder.add_unreadable_pod(node, format!("pod {key} can't be read: {cause}"));
                }
            }
        }
        let snapshot = builder.build(rules.as_ref().map_err(String::as_str), now);
        Ok((snapshot, rules))
    }
}

/// How long it is until `deadline`. With none, that is for ever.
pub fn time_until(deadline: Option<Timestamp>) -> Duration {
    deadline.map_or(Duration::MAX, |deadline| {
        Duration::try_from(deadline.duration_since(Timestamp::now())).unwrap_or_default()
    })
}

impl ParsedPod {
    /// `previous` is the last one made, with which it may share memory.
    fn new(
        source: &Arc<Parsed<PrunedPod>>,
        controllers: &Workloads,
        rules: Option<&Rules>,
        previous: &mut Option<PodInfo>,
    ) -> Self {
        let mut pod_info = match source.as_ref() {
            Ok(pod) => {
                PodInfo::parse(&pod.json, controllers, rules).map_err(|error| error.to_string())
            }
            Err(cause) => Err(cause.clone()),
        };
        if let Ok(Some(pod_info)) = &mut pod_info {
            if let Some(previous) = previous {
                pod_info.share_with(previous);
            }
            *previous = Some(pod_info.clone());
        }
        Self {
            source: source.clone(),
            pod_info,
        }
    }
}

impl PodCache {
    /// Keeps the pods that are unchanged, as are their rules, namespace and owner.
    fn keep_valid(
        &mut self,
        version: RulesVersion,
        nodes: NodeFacts,
        objects: &ClusterObjects,
        cached: &Objects<Parsed<PrunedPod>>,
    ) {
        let pods = &mut self.pods;
        pods.retain(|key, pod| {
            cached
                .get(key)
                .is_some_and(|now| Arc::ptr_eq(&pod.source, now))
        });
        if self.version.as_ref() != Some(&version) || self.nodes != nodes {
            pods.clear();
        }
        let (old, new) = (&self.controllers, &objects.workloads);
        let owners = old.keys().chain(new.keys());
        let changed: HashSet<_> = owners
            .filter(|name| old.get(name) != new.get(name))
            .collect();
        let (old, new) = (&self.namespaces, &objects.namespaces);
        let relabelled: HashSet<_> = new
            .keys()
            .filter(|name| old.get(*name) != new.get(*name))
            .collect();
        pods.retain(|_, pod| match &pod.pod_info {
            Ok(Some(pod)) => {
                !changed.contains(&*pod.workload)
                    && !relabelled.contains(&pod.requirements.namespace)
            }
            Ok(None) => true,
            Err(_) => false,
        });
        self.version = Some(version);
        self.nodes = nodes;
        self.namespaces.clone_from(&objects.namespaces);
        if !changed.is_empty() {
            self.controllers.clear();
            self.controllers.clone_from(&objects.workloads);
        }
    }
}
