//! The rules for conflicts, opting out and exemptions, a row each. Every pod meets the same policy:
//! wait 60 seconds when not ready, and run in the pool `infra`.

use serde_json::{Value, json};

use super::Reason::{self, *};
use super::{DecisionContext, NodeFacts, SchedulingFields, decide};
use crate::model::labels::NamedLabels;
use crate::model::{ClusterDefault, Failure, Labels, Pod};
use crate::policy::OnConflict::{self, Deny, Keep, Override};
use crate::policy::{self, PolicySet};
use crate::yaml::{self, SourceFile};

struct Row {
    name: &'static str,
    on_conflict: OnConflict,
    /// How it differs from a plain pod, as pieces of YAML.
    pod: &'static [&'static str],
    gets: &'static str,
    reasons: &'static [Reason],
}

const EVERYTHING: &str = "waits 60s, selects pool=infra, tolerates infra";
const ONLY_THE_WAIT: &str = "waits 60s";
const ONLY_THE_POOL: &str = "waits 300s, selects pool=infra, tolerates infra";
const NOTHING: &str = "waits 300s";
const REFUSED: &str = "refused";

const PLAIN: &str = "{metadata: {name: web}, spec: {tolerations: [{key: node.kubernetes.io/not-ready, \
    operator: Exists, effect: NoExecute, tolerationSeconds: 300}]}}";
const OWN_WAIT: &str = "spec: {tolerations: [{key: node.kubernetes.io/not-ready, \
    operator: Exists, effect: NoExecute, tolerationSeconds: 600}]}";
const SAME_WAIT: &str = "spec: {tolerations: [{key: node.kubernetes.io/not-ready, \
    operator: Exists, effect: NoExecute, tolerationSeconds: 60}]}";
const ENDLESS_WAIT: &str = "spec: {tolerations: [{key: node.kubernetes.io/not-ready, \
    operator: Exists, effect: NoExecute}]}";
const WILDCARD: &str = "spec: {tolerations: [{operator: Exists}]}";
const ANY_EFFECT: &str =
    "spec: {tolerations: [{key: node.kubernetes.io/not-ready, operator: Exists}]}";
const CLIENT_SENT_NO_TOLERATIONS: &str = "metadata: {managedFields: [{fieldsV1: {'f:spec': {}}}]}";
const OTHER_POOL: &str = "spec: {nodeSelector: {pool: other}}";
const RUNTIME_CLASS: &str = "spec: {runtimeClassName: gvisor}";
const AVOIDS_THE_POOL: &str = "spec: {affinity: {nodeAffinity: {\
    requiredDuringSchedulingIgnoredDuringExecution: {nodeSelectorTerms: [\
    {matchExpressions: [{key: pool, operator: NotIn, values: [infra]}]}]}}}}";
const AVOIDS_THE_POOL_OR_HAS_A_DISK: &str = "spec: {affinity: {nodeAffinity: {\
    requiredDuringSchedulingIgnoredDuringExecution: {nodeSelectorTerms: [\
    {matchExpressions: [{key: pool, operator: NotIn, values: [infra]}]}, \
    {matchExpressions: [{key: disk, operator: Exists}]}]}}}}";
const NODE_NAME: &str = "spec: {nodeName: node-1}";
const SKIPS_FAILOVER: &str = "metadata: {annotations: {berth.dev/skip: failover}}";
const SKIPS_PLACEMENT: &str = "metadata: {annotations: {berth.dev/skip: placement}}";

