//! `forecast --max-outage`, its warnings and its baseline.

use crate::dumps::{Dump, annotated, row};
use crate::support::*;

const NODES: [&str; 4] = ["a1", "a2", "b1", "c1"];

#[test]
fn a_lost_majority_fails_unless_the_workload_says_that_it_needs_less() {
    for (fields, code, down) in [
        (String::new(), 1, false),
        (annotated("min-ready", "1"), 0, false),
        (annotated("min-ready", "majority"), 1, true),
    ] {
        let mut dump = Dump::with_nodes(&NODES);
        dump.workload("StatefulSet", "zookeeper", &["a1", "a2", "b1"], &fields);
        let report = dump
            .forecast("--zone a --max-outage 2m -o json")
            .expect(code, &[])
            .json();
        let row = row(&report, "zookeeper");
        assert_eq!([&row["down"], &row["passes"]], [down, code == 0]);
        assert_has(text(&row["warnings"][0]), &["majority"]);
        assert_has(
            text(&report["warnings"][0]),
            &["StatefulSet of 1 workload was not read"],
        );
        assert_eq!(
            row_count(&dump.forecast("--zone a -o json").ok().json(), "passes"),
            0
        );
        dump.forecast("--max-outage 2m --suggest")
            .expect(0, &["shop/zookeeper"]);
    }
}

fn row_count(report: &Value, field: &str) -> usize {
    items(&report["failures"][0]["workloads"])
        .iter()
        .filter(|row| row.get(field).is_some())
        .count()
}

#[test]
fn a_service_that_loses_every_endpoint_fails_the_gate() {
    let mut dump = Dump::with_nodes(&NODES);
    dump.workload("Deployment", "db", &["a1", "b1"], "");
    dump.0
        .iter_mut()
        .find(|pod| pod["spec"]["nodeName"] == "a1")
        .unwrap()["metadata"]["labels"]["role"] = "primary".into();
    for (name, selector) in [("writes", "app: db, role: primary"), ("reads", "app: db")] {
        dump.0.push(yaml(&format!("{{apiVersion: v1, kind: Service, metadata: {{name: {name}, namespace: shop}}, spec: {{selector: {{{selector}}}}}}}")));
    }
    let warnings = |zone: &str, code| {
        row(
            &dump
                .forecast(&format!("--zone {zone} --max-outage 1s -o json"))
                .expect(code, &[])
                .json(),
            "db",
        )["warnings"]
            .clone()
    };
    assert_eq!(
        warnings("a", 1),
        json!(["the Service writes loses all its endpoints"])
    );
    assert_eq!(warnings("b", 0), json!([]));
}

#[test]
fn only_a_valid_annotation_within_the_namespaces_ceiling_loosens_the_gate() {
    for (own, of_namespace, code, said) in [
        (
            "10m",
            "",
            0,
            "allows a longer outage for Deployment shop/web",
        ),
        ("any", "", 0, "allows a longer outage"),
        ("any", "berth.dev/max-outage: 3m", 1, "is 3m"),
        ("forever", "", 1, "Deployment shop/web: "),
        (
            "forever",
            "berth.dev/max-outage: any",
            1,
            "Deployment shop/web: ",
        ),
        ("any", "berth.dev/max-outage: soon", 1, "Namespace shop: "),
    ] {
        let mut dump = Dump::with_nodes(&NODES);
        dump.namespace("shop", of_namespace);
        dump.workload("Deployment", "web", &["a1"], &annotated("max-outage", own));
        dump.forecast("--max-outage 2m").expect(code, &[said]);
    }
}

#[test]
fn a_gate_that_passes_by_its_baseline_is_marked_as_a_warning() {
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("baseline.json");
    let mut dump = Dump::with_nodes(&NODES);
    dump.workload("StatefulSet", "db", &NODES[..1], "");
    dump.forecast("--max-outage 2m -o markdown")
        .expect(1, &["## ❌"]);
    std::fs::write(&file, dump.forecast("--max-outage 2m -o json").stdout).unwrap();
    dump.forecast(&format!(
        "--max-outage 2m --baseline {} -o markdown",
        file.display()
    ))
    .expect(0, &["## ⚠️"]);
}

