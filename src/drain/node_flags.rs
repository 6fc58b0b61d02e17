//! The flags that choose nodes.

use anyhow::{bail, ensure};
use berth_admission::enroll::is_member;
use berth_admission::model::Node;
use berth_admission::shell;

use crate::cli::policies::Policies;
use crate::cli::terminal::warn;
use crate::cluster::{Cluster, read};
use crate::pools::find_pool::find_pool;

#[derive(clap::Args)]
#[command(group = clap::ArgGroup::new("nodes").required(true))]
pub struct NodeFlags {
    /// A BerthPool
    #[arg(group = "nodes")]
    pool: Option<String>,
    /// Choose nodes by label instead
    #[arg(short = 'l', long, group = "nodes", value_parser = selector)]
    selector: Option<String>,
    #[command(flatten)]
    policies: Policies,
}

fn selector(text: &str) -> Result<String, &'static str> {
    if text.trim().is_empty() {
        return Err("an empty selector would choose every node");
    }
    Ok(text.into())
}

impl NodeFlags {
    /// The command that lifts the cordons of these nodes.
    pub fn uncordon(&self) -> String {
        let nodes = match &self.pool {
            Some(pool) => self.policies.with_flags(pool),
            None => format!(
                "-l {}",
                shell::quoted(self.selector.as_deref().unwrap_or_default())
            ),
        };
        shell::inline(format_args!("berth pool uncordon {nodes}"))
    }

    pub async fn read(&self, cluster: &Cluster) -> anyhow::Result<Vec<Node>> {
        let selector = self.selector.as_deref().unwrap_or_default();
        let mut nodes = read::nodes(cluster, selector).await?;
        if let Some(name) = &self.pool {
            let set = self.policies.load(cluster).await?;
            if set.pool(name).is_none() && nodes.iter().any(|node| node.name == *name) {
                bail!(
                    "{name} is a node, not a BerthPool; choose it with -l kubernetes.io/hostname={name}"
                );
            }
            let pool = find_pool(&set, name)?;
            nodes.retain(|node| is_member(pool, node));
            ensure!(!nodes.is_empty(), "no node is in the pool {name}");
        }
        for node in nodes.extract_if(.., |node| node.is_control_plane()) {
            warn(format_args!(
                "{} is a control-plane node, and is left out",
                node.name
            ));
        }
        ensure!(!nodes.is_empty(), "no node matches {selector}");
        Ok(nodes)
    }
}
