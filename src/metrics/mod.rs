//! The Prometheus metrics. Every label has a fixed set of values, and every series is there from
//! the first scrape, so that an alert sees a zero rather than nothing.

mod controller;
mod declare;
mod labels;
mod registry;

pub use controller::ControllerMetrics;
pub use labels::{Activity, Call, Rejection, Reloadable};
pub use registry::Metrics;
