//! `berth doctor`

pub mod checks;
pub mod command;
