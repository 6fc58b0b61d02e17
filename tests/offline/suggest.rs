//! `forecast --suggest`, held to a plain forecast of the policy that it prints.

use std::collections::{BTreeMap, BTreeSet};

use crate::dumps::{Dump, ZONE, annotated};
use crate::support::dice::Dice;
use crate::support::objects::*;
use crate::support::*;

fn random_cluster(dice: &mut Dice) -> Dump {
    let mut dump = Dump::with_nodes(&[]);
    let mut free = BTreeMap::new();
    for zone in ["a", "b", "c"] {
        for index in 0..=dice.below(6) {
            let (name, cores) = (format!("{zone}{index}"), dice.pick(&[2, 4, 8]));
            dump.node(&name, cores);
            free.insert(name, cores);
        }
    }
    for index in 0..3 + dice.below(8) {
        let name = format!("app-{index}");
        let mut nodes = Vec::new();
        for _ in 0..=dice.below(3) {
            let open = Vec::from_iter(
                free.iter()
                    .filter(|(_, cores)| **cores > 0)
                    .map(|(node, _)| node.clone()),
            );
            if !open.is_empty() {
                let node = dice.pick(&open);
                *free.get_mut(&node).unwrap() -= 1;
                nodes.push(node);
            }
        }
        let spec = match dice.below(8) {
            0 | 1 => spread(&name, ZONE, ""),
            2 => format!(
                "tolerations: [{}]",
                wait(UNREACHABLE, dice.pick(&[15, 45, 900]))
            ),
            3 => "tolerations: [{operator: Exists}]".into(),
            _ => String::new(),
        };
        let needs = match dice.below(8) {
            0 => annotated("max-outage", dice.pick(&["90s", "4m", "any"])),
            1 => annotated("min-ready", "majority"),
            _ => String::new(),
        };
        let kind = dice.pick(&["Deployment", "Deployment", "Deployment", "StatefulSet"]);
        dump.workload(
            kind,
            &name,
            &Vec::from_iter(nodes.iter().map(String::as_str)),
            &format!("spec: {{{}, {spec}}}, {needs}", asking("1")),
        );
        dump.0.push(workload(kind, "shop", &name, nodes.len(), ""));
    }
    dump
}

/// As one text, however it was wrapped.
fn comments(output: &str) -> String {
    let words = output
        .lines()
        .filter_map(|line| line.strip_prefix('#'))
        .flat_map(str::split_whitespace);
    Vec::from_iter(words).join(" ")
}

fn gate(dump: &Dump, flags: &str, policy: &Value) -> Value {
    if policy.is_null() {
        return dump.forecast(&format!("{flags} -o json")).json();
    }
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, policy.to_string()).unwrap();
    dump.forecast(&format!(
        "{flags} -o json --policy {}",
        file.path().display()
    ))
    .json()
}

fn passing(report: &Value) -> String {
    let all = report["gate"]["workloads"].as_u64().unwrap() as usize;
    format!("{} of {all}", all - items(&report["gate"]["failing"]).len())
}

/// By failure and workload.
fn outages(report: &Value) -> BTreeMap<[&str; 2], i64> {
    let mut outages = BTreeMap::new();
    for failure in items(&report["failures"]) {
        for row in items(&failure["workloads"])
            .iter()
            .filter(|row| row["down"] == true)
        {
            outages.insert(
                [text(&failure["name"]), text(&row["name"])],
                row["seconds"]["max"].as_i64().unwrap_or(NEVER),
            );
        }
    }
    outages
}

fn failing(report: &Value) -> BTreeSet<&str> {
    items(&report["gate"]["failing"]).iter().map(text).collect()
}

