//! The API server, as its administrator.

use std::io;
use std::sync::{Arc, Mutex};

use super::http::{Connection, Endpoint, Reply, request};
use super::objects::merged;
use super::{Value, documents, items, json, text, until, yaml};

const JSON: &str = "application/json";

#[derive(Clone)]
pub struct Api {
    pub endpoint: Endpoint,
    /// The headers that say who calls.
    identity: String,
    idle: Arc<Mutex<Vec<Connection>>>,
}

pub fn pods(namespace: &str) -> String {
    format!("/api/v1/namespaces/{namespace}/pods")
}

fn collection(object: &Value) -> String {
    let (version, kind) = (
        text(&object["apiVersion"]),
        text(&object["kind"]).to_lowercase(),
    );
    assert!(!kind.is_empty(), "no kind in {object}");
    let plural = match (kind.strip_suffix('y'), kind.ends_with('s')) {
        (Some(stem), _) => format!("{stem}ies"),
        (_, true) => format!("{kind}es"),
        _ => format!("{kind}s"),
    };
    let scope = object["metadata"]["namespace"]
        .as_str()
        .map(|name| format!("/namespaces/{name}"))
        .unwrap_or_default();
    format!(
        "/{}/{version}{scope}/{plural}",
        if version.contains('/') { "apis" } else { "api" }
    )
}

pub fn path(object: &Value) -> String {
    format!(
        "{}/{}",
        collection(object),
        text(&object["metadata"]["name"])
    )
}

impl Api {
    pub fn new(endpoint: Endpoint, token: &str) -> Self {
        Self {
            endpoint,
            identity: format!("Authorization: Bearer {token}\r\n"),
            idle: Arc::default(),
        }
    }

    pub fn impersonating(&self, user: &str, group: &str) -> Self {
        let identity = format!(
            "{}Impersonate-User: {user}\r\nImpersonate-Group: {group}\r\n",
            self.identity
        );
        Self {
            identity,
            ..self.clone()
        }
    }

    pub fn request(&self, method: &str, path: &str, content_type: &str, body: &Value) -> Vec<u8> {
        let headers = format!(
            "{}Content-Type: {content_type}\r\nUser-Agent: test\r\n",
            self.identity
        );
        request(
            method,
            path,
            &headers,
            if body.is_null() {
                String::new()
            } else {
                body.to_string()
            }
            .as_bytes(),
        )
    }

    pub fn try_call(&self, method: &str, path: &str, body: &Value) -> io::Result<Reply> {
        let content_type = match (method, body.is_array(), path.contains("fieldManager")) {
            ("PATCH", true, _) => "application/json-patch+json",
            ("PATCH", _, true) => "application/apply-patch+yaml",
            ("PATCH", ..) => "application/merge-patch+json",
            _ => JSON,
        };
        let request = self.request(method, path, content_type, body);
        let exchange = |mut connection: Connection| {
            let reply = connection.exchange(&request)?;
            self.idle.lock().unwrap().push(connection);
            Ok(reply)
        };
        // An idle connection may be from before a restart.
        let idle = self.idle.lock().unwrap().pop();
        idle.and_then(|connection| exchange(connection).ok())
            .map_or_else(|| exchange(self.endpoint.connect()?), Ok)
    }

    #[track_caller]
    pub fn call(&self, method: &str, path: &str, body: &Value) -> Reply {
        self.try_call(method, path, body).unwrap()
    }

    /// Hands on each event's type and object while `is_wanted`, and starts again after a break.
    pub fn watch(
        &self,
        path: &str,
        is_wanted: impl Fn() -> bool,
        mut each: impl FnMut(&str, Value),
    ) {
        let mut once = || {
            let mut connection = self.endpoint.connect()?;
            connection.send(&self.request(
                "GET",
                &format!("{path}?watch=1&resourceVersion=0"),
                JSON,
                &Value::Null,
            ))?;
            let (is_open, mut pending) = (connection.head()?.code == 200, Vec::new());
            while is_open && let (Some(chunk), true) = (connection.chunk()?, is_wanted()) {
                pending.extend(chunk);
                while let Some(end) = pending.iter().position(|byte| *byte == b'\n') {
                    let mut event: Value =
                        serde_json::from_slice(&pending.drain(..=end).collect::<Vec<_>>())?;
                    let object = event["object"].take();
                    each(text(&event["type"]), object);
                }
            }
            Ok::<_, io::Error>(())
        };
        while is_wanted() {
            let _ = once();
            std::thread::sleep(std::time::Duration::from_millis(100));
        }
    }

