//! A plan of evictions as `-o json` prints it. Its fields are promised.

use std::fmt::Display;

use berth_drain::ExpectedDowntime;
use berth_drain::ListedPod;
use serde::Serialize;
use serde_with::skip_serializing_none;

use super::engine::DrainPlan;
use super::flags::{overriding, releasing};

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct DrainOutput<'a> {
    pods: PodsOutput<'a>,
    surge: &'a [String],
    no_surge: Vec<PodEntry>,
    downtime: &'a [ExpectedDowntime],
    staying_up: Vec<PodEntry>,
    warnings: Vec<String>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct PodsOutput<'a> {
    evict: Vec<PodEntry>,
    stay: Vec<PodEntry>,
    blockers: Vec<PodEntry>,
    nowhere_to_go: Vec<PodEntry>,
    fit_unknown: Vec<PodEntry>,
    preempting: Vec<PodEntry>,
    assumptions: &'a [String],
    waits_for_budget: Vec<PodEntry>,
    to_be_deleted: Vec<PodEntry>,
    missing_rights: &'a [String],
    may_return: Vec<PodEntry>,
}

#[skip_serializing_none]
#[derive(Default, Serialize)]
struct PodEntry {
    pod: String,
    node: String,
    reason: Option<String>,
    /// The flag that overrides a blocker, or lets a pod go that would stay.
    flag: Option<&'static str>,
}

fn entries(list: &[ListedPod<impl Display>]) -> Vec<PodEntry> {
    let entry = |listed: &ListedPod<_>| PodEntry {
        pod: listed.pod.clone(),
        node: listed.node.clone(),
        reason: Some(format!("{}", listed.reason)),
        flag: None,
    };
    list.iter().map(entry).collect()
}

impl<'a> DrainOutput<'a> {
    pub fn of(plan: &'a DrainPlan) -> Self {
        let DrainPlan { pods, preview } = plan;
        let evict = plan.evicted().into_iter().map(|pod| PodEntry {
            pod: pod.title(),
            node: pod.node.clone(),
            ..PodEntry::default()
        });
        let mut blockers = entries(&pods.blockers);
        for (entry, blocker) in blockers.iter_mut().zip(&pods.blockers) {
            entry.flag = Some(overriding(&blocker.reason));
        }
        let mut staying_up = entries(&preview.staying_up);
        for (entry, staying) in staying_up.iter_mut().zip(&preview.staying_up) {
            entry.flag = releasing(&staying.reason);
        }
        Self {
            pods: PodsOutput {
                evict: evict.collect(),
                stay: entries(&pods.stay),
                blockers,
                nowhere_to_go: entries(&pods.nowhere_to_go),
                fit_unknown: entries(&pods.fit_unknown),
                preempting: entries(&pods.preempting),
                assumptions: &pods.assumptions,
                waits_for_budget: entries(&pods.waits_for_budget),
                to_be_deleted: entries(&pods.to_be_deleted),
                missing_rights: &pods.missing_rights,
                may_return: entries(&pods.may_return),
            },
            surge: &preview.surged,
            no_surge: entries(&preview.not_surged),
            downtime: &preview.downtime,
            staying_up,
            warnings: preview.warnings(),
        }
    }
}
