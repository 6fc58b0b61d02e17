//! The nodes that `fence` and `unfence` act on, and what stands in their way.

use std::fmt::Display;

use anyhow::{bail, ensure};
use berth_admission::wording::{listed, nearest};
use berth_scheduler::NodeInfo;
use serde::Serialize;

use crate::cli::terminal::{BAD, paragraph};
use crate::cluster::collection::NODES;
use crate::cluster::{Cluster, Query};

#[derive(clap::Args)]
#[group(required = true, multiple = false)]
pub struct NodeChoice {
    /// Nodes, by name
    #[arg(value_name = "NODE")]
    names: Vec<String>,
    /// Every node of this zone
    #[arg(long, value_name = "NAME")]
    zone: Option<String>,
    /// Nodes, by label
    #[arg(short = 'l', long, value_parser = clap::builder::NonEmptyStringValueParser::new())]
    selector: Option<String>,
}

impl NodeChoice {
    pub async fn read(&self, cluster: &Cluster) -> anyhow::Result<Vec<NodeInfo>> {
        let query = Query::default().labels(self.selector.as_deref().unwrap_or_default());
        let mut nodes = cluster.list(NODES, query, NodeInfo::parse).await?;
        for name in &self.names {
            let all = || nodes.iter().map(|info| info.node.name.as_str());
            if !all().any(|known| known == name) {
                let hint = nearest(name, all()).map(|near| format!("; did you mean `{near}`?"));
                bail!("there is no node {name:?}{}", hint.unwrap_or_default());
            }
        }
        nodes.retain(|info| {
            (self.names.is_empty() || self.names.contains(&info.node.name))
                && self
                    .zone
                    .as_deref()
                    .is_none_or(|zone| info.node.zone() == Some(zone))
        });
        ensure!(!nodes.is_empty(), "no node matches");
        Ok(nodes)
    }
}

pub fn names(nodes: &[NodeInfo]) -> Vec<&str> {
    nodes.iter().map(|info| info.node.name.as_str()).collect()
}

#[derive(Serialize)]
pub struct Refusal {
    node: String,
    reason: String,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Obstacles<'a> {
    pub refusals: Vec<Refusal>,
    missing_rights: &'a [String],
}

impl<'a> Obstacles<'a> {
    pub fn new<'r, R: Display + 'r>(
        refusals: impl IntoIterator<Item = &'r (String, R)>,
        missing_rights: &'a [String],
    ) -> Self {
        let refusal = |(node, reason): &(String, R)| Refusal {
            node: node.clone(),
            reason: reason.to_string(),
        };
        Self {
            refusals: refusals.into_iter().map(refusal).collect(),
            missing_rights,
        }
    }

    pub fn render(&self) {
        for Refusal { node, reason } in &self.refusals {
            paragraph(BAD, "Refused: ", &format!("{node}: {reason}."));
        }
    }

    pub fn ensure_none(&self) -> anyhow::Result<()> {
        ensure!(
            self.missing_rights.is_empty(),
            "nothing was changed, because you may not {}",
            listed(self.missing_rights)
        );
        let refused = listed(self.refusals.iter().map(|refusal| &refusal.node));
        ensure!(
            refused.is_empty(),
            "nothing was changed, because of {refused}"
        );
        Ok(())
    }
}
