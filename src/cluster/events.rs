//! Events, written in the background. They are a courtesy, so one that fails or finds the queue full is dropped.

use k8s_openapi::api::core::v1::ObjectReference;
use kube::runtime::events::{Event, EventType, Recorder};
use tokio::sync::mpsc;

use super::Cluster;
use crate::domain::policy::{API_VERSION, Kind};
use crate::domain::wording::clipped;

const QUEUE: usize = 500;

#[derive(Clone)]
pub struct Events(mpsc::Sender<(Event, ObjectReference)>);

pub enum About<'a> {
    Pod {
        namespace: &'a str,
        name: &'a str,
        uid: &'a str,
    },
    Node(&'a str),
    Pool {
        name: &'a str,
        uid: &'a str,
    },
}

impl Events {
    pub fn start(cluster: &Cluster) -> Self {
        let recorder = Recorder::new(cluster.client.clone(), "berth-controller".into());
        let (sender, mut queue) = mpsc::channel::<(Event, ObjectReference)>(QUEUE);
        let cluster = cluster.clone();
        tokio::spawn(async move {
            while let Some((event, about)) = queue.recv().await {
                if let Err(error) = cluster.call_once(recorder.publish(&event, &about)).await {
                    tracing::debug!("an Event was not written: {error}");
                }
            }
        });
        Self(sender)
    }

    pub fn tell(&self, about: About<'_>, reason: &str, note: &str, is_warning: bool) {
        let (version, kind, namespace, name, uid) = match about {
            About::Pod {
                namespace,
                name,
                uid,
            } => ("v1", "Pod", Some(namespace), name, uid),
            // The kubelet too gives a node's name as its uid, and kubectl looks for that.
            About::Node(name) => ("v1", "Node", None, name, name),
            About::Pool { name, uid } => (API_VERSION, Kind::Pool.name(), None, name, uid),
        };
        tracing::info!(kind, namespace, name, reason, note, "acted");
        let reference = ObjectReference {
            api_version: Some(version.into()),
            kind: Some(kind.into()),
            namespace: namespace.map(String::from),
            name: Some(name.into()),
            uid: Some(uid.into()),
            ..ObjectReference::default()
        };
        let event = Event {
            type_: if is_warning {
                EventType::Warning
            } else {
                EventType::Normal
            },
            reason: reason.into(),
            note: Some(clipped(note, 1000).into()),
            action: reason.into(),
            secondary: None,
        };
        let _ = self.0.try_send((event, reference));
    }
}
