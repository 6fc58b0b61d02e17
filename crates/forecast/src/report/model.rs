//! The report's fields, which are also its JSON.

use berth_admission::policy::EARLY_REPLACEMENT;
use berth_admission::wording::duration;
use jiff::Timestamp;
use serde::Serialize;

use crate::gate::GateResult;
use crate::outage::{FailureReport, Timing};

#[derive(Serialize)]
pub struct Report {
    /// The API server, or the files of the dump.
    #[serde(skip)]
    pub source: String,
    #[serde(skip)]
    pub time: Timestamp,
    pub assumptions: Assumptions,
    /// The worst first.
    pub failures: Vec<FailureReport>,
    pub errors: Vec<String>,
    /// What looks wrong with the input.
    pub warnings: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub gate: Option<GateResult>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Assumptions {
    #[serde(flatten)]
    pub timing: Timing,
    pub nodes_added: bool,
    pub unread: Vec<String>,
    pub already_down: Vec<String>,
}

impl Assumptions {
    /// What the forecast was told will become of the nodes.
    pub fn about_nodes(&self) -> String {
        let timing = &self.timing;
        let nodes = match timing.nodes_deleted_after_seconds {
            Some(seconds) => format!("are deleted after {}", duration(seconds)),
            None => "stay".into(),
        };
        let added = match timing.nodes_added_after_seconds {
            Some(seconds) => format!("a Pending pod gets a new node after {}", duration(seconds)),
            None => "no node is added".into(),
        };
        let mut text = format!("It is assumed that failed Node objects {nodes}, and that {added}.");
        if let Some(seconds) = timing.nodes_fenced_after_seconds {
            text += &format!(" Dead nodes are fenced after {}.", duration(seconds));
        }
        text
    }

    /// Whether it counts on something outside Kubernetes.
    pub fn expects_help(&self) -> bool {
        let timing = &self.timing;
        self.nodes_added
            || timing
                .nodes_deleted_after_seconds
                .or(timing.nodes_fenced_after_seconds)
                .is_some()
    }

    /// What the times mean, and what the forecast was told.
    pub fn about_times(&self) -> String {
        let timing = &self.timing;
        let mut text = format!(
            "Each time runs from the failure until a new pod is scheduled; add the pod's start-up time. {}",
            self.about_nodes()
        );
        for (job, is_on) in [
            ("fast-eviction", timing.fast_eviction),
            (EARLY_REPLACEMENT, timing.early_replacement),
        ] {
            if is_on {
                text += &format!(" The job {job} counts where a replica of it survives.");
            }
        }
        text
    }
}
