//! Self-managed certificates. The replicas share one Secret, which holds only the newest identity,
//! and each keeps serving its old one until the new CA has settled in `caBundle`.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use berth_admission::model::Patch;
use berth_admission::webhook_configuration::WebhookConfiguration;
use berth_certificates::Identity;
use berth_certificates::rotation::{self, Phase, TrustClock};
use jiff::Timestamp;
use k8s_openapi::api::admissionregistration::v1::MutatingWebhookConfiguration;
use k8s_openapi::api::core::v1::Secret;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{ObjectMeta, OwnerReference};
use k8s_openapi::{ByteString, Resource};
use kube::ResourceExt;
use serde_json::json;

use super::Replica;
use crate::cluster::changes::Changes;
use crate::cluster::collection::{SECRETS, WEBHOOK_CONFIGURATIONS};
use crate::cluster::secret::{self, FORMAT, FORMAT_ANNOTATION};
use crate::cluster::store::Store;
use crate::cluster::{Handle, from_json};
use crate::metrics::Activity;
use crate::runner::job::{Job, JobOutcome};

/// On the Secret, it asks for a new CA now.
const ROTATE_ANNOTATION: &str = "berth.dev/rotate";
const RETRY: Duration = Duration::from_secs(2);

pub struct CertificateSettings {
    pub namespace: String,
    pub secret: String,
    pub configuration: String,
    /// The DNS names that the certificate is for.
    pub names: Vec<String>,
    pub validity: Duration,
    pub settle: Duration,
    /// It serves what the webhook's replicas keep, and writes nothing.
    pub only_follows: bool,
}

struct Context {
    replica: Replica,
    settings: CertificateSettings,
    /// Its own for each replica, so that of two who create the Secret the second gets a 409.
    manager: String,
    secrets: Store<Secret>,
    configurations: Store<WebhookConfiguration>,
}

#[derive(Default)]
struct CertificateJob {
    /// The newest identity seen, to write back if the Secret goes.
    held: Option<Identity>,
    serving: Option<Identity>,
    clock: Option<TrustClock>,
    has_failed: bool,
}

pub fn manage(replica: &Replica, settings: CertificateSettings) {
    let watcher = replica.watcher();
    let host = std::env::var("HOSTNAME").unwrap_or_default();
    let context = Context {
        replica: replica.clone(),
        manager: format!("berth-{host:.63}-{:x}", Timestamp::now().as_nanosecond()),
        secrets: watcher.one(SECRETS, &settings.namespace, &settings.secret, from_json),
        configurations: watcher.one(
            WEBHOOK_CONFIGURATIONS,
            "",
            &settings.configuration,
            from_json,
        ),
        settings,
    };
    let job = replica.job::<CertificateJob, _>("certificates", Arc::new(context));
    replica.live.tasks.spawn(job);
}

impl Job<Context> for CertificateJob {
    const PAUSE: Duration = Duration::from_millis(50);

    fn pause(&self) -> Duration {
        if self.has_failed { RETRY } else { Self::PAUSE }
    }

    fn triggers(&self, context: &Context) -> Changes {
        Changes::default()
            .or(context.secrets.clone())
            .or(context.configurations.clone())
    }

    async fn run(&mut self, context: &Context) -> anyhow::Result<JobOutcome> {
        let known = (
            context.secrets.borrow().clone(),
            context.configurations.borrow().clone(),
        );
        if let (Some(secrets), Some(configurations)) = known
            && let Some(configuration) = configurations.values().next()
        {
            let secret = secrets.values().next().map(Arc::as_ref);
            if context.settings.only_follows {
                if let Some(identity) = secret.map(secret::identity) {
                    self.adopt(context, &identity, configuration, Timestamp::now());
                }
                self.judge_trust(context, configuration, Timestamp::now());
            } else {
                let secret_is_kept = match secret {
                    Some(secret) => context.renew_if_due(secret).await,
                    None => context.create_secret(&mut self.held, configuration).await,
                };
                let bundle_is_kept = self.keep_bundle(context, secret, configuration).await;
                self.has_failed = !secret_is_kept || !bundle_is_kept;
            }
        }
        let tick =
            (context.settings.settle / 5).clamp(Duration::from_millis(100), Duration::from_secs(1));
        Ok(JobOutcome::again_in(Some(tick)))
    }
}

