//! Fails the same nodes in two clusters. One has the job `fast-eviction` and a slow controller
//! manager, and the other only a fast controller manager. FAILURES is `all`, or the twists to
//! play, and FAILURE_SEED picks the nodes.

use std::collections::BTreeSet;
use std::ops::Range;
use std::sync::{Arc, Mutex};
use std::thread::sleep;
use std::time::Duration;

use crate::harness::Suite;
use crate::support::dice::Dice;
use crate::support::nodes::{self, LEASES, Nodes};
use crate::support::objects::{brief, each};
use crate::support::plane::Plane;
use crate::support::*;

const GRACE: u32 = 12;
const ZONE_SIZE: usize = 6;
const TAINT: &str = "unreachable:NoExecute";
const STAGGER: Duration = Duration::from_millis(200);

pub fn register(suite: &mut Suite) {
    suite.standalone(it_taints_no_node_that_a_fast_controller_manager_spares);
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Twist {
    Together,
    Staggered,
    ApiServerAway,
    NoZones,
    /// Two live nodes of the zone have `exclude-disruption`.
    Excluded,
    SlowClocks,
    MissingLease,
    LeaderDies,
}

/// The nodes that die, and whether all of them must be tainted at once.
type Failure = (Range<usize>, Twist, bool);

fn failures() -> Vec<Failure> {
    use Twist::*;
    let mut all = vec![
        (0..6, Staggered, true),
        (0..18, Staggered, false),
        (0..3, Excluded, false),
    ];
    if let Ok(wanted) = std::env::var("FAILURES") {
        all.extend([(0..6, Together, true), (0..18, Together, false)]);
        for twist in [Together, Staggered] {
            all.extend([
                (0..1, twist, true),
                (0..3, twist, true),
                (0..5, twist, false),
                (0..12, twist, false),
            ]);
        }
        all.extend([
            (0..0, ApiServerAway, false),
            (0..6, NoZones, true),
            (0..3, SlowClocks, true),
            (0..6, MissingLease, false),
            // At this grace period the next leader comes too late. The failover benchmark has the real one.
            (0..6, LeaderDies, false),
        ]);
        all.retain(|(_, twist, _)| wanted == "all" || wanted.contains(&format!("{twist:?}")));
    }
    all
}

struct Side {
    nodes: Nodes,
    ever_tainted: Arc<Mutex<BTreeSet<String>>>,
    plane: Plane,
}

impl Side {
    fn start(rate: f64) -> Self {
        let plane = Plane::start("").with_paced_controllers(GRACE, rate);
        let ever_tainted: Arc<Mutex<BTreeSet<String>>> = Arc::default();
        plane
            .api
            .follow("/api/v1/nodes", &ever_tainted, |names, _, node| {
                if brief(&node["spec"]["taints"]).contains(&TAINT.into()) {
                    names.insert(text(&node["metadata"]["name"]).into());
                }
            });
        Self {
            nodes: Nodes::new(&plane.api, Duration::from_secs(2)),
            ever_tainted,
            plane,
        }
    }

    fn replace_nodes(&self, names: &[String], twist: Twist) {
        self.nodes.silence_all();
        self.plane.api.delete("/api/v1/nodes");
        for (index, name) in names.iter().enumerate() {
            let zone = format!("topology.kubernetes.io/zone: z{}", index / ZONE_SIZE);
            let labels = match twist {
                Twist::NoZones => String::new(),
                Twist::Excluded if [3, 4].contains(&index) => {
                    zone + ", node.kubernetes.io/exclude-disruption: ''"
                }
                _ => zone,
            };
            let is_slow = twist == Twist::SlowClocks && index % 2 == 0;
            let lag = Duration::from_secs(600) * u32::from(is_slow);
            self.nodes.join_with_slow_clock(
                name,
                &format!("metadata: {{labels: {{{labels}}}}}"),
                lag,
            );
        }
        self.await_no_taints();
    }

    fn await_no_taints(&self) {
        until(
            || self.plane.api.list("/api/v1/nodes"),
            |all| all.iter().all(|node| node["spec"]["taints"].is_null()),
        );
    }

    fn await_marked(&self, names: &[String]) {
        for name in names {
            until_eq(
                || {
                    api::condition(&self.plane.api.get(&nodes::path(name)), "Ready")["status"]
                        .take()
                },
                "Unknown",
            );
        }
    }

    fn tainted(&self, names: &[String]) -> BTreeSet<String> {
        let all = self.ever_tainted.lock().unwrap();
        names
            .iter()
            .filter(|name| all.contains(*name))
            .cloned()
            .collect()
    }
}

fn it_taints_no_node_that_a_fast_controller_manager_spares() {
    let sides = [Side::start(0.001), Side::start(100.0)];
    let [ours, fast] = &sides;
    let install = |monitor_period: &str| {
        ours.plane.install_chart(&format!(
            "controller: {{enabled: true, jobs: {{drain: false, sync: false, reserve: false, forecast: false, fastEviction: true}}}}, \
             forecast: {{nodeMonitorGracePeriod: {GRACE}s, nodeMonitorPeriod: {monitor_period}}}"
        ));
    };
    // With this period it would taint nothing, so the running job must follow the upgrade below.
    install("10m");
    for action in [
        "list pods -A",
        "delete nodes",
        "list leases -n default",
        "update leases -n kube-node-lease",
    ] {
        assert!(
            !ours.plane.account_may("berth-controller", action),
            "{action}"
        );
    }
    let mut controller = ours.plane.controller("").leading();
    install("1s");
    let seed = std::env::var("FAILURE_SEED").map_or(0, |seed| seed.parse().unwrap());
    let mut dice = Dice::new(seed);
    for (number, (dying, twist, is_fast)) in failures().into_iter().enumerate() {
        let names = Vec::from_iter((0..3 * ZONE_SIZE).map(|index| format!("f{number}-{index}")));
        sides
            .iter()
            .for_each(|side| side.replace_nodes(&names, twist));
        let mut dead = names[dying].to_vec();
        dead.sort_by_cached_key(|_| dice.below(1_000));
        for name in &dead {
            sides.iter().for_each(|side| side.nodes.silence(name));
            sleep(STAGGER * u32::from(twist == Twist::Staggered));
        }
        match twist {
            Twist::MissingLease => sides
                .iter()
                .for_each(|side| side.plane.api.delete(&format!("{LEASES}/{}", dead[0]))),
            Twist::LeaderDies => controller = ours.plane.another_controller(""),
            Twist::ApiServerAway => {
                ours.plane.stop_api_server();
                until_eq(|| controller.metric("berth_controller_leader"), 0.0);
                // By Kubernetes' own clock, every Lease is then overdue.
                sleep(Duration::from_secs(GRACE.into()));
                ours.plane.start_api_server();
                controller = controller.leading();
            }
            _ => {}
        }
        sides.iter().for_each(|side| side.await_marked(&dead));
        if is_fast {
            for side in &sides {
                until_eq(|| side.tainted(&names).len(), dead.len());
            }
        } else {
            // That nothing happens shows only once the job's time to act is over.
            sleep(Duration::from_secs((GRACE / 2).into()));
        }
        // A controller manager that lost its API server may have marked live nodes too.
        let returning = if twist == Twist::ApiServerAway {
            &names
        } else {
            &dead
        };
        for name in returning {
            sides.iter().for_each(|side| side.nodes.report_ready(name));
            sleep(STAGGER);
        }
        sides.iter().for_each(Side::await_no_taints);

        let events = ours
            .plane
            .api
            .list("/api/v1/events?fieldSelector=reason%3DTaintedEarly");
        let mut by_berth = BTreeSet::from_iter(each(&events, "/involvedObject/name"));
        by_berth.retain(|name| names.contains(name));
        let case = format!("seed {seed}, {} dead, {twist:?}", dead.len());
        eprintln!(
            "{case}: Berth tainted {}, and the fast controller manager {}",
            by_berth.len(),
            fast.tainted(&names).len()
        );
        assert!(
            by_berth.is_subset(&fast.tainted(&names)),
            "{case}: {by_berth:?}"
        );
        // The slow controller manager taints one node by itself.
        assert!(
            !is_fast || by_berth.len() + 1 >= dead.len(),
            "{case}: {by_berth:?}"
        );
        assert!(
            dead.len() < names.len() || by_berth.is_empty(),
            "{case}: {by_berth:?}"
        );
        if number == 0 {
            assert_eq!(
                controller.metric("berth_nodes_tainted_early_total"),
                by_berth.len() as f64
            );
        }
        if dead.len() == names.len() {
            assert_has(&controller.process.log(), &["left to Kubernetes' queue"]);
        }
    }
}
