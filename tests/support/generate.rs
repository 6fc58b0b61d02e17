//! Seeded generators. Few keys and values, so that entries often meet.

use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::{Config, RngAlgorithm, TestRng, TestRunner};

use super::objects::{NOT_READY, UNREACHABLE};
use super::{Value, json};

pub fn runner(cases: u32) -> TestRunner {
    let config = Config {
        cases,
        failure_persistence: None,
        ..Config::default()
    };
    TestRunner::new_with_rng(config, TestRng::deterministic_rng(RngAlgorithm::ChaCha))
}

/// Valid ones, spelled as the API server stores them.
pub fn tolerations() -> impl Strategy<Value = Vec<Value>> {
    let keys = select(&["", NOT_READY, UNREACHABLE, "infra", "infra", "other"]);
    let operators = select(&[
        ("Exists", ""),
        ("Exists", ""),
        ("Equal", "reserved"),
        ("", "reserved"),
        ("", ""),
        ("Equal", "x"),
    ]);
    let effects = select(&["", "NoSchedule", "NoExecute", "NoExecute", "NoExecute"]);
    let seconds = select(&[None, None, Some(0), Some(45), Some(300), Some(600)]);
    let one = (keys, operators, effects, seconds).prop_map(|(key, (operator, value), effect, seconds)| {
        let (operator, value) = if key.is_empty() { ("Exists", "") } else { (operator, value) };
        let seconds = seconds.filter(|_| effect == "NoExecute");
        let mut entry =
            json!({"key": key, "operator": operator, "value": value, "effect": effect, "tolerationSeconds": seconds});
        entry.as_object_mut().unwrap().retain(|_, field| !field.is_null() && *field != "");
        entry
    });
    proptest::collection::vec(one, 0..4)
}
