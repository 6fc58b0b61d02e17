//! `berth explain KIND/NAME` for a user who may not read the policies. It goes by what the pods
//! record, and by a dry run.

use berth_admission::shell;
use berth_admission::wording::counted;
use berth_scheduler::WorkloadName;
use berth_scheduler::manifest::{Explanation, ManifestWorkload};
use berth_scheduler::trial::Admission;
use serde::Serialize;
use serde_json::Value;
use serde_json::json;

use super::explain_view::{render_line, render_settings, render_title};
use crate::cli::exit::Finished;
use crate::cli::format::Format;
use crate::cli::policies::{ASK_FOR_RIGHTS, MAY_NOT_READ};
use crate::cli::terminal::WARN;
use crate::cli::terminal::{BAD, DIM, PLAIN, complain, paragraph, print};
use crate::cluster::collection::PODS;
use crate::cluster::read;
use crate::cluster::{Cluster, ClusterError, Query, pods};
use crate::snapshot::ask_admission;

/// Pods that got the same.
#[derive(Serialize)]
struct Alike {
    pods: usize,
    #[serde(flatten)]
    got: Explanation,
}

struct Recorded {
    running: Vec<Alike>,
    /// None for a Pod, which has no next.
    next: Option<Result<Explanation, Admission>>,
    /// Admission's own, such as a conflict or an audit, and why Berth may have done nothing.
    warnings: Vec<String>,
}

impl Recorded {
    async fn read(cluster: &Cluster, workload: &ManifestWorkload) -> Result<Self, ClusterError> {
        let name = WorkloadName::new(&workload.kind, &workload.namespace, &workload.name);
        let is_pod = workload.kind == "Pod";
        let mut running: Vec<Alike> = Vec::new();
        let visit = |json: &str| {
            pods::view(json, |pod| {
                let is_owned = pod.metadata.controller().is_some_and(|owner| {
                    *owner.kind == workload.kind && *owner.name == workload.name
                });
                let belongs = if is_pod {
                    *pod.metadata.name == workload.name
                } else {
                    pod.is_alive() && (is_owned || WorkloadName::of_pod(pod.metadata) == name)
                };
                if !belongs {
                    return;
                }
                let got = Explanation::recorded(workload, pod, json);
                match running
                    .iter_mut()
                    .find(|alike| alike.got.has_the_settings_of(&got))
                {
                    Some(alike) => alike.pods += 1,
                    None => running.push(Alike { pods: 1, got }),
                }
            })
        };
        cluster
            .each(PODS, Query::within(&workload.namespace), visit)
            .await?;
        let next = match is_pod {
            true => None,
            false => Some(
                ask_admission::try_out(cluster, &name, |pod, json| {
                    Explanation::recorded(workload, pod, json)
                })
                .await,
            ),
        };
        let mut warnings = Vec::new();
        if let Some(Ok(next)) = &next {
            let mut pod = workload.pod.value();
            (pod["metadata"]["generateName"], pod["metadata"]["name"]) =
                ("berth-explain-".into(), Value::Null);
            warnings = pods::warnings_about(cluster, &workload.namespace, &pod)
                .await
                .unwrap_or_default();
            if !next.changed && warnings.is_empty() {
                let doctor = shell::inline(format_args!("berth doctor -n {}", workload.namespace));
                warnings.push(format!("the dry run got nothing from Berth, which is down or has no policy for it; {doctor} tells which"));
            }
        }
        if running.iter().all(|alike| !alike.got.changed) {
            warnings.extend(read::lack_of_opt_in(cluster, &workload.namespace).await);
        }
        Ok(Self {
            running,
            next,
            warnings,
        })
    }

    fn next_pod(&self) -> Option<&Explanation> {
        self.next.as_ref()?.as_ref().ok()
    }

    /// Why the dry run gave no pod.
    fn failure(&self) -> Option<&Admission> {
        self.next.as_ref()?.as_ref().err()
    }

    fn refusal(&self) -> Option<&str> {
        self.failure()?.refusal()
    }

    fn not_asked(&self) -> Option<&str> {
        match self.failure()? {
            Admission::NotAsked(why) => Some(why),
            Admission::OverQuota => Some("a quota has no room for a dry run"),
            Admission::Admitted | Admission::Refused(_) => None,
        }
    }

    /// As a full answer, it is about the next pod if that is known.
    fn main(&self) -> Option<&Explanation> {
        self.next_pod()
            .or(self.running.first().map(|alike| &alike.got))
    }

    fn render(&self, main: &Explanation) {
        render_title(main);
        for Alike { pods, got } in &self.running {
            print(DIM.paint(format_args!("  What {} got", counted(*pods, "running pod"))));
            render_settings(got, "");
        }
        match (self.next_pod(), &self.running[..]) {
            (Some(next), [only]) if only.got.has_the_settings_of(next) => {
                render_line("next pod", PLAIN, "would get the same, by a dry run")
            }
            (Some(next), _) => {
                print(DIM.paint("  What the next pod would get, by a dry run"));
                render_settings(next, "");
            }
            (None, _) => {}
        }
        for warning in &self.warnings {
            render_line("warning", WARN, warning);
        }
        if let Some(why) = self.refusal() {
            render_line("next pod", BAD, &format!("would be refused: {why}"));
        }
        print("");
    }
}

pub(super) async fn run(
    cluster: &Cluster,
    workloads: &[ManifestWorkload],
    output: Option<Format>,
) -> Finished {
    let (mut shown, mut errors) = (Vec::new(), Vec::new());
    let mut unseen = "whether a pod would be scheduled".to_owned();
    let mut is_refused = false;
    for workload in workloads {
        let recorded = Recorded::read(cluster, workload).await?;
        is_refused |= recorded.refusal().is_some();
        if let Some(why) = recorded.not_asked() {
            unseen = format!("what the next pod would get, since {why}");
        }
        let Some(main) = recorded.main() else {
            let ManifestWorkload { kind, name, .. } = workload;
            let why = recorded
                .refusal()
                .or(recorded.not_asked())
                .unwrap_or("it is gone");
            errors.push(format!(
                "{kind} {name} has no running pod, and its next could not be tried: {why}"
            ));
            continue;
        };
        if output.is_none() {
            recorded.render(main);
        }
        let mut entry = json!(main);
        entry["refused"] = json!(recorded.refusal());
        entry["warnings"] = json!(recorded.warnings);
        entry["running"] = json!(recorded.running);
        entry["dryRun"] = recorded.next_pod().is_some().into();
        shown.push(entry);
    }
    let unseen = format!(
        "{MAY_NOT_READ}, so this is from berth.dev/applied, and doesn't say {unseen}; {ASK_FOR_RIGHTS}"
    );
    match output {
        Some(format) => format.print(
            &json!({"workloads": shown, "passedOver": {}, "errors": errors, "unseen": unseen}),
        )?,
        None if shown.is_empty() => {}
        None => paragraph(DIM, "Note: ", &format!("{unseen}.")),
    }
    errors.iter().for_each(complain);
    Ok(errors.is_empty() && !is_refused)
}
