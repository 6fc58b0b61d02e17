//! The rule in CEL. The pools are data in one variable, so the logic is the same for any number.

use super::MemberNames;
use super::cel::{Variables, quoted, record};
use super::entry::{OTHER_NODE, preamble, repelling, way_out};
use crate::model::metadata::MIRROR_ANNOTATION;
use crate::model::node::{CONTROL_PLANE_LABELS, HOSTNAME_LABEL};
use crate::model::selector::Requirement;
use crate::model::taint::{NOT_READY, UNREACHABLE};
use crate::policy::Pool;

/// A bound that is too long to convert safely counts as met.
const TOLERATES: &str = "t.?effect.orValue('') in ['', string(taint.effect)] && t.?key.orValue('') in ['', string(taint.key)] \
    && (t.?operator.orValue('') == 'Exists' \
    || (t.?operator.orValue('') in ['', 'Equal'] && t.?value.orValue('') == taint.value) \
    || (t.?operator.orValue('') in ['Gt', 'Lt'] && 'number' in taint && (!t.?value.orValue('').matches('^[+-]?[0-9]{1,18}$') \
    || (t.operator == 'Gt' ? int(taint.number) > int(t.value) : int(taint.number) < int(t.value)))))";

/// Spares the pods that can't enter any pool, and updates of those that have a node.
pub(super) fn matters() -> String {
    format!(
        "object.spec.?nodeName.orValue('') != '' ? request.operation == 'CREATE' \
         : object.spec.?tolerations.orValue([]).exists(t, !(t.?key.orValue('') in ['{NOT_READY}', '{UNREACHABLE}']))"
    )
}

/// Whether the requirement `e` holds on the map `labels`.
fn holds(labels: &str) -> String {
    format!(
        "(e.operator in ['In', 'NotIn'] \
         ? (e.operator == 'In') == (e.key in {labels} && {labels}[e.key] in e.values) \
         : (e.operator == 'Exists') == (e.key in {labels}))"
    )
}

/// Whether the pod `pod` could enter the pool `p`.
fn could_enter(pod: &str) -> String {
    let control_plane = format!("{CONTROL_PLANE_LABELS:?}");
    let selector = format!(
        "!has({pod}.spec.nodeSelector) || {pod}.spec.nodeSelector.all(key, \
         (!(key in p.labels) || p.labels[key] == {pod}.spec.nodeSelector[key]) \
         && (key != '{HOSTNAME_LABEL}' || {pod}.spec.nodeSelector[key] in p.hostnames) \
         && (!(key in {control_plane}) || key in p.roles))"
    );
    let expression = format!(
        "e.key in {control_plane} ? e.operator in ['NotIn', 'DoesNotExist'] || e.key in p.roles \
         : e.key in p.labels ? e.operator in ['Gt', 'Lt'] || {} \
         : e.key != '{HOSTNAME_LABEL}' || e.operator != 'In' || e.values.exists(name, name in p.hostnames)",
        holds("p.labels")
    );
    let required = "requiredDuringSchedulingIgnoredDuringExecution";
    let affinity = format!(
        "!{pod}.spec.?affinity.?nodeAffinity.?{required}.hasValue() \
         || {pod}.spec.affinity.nodeAffinity.{required}.nodeSelectorTerms.exists(term, \
         (has(term.matchExpressions) || has(term.matchFields)) \
         && term.?matchExpressions.orValue([]).all(e, {expression}) \
         && term.?matchFields.orValue([]).all(e, e.operator != 'In' || e.values.exists(name, name in p.nodes)))"
    );
    format!(
        "({pod}.spec.?nodeName.orValue('') != '' ? {pod}.spec.nodeName in p.nodes \
         : p.taints.all(taint, {pod}.spec.?tolerations.orValue([]).exists(t, {TOLERATES})) \
         && ({selector}) && ({affinity}))"
    )
}

