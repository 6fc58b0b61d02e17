//! The AdmissionReview wire format, and what Berth answers to each kind of request.

mod eviction;
mod judge;
mod request;
mod verdict;

pub use eviction::{EvictionAnswer, EvictionRequest, JUDGED_ANNOTATION};
pub use judge::{PodReview, judge_create, judge_node, judge_update, namespace_of};
pub use request::{Malformed, Operation, Review};
pub use verdict::{ReviewOutcome, Verdict};
