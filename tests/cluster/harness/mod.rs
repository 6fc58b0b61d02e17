//! Runs named scenarios on fixtures that are slow to start.
//!
//! libtest-mimic reads the flags and prints the results. It doesn't run the scenarios: its threads
//! take one test at a time, so all of them would queue for the same control plane. Here a worker
//! takes a whole group, and each of libtest-mimic's tests only waits for its scenario's outcome.

mod group;
mod order;
mod suite;

use std::process::ExitCode;
use std::sync::{Mutex, mpsc};

use clap::Parser;
use libtest_mimic::{Arguments, Trial};

use group::{Group, Outcome};
pub use suite::{GroupBuilder, Suite};

/// Each worker has a control plane, so more at once only starve each other.
const WORKERS: usize = 2;

#[derive(Parser)]
struct Flags {
    #[command(flatten)]
    arguments: Arguments,
    /// More filters. A scenario runs if it matches any
    more_filters: Vec<String>,
}

impl Flags {
    fn selects(&self, trial: &Trial) -> bool {
        let matches = |filter: &String| {
            let mut arguments = self.arguments.clone();
            arguments.filter = Some(filter.clone());
            !arguments.is_filtered_out(trial)
        };
        !self.arguments.is_filtered_out(trial) || self.more_filters.iter().any(matches)
    }
}

pub fn run(suite: Suite) -> ExitCode {
    let flags = Flags::parse();
    let mut groups = suite.into_groups();
    order::arrange(&mut groups);

    let mut trials = Vec::new();
    let mut unselected = Vec::new();
    let mut queue = Vec::new();
    for Group { start, scenarios } in groups {
        let mut due = Vec::new();
        for scenario in scenarios {
            let (report, outcome) = mpsc::channel();
            let trial = waiting_trial(&scenario.name, outcome);
            if !flags.selects(&trial) {
                unselected.push(scenario.name);
            } else if !flags.arguments.list && !flags.arguments.is_ignored(&trial) {
                due.push((scenario, report));
            }
            trials.push(trial);
        }
        queue.push((start, due));
    }

    let workers = flags.arguments.test_threads.unwrap_or(WORKERS).max(1);
    let arguments = Arguments {
        // libtest-mimic takes only one filter, so it is told what to leave out instead.
        filter: None,
        exact: true,
        skip: unselected,
        // With a thread for each, every outcome is printed as it comes.
        test_threads: Some(trials.len()),
        ..flags.arguments
    };
    let queue = Mutex::new(queue.into_iter());
    let next_group = || queue.lock().unwrap().next();
    // The scope ends only when the workers have stopped their fixtures.
    std::thread::scope(|scope| {
        for _ in 0..workers {
            scope.spawn(|| {
                while let Some((start, due)) = next_group() {
                    group::run(&start, due);
                }
            });
        }
        libtest_mimic::run(&arguments, trials).exit_code()
    })
}

/// Ignored, since a plain `cargo test` doesn't have the programs.
fn waiting_trial(name: &str, outcome: mpsc::Receiver<Outcome>) -> Trial {
    Trial::test(name, move || Ok(outcome.recv()??)).with_ignored_flag(true)
}
