//! `berth forecast` on dumps.

use crate::support::objects::{each, policy};
use crate::support::process::{Ran, berth};
use crate::support::*;

const EXAMPLE: &str = "examples/dump/cluster.yaml";

fn objects() -> Vec<Value> {
    documents(&std::fs::read_to_string(format!("{ROOT}/{EXAMPLE}")).unwrap())
}

/// As kubectl prints it, with `kind` after the items.
fn list(items: &[Value]) -> String {
    serde_json::to_string_pretty(&json!({"apiVersion": "v1", "items": items, "kind": "List"}))
        .unwrap()
}

fn forecast(flags: &str) -> Ran {
    berth(&format!("forecast -f {EXAMPLE} {flags}"), "")
}

#[test]
fn the_manual_shows_the_real_forecast_in_80_columns() {
    let page = std::fs::read_to_string(format!("{ROOT}/docs/forecast.md")).unwrap();
    let shown = forecast("--zone a").ok().stdout;
    let (_, block) = page.split_once("--zone a\n").unwrap();
    let (picture, _) = block.split_once("```").unwrap();
    for part in picture.split('…') {
        assert!(shown.contains(part.trim()), "{part}\n{shown}");
    }
    for line in shown.lines().chain(forecast("").ok().stdout.lines()) {
        assert!(line.chars().count() <= 80, "{line}");
    }
}

#[test]
fn which_failures_are_tried() {
    for (flags, expected) in [
        (
            "",
            "Zone a, Node a1, Node a2, Node b1, Node c1, Zone b, Zone c",
        ),
        ("--each zone", "Zone a, Zone b, Zone c"),
        ("--node a1 --zone b", "Selection a1, b"),
        (
            "-l 'kubernetes.io/hostname in (a1,b1)'",
            "Selection kubernetes.io/hostname in (a1,b1)",
        ),
    ] {
        let report = forecast(&format!("{flags} -o json")).ok().json();
        let title =
            |failure: &Value| format!("{} {}", text(&failure["kind"]), text(&failure["name"]));
        let titles: Vec<String> = items(&report["failures"]).iter().map(title).collect();
        assert_eq!(titles.join(", "), expected);
    }
    for (flags, code, said) in [
        ("--node a11", 1, "did you mean `a1`?"),
        ("--node a1 --zone z", 1, "the zone \"z\" matches no node"),
        ("--pool infra", 1, "the pool \"infra\" matches no node"),
        ("--each pool", 1, "there is no pool to try"),
        ("-n shpo", 1, "there is no namespace shpo"),
        ("-l 'a b'", 2, "is not a requirement"),
        ("--node a1 --each zone", 2, "cannot be used with"),
        ("--node-eviction-rate NaN", 2, "such as 0.1"),
    ] {
        forecast(flags).expect(code, &[said]);
    }
}

#[test]
fn a_policy_is_previewed_and_gated() {
    let mut stateless = objects();
    stateless.retain(|object| {
        let name = text(&object["metadata"]["name"]);
        !name.starts_with("orders") && !name.starts_with("search")
    });
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("policy.yaml");
    std::fs::write(&file, policy("fast", "defaults: {unreachableSeconds: 20}")).unwrap();
    let gate = "forecast -f - --max-outage 2m";
    berth(gate, list(&stateless)).expect(1, &["shop/checkout"]);
    berth(
        &format!("{gate} --policy {}", file.display()),
        list(&stateless),
    )
    .ok();
    forecast("--max-outage 24h").expect(1, &["shop/orders, shop/search"]);
}

