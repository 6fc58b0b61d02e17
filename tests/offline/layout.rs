//! The rules by which `src/` is laid out, held against the source itself.

mod checks;
mod mentions;
mod samples;
mod tree;

use self::tree::Tree;
use crate::support::ROOT;

#[track_caller]
fn assert_src_passes(check: fn(&Tree) -> Vec<String>) {
    let tree = Tree::read(|name| std::fs::read_to_string(format!("{ROOT}/src/{name}")).ok());
    let faults = check(&tree);
    assert!(faults.is_empty(), "\n{}", faults.join("\n"));
}

#[test]
fn imports_point_down_the_layers() {
    assert_src_passes(checks::upward_imports);
}

#[test]
fn no_files_import_each_other_in_a_circle() {
    assert_src_passes(checks::circles);
}

#[test]
fn domain_has_no_input_output_or_clock() {
    assert_src_passes(checks::impurities);
}

#[test]
fn ops_knows_no_terminal_signal_or_flag() {
    assert_src_passes(checks::terminal_in_ops);
}
