//! Self-managed certificates. The replicas share one Secret, which holds only the newest identity,
//! and each keeps serving its old one until the new CA has settled in `caBundle`.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use jiff::Timestamp;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::cluster::Api;
use crate::cluster::mirror::{Mirror, Watch, change, latest};
use crate::cluster::paths::{SECRETS, WEBHOOK_CONFIGURATIONS};
use crate::domain::install::{Install, Metadata, base64_text};
use crate::domain::model::Labelled;
use crate::domain::model::Patch;
use crate::domain::pki::Identity;
use crate::domain::pki::rotation::{self, Clock, Phase};
use crate::metrics::Activity;
use crate::reconcile::live::Live;

/// On the Secret, it asks for a new CA now.
const ROTATE_ANNOTATION: &str = "berth.dev/rotate";
const FORMAT_ANNOTATION: &str = "berth.dev/format";

pub struct Settings {
    pub namespace: String,
    pub secret: String,
    pub configuration: String,
    /// The DNS names that the certificate is for.
    pub names: Vec<String>,
    pub validity: Duration,
    pub settle: Duration,
}

#[derive(PartialEq, Deserialize)]
pub struct Secret {
    metadata: Metadata,
    #[serde(default)]
    data: Data,
}

#[derive(Default, PartialEq, Deserialize)]
#[serde(default)]
struct Data {
    #[serde(rename = "ca.crt", deserialize_with = "base64_text")]
    ca: String,
    #[serde(rename = "tls.crt", deserialize_with = "base64_text")]
    certificate: String,
    #[serde(rename = "tls.key", deserialize_with = "base64_text")]
    key: String,
}

impl Secret {
    pub fn is_self_managed(&self) -> bool {
        self.metadata.annotations.label(FORMAT_ANNOTATION).is_some()
    }

    pub fn identity(&self) -> Identity {
        let Data {
            ca,
            certificate,
            key,
        } = &self.data;
        Identity {
            ca: ca.clone(),
            certificate: certificate.clone(),
            key: key.clone(),
        }
    }
}

fn data(identity: &Identity) -> Value {
    let Identity {
        ca,
        certificate,
        key,
    } = identity;
    json!({"ca.crt": STANDARD.encode(ca), "tls.crt": STANDARD.encode(certificate), "tls.key": STANDARD.encode(key)})
}

struct Keeper {
    watch: Watch,
    settings: Settings,
    /// Its own for each replica, so that of two who create the Secret the second gets a 409.
    manager: String,
    /// The newest identity seen, to write back if the Secret goes.
    held: Option<Identity>,
    serving: Option<Identity>,
    clock: Clock,
}

pub fn manage(api: &Api, live: &Arc<Live>, settings: Settings) {
    let watch = Watch {
        api: api.clone(),
        live: live.clone(),
    };
    let secrets = watch.one(SECRETS, &settings.namespace, &settings.secret, |json| {
        serde_json::from_str(json)
    });
    let installs = watch.one(
        WEBHOOK_CONFIGURATIONS,
        "",
        &settings.configuration,
        |json| serde_json::from_str(json),
    );
    let host = std::env::var("HOSTNAME").unwrap_or_default();
    let manager = format!("berth-{host:.63}-{:x}", Timestamp::now().as_nanosecond());
    let clock = Clock::new(settings.settle, Instant::now());
    tokio::spawn(
        Keeper {
            watch,
            settings,
            manager,
            held: None,
            serving: None,
            clock,
        }
        .run(secrets, installs),
    );
}

impl Keeper {
    async fn run(mut self, mut secrets: Mirror<Secret>, mut installs: Mirror<Install>) {
        let tick =
            (self.settings.settle / 5).clamp(Duration::from_millis(100), Duration::from_secs(1));
        loop {
            if let (Some(secrets), Some(installs)) = (latest(&mut secrets), latest(&mut installs))
                && let Some(install) = installs.values().next()
            {
                let secret = secrets.values().next().map(Arc::as_ref);
                if !(self.keep_secret(secret, install).await
                    & self.keep_bundle(secret, install).await)
                {
                    tokio::time::sleep(Duration::from_secs(2)).await;
                }
            }
            tokio::time::sleep(Duration::from_millis(50)).await;
            tokio::select! {
                () = change(&mut secrets) => {}
                () = change(&mut installs) => {}
                () = tokio::time::sleep(tick) => {}
            }
        }
    }

