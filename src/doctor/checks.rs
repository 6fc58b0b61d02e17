//! Proves through the API server that an install works, or finds the cause. It stores nothing.

use std::fmt::Display;
use std::time::Duration;

use berth_admission::decide::{DecisionContext, NodeFacts};
use berth_admission::model::Labelled;
use berth_admission::model::Node;
use berth_admission::model::labels::NamedLabels;
use berth_admission::model::pod::PodRef;
use berth_admission::policy::{Kind, PolicySet};
use berth_admission::webhook_configuration::{
    PODS_ENTRY, SECRET_ANNOTATION, Service, WebhookConfiguration, WebhookEntry,
};
use berth_diagnosis::doctor::certificate::{self, Served};
use berth_diagnosis::doctor::probe::{self, Expected, ProbeResult};
use berth_diagnosis::doctor::{self as diagnose, Check, namespaces, setup};
use berth_diagnosis::drift::warnings::{BUNCHED, DRAIN, NODES, surge_warning};
use berth_diagnosis::drift::{Finding, PodFilter};
use berth_drain::silent_node;
use berth_forecast::fence;
use berth_scheduler::probe_report;
use jiff::Timestamp;
use k8s_openapi::api::core::v1::Secret;
use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition;

use crate::cli::policies::ASK_FOR_RIGHTS;
use crate::cluster::collection::ENDPOINT_SLICES;
use crate::cluster::collection::PODS;
use crate::cluster::rights::Right;
use crate::cluster::{
    Cluster, ClusterError, Query, from_json, pods, read, secret, served_certificate,
};
use crate::pools::reserve;
use crate::runner::control::{Control, RunError};
use crate::running_pods::status;
use crate::snapshot::read_rules;

/// A new namespace gets its service account a moment later, and a replica hears of an edit a moment later.
const PROBE_TRIES: usize = 20;
const PROBE_PAUSE: Duration = Duration::from_millis(250);

/// The plan of a run.
#[derive(Clone, Copy)]
pub enum DoctorPlan<'a> {
    /// It needs no right but to create pods there. If the probe fails, it reads `service`'s endpoints.
    ProbeOnly {
        namespace: &'a str,
        service: Option<&'a Service>,
    },
    /// The probe goes to `namespace`, or else to one that is in scope.
    Whole { namespace: Option<&'a str> },
}

impl DoctorPlan<'_> {
    /// Each check is also sent as it is made.
    #[tracing::instrument(name = "doctor", skip_all)]
    pub async fn run(
        self,
        cluster: &Cluster,
        control: &Control<'_, Check>,
    ) -> Result<Vec<Check>, RunError> {
        let mut doctor = Doctor {
            cluster,
            control,
            checks: Vec::new(),
        };
        let work = async {
            match self {
                Self::ProbeOnly { namespace, service } => {
                    let reached = doctor.probe(namespace, None, None).await;
                    if !reached && let Some(service) = service {
                        doctor.endpoints(service).await;
                    }
                }
                Self::Whole { namespace } => doctor.examine(namespace).await?,
            }
            Ok(doctor.checks)
        };
        control.unless_cancelled(work).await
    }
}

struct Doctor<'a> {
    cluster: &'a Cluster,
    control: &'a Control<'a, Check>,
    checks: Vec<Check>,
}

