//! Another product's webhook, which fails closed. It admits every pod, but answers only while one of
//! its own pods is Ready, as behind a Service.

use std::collections::BTreeMap;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use base64::prelude::*;
use berth_certificates::{Identity, KeyAndChain, provider};
use rustls::sign::SingleCertAndKey;
use rustls::{ServerConfig, ServerConnection, StreamOwned};

use super::api::{self, Api};
use super::objects::{merged, pod};
use super::{Value, json, text, until};

pub const CONFIGURATION: &str =
    "/apis/admissionregistration.k8s.io/v1/validatingwebhookconfigurations/guard";
/// The label `app` of its pods.
pub const APP: &str = "guard";

#[derive(Default)]
struct Endpoints {
    /// The node of each Ready pod, by uid.
    ready: BTreeMap<String, String>,
    cut_off: Vec<String>,
}

impl Endpoints {
    fn one_answers(&self) -> bool {
        self.ready.values().any(|node| !self.cut_off.contains(node))
    }
}

/// It works for as long as it is held.
pub struct Guard(Arc<Mutex<Endpoints>>);

impl Guard {
    /// Its pods on these nodes don't answer, however long Kubernetes shows them as Ready.
    pub fn cut_off(&self, nodes: Vec<String>) {
        self.0.lock().unwrap().cut_off = nodes;
    }

    /// Its pods already run in `namespace`. It covers the pods of `covered`.
    pub fn start(api: &Api, namespace: &str, covered: &str) -> Self {
        Self::on_writes(api, namespace, covered, "")
    }

    /// The same, with another rule in place of that for new pods, as `operations: [DELETE], resources: [pods]`.
    pub fn on_writes(api: &Api, namespace: &str, covered: &str, rule: &str) -> Self {
        let ready = Arc::<Mutex<Endpoints>>::default();
        api.follow("/api/v1/pods", &ready, see);
        let service = api.create(&json!({
            "apiVersion": "v1", "kind": "Service", "metadata": {"name": APP, "namespace": namespace},
            "spec": {"selector": {"app": APP}, "ports": [{"port": 8443}]},
        }));
        let host = format!("{APP}.{namespace}.svc");
        let identity =
            Identity::issue(&[host], jiff::Timestamp::now(), Duration::from_secs(86_400)).unwrap();
        let config = tls(&identity);
        let listener = TcpListener::bind((text(&service["spec"]["clusterIP"]), 8443)).unwrap();
        listener.set_nonblocking(true).unwrap();
        let state = Arc::downgrade(&ready);
        std::thread::spawn(move || {
            while let Some(ready) = state.upgrade() {
                match listener.accept() {
                    Ok((socket, _)) if ready.lock().unwrap().one_answers() => {
                        drop(admit(socket, &config, &Value::Null))
                    }
                    Ok(_refused) => {}
                    Err(_) => std::thread::sleep(Duration::from_millis(10)),
                }
            }
        });
        let entry = merged(
            json!({"clientConfig": {
                "service": {"namespace": namespace, "name": APP, "port": 8443},
                "caBundle": BASE64_STANDARD.encode(&identity.ca),
            }}),
            &format!(
                "name: guard.example.com, admissionReviewVersions: [v1], sideEffects: None, \
                 namespaceSelector: {{matchLabels: {{kubernetes.io/metadata.name: {covered}}}}}, \
                 rules: [{{apiGroups: [''], apiVersions: [v1], resources: [pods], operations: [CREATE]}}]"
            ),
        );
        let configuration = api.create(&json!({
            "apiVersion": "admissionregistration.k8s.io/v1", "kind": "ValidatingWebhookConfiguration",
            "metadata": {"name": APP}, "webhooks": [entry],
        }));
        until(
            || api.dry_run(&pod(covered, "probe", "")),
            |reply| {
                reply
                    .header("warning")
                    .any(|warning| warning.contains("guarded"))
            },
        );
        if !rule.is_empty() {
            let mut webhooks = configuration["webhooks"].clone();
            webhooks[0]["rules"][0] = merged(webhooks[0]["rules"][0].take(), rule);
            api.patch(&api::path(&configuration), &format!("webhooks: {webhooks}"));
            until(
                || api.dry_run(&pod(covered, "probe", "")),
                |reply| reply.header("warning").count() == 0,
            );
        }
        Self(ready)
    }
}

