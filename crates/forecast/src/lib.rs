//! What a failure takes down, and for how long. It is part of Berth, and offers no API.
//!
//! [`outage`] plays each failure on a cluster or a [`dump`], and [`gate`] judges the result. [`report`]
//! is the one model behind every form of output. [`suggest`] forecasts draft policies in turn.
//! [`fence`] and [`fast_eviction`] have the rules of the two remedies that a forecast counts on.

pub mod dump;
pub mod fast_eviction;
pub mod fence;
pub mod gate;
pub mod outage;
pub mod report;
pub mod suggest;
