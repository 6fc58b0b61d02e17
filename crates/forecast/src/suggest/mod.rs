//! Finds the policy that meets a gate, by forecasting one draft after another.

mod comments;
mod draft;
mod reach;
mod search;
mod trial;
mod wait;

pub use comments::Comment;
pub use draft::Draft;
pub use search::{Suggestion, suggest};
pub use trial::Situation;
