//! Where a command takes the policies from: files, or else the cluster.

use std::path::PathBuf;

use anyhow::{Context, bail, ensure};
use berth_admission::policy::{self, Checked, PolicySet};
use berth_admission::shell;
use berth_admission::webhook_configuration::WebhookConfiguration;
use berth_admission::wording::{counted, listed};
use berth_admission::yaml::SourceFile;

use super::exit::Usage;
use super::terminal::{say, warn};
use crate::cluster::Cluster;
use crate::cluster::ClusterError;
use crate::cluster::read::{self, BerthResources};
use crate::files;

pub const MAY_NOT_READ: &str = "you may not list Berth's policies and pools";
pub const ASK_FOR_RIGHTS: &str = "ask to be listed in the chart's rbac.readers";

#[derive(clap::Args)]
pub struct Policies {
    /// Take BerthPolicy and BerthPool resources from a file or folder instead of the cluster (repeatable)
    #[arg(long = "policy", value_name = "FILE|DIR")]
    pub paths: Vec<PathBuf>,
}

impl Policies {
    /// The words by which another command finds the same pool.
    pub fn with_flags(&self, pool: &str) -> String {
        let mut words = shell::quoted(pool);
        for path in &self.paths {
            words += &format!(" --policy {}", shell::quoted(&path.to_string_lossy()));
        }
        words
    }

    /// `others` are the paths of `-f`.
    pub fn ensure_one_stdin(&self, others: &[PathBuf]) -> anyhow::Result<()> {
        let from_stdin = |paths: &[PathBuf]| paths.iter().any(|path| files::is_stdin(path));
        ensure!(
            !(from_stdin(others) && from_stdin(&self.paths)),
            Usage("only one of -f and --policy can read standard input".into())
        );
        Ok(())
    }

    pub fn read_files(&self) -> anyhow::Result<Option<PolicySet>> {
        if self.paths.is_empty() {
            return Ok(None);
        }
        compile(&files::read_all(&self.paths)?).map(Some)
    }

    pub async fn load(&self, cluster: &Cluster) -> anyhow::Result<PolicySet> {
        let resources = self.read(cluster).await?;
        for problem in &resources.invalid {
            warn(problem);
        }
        Ok(resources.set)
    }

    /// None if the user may not read them, as a namespace's own administrator may not.
    pub async fn load_if_permitted(&self, cluster: &Cluster) -> anyhow::Result<Option<PolicySet>> {
        match self.load(cluster).await {
            Err(error) if error.downcast_ref().is_some_and(ClusterError::is_forbidden) => Ok(None),
            result => result.map(Some),
        }
    }

    /// Fails on an invalid resource: left out, it would look like a policy that was deleted.
    pub async fn load_whole(&self, cluster: &Cluster) -> anyhow::Result<PolicySet> {
        let BerthResources { set, invalid } = self.read(cluster).await?;
        ensure!(
            invalid.is_empty(),
            "nothing was changed, because {}",
            invalid.join("; ")
        );
        Ok(set)
    }

    /// Files stand in for all of the cluster's policies, which is easy to take for adding to them.
    pub async fn warn_of_replaced(&self, cluster: &Cluster, set: &PolicySet) {
        if self.paths.is_empty() {
            return;
        }
        let Ok(stored) = read::resources(cluster).await else {
            return;
        };
        let names = stored.set.policies().map(|policy| &policy.name);
        let absent =
            listed(names.filter(|name| set.policies().all(|policy| policy.name != **name)));
        if !absent.is_empty() {
            warn(format_args!(
                "--policy replaces all of the cluster's policies, so these count as deleted: {absent}"
            ));
        }
    }

    async fn read(&self, cluster: &Cluster) -> anyhow::Result<BerthResources> {
        if let Some(set) = self.read_files()? {
            return Ok(BerthResources {
                set,
                invalid: Vec::new(),
            });
        }
        match read::resources(cluster).await {
            Err(error) if error.is_not_found() => {
                bail!("the cluster has no Berth CRDs; install Berth, or pass --policy FILE")
            }
            result => Ok(result?),
        }
    }
}

/// Shows each problem as `check` does, and fails if any is an error.
pub fn compile(sources: &[SourceFile]) -> anyhow::Result<PolicySet> {
    let checked = policy::check(sources);
    for finding in &checked.findings {
        say(finding.render() + "\n");
    }
    checked.compile().with_context(|| failure(&checked))
}

pub fn failure(checked: &Checked) -> String {
    match checked.errors().count() {
        0 => "found no BerthPolicy or BerthPool in the files".into(),
        errors => format!("found {}", counted(errors, "problem")),
    }
}

/// The install, if there is one and it may be read. Without it, every namespace counts as in scope.
pub async fn webhook_configuration_if_any(
    cluster: &Cluster,
) -> anyhow::Result<Option<WebhookConfiguration>> {
    let why = match read::configurations(cluster).await {
        Ok(configurations) if !configurations.is_empty() => {
            return Ok(configurations.into_iter().next());
        }
        Ok(_) => "Berth's webhook is not installed",
        Err(error) if error.is_forbidden() => "you may not read the webhook configuration",
        Err(error) => return Err(error.into()),
    };
    warn(format_args!(
        "{why}, so every namespace that a policy covers counts as in scope"
    ));
    Ok(None)
}
