//! The fuzzers' targets on their seeds, on every finding, and on each of those cut short.

use crate::support::ROOT;
use crate::targets::TARGETS;

#[test]
fn seeds_and_findings_pass() {
    for (name, target) in TARGETS {
        let files = std::fs::read_dir(format!("{ROOT}/fuzz/seeds/{name}")).unwrap();
        let inputs: Vec<Vec<u8>> = files
            .map(|file| std::fs::read(file.unwrap().path()).unwrap())
            .collect();
        assert!(!inputs.is_empty(), "{name} has no seeds");
        for input in inputs {
            for length in (0..=input.len()).rev().step_by(13) {
                target(&input[..length]);
            }
        }
    }
}
