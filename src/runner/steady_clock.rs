//! A clock that never jumps, for the rules that take a time as an argument.

use std::sync::LazyLock;

use jiff::Timestamp;
use tokio::time::Instant;

/// It is comparable only with other readings of this clock.
pub fn now() -> Timestamp {
    static STARTED: LazyLock<Instant> = LazyLock::new(Instant::now);
    Timestamp::UNIX_EPOCH
        .saturating_add(STARTED.elapsed())
        .unwrap_or(Timestamp::MAX)
}
