//! `berth explain`

use std::path::PathBuf;

use anyhow::{anyhow, ensure};
use serde_json::{Value, json};

use super::args::{self, Connection, Policies};
use super::terminal::{BAD, BOLD, DIM, Format, GOOD, WARN, complain, print, safe, say, warn};
use super::{Finished, Usage};
use crate::cluster::paths::{RUNTIME_CLASSES, Resource};
use crate::cluster::{Api, read};
use crate::domain::decide::{Context, Reason};
use crate::domain::install::Install;
use crate::domain::manifest::{self, Explanation, KINDS, Manifests, Setting, Workload};
use crate::domain::model::ClusterDefault;
use crate::domain::model::{Failure, Labels, syntax};
use crate::domain::policy::{PolicySet, Strength};
use crate::domain::wording::{counted, listed};
use crate::files;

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
    #[arg(short, long, value_parser = args::namespace)]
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

struct Gathered {
    set: PolicySet,
    manifests: Manifests,
    install: Option<Install>,
}

pub async fn run(args: &Args, connection: &Connection) -> Finished {
    let from_stdin = |paths: &[PathBuf]| paths.iter().any(|path| files::is_stdin(path));
    let one_stdin = !(from_stdin(&args.filename) && from_stdin(&args.policies.paths));
    ensure!(
        one_stdin,
        Usage("only one of -f and --policy can read standard input".into())
    );
    let Gathered {
        set,
        manifests,
        install,
    } = gather(args, connection).await?;
    let installed_default = || {
        install
            .as_ref()
            .map_or(Ok(ClusterDefault::default()), Install::cluster_default)
    };
    let cluster_default = args
        .cluster_default_seconds
        .map_or_else(installed_default, Ok)
        .map_err(|error| anyhow!(error))?;

    let (mut explanations, mut errors, mut unlabelled) = (
        Vec::new(),
        manifests.errors.clone(),
        std::collections::BTreeSet::new(),
    );
    for workload in &manifests.workloads {
        let known = manifests.namespaces.get(&workload.namespace);
        if known.is_none() && args.namespace_labels.is_empty() && set.needs_namespace_labels() {
            unlabelled.insert(&workload.namespace);
        }
        let labels: Labels = known
            .into_iter()
            .chain(&args.namespace_labels)
            .flat_map(Labels::iter)
            .collect();
        let in_scope = install
            .as_ref()
            .is_none_or(|install| install.includes(&labels.of_namespace(&workload.namespace)));
        let covering = set.covering(&workload.namespace, &labels);
        let running = !args.objects.is_empty() && workload.kind == "Pod";
        let context = Context {
            set: &set,
            covering: &covering,
            cluster_default,
            running,
        };
        match manifest::explain(workload, &manifests, context, in_scope) {
            Ok(explanation) => explanations.push(explanation),
            Err(error) => errors.push(error.to_string()),
        }
    }
    match args.output {
        Some(format) => {
            format.print(&json!({"workloads": explanations, "passedOver": manifests.passed_over, "errors": errors}))?
        }
        None => render(&explanations, &manifests),
    }
    if !unlabelled.is_empty() {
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
    errors.iter().for_each(complain);
    Ok(errors.is_empty()
        && explanations
            .iter()
            .all(|explanation| explanation.refused.is_none()))
}

async fn gather(args: &Args, connection: &Connection) -> anyhow::Result<Gathered> {
    let read_files = |namespace: &str| {
        Ok::<_, files::ReadError>(Manifests::read(
            &files::read_all(&args.filename)?,
            namespace,
        ))
    };
    if args.objects.is_empty()
        && let Some(set) = args.policies.read_files()?
    {
        return Ok(Gathered {
            set,
            manifests: read_files(args.namespace.as_deref().unwrap_or("default"))?,
            install: None,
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
    let api = connection.open().await.map_err(|error| {
        anyhow!("{error}, or work without a cluster with --policy FILE -f FILE")
    })?;
    let namespace = args.namespace.as_deref().unwrap_or(api.default_namespace());
    let mut manifests = read_files(namespace)?;
    for (resource, name) in wanted {
        let object: Value = api.get(&resource.one(namespace, name)).await?;
        manifests.workloads.extend(
            Workload::from_object(&object, namespace, &api.server)
                .map_err(|error| anyhow!(error))?,
        );
    }
    fill_in(&api, &mut manifests).await?;
    Ok(Gathered {
        set: args.policies.load(&api).await?,
        manifests,
        install: args::install_if_any(&api).await?,
    })
}

fn locate(object: &str) -> Result<(Resource, &str), Usage> {
    let found = object
        .split_once('/')
        .filter(|(_, name)| !name.is_empty())
        .and_then(|(kind, name)| {
            let word = kind.split('.').next()?;
            let kind = KINDS.iter().find(|kind| {
                [kind.name, kind.plural, kind.short]
                    .iter()
                    .any(|known| known.eq_ignore_ascii_case(word))
            })?;
            Some((
                Resource {
                    api_version: kind.api_version,
                    plural: kind.plural,
                },
                name,
            ))
        });
    let kinds = KINDS
        .each_ref()
        .map(|kind| kind.name.to_lowercase())
        .join(", ");
    found.ok_or_else(|| {
        Usage(format!(
            "{object:?} is not KIND/NAME with one of the kinds {kinds}; for a file, use -f"
        ))
    })
}

/// Reads the namespaces and RuntimeClasses that the input doesn't give.
async fn fill_in(
    api: &Api,
    Manifests {
        workloads,
        namespaces,
        runtime_classes,
        ..
    }: &mut Manifests,
) -> anyhow::Result<()> {
    for workload in workloads {
        if !namespaces.contains_key(&workload.namespace) {
            match read::namespaces(api, Some(&workload.namespace)).await {
                Ok(found) => namespaces.extend(
                    found
                        .into_iter()
                        .map(|(name, metadata)| (name, metadata.labels)),
                ),
                Err(error) if error.code() == Some(404) => {}
                Err(error) => return Err(error.into()),
            }
        }
        if let Some(name) = workload.pod["spec"]["runtimeClassName"]
            .as_str()
            .filter(|name| !runtime_classes.contains_key(*name))
        {
            match api.get::<Value>(&RUNTIME_CLASSES.one("", name)).await {
                Ok(class) => drop(runtime_classes.insert(name.into(), class["scheduling"].clone())),
                Err(error) => warn(format_args!(
                    "RuntimeClass {name} is left out of account: {error}"
                )),
            }
        }
    }
    Ok(())
}

fn source<T>(setting: &Setting<T>) -> String {
    match (&setting.policy, &setting.component) {
        (Some(policy), Some(component)) => {
            DIM.paint(format_args!("policy {policy}, component {component}"))
        }
        (Some(policy), None) => DIM.paint(format_args!("policy {policy}, defaults")),
        _ => String::new(),
    }
}

fn render_one(explanation: &Explanation) {
    let Explanation {
        kind,
        namespace,
        name,
        placement,
        ..
    } = explanation;
    print(BOLD.paint(format_args!("{kind} {namespace}/{name}")));
    let row = |title: &str, value: String, changed: bool, source: String| {
        let value = format!("{value:<24}");
        print(
            format!(
                "  {title:<12} {} {source}",
                if changed {
                    GOOD.paint(value)
                } else {
                    safe(value)
                }
            )
            .trim_end(),
        );
    };
    for (failure, wait) in Failure::BOTH
        .into_iter()
        .zip([&explanation.not_ready, &explanation.unreachable])
    {
        let (before, after) = (wait.result.before, wait.result.after);
        let value = if before == after {
            format!("{before}, unchanged")
        } else {
            format!("{before} → {after}")
        };
        row(failure.name(), value, before != after, source(wait));
    }
    let place = match (
        &placement.result.pool,
        placement.result.strength,
        placement.result.changes.is_empty(),
    ) {
        (Some(pool), Some(Strength::Required), _) => format!("pool {pool}"),
        (Some(pool), Some(strength), _) => format!("pool {pool} ({strength:?})"),
        (.., false) => "changed".into(),
        _ => "unchanged".into(),
    };
    row(
        "placement",
        place,
        !placement.result.changes.is_empty(),
        source(placement),
    );
    placement
        .result
        .changes
        .iter()
        .for_each(|change| print(format_args!("  {:<12}   {}", "", safe(change))));
    for note in &explanation.notes {
        let (tone, title) = match note.reason {
            Reason::Denied => (BAD, "refused"),
            Reason::Audit => (WARN, "audit"),
            reason if reason.warns() => (WARN, "warning"),
            _ => (DIM, "left alone"),
        };
        print(format_args!(
            "  {} {}",
            tone.paint(format_args!("{title:<12}")),
            note.message
        ));
    }
    print("");
}

fn render(explanations: &[Explanation], manifests: &Manifests) {
    explanations.iter().for_each(render_one);
    let refused = explanations
        .iter()
        .filter(|explanation| explanation.refused.is_some())
        .count();
    let changed = explanations
        .iter()
        .filter(|explanation| explanation.changed)
        .count();
    let unchanged = explanations.len() - changed - refused;
    let others = match manifests.passed_over.values().sum() {
        0 => String::new(),
        count => {
            let kinds = listed(
                manifests
                    .passed_over
                    .iter()
                    .map(|(kind, count)| format!("{count} {kind}")),
            );
            format!(
                " Passed over {}: {}.",
                counted(count, "other object"),
                safe(kinds)
            )
        }
    };
    let workloads = counted(explanations.len(), "workload");
    print(format_args!(
        "{workloads}: {changed} changed, {unchanged} unchanged, {refused} refused.{others}"
    ));
}