#[test]
fn on_seeded_clusters_a_suggestion_does_what_its_comments_say() {
    let mut tight = 0;
    for seed in 0..50 {
        let mut dice = Dice::new(seed);
        let dump = random_cluster(&mut dice);
        let flags = format!(
            "--max-outage {} {}",
            dice.pick(&["90s", "2m", "3m", "5m"]),
            match seed {
                ..40 => dice.pick(&["", "--fast-eviction"]),
                _ => "--early-replacement",
            }
        );
        let output = dump.forecast(&format!("{flags} --suggest")).ok().stdout;
        let (said, mut policy) = (comments(&output), yaml(&output));
        println!("seed {seed}, {flags}:\n{output}");
        let (before, after) = (
            gate(&dump, &flags, &Value::Null),
            gate(&dump, &flags, &policy),
        );
        assert_has(
            &said,
            &[&format!(
                "{} workloads pass before this policy, and {} after it",
                passing(&before),
                passing(&after)
            )],
        );
        let earlier = outages(&before);
        for (key, seconds) in outages(&after) {
            assert!(Some(&seconds) <= earlier.get(&key), "{key:?} is worse off");
        }
        failing(&after)
            .iter()
            .for_each(|name| assert_has(&said, &[name]));

        let not_ready = &policy["spec"]["components"][0]["notReadySeconds"];
        assert!(not_ready.as_i64().is_none_or(|seconds| seconds >= 10));
        let Some(wait) = policy.pointer_mut("/spec/components/0/unreachableSeconds") else {
            continue;
        };
        assert!(wait.as_i64() >= Some(10));
        if let Some((_, rest)) = said.split_once("with a margin of ") {
            let margin: i64 = rest.split_once('s').unwrap().0.parse().unwrap();
            assert!(margin >= 10 || *wait == 10);
            if margin >= 20 {
                let mut grown = dump.clone();
                grown.node("a-new", 0);
                assert!(failing(&gate(&grown, &flags, &yaml(&output))).is_subset(&failing(&after)));
            }
            *wait = (wait.as_i64().unwrap() + margin + 1).into();
            let flags = flags
                + if said.contains("meets it for a node") {
                    " --each node"
                } else {
                    ""
                };
            let (chosen, longer) = (
                gate(&dump, &flags, &yaml(&output)),
                gate(&dump, &flags, &policy),
            );
            assert!(
                !failing(&longer).is_subset(&failing(&chosen)),
                "a longer wait would do"
            );
            tight += 1;
        }
    }
    assert!(tight >= 15, "{tight}");
}

#[test]
fn early_replacement_is_offered_and_once_it_is_on_no_wait_is_shortened() {
    let mut dump = Dump::with_nodes(&["a1", "b1", "c1"]);
    dump.workload("Deployment", "web", &["a1"], "");
    dump.0.push(workload("Deployment", "shop", "web", 1, ""));
    let off = dump.forecast("--max-outage 2m --suggest").ok().stdout;
    assert_has(
        &comments(&off),
        &["The job early-replacement would let 1 workload pass"],
    );
    assert!(yaml(&off)["spec"]["defaults"]["replaceAfterSeconds"].is_null());

    let flags = "--max-outage 2m --early-replacement";
    let on = dump.forecast(&format!("{flags} --suggest")).ok().stdout;
    let policy = yaml(&on);
    assert_eq!(policy["spec"]["defaults"]["replaceAfterSeconds"], 15);
    assert!(policy["spec"]["components"].is_null(), "{on}");
    assert_eq!(passing(&gate(&dump, flags, &Value::Null)), "0 of 1");
    assert_eq!(passing(&gate(&dump, flags, &policy)), "1 of 1");
}

#[test]
fn a_name_stays_in_its_comment() {
    let mut dump = Dump::with_nodes(&["a1", "b1"]);
    dump.workload("Deployment", "web", &["a1"], "");
    dump.workload("StatefulSet", "db", &["a1"], "");
    dump.0.last_mut().unwrap()["metadata"]["ownerReferences"][0]["name"] =
        "db\nkind: Secret\u{2028}a: b\u{85}c: d\r---".into();
    let output = dump.forecast("--max-outage 2m --suggest").ok().stdout;
    assert_has(&comments(&output), &["kind: Secret"]);
    assert!(!output.contains(['\u{2028}', '\u{85}', '\r']));
    assert_eq!(each(&documents(&output), "/kind"), ["BerthPolicy"]);
}
