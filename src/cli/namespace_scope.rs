//! How far a command looks.

use berth_admission::model::{Node, Selector};
use berth_admission::wording::listed;
use berth_diagnosis::drift::PodFilter;

use super::flags;
use super::terminal::warn;
use crate::cluster::{Cluster, read};

#[derive(clap::Args)]
pub struct NamespaceScope {
    /// Only these workloads, such as deploy/web
    #[arg(value_name = "KIND/NAME", value_parser = workload)]
    workloads: Vec<(&'static str, String)>,
    /// Only the pods with these labels
    #[arg(short = 'l', long)]
    selector: Option<Selector>,
    /// The namespace to look at [default: the context's]
    #[arg(short, long, value_parser = flags::namespace)]
    namespace: Option<String>,
    /// Look at every namespace
    #[arg(short = 'A', long, conflicts_with = "namespace")]
    all_namespaces: bool,
}

fn workload(text: &str) -> Result<(&'static str, String), String> {
    flags::kind_and_name(text).map(|(kind, name)| (kind.name, name.into()))
}

impl NamespaceScope {
    pub fn pick(&self) -> PodFilter {
        PodFilter {
            workloads: self.workloads.clone(),
            labels: self.selector.clone().unwrap_or_default(),
        }
    }

    pub fn ensure_found(&self, any: bool) -> anyhow::Result<()> {
        let named = listed(
            self.workloads
                .iter()
                .map(|(kind, name)| format!("{kind} {name}")),
        );
        anyhow::ensure!(
            any || named.is_empty(),
            "found no running pod of {named}; check the name and -n"
        );
        Ok(())
    }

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
