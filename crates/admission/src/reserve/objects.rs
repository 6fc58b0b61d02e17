//! The ValidatingAdmissionPolicy and its binding, for the reservations of one mode.
//!
//! They take no params: with those, each pool slows every pod, and a missing CRD refuses them all.

use serde_json::{Value, json};

use super::cel::quoted;
use super::record::{ANNOTATION, ReservationRecord};
use super::{MemberNames, expressions};
use crate::model::Node;
use crate::model::stored;
use crate::policy::{Mode, Pool};

const API_VERSION: &str = "admissionregistration.k8s.io/v1";

pub struct AdmissionPolicy {
    pub policy: Value,
    pub binding: Value,
}

impl AdmissionPolicy {
    /// Of both objects. `role` is the name of the ClusterRole that owns them.
    pub fn name(role: &str, mode: Mode) -> String {
        match mode {
            Mode::Enforce => format!("{role}-enforce"),
            Mode::Audit => format!("{role}-audit"),
        }
    }

    pub fn compile(
        record: &ReservationRecord,
        mode: Mode,
        nodes: &[Node],
        role: &str,
        role_uid: Option<&str>,
    ) -> Self {
        let name = Self::name(role, mode);
        let mut metadata = json!({"name": name, "labels": {"app.kubernetes.io/name": "berth"}});
        if let Some(uid) = role_uid {
            metadata["ownerReferences"] = json!([{
                "apiVersion": "rbac.authorization.k8s.io/v1", "kind": "ClusterRole", "name": role, "uid": uid,
            }]);
        }
        let actions = match mode {
            Mode::Enforce => vec!["Deny"],
            Mode::Audit => vec!["Warn", "Audit"],
        };
        let binding = json!({
            "apiVersion": API_VERSION,
            "kind": "ValidatingAdmissionPolicyBinding",
            "metadata": metadata,
            "spec": {"policyName": name, "validationActions": actions},
        });
        metadata["annotations"][ANNOTATION] = stored::write(record).into();
        let policy = json!({
            "apiVersion": API_VERSION,
            "kind": "ValidatingAdmissionPolicy",
            "metadata": metadata,
            "spec": spec(record, nodes),
        });
        Self { policy, binding }
    }

    /// Whether `stored` says all that `wanted` does. The API server adds defaults of its own.
    pub fn is_current(stored: &Value, wanted: &Value) -> bool {
        match (stored, wanted) {
            (_, Value::Object(fields)) => fields
                .iter()
                .all(|(name, field)| Self::is_current(&stored[name], field)),
            (Value::Array(stored), Value::Array(wanted)) => {
                stored.len() == wanted.len()
                    && stored
                        .iter()
                        .zip(wanted)
                        .all(|(a, b)| Self::is_current(a, b))
            }
            _ => stored == wanted,
        }
    }
}

fn spec(record: &ReservationRecord, nodes: &[Node]) -> Value {
    let pools: Vec<Pool> = record
        .pools
        .iter()
        .map(|(name, spec)| Pool::new(name.clone(), spec.clone()))
        .collect();
    let pools: Vec<(&Pool, MemberNames)> = pools
        .iter()
        .map(|pool| (pool, MemberNames::of(pool, nodes)))
        .collect();
    let named = |name: &str, expression: &str| json!({"name": name, "expression": expression});
    let variables = expressions::variables(&pools).0;
    let mut conditions = vec![named("could-enter-a-pool", &expressions::matters())];
    if let Some(prefix) = &record.exclusions.prefix {
        let expression = format!("!request.namespace.startsWith({})", quoted(prefix));
        conditions.push(named("not-a-platform-namespace", &expression));
    }
    json!({
        // Under Ignore, a pod that is padded until it exceeds the cost budget would get in.
        "failurePolicy": "Fail",
        "matchConstraints": {
            "namespaceSelector": record.exclusions.others,
            "resourceRules": [{
                "apiGroups": [""], "apiVersions": ["v1"], "resources": ["pods"], "operations": ["CREATE", "UPDATE"],
            }],
        },
        "matchConditions": conditions,
        "variables": Vec::from_iter(variables.iter().map(|(name, expression)| named(name, expression))),
        "validations": [{
            "expression": expressions::admits(),
            "messageExpression": expressions::complaint(),
            "message": "the pod could enter a pool that is reserved for other namespaces",
            "reason": "Forbidden",
        }],
    })
}
