//! `berth cleanup`: undoes what Berth had under way when its controller went.

use std::collections::HashMap;
use std::time::Duration;

use anyhow::bail;
use berth_admission::model::Node;
use berth_admission::model::node::NodeView;
use berth_admission::wording::{counted, listed};
use berth_drain::silent_node::taint;
use berth_drain::surge::ending::Ending;
use berth_drain::surge::reading::replicas;
use berth_drain::{ActionError, DrainPod, cordon};
use jiff::Timestamp;
use k8s_openapi::api::apps::v1::Deployment;
use kube::ResourceExt;
use tokio::time::Instant;

use crate::cli::consent::Consent;
use crate::cli::exit::Finished;
use crate::cli::flags::Connection;
use crate::cli::terminal::{complain, print, safe, say};
use crate::cluster::collection::typed;
use crate::cluster::{Cluster, ClusterError, Query, from_json, nodes, read};
use crate::drain::uncordon_command;
use crate::snapshot::cache::ClusterCache;
use crate::surge::{self, ending};

/// For replacements to get ready, and for ReplicaSets to drop their spares.
const PATIENCE: Duration = Duration::from_secs(60);
const PAUSE: Duration = Duration::from_secs(1);

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    consent: Consent,
}

pub async fn run(args: &Args, connection: &Connection) -> Finished {
    let cluster = connection.open().await?;
    refuse_beside_a_controller(&cluster).await?;
    let cache = ClusterCache::new(&cluster, Default::default(), Default::default());
    cache.pods().changes().listed().await;
    let (all, surged) = (read::nodes(&cluster, "").await?, surged_pods(&cache)?);
    let is_cordoned = |node: &&Node| cordon::cordoned_by(node).is_some();
    let cordoned = Vec::from_iter(all.iter().filter(is_cordoned).cloned());
    let tainted = Vec::from_iter(all.iter().filter(|node| node.has_silent_taint()).cloned());
    let names = |nodes: &[Node]| Vec::from_iter(nodes.iter().map(|node| node.name.clone()));
    let plan = [
        (
            "To end the surge of",
            surged.iter().map(DrainPod::title).collect(),
        ),
        ("To uncordon", names(&cordoned)),
        ("To lift the silent taint of", names(&tainted)),
    ];
    for (what, names) in &plan {
        names
            .iter()
            .for_each(|name| print(format_args!("{what}: {}", safe(name))));
    }
    if plan.iter().all(|(_, names)| names.is_empty()) {
        say("Berth has nothing under way.");
        return Ok(true);
    } else if args.consent.is_dry_run() {
        return Ok(true);
    }
    args.consent.ask("Go on?")?;

    // A drain's surge is judged under its cordon, and a silent node's under its taint.
    let drained = all.iter().filter(|node| {
        surged
            .iter()
            .any(|pod| pod.node == node.name && !pod.has_surge_cause())
    });
    uncordon_command::close_surges(&cluster, &Vec::from_iter(drained.cloned())).await?;
    if !surged.is_empty() {
        say(format_args!(
            "Waiting up to {PATIENCE:?} for the surges to end."
        ));
    }
    let left = end_surges(&cache).await?;
    nodes::edit_all(&cluster, &cordoned, &|view: &NodeView<'_>| {
        cordon::uncordon(view, |by| by.is_some())
    })
    .await?;
    nodes::edit_all(&cluster, &tainted, &|view: &NodeView<'_>| {
        taint::patch(view, false, Timestamp::now())
    })
    .await?;
    if left.is_empty() {
        say("Berth has nothing under way now.");
    } else {
        complain(format_args!(
            "{} still surged: {}; run this again once their Deployments are whole, or delete them",
            counted(left.len(), "pod"),
            listed(left.iter().map(DrainPod::title))
        ));
    }
    Ok(left.is_empty())
}

/// It would do it all again, and it ends its own surges with more care.
async fn refuse_beside_a_controller(cluster: &Cluster) -> anyhow::Result<()> {
    let query = Query::default().labels("app.kubernetes.io/name=berth");
    for deployment in cluster
        .list::<Deployment>(typed::<Deployment>(), query, from_json)
        .await?
    {
        let name = deployment.name_any();
        if name.ends_with("-controller")
            && replicas(&deployment) > 0
            && deployment.metadata.deletion_timestamp.is_none()
        {
            bail!(
                "nothing was changed, because the Deployment {name} still runs; uninstall Berth or switch its controller off first"
            );
        }
    }
    Ok(())
}

/// With the spares that have Berth's deletion cost.
fn surged_pods(cache: &ClusterCache) -> Result<Vec<DrainPod>, ClusterError> {
    let mut pods = surge::with_a_record(cache)?;
    pods.retain(|pod| pod.has_surge_cause() || (pod.is_surged() && pod.is_at_stake()));
    Ok(pods)
}

/// Ends those that are no drain's. Returns all that are left.
async fn end_surges(cache: &ClusterCache) -> anyhow::Result<Vec<DrainPod>> {
    let (cluster, started) = (&cache.cluster, Instant::now());
    loop {
        let mut pods = surged_pods(cache)?;
        if pods.is_empty() || started.elapsed() > PATIENCE {
            return Ok(pods);
        }
        pods.retain(DrainPod::has_surge_cause);
        let all = read::nodes(cluster, "").await?;
        let node = |name: &str| all.iter().find(|node| node.name == name).cloned();
        let endings = HashMap::from_iter(pods.iter().map(|pod| (pod.uid.clone(), Ending::Now)));
        for members in ending::by_owner(&pods).values() {
            match ending::end(cluster, members, &endings, &node, |_, _| ()).await {
                Ok(()) | Err(ActionError::Outdated | ActionError::RefusedByBudget(_)) => {}
                Err(error) => bail!("{}: {error}", members[0].0.workload),
            }
        }
        tokio::time::sleep(PAUSE).await;
    }
}