/// Each step that writes returns false after a failure that is worth a pause.
impl Context {
    fn secrets(&self) -> Handle<'_, Secret> {
        self.replica.cluster.within(&self.settings.namespace)
    }

    fn issue(&self, reason: &str) -> Option<Identity> {
        tracing::info!(reason, "issuing a certificate");
        let issued = Identity::issue(
            &self.settings.names,
            Timestamp::now(),
            self.settings.validity,
        );
        issued.inspect_err(|error| tracing::error!("{error}")).ok()
    }

    async fn renew_if_due(&self, stored: &Secret) -> bool {
        let reason = if stored.annotations().contains_key(ROTATE_ANNOTATION) {
            Some("it was asked for".into())
        } else {
            secret::identity(stored).renewal_reason(&self.settings.names, Timestamp::now())
        };
        let Some(reason) = reason else { return true };
        let Some(identity) = self.issue(&reason) else {
            return false;
        };
        let fields = json!({
            "metadata": {
                "resourceVersion": stored.metadata.resource_version,
                "annotations": {ROTATE_ANNOTATION: null, FORMAT_ANNOTATION: FORMAT},
            },
            "data": secret::data(&identity),
        });
        let name = &self.settings.secret;
        let result = self.secrets().merge(name, &fields).await;
        self.replica.count(Activity::CertificateWrite, name, result)
    }

    async fn create_secret(
        &self,
        held: &mut Option<Identity>,
        configuration: &WebhookConfiguration,
    ) -> bool {
        if held.is_none() {
            *held = self.issue("there is no Secret");
        }
        let Some(identity) = held else {
            return false;
        };
        // The owner takes the Secret with it when Berth is uninstalled.
        let owner = OwnerReference {
            api_version: MutatingWebhookConfiguration::API_VERSION.into(),
            kind: MutatingWebhookConfiguration::KIND.into(),
            name: configuration.metadata.name.clone(),
            uid: configuration.metadata.uid.clone(),
            ..OwnerReference::default()
        };
        let name = &self.settings.secret;
        let object = Secret {
            metadata: ObjectMeta {
                name: Some(name.clone()),
                annotations: Some([(FORMAT_ANNOTATION.into(), FORMAT.into())].into()),
                owner_references: Some(vec![owner]),
                ..ObjectMeta::default()
            },
            type_: Some("kubernetes.io/tls".into()),
            data: Some(secret::data(identity)),
            ..Secret::default()
        };
        // RBAC can't limit a POST by name, but it can an apply.
        let result = self.secrets().apply(name, &self.manager, &object).await;
        self.replica.count(Activity::CertificateWrite, name, result)
    }

    async fn is_current(&self, stored: Option<&Secret>) -> bool {
        let fresh = self.secrets().get(&self.settings.secret).await;
        fresh.is_ok_and(|fresh| Some(&fresh) == stored)
    }
}

impl CertificateJob {
    async fn keep_bundle(
        &mut self,
        context: &Context,
        stored: Option<&Secret>,
        configuration: &WebhookConfiguration,
    ) -> bool {
        let now = Timestamp::now();
        let mut required = Vec::new();
        let mut retire = false;
        if let Some(identity) = stored.map(secret::identity)
            && let Some(phase) = self.adopt(context, &identity, configuration, now)
        {
            required.push(identity.ca);
            retire = phase == Phase::Retiring;
        }
        if let Some(serving) = &self.serving {
            required.push(serving.ca.clone());
        }
        self.judge_trust(context, configuration, now);

        let patch = bundle_patch(configuration, &required, retire, now);
        if patch.is_empty() {
            return true;
        }
        // A replica whose watch has fallen behind would retire the CA that the others moved to.
        if retire && !context.is_current(stored).await {
            return true;
        }
        let name = &context.settings.configuration;
        let configurations = context
            .replica
            .cluster
            .global::<MutatingWebhookConfiguration>();
        let result = configurations.patch(name, &patch).await;
        context
            .replica
            .count(Activity::CertificateWrite, name, result)
    }

    /// Serves the Secret's identity once its CA has settled. None if it is not fit to serve.
    fn adopt(
        &mut self,
        context: &Context,
        identity: &Identity,
        configuration: &WebhookConfiguration,
        now: Timestamp,
    ) -> Option<Phase> {
        let pair = identity.load(&context.settings.names, now).ok()?;
        let bundles = configuration
            .webhooks
            .iter()
            .map(|entry| entry.client_config.ca_bundle.clone())
            .collect();
        let clock = self
            .clock
            .get_or_insert_with(|| TrustClock::new(context.settings.settle, Instant::now()));
        let phase = clock.observe(&identity.ca, bundles, Instant::now());
        if phase >= Phase::Serving && self.serving.as_ref() != Some(identity) {
            tracing::info!("serving a new certificate");
            context.replica.live.serve_certificate(pair);
            self.serving = Some(identity.clone());
        }
        self.held = Some(identity.clone());
        Some(phase)
    }

    fn judge_trust(&self, context: &Context, configuration: &WebhookConfiguration, now: Timestamp) {
        let live = &context.replica.live;
        let expired = live.metrics.certificate_expiry_timestamp_seconds.get() <= now.as_second();
        let listed = match (configuration.pods_entry(), &self.serving) {
            (Some(entry), Some(serving)) => {
                rotation::contains(&entry.client_config.ca_bundle, &serving.ca)
            }
            _ => false,
        };
        live.distrusted.store(expired || !listed, Relaxed);
    }
}

/// Brings each entry's `caBundle` to hold the `required` CAs. It is empty if they all do.
fn bundle_patch(
    configuration: &WebhookConfiguration,
    required: &[String],
    retire: bool,
    now: Timestamp,
) -> Patch {
    let mut patch = Patch::default();
    if required.is_empty() {
        return patch;
    }
    let required: Vec<&str> = required.iter().map(String::as_str).collect();
    for (index, entry) in configuration.webhooks.iter().enumerate() {
        let current = &entry.client_config.ca_bundle;
        let next = rotation::next_bundle(current, &required, retire, now);
        if next != *current {
            let path = ["webhooks", &index.to_string(), "clientConfig", "caBundle"];
            patch.add(&path, ByteString(next.into_bytes()));
        }
    }
    if !patch.is_empty() {
        patch.guard(&configuration.metadata.resource_version);
    }
    patch
}