#[test]
fn a_dump_reads_the_same_however_it_was_saved() {
    let expected = forecast("-o json").ok().stdout;
    let objects = objects();
    let json = list(&objects);
    let reversed: Vec<Value> = objects.iter().rev().cloned().collect();
    let windows = |text: &str| -> Vec<u8> {
        format!("\u{feff}{text}")
            .replace('\n', "\r\n")
            .encode_utf16()
            .flat_map(u16::to_le_bytes)
            .collect()
    };
    let sorted = |text: &str| {
        let mut list: Value = text.parse().unwrap();
        list.sort_all_objects();
        list.to_string()
    };
    let log = "==== START logs for container a of pod b/c ====\n{\"kind\": \n}]no newline==== END logs for container a of pod b/c ====\n";
    let with_logs = format!(
        "{}\n{log}{log}{}\n{log}",
        list(&objects[..3]),
        list(&objects[3..])
    );
    let kinds = std::collections::BTreeSet::from_iter(each(&objects, "/kind"));
    let typed_list = |kind: &str| {
        let bare = |object: &Value| objects::merged(object.clone(), "kind: null, apiVersion: null");
        let items: Vec<Value> = objects
            .iter()
            .filter(|object| object["kind"] == kind)
            .map(bare)
            .collect();
        let version = &objects
            .iter()
            .find(|object| object["kind"] == kind)
            .unwrap()["apiVersion"];
        json!({"kind": format!("{kind}List"), "apiVersion": version, "items": items}).to_string()
    };
    let stranger =
        json!({"apiVersion": "longhorn.io/v1beta2", "kind": "Node", "metadata": {"name": "x"}});
    for (name, bytes) in [
        ("JSON", json.clone().into_bytes()),
        ("a byte order mark", format!("\u{feff}{json}").into()),
        ("PowerShell's UTF-16", windows(&json)),
        ("pods first", list(&reversed).into()),
        ("everything twice", json.repeat(2).into()),
        (
            "objects from jq",
            objects
                .iter()
                .map(|object| format!("{object}\n"))
                .collect::<String>()
                .into(),
        ),
        (
            "the API server's lists",
            String::from_iter(kinds.iter().map(|kind| typed_list(kind))).into(),
        ),
        (
            "those lists after jq -S",
            String::from_iter(kinds.iter().map(|kind| sorted(&typed_list(kind)))).into(),
        ),
        ("jq .items", Value::from(objects.clone()).to_string().into()),
        (
            "an empty list in YAML",
            format!("{json}\n---\napiVersion: apps/v1\nitems: null\nkind: DaemonSetList\n")
                .replacen('{', "---\n{", 1)
                .into(),
        ),
        ("cluster-info dump", with_logs.clone().into()),
        (
            "the same, from an old kubectl",
            format!("{with_logs}Cluster info dumped to standard output\n").into(),
        ),
        ("the same, saved on Windows", windows(&with_logs)),
        ("another group's Node", format!("{json}{stranger}").into()),
    ] {
        assert_eq!(
            berth("forecast -f - -o json", bytes).ok().stdout,
            expected,
            "{name}"
        );
    }
    let folder = tempfile::tempdir().unwrap();
    for (index, object) in objects.iter().enumerate() {
        std::fs::write(
            folder.path().join(format!("{index}.json")),
            object.to_string(),
        )
        .unwrap();
    }
    assert_eq!(
        berth(
            &format!("forecast -f {} -o json", folder.path().display()),
            ""
        )
        .ok()
        .stdout,
        expected
    );
}