#[test]
fn a_baseline_excuses_only_what_failed_before() {
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("baseline.json");
    let gate = format!("--max-outage 2m --baseline {}", file.display());
    let cluster = |nodes: &[&str], kind: &str, others: &[&str]| {
        let mut dump = Dump::with_nodes(nodes);
        dump.workload(kind, "web", &nodes[..1], "");
        others
            .iter()
            .for_each(|name| dump.workload("Deployment", name, &nodes[..1], ""));
        dump
    };
    let first = cluster(&NODES, "Deployment", &["cart"]);
    let saved = first
        .forecast("--max-outage 2m -o json")
        .expect(1, &[])
        .stdout;
    std::fs::write(&file, &saved).unwrap();
    first.forecast(&gate).ok();
    cluster(&["d7", "e9"], "Deployment", &["cart"])
        .forecast(&gate)
        .ok();
    let report = cluster(&NODES, "Deployment", &["new"])
        .forecast(&format!("{gate} -o json"))
        .expect(1, &[])
        .json();
    assert_eq!(report["gate"]["failing"], json!(["Deployment shop/new"]));
    assert_eq!(
        report["gate"]["noLongerNeeded"],
        json!(["Deployment shop/cart (node)", "Deployment shop/cart (zone)"])
    );

    let mut in_an_outage = cluster(&NODES, "Deployment", &[]);
    in_an_outage.0[1]["status"]["conditions"][0]["status"] = "Unknown".into();
    assert_eq!(
        in_an_outage.forecast(&format!("{gate} -o json")).json()["gate"]["noLongerNeeded"],
        json!([])
    );

    let mut pinned = Dump::with_nodes(&NODES);
    pinned.workload(
        "Deployment",
        "web",
        &["a1"],
        "spec: {nodeSelector: {kubernetes.io/hostname: a1}}",
    );
    pinned.forecast(&gate).expect(1, &["shop/web"]);

    let utf16: Vec<u8> = format!("\u{feff}{saved}")
        .encode_utf16()
        .flat_map(u16::to_le_bytes)
        .collect();
    std::fs::write(&file, utf16).unwrap();
    first.forecast(&gate).ok();
    for unusable in [
        "",
        "{}",
        &saved[..saved.len() / 2],
        &first.forecast("-o json").stdout,
    ] {
        std::fs::write(&file, unusable).unwrap();
        first.forecast(&gate).expect(1, &["baseline.json"]);
    }
}

#[test]
fn during_a_failure_every_node_of_a_quorum_is_named_until_it_is_unfenced() {
    let mut dump = Dump::with_nodes(&NODES);
    dump.workload("StatefulSet", "zookeeper", &["a1", "a2", "b1"], "");
    for node in &mut dump.0[..2] {
        node["status"]["conditions"][0]["status"] = "Unknown".into();
    }
    let report = dump.forecast("--now -o json").json();
    assert_eq!(row(&report, "zookeeper")["command"], "berth fence a1 a2");
    let assumed = "It is assumed";
    assert!(!dump.forecast("--now").stdout.contains(assumed));
    assert_has(
        &dump.forecast("--now --nodes-deleted-after 5m").stdout,
        &[
            "to skip the wait, power the node off",
            "berth fence a1 a2",
            assumed,
        ],
    );
    dump.0[3]["spec"] =
        yaml("taints: [{key: node.kubernetes.io/out-of-service, effect: NoExecute}]");
    assert_has(
        &dump.forecast("--now").stdout,
        &["1 node still fenced (c1)"],
    );
}

#[test]
fn the_text_has_all_that_fail_and_says_each_thing_once() {
    let mut dump = Dump::with_nodes(&NODES);
    for index in 0..12 {
        dump.workload(
            "Deployment",
            &format!("failing-{index}"),
            &[NODES[index % 4]],
            "",
        );
    }
    dump.workload("Deployment", "passing", &NODES, "");
    let shown = dump.forecast("--max-outage 2m").expect(1, &[]).stdout;
    assert_eq!(shown.matches(": down for").count(), 12, "{shown}");
    // Once for zones, and once for nodes.
    assert_eq!(shown.matches("DoNotSchedule").count(), 2, "{shown}");
    assert!(!shown.contains("shop/passing"));
}

#[test]
fn a_policy_under_which_the_next_pod_would_not_run_fails() {
    let tolerating = "metadata: {annotations: {berth.dev/applied: '{\"v\":1,\"placement\":[{\"policy\":\"p\",\"tolerations\":[{\"key\":\"k\"}]}]}'}}, \
         spec: {tolerations: [{key: k}]}";
    for (defaults, fields, code) in [
        ("tolerations: [{key: k}]", tolerating, 0),
        ("unreachableSeconds: 20", tolerating, 1),
        (
            "tolerations: [{key: k}], nodeSelector: {pool: genral}",
            tolerating,
            1,
        ),
        (
            "notReadySeconds: 5, onConflict: {failover: Deny}",
            "spec: {tolerations: [{operator: Exists}]}",
            1,
        ),
    ] {
        let mut dump = Dump::with_nodes(&NODES);
        for node in &mut dump.0[..NODES.len()] {
            node["spec"] = yaml("taints: [{key: k, effect: NoSchedule}]");
        }
        dump.workload("Deployment", "web", &NODES, fields);
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(
            &file,
            objects::policy("p", &format!("defaults: {{{defaults}}}")),
        )
        .unwrap();
        let flags = format!(
            "--max-outage 10m --policy {} -o json",
            file.path().display()
        );
        let gate = dump.forecast(&flags).expect(code, &[]).json()["gate"].take();
        assert_eq!(
            gate["withoutAFailure"]["Deployment shop/web"].is_string(),
            code == 1,
            "{defaults}"
        );
    }
}
