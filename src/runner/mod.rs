//! Background work, for a replica of the webhook and the controller alike.

pub mod backoff;
pub mod context;
pub mod control;
pub mod heartbeats;
pub mod job;
pub mod leader;
pub mod logging;
pub mod signals;
pub mod steady_clock;
pub mod tasks;