#[test]
fn a_bad_dump_is_named_as_such() {
    let objects = objects();
    let json = list(&objects);
    let without = |kind: &str| {
        let rest: Vec<Value> = objects
            .iter()
            .filter(|object| object["kind"] != kind)
            .cloned()
            .collect();
        list(&rest)
    };
    for (dump, said) in [
        (json[..json.len() / 2].into(), "it is truncated"),
        (json[..json.len() - 2].into(), "it is truncated"),
        (
            "apiVersion: v1\nitems:\n- {apiVersion: v1, kind: Node, metadata: {name: a}}\n".into(),
            "it is truncated",
        ),
        (
            objects::merged(json.parse().unwrap(), "metadata: {continue: abc}").to_string(),
            "more pages follow",
        ),
        (without("Node"), "the dump has no nodes"),
        (String::new(), "the dump has no nodes"),
        (without("Pod"), "the dump has no pods"),
        (
            json.replace("500m", "lots"),
            "Pod shop/checkout-5d8f7-x9vlc can't be read: cpu",
        ),
        (
            "NAME   STATUS\na1     Ready\n".into(),
            "no Kubernetes object was found in <stdin>",
        ),
        (r#"{"items": 7}"#.into(), "invalid type"),
        (
            format!("{json}\n==== START logs for container a of pod b/c ====\n"),
            "it is truncated",
        ),
    ] {
        berth("forecast -f -", dump).expect(1, &[said]);
    }
}

#[test]
fn a_claim_that_the_dump_lacks_is_unknown() {
    let mut objects = objects();
    objects.retain(|object| object["kind"] != "PersistentVolumeClaim");
    for object in objects
        .iter_mut()
        .filter(|object| object["metadata"]["labels"]["app"] == "checkout")
    {
        object["spec"]["volumes"] =
            json!([{"name": "v", "persistentVolumeClaim": {"claimName": "data"}}]);
    }
    let report = berth("forecast -f - --node a1 -o json", list(&objects))
        .ok()
        .json();
    let workloads = items(&report["failures"][0]["workloads"]);
    assert_eq!(
        each(workloads, "/outcome"),
        ["needsFencing", "replaced", "unknown"]
    );
    assert_has(
        &each(workloads, "/cause").concat(),
        &["persistentvolumeclaims"],
    );
}

#[test]
fn annotations_take_the_place_of_the_gates_limit() {
    let gate = |on_pods: &str, on_namespaces: Option<&str>| {
        let mut all = objects();
        for object in &mut all {
            let value = match text(&object["kind"]) {
                "Pod" => Some(on_pods),
                "Namespace" => on_namespaces,
                _ => None,
            };
            if let Some(value) = value {
                object["metadata"]["annotations"]["berth.dev/max-outage"] = value.into();
            }
        }
        berth("forecast -f - --max-outage 1s", list(&all))
    };
    gate("any", None).expect(0, &["berth.dev/max-outage", "shop/checkout"]);
    gate("any", Some("2s")).expect(1, &["berth.dev/max-outage", "2s"]);
    gate("never", None).expect(1, &["berth.dev/max-outage", "\"never\""]);
}

#[test]
fn a_support_bundle_is_read_and_its_other_files_are_named() {
    let folder = tempfile::tempdir().unwrap();
    let bare = |kind: &str| {
        let of_kind = objects()
            .into_iter()
            .filter(|object| object["kind"] == kind);
        Value::from_iter(
            of_kind.map(|object| objects::merged(object, "kind: null, apiVersion: null")),
        )
        .to_string()
    };
    for (name, text) in [
        ("nodes.json", bare("Node")),
        ("pods.json", bare("Pod")),
        ("version.json", r#"{"major": "1"}"#.into()),
        ("pods-errors.json", r#"["forbidden"]"#.into()),
        ("empty.yaml", String::new()),
    ] {
        std::fs::write(folder.path().join(name), text).unwrap();
    }
    let report = berth(
        &format!("forecast -o json -f {}", folder.path().display()),
        "",
    )
    .ok()
    .json();
    assert_eq!(report["failures"], forecast("-o json").json()["failures"]);
    assert_has(
        &report["assumptions"]["unread"].to_string(),
        &["version.json", "pods-errors.json", "empty.yaml"],
    );
}

#[test]
fn the_first_line_says_what_looks_missing() {
    let first_line = |objects: &[Value], code| {
        berth("forecast -f -", list(objects))
            .expect(code, &[])
            .stdout
            .lines()
            .next()
            .unwrap()
            .to_owned()
    };
    let mut one_namespace = objects();
    one_namespace
        .retain(|object| object["kind"] != "Pod" || object["metadata"]["namespace"] == "shop");
    one_namespace.push(yaml(
        "{apiVersion: v1, kind: Namespace, metadata: {name: billing}}",
    ));
    assert_has(&first_line(&one_namespace, 0), &["only the pods of shop"]);
    let mut elsewhere = objects();
    elsewhere.retain(|object| object["kind"] != "Node" || object["metadata"]["name"] != "a1");
    assert_has(
        &first_line(&elsewhere, 0),
        &["nodes that the dump lacks: a1"],
    );
    for node in elsewhere
        .iter_mut()
        .filter(|object| object["kind"] == "Node")
    {
        node["metadata"]["name"] = format!("other-{}", text(&node["metadata"]["name"])).into();
    }
    assert_has(
        &first_line(&elsewhere, 1),
        &["every pod is on a node that the dump lacks"],
    );
}

#[test]
fn pods_that_a_policy_would_move_are_judged_where_it_would_put_them() {
    let owner = "{apiVersion: apps/v1, kind: ReplicaSet, name: web, controller: true}";
    let mut cluster = Vec::new();
    for node in ["a", "b"] {
        cluster.push(nodes::node(node, ""));
        let fields = format!(
            "metadata: {{ownerReferences: [{owner}]}}, spec: {{nodeName: {node}}}, status: {{conditions: [{{type: Ready, status: 'True'}}]}}"
        );
        cluster.push(objects::pod("shop", &format!("web-{node}"), &fields));
    }
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("policy.yaml");
    for (defaults, code) in [("unreachableSeconds: 20", 0), ("pool: one", 1)] {
        let policies = objects::pool("one", "nodeSelector: {kubernetes.io/hostname: a}")
            + &policy("main", &format!("defaults: {{{defaults}}}"));
        std::fs::write(&file, policies).unwrap();
        berth(
            &format!(
                "forecast -f - --max-outage 2m --allow-partial --policy {}",
                file.display()
            ),
            list(&cluster),
        )
        .expect(code, &[]);
    }
}

#[test]
fn the_number_of_threads_changes_nothing() {
    let mut dice = dice::Dice::new(1);
    let mut cluster = Vec::new();
    for index in 0..24 {
        let fields = format!(
            "metadata: {{labels: {{topology.kubernetes.io/zone: z{}}}}}, status: {{allocatable: {{cpu: '4'}}}}",
            index % 3
        );
        cluster.push(nodes::node(&format!("n{index}"), &fields));
    }
    for index in 0..120 {
        let fields = format!(
            "metadata: {{ownerReferences: [{{apiVersion: apps/v1, kind: ReplicaSet, name: w{}, controller: true}}]}}, \
             spec: {{nodeName: n{}, priority: {}, {}}}, status: {{conditions: [{{type: Ready, status: 'True'}}]}}",
            index / 2,
            index % 24,
            dice.below(3),
            objects::asking(dice.pick(&["600m", "700m", "800m"]))
        );
        cluster.push(objects::pod("shop", &format!("p{index}"), &fields));
    }
    let [one, several] = ["1", "5"].map(|threads| {
        let mut command = process::command(process::BERTH, "forecast -f - -o json");
        process::run(command.env("RAYON_NUM_THREADS", threads), list(&cluster))
            .ok()
            .stdout
    });
    assert_has(&one, &["preempted", "noRoom"]);
    assert!(one == several);
}

#[test]
fn a_gate_passes_only_on_a_whole_dump() {
    let gate = "forecast -f - --zone b --max-outage 1h";
    let whole = berth(gate, list(&objects())).ok().stdout;
    assert!(
        !whole.contains("the dump has") && !whole.contains("Warning"),
        "{whole}"
    );
    for lacking in [
        "\"Deployment\"",
        "\"StatefulSet\",\"metadata",
        "kube-system",
    ] {
        let mut partial = objects();
        partial.retain(|object| !object.to_string().contains(lacking));
        berth(gate, list(&partial)).expect(1, &["kubectl get nodes,", "--allow-partial"]);
        berth(&format!("{gate} --allow-partial"), list(&partial)).expect(0, &["Warning"]);
    }
}
