//! The two signals, on ten nodes whose Leases are renewed out of step.

use berth_admission::fixtures::{node_object, now};
use berth_scheduler::NodeInfo;
use jiff::{SignedDuration, Timestamp};

use crate::silent_node::{Answer, Detector, Doubt, Findings};

const TICKS_IN_A_SECOND: i64 = 5;

fn info(index: usize, address: &str, fields: &str) -> NodeInfo {
    let mut node = node_object(&format!("n{index}"), fields);
    node["status"]["addresses"] = serde_json::json!([{"type": "InternalIP", "address": address}]);
    node["status"]["daemonEndpoints"]["kubeletEndpoint"]["Port"] = 10250.into();
    NodeInfo::parse(&node.to_string()).unwrap()
}

fn at(tick: i64) -> Timestamp {
    now() + SignedDuration::from_millis(tick * 1000 / TICKS_IN_A_SECOND)
}

/// From the 20th second on, `fault` says whether a node renews and what a probe gets. Returns the
/// findings of each second, and the number of probes.
fn play(seconds: i64, fault: impl Fn(usize, i64) -> (bool, Answer)) -> (Vec<Findings>, usize) {
    let infos = Vec::from_iter((0..10).map(|index| info(index, "10.0.0.1", "")));
    let (mut detector, mut renewals) = (Detector::default(), [now(); 10]);
    let (mut all, mut probes, mut timing_out) = (Vec::new(), 0, Vec::new());
    for tick in 0..(20 + seconds) * TICKS_IN_A_SECOND {
        let second = tick / TICKS_IN_A_SECOND - 20;
        let state = |index| {
            if second < 0 {
                (true, Answer::Yes)
            } else {
                fault(index, second)
            }
        };
        for (index, renewed) in renewals.iter_mut().enumerate() {
            // Every 10.2 s, as real kubelets do, and cut to the second.
            if tick % 51 == index as i64 * 5 && state(index).0 {
                *renewed = Timestamp::from_second(at(tick).as_second()).unwrap();
            }
        }
        for (probe, started) in
            timing_out.extract_if(.., |(_, started)| tick - *started >= TICKS_IN_A_SECOND)
        {
            detector.hear(&probe, Answer::No, at(started), at(tick));
        }
        let nodes = Vec::from_iter(infos.iter().zip(renewals.map(Some)));
        for probe in detector.observe(&nodes, at(tick), at(tick)) {
            probes += 1;
            match state(probe.node[1..].parse().unwrap()).1 {
                Answer::No => timing_out.push((probe, tick)),
                answer => detector.hear(&probe, answer, at(tick), at(tick)),
            }
        }
        if second >= 0 && tick % TICKS_IN_A_SECOND == 0 {
            all.push(detector.findings(at(tick)));
        }
    }
    (all, probes)
}

fn tainted(findings: &Findings) -> Vec<&str> {
    let names = findings.doubts.keys().map(String::as_str);
    names
        .filter(|name| findings.are_firm() && findings.wants_taint(name))
        .collect()
}

const WELL: (bool, Answer) = (true, Answer::Yes);
const DEAD: (bool, Answer) = (false, Answer::No);

#[test]
fn in_quiet_times_each_node_is_probed_once() {
    let (all, probes) = play(600, |_, _| WELL);
    assert_eq!(probes, 10);
    assert!(
        all.iter()
            .all(|findings| findings.doubts.is_empty() && findings.unanswered == Some(0))
    );
}

#[test]
fn nodes_that_die_together_are_tainted_together_and_silent_until_they_renew() {
    let (all, _) = play(80, |index, second| match (index, second) {
        (0 | 4 | 8, ..30) => DEAD,
        // It reboots.
        (0 | 4 | 8, ..60) => (false, Answer::Yes),
        _ => WELL,
    });
    let first = all
        .iter()
        .position(|findings| !tainted(findings).is_empty())
        .unwrap();
    assert!(first <= 4, "{first}");
    assert_eq!(tainted(&all[first]), ["n0", "n4", "n8"]);
    assert!(
        all[15..60]
            .iter()
            .all(|findings| findings.silent().count() == 3)
    );
    assert_eq!(all[71].doubts.len(), 0);
}

#[test]
fn one_signal_alone_or_most_nodes_at_once_bring_no_taint() {
    type Fault = fn(usize) -> (bool, Answer);
    let faults: [(&str, Fault); 5] = [
        ("late Leases", |index| (index > 2, Answer::Yes)),
        ("a fault on this side", |index| (index > 2, Answer::Unknown)),
        ("a new firewall", |_| (true, Answer::No)),
        ("a new firewall and a late Lease", |index| {
            (index > 0, Answer::No)
        }),
        (
            "six of ten die",
            |index| if index < 6 { DEAD } else { WELL },
        ),
    ];
    for (name, fault) in faults {
        let (all, _) = play(45, |index, _| fault(index));
        assert!(
            all.iter().all(|findings| tainted(findings).is_empty()),
            "{name}"
        );
    }
}

#[test]
fn a_second_silence_within_ten_minutes_is_flapping() {
    let (all, _) = play(700, |index, second| match (index, second) {
        (0, ..20 | 60..80) => DEAD,
        _ => WELL,
    });
    assert_eq!(
        [50, 90, 690].map(|second| all[second].flapping.len()),
        [0, 1, 0]
    );
}

#[test]
fn no_probe_goes_to_an_address_that_a_node_should_not_have() {
    for address in [
        "169.254.0.1",
        "::ffff:169.254.0.1",
        "fe80::1",
        "224.0.0.1",
        "ff02::1",
        "0.0.0.0",
        "::",
        "255.255.255.255",
        "name",
    ] {
        let probes =
            Detector::default().observe(&[(&info(0, address, ""), Some(now()))], now(), now());
        assert!(probes.is_empty(), "{address}");
    }
}

#[test]
fn a_new_detector_goes_by_an_earlier_taint_and_by_kubernetes_mark() {
    let taint = |time: &str| {
        format!(
            "spec: {{taints: [{{key: {}, effect: NoSchedule, timeAdded: '{time}'}}]}}",
            berth_admission::model::taint::SILENT
        )
    };
    let marked = "status: {conditions: [{type: Ready, status: Unknown}]}".to_owned();
    let silent = Doubt::Silent {
        last_renewal: at(5),
    };
    for (fields, expected) in [
        (taint("2030-01-01T12:00:05Z"), Doubt::Suspect),
        (taint("2030-01-01T11:00:00Z"), Doubt::Overdue),
        (marked, silent),
    ] {
        let mut detector = Detector::default();
        detector.observe(
            &[(&info(0, "10.0.0.1", &fields), Some(now()))],
            at(100),
            at(100),
        );
        assert_eq!(
            detector.findings(at(100)).doubts["n0"],
            expected,
            "{fields}"
        );
    }
}
