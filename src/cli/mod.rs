//! What the commands share: flags, consent and the terminal. Results go to stdout, all else to stderr.

pub mod consent;
pub mod exit;
pub mod flags;
pub mod format;
pub mod interrupt;
pub mod namespace_scope;
pub mod policies;
pub mod progress;
pub mod terminal;
