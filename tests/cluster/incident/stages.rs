//! `forecast --now`, again and again while a failure goes on.

use std::collections::BTreeSet;

use jiff::Timestamp;

use super::*;

fn rows(ran: &process::Ran) -> Vec<Value> {
    items(&ran.json()["failures"][0]["workloads"]).to_vec()
}

fn stages(rows: &[Value]) -> BTreeSet<[String; 3]> {
    rows.iter()
        .map(|row| ["name", "stage", "outcome"].map(|field| text(&row[field]).into()))
        .collect()
}

pub fn each_is_shown_with_the_time_left(cluster: &Cluster) {
    let live = || rows(&cluster.berth("forecast --now -o json").expect(1, &[]));
    let mut in_dumps = BTreeSet::new();
    // Each row that promised a time, between the two moments at which it may have been made.
    let mut promises = Vec::new();
    let look = || {
        let (before, seen, after) = (Timestamp::now(), live(), Timestamp::now());
        let timed = seen
            .iter()
            .filter(|row| row["seconds"]["max"].as_i64() > Some(0));
        promises.extend(timed.map(|row| (before, after, row.clone())));
        if stages(&seen)
            .iter()
            .any(|[_, stage, _]| !in_dumps.contains(stage))
        {
            let dump = cluster
                .kubectl(&format!("get {} -A -o json", outage::DUMP_KINDS), "")
                .ok()
                .stdout;
            if stages(&live()) == stages(&seen) {
                let dumped = process::berth("forecast --now -o json -f -", dump).expect(1, &[]);
                assert_eq!(stages(&rows(&dumped)), stages(&seen));
                in_dumps.extend(each(&seen, "/stage"));
            }
        }
        (stages(&seen), in_dumps.clone())
    };
    let at_the_end = [
        ["bare", "countingDown", "neverEvicted"],
        ["clinging", "countingDown", "neverEvicted"],
        ["db", "terminating", "needsFencing"],
        ["heavy", "pending", "noRoom"],
        ["wiki", "waitingForVolume", "needsFencing"],
    ];
    let is_over = |seen: &BTreeSet<[String; 3]>| {
        seen.iter()
            .map(|[name, ..]| name)
            .eq(at_the_end.iter().map(|[name, ..]| name))
    };
    let (_, in_dumps) = until(look, |(seen, in_dumps)| {
        is_over(seen)
            && at_the_end[2..]
                .iter()
                .all(|row| seen.contains(&row.map(String::from)) && in_dumps.contains(row[1]))
    });
    assert!(
        in_dumps.contains("waitingForTaint") && in_dumps.contains("countingDown"),
        "{in_dumps:?}"
    );

    assert!(promises.len() > 4);
    for (before, after, row) in promises {
        let pods = cluster.api.pods_of(NS, text(&row["name"]));
        let new = pods
            .iter()
            .find(|pod| pod["metadata"]["deletionTimestamp"].is_null())
            .unwrap();
        let [latest, earliest] =
            [before, after].map(|since| outage::bound_after(new, since).unwrap().max(0));
        assert!(
            (earliest..=latest).any(|left| outage::holds(&row["seconds"], left)),
            "{earliest} s were left: {row}"
        );
    }
    cluster.berth("forecast --now").expect(
        1,
        &["berth fence a1\n", "StatefulSet shop/db: down, Terminating"],
    );
}

/// The shell that a command is pasted into has another context, or none.
pub fn each_printed_command_reaches_the_cluster(cluster: &Cluster) {
    let context = cluster.kubectl("config current-context", "").ok().stdout;
    let original = std::fs::read_to_string(cluster.file("admin.config")).unwrap();
    let file = cluster.write("with a space", &original);
    let flags = format!(
        "--kubeconfig '{file}' --context {} --as root --as-group system:masters",
        context.trim()
    );
    for line in [
        "forecast --now",
        "forecast --now -o json",
        "forecast -o markdown",
        "forecast -o html",
        "forecast --max-outage 2m --suggest",
        "status -A",
        "status -A -o json",
        "doctor",
    ] {
        let ran = process::berth(&format!("{flags} {line}"), "");
        let said = (ran.stdout + &ran.stderr)
            .replace("\n#     ", " ")
            .replace("\n# ", " ")
            .replace('\\', "");
        let starts = [
            "kubectl ",
            "berth fence",
            "berth forecast --",
            "berth sync",
            "berth status",
        ];
        let commands = starts.iter().flat_map(|start| said.match_indices(start));
        let commands: Vec<&str> = commands
            .map(|(at, _)| said[at..].split(['`', '\n']).next().unwrap())
            .collect();
        assert!(!commands.is_empty(), "{line}: {said}");
        for command in commands {
            assert!(command.contains(&flags), "{line}: {command}");
        }
    }
    let now = process::berth(&format!("{flags} forecast --now -o json"), "");
    let commands = each(&rows(&now), "/command");
    let look = commands
        .iter()
        .find_map(|command| command.strip_prefix("kubectl describe"))
        .unwrap();
    process::run(
        &mut process::command("kubectl", &format!("describe{look}")),
        "",
    )
    .ok();
}
