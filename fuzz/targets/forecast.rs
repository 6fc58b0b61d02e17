//! The targets for what a forecast reads.

use berth::files;
use berth::forecast::read::ForecastInput;
use berth_forecast::dump::Dump;
use berth_forecast::gate::Baseline;
use berth_forecast::outage::{FailureKind, Forecaster, Scenario, Timing};
use berth_scheduler::forecast_settings::ForecastSettings;
use berth_scheduler::needs::{MAX_OUTAGE, MIN_READY, MaxOutage, WorkloadNeeds};
use serde_json::{Value, json};

/// Every failure of a dump that can be read has a forecast.
pub fn dump(input: &[u8]) {
    let mut dump = Dump::default();
    if files::read_dump_file("-".as_ref(), input, &mut dump).is_err() {
        return;
    }
    let Ok(ForecastInput {
        snapshot,
        rules,
        waits,
        minor,
        now,
        ..
    }) = ForecastInput::of_dump(dump, None, true)
    else {
        return;
    };
    let mut scenarios = vec![Scenario::ongoing(&snapshot, now)];
    for extent in [FailureKind::Node, FailureKind::Zone] {
        scenarios.extend(Scenario::each(extent, &snapshot, &rules.set));
    }
    let timing = Timing::new(
        &ForecastSettings::of_chart(rules.configuration.as_ref()).unwrap_or_default(),
        minor,
    );
    let mut forecaster = Forecaster::new(snapshot, &rules, timing, waits);
    for scenario in &scenarios {
        serde_json::to_string(&forecaster.forecast(scenario)).unwrap();
    }
}

/// Only a complete forecast is a baseline.
pub fn baseline(input: &[u8]) {
    let text = String::from_utf8_lossy(input);
    if let (Ok(_), Ok(Value::Object(forecast))) = (Baseline::parse(&text), text.parse()) {
        assert_eq!(forecast["errors"], json!([]));
    }
}

/// No value gets past the namespace's ceiling, and an invalid one loosens nothing.
pub fn needs(input: &[u8]) {
    let read = |text: &str| {
        let metadata = json!({"annotations": {MIN_READY: text, MAX_OUTAGE: text}}).to_string();
        WorkloadNeeds::of(&serde_json::from_str(&metadata).unwrap())
    };
    let needs = read(&String::from_utf8_lossy(input));
    assert!((1..=5).contains(&needs.min_ready(5)));
    if needs.invalid_min_ready().is_some() {
        assert_eq!(needs.min_ready(5), 5);
    }
    let flag = MaxOutage::Seconds(120);
    let limit = needs.max_outage(&read("1h"), flag);
    assert!((MaxOutage::Seconds(0)..=MaxOutage::Seconds(3_600)).contains(&limit));
    if needs.invalid_max_outage().is_some() {
        assert_eq!(limit, flag);
    }
}
