//! Watches nodes and pods, and notes what must never happen to them.

use std::collections::{BTreeMap, BTreeSet};

use super::rig::{APPS, KEPT_UP};
use crate::support::objects::brief;
use crate::support::*;

#[derive(Default)]
pub struct Witness {
    pub harm: BTreeSet<String>,
    /// The pool's taints. No value is ever used again, so one that is here has been wanted all along.
    pub wanted: Vec<String>,
    /// Nodes that the soak has killed, whose pods it deletes itself.
    pub dead: BTreeSet<String>,
    /// Nodes that are cut off, and will return.
    pub away: BTreeSet<String>,
    /// The DaemonSets that exist.
    pub daemons: BTreeSet<String>,
    nodes: BTreeMap<String, Value>,
    /// By app, the uids of its ready pods.
    ready: BTreeMap<String, BTreeSet<String>>,
    /// By uid, the app and the node of each pod that is not leaving.
    live: BTreeMap<String, (String, String)>,
    /// Pods that were deleted while their owner had all its pods without them.
    pub surplus: BTreeSet<String>,
    /// How many evictions it has held against a `min-ready`.
    pub evictions: usize,
    /// By node, each change to its NoExecute taints.
    history: BTreeMap<String, Vec<String>>,
    /// Each with its node and the pod as it left, since that node's events may come later.
    excused: Vec<(String, Value)>,
    /// Pods that Kubernetes evicted for a taint that they tolerate.
    pub evicted_in_error: BTreeSet<String>,
    pub is_downtime_allowed: bool,
}

fn version(object: &Value) -> u64 {
    text(&object["metadata"]["resourceVersion"])
        .parse()
        .unwrap_or(0)
}

fn tolerates_all(pod: &Value, node: &Value) -> bool {
    let tolerations = brief(&pod["spec"]["tolerations"]);
    let taints = brief(&node["spec"]["taints"]);
    let mut evicting = taints.iter().filter(|taint| taint.ends_with(":NoExecute"));
    evicting.all(|taint| tolerations.contains(taint))
}

impl Witness {
    pub fn see_node(&mut self, _: &str, node: &Value) {
        let name = text(&node["metadata"]["name"]);
        let old = self.nodes.get(name).cloned().unwrap_or_default();
        if version(node) <= version(&old) {
            return;
        }
        let taints = brief(&node["spec"]["taints"]);
        let evicting = |node: &Value| {
            let mut taints = brief(&node["spec"]["taints"]);
            taints.retain(|taint| taint.ends_with(":NoExecute"));
            taints
        };
        if evicting(node) != evicting(&old) {
            let change = format!("{:.0} {:?}", jiff::Timestamp::now(), evicting(node));
            self.history.entry(name.into()).or_default().push(change);
        }
        for (_, pod) in self.excused.iter().filter(|(on, _)| on == name) {
            if version(node) < version(pod) && !tolerates_all(pod, node) {
                let pod = api::path(pod);
                self.harm.insert(format!(
                    "{pod} was evicted by one of {taints:?}, whatever its budget"
                ));
            }
        }
        for taint in brief(&old["spec"]["taints"]) {
            if !taints.contains(&taint)
                && (self.wanted.contains(&taint) || taint.starts_with("own"))
            {
                self.harm.insert(format!("{name} lost the taint {taint}"));
            }
        }
        for (key, value) in old["metadata"]["labels"].as_object().into_iter().flatten() {
            if node["metadata"]["labels"][key] != *value {
                self.harm.insert(format!("{name} lost the label {key}"));
            }
        }
        if name == super::rig::HELD && node["spec"]["unschedulable"] != true {
            self.harm
                .insert(format!("{name} lost a cordon that was not Berth's"));
        }
        self.nodes.insert(name.into(), node.clone());
    }

