//! A whole forecast as its reader gets it. The terminal, JSON, Markdown and HTML all show this.

mod by_workload;
mod model;
mod verdict;
pub mod words;

pub use by_workload::{Hit, WorkloadSummary, rank_fixes};
pub use model::{Assumptions, Report};
pub use verdict::{Severity, Verdict};
