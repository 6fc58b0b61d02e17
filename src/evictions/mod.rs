//! The job `hold-evictions`: the webhook entry for other tools' evictions, on every replica of the
//! controller. `surge::ending_job` evicts the pods that it has held.

mod holder;
mod inputs;
mod routes;
pub mod server;