#[test]
fn the_pods_own_wait() {
    check(&[
        Row {
            name: "the cluster's default is no conflict",
            on_conflict: Deny,
            pod: &[],
            gets: EVERYTHING,
            reasons: &[],
        },
        Row {
            name: "the same value is no conflict",
            on_conflict: Deny,
            pod: &[SAME_WAIT],
            gets: EVERYTHING,
            reasons: &[],
        },
        Row {
            name: "a value that the client never sent is no conflict",
            on_conflict: Deny,
            pod: &[OWN_WAIT, CLIENT_SENT_NO_TOLERATIONS],
            gets: EVERYTHING,
            reasons: &[],
        },
        Row {
            name: "Keep leaves it",
            on_conflict: Keep,
            pod: &[OWN_WAIT],
            gets: "waits 600s, selects pool=infra, tolerates infra",
            reasons: &[OwnWait],
        },
        Row {
            name: "Keep leaves an endless one",
            on_conflict: Keep,
            pod: &[ENDLESS_WAIT],
            gets: "waits never, selects pool=infra, tolerates infra",
            reasons: &[OwnWait],
        },
        Row {
            name: "Override replaces it",
            on_conflict: Override,
            pod: &[OWN_WAIT],
            gets: EVERYTHING,
            reasons: &[],
        },
        Row {
            name: "Override replaces an endless one",
            on_conflict: Override,
            pod: &[ENDLESS_WAIT],
            gets: EVERYTHING,
            reasons: &[],
        },
        Row {
            name: "Deny refuses it",
            on_conflict: Deny,
            pod: &[OWN_WAIT],
            gets: REFUSED,
            reasons: &[Denied],
        },
    ]);
}

#[test]
fn a_wildcard_toleration() {
    check(&[
        Row {
            name: "Keep leaves it",
            on_conflict: Keep,
            pod: &[WILDCARD],
            gets: "waits never, selects pool=infra",
            reasons: &[Wildcard],
        },
        Row {
            name: "Override leaves it too",
            on_conflict: Override,
            pod: &[WILDCARD],
            gets: "waits never, selects pool=infra",
            reasons: &[Wildcard],
        },
        Row {
            name: "an entry for any effect is one",
            on_conflict: Override,
            pod: &[ANY_EFFECT],
            gets: "waits never, selects pool=infra, tolerates infra",
            reasons: &[Wildcard],
        },
        Row {
            name: "Deny refuses it",
            on_conflict: Deny,
            pod: &[WILDCARD],
            gets: REFUSED,
            reasons: &[Denied],
        },
    ]);
}

#[test]
fn the_pods_own_selector() {
    check(&[
        Row {
            name: "the same value is no conflict",
            on_conflict: Deny,
            pod: &["spec: {nodeSelector: {pool: infra}}"],
            gets: EVERYTHING,
            reasons: &[],
        },
        Row {
            name: "another key is no conflict",
            on_conflict: Deny,
            pod: &["spec: {nodeSelector: {disk: ssd}}"],
            gets: "waits 60s, selects disk=ssd,pool=infra, tolerates infra",
            reasons: &[],
        },
        Row {
            name: "Keep leaves it, and adds no toleration",
            on_conflict: Keep,
            pod: &[OTHER_POOL],
            gets: "waits 60s, selects pool=other",
            reasons: &[SelectorConflict],
        },
        Row {
            name: "Override replaces it",
            on_conflict: Override,
            pod: &[OTHER_POOL],
            gets: EVERYTHING,
            reasons: &[],
        },
        Row {
            name: "Deny refuses it",
            on_conflict: Deny,
            pod: &[OTHER_POOL],
            gets: REFUSED,
            reasons: &[Denied],
        },
    ]);
}

#[test]
fn the_pods_own_affinity() {
    check(&[
        Row {
            name: "one term that allows the pool is enough",
            on_conflict: Deny,
            pod: &[AVOIDS_THE_POOL_OR_HAS_A_DISK],
            gets: EVERYTHING,
            reasons: &[],
        },
        Row {
            name: "Keep leaves it",
            on_conflict: Keep,
            pod: &[AVOIDS_THE_POOL],
            gets: ONLY_THE_WAIT,
            reasons: &[AffinityConflict],
        },
        Row {
            name: "Override leaves it too",
            on_conflict: Override,
            pod: &[AVOIDS_THE_POOL],
            gets: ONLY_THE_WAIT,
            reasons: &[AffinityConflict],
        },
        Row {
            name: "Deny refuses it",
            on_conflict: Deny,
            pod: &[AVOIDS_THE_POOL],
            gets: REFUSED,
            reasons: &[Denied],
        },
    ]);
}

