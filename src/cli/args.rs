//! Flags that several commands share, and what they load.

use std::path::PathBuf;
use std::time::Duration;

use anyhow::bail;

use super::terminal::{say, warn};
use crate::cluster::{Api, read};
use crate::domain::install::Install;
use crate::domain::model;
use crate::domain::policy::{self, Checked, PolicySet};
use crate::domain::wording::{counted, listed};
use crate::domain::yaml::SourceFile;
use crate::files;

#[derive(clap::Args)]
#[command(next_help_heading = "Cluster")]
pub struct Connection {
    /// The kubeconfig file to use, instead of $KUBECONFIG or ~/.kube/config
    #[arg(long, global = true, value_name = "FILE")]
    kubeconfig: Option<PathBuf>,
    /// The kubeconfig context to use
    #[arg(long, global = true, value_name = "NAME")]
    context: Option<String>,
}

impl Connection {
    pub async fn open(&self) -> anyhow::Result<Api> {
        Ok(Api::connect(self.kubeconfig.as_deref(), self.context.as_deref()).await?)
    }
}

#[derive(clap::Args)]
pub struct Policies {
    /// Take BerthPolicy and BerthPool resources from a file or folder instead of the cluster (repeatable)
    #[arg(long = "policy", value_name = "FILE|DIR")]
    pub paths: Vec<PathBuf>,
}

impl Policies {
    pub fn read_files(&self) -> anyhow::Result<Option<PolicySet>> {
        if self.paths.is_empty() {
            return Ok(None);
        }
        compile(&files::read_all(&self.paths)?).map(Some)
    }

    pub async fn load(&self, api: &Api) -> anyhow::Result<PolicySet> {
        let (set, invalid) = self.read(api).await?;
        invalid.iter().for_each(warn);
        Ok(set)
    }

    /// Fails on an invalid resource: left out, it would look like a policy that was deleted.
    pub async fn load_whole(&self, api: &Api) -> anyhow::Result<PolicySet> {
        let (set, invalid) = self.read(api).await?;
        anyhow::ensure!(
            invalid.is_empty(),
            "nothing was changed, because {}",
            invalid.join("; ")
        );
        Ok(set)
    }

    /// Files stand in for all of the cluster's policies, which is easy to take for adding to them.
    pub async fn warn_of_replaced(&self, api: &Api, set: &PolicySet) {
        if self.paths.is_empty() {
            return;
        }
        let Ok((stored, _)) = read::resources(api).await else {
            return;
        };
        let names = stored.policies().map(|policy| &policy.name);
        let absent =
            listed(names.filter(|name| set.policies().all(|policy| policy.name != **name)));
        if !absent.is_empty() {
            warn(format_args!(
                "--policy replaces all of the cluster's policies, so these count as deleted: {absent}"
            ));
        }
    }

    async fn read(&self, api: &Api) -> anyhow::Result<(PolicySet, Vec<String>)> {
        if let Some(set) = self.read_files()? {
            return Ok((set, Vec::new()));
        }
        match read::resources(api).await {
            Err(error) if error.code() == Some(404) => {
                bail!("the cluster has no Berth CRDs; install Berth, or pass --policy FILE")
            }
            result => Ok(result?),
        }
    }
}

/// Shows each problem as `check` does, and fails if any is an error.
pub fn compile(sources: &[SourceFile]) -> anyhow::Result<PolicySet> {
    let checked = policy::check(sources);
    checked
        .findings
        .iter()
        .for_each(|finding| say(finding.render() + "\n"));
    checked
        .compile()
        .ok_or_else(|| anyhow::anyhow!(failure(&checked)))
}

pub fn failure(checked: &Checked) -> String {
    match checked.errors().count() {
        0 => "found no BerthPolicy or BerthPool in the files".into(),
        errors => format!("found {}", counted(errors, "problem")),
    }
}

/// The install, if there is one and it may be read. Without it, every namespace counts as in scope.
pub async fn install_if_any(api: &Api) -> anyhow::Result<Option<Install>> {
    let why = match read::installs(api).await {
        Ok(installs) if !installs.is_empty() => return Ok(installs.into_iter().next()),
        Ok(_) => "Berth's webhook is not installed",
        Err(error) if error.code() == Some(403) => "you may not read the webhook configuration",
        Err(error) => return Err(error.into()),
    };
    warn(format_args!(
        "{why}, so every namespace that a policy covers counts as in scope"
    ));
    Ok(None)
}

/// `90s`, `15m` or `1h30m` as kubectl takes them, days too, or a bare number of seconds.
pub fn duration(text: &str) -> Result<Duration, String> {
    const LONGEST: Duration = Duration::from_secs(20 * 365 * 86_400);
    let with_days = || {
        let span: jiff::Span = text.parse().ok()?;
        span.to_duration(jiff::SpanRelativeTo::days_are_24_hours())
            .ok()?
            .try_into()
            .ok()
    };
    let parsed = text
        .parse()
        .ok()
        .map(Duration::from_secs)
        .or_else(with_days);
    parsed
        .filter(|parsed| *parsed <= LONGEST)
        .ok_or_else(|| "expected a duration such as 90s, 15m or 1h30m".into())
}

pub fn namespace(text: &str) -> Result<String, &'static str> {
    model::syntax::namespace_name(text).map(|()| text.into())
}
