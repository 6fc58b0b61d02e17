//! The rule, over the course of a failure. tests/cluster/fast_eviction holds it to the real node controller.

use berth_admission::fixtures::{node_object, now};
use berth_scheduler::NodeInfo;

use super::*;

/// A letter for each node, and a space between zones:
/// `.` is well, `s` has a silent Lease, `U` was marked Unknown 6 s ago, `n` 1 s ago and `O` a minute ago,
/// `r` is Unknown but renews again, `F` reports Ready=False, `?` has no Lease, and `x` is well but excluded.
fn look(job: &mut FastEviction, picture: &str) -> usize {
    let mut nodes = Vec::new();
    for (zone, letters) in picture.split(' ').enumerate() {
        for (index, letter) in letters.chars().enumerate() {
            let (status, age) = match letter {
                'U' | 'r' => ("Unknown", 6),
                'n' => ("Unknown", 1),
                'O' => ("Unknown", 60),
                'F' => ("False", 6),
                _ => ("True", 600),
            };
            let since = now() - jiff::SignedDuration::from_secs(age);
            let excluded = if letter == 'x' {
                "node.kubernetes.io/exclude-disruption: ''"
            } else {
                ""
            };
            let fields = format!(
                "metadata: {{uid: u{zone}-{index}, labels: {{topology.kubernetes.io/zone: z{zone}, {excluded}}}}}, \
                 status: {{conditions: [{{type: Ready, status: '{status}', lastTransitionTime: '{since}'}}]}}"
            );
            nodes.push(
                NodeInfo::parse(&node_object(&letter.to_string(), &fields).to_string()).unwrap(),
            );
        }
    }
    let silence = |name: &str| match name {
        "?" => None,
        "." | "x" | "r" | "F" => Some(3),
        _ => Some(45),
    };
    job.nodes_to_taint(
        &Vec::from_iter(&nodes),
        silence,
        now(),
        Thresholds::new(50, 5),
    )
    .len()
}

#[test]
fn how_many_nodes_are_tainted_at_the_last_look() {
    const REST: &str = " ..... .....";
    for (name, looks, rest, tainted) in [
        ("one node", &[".....", "U...."][..], REST, 1),
        ("only silent", &[".....", "s...."], REST, 0),
        ("just marked", &[".....", "n...."], REST, 0),
        ("marked long ago", &[".....", "O...."], REST, 0),
        ("it renews again", &[".....", "r...."], REST, 0),
        ("Ready=False", &[".....", "F...."], REST, 0),
        ("a new leader", &["U....", "U...."], REST, 0),
        ("two of three", &["...", "UU."], REST, 2),
        ("most of a zone", &[".....", "UUU.."], REST, 0),
        ("most, marked one by one", &[".....", "Uss.."], REST, 0),
        (
            "and then some return",
            &[".....", "UUU..", "U...."],
            REST,
            0,
        ),
        (
            "a later failure",
            &[".....", "UUU..", ".....", "U...."],
            REST,
            1,
        ),
        (
            "a zone, not all marked yet",
            &[".....", "sss..", "UUUUs"],
            REST,
            0,
        ),
        (
            "a zone's first nodes",
            &[".....", "sss..", "UUsss"],
            REST,
            2,
        ),
        ("a zone", &[".....", "sss..", "UUUUs", "OOUUU"], REST, 5),
        ("a zone with a missing Lease", &[".....", "UUUU?"], REST, 0),
        ("missing Leases count as down", &[".....", "U??.."], REST, 0),
        (
            "excluded nodes don't dilute",
            &["....xxxx", "UUU.xxxx"],
            REST,
            0,
        ),
        ("two zones", &["..... .....", "UUUUU UUUUU"], " .....", 0),
        (
            "the last to return from a cut",
            &[
                "..... ..... .....",
                "sssss sssss sssss",
                "U.... ..... .....",
            ],
            "",
            0,
        ),
    ] {
        let mut job = FastEviction::default();
        let counts: Vec<usize> = looks
            .iter()
            .map(|picture| look(&mut job, &format!("{picture}{rest}")))
            .collect();
        assert_eq!(counts.last(), Some(&tainted), "{name}");
    }
}

#[test]
fn at_a_grace_period_of_20_seconds_a_live_kubelet_is_never_silent() {
    let marked = now() - jiff::SignedDuration::from_secs(5);
    let dead = format!(
        "status: {{conditions: [{{type: Ready, status: Unknown, lastTransitionTime: '{marked}'}}]}}"
    );
    let node = |name: &str, fields: &str| {
        let object = node_object(name, &format!("metadata: {{uid: {name}}}, {fields}"));
        NodeInfo::parse(&object.to_string()).unwrap()
    };
    let (mut job, thresholds) = (FastEviction::default(), Thresholds::new(20, 5));
    let others = [node("b", ""), node("c", "")];
    // Their renewals come in step, 10.3 s apart.
    let silence = |name: &str| Some(if name == "a" { 25 } else { 10 });
    for (fields, tainted) in [("", 0), (dead.as_str(), 1)] {
        let own = node("a", fields);
        let due = job.nodes_to_taint(&[&own, &others[0], &others[1]], silence, now(), thresholds);
        assert_eq!(due.len(), tainted);
    }
}
