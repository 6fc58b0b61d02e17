//! Two replicas and the commands, under random edits and faults from a seed. `scripts/soak` runs it
//! for longer, and sets SOAK_SEED and SOAK_SECONDS. SOAK_PROGRAM is another build of Berth.

mod audit_log;
mod rig;
mod steps;
mod witness;

use std::time::{Duration, Instant};

use self::audit_log::Deletion;
use self::rig::Rig;
use crate::harness::Suite;
use crate::support::dice::Dice;

const STEPS_SHOWN: usize = 15;

pub fn register(suite: &mut Suite) {
    suite.standalone(nothing_is_harmed_and_all_settles);
}

fn setting(name: &str, default: u64) -> u64 {
    std::env::var(name).map_or(default, |value| value.parse().unwrap())
}

/// Prints the last steps if anything fails.
struct Trail {
    seed: u64,
    steps: Vec<String>,
}

impl Drop for Trail {
    fn drop(&mut self) {
        if std::thread::panicking() {
            let last = &self.steps[self.steps.len().saturating_sub(STEPS_SHOWN)..];
            eprintln!("seed {} failed after:\n  {}", self.seed, last.join("\n  "));
        }
    }
}

fn nothing_is_harmed_and_all_settles() {
    let mut trail = Trail {
        seed: setting("SOAK_SEED", 1),
        steps: Vec::new(),
    };
    let length = Duration::from_secs(setting("SOAK_SECONDS", 60));
    let mut dice = Dice::new(trail.seed);
    let mut rig = Rig::start();
    let started = Instant::now();
    let (mut busiest, mut most_reads) = (0, 0);
    while started.elapsed() < length {
        let (step, action) = steps::choose(&mut dice, trail.steps.len());
        trail
            .steps
            .push(format!("{:>4}s {step}", started.elapsed().as_secs()));
        let detail = action(&mut rig, &mut dice);
        *trail.steps.last_mut().unwrap() += &format!(" {detail}");
        rig.report_as_kubelets_do();
        busiest = busiest.max(rig.check_the_rate_of_writes());
        most_reads = most_reads.max(rig.check_the_rate_of_reads());
        assert_eq!(rig.harm(), [""; 0]);
    }
    trail.steps.push("the faults stop".into());
    steps::clear_the_way(&mut rig, &mut dice);
    rig.settle();
    assert_eq!(rig.harm(), [""; 0]);
    eprintln!(
        "evicted for a taint that they tolerate: {:?}",
        rig.witness().evicted_in_error
    );
    let mut surplus = rig.audit_log.deletions();
    surplus
        .retain(|deletion| deletion.by != "test" && rig.witness().surplus.contains(&deletion.pod));
    for Deletion { pod, by } in surplus {
        eprintln!("{by} deleted {pod} as one too many");
    }
    eprintln!(
        "seed {}: {} steps, {} evictions held to a min-ready, and at most {busiest} writes and {most_reads} reads in 10 s",
        trail.seed,
        trail.steps.len() - 1,
        rig.witness().evictions
    );
}
