//! Kubernetes' own notions, with Kubernetes' meaning. Nothing here knows of a policy.

pub mod affinity;
pub mod bounded;
pub mod daemon_set;
pub mod labels;
pub mod namespace;
pub mod node;
mod patch;
pub mod pod;
pub mod schema;
pub mod selector;
pub mod strict;
pub mod syntax;
pub mod taint;
pub mod text;
pub mod toleration;

pub use labels::{Labelled, Labels};
pub use node::Node;
pub use patch::Patch;
pub use pod::Pod;
pub use selector::Selector;
pub use taint::{Failure, Taint};
pub use text::Text;
pub use toleration::{Toleration, Wait};
