//! Events, written in the background. They are a courtesy, so one that fails or finds the queue full is dropped.

use std::time::Duration;

use berth_admission::policy::{API_VERSION, Kind};
use berth_admission::wording::clipped;
use berth_scheduler::WorkloadName;
use k8s_openapi::api::core::v1::ObjectReference;
use kube::runtime::events::{Event, EventType, Recorder};
use tokio::sync::mpsc;

use super::Cluster;

const QUEUE: usize = 5000;
/// An Event costs the API server about as much as an eviction, so a burst of them is spread out.
const PAUSE: Duration = Duration::from_millis(40);

#[derive(Clone)]
pub struct Events(mpsc::Sender<(Event, ObjectReference)>);

#[derive(Clone, Copy)]
pub enum About<'a> {
    Pod {
        namespace: &'a str,
        name: &'a str,
        uid: &'a str,
    },
    Node(&'a str),
    /// `uid` is empty for an owner that Berth doesn't read.
    Workload {
        name: &'a WorkloadName,
        uid: &'a str,
    },
    Pool {
        name: &'a str,
        uid: &'a str,
    },
}

impl Events {
    pub fn start(cluster: &Cluster) -> Self {
        let client = cluster.client.clone();
        let new_recorder = move || Recorder::new(client.clone(), "berth-controller".into());
        let shared = new_recorder();
        let (sender, mut queue) = mpsc::channel::<(Event, ObjectReference)>(QUEUE);
        let cluster = cluster.clone();
        tokio::spawn(async move {
            while let Some((event, about)) = queue.recv().await {
                // A recorder counts a repeated reason under its first note, and the others' notes change.
                let has_changing_note = !matches!(about.kind.as_deref(), Some("Pod" | "Node"));
                let recorder = if has_changing_note {
                    new_recorder()
                } else {
                    shared.clone()
                };
                if let Err(error) = cluster.call(recorder.publish(&event, &about)).await {
                    tracing::debug!("an Event was not written: {error}");
                }
                tokio::time::sleep(PAUSE).await;
            }
        });
        Self(sender)
    }

    pub fn publish(&self, about: About<'_>, notice: Notice) {
        let regarding = about.reference();
        let Notice {
            reason,
            note,
            is_warning,
            related,
        } = notice;
        let ObjectReference {
            kind,
            namespace,
            name,
            ..
        } = &regarding;
        tracing::info!(kind, namespace, name, reason, note, "acted");
        let event = Event {
            type_: if is_warning {
                EventType::Warning
            } else {
                EventType::Normal
            },
            reason: reason.clone(),
            note: Some(note),
            action: reason,
            secondary: related.map(|workload| ObjectReference {
                kind: Some(workload.kind),
                namespace: Some(workload.namespace),
                name: Some(workload.name),
                ..ObjectReference::default()
            }),
        };
        let _ = self.0.try_send((event, regarding));
    }
}

impl About<'_> {
    fn reference(self) -> ObjectReference {
        let (version, kind, namespace, name, uid) = match self {
            Self::Pod {
                namespace,
                name,
                uid,
            } => ("v1", "Pod", Some(namespace), name, uid),
            // The kubelet too gives a node's name as its uid, and kubectl looks for that.
            Self::Node(name) => ("v1", "Node", None, name, name),
            Self::Workload { name, uid } => {
                let version = match (name.group.as_str(), name.kind.as_str()) {
                    ("", "ReplicationController") => "v1",
                    ("", _) => "apps/v1",
                    _ => "",
                };
                (
                    version,
                    &*name.kind,
                    Some(&*name.namespace),
                    &*name.name,
                    uid,
                )
            }
            Self::Pool { name, uid } => (API_VERSION, Kind::Pool.name(), None, name, uid),
        };
        ObjectReference {
            api_version: Some(version.into()),
            kind: Some(kind.into()),
            namespace: namespace.map(String::from),
            name: Some(name.into()),
            uid: Some(uid.into()),
            ..ObjectReference::default()
        }
    }
}

pub struct Notice {
    reason: String,
    note: String,
    is_warning: bool,
    related: Option<WorkloadName>,
}

impl Notice {
    pub fn normal(reason: &str, note: &str) -> Self {
        Self {
            reason: reason.into(),
            note: clipped(note, 1000).into(),
            is_warning: false,
            related: None,
        }
    }

    pub fn warning(reason: &str, note: &str) -> Self {
        Self::normal(reason, note).warning_if(true)
    }

    pub fn warning_if(self, is_warning: bool) -> Self {
        Self { is_warning, ..self }
    }

    /// Events that differ only in their notes become one, so one about a workload must name it.
    pub fn related_to(self, workload: &WorkloadName) -> Self {
        Self {
            related: Some(workload.clone()),
            ..self
        }
    }
}
