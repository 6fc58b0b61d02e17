//! A pod that shows whether the API server reaches Berth, whatever the policies say.

use berth_admission::decide::applied_record::{ANNOTATION, Was};
use berth_admission::decide::{AppliedRecord, DecisionContext, SchedulingFields, decide};
use berth_admission::model::namespace::{DEFAULT_TOLERATIONS, Namespace};
use berth_admission::model::pod::PodRef;
use berth_admission::model::{ClusterDefault, PerFailure};
use berth_admission::webhook_configuration::WebhookConfiguration;
use serde_json::{Value, json};

use super::Check;

/// Berth rewrites any `berth.dev/applied` that a new pod brings, so this one comes back only if it is not called.
const STALE_RECORD: &str = r#"{"v":1,"uid":"berth-doctor"}"#;

/// It meets the restricted Pod Security level, and has the resources that a quota asks for.
pub fn pod() -> Value {
    let resources = json!({"cpu": "100m", "memory": "128Mi"});
    json!({
        "apiVersion": "v1",
        "kind": "Pod",
        "metadata": {"generateName": "berth-doctor-", "annotations": {ANNOTATION: STALE_RECORD}},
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
pub struct ProbeResult {
    pub reached: bool,
    /// What Berth gave the pod, in words.
    given: String,
    /// The seconds that the API server gave it first, if it gave any.
    cluster_default: Option<ClusterDefault>,
    /// Whether those may be its namespace's instead.
    has_namespace_default: bool,
    /// What the cluster's policies would still change.
    pub shortfall: Vec<String>,
}

/// What the probe should meet.
#[derive(Clone, Copy)]
pub struct Expected<'a> {
    pub namespace: &'a Namespace,
    /// None if the policies could not be read.
    pub context: Option<DecisionContext<'a>>,
}

impl ProbeResult {
    pub fn of(admitted: PodRef<'_>) -> Self {
        let applied = AppliedRecord::of(admitted).unwrap_or_default();
        let text = admitted.metadata.annotation(ANNOTATION);
        Self {
            reached: text.is_some_and(|text| text != STALE_RECORD),
            given: given(admitted, &applied),
            cluster_default: cluster_default(admitted, &applied),
            has_namespace_default: false,
            shortfall: Vec::new(),
        }
    }

    pub fn against(admitted: PodRef<'_>, expected: Expected<'_>) -> Self {
        let mut reading = Self::of(admitted);
        reading.has_namespace_default = expected.namespace.sets_a_wait();
        if let Some(context) = expected.context.filter(|_| reading.reached) {
            let decision = decide(admitted, context);
            let due = decision.draft.scheduling();
            reading.shortfall = SchedulingFields::of(admitted.spec).changes_to(&due);
        }
        reading
    }

    pub fn judge(
        &self,
        namespace: &str,
        configuration: Option<&WebhookConfiguration>,
    ) -> Vec<Check> {
        let pod = format!("a dry-run pod in {namespace}");
        let mut checks = Vec::new();
        if !self.shortfall.is_empty() {
            let hint =
                "a replica may be cut off from the API server; look for failed watches in its log";
            let message = format!(
                "{pod} went through Berth, but the current policy would {}; {hint}",
                self.shortfall.join(" and ")
            );
            checks.push(Check::failed("probe", message));
        } else if self.reached {
            checks.push(Check::ok(
                "probe",
                format!("{pod} went through Berth: {}", self.given),
            ));
        } else {
            let hint = "if Berth has a ready pod and nothing else here fails, look for failed handshakes in Berth's log, then for a firewall or \
                        network policy that keeps the API server from Berth's port";
            checks.push(Check::failed(
                "probe",
                format!("{pod} came back unchanged; {hint}"),
            ));
        }
        if self.has_namespace_default {
            let cause =
                format!("{namespace} gives its pods a wait of its own, in {DEFAULT_TOLERATIONS}");
            checks.push(Check::not_made("cluster default", cause));
        } else if let Some(configuration) = configuration
            && let Some(real) = self.cluster_default
        {
            checks.push(judge_default(configuration, real));
        }
        checks
    }
}

fn judge_default(configuration: &WebhookConfiguration, real: ClusterDefault) -> Check {
    const NAME: &str = "cluster default";
    match configuration.cluster_default() {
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

fn given(admitted: PodRef<'_>, applied: &AppliedRecord) -> String {
    if applied.is_empty() {
        return "no policy changes a plain pod there".into();
    }
    let place = match applied.placement.first() {
        None => String::new(),
        Some(record) if record.pool.is_empty() => format!(", placed by policy {}", record.policy),
        Some(record) => format!(", in pool {}", record.pool),
    };
    let PerFailure {
        not_ready,
        unreachable,
    } = SchedulingFields::of(admitted.spec).waits();
    format!("it waits {not_ready} when not ready and {unreachable} when unreachable{place}")
}

fn cluster_default(admitted: PodRef<'_>, applied: &AppliedRecord) -> Option<ClusterDefault> {
    let first = PerFailure::from_fn(|failure| match applied.wait(failure) {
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
