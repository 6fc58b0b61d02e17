//! What a failure would take down: `berth forecast`, and the job `forecast`.

pub mod args;
pub mod command;
pub mod html;
pub mod input;
pub mod job;
pub mod markdown;
pub mod now_view;
pub mod read;
pub mod suggest;
pub mod timeline;
pub mod view;
pub mod workload_view;
