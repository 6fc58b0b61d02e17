//! Reads what a forecast goes by, from a cluster or from a dump. It changes nothing.

use std::collections::BTreeMap;
use std::sync::Arc;

use berth_admission::decide::Rules;
use berth_admission::model::pod::PodRef;
use berth_admission::policy::PolicySet;
use berth_admission::wording::listed;
use berth_forecast::dump;
use berth_forecast::dump::{Dump, DumpedRules, Gaps};
use berth_forecast::outage::SyncedWaits;
use berth_scheduler::{ClusterSnapshot, ObjectKind, PodTexts, PrunedPod};
use berth_scheduler::{Recovery, WorkloadName};
use jiff::Timestamp;

use crate::cluster::{Cluster, pods};
use crate::snapshot::read::SnapshotReader;

pub struct ForecastInput {
    pub snapshot: ClusterSnapshot,
    pub rules: Rules,
    /// If not, `rules` lack policies that the cluster has.
    pub has_all_policies: bool,
    pub waits: SyncedWaits,
    /// Empty unless they were to be kept.
    pub pods: PodTexts,
    /// The minor version of Kubernetes.
    pub minor: Option<u32>,
    /// By the API server's clock. In a dump, its newest time.
    pub now: Timestamp,
    /// What was taken for granted.
    pub assumptions: Vec<String>,
    /// Pods that could not be read, and so are missing from the forecast.
    pub errors: Vec<String>,
    /// Signs that a part of the cluster was not read.
    pub gaps: Vec<String>,
    /// Under `--policy`, the workloads whose next pod may not run.
    pub stranded: BTreeMap<Arc<WorkloadName>, Recovery>,
}

impl ForecastInput {
    /// `rules` are the cluster's, or why they can't be read.
    /// A user who may not list all pods gets those of `own_namespace`.
    pub async fn of_cluster(
        cluster: &Cluster,
        rules: Result<Rules, String>,
        is_preview: bool,
        keeps_pods: bool,
        own_namespace: &str,
        on_pod: impl Fn(),
    ) -> anyhow::Result<Self> {
        let (mut waits, mut kept) = (SyncedWaits::default(), PodTexts::default());
        let focus = (!pods::may_list_all(cluster).await?).then_some(own_namespace);
        let reader = SnapshotReader {
            cluster,
            rules: rules.as_ref().map_err(String::as_str),
            focus,
        };
        let visit = |pod: PodRef<'_>, json: &str| {
            on_pod();
            if keeps_pods && let Ok(object) = serde_json::from_str(json) {
                kept.add(pod, &PrunedPod::new(object).json);
            }
            if is_preview && let Ok(rules) = &rules {
                waits.add(pod, rules);
            }
        };
        let (snapshot, unread) = reader.read_visiting(visit).await?;
        let missing = &snapshot.objects.missing;
        if let Some(cause) = missing.get(&ObjectKind::Nodes) {
            anyhow::bail!("{cause}, so there is nothing to forecast");
        }
        let mut errors: Vec<String> = unread.iter().map(ToString::to_string).collect();
        if errors.is_empty() {
            errors.extend(missing.get(&ObjectKind::Pods).cloned());
        }
        let input = Self {
            gaps: Vec::new(),
            stranded: BTreeMap::new(),
            assumptions: snapshot.assumptions(),
            minor: cluster.minor().await,
            now: cluster.time().await?,
            has_all_policies: rules.is_ok(),
            rules: rules.unwrap_or_default(),
            pods: kept,
            snapshot,
            waits,
            errors,
        };
        Ok(if is_preview {
            input.with_pods_moved()
        } else {
            input
        })
    }

    pub fn of_dump(
        dump: Dump,
        preview: Option<PolicySet>,
        keeps_pods: bool,
    ) -> anyhow::Result<Self> {
        let is_preview = preview.is_some();
        let minor = dump.minor;
        let now = dump.newest_time.unwrap_or_else(Timestamp::now);
        let passed_over = dump.passed_over();
        let Gaps { errors, warnings } = dump.gaps();
        let DumpedRules {
            rules,
            are_known,
            lacks_policies,
            assumption,
        } = dump.rules(preview)?;
        let (mut waits, mut kept) = (SyncedWaits::default(), PodTexts::default());
        let visit = |pod: PodRef<'_>, json: &str| {
            if is_preview {
                waits.add(pod, &rules);
            }
            if keeps_pods {
                kept.add(pod, json);
            }
        };
        let snapshot = dump.into_snapshot(
            &rules,
            are_known,
            now,
            (is_preview || keeps_pods).then_some(visit),
        )?;
        let mut assumptions = snapshot.assumptions();
        assumptions.extend(assumption.map(String::from));
        assumptions
            .extend(passed_over.map(|files| format!("{files}, which the forecast passes over")));
        let input = Self {
            snapshot,
            rules,
            has_all_policies: !lacks_policies,
            waits,
            pods: kept,
            minor,
            now,
            assumptions,
            errors,
            gaps: warnings,
            stranded: BTreeMap::new(),
        };
        Ok(if is_preview {
            input.with_pods_moved()
        } else {
            input
        })
    }

    fn with_pods_moved(mut self) -> Self {
        self.stranded = self.snapshot.move_to_new_placement(&self.rules);
        self.stranded.extend(self.snapshot.stranded_by_the_policy());
        self
    }

    /// What looks wrong with the input.
    pub fn warnings(&self) -> Vec<String> {
        let stranded = listed(self.stranded.keys());
        let stranded = (!stranded.is_empty()).then(|| format!("under the policy, the next pod of these may not run, so they are judged where they are: {stranded}"));
        self.gaps.iter().cloned().chain(stranded).collect()
    }

    /// A gate can't pass on what was not read.
    pub fn insist_on_the_whole(&mut self, is_a_dump: bool) {
        let mut gaps = std::mem::take(&mut self.gaps);
        // A dump can't tell a kind that it lacks from one that the cluster has none of.
        let way_out = if is_a_dump {
            format!("for a whole dump run {}", dump::whole_dump_command())
        } else {
            gaps.extend(self.snapshot.objects.assumptions());
            "get the right to list those".into()
        };
        if !gaps.is_empty() {
            self.errors.push(format!(
                "{}; {way_out}, or accept that with --allow-partial",
                gaps.join("; ")
            ));
        }
    }
}
