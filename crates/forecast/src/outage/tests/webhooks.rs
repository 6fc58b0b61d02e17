//! Webhooks that fail closed, and lose their pods.

use berth_admission::fixtures::resources;

use super::*;

/// A webhook with one pod on `node`, in a namespace of its own name. `entry` is merged into its own.
fn webhook(name: &str, node: &str, spec: &str, entry: &str) -> Vec<Value> {
    let base = map(&format!(
        "name: {name}.example.com, clientConfig: {{service: {{namespace: {name}, name: {name}}}}}, \
         rules: [{{apiGroups: [''], apiVersions: [v1], operations: [CREATE], resources: [pods]}}]"
    ));
    let mut configuration = map(&format!(
        "kind: ValidatingWebhookConfiguration, metadata: {{name: {name}}}"
    ));
    configuration["webhooks"] = vec![merged(base, entry)].into();
    vec![
        configuration,
        map(&format!(
            "kind: Service, metadata: {{name: {name}, namespace: {name}}}, spec: {{selector: {{app: {name}}}}}"
        )),
        merged(
            pod_of(name, name, node, spec),
            &format!("metadata: {{namespace: {name}}}"),
        ),
    ]
}

fn only(namespaces: &str) -> String {
    format!(
        "namespaceSelector: {{matchExpressions: [{{key: kubernetes.io/metadata.name, operator: In, values: [{namespaces}]}}]}}"
    )
}

#[test]
fn a_webhook_holds_up_the_replacements_that_it_covers() {
    let waiting = |seconds: u32| {
        format!(
            "tolerations: [{{key: node.kubernetes.io/unreachable, operator: Exists, effect: NoExecute, tolerationSeconds: {seconds}}}]"
        )
    };
    let guard = |entry: &str| webhook("guard", "a", "", entry);
    let rule =
        |fields: &str| format!("rules: [{{apiGroups: ['*'], apiVersions: ['*'], {fields}}}]");
    let (free, conditions) = (
        "Replaced 340-368",
        "matchConditions: [{name: some, expression: 'true'}]",
    );
    for (name, objects, expected) in [
        ("it covers itself", guard(""), "Refused"),
        ("it survives", webhook("guard", "b", "", ""), free),
        ("it fails open", guard("failurePolicy: Ignore"), free),
        (
            "other labels",
            guard("objectSelector: {matchLabels: {app: guard}}"),
            free,
        ),
        ("other namespaces", guard(&only("guard")), free),
        (
            "updates",
            guard(&rule("operations: [UPDATE], resources: [pods]")),
            free,
        ),
        (
            "a subresource",
            guard(&rule("operations: ['*'], resources: [pods/exec]")),
            free,
        ),
        (
            "everything",
            guard(&rule("operations: ['*'], resources: ['*']")),
            "NeverEvicted",
        ),
        (
            "a URL",
            guard("clientConfig: {service: null, url: 'https://example.com'}"),
            free,
        ),
        (
            "no such Service",
            guard("clientConfig: {service: {name: other}}"),
            "Unknown",
        ),
        ("a match condition", guard(conditions), "Unknown"),
        (
            "labels that were not read",
            guard("namespaceSelector: {matchLabels: {a: b}}"),
            "Unknown",
        ),
        (
            "it is back first",
            webhook("guard", "a", &waiting(10), &only("shop")),
            free,
        ),
        (
            "it is back later",
            webhook("guard", "a", &waiting(400), &only("shop")),
            "Replaced 440-596",
        ),
        (
            "and may not cover it",
            webhook(
                "guard",
                "a",
                &waiting(400),
                &format!("{}, {conditions}", only("shop")),
            ),
            "Replaced 340-596",
        ),
        ("it has no pod now", guard("")[..2].to_vec(), "Refused"),
        (
            "it waits for another",
            [
                webhook("guard", "a", &waiting(10), &only("shop")),
                webhook("other", "a", "", &only("guard")),
            ]
            .concat(),
            "Replaced 340-1032",
        ),
        (
            "each waits for the other",
            [
                guard(&only("shop, other")),
                webhook("other", "a", "", &only("guard")),
            ]
            .concat(),
            "Refused",
        ),
    ] {
        let failure = forecast_of_a(&[objects, vec![pod("")]].concat(), DEFAULTS);
        assert_eq!(brief(workload(&failure, "web")), expected, "{name}");
    }
}

