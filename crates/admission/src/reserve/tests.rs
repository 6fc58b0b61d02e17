//! Who could enter a reserved pool, a row each.

use super::*;
use crate::decide::{Reason, Rules, SchedulingFields};
use crate::fixtures::{node, owned_by, pod, resources, viewed};
use crate::policy::{Mode, PoolSpec};

const POOL: &str = "nodeSelector: {pool: gpu}, reservedFor: {namespaces: [ml]}, taints: [\
    {key: gpu, effect: NoSchedule}, {key: gpu, effect: NoExecute}, {key: soft, effect: PreferNoSchedule}]";
const WILDCARD: &str = "nodeName: '', tolerations: [{operator: Exists}]";

fn rules(policy: &str) -> Rules {
    Rules {
        set: resources(policy, POOL),
        ..Rules::default()
    }
}

fn violations(namespace: &str, spec: &str) -> Vec<Violation> {
    let nodes = [
        node("member", "metadata: {labels: {pool: gpu}}"),
        node("other", ""),
    ];
    let reservations = rules("").reservations(Some(&nodes.each_ref()));
    viewed(&pod(&format!("spec: {{{spec}}}")), |pod| {
        reservations.violations(
            namespace,
            SchedulingFields::of(pod.spec).entry_fields(&pod.spec.node_name),
        )
    })
}

#[test]
fn who_could_enter() {
    let selecting = |labels: &str| format!("{WILDCARD}, nodeSelector: {{{labels}}}");
    let requiring = |terms: &str| {
        format!(
            "{WILDCARD}, affinity: {{nodeAffinity: {{requiredDuringSchedulingIgnoredDuringExecution: {{nodeSelectorTerms: [{terms}]}}}}}}"
        )
    };
    let avoids = "{matchExpressions: [{key: pool, operator: NotIn, values: [gpu]}]}";
    let named = |name: &str| {
        format!("{{matchFields: [{{key: metadata.name, operator: In, values: [{name}]}}]}}")
    };
    let rows = [
        ("an ordinary pod", "nodeName: ''".to_owned(), false),
        ("it names a member", "nodeName: member".into(), true),
        (
            "it names another node",
            "nodeName: other, tolerations: [{operator: Exists}]".into(),
            false,
        ),
        ("a wildcard", WILDCARD.into(), true),
        (
            "both hard taints",
            "nodeName: '', tolerations: [{key: gpu}]".into(),
            true,
        ),
        (
            "one of them",
            "nodeName: '', tolerations: [{key: gpu, effect: NoSchedule}]".into(),
            false,
        ),
        ("it selects another pool", selecting("pool: web"), false),
        ("it selects another key", selecting("disk: ssd"), true),
        (
            "a pin to a member",
            selecting("kubernetes.io/hostname: member"),
            true,
        ),
        (
            "a pin to another node",
            selecting("kubernetes.io/hostname: other"),
            false,
        ),
        (
            "a pin to the control plane",
            selecting("node-role.kubernetes.io/control-plane: ''"),
            false,
        ),
        ("its affinity avoids the pool", requiring(avoids), false),
        (
            "one term of two avoids it",
            requiring(&format!("{avoids}, {}", named("member"))),
            true,
        ),
        (
            "a field names another node",
            requiring(&named("other")),
            false,
        ),
    ];
    for (name, spec, is_barred) in rows {
        assert_eq!(
            violations("shop", &spec).iter().any(Violation::refuses),
            is_barred,
            "{name}"
        );
        for open in ["ml", "kube-system"] {
            assert_eq!(violations(open, &spec), [], "{name} in {open}");
        }
    }
}

#[test]
fn only_the_sender_lifts_a_bar() {
    let user = |all, pool: &str| {
        Sender::User(UseGrants {
            all,
            pools: [pool.to_owned()].into(),
        })
    };
    let (daemon, bare) = (
        owned_by("DaemonSet", "agent"),
        "metadata: {ownerReferences: null}",
    );
    let rows = [
        (
            "a DaemonSet's controller",
            Sender::DaemonSetController,
            &*daemon,
            true,
        ),
        ("a forged owner", user(false, "other"), &daemon, false),
        ("a bare pod with the verb", user(false, "infra"), bare, true),
        (
            "a Deployment's pod from an administrator",
            user(true, "infra"),
            "",
            false,
        ),
        ("a kubelet's other pods", Sender::Kubelet, bare, false),
    ];
    let violations = violations("shop", WILDCARD);
    for (name, sender, fields, is_lifted) in rows {
        let remaining = viewed(&pod(fields), |pod| {
            sender.remaining(pod.metadata, &violations)
        });
        assert_eq!(remaining.is_empty(), is_lifted, "{name}");
    }
}

#[test]
fn the_webhook_adds_nothing_that_would_be_refused() {
    let rows = [
        (
            "a stranger",
            "shop",
            "Keep",
            false,
            vec![Reason::ReservedPool],
        ),
        (
            "a stranger under Deny",
            "shop",
            "Deny",
            false,
            vec![Reason::Denied],
        ),
        ("the pool's own team", "ml", "Deny", true, vec![]),
    ];
    for (name, namespace, on_conflict, is_placed, reasons) in rows {
        let rules = rules(&format!(
            "defaults: {{pool: infra, onConflict: {{placement: {on_conflict}}}}}"
        ));
        viewed(
            &pod(&format!(
                "metadata: {{namespace: {namespace}}}, spec: {{nodeName: ''}}"
            )),
            |pod| {
                rules.on_creation(pod, |decision| {
                    assert_eq!(!decision.patch().is_empty(), is_placed, "{name}");
                    assert_eq!(
                        Vec::from_iter(decision.notes.iter().map(|note| note.reason)),
                        reasons,
                        "{name}"
                    );
                });
            },
        );
    }
}

#[test]
fn version_1_of_the_record_is_read() {
    let text = r#"{"v":1,"exclusions":{"others":{"matchExpressions":[{"key":"kubernetes.io/metadata.name","operator":"NotIn","values":["kube-system"]}]}},"pools":{"gpu":{"nodeSelector":{"a":"b"},"reservedFor":{"namespaces":["ml"],"mode":"Audit"}}}}"#;
    let policy = serde_json::json!({"metadata": {"annotations": {"berth.dev/reserved": text}}});
    let record = ReservationRecord::of(&policy).unwrap();
    assert_eq!(record.exclusions, Exclusions::of(None));
    let PoolSpec { reserved_for, .. } = &record.pools["gpu"];
    assert_eq!(reserved_for.as_ref().unwrap().mode, Mode::Audit);
}
