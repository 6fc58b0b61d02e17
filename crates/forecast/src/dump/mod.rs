//! A cluster as `kubectl get` prints it.

mod contents;
mod gaps;
mod object;
pub mod stream;

pub use contents::{Dump, DumpedRules};
pub use gaps::{Gaps, whole_dump_command};
