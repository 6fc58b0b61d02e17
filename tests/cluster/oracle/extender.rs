//! A scheduler extender that only listens. The scheduler tells it which nodes passed every filter,
//! and whom it could preempt where. It rejects them all, so the cluster never changes.

use std::collections::{BTreeMap, BTreeSet};
use std::net::SocketAddr;
use std::sync::{Arc, Mutex};

use axum::extract::State;
use axum::routing::post;
use tokio::runtime::Runtime;

use crate::support::*;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Verdict {
    pub nodes: BTreeSet<String>,
    /// If there are no such nodes: by node, the uids of the pods that would make way.
    pub victims: BTreeMap<String, BTreeSet<String>>,
}

type Verdicts = Arc<Mutex<BTreeMap<String, Verdict>>>;

pub struct Extender {
    address: SocketAddr,
    verdicts: Verdicts,
    _runtime: Runtime,
}

impl Extender {
    pub fn start() -> Self {
        let runtime = Runtime::new().unwrap();
        let verdicts = Verdicts::default();
        let router = axum::Router::new()
            .route("/filter", post(filter))
            .route("/preempt", post(preempt))
            .with_state(verdicts.clone());
        let listener = runtime
            .block_on(tokio::net::TcpListener::bind("127.0.0.1:0"))
            .unwrap();
        let address = listener.local_addr().unwrap();
        runtime.spawn(axum::serve(listener, router).into_future());
        Self {
            address,
            verdicts,
            _runtime: runtime,
        }
    }

    pub fn scheduler_config(&self) -> Value {
        let url = format!("http://{}", self.address);
        json!({
            "apiVersion": "kubescheduler.config.k8s.io/v1", "kind": "KubeSchedulerConfiguration",
            "clientConnection": {"kubeconfig": "admin.config", "qps": 500, "burst": 500},
            "leaderElection": {"leaderElect": false},
            "extenders": [{"urlPrefix": url, "filterVerb": "filter", "preemptVerb": "preempt", "nodeCacheCapable": true}],
        })
    }

    pub fn verdict(&self, pod: &str) -> Verdict {
        let mut verdict = self
            .verdicts
            .lock()
            .unwrap()
            .get(pod)
            .cloned()
            .unwrap_or_default();
        if !verdict.nodes.is_empty() {
            verdict.victims.clear();
        }
        verdict
    }
}

fn note(verdicts: &Verdicts, body: &str, write: impl FnOnce(&Value, &mut Verdict)) {
    let call: Value = serde_json::from_str(body).unwrap();
    let name = text(&call["Pod"]["metadata"]["name"]);
    write(
        &call,
        verdicts.lock().unwrap().entry(name.into()).or_default(),
    );
}

async fn filter(State(verdicts): State<Verdicts>, body: String) -> &'static str {
    note(&verdicts, &body, |call, verdict| {
        verdict.nodes = items(&call["NodeNames"])
            .iter()
            .map(|name| text(name).into())
            .collect();
    });
    r#"{"NodeNames": []}"#
}

async fn preempt(State(verdicts): State<Verdicts>, body: String) -> &'static str {
    note(&verdicts, &body, |call, verdict| {
        for (node, victims) in call["NodeNameToMetaVictims"].as_object().unwrap() {
            let uids = objects::each(items(&victims["Pods"]), "/UID");
            verdict
                .victims
                .insert(node.clone(), uids.into_iter().collect());
        }
    });
    "{}"
}
