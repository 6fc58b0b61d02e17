//! Does unattended what needs more rights than the webhook should hold. It keeps its state in the API.

mod admin;
mod drain_job;
mod forecast_job;
mod leader;
mod reserve_job;
mod shift;
mod sync_job;

pub use admin::serve_admin;
pub use leader::run;
pub use shift::{Job, Shift};
