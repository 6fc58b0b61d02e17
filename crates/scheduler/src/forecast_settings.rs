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

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct ForecastSettings {
    pub node_monitor_grace_period: Option<Seconds>,
    pub node_monitor_period: Option<Seconds>,
    pub node_eviction_rate: Option<f64>,
    pub kube_api_qps: Option<f64>,
    pub nodes_deleted_after: Option<Delay>,
    pub nodes_fenced_after: Option<Delay>,
    pub nodes_added_after: Option<Delay>,
    pub scheduler_names: Vec<String>,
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
            kube_api_qps: self.kube_api_qps.or(fallback.kube_api_qps),
            nodes_deleted_after: self.nodes_deleted_after.or(fallback.nodes_deleted_after),
            nodes_fenced_after: self.nodes_fenced_after.or(fallback.nodes_fenced_after),
            nodes_added_after: self.nodes_added_after.or(fallback.nodes_added_after),
            scheduler_names: [self.scheduler_names, fallback.scheduler_names].concat(),
        }
    }
}
