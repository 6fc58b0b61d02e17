//! `berth doctor`

use std::time::Duration;

use jiff::Timestamp;
use serde_json::{Value, json};

use super::Finished;
use super::args::{self, Connection};
use super::terminal::{BAD, Format, GOOD, WARN, print, safe};
use crate::cluster::paths::{CRDS, ENDPOINT_SLICES, SECRETS};
use crate::cluster::{Api, Error, Query, handshake, pods, read};
use crate::domain::diagnose::certificate::{self, Served};
use crate::domain::diagnose::{self, Check, Outcome, probe};
use crate::domain::install::{ENABLED_LABEL, Entry, Install, PODS_ENTRY, SECRET_ANNOTATION};
use crate::domain::model::Labelled;
use crate::domain::policy::{GROUP, Kind, PolicySet, crd};
use crate::domain::wording::{counted, listed};
use crate::reconcile::certificates::Secret;

const UPGRADE_CRDS: &str = "berth crds | kubectl apply --server-side --force-conflicts -f -";

#[derive(clap::Args)]
pub struct Args {
    /// The namespace to try a pod in [default: one that is in scope]
    #[arg(short, long, value_parser = args::namespace)]
    namespace: Option<String>,
    /// Only try the pod, which needs no right but to create pods there
    #[arg(long, requires = "namespace")]
    probe_only: bool,
    /// Print the checks as data
    #[arg(short, long)]
    output: Option<Format>,
}

struct Doctor {
    api: Api,
    checks: Vec<Check>,
}

pub async fn run(args: &Args, connection: &Connection) -> Finished {
    let mut doctor = Doctor {
        api: connection.open().await?,
        checks: Vec::new(),
    };
    match &args.namespace {
        Some(namespace) if args.probe_only => drop(doctor.probe(namespace, None).await?),
        namespace => doctor.examine(namespace.as_deref()).await?,
    }
    let failures = doctor
        .checks
        .iter()
        .filter(|check| check.outcome == Outcome::Failed)
        .count();
    if let Some(format) = args.output {
        format.print(&json!({"healthy": failures == 0, "checks": doctor.checks}))?;
        return Ok(failures == 0);
    }
    for Check {
        name,
        outcome,
        message,
    } in &doctor.checks
    {
        let mark = match outcome {
            Outcome::Ok => GOOD.paint("ok     "),
            Outcome::Warning => WARN.paint("warning"),
            Outcome::Failed => BAD.paint("FAILED "),
        };
        print(format_args!("{mark}  {name:<15}  {}", safe(message)));
    }
    print(if failures == 0 {
        "\nBerth works.".into()
    } else {
        format!("\nFound {}.", counted(failures, "problem"))
    });
    Ok(failures == 0)
}

impl Doctor {
    fn report(&mut self, outcome: Outcome, name: &'static str, message: impl Into<String>) {
        self.checks.push(outcome.of(name, message));
    }

    /// A check that can't be made is said to be so, and the rest go on.
    fn unless_failed<T>(
        &mut self,
        name: &'static str,
        result: Result<T, impl std::fmt::Display>,
    ) -> Option<T> {
        result
            .map_err(|error| self.report(Outcome::Warning, name, format!("not checked: {error}")))
            .ok()
    }

    async fn examine(&mut self, namespace: Option<&str>) -> anyhow::Result<()> {
        let installs = read::installs(&self.api).await?;
        let names = listed(installs.iter().map(|install| &install.metadata.name));
        match installs.len() {
            0 => self.report(
                Outcome::Failed,
                "webhook",
                format!("no webhook configuration has {PODS_ENTRY}; install the chart"),
            ),
            1 => self.report(Outcome::Ok, "webhook", format!("configured by {names}")),
            _ => self.report(
                Outcome::Failed,
                "webhook",
                format!("Berth is installed more than once: {names}"),
            ),
        }
        self.crds().await;
        let set = self.policies().await;
        if let Some((install, entry)) = installs
            .first()
            .and_then(|install| Some((install, install.pods_entry()?)))
        {
            let in_scope = self.namespaces(install, &set, namespace).await?;
            let reached = match in_scope {
                Some(namespace) => self.probe(&namespace, Some(install)).await?,
                None => false,
            };
            if !reached {
                self.endpoints(entry).await;
            }
            let served = self.served(install, entry).await;
            self.checks.push(certificate::judge(
                &entry.client_config.ca_bundle,
                served.as_ref(),
                Timestamp::now(),
            ));
        }
        let found = tokio::try_join!(read::nodes(&self.api, ""), read::daemon_sets(&self.api));
        if let Some((nodes, daemon_sets)) = self.unless_failed("pools", found) {
            self.checks.extend(diagnose::pools(
                &set,
                installs.first(),
                &nodes,
                &daemon_sets,
            ));
        }
        Ok(())
    }

