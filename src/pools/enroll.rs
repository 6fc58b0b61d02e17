//! Gives a pool's nodes the taints that were deferred, evicting first.

use std::collections::BTreeMap;
use std::time::Duration;

use anyhow::ensure;
use berth_admission::enroll::{self, EnrollmentPlan, EnrollmentTime, ShutOut};
use berth_admission::model::node::NodeView;
use berth_admission::model::pod::PodRef;
use berth_admission::model::{Node, Taint, Wait, taint};
use berth_admission::policy::{PolicySet, Pool};
use berth_drain::{DrainPod, EvictionOptions, cordon};
use futures::{StreamExt, TryStreamExt};
use serde::Serialize;
use tokio::time::Instant;

use crate::cluster::nodes::{self, FreshNode};
use crate::cluster::{Cluster, ClusterError, pods, read};
use crate::drain::engine::{
    CommandDrain, DrainOutcome, DrainPlan, DryRuns, EvictionEvent, PodScope,
};
use crate::pools::find_pool::find_pool;
use crate::runner::control::{Control, RunError};
use crate::snapshot::cached::CachedSnapshot;

/// For the scheduler to hear of a cordon, and to finish a binding that it had begun.
const BINDING_TIME: Duration = Duration::from_secs(1);

/// What one node is to be given.
#[derive(Serialize)]
pub struct NodeEdits {
    pub labels: Vec<String>,
    pub taints: Vec<Taint>,
    pub conflicts: Vec<String>,
}

impl From<EnrollmentPlan> for NodeEdits {
    fn from(plan: EnrollmentPlan) -> Self {
        let mut labels = Vec::new();
        for edit in plan.labels {
            if let Some(value) = edit.value {
                labels.push(format!("{}={value}", edit.key));
            }
        }
        let conflicts = plan
            .conflicts
            .into_iter()
            .map(|conflict| conflict.why)
            .collect();
        Self {
            labels,
            taints: plan.add,
            conflicts,
        }
    }
}

pub struct Enroll<'s> {
    /// By node.
    pub edits: BTreeMap<String, NodeEdits>,
    pub drain: DrainPlan,
    pub shut_out: Vec<ShutOut>,
    set: &'s PolicySet,
    pool: &'s Pool,
    members: Vec<Node>,
    model: CachedSnapshot,
    options: EvictionOptions,
    dry_runs: DryRuns,
    made: Instant,
    /// False if the pool is from a file.
    is_stored: bool,
}

pub struct Enrolled {
    /// How many got all their taints.
    pub nodes: usize,
    pub pods: DrainOutcome,
}

impl<'s> Enroll<'s> {
    pub async fn plan(
        cluster: &Cluster,
        set: &'s PolicySet,
        name: &str,
        options: EvictionOptions,
        is_stored: bool,
    ) -> anyhow::Result<Self> {
        let pool = find_pool(set, name)?;
        ensure!(
            pool.spec.enroll.is_some(),
            "the pool {name} has no `enroll`, so Berth never writes to its nodes"
        );
        let mut plan = Self {
            edits: BTreeMap::new(),
            drain: DrainPlan::default(),
            model: CachedSnapshot::of_command(cluster),
            shut_out: Vec::new(),
            set,
            pool,
            members: Vec::new(),
            options,
            dry_runs: DryRuns::default(),
            made: Instant::now(),
            is_stored,
        };
        let moment = EnrollmentTime::Request {
            pool: name,
            evicted: true,
        };
        for node in read::nodes(cluster, "").await? {
            if enroll::enrolls(pool, &node) {
                plan.edits
                    .insert(node.name.clone(), enroll::plan(&node, set, moment).into());
                plan.members.push(node);
            }
        }
        ensure!(
            !plan.members.is_empty(),
            "no node matches the `enroll` of the pool {name}"
        );
        plan.shut_out = plan.find_shut_out(cluster).await?;
        let must_leave = |pod: &DrainPod| plan.must_leave(pod);
        let prepare = |node: &mut Node| plan.prepare(node);
        let scope = PodScope {
            must_leave: &must_leave,
            prepare: &prepare,
        };
        plan.drain = plan.engine(scope).plan().await?;
        plan.made = Instant::now();
        plan.drain.pods.stay.clear();
        Ok(plan)
    }

