//! `berth check`

use crate::support::objects::*;
use crate::support::process::berth;
use crate::support::*;

#[test]
fn each_sample_gets_its_verdict() {
    for (valid, text) in samples::resources() {
        let ran = berth("check -o json -", &text);
        assert_eq!(
            (ran.code, &ran.json()["valid"]),
            (i32::from(!valid), &json!(valid)),
            "{text}{}",
            ran.stdout
        );
    }
    berth("check examples", "").expect(0, &["7 policies and 5 pools"]);
}

const FLAWED: &str = "\
apiVersion: berth.dev/v1
kind: BerthPool
metadata: {name: infra}
spec:
  nodeSelector: {'a b': c}
  taints:
    - {key: a, effect: NoSchedul}
---
apiVersion: berth.dev/v1
kind: BerthPolicy
metadata: {name: mesh}
spec:
  priority: high
  defaults:
    notReadySecond: 60
    unreachableSeconds: 99999999999
    pool: infr
    nodeSelector: {candidate: no}
    tolerations:
      - {key: node.kubernetes.io/unreachable, operator: Exists, effect: NoExecute, tolerationSeconds: 30}
  components:
    - name: a
    - name: a
---
apiVersion: berth.dev/v1
kind: BerthPool
metadata: {name: infra}
spec: {nodeSelector: {a: b}}
";

#[test]
fn every_problem_is_reported_at_once_with_its_line_and_fix() {
    let expected = [
        (5, "not a valid label key", "use only letters"),
        (7, "not allowed", "did you mean `NoSchedule`"),
        (13, "expected a whole number", "digits only"),
        (
            15,
            "unknown field `notReadySecond`",
            "did you mean `notReadySeconds`",
        ),
        (16, "out of range", "0 to 31536000"),
        (17, "unknown pool", "did you mean `infra`"),
        (18, "the boolean false", "quotes"),
        (
            20,
            "not set through `tolerations`",
            "`unreachableSeconds: 30`",
        ),
        (23, "duplicate component", "merge the two"),
        (27, "duplicate BerthPool name", "rename"),
    ];
    let report = berth("check -o json -", FLAWED).expect(1, &[]).json();
    assert_eq!(
        items(&report["findings"]).len(),
        expected.len(),
        "{report:#}"
    );
    for (finding, (line, message, fix)) in items(&report["findings"]).iter().zip(expected) {
        assert_eq!(
            (&finding["line"], text(&finding["excerpt"])),
            (&json!(line), FLAWED.lines().nth(line - 1).unwrap())
        );
        assert_has(
            &format!("{} {}", text(&finding["message"]), text(&finding["fix"])),
            &[message, fix],
        );
    }
    berth("check -", FLAWED).expect(
        1,
        &[
            "<stdin>:15",
            "notReadySecond: 60",
            "^^^^",
            "found 10 problems",
        ],
    );
    berth("serve --policy -", FLAWED).expect(1, &["<stdin>:15", "found 10 problems"]);
}

#[test]
fn what_is_no_policy_is_named_for_what_it_is() {
    let two_in_one = FLAWED.replace("---\n", "");
    for (input, cause) in [
        ("", "found no BerthPolicy"),
        ("apiVersion: v1\nkind: ConfigMap\n", "passed over 1 object"),
        ("hello", "expected a resource"),
        (
            &policy("a", "notReadySeconds: 5"),
            "indent it under `defaults`",
        ),
        (
            &policy("a", "defaults: {pool: '', onConflict: Deny}"),
            "under one of: failover, placement",
        ),
        (
            &policy(
                "a",
                "components: [{name: a, match: [{ownerKinds: [Statefulset]}]}]",
            ),
            "write `StatefulSet`",
        ),
        ("a:\n\tb: c\n", "spaces, not tabs"),
        ("kind: {{ .Values.kind }}\n", "Helm template"),
        (
            "apiVersion: berth.dev/v2\nkind: BerthPolicy\n",
            "apiVersion: berth.dev/v1",
        ),
        (&two_in_one, "put `---` between resources"),
    ] {
        berth("check -", input).expect(1, &[cause]);
    }
    berth("check nothing.yaml", "").expect(1, &["nothing.yaml"]);
    berth("check", "").expect(2, &["required"]);
}

