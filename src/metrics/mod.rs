//! The Prometheus metrics. Every label has a fixed set of values, and every series is made at the
//! start, so that counting allocates nothing and an alert sees a zero rather than nothing.

mod controller;
mod labels;
mod registry;

pub use controller::ControllerMetrics;
pub use labels::{Activity, Call, Rejection, Reloadable};
pub use registry::Metrics;
