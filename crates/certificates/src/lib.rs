//! Issuing and reading certificates.

mod error;
mod identity;
mod pair;
mod pem;
pub mod rotation;
mod verify_chain;

pub use error::PkiError;
pub use identity::Identity;
pub use pair::{KeyAndChain, Lifetime};
pub use pem::{certificates, to_pem};
pub use verify_chain::{provider, roots, verify};