    async fn crds(&mut self) {
        let schema = |crd: &Value| crd["spec"]["versions"][0]["schema"].clone();
        for kind in Kind::BOTH {
            let name = format!("{}.{GROUP}", kind.plural());
            let (outcome, message) = match self.api.get::<Value>(&CRDS.one("", &name)).await {
                Ok(found) if schema(&found) == schema(&crd::definition(kind)) => {
                    (Outcome::Ok, "is current".into())
                }
                Ok(_) => (
                    Outcome::Failed,
                    format!(
                        "is stale, or of another version than this berth; run `{UPGRADE_CRDS}`"
                    ),
                ),
                Err(error) if error.code() == Some(404) => (
                    Outcome::Failed,
                    format!("is missing; install the chart, or run `{UPGRADE_CRDS}`"),
                ),
                Err(error) => (Outcome::Warning, format!("not checked: {error}")),
            };
            self.report(outcome, "CRDs", format!("{name} {message}"));
        }
    }

    async fn policies(&mut self) -> PolicySet {
        let found = read::resources(&self.api).await;
        if found.as_ref().is_err_and(|error| error.code() == Some(404)) {
            return PolicySet::default();
        }
        let Some((set, invalid)) = self.unless_failed("policies", found) else {
            return PolicySet::default();
        };
        match set.policies().count() {
            0 => self.report(
                Outcome::Warning,
                "policies",
                "there is no valid BerthPolicy, so no pod is changed",
            ),
            count => self.report(
                Outcome::Ok,
                "policies",
                format!("{} in use", counted(count, "policy")),
            ),
        }
        invalid
            .into_iter()
            .for_each(|problem| self.report(Outcome::Failed, "policies", problem));
        set
    }

    /// Returns a namespace to try a pod in.
    async fn namespaces(
        &mut self,
        install: &Install,
        set: &PolicySet,
        only: Option<&str>,
    ) -> Result<Option<String>, Error> {
        let (mut best, mut count) = (None, 0);
        let all = read::namespaces(&self.api, only).await?;
        for policy in set.policies().filter(|_| only.is_none()) {
            let absent = listed(
                policy
                    .spec
                    .namespaces
                    .iter()
                    .flatten()
                    .filter(|name| !all.contains_key(*name)),
            );
            if !absent.is_empty() {
                self.report(
                    Outcome::Warning,
                    "namespaces",
                    format!(
                        "policy {} names {absent}, and there is no such namespace",
                        policy.name
                    ),
                );
            }
        }
        for (name, metadata) in all {
            let covering = set.covering(&name, &metadata.labels);
            if install.includes(&metadata.labels) {
                count += 1;
                for clash in diagnose::clashes(&metadata.annotations, &covering, set) {
                    self.report(
                        Outcome::Failed,
                        "annotations",
                        format!("namespace {name}: {clash}"),
                    );
                }
                let rank = (
                    metadata.deletion_timestamp.is_none(),
                    !covering.is_empty(),
                    std::cmp::Reverse(name),
                );
                best = best.max(Some(rank));
            } else if only.is_some()
                || covering
                    .iter()
                    .any(|policy| policy.spec.namespaces.is_some())
            {
                let labelled = metadata
                    .labels
                    .iter()
                    .chain([(ENABLED_LABEL, "true")])
                    .collect();
                let message = match install.includes(&labelled) {
                    true => format!(
                        "{name} is not opted in; run `kubectl label --overwrite namespace {name} {ENABLED_LABEL}=true`"
                    ),
                    false => {
                        format!(
                            "{name} is excluded, as Berth's own namespace and the chart's excludedNamespaces are"
                        )
                    }
                };
                self.report(Outcome::Failed, "namespaces", message);
            }
        }
        if count > 0 {
            self.report(
                Outcome::Ok,
                "namespaces",
                format!("{} in scope", counted(count, "namespace")),
            );
        } else if only.is_none() {
            let message = format!(
                "no namespace is opted in; run `kubectl label namespace NAME {ENABLED_LABEL}=true`"
            );
            self.report(Outcome::Failed, "namespaces", message);
        }
        Ok(best.map(|(.., name)| name.0))
    }

