//! BerthPolicy and BerthPool: the resources, their validation, and the compiled form.

pub mod crd;
mod diagnostic;
mod files;
mod index;
mod object;
mod resolve;
mod resources;
mod rules;
mod shape;

pub use diagnostic::{Diagnostic, Severity};
pub use files::{Checked, check};
pub use index::{Policy, PolicySet, Pool};
pub use object::{BerthResource, Problem, read_object};
pub use resolve::{Origin, Resolution, Subject, WantedPlacement, WantedWait};
pub use resources::*;
