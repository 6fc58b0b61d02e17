//! Does what Berth prints, and nothing else.

use super::TARGET;
use crate::support::guard;
use crate::support::plane::Plane;
use crate::support::*;

#[derive(Clone, Copy)]
pub struct Owner<'a> {
    /// For the chart.
    pub values: &'a str,
    /// Without that rollout, both its replicas die with the zone.
    pub rolls_the_webhook: bool,
}

impl<'a> Owner<'a> {
    pub fn of(values: &'a str) -> Self {
        Self {
            values,
            rolls_the_webhook: true,
        }
    }

    /// Returns the suggestion.
    pub fn prepare(self, cluster: &Plane) -> String {
        let is_settled = |pods: &Vec<Value>| {
            let runs = |pod: &Value| {
                pod["status"]["phase"] == "Running"
                    && pod["metadata"]["deletionTimestamp"].is_null()
            };
            pods.iter().all(runs)
        };
        until(
            || cluster.api.list(&api::pods("berth")),
            |pods| pods.len() == 4 && is_settled(pods),
        );
        let suggestion = cluster
            .berth(&format!("forecast --max-outage {TARGET}s --suggest"))
            .ok()
            .stdout;
        println!("{suggestion}");
        cluster.api.enact(&suggestion);
        for line in suggestion.lines() {
            if let Some(arguments) = line.strip_prefix("#   kubectl ") {
                cluster.kubectl(arguments, "").ok();
            } else if let Some(arguments) = line.strip_prefix("#   berth sync") {
                cluster.berth(&format!("sync {arguments} --yes")).ok();
            }
        }
        let status = cluster.berth("status -A -o json").ok().stdout;
        for command in status
            .split('`')
            .filter_map(|part| part.strip_prefix("kubectl rollout restart"))
            .filter(|command| self.rolls_the_webhook || !command.contains(guard::APP))
        {
            println!("kubectl rollout restart{command}");
            cluster
                .kubectl(&format!("rollout restart {command}"), "")
                .ok();
            cluster
                .kubectl(&format!("rollout status {command} --timeout 2m"), "")
                .ok();
        }
        until(|| cluster.api.list("/api/v1/pods"), is_settled);
        suggestion
    }
}

/// The machines are off already. True if it fenced one.
pub fn fence_if_told(cluster: &Plane) -> bool {
    let now = cluster.berth("forecast --now -o json").json();
    let commands = items(&now["failures"][0]["workloads"])
        .iter()
        .map(|row| text(&row["command"]));
    let mut nodes = Vec::from_iter(
        commands
            .filter_map(|command| command.strip_prefix("berth fence "))
            .flat_map(str::split_whitespace),
    );
    nodes.sort();
    nodes.dedup();
    if nodes.is_empty() {
        return false;
    }
    let ran = cluster.berth(&format!("fence {} --powered-off --yes", nodes.join(" ")));
    println!("{}{}", ran.stdout, ran.stderr);
    ran.code == 0
}
