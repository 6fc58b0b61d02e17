//! Berth decides where a Kubernetes pod runs, and how long it waits on a failed node.
//!
//! It is a program and offers no Rust API. These modules are public only for its own tests,
//! benchmarks and fuzzers, and change without notice. `docs/architecture.md` says how they relate.

#![doc(hidden)]

mod cleanup;
mod cli;
pub mod cluster;
mod commands;
mod controller;
pub mod doctor;
pub mod drain;
mod evictions;
mod failover;
pub mod files;
pub mod forecast;
mod jobs;
pub mod metrics;
mod policies;
pub mod pools;
pub mod runner;
pub mod running_pods;
mod server;
pub mod snapshot;
mod surge;
mod webhook;

pub use commands::main;