/// A webhook that comes after Berth's, and gives each pod of `covered` the same patch. It works for
/// as long as the result is held.
pub fn patching(api: &Api, covered: &str, patch: Value) -> impl Sized + use<> {
    let identity = Identity::issue(
        &["127.0.0.1".into()],
        jiff::Timestamp::now(),
        Duration::from_secs(86_400),
    )
    .unwrap();
    let config = tls(&identity);
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    listener.set_nonblocking(true).unwrap();
    let url = format!("https://{}/", listener.local_addr().unwrap());
    let held = Arc::new(());
    let is_held = Arc::downgrade(&held);
    std::thread::spawn(move || {
        while is_held.strong_count() > 0 {
            match listener.accept() {
                Ok((socket, _)) => drop(admit(socket, &config, &patch)),
                Err(_) => std::thread::sleep(Duration::from_millis(10)),
            }
        }
    });
    api.create(&json!({
        "apiVersion": "admissionregistration.k8s.io/v1", "kind": "MutatingWebhookConfiguration", "metadata": {"name": "z-patching"},
        "webhooks": [{
            "name": "patching.example.com", "admissionReviewVersions": ["v1"], "sideEffects": "None",
            "clientConfig": {"url": url, "caBundle": BASE64_STANDARD.encode(&identity.ca)},
            "namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": covered}},
            "rules": [{"apiGroups": [""], "apiVersions": ["v1"], "operations": ["CREATE"], "resources": ["pods"]}],
        }],
    }));
    held
}

fn see(Endpoints { ready, .. }: &mut Endpoints, kind: &str, pod: &Value) {
    let metadata = &pod["metadata"];
    let uid = text(&metadata["uid"]);
    let serves = kind != "DELETED"
        && metadata["deletionTimestamp"].is_null()
        && api::condition(pod, "Ready")["status"] == "True";
    if serves && metadata["labels"]["app"] == APP {
        ready.insert(uid.into(), text(&pod["spec"]["nodeName"]).into());
    } else {
        ready.remove(uid);
    }
}

fn tls(identity: &Identity) -> Arc<ServerConfig> {
    let pair = KeyAndChain::read(identity.certificate.as_bytes(), identity.key.as_bytes()).unwrap();
    let config = ServerConfig::builder_with_provider(provider())
        .with_safe_default_protocol_versions()
        .unwrap();
    config
        .with_no_client_auth()
        .with_cert_resolver(Arc::new(SingleCertAndKey::from(pair.certified)))
        .into()
}

fn admit(socket: TcpStream, config: &Arc<ServerConfig>, patch: &Value) -> io::Result<()> {
    socket.set_read_timeout(Some(Duration::from_secs(1)))?;
    socket.set_nodelay(true)?;
    let session = ServerConnection::new(config.clone()).unwrap();
    let mut stream = BufReader::new(StreamOwned::new(session, socket));
    let mut length = 0;
    for line in stream.by_ref().lines() {
        match line?.split_once(' ') {
            Some(("Content-Length:", value)) => length = value.parse().unwrap(),
            Some(_) => {}
            None => break,
        }
    }
    let review: Value = serde_json::from_reader(stream.by_ref().take(length))?;
    let mut response =
        json!({"uid": review["request"]["uid"], "allowed": true, "warnings": ["guarded"]});
    if patch.is_array() {
        response["patchType"] = "JSONPatch".into();
        response["patch"] = BASE64_STANDARD.encode(patch.to_string()).into();
    }
    let body = json!({"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "response": response}).to_string();
    let head = format!(
        "HTTP/1.1 200 OK\r\nConnection: close\r\nContent-Type: application/json\r\nContent-Length: {}",
        body.len()
    );
    stream
        .get_mut()
        .write_all(format!("{head}\r\n\r\n{body}").as_bytes())?;
    stream.get_mut().flush()
}
