//! The figures of docs/performance.md. `scripts/bench [PART...]` runs this on the static binary.

#[path = "../tests/support/mod.rs"]
pub mod support;

mod chain;
mod commands;
mod confinement;
mod controller;
mod drain;
mod drill;
mod evictions;
mod failover;
mod fast_eviction;
mod flapping;
mod floor;
mod forecast;
mod large_cluster;
mod load;
mod patch_cost;
mod polling;
mod requests;
mod reserved;
mod sample;
mod scaling;
mod zones;

const PARTS: [(&str, fn()); 22] = [
    ("cpu", requests::against_the_floor),
    ("large", requests::with_a_large_set),
    ("nodes", flapping::with_many_pools),
    ("chain", chain::through_the_api_server),
    ("patch", patch_cost::of_each_operation),
    ("reserved", reserved::an_ordinary_pod),
    ("confined", confinement::for_another_user),
    ("scaling", scaling::ten_times_as_large),
    ("status", commands::status),
    ("commands", commands::each_at_two_sizes),
    ("forecast", forecast::from_dumps),
    ("dry-runs", forecast::with_dry_runs),
    ("drain", drain::with_downtime_allowed),
    ("workloads", drain::with_downtime_avoided),
    ("evictions", evictions::held_and_passed),
    ("controller", controller::on_a_large_cluster),
    ("fast-eviction", fast_eviction::of_a_zone),
    ("failover", failover::of_a_zone),
    ("probes", failover::of_5000_nodes),
    ("drill", drill::a_zone_dies),
    ("drill-return", drill::a_zone_returns),
    ("drill-upgrade", drill::every_node_is_drained),
];

fn main() {
    let words: Vec<String> = std::env::args()
        .skip(1)
        .filter(|word| !word.starts_with('-'))
        .collect();
    if words == ["floor"] {
        return floor::serve();
    }
    let names = PARTS.map(|(name, _)| name);
    assert!(
        words.iter().all(|word| names.contains(&word.as_str())),
        "the parts are {names:?}"
    );
    for (name, part) in PARTS
        .iter()
        .filter(|(name, _)| words.is_empty() || words.iter().any(|word| word == name))
    {
        if std::env::var_os("BERTH_SANDBOX").is_none() {
            println!("\n## {name}");
        }
        part();
    }
}

/// Another static build of Berth to measure beside this one.
fn baseline() -> Option<String> {
    std::env::var("BENCH_BASELINE").ok()
}

fn figure(what: &str, value: String) {
    println!("{what:<58} {value}");
}

fn target(what: &str, value: f64, limit: f64) {
    figure(
        what,
        format!(
            "{value:.2}  (at most {limit}: {})",
            if value <= limit { "met" } else { "MISSED" }
        ),
    );
}

fn quantile(values: &[f64], share: f64) -> f64 {
    let mut sorted = values.to_vec();
    sorted.sort_by(f64::total_cmp);
    sorted[((sorted.len() - 1) as f64 * share).round() as usize]
}

/// Calls `each` with every index below `count`, from a few threads.
fn in_parallel(count: usize, each: impl Fn(usize) + Sync) {
    const THREADS: usize = 8;
    std::thread::scope(|scope| {
        for first in 0..THREADS {
            let each = &each;
            scope.spawn(move || (first..count).step_by(THREADS).for_each(each));
        }
    });
}
