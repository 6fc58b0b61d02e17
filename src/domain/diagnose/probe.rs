//! A pod that shows whether the API server reaches Berth, whatever the policies say.

use serde_json::{Value, json};

use crate::domain::decide::stamp::{ANNOTATION, Was};
use crate::domain::decide::{Scheduling, Stamp};
use crate::domain::model::ClusterDefault;
use crate::domain::model::pod::PodRef;
use crate::domain::model::{Failure, PerFailure};

/// Berth rewrites any stamp that a new pod brings, so this one comes back only if it is not called.
const STALE_STAMP: &str = r#"{"v":1,"uid":"berth-doctor"}"#;

/// It meets the restricted Pod Security level, and has the resources that a quota asks for.
pub fn pod() -> Value {
    let resources = json!({"cpu": "100m", "memory": "128Mi"});
    json!({
        "apiVersion": "v1",
        "kind": "Pod",
        "metadata": {"generateName": "berth-doctor-", "annotations": {ANNOTATION: STALE_STAMP}},
        "spec": {
            "automountServiceAccountToken": false,
            "securityContext": {"runAsNonRoot": true, "seccompProfile": {"type": "RuntimeDefault"}},
            "containers": [{
                "name": "probe",
                "image": "berth-doctor.invalid/never-pulled:1",
                "resources": {"requests": resources, "limits": resources},
                "securityContext": {"allowPrivilegeEscalation": false, "capabilities": {"drop": ["ALL"]}},
            }],
        },
    })
}

pub struct Reading {
    pub reached: bool,
    /// What Berth gave the pod, in words.
    pub given: String,
    /// The seconds that the API server gave it first, if it gave any.
    pub cluster_default: Option<ClusterDefault>,
}

pub fn read(admitted: PodRef<'_>) -> Reading {
    let stamp = Stamp::of(admitted).unwrap_or_default();
    let waits = Scheduling::of(admitted.spec).waits();
    let [not_ready, unreachable] = Failure::BOTH.map(|failure| match stamp.wait(failure) {
        Some(record) => record.was.and_then(Was::seconds),
        None => {
            admitted
                .spec
                .tolerations
                .iter()
                .find(|entry| entry.same_entry(failure.toleration()))?
                .seconds
        }
    });
    let place = stamp
        .placement
        .first()
        .map(|record| match record.pool.as_str() {
            "" => format!(", placed by policy {}", record.policy),
            pool => format!(", in pool {pool}"),
        });
    let first = waits.not_ready;
    let second = waits.unreachable;
    let given = if stamp.is_empty() {
        "no policy changes a plain pod there".into()
    } else {
        format!(
            "it waits {first} when not ready and {second} when unreachable{}",
            place.unwrap_or_default()
        )
    };
    Reading {
        reached: admitted
            .metadata
            .annotation(ANNOTATION)
            .is_some_and(|text| text != STALE_STAMP),
        given,
        cluster_default: not_ready.zip(unreachable).map(|(not_ready, unreachable)| {
            ClusterDefault(PerFailure {
                not_ready,
                unreachable,
            })
        }),
    }
}
