//! Berth decides where a Kubernetes pod runs, and how long it waits on a failed node.
//!
//! It is a program and offers no Rust API. These modules are public only for its own tests,
//! benchmarks and fuzzers, and change without notice. `docs/architecture.md` says how they relate.

#[doc(hidden)]
pub mod admission;
#[doc(hidden)]
pub mod cli;
mod cluster;
#[doc(hidden)]
pub mod decide;
mod diagnose;
mod drain;
mod drift;
#[doc(hidden)]
pub mod enroll;
mod files;
mod health;
#[doc(hidden)]
pub mod import;
mod install;
mod live;
#[doc(hidden)]
pub mod manifest;
mod metrics;
#[doc(hidden)]
pub mod model;
#[doc(hidden)]
pub mod pki;
#[doc(hidden)]
pub mod policy;
mod server;
#[doc(hidden)]
pub mod yaml;
