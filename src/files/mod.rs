//! Reading files, folders and standard input.

mod dump;
mod sources;
mod without_logs;

pub use dump::{read_dump, read_dump_file};
pub use sources::{is_stdin, read_all, read_file, read_manifests};
