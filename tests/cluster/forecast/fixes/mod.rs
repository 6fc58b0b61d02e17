//! Follows each kind of fix to the letter, kills the node, and sees the workload come back.
//! FIX_ROUNDS says how many times.

mod cases;

use std::collections::BTreeSet;

use berth_forecast::outage::FixKind;

use self::cases::{Case, Follow};
use super::kill::{self, Kill};
use super::*;
use crate::support::guard::Guard;

/// Besides `doomed`: each node's name, cores and labels.
const OTHERS: [(&str, u32, &str); 3] = [
    ("roomy", 16, "b"),
    ("small", 1, "c, small: x, ports: x"),
    ("tight", 2, "c, tight: x"),
];

/// Each round has namespaces of its own.
pub struct Round<'c> {
    cluster: &'c Cluster,
    number: usize,
}

impl Round<'_> {
    fn namespace(&self, name: &str) -> String {
        format!("{name}-{}", self.number)
    }

    fn cordon_others(&self, cordoned: bool) {
        for (name, ..) in OTHERS {
            self.cluster.api.patch(
                &nodes::path(name),
                &format!("spec: {{unschedulable: {cordoned}}}"),
            );
            until(
                || self.cluster.nodes.taints(name),
                |taints| taints.is_empty() != cordoned,
            );
        }
    }

    /// Most fields of a Job or a pod can't be changed, so every workload is created again.
    fn recreate(&self, changes: &[(&Value, &Value)]) {
        let api = &self.cluster.api;
        for (old, _) in changes {
            api.delete(&format!("{}?propagationPolicy=Background", api::path(old)));
        }
        for (old, _) in changes {
            until(|| pods_of(self.cluster, old), Vec::is_empty);
        }
        start_all(
            self.cluster,
            &Vec::from_iter(changes.iter().map(|(_, new)| (*new).clone())),
        );
    }

    fn follow(&self, cases: &[Case]) {
        let (mut here, mut anywhere) = (Vec::new(), Vec::new());
        for case in cases {
            match &case.follow {
                Follow::OnDoomed(new) => here.push((&case.workload, new)),
                Follow::Anywhere(new) => anywhere.push((&case.workload, new)),
                Follow::By(_) | Follow::Fence => {}
            }
        }
        self.cordon_others(true);
        self.recreate(&here);
        self.cordon_others(false);
        self.recreate(&anywhere);
        for case in cases {
            if let Follow::By(steps) = case.follow {
                steps(self);
            }
        }
    }

    #[track_caller]
    fn await_all_pods_elsewhere(&self, case: &Case) {
        let workload = match &case.follow {
            Follow::OnDoomed(new) | Follow::Anywhere(new) => new,
            _ => &case.workload,
        };
        let is_up = |pod: &&Value| {
            pod["spec"]["nodeName"] != "doomed"
                && pod["metadata"]["deletionTimestamp"].is_null()
                && api::condition(pod, "Ready")["status"] == "True"
        };
        let wanted = workload["spec"]["replicas"].as_u64().unwrap_or(1) as usize;
        until(
            || {
                (
                    case.name(),
                    pods_of(self.cluster, workload).iter().filter(is_up).count(),
                )
            },
            |(_, up)| *up >= wanted,
        );
    }
}

fn pods_of(cluster: &Cluster, workload: &Value) -> Vec<Value> {
    let metadata = &workload["metadata"];
    cluster
        .api
        .pods_of(text(&metadata["namespace"]), text(&metadata["name"]))
}

fn row<'f>(failure: &'f Value, case: &Case) -> &'f Value {
    let mut rows = items(&failure["workloads"]).iter();
    rows.find(|row| row["name"] == case.name())
        .unwrap_or(&Value::Null)
}

pub fn each_kind_of_fix_works(cluster: &Cluster) {
    let rounds = std::env::var("FIX_ROUNDS").map_or(2, |rounds| rounds.parse().unwrap());
    for number in 0..rounds {
        cluster.reset();
        play(&Round { cluster, number });
    }
}

fn play(round: &Round<'_>) {
    let cluster = round.cluster;
    let labels = "small: x, ports: x, tight: x, rare: x, pool: lonely";
    add_node(
        cluster,
        "doomed",
        32,
        &format!("{labels}, rack: one, {ZONE}: a"),
    );
    cases::prepare(round);
    let mut cases = cases::on_doomed(round);
    start_all(
        cluster,
        &Vec::from_iter(cases.iter().map(|case| case.workload.clone())),
    );
    for (name, cores, labels) in OTHERS {
        add_node(
            cluster,
            name,
            cores,
            &format!("rack: one, {ZONE}: {labels}"),
        );
    }
    let later = cases::on_other_nodes(round);
    start_all(
        cluster,
        &Vec::from_iter(later.iter().map(|case| case.workload.clone())),
    );
    cases.extend(later);
    cases::spoil(round);
    let guarded = round.namespace("guarded");
    let _guard = Guard::start(&cluster.api, &guarded, &guarded);

    let failure = kill::forecast(cluster, "--node doomed");
    let mut tried = BTreeSet::new();
    for case in &cases {
        let row = row(&failure, case);
        let mut kinds = each(items(&row["fixes"]), "/kind");
        // Every single replica is told to become two, and one case follows that.
        kinds.retain(|kind| kind != "addReplica" || case.kinds.contains(&"addReplica"));
        assert_eq!(kinds, case.kinds, "{}: {row}", case.name());
        tried.extend(case.kinds.iter().copied());
    }
    let schema = schemars::schema_for!(FixKind).to_value();
    // incident/advice.rs follows those of a failure that is going on. The model alone tries the last three.
    tried.extend([
        "uncordon",
        "unfence",
        "deletePods",
        "failOpen",
        "waitForNode",
        "keepTogether",
        "selectOs",
        "spreadControlPlane",
    ]);
    assert_eq!(tried, items(&schema["enum"]).iter().map(text).collect());

    round.follow(&cases);
    let failure = kill::forecast(cluster, "--node doomed");
    let (fenced, others): (Vec<_>, Vec<_>) = cases
        .iter()
        .partition(|case| row(&failure, case)["outcome"] == "needsFencing");
    assert_eq!(
        Vec::from_iter(fenced.iter().map(|case| case.name())),
        ["strict", "ordered", "db"]
    );
    for case in &others {
        let row = row(&failure, case);
        let must_stay_up = case
            .kinds
            .iter()
            .any(|kind| ["addReplica", "spreadReplicas", "spreadByPolicy"].contains(kind));
        assert!(
            row.is_null()
                || (row["outcome"] == "replaced" && !(must_stay_up && row["down"] == true)),
            "{row}"
        );
    }
    let _kill = Kill::begin(cluster, "--node doomed");
    others
        .iter()
        .for_each(|case| round.await_all_pods_elsewhere(case));
    until(
        || cluster.berth("fence doomed --dry-run"),
        |ran| ran.code == 0,
    );
    cluster.berth("fence doomed --powered-off").ok();
    fenced
        .iter()
        .for_each(|case| round.await_all_pods_elsewhere(case));
}
