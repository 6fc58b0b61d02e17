//! Sorts the pods of some nodes by kubectl's filters, in kubectl's order, and adds the budgets.

use std::collections::HashSet;
use std::time::Duration;

use jiff::Timestamp;
use serde::{Serialize, Serializer};

use super::{Budget, Resident};
use crate::domain::wording::listed;

pub const LONG_DELETED: &str = "long deleted";

#[derive(Clone, Debug, Default)]
pub struct Options {
    pub ignore_daemon_sets: bool,
    pub delete_empty_dir: bool,
    pub force: bool,
    pub pod_selector: String,
    /// None leaves each pod its own.
    pub grace_seconds: Option<u32>,
    /// A pod this long past its deletion time counts as gone.
    pub skip_wait: Option<Duration>,
    pub delete_after: Option<Duration>,
    pub timeout: Option<Duration>,
    pub parallel: usize,
}

impl Options {
    pub fn gives_up_on(&self, deletion: Option<Timestamp>, now: Timestamp) -> bool {
        let overdue =
            deletion.and_then(|deletion| Duration::try_from(now.duration_since(deletion)).ok());
        self.skip_wait
            .zip(overdue)
            .is_some_and(|(limit, overdue)| overdue > limit)
    }
}

#[derive(Debug, Serialize)]
pub struct Entry {
    pub pod: String,
    pub node: String,
    pub reason: String,
    /// The flag that overrides a blocker.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub flag: Option<&'static str>,
}

impl Entry {
    pub fn new(pod: &Resident, reason: impl Into<String>) -> Self {
        Self {
            pod: pod.title(),
            node: pod.node.clone(),
            reason: reason.into(),
            flag: None,
        }
    }
}

#[derive(Debug, Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Plan {
    #[serde(serialize_with = "by_name")]
    pub evict: Vec<Resident>,
    pub stay: Vec<Entry>,
    pub blockers: Vec<Entry>,
    pub nowhere_to_go: Vec<Entry>,
    pub may_return: Vec<Entry>,
}

fn by_name<S: Serializer>(pods: &[Resident], serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_seq(
        pods.iter()
            .map(|pod| serde_json::json!({"pod": pod.title(), "node": pod.node})),
    )
}

impl Plan {
    /// `daemon_sets` are those that exist, as `namespace/name`.
    pub fn make(
        mut pods: Vec<Resident>,
        daemon_sets: &HashSet<String>,
        budgets: &[Budget],
        options: &Options,
        now: Timestamp,
    ) -> Self {
        pods.sort_by(|a, b| {
            (&a.node, &a.namespace, &a.name).cmp(&(&b.node, &b.namespace, &b.name))
        });
        let mut plan = Self::default();
        for pod in pods {
            let is_daemon = !pod.finished
                && pod
                    .daemon_set
                    .as_ref()
                    .is_some_and(|name| daemon_sets.contains(name));
            if options.gives_up_on(pod.deletion, now) {
                plan.stay.push(Entry::new(&pod, LONG_DELETED));
            } else if is_daemon && options.ignore_daemon_sets {
                plan.stay.push(Entry::new(&pod, "DaemonSet pod"));
            } else if is_daemon {
                plan.block(
                    &pod,
                    "it belongs to a DaemonSet".into(),
                    "--ignore-daemonsets",
                );
            } else if pod.mirror {
                plan.stay.push(Entry::new(&pod, "mirror pod"));
            } else {
                plan.weigh(pod, budgets, options);
            }
        }
        plan
    }

    fn block(&mut self, pod: &Resident, reason: String, flag: &'static str) {
        self.blockers.push(Entry {
            flag: Some(flag),
            ..Entry::new(pod, reason)
        });
    }

    fn weigh(&mut self, pod: Resident, budgets: &[Budget], options: &Options) {
        let before = self.blockers.len();
        // Nothing more is lost with a pod that has ended or is already leaving.
        let at_stake = !pod.finished && pod.deletion.is_none();
        if at_stake && pod.empty_dir && !options.delete_empty_dir {
            self.block(
                &pod,
                "its emptyDir data would be lost".into(),
                "--delete-emptydir-data",
            );
        }
        if at_stake && !options.force {
            match &pod.daemon_set {
                Some(name) => self.block(
                    &pod,
                    format!("its DaemonSet {name} no longer exists"),
                    "--force",
                ),
                None if !pod.has_controller => {
                    self.block(&pod, "no controller would replace it".into(), "--force")
                }
                None => {}
            }
        }
        let guards: Vec<&Budget> = budgets
            .iter()
            .filter(|budget| budget.guards(&pod))
            .collect();
        let refusal = match guards[..] {
            [] => None,
            [only] => only
                .never_allows(&pod)
                .then(|| format!("budget {} can never allow its eviction", only.name())),
            _ => Some(format!(
                "no eviction passes two budgets: {}",
                listed(guards.iter().map(|budget| budget.name()))
            )),
        };
        if let Some(reason) = refusal.filter(|_| options.delete_after.is_none()) {
            self.block(&pod, reason, "--delete-after");
        }
        if at_stake && pod.has_controller && pod.tolerates_cordon() {
            self.may_return.push(Entry::new(
                &pod,
                "it tolerates node.kubernetes.io/unschedulable",
            ));
        } else if let Some(why) = pod.stranded.as_ref().filter(|_| at_stake) {
            let stall = guards
                .first()
                .map(|budget| format!("; budget {} may then hold up the rest", budget.name()));
            self.nowhere_to_go.push(Entry::new(
                &pod,
                format!("{why}{}", stall.unwrap_or_default()),
            ));
        }
        if self.blockers.len() == before {
            self.evict.push(pod);
        }
    }
}
