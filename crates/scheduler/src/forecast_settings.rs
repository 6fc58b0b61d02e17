//! What a forecast is told about a cluster, since no API shows it. The chart's value `forecast`
//! puts it on the webhook configuration, and flags may say it too.

use std::str::FromStr;

use berth_admission::model::{Labelled, duration};
use berth_admission::webhook_configuration::WebhookConfiguration;
use serde::Deserialize;
use serde_with::DeserializeFromStr;

pub const ANNOTATION: &str = "berth.dev/forecast";

/// A duration, rounded up to seconds.
#[derive(Clone, Copy, Debug, PartialEq, DeserializeFromStr)]
pub struct Seconds(pub i64);

/// A duration, or None for `never`.
#[derive(Clone, Copy, Debug, PartialEq, DeserializeFromStr)]
pub struct Delay(pub Option<i64>);

#[derive(Clone, Debug, Default, PartialEq, Deserialize, clap::Args)]
#[serde(default, rename_all = "camelCase")]
#[command(next_help_heading = "What no API shows (each wins over the chart's value `forecast`)")]
pub struct ForecastSettings {
    /// The cloud deletes the dead Nodes this long after the failure [default: never]
    #[arg(long, value_name = "DURATION")]
    pub nodes_deleted_after: Option<Delay>,
    /// Someone or something fences the dead nodes this long after the failure [default: never]
    #[arg(long, value_name = "DURATION")]
    pub nodes_fenced_after: Option<Delay>,
    /// An autoscaler has a node ready this long after a pod is left Pending [default: never]
    #[arg(long, value_name = "DURATION")]
    pub nodes_added_after: Option<Delay>,
    /// Another name of a scheduler that has the default filters (repeatable)
    #[arg(long = "scheduler-name", value_name = "NAME")]
    pub scheduler_names: Vec<String>,
    /// As the controller manager's flag [default: 50s, or 40s before Kubernetes 1.32]
    #[arg(long, value_name = "DURATION")]
    pub node_monitor_grace_period: Option<Seconds>,
    /// As the controller manager's flag [default: 5s]
    #[arg(long, value_name = "DURATION")]
    pub node_monitor_period: Option<Seconds>,
    /// As the controller manager's flag: nodes tainted in a second, in each zone [default: 0.1]
    #[arg(long, value_name = "RATE", value_parser = rate)]
    pub node_eviction_rate: Option<f64>,
    /// As the controller manager's flag: up to so many nodes, a zone that is mostly down is never evicted [default: 50, or 100000 on EKS]
    #[arg(long, value_name = "NODES")]
    pub large_cluster_size_threshold: Option<usize>,
    /// As the controller manager's flag: requests in a second, for each controller [default: 20]
    #[arg(long, value_name = "RATE", value_parser = qps)]
    pub kube_api_qps: Option<f64>,
}

fn qps(text: &str) -> Result<f64, &'static str> {
    let qps = text.parse().ok().filter(|qps| (1e-3..=1e6).contains(qps));
    qps.ok_or("expected a number of requests in a second, such as 20")
}

fn rate(text: &str) -> Result<f64, &'static str> {
    let rate = text
        .parse()
        .ok()
        .filter(|rate| *rate == 0.0 || (1e-6..=1e6).contains(rate));
    rate.ok_or("expected a number of nodes in a second, such as 0.1")
}

impl FromStr for Seconds {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        Ok(Self(duration::parse(text)?.as_secs_f64().ceil() as i64))
    }
}

impl FromStr for Delay {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        match text.parse() {
            Ok(Seconds(seconds)) => Ok(Self(Some(seconds))),
            Err(_) if text == "never" => Ok(Self(None)),
            Err(_) => Err("expected a duration such as 90s or 15m, or never"),
        }
    }
}

impl ForecastSettings {
    /// What the chart's value `forecast` says, or why that can't be read.
    pub fn of_chart(configuration: Option<&WebhookConfiguration>) -> Result<Self, String> {
        let Some(WebhookConfiguration { metadata, .. }) = configuration else {
            return Ok(Self::default());
        };
        let text = metadata.annotations.label(ANNOTATION).unwrap_or("{}");
        serde_json::from_str(text).map_err(|cause| {
            let name = &metadata.name;
            format!("{ANNOTATION} on the webhook configuration {name} can't be read: {cause}")
        })
    }

    /// Takes each setting that `self` lacks from `fallback`, and the scheduler names of both.
    pub fn or(self, fallback: Self) -> Self {
        Self {
            node_monitor_grace_period: self
                .node_monitor_grace_period
                .or(fallback.node_monitor_grace_period),
            node_monitor_period: self.node_monitor_period.or(fallback.node_monitor_period),
            node_eviction_rate: self.node_eviction_rate.or(fallback.node_eviction_rate),
            large_cluster_size_threshold: self
                .large_cluster_size_threshold
                .or(fallback.large_cluster_size_threshold),
            kube_api_qps: self.kube_api_qps.or(fallback.kube_api_qps),
            nodes_deleted_after: self.nodes_deleted_after.or(fallback.nodes_deleted_after),
            nodes_fenced_after: self.nodes_fenced_after.or(fallback.nodes_fenced_after),
            nodes_added_after: self.nodes_added_after.or(fallback.nodes_added_after),
            scheduler_names: [self.scheduler_names, fallback.scheduler_names].concat(),
        }
    }
}
