//! Other tools' placement settings, as policies.

mod maistra;
mod namespace;
mod notes;
mod objects;
mod settings;

pub use objects::Import;
