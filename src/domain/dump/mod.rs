//! A cluster as `kubectl get` prints it.

mod gathered;
mod slim;
pub mod stream;

pub use gathered::{Dump, DumpError, DumpedRules};
