//! What the flags say to read, and which failures they ask for.

use anyhow::{Context, bail, ensure};
use berth_forecast::gate::{Baseline, Limits};
use berth_forecast::outage::{Scenario, Timing};
use berth_scheduler::ObjectKind;
use berth_scheduler::forecast_settings::ForecastSettings;

use super::args::Args;
use super::read::ForecastInput;
use crate::cli::exit::Usage;
use crate::cli::flags::Connection;
use crate::cli::policies;
use crate::cli::progress::Progress;
use crate::cluster::Cluster;
use crate::files;
use crate::snapshot::read_rules;

/// With the cluster, unless it is a dump.
pub async fn read(
    args: &Args,
    connection: &Connection,
) -> anyhow::Result<(ForecastInput, Option<Cluster>)> {
    args.policies.ensure_one_stdin(&args.filename)?;
    let preview = args.policies.read_files()?;
    if !args.filename.is_empty() {
        let counter = Progress::counter("Reading the dump: {bytes}");
        let dump = files::read_dump(&args.filename, |bytes| Box::new(counter.wrap_read(bytes)))?;
        return Ok((ForecastInput::of_dump(dump, preview, args.suggest)?, None));
    }
    let cluster = connection.open().await?;
    let is_preview = preview.is_some();
    let rules = match preview {
        Some(set) => {
            args.policies.warn_of_replaced(&cluster, &set).await;
            let configuration = policies::webhook_configuration_if_any(&cluster).await?;
            Ok(read_rules::read(&cluster, set, configuration, None).await?)
        }
        None => read_rules::installed(&cluster).await,
    };
    let counter = Progress::counter("Reading the cluster: {pos} pods");
    let own = args
        .namespace
        .as_deref()
        .unwrap_or(cluster.default_namespace());
    let input = ForecastInput::of_cluster(&cluster, rules, is_preview, args.suggest, own, || {
        counter.inc(1)
    })
    .await?;
    Ok((input, Some(cluster)))
}

pub fn scenarios(args: &Args, reading: &ForecastInput) -> anyhow::Result<Vec<Scenario>> {
    let ForecastInput {
        snapshot, rules, ..
    } = reading;
    if let Some(name) = &args.namespace {
        let is_unseen = snapshot.objects.lacks(ObjectKind::Namespaces).is_some();
        let exists = snapshot.objects.namespaces.contains_key(name)
            || snapshot.pods_in(name).next().is_some();
        ensure!(exists || is_unseen, "there is no namespace {name}");
    }
    if let Some(cause) = snapshot.objects.lacks(ObjectKind::Policies) {
        ensure!(
            !args.is_about_pools(),
            "no pool is known: {cause}; name its nodes with -l, or pass --policy"
        );
    }
    if args.now {
        return Ok(vec![Scenario::ongoing(snapshot, reading.now)]);
    }
    let choices = args.choices();
    if !choices.is_empty() {
        return Ok(vec![Scenario::of(&choices, snapshot, &rules.set)?]);
    }
    let all: Vec<Scenario> = args
        .extents()
        .flat_map(|extent| Scenario::each(extent, snapshot, &rules.set))
        .collect();
    let nouns: Vec<&str> = args.extents().map(|extent| extent.into()).collect();
    ensure!(
        !all.is_empty(),
        "there is no {} to try that has a ready node, and is less than the whole cluster",
        nouns.join(" or ")
    );
    Ok(all)
}

/// Joins the flags with the chart's value `forecast`.
pub fn settle_timing(args: &Args, input: &mut ForecastInput) -> Timing {
    let of_chart =
        ForecastSettings::of_chart(input.rules.configuration.as_ref()).unwrap_or_else(|error| {
            input.errors.push(error);
            ForecastSettings::default()
        });
    let settings = args.settings.clone().or(of_chart);
    let timing = Timing::new(&settings, input.minor);
    input.snapshot.scheduler_names = settings.scheduler_names;
    Timing {
        fast_eviction: args.fast_eviction,
        early_replacement: args.early_replacement,
        ..timing
    }
}

/// None without a gate.
pub fn limits(args: &Args, input: &ForecastInput) -> Option<Limits> {
    Some(Limits {
        default_seconds: args.max_outage_seconds()?,
        namespaces: input.snapshot.objects.namespace_needs.clone(),
    })
}

pub fn baseline(args: &Args) -> anyhow::Result<Baseline> {
    let Some(path) = &args.baseline else {
        return Ok(Baseline::default());
    };
    let mut others = args.filename.iter().chain(&args.policies.paths);
    ensure!(
        !files::is_stdin(path) || !others.any(|other| files::is_stdin(other)),
        Usage("only one of -f, --policy and --baseline can read standard input".into())
    );
    let file = files::read_file(path)?;
    let parse = || match file.decode() {
        (text, None) => Ok(Baseline::parse(&text)?),
        (_, Some(error)) => bail!("{}", error.message),
    };
    parse().with_context(|| format!("can't use {} as a baseline, which is the output of `forecast --max-outage DURATION -o json`", file.name))
}
