//! Two ways into a pool that the rule closes.

use berth_admission::model::Node;
use berth_admission::policy::Mode;
use berth_admission::reserve::{AdmissionPolicy, Exclusions, ReservationRecord};

use crate::support::plane::Plane;
use crate::support::*;

/// Before 1.35 the API server refuses `Gt` and `Lt` in a pod, so the policy judges a look-alike.
const LOOK_ALIKE: &str = "{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: likes.example.com}, \
    spec: {group: example.com, scope: Namespaced, names: {kind: Like, plural: likes}, versions: [{name: v1, served: true, storage: true, \
    schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}]}}";

pub fn no_comparison_or_control_plane_label_gets_a_pod_in(plane: &Plane) {
    plane.api.apply(LOOK_ALIKE);
    plane.api.namespace("shop", "");
    let mut record = ReservationRecord::new(Exclusions::named(&["kube-system"]));
    for (name, value) in [("tier", "5"), ("word", "high")] {
        let spec = yaml(&format!(
            "{{nodeSelector: {{pool: {name}}}, taints: [{{key: {name}, value: '{value}', effect: NoSchedule}}], reservedFor: {{namespaces: [ml]}}}}"
        ));
        record.add(name, &serde_json::from_str(&spec.to_string()).unwrap());
    }
    let member = nodes::node(
        "member",
        "metadata: {labels: {pool: tier, node-role.kubernetes.io/control-plane: ''}}, \
         spec: {taints: [{key: tier, value: '5', effect: NoSchedule}]}",
    );
    let mut compiled = AdmissionPolicy::compile(
        &record,
        Mode::Enforce,
        &[Node::parse(&member.to_string()).unwrap()],
        "test",
        None,
    );
    compiled.policy["spec"]["matchConstraints"]["resourceRules"] = yaml(
        "[{apiGroups: [example.com], apiVersions: [v1], resources: [likes], operations: [CREATE]}]",
    );
    plane.api.create(&compiled.policy);
    plane.api.create(&compiled.binding);

    let compare = |key: &str, operator: &str, value: &str| {
        format!("tolerations: [{{key: {key}, operator: {operator}, value: '{value}'}}]")
    };
    let pinned = |role: &str| {
        format!(
            "{}, nodeSelector: {{node-role.kubernetes.io/{role}: ''}}",
            compare("tier", "Equal", "5")
        )
    };
    for (spec, is_refused) in [
        (compare("tier", "Gt", "4"), true),
        (compare("tier", "Gt", "5"), false),
        (compare("tier", "Gt", "-1"), true),
        (compare("tier", "Lt", "6"), true),
        (compare("tier", "Lt", "5"), false),
        (compare("tier", "Lt", "9223372036854775807"), true),
        (compare("word", "Gt", "4"), false),
        (pinned("control-plane"), true),
        (pinned("master"), false),
    ] {
        let owner = "ownerReferences: [{apiVersion: batch/v1, kind: Job, name: a, uid: a, controller: true}]";
        let like = yaml(&format!(
            "{{apiVersion: example.com/v1, kind: Like, metadata: {{name: a, namespace: shop, {owner}}}, spec: {{{spec}}}}}"
        ));
        let is_as_expected = |(_, reply): &(&String, http::Reply)| match is_refused {
            true => {
                reply.code == 403
                    && reply
                        .body
                        .contains("could enter it by its toleration of tier")
            }
            false => reply.code == 201,
        };
        until(|| (&spec, plane.api.dry_run(&like)), is_as_expected);
    }
}
