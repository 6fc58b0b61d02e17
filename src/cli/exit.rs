//! What decides a command's exit code.

/// Whether a command that ran to its end found all well.
pub type Finished = anyhow::Result<bool>;

/// Wrong usage that the parser can't see.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct Usage(pub String);
