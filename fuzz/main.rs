//! `scripts/fuzz` builds this for libFuzzer. Built plainly, it runs a target on the files given.

#![cfg_attr(fuzzing, no_main)]

mod targets;

use std::sync::LazyLock;

static TARGET: LazyLock<targets::Target> = LazyLock::new(|| {
    let wanted = std::env::var("FUZZ_TARGET").unwrap_or_default();
    let (_, target) = targets::TARGETS
        .into_iter()
        .find(|(name, _)| *name == wanted)
        .expect("set FUZZ_TARGET to the name of a folder in fuzz/seeds");
    target
});

#[cfg(fuzzing)]
libfuzzer_sys::fuzz_target!(|input: &[u8]| TARGET(input));

#[cfg(not(fuzzing))]
fn main() -> std::io::Result<()> {
    for path in std::env::args_os().skip(1) {
        TARGET(&std::fs::read(path)?);
    }
    Ok(())
}
