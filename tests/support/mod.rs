//! What the tests and the benchmarks share: real programs, and ways to talk to them.

pub mod api;
pub mod chart;
pub mod controller;
pub mod dice;
pub mod generate;
pub mod guard;
pub mod http;
pub mod judge;
pub mod machines;
pub mod nodes;
pub mod objects;
pub mod operator;
pub mod outage;
pub mod plane;
pub mod process;
pub mod readiness;
pub mod relay;
pub mod reports;
pub mod samples;
pub mod server;
pub mod volumes;

use std::fmt::Debug;
use std::time::{Duration, Instant};

pub use serde_json::{Value, json};

pub const ROOT: &str = env!("CARGO_MANIFEST_DIR");
/// Selects the admission policies that the chart did not install.
pub const NOT_THE_CHARTS: &str = "labelSelector=app.kubernetes.io/managed-by!%3DHelm";
const PATIENCE: Duration = Duration::from_secs(90);

pub fn documents(text: &str) -> Vec<Value> {
    let mut values = Vec::new();
    berth_admission::yaml::read(text, |document| values.push(document.value))
        .unwrap_or_else(|error| panic!("{error} in {text}"));
    values
}

pub fn yaml(text: &str) -> Value {
    documents(text).pop().unwrap_or_default()
}

pub fn items(list: &Value) -> &[Value] {
    list.as_array().map_or(&[], Vec::as_slice)
}

pub fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

/// Polls until `holds` accepts what `look` sees, and returns that.
#[track_caller]
pub fn until<T: Debug>(look: impl FnMut() -> T, holds: impl Fn(&T) -> bool) -> T {
    until_within(PATIENCE, look, holds)
}

#[track_caller]
pub fn until_within<T: Debug>(
    patience: Duration,
    mut look: impl FnMut() -> T,
    holds: impl Fn(&T) -> bool,
) -> T {
    let (started, mut pause) = (Instant::now(), Duration::from_millis(10));
    loop {
        let seen = look();
        if holds(&seen) {
            return seen;
        }
        assert!(
            started.elapsed() < patience,
            "still, after {patience:?}: {:.3000}",
            format!("{seen:?}")
        );
        std::thread::sleep(pause);
        pause = (pause * 2).min(Duration::from_millis(200));
    }
}

#[track_caller]
pub fn until_eq<T: Debug + PartialEq<U>, U>(look: impl FnMut() -> T, wanted: U) {
    until(look, |seen| *seen == wanted);
}

#[track_caller]
pub fn assert_has(whole: &str, parts: &[&str]) {
    for part in parts {
        assert!(whole.contains(part), "{part:?} is not in:\n{whole}");
    }
}
