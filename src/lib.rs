//! Berth decides where a Kubernetes pod runs, and how long it waits on a failed node.
//!
//! It is a program and offers no Rust API. These modules are public only for its own tests,
//! benchmarks and fuzzers, and change without notice. `docs/architecture.md` says how they relate.

mod cli;
#[doc(hidden)]
pub mod cluster;
mod commands;
mod controller;
#[doc(hidden)]
pub mod doctor;
#[doc(hidden)]
pub mod drain;
mod failover;
#[doc(hidden)]
pub mod files;
#[doc(hidden)]
pub mod forecast;
mod jobs;
#[doc(hidden)]
pub mod metrics;
mod policies;
#[doc(hidden)]
pub mod pools;
#[doc(hidden)]
pub mod runner;
#[doc(hidden)]
pub mod running_pods;
mod server;
#[doc(hidden)]
pub mod snapshot;
mod surge;
mod webhook;

#[doc(hidden)]
pub use commands::main;
