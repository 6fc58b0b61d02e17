//! Tests that need no cluster.

#[path = "../support/mod.rs"]
pub mod support;

#[path = "../../fuzz/targets/mod.rs"]
mod targets;

mod applied_annotation;
mod check;
mod commands;
mod docs;
mod dumps;
mod explain;
mod forecast;
mod fuzzed;
mod gate;
mod guardrails;
mod health;
mod import;
mod overload;
mod properties;
mod reports;
mod resolution;
mod saved_files;
mod serve;
mod suggest;
