//! The command line. A command gathers, asks, runs an operation, and prints. Results go to stdout,
//! all else to stderr.

mod check;
mod command;
mod consent;
mod controller;
mod crds;
mod doctor;
mod downtime;
mod exit;
mod explain;
mod explanation;
mod fence;
mod flags;
mod forecast;
mod format;
mod import;
mod interrupt;
mod logging;
mod namespace_scope;
mod policies;
mod pool;
mod progress;
mod schema;
mod serve;
mod status;
mod status_view;
mod sync;
mod terminal;

pub use command::main;
