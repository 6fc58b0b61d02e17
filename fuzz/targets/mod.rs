//! What must hold for any input, beyond the absence of a panic.

mod cluster;
mod forecast;
mod input;
pub mod literal;

pub type Target = fn(&[u8]);

/// Each has a folder of that name in `seeds`.
pub const TARGETS: [(&str, Target); 11] = [
    ("review", input::review),
    ("eviction", input::eviction),
    ("stamp", input::applied),
    ("policy", input::policy),
    ("manifest", input::manifest),
    ("quantity", cluster::quantity),
    ("dump", forecast::dump),
    ("baseline", forecast::baseline),
    ("needs", forecast::needs),
    ("annotation", cluster::annotation),
    ("cel", cluster::cel),
];
