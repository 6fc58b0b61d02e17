//! A cluster as `kubectl get` prints it.

mod contents;
mod error;
mod gaps;
mod object;
pub mod stream;

pub use contents::{Dump, DumpedRules};
pub use error::DumpError;
pub use gaps::Gaps;
