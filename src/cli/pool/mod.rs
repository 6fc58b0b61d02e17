//! `berth pool`

mod drain;
mod enroll;
mod eviction;
mod kubelet_args;
mod list;
mod uncordon;

use anyhow::{anyhow, ensure};

use super::Finished;
use super::args::{Connection, Policies};
use super::terminal::warn;
use crate::cluster::{Api, read};
use crate::domain::model::Node;
use crate::domain::policy::{PolicySet, Pool};
use crate::domain::wording::{listed, nearest};

#[derive(clap::Subcommand)]
pub enum Command {
    /// Show each pool's nodes, and the DaemonSets that its taints shut out
    List(list::Args),
    /// Give a pool's nodes the taints that were withheld, evicting first
    Enroll(enroll::Args),
    /// Cordon a pool's nodes, then evict their pods
    Drain(drain::Args),
    /// Undo Berth's cordons
    Uncordon(uncordon::Args),
    /// Print the kubelet flags with which a node joins already in the pool
    KubeletArgs(kubelet_args::Args),
}

pub async fn run(command: &Command, connection: &Connection) -> Finished {
    match command {
        Command::List(args) => list::run(args, connection).await,
        Command::Enroll(args) => enroll::run(args, connection).await,
        Command::Drain(args) => drain::run(args, connection).await,
        Command::Uncordon(args) => uncordon::run(args, connection).await,
        Command::KubeletArgs(args) => kubelet_args::run(args, connection).await,
    }
}

fn find<'s>(set: &'s PolicySet, name: &str) -> anyhow::Result<&'s Pool> {
    let names = || set.pools().map(|pool| pool.name.as_str());
    set.pool(name)
        .ok_or_else(|| match (nearest(name, names()), listed(names())) {
            (Some(near), _) => anyhow!("there is no BerthPool {name:?}; did you mean `{near}`?"),
            (None, all) if all.is_empty() => {
                anyhow!("there is no BerthPool {name:?}, nor any other")
            }
            (None, all) => anyhow!("there is no BerthPool {name:?}; the pools are {all}"),
        })
}

/// The nodes that a command acts on.
#[derive(clap::Args)]
#[command(group = clap::ArgGroup::new("nodes").required(true))]
struct Members {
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
        Err("an empty selector would choose every node")
    } else {
        Ok(text.into())
    }
}

impl Members {
    async fn read(&self, api: &Api) -> anyhow::Result<Vec<Node>> {
        let mut nodes = read::nodes(api, self.selector.as_deref().unwrap_or_default()).await?;
        if let Some(name) = &self.pool {
            let set = self.policies.load(api).await?;
            let is_a_node = set.pool(name).is_none() && nodes.iter().any(|node| node.name == *name);
            ensure!(
                !is_a_node,
                "{name} is a node, not a BerthPool; choose it with -l kubernetes.io/hostname={name}"
            );
            let pool = find(&set, name)?;
            nodes.retain(|node| crate::domain::enroll::is_member(pool, node));
            ensure!(!nodes.is_empty(), "no node is in the pool {name}");
        }
        for node in nodes.extract_if(.., |node| node.is_control_plane()) {
            warn(format_args!(
                "{} is a control-plane node, and is left out",
                node.name
            ));
        }
        ensure!(
            !nodes.is_empty(),
            "no node matches {}",
            self.selector.as_deref().unwrap_or_default()
        );
        Ok(nodes)
    }
}