fn pool_data(pool: &Pool, members: &MemberNames, variables: &mut Variables) -> String {
    let reserved = pool.spec.reserved_for.clone().unwrap_or_default();
    let mut selector = Vec::new();
    let chosen = reserved.namespace_selector.unwrap_or_default();
    let exact = Requirement::of_labels(&chosen.match_labels);
    for requirement in exact.iter().chain(&chosen.match_expressions) {
        selector.push(record(&[
            ("key", quoted(&requirement.key)),
            ("operator", quoted(&requirement.operator)),
            ("values", variables.strings(&requirement.values)),
        ]));
    }
    let taints = repelling(pool).map(|taint| {
        let mut fields = vec![
            ("key", quoted(&taint.key)),
            ("value", quoted(&taint.value)),
            ("effect", quoted(&taint.effect)),
        ];
        fields.extend(
            taint
                .value
                .parse::<i64>()
                .ok()
                .map(|number| ("number", number.to_string())),
        );
        record(&fields)
    });
    let labels = pool
        .spec
        .node_selector
        .iter()
        .map(|(key, value)| (key, quoted(value)));
    record(&[
        ("name", quoted(&pool.name)),
        (
            "namespaces",
            variables.strings(reserved.namespaces.iter().flatten()),
        ),
        ("selector", variables.list(selector)),
        ("labels", record(&Vec::from_iter(labels))),
        ("taints", variables.list(taints.collect())),
        ("nodes", variables.strings(&members.names)),
        ("hostnames", variables.strings(&members.hostnames)),
        ("roles", variables.strings(&members.roles)),
        ("preamble", quoted(&preamble(pool))),
        ("wayOut", quoted(&way_out(pool))),
    ])
}

/// The last is `barring`: the pools that stand against the pod.
pub(super) fn variables(pools: &[(&Pool, MemberNames)]) -> Variables {
    let mut variables = Variables::default();
    let data = pools
        .iter()
        .map(|(pool, members)| pool_data(pool, members, &mut variables))
        .collect();
    let data = variables.list(data);
    variables.define("pools", data);
    // The namespace comes first, so that a pool's own pods never run into the cost budget.
    let closed = format!(
        "variables.pools.filter(p, !(request.namespace in p.namespaces \
         || (size(p.selector) > 0 && p.selector.all(e, {}))))",
        holds("namespaceObject.metadata.labels")
    );
    variables.define("closed", closed);
    let barring = format!(
        "variables.closed.filter(p, {} && (request.operation == 'CREATE' || !{}))",
        could_enter("object"),
        could_enter("oldObject")
    );
    variables.define("barring", barring);
    variables
}

/// It asks the authorizer once at most, since each question takes a good part of the cost budget.
pub(super) fn admits() -> String {
    let controllers =
        "object.metadata.?ownerReferences.orValue([]).filter(o, o.?controller.orValue(false))";
    let pools = "authorizer.group('berth.dev').resource('berthpools')";
    format!(
        "size(variables.barring) == 0 \
         || ('system:nodes' in request.userInfo.?groups.orValue([]) \
         && '{MIRROR_ANNOTATION}' in object.metadata.?annotations.orValue({{}})) \
         || (request.userInfo.username in \
         ['system:serviceaccount:kube-system:daemon-set-controller', 'system:kube-controller-manager'] \
         && {controllers}.exists(o, o.kind == 'DaemonSet')) \
         || ({controllers}.all(o, o.kind == 'DaemonSet') \
         && {pools}.name(size(variables.barring) == 1 ? string(variables.barring[0].name) : '').check('use').allowed())"
    )
}

pub(super) fn complaint() -> String {
    let keys = format!(
        "[p.taints[0]].map(taint, object.spec.tolerations.filter(t, {TOLERATES})[0].?key.orValue('every key'))"
    );
    format!(
        "size(variables.barring) == 0 ? '' : [variables.barring[0]].map(p, string(p.preamble) \
         + (object.spec.?nodeName.orValue('') != '' ? ' names its node ' + string(object.spec.nodeName) + {} \
         : ' could enter it by its toleration of ' + string({keys}[0]) + string(p.wayOut)))[0]",
        quoted(OTHER_NODE)
    )
}
