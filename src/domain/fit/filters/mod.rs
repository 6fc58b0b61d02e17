//! The scheduler's default filters, a file for each. One that counts pods does so once for the pod
//! that it is asked about, and then looks at each node in turn.

mod attach_limits;
mod node_affinity;
mod obstacle;
mod pod_affinity;
mod ports;
mod room;
mod sieve;
mod site;
mod spread;
mod taints;
mod volumes;

pub use obstacle::{Filter, Obstacle};
pub use sieve::Sieve;