#[test]
fn a_runtime_class() {
    check(&[
        Row {
            name: "alone it is no conflict",
            on_conflict: Deny,
            pod: &[RUNTIME_CLASS],
            gets: EVERYTHING,
            reasons: &[],
        },
        Row {
            name: "Keep leaves a selector that may be the class's",
            on_conflict: Keep,
            pod: &[RUNTIME_CLASS, OTHER_POOL],
            gets: "waits 60s, selects pool=other",
            reasons: &[SelectorConflict],
        },
        Row {
            name: "Override leaves it too",
            on_conflict: Override,
            pod: &[RUNTIME_CLASS, OTHER_POOL],
            gets: "waits 60s, selects pool=other",
            reasons: &[SelectorConflict],
        },
        Row {
            name: "Deny refuses it",
            on_conflict: Deny,
            pod: &[RUNTIME_CLASS, OTHER_POOL],
            gets: REFUSED,
            reasons: &[Denied],
        },
    ]);
}

#[test]
fn a_pod_that_names_its_node() {
    check(&[
        Row {
            name: "gets tolerations and no selector",
            on_conflict: Keep,
            pod: &[NODE_NAME],
            gets: "waits 60s, tolerates infra",
            reasons: &[NodeName],
        },
        Row {
            name: "keeps its selector under Override",
            on_conflict: Override,
            pod: &[NODE_NAME, OTHER_POOL],
            gets: "waits 60s, selects pool=other, tolerates infra",
            reasons: &[NodeName],
        },
        Row {
            name: "is not refused under Deny",
            on_conflict: Deny,
            pod: &[NODE_NAME, OWN_WAIT],
            gets: "waits 600s, tolerates infra",
            reasons: &[OwnWait, NodeName],
        },
    ]);
}

#[test]
fn the_skip_annotation() {
    check(&[
        Row {
            name: "failover",
            on_conflict: Keep,
            pod: &[SKIPS_FAILOVER],
            gets: ONLY_THE_POOL,
            reasons: &[Skipped],
        },
        Row {
            name: "placement",
            on_conflict: Keep,
            pod: &[SKIPS_PLACEMENT],
            gets: ONLY_THE_WAIT,
            reasons: &[Skipped],
        },
        Row {
            name: "both, with a space",
            on_conflict: Keep,
            pod: &["metadata: {annotations: {berth.dev/skip: 'placement, failover'}}"],
            gets: NOTHING,
            reasons: &[Skipped, Skipped],
        },
        Row {
            name: "an unknown word skips nothing",
            on_conflict: Keep,
            pod: &["metadata: {annotations: {berth.dev/skip: 'true'}}"],
            gets: EVERYTHING,
            reasons: &[UnknownSkip],
        },
        Row {
            name: "nor does an empty value",
            on_conflict: Keep,
            pod: &["metadata: {annotations: {berth.dev/skip: ''}}"],
            gets: EVERYTHING,
            reasons: &[UnknownSkip],
        },
        Row {
            name: "a known word counts beside an unknown one",
            on_conflict: Keep,
            pod: &["metadata: {annotations: {berth.dev/skip: 'all,failover'}}"],
            gets: ONLY_THE_POOL,
            reasons: &[UnknownSkip, Skipped],
        },
        Row {
            name: "Override ignores it",
            on_conflict: Override,
            pod: &[SKIPS_FAILOVER],
            gets: EVERYTHING,
            reasons: &[SkipIgnored],
        },
        Row {
            name: "Deny ignores it, and refuses nothing for it",
            on_conflict: Deny,
            pod: &[SKIPS_PLACEMENT],
            gets: EVERYTHING,
            reasons: &[SkipIgnored],
        },
    ]);
}