    /// Says whether the API server reached Berth.
    async fn probe(&mut self, namespace: &str, install: Option<&Install>) -> anyhow::Result<bool> {
        let mut result = pods::try_out(&self.api, namespace, &probe::pod()).await;
        for _ in 0..20 {
            // A new namespace gets its service account a moment later.
            if result.as_ref().is_err_and(|error| {
                error
                    .to_string()
                    .contains("error looking up service account")
            }) {
                tokio::time::sleep(Duration::from_millis(250)).await;
                result = pods::try_out(&self.api, namespace, &probe::pod()).await;
            }
        }
        let pod = format!("a dry-run pod in {namespace}");
        let reading = match result {
            Ok(admitted) => pods::view(&admitted.to_string(), probe::read)?,
            Err(error) => {
                let by_berth = error
                    .to_string()
                    .contains(&format!("{PODS_ENTRY}\" denied"));
                self.report(
                    Outcome::Failed,
                    "probe",
                    format!("{pod} was refused: {error}"),
                );
                return Ok(by_berth);
            }
        };
        if reading.reached {
            self.report(
                Outcome::Ok,
                "probe",
                format!("{pod} went through Berth: {}", reading.given),
            );
        } else {
            let hint = "if nothing else here fails, look for failed handshakes in Berth's log, then for a firewall or \
                        network policy that keeps the API server from Berth's port";
            self.report(
                Outcome::Failed,
                "probe",
                format!("{pod} came back unchanged; {hint}"),
            );
        }
        match install
            .map(Install::cluster_default)
            .zip(reading.cluster_default)
        {
            Some((Err(error), _)) => self.report(Outcome::Failed, "cluster default", error),
            Some((Ok(configured), real)) if configured != real => {
                let message = format!(
                    "the API server's is {real} s, not {configured}; set the chart's clusterDefaultSeconds"
                );
                self.report(Outcome::Failed, "cluster default", message);
            }
            Some((Ok(configured), _)) => self.report(
                Outcome::Ok,
                "cluster default",
                format!("{configured} s, as configured"),
            ),
            None => {}
        }
        Ok(reading.reached)
    }

    async fn endpoints(&mut self, entry: &Entry) {
        let Some(service) = &entry.client_config.service else {
            return;
        };
        let labels = format!("kubernetes.io/service-name={}", service.name);
        let (path, query) = (
            ENDPOINT_SLICES.within(&service.namespace),
            Query {
                labels: &labels,
                ..Query::default()
            },
        );
        let slices = self
            .api
            .list(&path, query, |json| serde_json::from_str::<Value>(json))
            .await;
        let Some(slices) = self.unless_failed("endpoints", slices) else {
            return;
        };
        let endpoints = slices
            .iter()
            .filter_map(|slice| slice["endpoints"].as_array())
            .flatten();
        let name = format!("Service {}/{}", service.namespace, service.name);
        match endpoints
            .filter(|endpoint| endpoint["conditions"]["ready"] != false)
            .count()
        {
            0 => self.report(
                Outcome::Failed,
                "endpoints",
                format!("{name} has no endpoints that are ready; look at Berth's pods"),
            ),
            ready => self.report(
                Outcome::Ok,
                "endpoints",
                format!("{name} has {ready} ready"),
            ),
        }
    }

    async fn served(&mut self, install: &Install, entry: &Entry) -> Option<Served> {
        if let Some(url) = &entry.client_config.url {
            let found = handshake::chain_at(url)
                .await
                .map_err(|error| format!("{url} can't be reached from here: {error}"));
            let (host, chain) = self.unless_failed("certificate", found)?;
            return Some(Served {
                chain: chain.into_bytes(),
                host,
                looked_after: false,
            });
        }
        let service = entry.client_config.service.as_ref()?;
        let name = install.metadata.annotations.label(SECRET_ANNOTATION)?;
        let found = self
            .api
            .get::<Secret>(&SECRETS.one(&service.namespace, name))
            .await;
        let (secret, host) = (self.unless_failed("certificate", found)?, service.host());
        let identity = secret.identity();
        let is_due = identity
            .renewal_reason(std::slice::from_ref(&host), Timestamp::now())
            .is_some();
        Some(Served {
            chain: identity.certificate.into_bytes(),
            host,
            looked_after: secret.is_self_managed() && !is_due,
        })
    }
}
