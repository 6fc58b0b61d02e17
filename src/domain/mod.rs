//! All that is pure: no file, socket or clock. Whatever needs the time takes it as an argument.
//!
//! A part may use those beside it and below it, and never one above.
//!
//! ```text
//! judgements                              suggest > report > gate
//!                                                          |
//! answers    admission    diagnose    drift    drain    forecast    manifest    health    import
//!            (the webhook) (doctor)  (status,                       (explain)
//!                |             |       sync)    |          |           |         |         |
//!                |             +---------+------+--+-------+-----------+         |         |
//!                |                                 |                             |         |
//! scheduler      |                                fit                            |         |
//!                |                        (where a pod can go)                   |         |
//!                +------------------+--------------+             +---------------+         |
//!                                   |                            |                         |
//! rules                          decide > reserve >           enroll                       |
//!                           (what a pod gets)           (what a node gets)                 |
//!                                   |                            |                         |
//!                                   +--------------+-------------+-------------------------+
//!                                                  |
//! resources                                     policy
//!                                     (BerthPolicy and BerthPool)
//!                                                  |
//!                +---------------+-----------------+-----------+---------------+
//!                |               |                 |           |               |
//! ground       model   webhook_configuration   yaml         pki           wording
//!           (Kubernetes'   (the webhook's     (files with  (certificates)  (messages)
//!             notions)      configuration)     positions)
//! ```

pub mod admission;
pub mod decide;
pub mod diagnose;
pub mod drain;
pub mod drift;
pub mod dump;
pub mod enroll;
pub mod fast_eviction;
pub mod fence;
pub mod fit;
#[cfg(test)]
pub(crate) mod fixtures;
pub mod forecast;
pub mod forecast_settings;
pub mod gate;
pub mod health;
pub mod import;
pub mod manifest;
pub mod model;
pub mod pki;
pub mod policy;
pub mod report;
pub mod reserve;
pub mod shell;
pub mod suggest;
pub mod trial;
pub mod webhook_configuration;
pub mod wording;
pub mod yaml;
