//! Writing policies: `berth check`, `explain`, `import`, `crds` and `schema`.

pub mod check;
pub mod crds;
pub mod explain;
pub mod explain_command;
pub mod explain_recorded;
mod explain_view;
pub mod import;
pub mod schema;
