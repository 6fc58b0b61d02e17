//! Keeps the admission policies of the reserved pools, and says how each pool stands.

use std::collections::BTreeMap;

use berth_admission::model::Node;
use berth_admission::policy::{Kind, Mode, Pool, PoolStatus};
use berth_admission::reserve::{AdmissionPolicy, Exclusions, ReservationRecord};
use berth_admission::wording::clipped;
use berth_diagnosis::drift::{self, WorkloadCollector};
use berth_diagnosis::health::{ConditionReason, ControllerCondition, reserved};
use jiff::Timestamp;
use kube::api::DeleteParams;
use serde_json::Value;

use super::write_conditions;
use crate::cluster::berth_resources::Stored;
use crate::cluster::collection::{
    ADMISSION_BINDINGS, ADMISSION_POLICIES, CLUSTER_ROLES, Collection,
};
use crate::cluster::{Cluster, ClusterError, Query, from_json, pods, read};
use crate::snapshot::cached::CachedSnapshot;

const FIELD_MANAGER: &str = "berth-controller";

/// By pool, the workloads that its reservation stands against; or why they can't be told.
pub type Stranded = Result<BTreeMap<String, Vec<String>>, String>;

pub async fn stranded(model: &CachedSnapshot) -> Stranded {
    model.changes().listed().await;
    let (mut snapshot, rules) = model
        .snapshot(Timestamp::now())
        .map_err(|error| error.to_string())?;
    let rules = rules?;
    let mut collector = WorkloadCollector::new(&rules);
    let cached = model
        .cache
        .pods()
        .current()
        .map_err(|error| error.to_string())?;
    for pod in cached.values().flat_map(|pod| pod.as_ref()) {
        // One that can't be read says nothing about the others.
        let _ = pods::view(&pod.json, |pod| collector.add(pod));
    }
    drift::add_predictions(&mut collector, &mut snapshot);
    let mut by_pool: BTreeMap<String, Vec<String>> = BTreeMap::new();
    for row in collector.rows() {
        for violation in &row.violations {
            by_pool
                .entry(violation.pool.clone())
                .or_default()
                .push(row.title());
        }
    }
    Ok(by_pool)
}

/// The reservations that the API server has bound, whichever install made them.
pub async fn in_force(cluster: &Cluster) -> Result<Vec<ReservationRecord>, ClusterError> {
    let ours = Query::default().labels("app.kubernetes.io/name=berth");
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

/// One mode's policy, after the try to write it.
struct Written {
    mode: Mode,
    /// What is in force.
    new: ReservationRecord,
    has_changed: bool,
    /// By pool, why its rule could not be written or removed.
    errors: BTreeMap<String, ClusterError>,
    /// Why the policy could not be written at all.
    failure: Option<ClusterError>,
}

pub struct Kept<'n> {
    pools: Vec<Stored>,
    nodes: &'n [Node],
    modes: Vec<Written>,
}

impl<'n> Kept<'n> {
    /// `role` names the ClusterRole that owns the policies, so that they go with it.
    pub async fn keep(
        cluster: &Cluster,
        role: &str,
        nodes: &'n [Node],
    ) -> Result<Self, ClusterError> {
        let configuration = read::configurations(cluster).await?.pop();
        let mut kept = Self {
            nodes,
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
            let exclusions = match (&configuration, &old) {
                (Some(configuration), _) => Exclusions::of(Some(configuration)),
                (None, Some(old)) => old.exclusions.clone(),
                (None, None) => Exclusions::named(&["kube-system", cluster.default_namespace()]),
            };
            let wanted = kept.record(mode, exclusions, old.as_ref());
            let mut written = Written {
                mode,
                new: old.unwrap_or_else(|| ReservationRecord::new(wanted.exclusions.clone())),
                has_changed: false,
                errors: BTreeMap::new(),
                failure: None,
            };
            let result = match stored {
                Ok(_) => {
                    written
                        .write_what_is_accepted(cluster, role, &wanted, nodes)
                        .await
                }
                Err(error) => Err(error),
            };
            if let Err(error) = result {
                let names = wanted.pools.keys().chain(written.new.pools.keys());
                written.errors = names.map(|name| (name.clone(), error.clone())).collect();
                written.failure = Some(error);
            }
            kept.modes.push(written);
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
            let old_spec = old.and_then(|old| old.pools.get(&item.name));
            let spec = match item.pool() {
                Some(pool) if pool.reservation_mode() == Some(mode) => Some(&pool.spec),
                // It keeps this mode's rule until the other's is in force.
                Some(pool)
                    if pool.reservation_mode().is_some() && self.error_of(&item.name).is_some() =>
                {
                    old_spec
                }
                Some(_) => None,
                None => old_spec,
            };
            if let Some(spec) = spec {
                record.add(&item.name, spec);
            }
        }
        record
    }

