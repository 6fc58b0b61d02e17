//! The namespaces that a command looks at, and the rules that hold there.

use anyhow::anyhow;

use super::args;
use super::terminal::warn;
use crate::cluster::{Api, read};
use crate::domain::drift::Rules;
use crate::domain::install::Install;
use crate::domain::model::Node;
use crate::domain::policy::PolicySet;

#[derive(clap::Args)]
pub struct Reach {
    /// The namespace to look at [default: the context's]
    #[arg(short, long, value_parser = args::namespace)]
    namespace: Option<String>,
    /// Look at every namespace
    #[arg(short = 'A', long, conflicts_with = "namespace")]
    all_namespaces: bool,
}

impl Reach {
    /// None for all.
    pub fn only<'a>(&'a self, api: &'a Api) -> Option<&'a str> {
        (!self.all_namespaces).then(|| self.namespace.as_deref().unwrap_or(api.default_namespace()))
    }
}

pub async fn rules(
    api: &Api,
    set: PolicySet,
    install: Option<Install>,
    only: Option<&str>,
) -> anyhow::Result<Rules> {
    let cluster_default = install
        .as_ref()
        .map(Install::cluster_default)
        .transpose()
        .map_err(|error| anyhow!(error))?;
    let namespaces = match read::namespaces(api, only).await {
        Err(error)
            if error.code() == Some(403)
                && only.is_some()
                && install.is_none()
                && !set.needs_namespace_labels() =>
        {
            Default::default()
        }
        result => result?,
    };
    let namespaces = namespaces
        .into_iter()
        .map(|(name, metadata)| (name, metadata.labels))
        .collect();
    Ok(Rules {
        set,
        install,
        namespaces,
        cluster_default: cluster_default.unwrap_or_default(),
    })
}

/// None if they may not be read, in which case the warning ends with `loss`.
pub async fn nodes_if_permitted(api: &Api, loss: &str) -> anyhow::Result<Option<Vec<Node>>> {
    match read::nodes(api, "").await {
        Err(error) if error.code() == Some(403) => {
            warn(format_args!("you may not list nodes, so {loss}"));
            Ok(None)
        }
        result => Ok(Some(result?)),
    }
}
