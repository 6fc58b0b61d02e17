//! HTTP listeners with their limits, and the admin port of the webhook and the controller.

pub mod admin;
pub mod connections;
pub mod limits;
pub mod listener;