    fn error_of(&self, pool: &str) -> Option<&ClusterError> {
        self.modes
            .iter()
            .find_map(|written| written.errors.get(pool))
    }

    pub fn has_written(&self) -> bool {
        self.modes.iter().any(|written| written.has_changed)
    }

    pub fn errors(&self) -> Vec<String> {
        let mut errors = Vec::new();
        for written in &self.modes {
            match &written.failure {
                Some(error) => errors.push(format!("the policy for {:?}: {error}", written.mode)),
                None => errors.extend(
                    written
                        .errors
                        .iter()
                        .map(|(pool, error)| format!("pool {pool}: {error}")),
                ),
            }
        }
        errors
            .iter()
            .map(|error| clipped(error, 1000).into())
            .collect()
    }

    /// What the refused workloads depend on, besides the workloads themselves.
    pub fn records(&self) -> Vec<ReservationRecord> {
        self.modes
            .iter()
            .map(|written| written.new.clone())
            .collect()
    }

    /// Writes each pool's condition. Gives the pools whose condition changed, or could not be written.
    pub async fn report(
        &self,
        cluster: &Cluster,
        stranded: &Stranded,
    ) -> Vec<(&Stored, Result<PoolStatus, ClusterError>)> {
        let mut changed = Vec::new();
        for item in &self.pools {
            let wanted = self.status(item, stranded);
            match write_conditions::write(
                cluster,
                item,
                ControllerCondition::Reserve,
                wanted.clone(),
            )
            .await
            {
                Ok(false) => {}
                Ok(true) => changed.push((item, Ok(wanted))),
                Err(error) => changed.push((item, Err(error))),
            }
        }
        changed
    }

    fn status(&self, item: &Stored, stranded: &Stranded) -> PoolStatus {
        let name = &item.name;
        let is_there = |written: &Written| written.new.pools.contains_key(name);
        if let Some(error) = self.error_of(name) {
            let reason = if error.is_forbidden() {
                ConditionReason::NotPermitted
            } else {
                ConditionReason::Rejected
            };
            return reserved::not_written(
                reason,
                &error.to_string(),
                self.modes.iter().any(is_there),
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
            Ok(Some(titles)) => remarks.push(reserved::stranded_remark(titles)),
            Err(cause) => remarks.push(format!("which workloads that affects is unknown: {cause}")),
        }
        remarks.extend(reserved::gaps(
            pool,
            self.pools.iter().filter_map(Stored::pool),
            self.nodes,
        ));
        remarks
    }
}

impl Written {
    /// If the API server rejects `wanted`, each pool that has changed is tried alone, and only those
    /// that it rejects keep their old rules.
    async fn write_what_is_accepted(
        &mut self,
        cluster: &Cluster,
        role: &str,
        wanted: &ReservationRecord,
        nodes: &[Node],
    ) -> Result<(), ClusterError> {
        match self.write(cluster, role, wanted.clone(), nodes).await {
            Err(error) if error.is_rejection() => {}
            result => return result,
        }
        let mut base = self.new.clone();
        base.exclusions = wanted.exclusions.clone();
        base.pools.retain(|name, _| wanted.pools.contains_key(name));
        self.write(cluster, role, base, nodes).await?;
        for (name, spec) in &wanted.pools {
            let mut record = self.new.clone();
            if record.pools.insert(name.clone(), spec.clone()).as_ref() == Some(spec) {
                continue;
            }
            if let Err(error) = self.write(cluster, role, record, nodes).await {
                self.errors.insert(name.clone(), error);
            }
        }
        Ok(())
    }

    async fn write(
        &mut self,
        cluster: &Cluster,
        role: &str,
        record: ReservationRecord,
        nodes: &[Node],
    ) -> Result<(), ClusterError> {
        self.has_changed |= write_policy(cluster, role, self.mode, &record, nodes).await?;
        self.new = record;
        Ok(())
    }
}

/// Null if it doesn't exist.
async fn find(
    cluster: &Cluster,
    collection: Collection,
    name: &str,
) -> Result<Value, ClusterError> {
    let found = cluster.untyped(collection, "").find(name).await?;
    found.map_or(Ok(Value::Null), |found| found.value())
}

/// Says whether anything had to change.
async fn write_policy(
    cluster: &Cluster,
    role: &str,
    mode: Mode,
    record: &ReservationRecord,
    nodes: &[Node],
) -> Result<bool, ClusterError> {
    let name = AdmissionPolicy::name(role, mode);
    let policy = &find(cluster, ADMISSION_POLICIES, &name).await?;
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
                .force_apply(&name, FIELD_MANAGER, wanted)
                .await?;
            has_changed = true;
        }
    }
    Ok(has_changed)
}
