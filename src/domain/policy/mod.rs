//! BerthPolicy and BerthPool: the resources, their validation, and the compiled form.

pub mod crd;
mod files;
mod finding;
mod index;
mod object;
mod resolve;
mod resources;
mod rules;
mod shape;

pub use files::{Checked, check};
pub use finding::{Finding, Severity};
pub use index::{Policy, PolicySet, Pool};
pub use object::{Problem, Resource, read_object};
pub use resolve::{Origin, Resolution, Subject, WantedPlacement, WantedWait};
pub use resources::*;
