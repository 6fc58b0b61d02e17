//! Whole drains on seeded random clusters, against a stand-in for the owners, the scheduler and the
//! kubelets. Up to three drainers run at once. Their watches lag or fall silent, their calls fail, and
//! they restart or are cancelled. Nodes flap and die.

mod cache;
mod cluster;
mod drainer;
mod objects;

use berth_admission::policy::Downtime;
use cluster::Cluster;
use drainer::{Drainer, WIND_UP};
use proptest::prelude::RngExt;
use proptest::test_runner::{RngAlgorithm, TestRng};

use crate::{ActionError, WaitReason};

const SEEDS: u64 = 150;
/// In seconds. It is several times the drain's timeout.
const HORIZON: i64 = 1000;

struct Dice(TestRng);

impl Dice {
    fn below(&mut self, limit: usize) -> usize {
        self.0.random_range(0..limit)
    }

    fn one_in(&mut self, times: usize) -> bool {
        self.below(times) == 0
    }

    fn pick<T: Copy>(&mut self, options: &[T]) -> T {
        options[self.below(options.len())]
    }
}

/// Simulates the drains of one cluster to their end, and then cancels the surges that are left.
fn play(seed: u64, downtime: Downtime) -> (Cluster, Vec<Drainer>) {
    let mut dice = Dice(TestRng::from_seed(
        RngAlgorithm::ChaCha,
        &seed.to_le_bytes().repeat(4),
    ));
    let mut cluster = Cluster::random(seed, &mut dice);
    const SHARES: [&[&[&str]]; 3] = [
        &[&["old-0", "old-1"]],
        &[&["old-0"], &["old-1"]],
        &[&["old-0"], &["old-1"], &["old-0", "old-1"]],
    ];
    let shares = dice.pick(&SHARES);
    let mut drainers: Vec<Drainer> = shares
        .iter()
        .map(|nodes| Drainer::random(&cluster, nodes, downtime, &mut dice))
        .collect();
    let last_cancel = drainers
        .iter()
        .map(|drainer| drainer.cancel_at)
        .max()
        .unwrap();
    for _ in 0..last_cancel + WIND_UP {
        cluster.tick(&mut dice);
        for drainer in &mut drainers {
            drainer.tick(&mut cluster, &mut dice);
        }
        while drainers.iter().any(Drainer::is_in_a_step) {
            let next = dice.below(drainers.len());
            if drainers[next].is_in_a_step() {
                drainers[next].make_next_call(&mut cluster, &mut dice);
            }
        }
    }
    for pod in cluster
        .pods
        .iter()
        .filter(|pod| pod.is_detached && pod.gone_at.is_none())
    {
        let is_named = |entry: &&(String, WaitReason)| entry.0.ends_with(&pod.name);
        let reason = drainers
            .iter()
            .flat_map(|drainer| &drainer.still_surged)
            .find(is_named);
        assert!(
            reason.is_some(),
            "seed {seed}: {} is surged, and not named",
            pod.name
        );
    }
    (cluster, drainers)
}

#[test]
fn under_never_no_workload_falls_below_its_min_ready_by_berths_hand() {
    let (mut removed, mut contended) = (0, 0);
    for seed in 0..SEEDS {
        for drainer in play(seed, Downtime::Never).1 {
            assert_eq!(drainer.taken_down, [], "seed {seed}");
            removed += drainer.removed;
            contended += drainer.contended;
        }
    }
    assert!(contended > 10, "drains met only {contended} times");
    assert!(removed > SEEDS * 2, "only {removed} pods were removed");
}

#[test]
fn under_avoid_one_does_so_only_as_was_said_and_the_drain_ends() {
    let mut taken_down = 0;
    for seed in SEEDS..SEEDS * 2 {
        let (cluster, drainers) = play(seed, Downtime::Avoid);
        for loss in drainers.iter().flat_map(|drainer| &drainer.taken_down) {
            taken_down += 1;
            assert!(loss.was_announced, "seed {seed}: {loss:?}");
            // Where nothing goes wrong, the plan already knows.
            assert!(
                loss.was_planned || !cluster.is_calm,
                "seed {seed}: {loss:?}"
            );
        }
        for (pod, reason) in drainers
            .iter()
            .flat_map(|drainer| &drainer.left_at_the_end)
            .flatten()
        {
            let is_not_for_downtime = matches!(
                reason,
                WaitReason::NoRoom(_)
                    | WaitReason::NotRecreated(_)
                    | WaitReason::StrictBudget { .. }
                    | WaitReason::UnhealthyBudget(_)
                    | WaitReason::NeverReady
                    | WaitReason::SurgeRefused(_)
                    | WaitReason::Error(
                        ActionError::RefusedByBudget(_) | ActionError::CannotUndoSurge(_)
                    )
            );
            assert!(
                is_not_for_downtime,
                "seed {seed}: {pod} still waits, as {reason}"
            );
        }
    }
    assert!(taken_down > 10, "only {taken_down} workloads went down");
}
