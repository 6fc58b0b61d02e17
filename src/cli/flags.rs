//! Flags and values that several commands share.

use std::path::PathBuf;
use std::time::Duration;

use anyhow::anyhow;
use berth_scheduler::manifest::{KINDS, WorkloadKind};

use crate::cluster::{Cluster, ClusterError, ConnectionTarget};
pub use berth_admission::model::duration::parse as duration;
use berth_admission::model::syntax;
use berth_admission::shell;

#[derive(clap::Args)]
#[command(next_help_heading = "Cluster")]
pub struct Connection {
    /// The kubeconfig file to use, instead of $KUBECONFIG or ~/.kube/config
    #[arg(long, global = true, value_name = "FILE")]
    kubeconfig: Option<PathBuf>,
    /// The kubeconfig context to use
    #[arg(long, global = true, value_name = "NAME")]
    context: Option<String>,
    /// The user to act as
    #[arg(long = "as", global = true, value_name = "USER")]
    as_user: Option<String>,
    /// A group to act as (repeatable)
    #[arg(
        long = "as-group",
        global = true,
        value_name = "GROUP",
        requires = "as_user"
    )]
    as_groups: Vec<String>,
}

impl Connection {
    /// From now on, each command that Berth prints has these flags.
    pub fn repeat_in_commands(&self) {
        // The command may be run in another folder.
        let kubeconfig = self.kubeconfig.as_ref().map(|path| {
            let absolute = std::path::absolute(path).unwrap_or(path.clone());
            absolute.display().to_string()
        });
        let mut flags = Vec::new();
        for (flag, values) in [
            ("--kubeconfig", kubeconfig.as_slice()),
            ("--context", self.context.as_slice()),
            ("--as", self.as_user.as_slice()),
            ("--as-group", &self.as_groups),
        ] {
            flags.extend(values.iter().map(|value| (flag, value.as_str())));
        }
        shell::set_cluster_flags(&flags);
    }

    pub async fn open(&self) -> anyhow::Result<Cluster> {
        let destination = ConnectionTarget {
            kubeconfig: self.kubeconfig.clone(),
            context: self.context.clone(),
            as_user: self.as_user.clone(),
            as_groups: self.as_groups.clone(),
        };
        let cluster = Cluster::connect(&destination).await;
        cluster.map_err(|error| match error {
            ClusterError::Config(_) => anyhow!("{error}; pass --kubeconfig or set KUBECONFIG"),
            other => other.into(),
        })
    }
}

/// For flags on which 0 means no limit.
pub fn unless_zero(duration: Duration) -> Option<Duration> {
    (!duration.is_zero()).then_some(duration)
}

pub fn address(text: &str) -> Result<std::net::SocketAddr, &'static str> {
    let parsed = text.replacen("localhost:", "127.0.0.1:", 1).parse();
    parsed.map_err(|_| "expected an IP address and a port, such as 127.0.0.1:8443 or [::]:8443")
}

pub fn namespace(text: &str) -> Result<String, &'static str> {
    syntax::namespace_name(text)?;
    Ok(text.into())
}

/// `KIND/NAME`, in any of kubectl's spellings.
pub fn kind_and_name(object: &str) -> Result<(&'static WorkloadKind, &str), String> {
    let (kind, name) = object.split_once('/').unwrap_or((object, ""));
    let word = kind.split('.').next().unwrap_or_default();
    for kind in &KINDS {
        let spellings = [kind.name, kind.plural, kind.short];
        if !name.is_empty()
            && spellings
                .iter()
                .any(|known| known.eq_ignore_ascii_case(word))
        {
            return Ok((kind, name));
        }
    }
    let kinds = KINDS
        .each_ref()
        .map(|kind| kind.name.to_lowercase())
        .join(", ");
    Err(format!(
        "{object:?} is not KIND/NAME with one of the kinds {kinds}"
    ))
}

/// A number of seconds, which may be negative, or a duration.
pub fn seconds(text: &str) -> Result<i32, &'static str> {
    text.parse()
        .or_else(|_| Ok(duration(text)?.as_secs().try_into().unwrap_or(i32::MAX)))
}