    async fn find_shut_out(&self, cluster: &Cluster) -> Result<Vec<ShutOut>, ClusterError> {
        let daemon_sets = read::daemon_sets(cluster).await?;
        let is_new = |node: &Node, taint: &Taint| self.added_to(&node.name).contains(taint);
        let mut found = enroll::shut_out(
            self.pool,
            &Vec::from_iter(&self.members),
            &daemon_sets,
            is_new,
        );
        let of_pod = |pod: PodRef<'_>| ShutOut::of_pod(pod, self.added_to(&pod.spec.node_name));
        for shut_out in pods::on_nodes(cluster, &self.members, &of_pod).await? {
            if found
                .iter()
                .all(|known| known.daemon_set != shut_out.daemon_set)
            {
                found.push(shut_out);
            }
        }
        Ok(found)
    }

    pub fn has_conflicts(&self) -> bool {
        self.edits.values().any(|edits| !edits.conflicts.is_empty())
    }

    /// A cordon that an interrupted run left is work too.
    pub fn has_work(&self) -> bool {
        let is_written_to =
            |edits: &NodeEdits| !edits.labels.is_empty() || !edits.taints.is_empty();
        let has_our_cordon = |node| cordon::cordoned_by(node) == Some(cordon::BY_ENROLL);
        self.edits.values().any(is_written_to) || self.members.iter().any(has_our_cordon)
    }

    #[tracing::instrument(name = "enroll", skip_all, fields(pool = self.pool.name))]
    pub async fn run(
        self,
        cluster: &Cluster,
        control: &Control<'_, EvictionEvent>,
    ) -> Result<Enrolled, RunError> {
        let must_leave = |pod: &DrainPod| self.must_leave(pod);
        let prepare = |node: &mut Node| self.prepare(node);
        let engine = self.engine(PodScope {
            must_leave: &must_leave,
            prepare: &prepare,
        });
        let begin = async {
            let mut plan = None;
            if CommandDrain::is_outdated(self.made) {
                plan = Some(engine.plan_again(&self.drain).await?);
            }
            self.check_no_more_are_shut_out(cluster).await?;
            self.write(cluster, &self.members, false).await?;
            Ok::<_, RunError>(plan)
        };
        let plan = control.unless_cancelled(begin).await?;
        let plan = plan.as_ref().unwrap_or(&self.drain);
        let outcome = self.evict_and_taint(engine, plan, control).await;
        if !control.is_cancelled() {
            let uncordon =
                |view: &NodeView<'_>| cordon::uncordon(view, |by| by == Some(cordon::BY_ENROLL));
            nodes::edit_all(cluster, &self.members, &uncordon).await?;
        }
        outcome
    }

    async fn evict_and_taint(
        &self,
        engine: CommandDrain<'_>,
        plan: &DrainPlan,
        control: &Control<'_, EvictionEvent>,
    ) -> Result<Enrolled, RunError> {
        let cluster = self.model.cluster();
        let cordon = |view: &NodeView<'_>| cordon::cordon(view, cordon::BY_ENROLL);
        let mut closing = self.members.clone();
        closing.retain(|node| self.added_to(&node.name).iter().any(Taint::evicts));
        // A cordon also keeps off the pool's own pods, so it comes this early only where no taint does
        // the job, or where an operator must see it to move its budget.
        if plan.pods.evict.iter().any(|pod| self.could_return(pod))
            || !plan.pods.waits_for_budget.is_empty()
        {
            nodes::edit_all(cluster, &closing, &cordon).await?;
        }
        let mut pods = engine.run(control).await?;
        closing.retain(|node| pods.has_cleared(node));

        // No pod may be scheduled between the last read and the taint, which would evict it regardless of its PDB.
        if nodes::edit_all(cluster, &closing, &cordon).await? > 0 {
            tokio::time::sleep(BINDING_TIME).await;
        }
        let last = CommandDrain {
            nodes: &closing,
            ..engine
        };
        pods.add(last.run(control).await?);
        self.check_no_more_are_shut_out(cluster).await?;
        let mut clear = self.members.clone();
        clear.retain(|node| pods.has_cleared(node));
        self.write(cluster, &clear, true).await?;
        Ok(Enrolled {
            nodes: clear.len(),
            pods,
        })
    }