impl Doctor<'_> {
    fn report(&mut self, checks: impl IntoIterator<Item = Check>) {
        for check in checks {
            self.control.report(check.clone());
            self.checks.push(check);
        }
    }

    /// A check that can't be made is said to be so, and the rest go on.
    fn unless_failed<T>(
        &mut self,
        name: &'static str,
        result: Result<T, impl Display>,
    ) -> Option<T> {
        if let Err(error) = &result {
            self.report([Check::not_made(name, error)]);
        }
        result.ok()
    }

    async fn examine(&mut self, namespace: Option<&str>) -> Result<(), ClusterError> {
        let configurations = match read::configurations(self.cluster).await {
            Err(error) if error.is_forbidden() => return self.examine_as_a_team(namespace).await,
            result => result?,
        };
        let nodes = read::nodes(self.cluster, "").await;
        let warnings = fence::node_warnings(nodes.iter().flatten());
        self.report(
            warnings
                .iter()
                .map(|warning| Check::warning("nodes", warning)),
        );
        self.report([setup::webhook(&configurations)]);
        self.crd(Kind::Policy).await;
        self.crd(Kind::Pool).await;
        let set = self.policies().await;
        if let Some(configuration) = configurations.first()
            && let Some(entry) = configuration.pods_entry()
        {
            self.webhook(configuration, entry, &set, namespace).await?;
            if let (Ok(nodes), Some(service)) = (&nodes, &entry.client_config.service) {
                self.early_replacement(&service.namespace, nodes).await;
            }
        }
        if let (Ok(nodes), []) = (&nodes, configurations.as_slice()) {
            self.leftovers(nodes).await;
        }
        let daemon_sets = read::daemon_sets(self.cluster).await;
        let found = nodes.and_then(|nodes| Ok((nodes, daemon_sets?)));
        if let Some((nodes, daemon_sets)) = self.unless_failed("pools", found) {
            self.report(diagnose::pools(
                &set,
                configurations.first(),
                &nodes,
                &daemon_sets,
            ));
        }
        self.controller_conditions(&set).await;
        if let Some(configuration) = configurations.into_iter().next() {
            self.workloads(set, configuration, namespace).await;
        }
        Ok(())
    }

    /// With rights in one namespace, the probe is all that there is.
    async fn examine_as_a_team(&mut self, namespace: Option<&str>) -> Result<(), ClusterError> {
        let namespace = namespace.unwrap_or(self.cluster.default_namespace());
        if self.may_probe(namespace).await? {
            let is_reached = self.probe(namespace, None, None).await;
            if !is_reached && let Some(hint) = read::lack_of_opt_in(self.cluster, namespace).await {
                self.report([Check::warning("namespaces", hint)]);
            }
        }
        let cause = format!(
            "you may not read the webhook configuration, so neither the policies, the pools nor the certificate were looked at; {ASK_FOR_RIGHTS}"
        );
        self.report([Check::not_made("install", cause)]);
        Ok(())
    }

    async fn may_probe(&mut self, namespace: &str) -> Result<bool, ClusterError> {
        let may = self
            .cluster
            .may(Right {
                namespace,
                ..Right::to("create", "pods")
            })
            .await?;
        if !may {
            self.report([Check::not_made(
                "probe",
                format!("you may not create pods in {namespace}"),
            )]);
        }
        Ok(may)
    }

    /// Whoever may not list Berth's pods still has the policies' conditions, and the nodes' warnings.
    async fn early_replacement(&mut self, namespace: &str, nodes: &[Node]) {
        let report = |json: &str| {
            pods::view(json, |pod| {
                let text = pod.metadata.annotation(probe_report::ANNOTATION);
                pod.status().is_ready().then(|| probe_report::read(&text?))
            })
        };
        let query = Query::within(namespace).labels(silent_node::POD_LABEL);
        if let Ok(replicas) = self.cluster.list(PODS, query, report).await {
            let reports = Vec::from_iter(replicas.into_iter().flatten());
            self.report(diagnose::early_replacement(&reports, nodes));
        }
    }

    async fn leftovers(&mut self, nodes: &[Node]) {
        let surged = |json: &str| pods::view(json, |pod| Some(surge_warning(pod)?.subject));
        let pods = self.cluster.list(PODS, Query::default(), surged).await;
        if let Some(pods) = self.unless_failed("cleanup", pods) {
            let surged = Vec::from_iter(pods.into_iter().flatten());
            self.report(diagnose::leftovers(nodes, &surged));
        }
    }

    /// What the policies and pools ask of the controller. A condition may outlive it, so reservations are looked up.
    async fn controller_conditions(&mut self, set: &PolicySet) {
        for item in read::stored(self.cluster, Kind::Pool)
            .await
            .unwrap_or_default()
        {
            if let Some(pool) = item.pool() {
                self.report(diagnose::controller_conditions(
                    pool,
                    &item.status,
                    item.generation,
                ));
            }
        }
        for item in read::stored(self.cluster, Kind::Policy)
            .await
            .unwrap_or_default()
        {
            self.report(diagnose::policy_jobs(&item.name, &item.status));
        }
        if !set.reserved_pools().is_empty() {
            let found = reserve::in_force(self.cluster).await;
            if let Some(records) = self.unless_failed("reservations", found) {
                self.report(diagnose::reservations(set, &records));
            }
        }
    }

    async fn workloads(
        &mut self,
        set: PolicySet,
        configuration: WebhookConfiguration,
        only: Option<&str>,
    ) {
        let rules = read_rules::read(self.cluster, set, Some(configuration), only).await;
        let Some(rules) = self.unless_failed("workloads", rules) else {
            return;
        };
        let report = status::report(self.cluster, Ok(&rules), only, &PodFilter::default()).await;
        if let Some(report) = self.unless_failed("workloads", report) {
            self.report(diagnose::workloads(&report.workloads));
            for Finding {
                subject, message, ..
            } in report
                .warnings
                .iter()
                .filter(|warning| ![BUNCHED, DRAIN, NODES].contains(&warning.kind))
            {
                self.report([Check::warning("workloads", format!("{subject}: {message}"))]);
            }
            self.report(
                report
                    .errors
                    .first()
                    .map(|error| Check::not_made("workloads", error)),
            );
        }
    }

    async fn crd(&mut self, kind: Kind) {
        let name = setup::crd_name(kind);
        let check = match self
            .cluster
            .global::<CustomResourceDefinition>()
            .find(&name)
            .await
        {
            Ok(found) => setup::definition(kind, found.as_ref()),
            Err(error) => Check::warning("CRDs", format!("{name} not checked: {error}")),
        };
        self.report([check]);
    }

    async fn policies(&mut self) -> PolicySet {
        match read::resources(self.cluster).await {
            Ok(resources) => {
                self.report(setup::policies(&resources.set, &resources.invalid));
                return resources.set;
            }
            // The check of the CRDs has said so.
            Err(error) if error.is_not_found() => {}
            Err(error) => self.report([Check::not_made("policies", error)]),
        }
        PolicySet::default()
    }

    async fn webhook(
        &mut self,
        configuration: &WebhookConfiguration,
        entry: &WebhookEntry,
        set: &PolicySet,
        only: Option<&str>,
    ) -> Result<(), ClusterError> {
        let all = match read::namespaces(self.cluster, only).await {
            Err(error) if error.is_forbidden() && only.is_none() => {
                self.report([Check::not_made(
                    "probe",
                    "you may not list namespaces, so name one with -n",
                )]);
                return Ok(());
            }
            result => result?,
        };
        self.report(namespaces::judge(&all, only.is_some(), configuration, set));
        let reached = match namespaces::for_probe(&all, configuration, set) {
            Some(name) if !self.may_probe(name).await? => false,
            Some(name) => {
                let namespace = &all[name];
                let context = DecisionContext {
                    set,
                    covering: &set.covering(name, &namespace.labels),
                    nodes: NodeFacts::NO_CLUSTER,
                    namespace: NamedLabels::new(name, Some(&namespace.labels)),
                    cluster_default: configuration.cluster_default().unwrap_or_default(),
                    running: false,
                };
                // With no policy in the cluster, the webhook may well serve files.
                let context = set.policies().next().map(|_| context);
                self.probe(
                    name,
                    Some(configuration),
                    Some(Expected { namespace, context }),
                )
                .await
            }
            None => false,
        };
        let config = &entry.client_config;
        if !reached && let Some(service) = &config.service {
            self.endpoints(service).await;
        }
        let served = match (&config.url, &config.service) {
            (Some(url), _) => self.served_at(url).await,
            (None, Some(service)) => self.served_from_secret(configuration, service).await,
            (None, None) => None,
        };
        self.report([certificate::judge(
            &config.ca_bundle,
            served.as_ref(),
            Timestamp::now(),
        )]);
        Ok(())
    }

    /// Says whether the API server reached Berth.
    async fn probe(
        &mut self,
        namespace: &str,
        configuration: Option<&WebhookConfiguration>,
        expected: Option<Expected<'_>>,
    ) -> bool {
        match try_probe(self.cluster, namespace, expected).await {
            Ok(reading) => {
                self.report(reading.judge(namespace, configuration));
                reading.reached
            }
            Err(error) => {
                let message = format!("a dry-run pod in {namespace} was refused: {error}");
                self.report([Check::failed("probe", &message)]);
                message.contains(&format!("{PODS_ENTRY}\" denied"))
            }
        }
    }

    async fn endpoints(&mut self, service: &Service) {
        let labels = format!("kubernetes.io/service-name={}", service.name);
        let query = Query::within(&service.namespace).labels(&labels);
        let slices = self.cluster.list(ENDPOINT_SLICES, query, from_json).await;
        if let Some(slices) = self.unless_failed("endpoints", slices) {
            self.report([setup::endpoints(service, &slices)]);
        }
    }

    async fn served_at(&mut self, url: &str) -> Option<Served> {
        let found = served_certificate::chain_at(url).await;
        let found = found.map_err(|error| format!("{url} can't be reached from here: {error}"));
        let shown = self.unless_failed("certificate", found)?;
        Some(Served {
            chain: shown.chain.into_bytes(),
            host: shown.host,
            looked_after: false,
        })
    }

    async fn served_from_secret(
        &mut self,
        configuration: &WebhookConfiguration,
        service: &Service,
    ) -> Option<Served> {
        let name = configuration
            .metadata
            .annotations
            .label(SECRET_ANNOTATION)?;
        let found = self
            .cluster
            .within::<Secret>(&service.namespace)
            .get(name)
            .await;
        let stored = self.unless_failed("certificate", found)?;
        let identity = secret::identity(&stored);
        let is_due = identity
            .renewal_reason(&[service.host()], Timestamp::now())
            .is_some();
        Some(Served {
            chain: identity.certificate.into_bytes(),
            host: service.host(),
            looked_after: secret::is_self_managed(&stored) && !is_due,
        })
    }
}

async fn try_probe(
    cluster: &Cluster,
    namespace: &str,
    expected: Option<Expected<'_>>,
) -> Result<ProbeResult, ClusterError> {
    let pod = probe::pod();
    let read = |pod: PodRef<'_>, _: &str| match expected {
        Some(expected) => ProbeResult::against(pod, expected),
        None => ProbeResult::of(pod),
    };
    for _ in 0..PROBE_TRIES {
        match pods::try_out(cluster, namespace, &pod, read).await {
            Err(error)
                if error
                    .to_string()
                    .contains("error looking up service account") => {}
            Ok(reading) if !reading.shortfall.is_empty() => {}
            result => return result,
        }
        tokio::time::sleep(PROBE_PAUSE).await;
    }
    pods::try_out(cluster, namespace, &pod, read).await
}
