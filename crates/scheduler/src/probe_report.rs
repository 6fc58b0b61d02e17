//! The annotation `berth.dev/probes`, by which the controller's pods tell commands whether nodes
//! answer its probes.

use berth_admission::model::stored;
use serde::{Deserialize, Serialize};

pub const ANNOTATION: &str = "berth.dev/probes";

#[derive(Serialize, Deserialize)]
struct Report {
    /// The live nodes that don't answer. That changes more rarely than those that do.
    unanswered: u32,
}

pub fn read(text: &str) -> Option<u32> {
    stored::read(text).map(|Report { unanswered }| unanswered)
}

pub fn write(unanswered: u32) -> String {
    stored::write(&Report { unanswered })
}
