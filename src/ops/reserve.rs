//! Keeps the admission policies of the reserved pools, and says how each pool stands.

use std::collections::BTreeMap;

use kube::api::DeleteParams;
use serde_json::Value;

use super::{conditions, rules, status};
use crate::cluster::collection::{
    ADMISSION_BINDINGS, ADMISSION_POLICIES, CLUSTER_ROLES, Collection,
};
use crate::cluster::stored::Stored;
use crate::cluster::{Cluster, ClusterError, Query, from_json, read};
use crate::domain::drift::Pick;
use crate::domain::health::{Duty, reserved};
use crate::domain::model::Node;
use crate::domain::policy::{Kind, Mode, Pool, PoolStatus};
use crate::domain::reserve::{AdmissionPolicy, Exclusions, ReservationRecord};
use crate::domain::wording::listed;

const FIELD_MANAGER: &str = "berth-controller";

/// By pool, the workloads that its reservation stands against; or why they can't be told.
pub type Stranded = Result<BTreeMap<String, Vec<String>>, String>;

pub async fn stranded(cluster: &Cluster) -> Stranded {
    let unread = |error: &dyn std::error::Error| error.to_string();
    let set = read::resources(cluster)
        .await
        .map_err(|error| unread(&error))?
        .set;
    let install = read::installs(cluster)
        .await
        .map_err(|error| unread(&error))?
        .pop();
    let rules = rules::read(cluster, set, install, None)
        .await
        .map_err(|error| unread(&error))?;
    let report = status::report(cluster, Ok(&rules), None, &Pick::default())
        .await
        .map_err(|error| unread(&error))?;
    if let Some(error) = report.errors.first() {
        return Err(error.clone());
    }
    let mut by_pool: BTreeMap<String, Vec<String>> = BTreeMap::new();
    for row in &report.workloads {
        for bar in &row.bars {
            by_pool
                .entry(bar.pool.clone())
                .or_default()
                .push(row.title());
        }
    }
    Ok(by_pool)
}

/// The reservations that the API server has bound, whichever install made them.
pub async fn in_force(cluster: &Cluster) -> Result<Vec<ReservationRecord>, ClusterError> {
    let ours = Query {
        labels: "app.kubernetes.io/name=berth",
        ..Query::default()
    };
    let policies: Vec<Value> = cluster.list(ADMISSION_POLICIES, ours, from_json).await?;
    let bindings: Vec<Value> = cluster.list(ADMISSION_BINDINGS, ours, from_json).await?;
    let is_bound = |policy: &&Value| {
        bindings
            .iter()
            .any(|binding| binding["spec"]["policyName"] == policy["metadata"]["name"])
    };
    Ok(policies
        .iter()
        .filter(is_bound)
        .filter_map(ReservationRecord::of)
        .collect())
}

/// What one mode's policy was and is meant to be, and whether it now is.
struct Written {
    mode: Mode,
    old: Option<ReservationRecord>,
    new: ReservationRecord,
    /// Whether anything had to change.
    result: Result<bool, ClusterError>,
}

pub struct Kept {
    pools: Vec<Stored>,
    nodes: Vec<Node>,
    modes: Vec<Written>,
}

impl Kept {
    /// `role` names the ClusterRole that owns the policies, so that they go with it.
    pub async fn keep(cluster: &Cluster, role: &str) -> Result<Self, ClusterError> {
        let install = read::installs(cluster).await?.pop();
        let mut kept = Self {
            nodes: read::nodes(cluster, "").await?,
            pools: read::stored(cluster, Kind::Pool).await?,
            modes: Vec::new(),
        };
        // Enforce comes first, so that a pool which moves up from Audit is never left with neither.
        for mode in [Mode::Enforce, Mode::Audit] {
            let stored = find(
                cluster,
                ADMISSION_POLICIES,
                &AdmissionPolicy::name(role, mode),
            )
            .await;
            let old = stored.as_ref().ok().and_then(ReservationRecord::of);
            let exclusions = match (&install, &old) {
                (Some(install), _) => Exclusions::of(Some(install)),
                (None, Some(old)) => old.exclusions.clone(),
                (None, None) => Exclusions::named(&["kube-system", cluster.default_namespace()]),
            };
            let new = kept.record(mode, exclusions, old.as_ref());
            let result = match stored {
                Ok(stored) => write(cluster, role, mode, &new, &kept.nodes, &stored).await,
                Err(error) => Err(error),
            };
            kept.modes.push(Written {
                mode,
                old,
                new,
                result,
            });
        }
        Ok(kept)
    }

