//! Reservations and bounds on an author's wait, without a cluster.

use berth_admission::reserve::cel;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use crate::support::judge::{Judge, defaulted};
use crate::support::objects::*;
use crate::support::process::berth;
use crate::support::*;

use crate::targets::literal;

fn waiting(seconds: &str) -> Value {
    let entry = format!(
        "{{key: {UNREACHABLE}, operator: Exists, effect: NoExecute, tolerationSeconds: {seconds}}}"
    );
    defaulted(pod(
        "shop",
        "web",
        &format!("spec: {{tolerations: [{entry}]}}"),
    ))
}

fn bounded(bounds: &str, on_conflict: &str) -> Judge {
    Judge::new(&policy(
        "main",
        &format!(
            "defaults: {{unreachableSeconds: 5, authorSeconds: {{{bounds}}}, onConflict: {{failover: {on_conflict}}}}}"
        ),
    ))
}

#[test]
fn a_pods_own_wait_is_held_to_its_bounds() {
    let both = "min: 10, max: 600";
    let rows = [
        ("within", both, "Deny", "120", "120"),
        ("at the lower end", both, "Override", "10", "10"),
        ("at the upper end", both, "Deny", "600", "600"),
        ("the policy's own value", both, "Deny", "5", "5"),
        (
            "the cluster's default is no author's",
            both,
            "Keep",
            "300",
            "5",
        ),
        ("too long, kept", both, "Keep", "601", "601, warned"),
        ("too long, moved", both, "Override", "601", "600"),
        ("too short, moved", both, "Override", "9", "10"),
        ("too short, refused", both, "Deny", "9", "refused"),
        ("unlimited exceeds any max", both, "Override", "null", "600"),
        (
            "unlimited with no max",
            "min: 10",
            "Deny",
            "null",
            "9223372036854775807",
        ),
        ("empty bounds are none", "", "Override", "120", "5"),
    ];
    for (name, bounds, on_conflict, own, wanted) in rows {
        let (admitted, response) = bounded(bounds, on_conflict).create(&waiting(own));
        let found = match (&response["allowed"], items(&response["warnings"])) {
            (Value::Bool(false), _) => "refused".into(),
            (_, []) => waits(&admitted)[1].to_string(),
            _ => format!("{}, warned", waits(&admitted)[1]),
        };
        assert_eq!(found, wanted, "{name}");
    }
    let wildcard = pod("shop", "web", "spec: {tolerations: [{operator: Exists}]}");
    assert_eq!(
        bounded("min: 10", "Deny").create(&wildcard).1["allowed"],
        false
    );
}

#[test]
fn a_moved_wait_is_given_back() {
    let (moved, _) = bounded("max: 600", "Override").sync(&waiting("900"));
    assert_eq!(waits(&moved)[1], 600);
    let (widened, _) = bounded("max: 700", "Override").sync(&moved);
    assert_eq!(waits(&widened)[1], 700);
    let elsewhere = Judge::new(&policy(
        "main",
        "namespaces: [other], defaults: {unreachableSeconds: 5}",
    ));
    assert_eq!(waits(&elsewhere.sync(&widened).0)[1], 900);
}

#[test]
fn check_and_explain_know_a_reservation() {
    let resources = pool(
        "gpu",
        &format!("{INFRA}, reservedFor: {{namespaces: [ml]}}"),
    ) + &policy("main", "namespaces: [ml, shop], defaults: {pool: gpu}");
    berth("check -", &resources).expect(0, &["the pool gpu is not reserved for shop,"]);

    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("resources.yaml");
    std::fs::write(&file, resources).unwrap();
    let explain = |kind, namespace, spec: &str| {
        let object = workload(kind, namespace, "web", 1, &format!("spec: {{{spec}}}"));
        berth(
            &format!("explain --policy {} -f -", file.display()),
            object.to_string(),
        )
    };
    let wildcard = "tolerations: [{operator: Exists}]";
    explain("Deployment", "other", wildcard).expect(
        1,
        &["toleration of every key", "operator: NotIn", "1 refused"],
    );
    explain("DaemonSet", "other", wildcard).expect(0, &["0 refused"]);
    explain("Deployment", "ml", "").expect(0, &["1 changed"]);
    explain("Deployment", "shop", "").expect(0, &["placement is left undone", "0 changed"]);
    explain("Deployment", "other", "nodeName: a")
        .expect(0, &["if the node that it names is a member"]);
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn text_stays_one_literal(text in r#"(["'\\\n\r]|\\[uUx0-7]|.){0,20}"#) {
        prop_assert_eq!(literal::unquoted(&cel::quoted(&text)), Some(text));
    }
}
