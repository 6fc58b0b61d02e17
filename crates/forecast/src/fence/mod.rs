//! Fencing: the out-of-service taint, which frees a dead node's pods and volumes.

mod checks;
mod mark;
mod plan;

pub use checks::{
    FenceRefusal, UnfenceRefusal, fenced_warning, may_fence, may_unfence, node_warnings,
};
pub use mark::{ANNOTATION, FenceRecord, fence_patch, taint, unfence_patch};
pub use plan::{Fate, FencePlan, WorkloadFate};