    /// Keeps `state` up to date from a watch, for as long as it is held.
    pub fn follow<S: Send + 'static>(
        &self,
        path: &'static str,
        state: &Arc<Mutex<S>>,
        each: fn(&mut S, &str, &Value),
    ) {
        let (api, state) = (self.clone(), Arc::downgrade(state));
        std::thread::spawn(move || {
            api.watch(
                path,
                || state.strong_count() > 0,
                |kind, object| {
                    if let Some(state) = state.upgrade() {
                        each(&mut state.lock().unwrap(), kind, &object);
                    }
                },
            );
        });
    }

    /// Null if it doesn't exist.
    #[track_caller]
    pub fn get(&self, path: &str) -> Value {
        let reply = self.call("GET", path, &Value::Null);
        if reply.code == 404 {
            Value::Null
        } else {
            reply.json()
        }
    }

    pub fn list(&self, path: &str) -> Vec<Value> {
        let list = self.get(path);
        let kind = text(&list["kind"]).strip_suffix("List").unwrap();
        // The API server leaves these two out of a list's items.
        let whole = |item: &Value| {
            merged(
                item.clone(),
                &format!("apiVersion: {}, kind: {kind}", list["apiVersion"]),
            )
        };
        items(&list["items"]).iter().map(whole).collect()
    }

    #[track_caller]
    pub fn create(&self, object: &Value) -> Value {
        self.call("POST", &collection(object), object).json()
    }

    pub fn dry_run(&self, object: &Value) -> Reply {
        self.call(
            "POST",
            &format!("{}?dryRun=All&fieldValidation=Strict", collection(object)),
            object,
        )
    }

    #[track_caller]
    pub fn apply(&self, manifests: &str) {
        for object in documents(manifests) {
            self.call(
                "PATCH",
                &format!("{}?fieldManager=test&force=true", path(&object)),
                &object,
            )
            .json();
        }
    }

    #[track_caller]
    pub fn patch(&self, path: &str, patch: &str) -> Value {
        self.call("PATCH", path, &yaml(patch)).json()
    }

    #[track_caller]
    pub fn delete(&self, path: &str) {
        self.call("DELETE", path, &Value::Null).json();
    }

    /// An opted-in namespace that pods can be made in. `metadata` is merged over that.
    pub fn namespace(&self, name: &str, metadata: &str) {
        let metadata = merged(
            json!({"name": name, "labels": {"berth.dev/enabled": "true"}}),
            metadata,
        );
        self.create(&json!({"apiVersion": "v1", "kind": "Namespace", "metadata": metadata}));
        self.apply(&format!(
            "{{apiVersion: v1, kind: ServiceAccount, metadata: {{name: default, namespace: {name}}}}}"
        ));
    }

    /// Applies policies and pools, and waits until Berth serves them: it reports on them only then.
    #[track_caller]
    pub fn enact(&self, manifests: &str) {
        self.apply(manifests);
        for object in documents(manifests) {
            let is_seen = |stored: &Value| {
                condition(stored, "Ready")["observedGeneration"] == stored["metadata"]["generation"]
            };
            until(|| self.get(&path(&object)), is_seen);
        }
    }

    /// Waits until a workload has `count` pods, all running, and returns them.
    #[track_caller]
    pub fn running(&self, namespace: &str, app: &str, count: usize) -> Vec<Value> {
        let is_ready = |pod: &Value| {
            condition(pod, "Ready")["status"] == "True"
                && pod["metadata"]["deletionTimestamp"].is_null()
        };
        until(
            || self.pods_of(namespace, app),
            |pods| pods.len() == count && pods.iter().all(is_ready),
        )
    }

    /// Waits until the scheduler has given up on a pod of a workload, and returns it.
    #[track_caller]
    pub fn unschedulable(&self, namespace: &str, app: &str) -> Value {
        let is_stuck = |pod: &Value| condition(pod, "PodScheduled")["reason"] == "Unschedulable";
        until(
            || self.pods_of(namespace, app).into_iter().find(is_stuck),
            Option::is_some,
        )
        .unwrap()
    }

    /// Gives the user `tenant` rules, in `namespace` or with "" everywhere.
    pub fn grant(&self, namespace: &str, name: &str, rules: &str) {
        let head = "apiVersion: rbac.authorization.k8s.io/v1";
        let (kind, scope) = match namespace {
            "" => ("ClusterRoleBinding", String::new()),
            _ => ("RoleBinding", format!("namespace: {namespace}")),
        };
        self.apply(&format!(
            "{{{head}, kind: ClusterRole, metadata: {{name: {name}}}, rules: [{rules}]}}\n---\n\
             {{{head}, kind: {kind}, metadata: {{name: {name}, {scope}}}, subjects: [{{kind: User, name: tenant}}], \
             roleRef: {{apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: {name}}}}}"
        ));
    }

    pub fn pods_of(&self, namespace: &str, app: &str) -> Vec<Value> {
        self.list(&format!("{}?labelSelector=app%3D{app}", pods(namespace)))
    }
}

pub fn condition(object: &Value, kind: &str) -> Value {
    items(&object["status"]["conditions"])
        .iter()
        .find(|condition| condition["type"] == kind)
        .cloned()
        .unwrap_or_default()
}
