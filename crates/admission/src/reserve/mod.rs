//! Pools that only some namespaces may enter. The rule exists twice: in `entry` and `sender` for
//! Berth, and in `expressions` for the API server. A cluster test holds the two together.

pub mod cel;
mod entry;
mod exclusions;
mod expressions;
mod objects;
mod record;
mod reservations;
mod sender;

pub use entry::{EntryFields, MemberNames, Violation};
pub use exclusions::Exclusions;
pub use objects::AdmissionPolicy;
pub use record::ReservationRecord;
pub use reservations::Reservations;
pub use sender::{Sender, UseGrants};

#[cfg(test)]
mod tests;
