//! All that is pure: no file, socket or clock. Whatever needs the time takes it as an argument.

pub mod admission;
pub mod decide;
pub mod diagnose;
pub mod drain;
pub mod drift;
pub mod enroll;
#[cfg(test)]
mod fixtures;
pub mod health;
pub mod import;
pub mod install;
pub mod manifest;
pub mod model;
pub mod pki;
pub mod policy;
pub mod wording;
pub mod yaml;
