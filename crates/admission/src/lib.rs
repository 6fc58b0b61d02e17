//! What a pod gets, and why: the webhook's whole decision. It is part of Berth, and offers no API.
//!
//! [`review`] reads a request and words the answer. [`decide`] says what the [`policy`] gives a pod,
//! and [`enroll`] what a pool gives a node. [`model`] has Kubernetes' own notions.

pub mod decide;
pub mod enroll;
#[cfg(any(test, feature = "fixtures"))]
pub mod fixtures;
pub mod import;
pub mod model;
pub mod policy;
pub mod reserve;
pub mod review;
pub mod shell;
pub mod webhook_configuration;
pub mod wording;
pub mod yaml;