#[test]
fn a_dead_webhook_on_updates_may_refuse_the_surge() {
    let rules = Rules {
        set: resources("defaults: {replaceAfterSeconds: 15}", ""),
        ..Rules::default()
    };
    let controller = "metadata: {namespace: berth, labels: {app.kubernetes.io/name: berth, berth.dev/early-replacement: 'true'}, \
         annotations: {berth.dev/probes: '{\"v\":1,\"unanswered\":0}'}}";
    let updates =
        "rules: [{apiGroups: [''], apiVersions: [v1], operations: [UPDATE], resources: [pods]}]";
    for (node_name, namespace, expected) in [
        ("b0", "shop", "Replaced 4-21"),
        ("a0", "other", "Replaced 4-21"),
        ("a0", "shop", "Replaced 4-368"),
    ] {
        let mut objects = webhook(
            "guard",
            node_name,
            "",
            &format!("{updates}, {}", only(namespace)),
        );
        objects.extend([
            pod("spec: {nodeName: a0}"),
            map("kind: Deployment, metadata: {name: web, namespace: shop}"),
            merged(pod_of("controller", "controller", "b0", ""), controller),
            node("a0", "one", ""),
        ]);
        objects.extend((0..3).map(|index| node(&format!("b{index}"), "two", "")));
        let failure = forecast(&objects, &rules, DEFAULTS);
        assert_eq!(
            brief(workload(&failure, "web")),
            expected,
            "{node_name} {namespace}"
        );
    }
}

#[test]
fn berths_own_death() {
    let labels = "metadata: {namespace: berth, labels: {app.kubernetes.io/name: berth, app.kubernetes.io/component: webhook}}";
    let stuck = "nodeSelector: {kubernetes.io/hostname: a}";
    for (policy, node_name, spec, expected, said) in [
        ("Fail", "b", "", "Replaced 340-368", None),
        (
            "Ignore",
            "a",
            "",
            "Replaced 340-368",
            Some("get no placement"),
        ),
        ("Fail", "a", "", "Replaced 340-396", Some("are refused")),
        ("Fail", "a", stuck, "Refused", Some("none comes back")),
    ] {
        let scope = "namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: shop}}";
        let configuration = parsed(&format!(
            "metadata: {{}}, webhooks: [{{name: pods.berth.dev, failurePolicy: {policy}, {scope}}}]"
        ));
        let rules = Rules {
            configuration: Some(configuration),
            ..Rules::default()
        };
        let objects = [
            node("a", "one", ""),
            node("b", "one", ""),
            pod(""),
            merged(pod_of("berth", "berth", node_name, spec), labels),
        ];
        let failure = forecast(&objects, &rules, DEFAULTS);
        let web = failure
            .workloads
            .iter()
            .find(|workload| workload.workload.name == "web");
        assert_eq!(brief(web.unwrap()), expected, "{policy} {spec}");
        assert_eq!(failure.berth.is_some(), said.is_some());
        assert!(
            failure
                .berth
                .unwrap_or_default()
                .contains(said.unwrap_or_default())
        );
    }
}

