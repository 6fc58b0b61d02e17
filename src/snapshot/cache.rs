//! One watch of each kind, for all in a process that need it. A watch starts at its first use, so
//! a process needs rights only for the kinds that it uses.

use std::sync::{Arc, OnceLock};

use berth_admission::model::daemon_set::DaemonSet;
use berth_admission::policy::Kind;
use berth_admission::webhook_configuration::WebhookConfiguration;
use berth_drain::DisruptionBudget;
use berth_scheduler::lease::{self, NodeLease};
use berth_scheduler::{ClusterObject, NodeInfo, PrunedPod};
use tokio_util::sync::CancellationToken;

use crate::cluster::Query;
use crate::cluster::berth_resources::Stored;
use crate::cluster::collection::{
    self as of, Collection, OBJECT_SOURCE_COUNT, OBJECT_SOURCES, ObjectSource,
};
use crate::cluster::kind_cache::{KindCache, Parsed, Source};
use crate::cluster::store::{Storable, Watcher};
use crate::cluster::{Cluster, ClusterError, from_json};
use crate::metrics::Metrics;

type Lazy<T> = OnceLock<KindCache<Parsed<T>>>;

#[derive(Default)]
struct Stores {
    pods: Lazy<PrunedPod>,
    nodes: Lazy<NodeInfo>,
    policies: OnceLock<KindCache<Stored>>,
    pools: OnceLock<KindCache<Stored>>,

    node_leases: OnceLock<KindCache<NodeLease>>,
    budgets: Lazy<DisruptionBudget>,
    daemon_sets: Lazy<DaemonSet>,

    objects: [Lazy<ClusterObject>; OBJECT_SOURCE_COUNT],
}

pub struct ClusterCache {
    pub cluster: Cluster,
    metrics: Arc<Metrics>,
    broken: CancellationToken,
    stores: Stores,
}

impl ClusterCache {
    /// `broken` is cancelled if a watch ends while it is wanted.
    pub fn new(cluster: &Cluster, metrics: Arc<Metrics>, broken: CancellationToken) -> Self {
        Self {
            cluster: cluster.clone(),
            metrics,
            broken,
            stores: Stores::default(),
        }
    }

    /// Of the kinds that the model and a drain read, for parts of them to be read afresh.
    pub fn copy(&self) -> Self {
        let stores = Stores {
            pods: self.pods().copy().into(),
            nodes: self.nodes().copy().into(),
            policies: self.resources(Kind::Policy).copy().into(),
            pools: self.resources(Kind::Pool).copy().into(),
            node_leases: OnceLock::new(),
            budgets: self.budgets().copy().into(),
            daemon_sets: self.daemon_sets().copy().into(),
            objects: std::array::from_fn(|index| self.object_store(index).copy().into()),
        };
        Self {
            stores,
            ..Self::new(&self.cluster, self.metrics.clone(), self.broken.clone())
        }
    }

    pub fn pods(&self) -> &KindCache<Parsed<PrunedPod>> {
        self.started(&self.stores.pods, of::PODS, |json| {
            Ok(PrunedPod::new(from_json(json)?))
        })
    }

    pub fn nodes(&self) -> &KindCache<Parsed<NodeInfo>> {
        self.started(&self.stores.nodes, of::NODES, NodeInfo::parse)
    }

    pub fn resources(&self, kind: Kind) -> &KindCache<Stored> {
        let store = match kind {
            Kind::Policy => &self.stores.policies,
            Kind::Pool => &self.stores.pools,
        };
        store.get_or_init(|| {
            self.watch::<_, false>(Collection::of(kind), Query::default(), Stored::parser(kind))
        })
    }

    /// Every MutatingWebhookConfiguration.
    pub fn configurations(&self) -> &KindCache<Parsed<ClusterObject>> {
        self.object_store(of::MUTATING_SOURCE)
    }

    /// Those of `configurations` that could be read.
    pub fn readable_configurations(&self) -> Result<Vec<WebhookConfiguration>, ClusterError> {
        let configuration = |object| match object {
            ClusterObject::Webhooks { configuration, .. } => Some(*configuration),
            _ => None,
        };
        Ok(self
            .configurations()
            .readable()?
            .into_iter()
            .filter_map(configuration)
            .collect())
    }

    pub fn node_leases(&self) -> &KindCache<NodeLease> {
        self.stores.node_leases.get_or_init(|| {
            let selection = Query::within(lease::NAMESPACE);
            self.watch::<_, true>(of::LEASES, selection, NodeLease::parse)
        })
    }

    pub fn budgets(&self) -> &KindCache<Parsed<DisruptionBudget>> {
        self.started(&self.stores.budgets, of::BUDGETS, from_json)
    }

    pub fn daemon_sets(&self) -> &KindCache<Parsed<DaemonSet>> {
        self.started(&self.stores.daemon_sets, of::DAEMON_SETS, DaemonSet::parse)
    }

    pub fn services(&self) -> &KindCache<Parsed<ClusterObject>> {
        self.object_store(of::SERVICES_SOURCE)
    }

    pub fn namespaces(&self) -> &KindCache<Parsed<ClusterObject>> {
        self.object_store(of::NAMESPACES_SOURCE)
    }

    pub fn objects(
        &self,
    ) -> impl Iterator<Item = (ObjectSource, &KindCache<Parsed<ClusterObject>>)> {
        (0..OBJECT_SOURCES.len()).map(|index| (OBJECT_SOURCES[index], self.object_store(index)))
    }

    /// A watch for one user alone, which ends when the store is dropped.
    pub fn metadata_of_one<T: Storable>(
        &self,
        collection: Collection,
        name: &str,
        parse: fn(&str) -> serde_json::Result<T>,
    ) -> KindCache<T> {
        let fields = format!("metadata.name={name}");
        let selection = Query::default().fields(&fields);
        self.watch::<T, true>(collection, selection, parse)
    }

    fn object_store(&self, index: usize) -> &KindCache<Parsed<ClusterObject>> {
        let source = OBJECT_SOURCES[index];
        let parse = move |json: &str| Ok(parsed(ClusterObject::parse(source.kind, json)));
        let selection = Query::default().labels(source.labels);
        self.stores.objects[index]
            .get_or_init(|| self.watch::<_, false>(source.collection, selection, parse))
    }

    fn started<'c, T: Storable>(
        &self,
        store: &'c Lazy<T>,
        collection: Collection,
        parse: fn(&str) -> serde_json::Result<T>,
    ) -> &'c KindCache<Parsed<T>> {
        let parse = move |json: &str| Ok(parsed(parse(json)));
        store.get_or_init(|| self.watch::<_, false>(collection, Query::default(), parse))
    }

    fn watch<T: Storable, const METADATA_ONLY: bool>(
        &self,
        collection: Collection,
        selection: Query<'_>,
        parse: impl Fn(&str) -> serde_json::Result<T> + Send + Sync + 'static,
    ) -> KindCache<T> {
        let watcher = Watcher {
            cluster: &self.cluster,
            metrics: &self.metrics,
            broken: &self.broken,
        };
        let source = Source {
            collection,
            labels: selection.labels.into(),
            parse: Arc::new(parse),
        };
        let watch = watcher.spawn::<T, METADATA_ONLY>(collection, selection, source.parse.clone());
        KindCache::new(watch, source)
    }
}

fn parsed<T>(result: serde_json::Result<T>) -> Parsed<T> {
    result.map_err(|error| error.to_string())
}
