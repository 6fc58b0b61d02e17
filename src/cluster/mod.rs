//! Everything that talks to the API server.

mod api;
pub mod certificates;
mod controller;
mod enroller;
pub mod evict;
pub mod handshake;
mod mirror;
mod namespaces;
pub mod nodes;
pub mod paths;
pub mod pods;
pub mod read;
mod status;
mod stored;

pub use api::{Api, Error, Query};
pub use controller::start;
pub use namespaces::Namespaces;
