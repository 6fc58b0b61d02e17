//! How the running workloads stand to the policy. It only reads.

use std::collections::HashSet;

use berth_admission::decide::Rules;
use berth_admission::model::pod::PodRef;
use berth_admission::policy::{HOLD_EVICTIONS, Kind};
use berth_admission::webhook_configuration::WebhookConfiguration;
use berth_diagnosis::drift::warnings::{
    NODES, annotation_warnings, no_policy_warning, surge_warning,
};
use berth_diagnosis::drift::{self, Finding, PodFilter, SyncState, WorkloadCollector, WorkloadRow};
use berth_diagnosis::health::lacks_job;
use berth_forecast::fence;
use berth_forecast::outage::Timing;
use berth_scheduler::forecast_settings::ForecastSettings;
use jiff::Timestamp;
use serde::Serialize;

use super::next_pods::SamplePods;
use crate::cli::policies::ASK_FOR_RIGHTS;
use crate::cluster::collection::BUDGETS;
use crate::cluster::{Cluster, ClusterError, Query, from_json, read};
use crate::snapshot::read::SnapshotReader;

#[derive(Serialize)]
pub struct StatusReport {
    pub summary: StatusSummary,
    pub workloads: Vec<WorkloadRow>,
    pub findings: Vec<Finding>,
    /// More findings. They stand apart because a program may rely on the kinds in `findings`.
    pub warnings: Vec<Finding>,
    /// What was taken for granted, for want of a right.
    pub assumptions: Vec<String>,
    pub errors: Vec<String>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct StatusSummary {
    pub workloads: usize,
    pub pods: usize,
    /// Workloads with fewer ready pods than their `min-ready`.
    pub down: usize,
    pub out_of_sync: usize,
    pub out_of_scope: usize,
    /// Workloads with a pod that has no place, or whose next would have none.
    #[serde(rename = "cannotLand")]
    pub unschedulable: usize,
    pub pods_pending: usize,
    /// An estimate of the time to notice a dead node, which comes on top of each wait.
    pub detection_seconds: i64,
}

/// `rules` may be why they can't be read. The waits are then shown without a verdict.
pub async fn report(
    cluster: &Cluster,
    rules: Result<&Rules, &str>,
    only: Option<&str>,
    pick: &PodFilter,
) -> Result<StatusReport, ClusterError> {
    let none = Rules::default();
    let mut collector = WorkloadCollector::new(rules.unwrap_or(&none)).picking(pick);
    let reader = SnapshotReader {
        cluster,
        rules,
        focus: only,
    };
    let mut warnings = Vec::new();
    let mut samples = SamplePods::default();
    let visit = |pod: PodRef<'_>, json: &str| {
        collector.add(pod);
        if rules.is_err() {
            samples.add(pod, json);
        }
        if collector.is_picked(pod) {
            warnings.extend(surge_warning(pod));
        }
    };
    let (mut snapshot, unread) = reader.read_visiting(visit).await?;
    snapshot.count_silent_as_down();
    drift::add_predictions(&mut collector, &mut snapshot);
    warnings.splice(..0, drift::add_health(&mut collector, &snapshot, only));
    let about_nodes =
        fence::node_warnings(snapshot.node_infos().map(|(_, info)| &info.node)).into_iter();
    warnings.splice(
        ..0,
        about_nodes.map(|message| Finding {
            kind: NODES,
            subject: "Nodes".into(),
            message,
        }),
    );
    let mut assumptions = snapshot.assumptions();
    if rules.is_err() {
        collector.forget_standings();
    }
    if rules.is_ok_and(|rules| rules.set.policies().next().is_none()) {
        warnings.push(no_policy_warning());
    }
    let mut findings = Vec::new();
    if pick.is_all() {
        findings.extend(drift::node_findings(&snapshot, only, Timestamp::now()));
        findings.extend(drift::reservation_violations(&snapshot, only));
    }
    findings.extend(drift::findings(&collector, only));
    let mut workloads = collector.into_rows();
    if let Err(cause) = rules {
        let found = samples.compare(cluster, only, &mut workloads).await?;
        let more = if found.is_some() {
            ""
        } else {
            ", and so is what a new pod would get"
        };
        warnings.extend(found.into_iter().flatten());
        assumptions.insert(
            0,
            format!("{cause}, so whether these are in sync is unknown{more}; {ASK_FOR_RIGHTS}"),
        );
    }
    let shown: HashSet<_> = workloads.iter().map(|row| row.workload.clone()).collect();
    warnings.extend(annotation_warnings(&snapshot, |workload| {
        shown.contains(workload)
    }));
    warnings.extend(drift::bunched_workloads(&mut snapshot, |workload| {
        shown.contains(workload)
    }));
    let configuration = rules.unwrap_or(&none).configuration.as_ref();
    match cluster
        .list(BUDGETS, Query::within(only.unwrap_or_default()), from_json)
        .await
    {
        Ok(budgets) => {
            let has_job = configuration.is_some_and(WebhookConfiguration::holds_evictions)
                && is_holding(cluster).await;
            warnings.extend(drift::drain_warnings(
                &workloads,
                &mut snapshot,
                &budgets,
                has_job,
            ));
        }
        Err(error) if error.is_forbidden() => assumptions.push(
            "you may not list PodDisruptionBudgets, so what a drain would do is not shown".into(),
        ),
        Err(error) => return Err(error),
    }
    let settings = ForecastSettings::of_chart(configuration).unwrap_or_default();
    let detection_seconds =
        Timing::new(&settings, cluster.minor().await).node_monitor_grace_period_seconds;
    let summary = StatusSummary {
        workloads: workloads.len(),
        pods: workloads.iter().map(|row| row.pods).sum(),
        down: workloads.iter().filter(|row| row.down).count(),
        out_of_sync: workloads
            .iter()
            .filter(|row| row.state > SyncState::Unknown)
            .count(),
        out_of_scope: workloads
            .iter()
            .filter(|row| row.state == SyncState::OutOfScope)
            .count(),
        unschedulable: workloads.iter().filter(|row| row.unschedulable()).count(),
        pods_pending: workloads.iter().map(|row| row.pods_pending).sum(),
        detection_seconds,
    };
    let errors = unread.iter().map(ToString::to_string).collect();
    Ok(StatusReport {
        summary,
        workloads,
        findings,
        warnings,
        assumptions,
        errors,
    })
}

/// The webhook entry outlives a controller that has stopped, but the policies' conditions tell.
async fn is_holding(cluster: &Cluster) -> bool {
    let stored = read::stored(cluster, Kind::Policy).await;
    let mut policies = stored.iter().flatten();
    !policies.any(|policy| lacks_job(&policy.status, HOLD_EVICTIONS))
}