#[test]
fn each_write_of_a_failover_can_be_refused() {
    let waiting = |seconds: u32| {
        format!(
            "tolerations: [{{key: node.kubernetes.io/unreachable, operator: Exists, effect: NoExecute, tolerationSeconds: {seconds}}}]"
        )
    };
    let free = "Replaced 340-368";
    // With the webhook back before the pod's eviction, after it, and never.
    for (operation, resource, expected) in [
        ("UPDATE", "nodes/status", ["NeverEvicted"; 3]),
        ("UPDATE", "nodes", ["NeverEvicted"; 3]),
        ("UPDATE", "'*/status'", ["NeverEvicted"; 3]),
        (
            "UPDATE",
            "pods/status",
            [free, "NeverEvicted", "NeverEvicted"],
        ),
        ("DELETE", "pods", [free, "NeverEvicted", "NeverEvicted"]),
        (
            "CREATE",
            "pods/binding",
            [free, "Replaced 440-596", "Refused"],
        ),
        ("CREATE", "volumeattachments", [free; 3]),
        ("CREATE", "nodes", [free; 3]),
        ("CREATE", "pods/eviction", [free; 3]),
    ] {
        let rules = format!(
            "rules: [{{apiGroups: ['*'], apiVersions: ['*'], operations: [{operation}], resources: [{resource}]}}]"
        );
        let found =
            [(10, "shop"), (400, "shop"), (10, "shop, guard")].map(|(seconds, namespaces)| {
                let guard = webhook(
                    "guard",
                    "a",
                    &waiting(seconds),
                    &format!("{rules}, {}", only(namespaces)),
                );
                brief(workload(
                    &forecast_of_a(&[guard, vec![pod("")]].concat(), DEFAULTS),
                    "web",
                ))
            });
        assert_eq!(found, expected, "{operation} {resource}");
    }
}

#[test]
fn a_new_pod_needs_its_volume_attached_and_a_place_in_its_service() {
    let claim = "volumes: [{name: v, persistentVolumeClaim: {claimName: data}}]";
    let fenced = Timing {
        nodes_fenced_after_seconds: Some(100),
        ..DEFAULTS
    };
    for (operation, resource, mode, selected, expected) in [
        (
            "CREATE",
            "volumeattachments",
            "Many",
            "other",
            Outcome::Unknown,
        ),
        (
            "DELETE",
            "volumeattachments",
            "Many",
            "other",
            Outcome::Replaced,
        ),
        (
            "DELETE",
            "volumeattachments",
            "Once",
            "other",
            Outcome::Refused,
        ),
        (
            "UPDATE",
            "volumeattachments/status",
            "Once",
            "other",
            Outcome::Refused,
        ),
        ("UPDATE", "endpointslices", "Many", "web", Outcome::Refused),
        (
            "UPDATE",
            "endpointslices",
            "Many",
            "other",
            Outcome::Replaced,
        ),
    ] {
        let rule = format!(
            "rules: [{{apiGroups: ['*'], apiVersions: ['*'], operations: [{operation}], resources: [{resource}]}}]"
        );
        let mut objects = webhook("guard", "a", &asking("9"), &rule);
        objects.push(pod_of("web", "web-1", "a", claim));
        objects.push(map(&format!("kind: Service, metadata: {{name: s, namespace: shop}}, spec: {{selector: {{app: {selected}}}}}")));
        objects.extend(bound_volume(
            "data",
            &format!("accessModes: [ReadWrite{mode}], csi: {{driver: d, volumeHandle: h}}"),
        ));
        let failure = forecast_of_a(&objects, fenced);
        assert_eq!(
            workload(&failure, "web").outcome,
            expected,
            "{rule} {mode} {selected}"
        );
    }
}

#[test]
fn no_pod_is_to_be_deleted_while_a_webhook_would_refuse_the_next() {
    let dead = "status: {conditions: [{type: Ready, status: Unknown}]}";
    let nodes = vec![node("a", "one", dead), node("b", "two", ""), pod("")];
    let rules = Rules::default();
    let snapshot = snapshot(
        &[nodes, webhook("guard", "a", "", &only("shop"))].concat(),
        &rules,
    );
    let scenario = Scenario::ongoing(&snapshot, berth_admission::fixtures::now());
    let failure =
        Forecaster::new(snapshot, &rules, DEFAULTS, SyncedWaits::default()).forecast(&scenario);
    for (name, verb) in [("guard", "kubectl delete"), ("web", "kubectl describe")] {
        let command = workload(&failure, name).command.as_ref().unwrap();
        assert!(command.starts_with(verb), "{command}");
    }
}