    async fn check_no_more_are_shut_out(&self, cluster: &Cluster) -> Result<(), RunError> {
        let is_new = |found: &ShutOut| {
            self.shut_out
                .iter()
                .all(|known| known.daemon_set != found.daemon_set)
        };
        match self.find_shut_out(cluster).await?.into_iter().find(is_new) {
            Some(found) => Err(RunError::Outdated(found.to_string())),
            None => Ok(()),
        }
    }

    fn engine<'a>(&'a self, scope: PodScope<'a>) -> CommandDrain<'a> {
        CommandDrain {
            model: &self.model,
            nodes: &self.members,
            options: &self.options,
            dry_runs: &self.dry_runs,
            scope,
        }
    }

    fn prepare(&self, node: &mut Node) {
        let moment = EnrollmentTime::Request {
            pool: &self.pool.name,
            evicted: true,
        };
        *node = enroll::plan(node, self.set, moment).applied_to(node);
        // Its own cordon is lifted at the end.
        if cordon::cordoned_by(node) == Some(cordon::BY_ENROLL) {
            node.cordoned = false;
            node.taints
                .retain(|taint| taint.key != taint::UNSCHEDULABLE);
        }
    }

    fn added_to(&self, node: &str) -> &[Taint] {
        self.edits.get(node).map_or(&[], |edits| &edits.taints)
    }

    /// A toleration with seconds only puts off the same eviction, with no regard for budgets.
    fn must_leave(&self, pod: &DrainPod) -> bool {
        let mut added = self.added_to(&pod.node).iter();
        !pod.finished && added.any(|taint| taint.evicts_after(&pod.tolerations) != Wait::Forever)
    }

    /// Whether no taint that is written before the evictions keeps the pod's replacement off.
    fn could_return(&self, pod: &DrainPod) -> bool {
        let mut early = self
            .pool
            .spec
            .taints
            .iter()
            .filter(|taint| taint.repels() && !taint.evicts());
        early.all(|taint| taint.tolerated_by(&pod.tolerations))
    }

    async fn write(
        &self,
        cluster: &Cluster,
        members: &[Node],
        evicted: bool,
    ) -> Result<(), RunError> {
        let writes: Vec<_> = members
            .iter()
            .map(|node| self.write_one(cluster, &node.name, evicted))
            .collect();
        futures::stream::iter(writes)
            .buffer_unordered(nodes::CONCURRENT_WRITES)
            .try_collect()
            .await
    }

    /// The pool is read after the node, so it is no older than what the node has seen.
    async fn write_one(
        &self,
        cluster: &Cluster,
        name: &str,
        evicted: bool,
    ) -> Result<(), RunError> {
        let moment = EnrollmentTime::Request {
            pool: &self.pool.name,
            evicted,
        };
        let edits = |view: &NodeView<'_>| {
            let mut enrollment = enroll::plan(&Node::from(view), self.set, moment);
            // No pod was weighed against a taint that the node has lost since the plan.
            enrollment
                .add
                .retain(|taint| !taint.evicts() || self.added_to(name).contains(taint));
            enrollment.patch(view)
        };
        let mut tries = 1;
        loop {
            let node = match FreshNode::read(cluster, name).await {
                Err(error) if error.is_not_found() => return Ok(()),
                result => result?,
            };
            if self.is_stored
                && read::pools(cluster).await?.pool(&self.pool.name) != Some(self.pool)
            {
                return Err(RunError::Outdated(format!(
                    "the pool {} was edited",
                    self.pool.name
                )));
            }
            match node.write(cluster, &edits).await {
                Err(error) if error.is_stale_patch() && tries < nodes::TRIES => tries += 1,
                Err(error) if !error.is_not_found() => return Err(error.into()),
                _ => return Ok(()),
            }
        }
    }
}