    fn record(
        &self,
        mode: Mode,
        exclusions: Exclusions,
        old: Option<&ReservationRecord>,
    ) -> ReservationRecord {
        let mut record = ReservationRecord::new(exclusions);
        for item in &self.pools {
            let spec = match item.pool() {
                Some(pool) => Some(&pool.spec).filter(|_| pool.reservation_mode() == Some(mode)),
                None => old.and_then(|old| old.pools.get(&item.name)),
            };
            if let Some(spec) = spec {
                record.add(&item.name, spec);
            }
        }
        record
    }

    pub fn has_written(&self) -> bool {
        self.modes
            .iter()
            .any(|written| matches!(written.result, Ok(true)))
    }

    pub fn failure(&self) -> Option<&ClusterError> {
        self.modes
            .iter()
            .find_map(|written| written.result.as_ref().err())
    }

    /// What the stranded workloads depend on, besides the workloads themselves.
    pub fn records(&self) -> Vec<ReservationRecord> {
        self.modes
            .iter()
            .map(|written| written.new.clone())
            .collect()
    }

    /// Writes each pool's condition, and gives the pools whose condition changed.
    pub async fn report(
        &self,
        cluster: &Cluster,
        stranded: &Stranded,
    ) -> Result<Vec<(&Stored, PoolStatus)>, ClusterError> {
        let mut changed = Vec::new();
        for item in &self.pools {
            let wanted = self.status(item, stranded);
            if conditions::write(cluster, item, Duty::Reserve, wanted.clone()).await? {
                changed.push((item, wanted));
            }
        }
        Ok(changed)
    }

    fn status(&self, item: &Stored, stranded: &Stranded) -> PoolStatus {
        let name = &item.name;
        let mut modes = self.modes.iter();
        let was_there = |written: &Written| {
            written
                .old
                .as_ref()
                .is_some_and(|old| old.pools.contains_key(name))
        };
        let is_there = |written: &Written| written.new.pools.contains_key(name);
        if let Some(error) = modes.find_map(|written| {
            written
                .result
                .as_ref()
                .err()
                .filter(|_| was_there(written) || is_there(written))
        }) {
            let reason = if error.is_forbidden() {
                "NotPermitted"
            } else {
                "Rejected"
            };
            return reserved::not_written(
                reason,
                &error.to_string(),
                self.modes.iter().any(was_there),
            );
        }
        let Some(written) = self.modes.iter().find(|written| is_there(written)) else {
            return PoolStatus::default();
        };
        let remarks = match item.pool() {
            Some(pool) => self.remarks(pool, stranded),
            None => vec!["the pool is invalid, so this is its last valid rule".into()],
        };
        reserved::written(written.mode, &remarks)
    }

    fn remarks(&self, pool: &Pool, stranded: &Stranded) -> Vec<String> {
        let mut remarks = Vec::new();
        match stranded.as_ref().map(|by_pool| by_pool.get(&pool.name)) {
            Ok(None) => {}
            Ok(Some(titles)) => remarks.push(format!("{}: {}", reserved::STRANDED, listed(titles))),
            Err(cause) => remarks.push(format!("which workloads that affects is unknown: {cause}")),
        }
        remarks.extend(reserved::gaps(
            pool,
            self.pools.iter().filter_map(Stored::pool),
            &self.nodes,
        ));
        remarks
    }
}

/// Null if it doesn't exist.
async fn find(
    cluster: &Cluster,
    collection: Collection,
    name: &str,
) -> Result<Value, ClusterError> {
    match cluster.untyped(collection, "").get(name).await {
        Ok(found) => found.value(),
        Err(error) if error.is_not_found() => Ok(Value::Null),
        Err(error) => Err(error),
    }
}

async fn write(
    cluster: &Cluster,
    role: &str,
    mode: Mode,
    record: &ReservationRecord,
    nodes: &[Node],
    policy: &Value,
) -> Result<bool, ClusterError> {
    let name = AdmissionPolicy::name(role, mode);
    let binding = find(cluster, ADMISSION_BINDINGS, &name).await?;
    let mut has_changed = false;
    if record.pools.is_empty() {
        for (collection, stored) in [(ADMISSION_BINDINGS, &binding), (ADMISSION_POLICIES, policy)] {
            if !stored.is_null() {
                cluster
                    .untyped(collection, "")
                    .delete(&name, &DeleteParams::default())
                    .await?;
                has_changed = true;
            }
        }
        return Ok(has_changed);
    }
    let owner = find(cluster, CLUSTER_ROLES, role).await?;
    let wanted =
        AdmissionPolicy::compile(record, mode, nodes, role, owner["metadata"]["uid"].as_str());
    for (collection, stored, wanted) in [
        (ADMISSION_POLICIES, policy, &wanted.policy),
        (ADMISSION_BINDINGS, &binding, &wanted.binding),
    ] {
        if !AdmissionPolicy::is_current(stored, wanted) {
            cluster
                .untyped(collection, "")
                .impose(&name, FIELD_MANAGER, wanted)
                .await?;
            has_changed = true;
        }
    }
    Ok(has_changed)
}