#[test]
fn exemptions() {
    check(&[
        Row {
            name: "a mirror pod",
            on_conflict: Override,
            pod: &["metadata: {annotations: {kubernetes.io/config.mirror: x}}"],
            gets: NOTHING,
            reasons: &[MirrorPod],
        },
        Row {
            name: "a DaemonSet's pod",
            on_conflict: Override,
            pod: &["metadata: {ownerReferences: [{kind: DaemonSet, controller: true}]}"],
            gets: NOTHING,
            reasons: &[DaemonSetPod],
        },
        Row {
            name: "not a pod that a DaemonSet owns without controlling it",
            on_conflict: Override,
            pod: &["metadata: {ownerReferences: [{kind: DaemonSet}]}"],
            gets: EVERYTHING,
            reasons: &[],
        },
        Row {
            name: "a pod with an invalid toleration",
            on_conflict: Override,
            pod: &["spec: {tolerations: [{key: a, tolerationSeconds: 5}]}"],
            gets: "waits 0s, tolerates a",
            reasons: &[InvalidPod],
        },
    ]);
}

const ON_ONE_HOST: &str = "spec: {nodeSelector: {kubernetes.io/hostname: w1}}";
const ON_THE_CONTROL_PLANE: &str =
    "spec: {nodeSelector: {node-role.kubernetes.io/control-plane: ''}}";
const ON_ONE_NODE: &str = "spec: {affinity: {nodeAffinity: {\
    requiredDuringSchedulingIgnoredDuringExecution: {nodeSelectorTerms: [\
    {matchFields: [{key: metadata.name, operator: In, values: [w1]}]}]}}}}";
const ON_EITHER_HOST: &str = "spec: {affinity: {nodeAffinity: {\
    requiredDuringSchedulingIgnoredDuringExecution: {nodeSelectorTerms: [\
    {matchExpressions: [{key: kubernetes.io/hostname, operator: In, values: [w1]}]}, \
    {matchExpressions: [{key: kubernetes.io/hostname, operator: In, values: [w2]}]}]}}}}";
const SAYS_DAEMON: &str =
    "metadata: {annotations: {cluster-autoscaler.kubernetes.io/daemonset-pod: 'true'}}";

#[test]
fn a_pinned_pod() {
    check(&[
        Row {
            name: "by its hostname",
            on_conflict: Keep,
            pod: &[ON_ONE_HOST],
            gets: "waits 60s, selects kubernetes.io/hostname=w1, tolerates infra",
            reasons: &[Pinned],
        },
        Row {
            name: "by a field",
            on_conflict: Keep,
            pod: &[ON_ONE_NODE],
            gets: "waits 60s, tolerates infra",
            reasons: &[Pinned],
        },
        Row {
            name: "to the control plane",
            on_conflict: Keep,
            pod: &[ON_THE_CONTROL_PLANE],
            gets: "waits 60s, selects node-role.kubernetes.io/control-plane=, tolerates infra",
            reasons: &[Pinned],
        },
        Row {
            name: "two nodes are no pin",
            on_conflict: Keep,
            pod: &[ON_EITHER_HOST],
            gets: EVERYTHING,
            reasons: &[],
        },
        Row {
            name: "a conflict comes first",
            on_conflict: Keep,
            pod: &[ON_ONE_NODE, OTHER_POOL],
            gets: "waits 60s, selects pool=other",
            reasons: &[SelectorConflict],
        },
        Row {
            name: "no way round Override",
            on_conflict: Override,
            pod: &[ON_ONE_NODE],
            gets: EVERYTHING,
            reasons: &[],
        },
        Row {
            name: "no way round Deny",
            on_conflict: Deny,
            pod: &[ON_ONE_NODE],
            gets: EVERYTHING,
            reasons: &[],
        },
    ]);
}

