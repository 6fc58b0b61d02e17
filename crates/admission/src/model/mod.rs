//! Kubernetes' own notions, with Kubernetes' meaning. Nothing here knows of a policy.

pub mod affinity;
pub mod capped_collections;
mod cluster_default;
pub mod contradiction;
pub mod daemon_set;
pub mod duration;
pub mod effect;
mod failover_write;
mod failure;
pub mod labels;
pub mod metadata;
pub mod namespace;
pub mod node;
pub mod owners;
mod patch;
mod pin;
pub mod pod;
pub mod schema;
pub mod selector;
mod selector_text;
pub mod status;
pub mod stored;
pub mod strict;
pub mod syntax;
pub mod taint;
pub mod text;
pub mod toleration;
mod wait;

pub use cluster_default::ClusterDefault;
pub use failover_write::FailoverWrite;
pub use failure::{Failure, PerFailure};

pub use labels::{Labelled, Labels};
pub use node::Node;
pub use patch::Patch;
pub use pin::Pin;
pub use pod::Pod;
pub use selector::Selector;
pub use taint::Taint;
pub use text::Text;
pub use toleration::Toleration;
pub use wait::Wait;