    fn count_ready(&mut self, kind: &str, pod: &Value) {
        let metadata = &pod["metadata"];
        let (app, uid) = (text(&metadata["labels"]["app"]), text(&metadata["uid"]));
        let Some((_, _, _, min_ready)) = KEPT_UP.into_iter().find(|(name, ..)| *name == app) else {
            return;
        };
        let ready = self.ready.entry(app.into()).or_default();
        let is_leaving = kind == "DELETED" || metadata["deletionTimestamp"].is_string();
        if !is_leaving && api::condition(pod, "Ready")["status"] == "True" {
            ready.insert(uid.into());
        } else if ready.remove(uid)
            && is_leaving
            && api::condition(pod, "DisruptionTarget")["reason"] != "DeletionByTaintManager"
            && !self.dead.contains(text(&pod["spec"]["nodeName"]))
        {
            self.evictions += 1;
            if ready.len() < min_ready && !self.is_downtime_allowed {
                let name = text(&metadata["name"]);
                self.harm.insert(format!(
                    "{name} was removed, and left {app} with {} ready",
                    ready.len()
                ));
            }
        }
    }

    fn has_only_tolerated_taints(&self, pod: &Value, node: &str) -> bool {
        self.nodes.get(node).is_some_and(|node| {
            let taints = brief(&node["spec"]["taints"]);
            taints.iter().any(|taint| taint.ends_with(":NoExecute")) && tolerates_all(pod, node)
        })
    }

    /// Whether its owner has all the pods that it wants without it.
    fn is_surplus(&self, app: &str, node: &str) -> bool {
        let mut siblings = self.live.values().filter(|(other, _)| other == app);
        match APPS.into_iter().find(|(name, _)| *name == app) {
            Some((_, replicas)) => siblings.count() >= replicas,
            None => siblings.any(|(_, other)| other == node),
        }
    }

    pub fn see_pod(&mut self, kind: &str, pod: &Value) {
        self.count_ready(kind, pod);
        let metadata = &pod["metadata"];
        let node = text(&pod["spec"]["nodeName"]);
        let (name, app) = (text(&metadata["name"]), text(&metadata["labels"]["app"]));
        let uid = text(&metadata["uid"]);
        if kind != "DELETED" && metadata["deletionTimestamp"].is_null() {
            self.live.insert(uid.into(), (app.into(), node.into()));
            return;
        }
        // Judged once, as it begins to leave.
        if self.live.remove(uid).is_none() || node.is_empty() || self.dead.contains(node) {
            return;
        }
        let is_drained = self
            .nodes
            .get(node)
            .is_some_and(|node| node["spec"]["unschedulable"] == true);
        let is_evicted =
            api::condition(pod, "DisruptionTarget")["reason"] == "EvictionByEvictionAPI";
        if is_evicted
            && !is_drained
            && self.away.contains(node)
            && metadata["annotations"]["berth.dev/surged"]
                .as_str()
                .is_some_and(|record| record.contains("SilentNode") && !record.contains("spare"))
        {
            self.harm.insert(format!(
                "{name} was surged, and removed while {node} was silent"
            ));
        }
        let disruption = api::condition(pod, "DisruptionTarget");
        let history = self.history.get(node).cloned().unwrap_or_default();
        let evidence = format!(
            "{name} on {node}, which had {history:?}, with {:?} at {}",
            brief(&pod["spec"]["tolerations"]),
            disruption["lastTransitionTime"]
        );
        let harm = match text(&disruption["reason"]) {
            "" if self.is_surplus(app, node) => {
                self.surplus.insert(name.into());
                return;
            }
            _ if self.daemons.contains(app) => "is a daemon pod, and was removed",
            // After a restart of the API server, the controller manager may see a new taint before it
            // sees the toleration that `sync` added earlier.
            "DeletionByTaintManager" if self.has_only_tolerated_taints(pod, node) => {
                self.excused.push((node.into(), pod.clone()));
                self.evicted_in_error.insert(evidence);
                return;
            }
            "DeletionByTaintManager" => "was evicted by a taint, whatever its budget",
            // Only an eviction asks the budget.
            "" if app == "guarded" => "was deleted, whatever its budget",
            _ => return,
        };
        self.harm.insert(format!("{evidence} {harm}"));
    }
}
