//! The subcommands of `berth pool`.

use super::{enroll_command, kubelet_args, list};
use crate::cli::exit::Finished;
use crate::cli::flags::Connection;
use crate::drain::{self, uncordon_command};

#[derive(clap::Subcommand)]
pub enum PoolCommand {
    /// Show each pool's nodes, and the DaemonSets that its taints shut out
    List(list::Args),
    /// Give a pool's nodes the taints that were deferred, evicting first
    Enroll(enroll_command::Args),
    /// Cordon a pool's nodes, then evict their pods
    Drain(drain::command::Args),
    /// Undo Berth's cordons
    Uncordon(uncordon_command::Args),
    /// Print the kubelet flags with which a node joins already in the pool
    KubeletArgs(kubelet_args::Args),
}

pub async fn run(command: &PoolCommand, connection: &Connection) -> Finished {
    match command {
        PoolCommand::List(args) => list::run(args, connection).await,
        PoolCommand::Enroll(args) => enroll_command::run(args, connection).await,
        PoolCommand::Drain(args) => drain::command::run(args, connection).await,
        PoolCommand::Uncordon(args) => uncordon_command::run(args, connection).await,
        PoolCommand::KubeletArgs(args) => kubelet_args::run(args, connection).await,
    }
}
