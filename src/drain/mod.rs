//! Emptying nodes: `berth pool drain`, `berth pool uncordon`, and the engine that pools use too.

pub mod command;
pub mod downtime;
pub mod engine;
pub mod events_view;
pub mod flags;
pub mod node_flags;
pub mod plan_output;
pub mod plan_view;
pub mod uncordon_command;