    fn secret_path(&self) -> String {
        SECRETS.one(&self.settings.namespace, &self.settings.secret)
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

    /// Returns false after a failure that is worth a pause.
    async fn keep_secret(&mut self, secret: Option<&Secret>, install: &Install) -> bool {
        let (names, path) = (&self.settings.names, self.secret_path());
        let result = if let Some(secret) = secret {
            let asked = secret
                .metadata
                .annotations
                .label(ROTATE_ANNOTATION)
                .map(|_| "it was asked for".into());
            let Some(reason) =
                asked.or_else(|| secret.identity().renewal_reason(names, Timestamp::now()))
            else {
                return true;
            };
            let Some(identity) = self.issue(&reason) else {
                return false;
            };
            let annotations = json!({ROTATE_ANNOTATION: null, FORMAT_ANNOTATION: "1"});
            let metadata = json!({"resourceVersion": secret.metadata.resource_version, "annotations": annotations});
            self.watch
                .api
                .merge(
                    &path,
                    &json!({"metadata": metadata, "data": data(&identity)}),
                )
                .await
        } else {
            self.held = self
                .held
                .take()
                .or_else(|| self.issue("there is no Secret"));
            let Some(identity) = &self.held else {
                return false;
            };
            // The owner takes the Secret with it when Berth is uninstalled.
            let owner = json!({
                "apiVersion": WEBHOOK_CONFIGURATIONS.api_version,
                "kind": "MutatingWebhookConfiguration",
                "name": install.metadata.name,
                "uid": install.metadata.uid,
            });
            let metadata = json!({"name": self.settings.secret, "annotations": {FORMAT_ANNOTATION: "1"}, "ownerReferences": [owner]});
            let secret = json!({"apiVersion": "v1", "kind": "Secret", "type": "kubernetes.io/tls", "metadata": metadata, "data": data(identity)});
            // RBAC can't limit a POST by name, but it can an apply.
            self.watch.api.apply(&path, &self.manager, &secret).await
        };
        self.watch.count(Activity::CertificateWrite, &path, result)
    }

    async fn keep_bundle(&mut self, secret: Option<&Secret>, install: &Install) -> bool {
        let now = Timestamp::now();
        let stored = secret
            .map(Secret::identity)
            .and_then(|identity| Some((identity.load(&self.settings.names, now).ok()?, identity)));
        let mut retire = false;
        let newest = stored.as_ref().map(|(_, identity)| identity.ca.clone());
        if let Some((pair, identity)) = stored {
            let bundles = install
                .webhooks
                .iter()
                .map(|entry| entry.client_config.ca_bundle.clone())
                .collect();
            let phase = self.clock.observe(&identity.ca, bundles, Instant::now());
            if phase >= Phase::Serving && self.serving.as_ref() != Some(&identity) {
                tracing::info!("serving a new certificate");
                self.watch.live.serve_certificate(pair);
                self.serving = Some(identity.clone());
            }
            retire = phase == Phase::Retiring;
            self.held = Some(identity);
        }
        let serving = self.serving.as_ref().map(|identity| identity.ca.as_str());
        let required: Vec<&str> = newest.as_deref().into_iter().chain(serving).collect();
        let expired = self.watch.live.metrics.certificate_expiry.get() <= now.as_second();
        let listed = install
            .pods_entry()
            .zip(serving)
            .is_some_and(|(entry, ca)| rotation::contains(&entry.client_config.ca_bundle, ca));
        self.watch
            .live
            .distrusted
            .store(expired || !listed, Relaxed);

        let mut patch = Patch::default();
        for (index, entry) in install
            .webhooks
            .iter()
            .enumerate()
            .filter(|_| !required.is_empty())
        {
            let bundle =
                rotation::next_bundle(&entry.client_config.ca_bundle, &required, retire, now);
            if bundle != entry.client_config.ca_bundle {
                patch.add(
                    &["webhooks", &index.to_string(), "clientConfig", "caBundle"],
                    STANDARD.encode(bundle),
                );
            }
        }
        // A replica whose watch has fallen behind would retire the CA that the others moved to.
        if patch.is_empty() || (retire && !self.is_current(secret).await) {
            return true;
        }
        patch.guard(&install.metadata.resource_version);
        let path = WEBHOOK_CONFIGURATIONS.one("", &self.settings.configuration);
        self.watch.count(
            Activity::CertificateWrite,
            &path,
            self.watch.api.patch(&path, &patch).await,
        )
    }

    async fn is_current(&self, secret: Option<&Secret>) -> bool {
        self.watch
            .api
            .get::<Secret>(&self.secret_path())
            .await
            .is_ok_and(|fresh| Some(&fresh) == secret)
    }
}
