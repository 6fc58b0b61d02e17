//! Single resources on which `berth check` and the CRDs must give the same verdict.

use super::objects::{NOT_READY, UNREACHABLE, policy, pool};

/// Each with whether it is valid.
pub fn resources() -> Vec<(bool, String)> {
    let long = "a".repeat(64);
    let settings = [
        (
            true,
            "notReadySeconds: 0, unreachableSeconds: 31536000".to_owned(),
        ),
        (true, "notReadySeconds: Unchanged".into()),
        (true, "spread: {}".into()),
        (
            true,
            "spread: {topologyKeys: [a.io/b], labelKeys: [c], relaxDuringOutage: false}".into(),
        ),
        (false, "spread: {topologyKeys: [a, a]}".into()),
        (false, "spread: {topologyKeys: ['a b']}".into()),
        (false, "spread: {topologyKeys: [a, b, c, d, e]}".into()),
        (false, "spread: {topologyKeys: [a], labelKeys: []}".into()),
        (true, "pool: '', nodeSelector: {}, tolerations: []".into()),
        (
            true,
            "nodeSelector: {a.io/b: ''}, strength: Allowed, onConflict: {placement: Deny}".into(),
        ),
        (
            true,
            "notReadySeconds: 1, authorSeconds: {min: 5, max: 5}".into(),
        ),
        (true, "notReadySeconds: 1, authorSeconds: {}".into()),
        (
            false,
            "notReadySeconds: 1, authorSeconds: {min: 6, max: 5}".into(),
        ),
        (false, "notReadySeconds: 1, authorSeconds: {min: -1}".into()),
        (false, "authorSeconds: {max: 5}".into()),
        (false, "notReadySeconds: -1".into()),
        (false, "notReadySeconds: 31536001".into()),
        (false, "notReadySeconds: '60'".into()),
        (false, "notReadySeconds: 1.5".into()),
        (false, "notReadySeconds: unchanged".into()),
        (false, "notReadySecond: 60".into()),
        (false, "strength: Preferred".into()),
        (false, "onConflict: {failover: Deny}".into()),
        (false, "pool: Infra".into()),
        (false, "pool: '', strength: Soft".into()),
        (false, "nodeSelector: {a: true}".into()),
        (false, "nodeSelector: {'a b': c}".into()),
        (false, "nodeSelector: {A.io/b: c}".into()),
        (false, format!("nodeSelector: {{a: {long}}}")),
        (false, format!("nodeSelector: {{{}/b: c}}", "a".repeat(254))),
    ];
    let expressions = [
        (true, "key: a.io/b, operator: In, values: [c, '']"),
        (true, "key: a, operator: NotIn, values: [b]"),
        (true, "key: a, operator: DoesNotExist"),
        (true, "key: a, operator: Exists, values: []"),
        (true, "key: a, operator: Gt, values: ['4']"),
        (false, "key: a, operator: Lt, values: ['4', '5']"),
        (false, "key: a, operator: Lt, values: ['4Gi']"),
        (
            false,
            "key: a, operator: Gt, values: ['9223372036854775808']",
        ),
        (false, "key: a, operator: Gt, values: [4]"),
        (false, "key: a, operator: Gt"),
        (false, "key: a, operator: In, values: []"),
        (false, "key: a, operator: In, values: ['b c']"),
        (false, "key: a, operator: Exists, values: [b]"),
        (false, "key: a, operator: Equal, values: [b]"),
        (false, "key: 'a b', operator: Exists"),
        (false, "operator: Exists"),
    ];
    let some = "matchExpressions: [{key: a, operator: Exists}]";
    let affinities = [
        (true, String::new()),
        (false, format!("preferred: [{{weight: 0, {some}}}]")),
        (false, format!("preferred: [{{weight: 101, {some}}}]")),
        (false, format!("preferred: [{{{some}}}]")),
        (
            false,
            "preferred: [{weight: 1, matchExpressions: []}]".into(),
        ),
        (
            false,
            "requiredDuringSchedulingIgnoredDuringExecution: {}".into(),
        ),
    ];
    let affinities = affinities
        .into_iter()
        .chain(expressions.into_iter().flat_map(|(valid, entry)| {
            [
                (valid, format!("required: [{{{entry}}}]")),
                (
                    valid,
                    format!("preferred: [{{weight: 100, matchExpressions: [{{{entry}}}]}}]"),
                ),
            ]
        }));
    let tolerations = [
        (true, "key: a".to_owned()),
        (true, "operator: Exists, effect: NoSchedule".into()),
        (
            true,
            "key: a, operator: Exists, effect: NoExecute, tolerationSeconds: 5".into(),
        ),
        (
            true,
            format!("key: {NOT_READY}, operator: Exists, effect: NoSchedule"),
        ),
        (
            true,
            format!("key: {NOT_READY}, value: x, effect: NoExecute"),
        ),
        (false, "operator: Exists".into()),
        (false, "operator: Exists, effect: NoExecute".into()),
        (false, "value: a, effect: NoSchedule".into()),
        (false, "key: a, operator: Exists, value: b".into()),
        (false, "key: a, operator: exists".into()),
        (false, "key: a, operator: Gt, value: '1'".into()),
        (false, "key: a, tolerationSeconds: 5".into()),
        (
            false,
            "key: a, effect: NoExecute, tolerationSeconds: -5".into(),
        ),
        (false, "key: a, effect: Never".into()),
        (false, format!("key: {long}")),
        (false, format!("key: {UNREACHABLE}")),
        (
            false,
            format!("key: {NOT_READY}, operator: Exists, effect: NoExecute, tolerationSeconds: 5"),
        ),
    ];
    let policies = [
        (
            true,
            "namespaces: [a], namespaceSelector: {}, priority: -5, mode: Audit",
        ),
        (
            true,
            "components: [{name: a}, {name: b, match: [{ownerKinds: [Job]}, {requests: [nvidia.com/gpu]}]}]",
        ),
        (
            true,
            "namespaceSelector: {matchExpressions: [{key: a, operator: Exists}, {key: b, operator: NotIn, values: ['']}]}",
        ),
        (false, "namespaces: []"),
        (false, "namespaces: ['team-*']"),
        (false, "priority: 2147483648"),
        (false, "mode: Warn"),
        (
            false,
            "namespaceSelector: {matchExpressions: [{key: a, operator: In}]}",
        ),
        (
            false,
            "namespaceSelector: {matchExpressions: [{key: a, operator: Exists, values: [b]}]}",
        ),
        (false, "components: [{name: a}, {name: a}]"),
        (false, "components: [{pool: ''}]"),
        (false, "components: [{name: a, match: []}]"),
        (false, "components: [{name: a, match: [{}]}]"),
        (false, "components: [{name: a, match: [{matchLabels: {}}]}]"),
        (false, "components: [{name: a, match: [{ownerKinds: []}]}]"),
    ];
    let pools = [
        (
            true,
            "nodeSelector: {a: b}, taints: [{key: a, effect: NoSchedule}, {key: a, effect: NoExecute}], enroll: {matchLabels: {c: d}}",
        ),
        (true, "nodeSelector: {node-restriction.kubernetes.io/a: b}"),
        (false, ""),
        (false, "nodeSelector: {}"),
        (true, "nodeSelector: {a: b}, state: Active, drain: {}"),
        (
            true,
            "nodeSelector: {a: b}, state: Drained, drain: {surge: true, whenNoRoom: Evict, downtime: Never, timeoutSeconds: 0, parallel: 1}",
        ),
        (false, "nodeSelector: {a: b}, state: drained"),
        (false, "nodeSelector: {a: b}, drain: {downtime: never}"),
        (
            true,
            "nodeSelector: {a: b}, taints: [{key: a, effect: NoSchedule}], reservedFor: {namespaces: [a], namespaceSelector: {matchLabels: {a: b}}, mode: Audit}",
        ),
        (
            false,
            "nodeSelector: {a: b}, taints: [{key: a, effect: NoSchedule}], reservedFor: {}",
        ),
        (
            false,
            "nodeSelector: {a: b}, taints: [{key: a, effect: NoSchedule}], reservedFor: {namespaces: []}",
        ),
        (
            false,
            "nodeSelector: {a: b}, taints: [{key: a, effect: NoSchedule}], reservedFor: {namespaces: [a], namespaceSelector: {}}",
        ),
        (
            false,
            "nodeSelector: {a: b}, reservedFor: {namespaces: [a]}",
        ),
        (
            false,
            "nodeSelector: {a: b}, taints: [{key: a, effect: PreferNoSchedule}], reservedFor: {namespaces: [a]}",
        ),
        (false, "nodeSelector: {a: b}, drain: {parallel: 0}"),
        (false, "nodeSelector: {a: b}, drain: {surge: 'true'}"),
        (
            false,
            "nodeSelector: {a: b}, drain: {gracePeriodSeconds: -1}",
        ),
        (false, "nodeSelector: {a: b}, enroll: {}"),
        (false, "nodeSelector: {a: b}, taints: [{key: a}]"),
        (
            false,
            "nodeSelector: {a: b}, taints: [{key: a, value: 'b c', effect: NoSchedule}]",
        ),
        (
            false,
            "nodeSelector: {a: b}, taints: [{key: a, value: b, effect: NoSchedule}, {key: a, value: c, effect: NoSchedule}]",
        ),
        (
            false,
            "nodeSelector: {a: b}, taints: [{key: node.kubernetes.io/unschedulable, effect: NoSchedule}]",
        ),
        (
            false,
            "nodeSelector: {x.node-restriction.kubernetes.io/a: b}, enroll: {matchLabels: {c: d}}",
        ),
        (
            false,
            "nodeSelector: {node-role.kubernetes.io/control-plane: ''}, enroll: {matchLabels: {c: d}}",
        ),
    ];
    let settings = settings
        .into_iter()
        .chain(affinities.map(|(valid, fields)| (valid, format!("nodeAffinity: {{{fields}}}"))))
        .chain(tolerations.map(|(valid, entry)| (valid, format!("tolerations: [{{{entry}}}]"))));
    let placed = settings.flat_map(|(valid, text)| {
        [
            (valid, format!("defaults: {{{text}}}")),
            (valid, format!("components: [{{name: a, {text}}}]")),
        ]
    });
    let specs = placed.chain(
        policies.map(|(valid, spec)| (valid, format!("defaults: {{notReadySeconds: 1}}, {spec}"))),
    );
    specs
        .map(|(valid, spec)| (valid, policy("sample", &spec)))
        .chain(pools.map(|(valid, spec)| (valid, pool("sample", spec))))
        .collect()
}
