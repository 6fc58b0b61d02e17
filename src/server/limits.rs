//! How many connections each listener may hold, given the limit on open files.

const MAX_CONNECTIONS: u64 = 1024;
const MAX_ADMIN_CONNECTIONS: u64 = 64;
const MAX_PROBES: u64 = 2000;
/// File descriptors kept for watches, reloads and the runtime.
const SPARE_FILES: u64 = 64;

pub struct ConnectionLimits {
    pub webhook: u64,
    pub admin: u64,
    /// For the controller's probes of nodes.
    pub probes: u64,
}

impl ConnectionLimits {
    pub fn claim() -> Self {
        let files = raise_file_limit();
        let usable = files - SPARE_FILES.min(files / 2);
        let admin = (usable / 8).clamp(2, MAX_ADMIN_CONNECTIONS);
        let webhook = usable.saturating_sub(admin).clamp(2, MAX_CONNECTIONS);
        Self {
            webhook,
            admin,
            probes: (usable / 2).clamp(2, MAX_PROBES),
        }
    }
}

/// Takes as many file descriptors as the connections need, if the hard limit allows.
#[cfg(unix)]
fn raise_file_limit() -> u64 {
    use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

    let needed = 4 * MAX_CONNECTIONS;
    let Rlimit { current, maximum } = getrlimit(Resource::Nofile);
    if current.is_some_and(|current| current < needed) {
        let _ = setrlimit(
            Resource::Nofile,
            Rlimit {
                current: Some(maximum.unwrap_or(needed).min(needed)),
                maximum,
            },
        );
    }
    getrlimit(Resource::Nofile).current.unwrap_or(needed)
}

#[cfg(not(unix))]
fn raise_file_limit() -> u64 {
    4 * MAX_CONNECTIONS
}
