//! How far a command looks.

use super::flags;
use super::terminal::warn;
use crate::cluster::{Cluster, read};
use crate::domain::model::Node;

#[derive(clap::Args)]
pub struct Reach {
    /// The namespace to look at [default: the context's]
    #[arg(short, long, value_parser = flags::namespace)]
    namespace: Option<String>,
    /// Look at every namespace
    #[arg(short = 'A', long, conflicts_with = "namespace")]
    all_namespaces: bool,
}

impl Reach {
    /// None for all.
    pub fn only<'a>(&'a self, cluster: &'a Cluster) -> Option<&'a str> {
        if self.all_namespaces {
            return None;
        }
        Some(
            self.namespace
                .as_deref()
                .unwrap_or(cluster.default_namespace()),
        )
    }
}

/// None if they may not be read, in which case the warning ends with `loss`.
pub async fn nodes_if_permitted(
    cluster: &Cluster,
    loss: &str,
) -> anyhow::Result<Option<Vec<Node>>> {
    match read::nodes(cluster, "").await {
        Err(error) if error.is_forbidden() => {
            warn(format_args!("you may not list nodes, so {loss}"));
            Ok(None)
        }
        result => Ok(Some(result?)),
    }
}
