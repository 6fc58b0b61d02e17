//! For a user who may not read the policies: how each workload's next pod would differ from those
//! that run, by a dry run.

use std::collections::{BTreeMap, BTreeSet};

use berth_admission::decide::SchedulingFields;
use berth_admission::decide::applied_record::AppliedRecord;
use berth_admission::model::pod::PodRef;
use berth_diagnosis::drift::warnings::NEXT_POD;
use berth_diagnosis::drift::{Finding, WorkloadRow};
use berth_scheduler::WorkloadName;
use berth_scheduler::trial::Admission;
use futures::StreamExt;

use crate::cluster::rights::Right;
use crate::cluster::{Cluster, ClusterError, pods};
use crate::snapshot::ask_admission::{self, CONCURRENT_DRY_RUNS};

/// For each workload, the JSON of one pod for each record that its pods have.
#[derive(Default)]
pub(super) struct SamplePods(BTreeMap<WorkloadName, BTreeMap<String, String>>);

impl SamplePods {
    pub fn add(&mut self, pod: PodRef<'_>, json: &str) {
        if pod.is_alive() && !pod.is_daemon() && pod.metadata.controller().is_some() {
            let mut record = AppliedRecord::of(pod).unwrap_or_default();
            record.uid.clear();
            let samples = self
                .0
                .entry(WorkloadName::of_pod(pod.metadata))
                .or_default();
            samples
                .entry(record.encode())
                .or_insert_with(|| json.into());
        }
    }

    /// Fills in `next_pod_changes`. None if the user may not create pods.
    pub async fn compare(
        &self,
        cluster: &Cluster,
        only: Option<&str>,
        rows: &mut [WorkloadRow],
    ) -> Result<Option<Vec<Finding>>, ClusterError> {
        let namespace = only.unwrap_or_default();
        if !cluster
            .may(Right {
                namespace,
                ..Right::to("create", "pods")
            })
            .await?
        {
            return Ok(None);
        }
        let mut asks = Vec::new();
        for row in rows {
            asks.push(self.ask(cluster, row));
        }
        let answers: Vec<_> = futures::stream::iter(asks)
            .buffered(CONCURRENT_DRY_RUNS)
            .collect()
            .await;
        Ok(Some(answers.into_iter().flatten().collect()))
    }

    async fn ask(&self, cluster: &Cluster, row: &mut WorkloadRow) -> Option<Finding> {
        let samples = self.0.get(&row.workload)?;
        let differences = |next: PodRef<'_>, _: &str| {
            let is_from_berth = AppliedRecord::of(next).is_some();
            let next = SchedulingFields::of(next.spec);
            let of_one = |json: &String| {
                pods::view(json, |pod| SchedulingFields::of(pod.spec).changes_to(&next))
            };
            (
                Vec::from_iter(BTreeSet::from_iter(
                    samples.values().flat_map(of_one).flatten(),
                )),
                is_from_berth,
            )
        };
        let message = match ask_admission::try_out(cluster, &row.workload, differences).await {
            Ok((changes, is_from_berth)) => {
                let changes = row.next_pod_changes.insert(changes);
                changes.first()?;
                let how = if is_from_berth {
                    "differs"
                } else {
                    "gets nothing from Berth, which is down or has no policy for it"
                };
                format!(
                    "a dry run of its next pod {how}; a restart would {}",
                    changes.join(" and ")
                )
            }
            Err(Admission::Refused(why)) => format!("a dry run of its next pod was refused: {why}"),
            Err(_) => return None,
        };
        Some(Finding {
            kind: NEXT_POD,
            subject: row.title(),
            message,
        })
    }
}
