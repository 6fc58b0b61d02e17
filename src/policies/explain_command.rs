//! `berth explain`

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use anyhow::anyhow;
use anyhow::bail;
use berth_admission::decide::{NodeFacts, Reason, Rules};
use berth_admission::model::{ClusterDefault, Labels, syntax};
use berth_admission::policy::PolicySet;
use berth_admission::reserve::UseGrants;
use berth_admission::webhook_configuration::WebhookConfiguration;
use berth_admission::wording::listed;
use berth_scheduler::manifest::{self, Explanation, ManifestWorkload, Manifests, PodText};
use serde::Serialize;

use super::explain::{TargetCluster, fill_in, grants};
use super::explain_recorded;
use super::explain_view;
use crate::cli::exit::{Finished, Usage};
use crate::cli::flags::{self, Connection};
use crate::cli::format::Format;
use crate::cli::policies::{self, Policies};
use crate::cli::policies::{ASK_FOR_RIGHTS, MAY_NOT_READ};
use crate::cli::terminal::{complain, say, warn};
use crate::cluster::Cluster;
use crate::cluster::collection::Collection;
use crate::files;
use crate::snapshot::read_rules;

#[derive(clap::Args)]
#[command(group = clap::ArgGroup::new("input").required(true))]
pub struct Args {
    /// Workloads in the cluster, such as deployment/istiod
    #[arg(value_name = "KIND/NAME", group = "input")]
    objects: Vec<String>,
    /// Manifests: a file, a folder, or - for standard input (repeatable)
    #[arg(short, long, value_name = "FILE|DIR|-", group = "input")]
    filename: Vec<PathBuf>,
    #[command(flatten)]
    policies: Policies,
    /// The namespace of objects that name none
    #[arg(short, long, value_parser = flags::namespace)]
    namespace: Option<String>,
    /// Labels to assume on every namespace, over any that are known (repeatable)
    #[arg(long, visible_alias = "namespace-label", value_name = "KEY=VALUE,...", value_parser = syntax::label_list)]
    namespace_labels: Vec<Labels>,
    /// The seconds that the API server gives a pod by default, or NOT_READY,UNREACHABLE [default: the install's, or 300]
    #[arg(long, value_name = "SECONDS")]
    cluster_default_seconds: Option<ClusterDefault>,
    /// Print the results, with each resulting Pod, as data
    #[arg(short, long)]
    output: Option<Format>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Report<'a> {
    workloads: &'a [Explanation],
    passed_over: &'a BTreeMap<String, usize>,
    #[serde(skip_serializing_if = "<[_]>::is_empty")]
    not_judged: &'a [String],
    errors: &'a [String],
}

struct ExplainInput {
    /// None if the user may not read the policies.
    set: Option<PolicySet>,
    manifests: Manifests,
    configuration: Option<WebhookConfiguration>,
    cluster: Option<Cluster>,
}

pub async fn run(args: &Args, connection: &Connection) -> Finished {
    args.policies.ensure_one_stdin(&args.filename)?;
    let ExplainInput {
        set,
        manifests,
        configuration,
        cluster,
    } = gather(args, connection).await?;
    let set = match (set, &cluster) {
        (Some(set), _) => set,
        (None, Some(cluster)) if !args.objects.is_empty() => {
            return explain_recorded::run(cluster, &manifests.workloads, args.output).await;
        }
        (None, _) => bail!(
            "{MAY_NOT_READ}; name a workload as KIND/NAME, pass --policy FILE, or {ASK_FOR_RIGHTS}"
        ),
    };
    let mut rules = rules(args, set, &manifests, configuration)?;
    if let Some(cluster) = &cluster {
        rules.nodes = read_rules::node_facts(cluster, &rules.set).await?;
    }
    let mut target_cluster = match &cluster {
        Some(cluster) => Some(TargetCluster::read(cluster, &rules, &manifests).await?),
        None => None,
    };
    if let (Some(target_cluster), Some(cluster)) = (&mut target_cluster, &cluster)
        && !args.objects.is_empty()
        && let Some(not_asked) = target_cluster
            .ask_admission(cluster, &manifests.workloads)
            .await
    {
        warn(not_asked);
    }
    let (reservations, grants) = match (&target_cluster, &cluster) {
        (Some(target_cluster), Some(cluster)) => (
            target_cluster.reservations().clone(),
            grants(cluster, &rules).await?,
        ),
        _ => (rules.reservations(None), UseGrants::default()),
    };
    let mut explanations = Vec::new();
    let mut errors = manifests.errors.clone();
    for workload in &manifests.workloads {
        match manifest::explain(workload, &manifests, &rules) {
            Ok(mut explanation) => {
                if !workload.is_running {
                    explanation.face(&reservations, &grants);
                }
                if let Some(target_cluster) = &mut target_cluster {
                    explanation.next_pod =
                        target_cluster.next_pod(workload, &explanation, !args.objects.is_empty());
                    if !args.objects.is_empty() && !workload.is_running {
                        explanation.in_sync = target_cluster.is_in_sync(workload);
                    }
                }
                if args.output.is_none() {
                    explanation.pod = PodText::default();
                }
                explanations.push(explanation);
            }
            Err(error) => errors.push(error.to_string()),
        }
    }
    match args.output {
        Some(format) => format.print(&Report {
            workloads: &explanations,
            passed_over: &manifests.passed_over,
            not_judged: &manifests.not_judged,
            errors: &errors,
        })?,
        None => explain_view::render(&explanations, &manifests, errors.len()),
    }
    hint(args, &rules.set, &manifests, &explanations);
    for error in &errors {
        complain(error);
    }
    Ok(errors.is_empty()
        && explanations
            .iter()
            .all(|explanation| explanation.refused.is_none()))
}

