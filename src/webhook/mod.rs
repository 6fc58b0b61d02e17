//! The admission webhook. Start at `routes`, which answers a review by the rules in `berth_admission`.
//! `command` is `berth serve`, and `replica` keeps the policies, the certificate and the nodes up to date.

pub mod body;
pub mod command;
pub mod development;
pub mod ports;
pub mod rejected;
pub mod reload;
pub mod replica;
pub mod routes;
pub mod serving_state;
pub mod tls;
