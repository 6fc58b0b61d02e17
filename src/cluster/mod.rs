//! The client: lists, watches and writes. It knows no policy's rules, and prints nothing.

pub mod berth_resources;
pub mod changes;
mod client;
pub mod collection;
mod error;
pub mod events;
mod handle;
pub mod kind_cache;
mod kubeconfig;
pub mod lease;
mod list;
pub mod nodes;
pub mod pods;
mod raw;
pub mod read;
pub mod rights;
pub mod secret;
pub mod served_certificate;
pub mod store;
mod transport;
mod watch_task;

pub use client::Cluster;
pub use error::ClusterError;
pub use handle::Handle;
pub use kubeconfig::ConnectionTarget;
pub use list::{Query, from_json};
