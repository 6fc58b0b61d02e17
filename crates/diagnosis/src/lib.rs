//! What is wrong with a cluster now. It is part of Berth, and offers no API.
//!
//! [`doctor`] checks the install, [`drift`] holds running pods against the policy, and [`health`]
//! words the conditions of policies and pools.

pub mod doctor;
pub mod drift;
pub mod health;