#[test]
fn a_file_cannot_steer_the_terminal() {
    let mut command = process::command(process::BERTH, "check -");
    let ran = process::run(
        command.env("CLICOLOR_FORCE", "1"),
        policy("a", r#"defaults: {"\e[2J": 1}"#),
    );
    assert!(
        !ran.expect(1, &["\\u{1b}[2J", "\x1b["])
            .stdout
            .contains("\x1b[2J")
    );
}

#[test]
fn a_file_may_be_named_beside_its_folder() {
    berth(
        "check examples/workloads/mesh.yaml examples/workloads examples/fast-failover.yaml",
        "",
    )
    .expect(0, &["valid"]);
}

#[test]
fn no_wait_for_every_pod_gets_a_warning() {
    berth(
        "check -",
        objects::policy("a", "defaults: {notReadySeconds: 0}"),
    )
    .expect(0, &["a brief network fault"]);
}

#[test]
fn a_policy_that_requires_a_retired_pool_gets_a_warning() {
    for (state, strength, is_warned) in [
        ("Drained", "", true),
        ("Cordoned", "strength: Required", true),
        ("Drained", "strength: Preferred", false),
        ("Active", "", false),
    ] {
        let old = pool("old", &format!("nodeSelector: {{a: b}}, state: {state}"));
        let main = policy("main", &format!("defaults: {{pool: old, {strength}}}"));
        for text in [format!("{old}{main}"), format!("{main}{old}")] {
            let said = berth("check -", &text).ok().stdout;
            assert_eq!(said.contains("stay Pending"), is_warned, "{text}{said}");
        }
    }
}

#[test]
fn a_kustomization_with_no_kind_is_passed_over() {
    let folder = tempfile::tempdir().unwrap();
    let write = |name, text: &str| std::fs::write(folder.path().join(name), text).unwrap();
    let check = || berth(&format!("check {}", folder.path().display()), "");
    write("pool.yaml", &pool("infra", INFRA));
    write("kustomization.yaml", "resources: [pool.yaml]");
    check().expect(0, &["passed over 1 object"]);
    write("other.yaml", "resources: [pool.yaml]");
    check().expect(1, &["other.yaml"]);
}

#[test]
fn a_default_wait_under_ten_seconds_gets_a_warning() {
    for (seconds, warnings) in [(0, 1), (9, 1), (10, 0)] {
        let defaults = format!("defaults: {{unreachableSeconds: {seconds}}}");
        let report = berth("check - -o json", policy("a", &defaults)).ok().json();
        assert_eq!(
            report["findings"].as_array().unwrap().len(),
            warnings,
            "{seconds}"
        );
    }
}

#[test]
fn a_bad_spread_is_an_error_at_its_line() {
    for spread in [
        "topologyKeys: ['a b']",
        "topologyKeys: [a], labelKeys: []",
        "topologyKeys: [a, b, c, d, e]",
        "topologyKeys: [a, a]",
    ] {
        let text = format!(
            "apiVersion: berth.dev/v1\nkind: BerthPolicy\nmetadata: {{name: a}}\nspec:\n  defaults:\n    spread: {{{spread}}}\n"
        );
        berth("check -", text).expect(1, &["<stdin>:6:"]);
    }
}

#[test]
fn a_node_affinity_is_weighed_against_what_stands_beside_it() {
    let not_spot = "{key: pool, operator: NotIn, values: [spot]}";
    let requiring = format!("nodeAffinity: {{required: [{not_spot}]}}");
    let preferring =
        format!("nodeAffinity: {{preferred: [{{weight: 1, matchExpressions: [{not_spot}]}}]}}");
    let spreading = "spread: {topologyKeys: [zone]}";
    let defaults = |settings: &str| format!("defaults: {{{settings}}}");
    let (required, preferred) = (
        "spec.defaults.nodeAffinity.required",
        "spec.defaults.nodeAffinity.preferred",
    );
    let both = format!(
        "nodeAffinity: {{required: [{not_spot}, {{key: pool, operator: In, values: [spot]}}]}}"
    );
    let (waits, places) = (defaults("notReadySeconds: 60"), defaults("pool: spot"));
    for (first, second, wanted) in [
        (defaults(&requiring), waits.clone(), String::new()),
        (
            defaults(&both),
            waits.clone(),
            format!("error {required}[1]"),
        ),
        (
            defaults(&format!("pool: spot, {requiring}")),
            waits.clone(),
            format!("error {required}[0]"),
        ),
        (
            defaults(&format!("pool: spot, strength: Preferred, {requiring}")),
            waits.clone(),
            String::new(),
        ),
        (
            defaults(&requiring) + ", components: [{name: a, nodeSelector: {pool: spot}}]",
            waits.clone(),
            format!("error {required}[0]"),
        ),
        (
            defaults(&requiring) + ", components: [{name: a, pool: spot}]",
            waits.clone(),
            String::new(),
        ),
        (
            defaults(&format!("{preferring}, {spreading}")),
            waits.clone(),
            format!("warning {preferred}"),
        ),
        (
            defaults(&preferring),
            defaults(spreading),
            format!("warning {preferred}"),
        ),
        (
            defaults(&format!("{preferring}, spread: {{}}")),
            defaults(spreading),
            String::new(),
        ),
        (
            defaults(&requiring),
            places.clone(),
            "warning spec.defaults.nodeAffinity".into(),
        ),
        (
            places.clone(),
            defaults(&requiring),
            "warning spec.defaults.nodeAffinity".into(),
        ),
        (
            defaults(&requiring) + ", namespaces: [a]",
            places.clone() + ", namespaces: [b]",
            String::new(),
        ),
        (
            defaults(&requiring) + ", namespaceSelector: {matchLabels: {env: a}}",
            places.clone() + ", namespaceSelector: {matchLabels: {env: b}}",
            String::new(),
        ),
    ] {
        let files = pool("spot", "nodeSelector: {pool: spot}")
            + &policy("a", &first)
            + &policy("b", &second);
        let report = berth("check -o json -", &files).json();
        let found = items(&report["findings"]).iter();
        let found: Vec<_> = found
            .map(|one| format!("{} {}", text(&one["severity"]), text(&one["field"])))
            .collect();
        assert_eq!(found.join(", "), wanted, "{files}");
    }
}
