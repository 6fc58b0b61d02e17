//! Scenarios on real Kubernetes programs. They are ignored by a plain `cargo test`; `scripts/test`
//! provides the programs and runs them.
//!
//! Each module lists its scenarios in `register`. A scenario makes what it needs, in namespaces
//! that no other of its group names, so it runs alone and in any order.

#[path = "../support/mod.rs"]
pub mod support;

mod fixture;
mod harness;
mod kubelet;
mod old_pool;
mod reset;

mod admission;
mod certificates;
mod chart;
mod confinement;
mod controller;
mod doctor;
mod downtime;
mod drain;
mod early_replacement;
mod enrollment;
mod fast_eviction;
mod faults;
mod forecast;
mod hold_evictions;
mod incident;
mod next_pod;
mod node_affinity;
mod operations;
mod oracle;
mod plugins;
mod real_node;
mod reserved;
mod resources;
mod restart;
mod scheduling;
mod soak;
mod spread;
mod sync;
mod uninstall;
mod updates;
mod usability;

use std::process::ExitCode;

fn main() -> ExitCode {
    let mut suite = harness::Suite::default();
    // The slowest come first, so that the workers finish together.
    real_node::register(&mut suite);
    forecast::register(&mut suite);
    soak::register(&mut suite);
    incident::register(&mut suite);
    fast_eviction::register(&mut suite);
    early_replacement::register(&mut suite);
    downtime::register(&mut suite);
    hold_evictions::register(&mut suite);
    controller::register(&mut suite);
    uninstall::register(&mut suite);
    confinement::register(&mut suite);
    reserved::register(&mut suite);
    faults::register(&mut suite);
    sync::register(&mut suite);
    drain::register(&mut suite);
    next_pod::register(&mut suite);
    oracle::register(&mut suite);
    scheduling::register(&mut suite);
    spread::register(&mut suite);
    node_affinity::register(&mut suite);
    enrollment::register(&mut suite);
    resources::register(&mut suite);
    plugins::register(&mut suite);
    certificates::register(&mut suite);
    admission::register(&mut suite);
    operations::register(&mut suite);
    doctor::register(&mut suite);
    usability::register(&mut suite);
    chart::register(&mut suite);
    harness::run(suite)
}