fn rules(
    args: &Args,
    set: PolicySet,
    manifests: &Manifests,
    configuration: Option<WebhookConfiguration>,
) -> anyhow::Result<Rules> {
    let cluster_default = match (args.cluster_default_seconds, &configuration) {
        (Some(given), _) => given,
        (None, Some(configuration)) => configuration.cluster_default()?,
        (None, None) => ClusterDefault::default(),
    };
    let mut namespaces = BTreeMap::new();
    for ManifestWorkload { namespace, .. } in &manifests.workloads {
        namespaces.entry(namespace.clone()).or_insert_with(|| {
            let known = manifests.namespaces.get(namespace).into_iter();
            known
                .chain(&args.namespace_labels)
                .flat_map(Labels::iter)
                .collect()
        });
    }
    Ok(Rules {
        set,
        configuration,
        namespaces,
        cluster_default,
        nodes: NodeFacts::default(),
    })
}

/// Says what else the user could pass, where the input left something open.
fn hint(args: &Args, set: &PolicySet, manifests: &Manifests, explanations: &[Explanation]) {
    if !manifests.not_judged.is_empty() {
        warn(format_args!(
            "these may make pods, but hold no pod template, and are not judged: {}; pipe in what they expand to, as from `oc process` or `helm template`",
            listed(&manifests.not_judged)
        ));
    }
    let unlabelled: BTreeSet<&String> = manifests
        .workloads
        .iter()
        .map(|workload| &workload.namespace)
        .filter(|name| !manifests.namespaces.contains_key(*name))
        .collect();
    if !unlabelled.is_empty() && args.namespace_labels.is_empty() && set.needs_namespace_labels() {
        let names = listed(unlabelled);
        warn(format_args!(
            "a policy selects namespaces by label, and no labels are known for {names}; add the Namespace, or pass --namespace-labels"
        ));
    }
    let is_uncovered = |found: &Explanation| {
        found.namespace == "default"
            && found
                .notes
                .iter()
                .any(|note| note.reason == Reason::NoPolicy)
    };
    if args.namespace.is_none() && explanations.iter().any(is_uncovered) {
        say("Objects that name no namespace count as in `default`; -n changes that.");
    }
}

async fn gather(args: &Args, connection: &Connection) -> anyhow::Result<ExplainInput> {
    if args.objects.is_empty()
        && let Some(set) = args.policies.read_files()?
    {
        let namespace = args.namespace.as_deref().unwrap_or("default");
        let manifests = Manifests::read(&files::read_manifests(&args.filename)?, namespace);
        return Ok(ExplainInput {
            set: Some(set),
            manifests,
            configuration: None,
            cluster: None,
        });
    }
    let objects = match &args.objects[..] {
        [kind, names @ ..] if !kind.contains('/') && !names.is_empty() => {
            names.iter().map(|name| format!("{kind}/{name}")).collect()
        }
        objects => objects.to_vec(),
    };
    let wanted = objects
        .iter()
        .map(|object| locate(object))
        .collect::<Result<Vec<_>, _>>()?;
    let cluster = connection.open().await;
    let cluster = cluster.map_err(|error| {
        anyhow!("{error}, or work without a cluster with --policy FILE -f FILE")
    })?;
    let namespace = args
        .namespace
        .as_deref()
        .unwrap_or(cluster.default_namespace());
    let mut manifests = Manifests::read(&files::read_manifests(&args.filename)?, namespace);
    for (collection, name) in wanted {
        let object = cluster
            .untyped(collection, namespace)
            .get(name)
            .await?
            .value()?;
        let workload = ManifestWorkload::from_object(&object, namespace, &cluster.server);
        manifests.workloads.extend(workload?);
    }
    let set = args.policies.load_if_permitted(&cluster).await?;
    let mut configuration = None;
    if set.is_some() {
        fill_in(&cluster, &mut manifests).await?;
        configuration = policies::webhook_configuration_if_any(&cluster).await?;
    }
    Ok(ExplainInput {
        set,
        manifests,
        configuration,
        cluster: Some(cluster),
    })
}

/// `KIND/NAME` as a collection and a name.
fn locate(object: &str) -> Result<(Collection, &str), Usage> {
    let (kind, name) =
        flags::kind_and_name(object).map_err(|why| Usage(format!("{why}; for a file, use -f")))?;
    Ok((Collection::new(kind.api_version, kind.plural), name))
}
