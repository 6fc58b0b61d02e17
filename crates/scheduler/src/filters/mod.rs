//! The scheduler's default filters, a file for each. One that counts pods does so once for the pod
//! that it is asked about, and then looks at each node in turn.

mod all_filters;
mod attach_limits;
mod context;
mod failure;
mod host_ports;
mod node_affinity;
mod node_resources;
mod pod_affinity;
mod taints;
mod topology_spread;
mod volumes;

pub use all_filters::Filters;
pub use failure::{Filter, FilterFailure};