#[test]
fn a_pod_that_says_it_is_a_daemon() {
    check(&[
        Row {
            name: "Keep heeds it",
            on_conflict: Keep,
            pod: &[SAYS_DAEMON, ON_ONE_NODE],
            gets: NOTHING,
            reasons: &[DaemonSetPod],
        },
        Row {
            name: "not without a pin",
            on_conflict: Keep,
            pod: &[SAYS_DAEMON],
            gets: EVERYTHING,
            reasons: &[],
        },
        Row {
            name: "Override doesn't",
            on_conflict: Override,
            pod: &[SAYS_DAEMON, ON_ONE_NODE],
            gets: EVERYTHING,
            reasons: &[],
        },
        Row {
            name: "Deny doesn't",
            on_conflict: Deny,
            pod: &[SAYS_DAEMON, ON_ONE_NODE, OWN_WAIT],
            gets: REFUSED,
            reasons: &[Denied],
        },
    ]);
}

#[track_caller]
fn check(rows: &[Row]) {
    let mut failures = Vec::new();
    for row in rows {
        let (gets, reasons) = admit(row);
        if gets != row.gets || reasons != row.reasons {
            failures.push(format!(
                "{}:\n  wanted {} {:?}\n     got {gets} {reasons:?}",
                row.name, row.gets, row.reasons
            ));
        }
    }
    assert!(failures.is_empty(), "\n{}", failures.join("\n"));
}

/// What the row's pod is left with once it is patched, and why.
fn admit(row: &Row) -> (String, Vec<Reason>) {
    let mut pod = json!({});
    for piece in [PLAIN].iter().chain(row.pod) {
        yaml::read(piece, |piece| json_patch::merge(&mut pod, &piece.value)).unwrap();
    }
    let set = policies(row.on_conflict);
    let context = DecisionContext {
        set: &set,
        covering: &set.covering("shop", &Labels::default()),
        nodes: NodeFacts::NO_CLUSTER,
        namespace: NamedLabels::new("shop", None),
        cluster_default: ClusterDefault::default(),
        running: false,
    };
    let text = pod.to_string();
    let view: Pod<'_> = serde_json::from_str(&text).unwrap();
    let decision = decide(view.whole().unwrap(), context);
    let reasons = decision.notes.iter().map(|note| note.reason).collect();
    if decision.refusal().is_some() {
        return (REFUSED.into(), reasons);
    }
    decision.patch().apply_to(&mut pod).unwrap();
    (describe(&pod), reasons)
}

fn policies(on_conflict: OnConflict) -> PolicySet {
    let text = format!(
        "{{apiVersion: berth.dev/v1, kind: BerthPool, metadata: {{name: infra}}, spec: {{\
         nodeSelector: {{pool: infra}}, taints: [{{key: infra, effect: NoSchedule}}]}}}}\n---\n\
         {{apiVersion: berth.dev/v1, kind: BerthPolicy, metadata: {{name: a}}, spec: {{defaults: {{\
         notReadySeconds: 60, pool: infra, \
         onConflict: {{failover: {on_conflict:?}, placement: {on_conflict:?}}}}}}}}}"
    );
    let file = SourceFile {
        name: "policies".into(),
        bytes: text.into(),
    };
    policy::check(&[file]).compile().unwrap()
}

fn describe(pod: &Value) -> String {
    let text = pod.to_string();
    let view: Pod<'_> = serde_json::from_str(&text).unwrap();
    let scheduling = SchedulingFields::of(view.spec.as_ref().unwrap());
    let mut parts = vec![format!("waits {}", scheduling.waits().not_ready)];
    if !scheduling.node_selector.is_empty() {
        parts.push(format!("selects {}", scheduling.node_selector));
    }
    for toleration in &scheduling.tolerations {
        if !Failure::NotReady.tolerated_by(toleration) {
            parts.push(format!("tolerates {}", toleration.key));
        }
    }
    parts.join(", ")
}
