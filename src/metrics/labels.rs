//! The values of the metrics' labels, as they are exported.

use strum::{EnumIter, IntoStaticStr};

#[derive(Clone, Copy, Debug, PartialEq, Eq, EnumIter, IntoStaticStr)]
#[strum(serialize_all = "snake_case")]
pub enum Call {
    PodCreate,
    PodUpdate,
    NodeCreate,
    Other,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, EnumIter, IntoStaticStr)]
#[strum(serialize_all = "snake_case")]
pub enum Rejection {
    Malformed,
    TooLarge,
    TooSlow,
    Overloaded,
    NotReady,
    NamespaceUnknown,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, EnumIter, IntoStaticStr)]
#[strum(serialize_all = "snake_case")]
pub enum Reloadable {
    Policy,
    Certificate,
}

/// What Berth asks of the API server.
#[derive(Clone, Copy, Debug, PartialEq, Eq, EnumIter, IntoStaticStr)]
#[strum(serialize_all = "snake_case")]
pub enum Activity {
    Watch,
    NamespaceRead,
    StatusWrite,
    NodeWrite,
    CertificateWrite,
}
