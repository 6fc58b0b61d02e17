//! A pod that shows whether the API server reaches Berth, whatever the policies say.

use serde_json::{Value, json};

use super::Check;
use crate::domain::decide::stamp::{ANNOTATION, Was};
use crate::domain::decide::{Scheduling, Stamp};
use crate::domain::install::Install;
use crate::domain::model::ClusterDefault;
use crate::domain::model::PerFailure;
use crate::domain::model::pod::PodRef;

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

/// What became of the probe.
pub struct Reading {
    pub reached: bool,
    /// What Berth gave the pod, in words.
    given: String,
    /// The seconds that the API server gave it first, if it gave any.
    cluster_default: Option<ClusterDefault>,
}

impl Reading {
    pub fn of(admitted: PodRef<'_>) -> Self {
        let stamp = Stamp::of(admitted).unwrap_or_default();
        let text = admitted.metadata.annotation(ANNOTATION);
        Self {
            reached: text.is_some_and(|text| text != STALE_STAMP),
            given: given(admitted, &stamp),
            cluster_default: cluster_default(admitted, &stamp),
        }
    }

    pub fn judge(&self, namespace: &str, install: Option<&Install>) -> Vec<Check> {
        let pod = format!("a dry-run pod in {namespace}");
        let mut checks = Vec::new();
        if self.reached {
            checks.push(Check::ok(
                "probe",
                format!("{pod} went through Berth: {}", self.given),
            ));
        } else {
            let hint = "if nothing else here fails, look for failed handshakes in Berth's log, then for a firewall or \
                        network policy that keeps the API server from Berth's port";
            checks.push(Check::failed(
                "probe",
                format!("{pod} came back unchanged; {hint}"),
            ));
        }
        if let Some(install) = install
            && let Some(real) = self.cluster_default
        {
            checks.push(judge_default(install, real));
        }
        checks
    }
}

fn judge_default(install: &Install, real: ClusterDefault) -> Check {
    const NAME: &str = "cluster default";
    match install.cluster_default() {
        Err(error) => Check::failed(NAME, error),
        Ok(configured) if configured == real => {
            Check::ok(NAME, format!("{configured} s, as configured"))
        }
        Ok(configured) => {
            let fix = "set the chart's clusterDefaultSeconds";
            Check::failed(
                NAME,
                format!("the API server's is {real} s, not {configured}; {fix}"),
            )
        }
    }
}

fn given(admitted: PodRef<'_>, stamp: &Stamp) -> String {
    if stamp.is_empty() {
        return "no policy changes a plain pod there".into();
    }
    let place = match stamp.placement.first() {
        None => String::new(),
        Some(record) if record.pool.is_empty() => format!(", placed by policy {}", record.policy),
        Some(record) => format!(", in pool {}", record.pool),
    };
    let PerFailure {
        not_ready,
        unreachable,
    } = Scheduling::of(admitted.spec).waits();
    format!("it waits {not_ready} when not ready and {unreachable} when unreachable{place}")
}

fn cluster_default(admitted: PodRef<'_>, stamp: &Stamp) -> Option<ClusterDefault> {
    let first = PerFailure::from_fn(|failure| match stamp.wait(failure) {
        Some(record) => record.was.and_then(Was::seconds),
        None => {
            let mut entries = admitted.spec.tolerations.iter();
            entries
                .find(|entry| entry.same_entry(failure.toleration()))?
                .seconds
        }
    });
    Some(ClusterDefault(PerFailure {
        not_ready: first.not_ready?,
        unreachable: first.unreachable?,
    }))
}
