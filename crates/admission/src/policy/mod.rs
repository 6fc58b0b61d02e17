//! BerthPolicy and BerthPool: the resources, their validation, and the compiled form.

mod affinity_findings;
pub mod crd;
mod diagnostic;
mod files;
mod guardrails;
mod index;
pub mod json_schema;
mod label_index;
mod node_affinity;
mod object;
mod problem;
mod resolve;
mod resources;
mod rules;
mod schema_check;
mod spread;
mod state;
mod status;

pub use affinity_findings::contradictions;
pub use diagnostic::Diagnostic;
pub use files::{Checked, check};
pub use guardrails::{Bounds, Mode, ReservedFor};
pub use index::{Policy, PolicySet, Pool};
pub use node_affinity::{ExpressionSchema, NodeAffinitySettings};
pub use object::{BerthResource, read_object, read_valid};
pub use problem::{Problem, Severity};
pub use resolve::{
    Origin, Resolution, Subject, WantedPlacement, WantedSpread, WantedSurge, WantedWait,
};
pub use resources::*;
pub use spread::SpreadSettings;
pub use state::{Downtime, DrainSettings, PoolState, WhenNoRoom};
pub use status::{Condition, PoolStatus, ResourceStatus};
