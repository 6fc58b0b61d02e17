//! Everything that talks to the API server.

mod api;
pub mod evict;
pub mod handshake;
pub mod mirror;
pub mod nodes;
pub mod paths;
pub mod pods;
pub mod read;
pub mod stored;

pub use api::{Api, Error, Query};
