//! Ever longer pauses for each thing that keeps failing.

use std::collections::HashMap;
use std::time::Duration;

use tokio::time::Instant;

const FIRST: Duration = Duration::from_secs(1);
const LONGEST: Duration = Duration::from_secs(60);

#[derive(Default)]
pub struct Backoff(HashMap<String, Streak>);

struct Streak {
    failures: u32,
    until: Instant,
}

impl Backoff {
    /// Returns how many times in a row it has failed.
    pub fn failed(&mut self, key: &str) -> u32 {
        let now = Instant::now();
        // What has not failed for a while starts afresh.
        self.0.retain(|_, streak| now < streak.until + LONGEST * 2);
        let earlier = self.0.get(key).map_or(0, |streak| streak.failures);
        let pause = (FIRST * 2u32.pow(earlier.min(6))).min(LONGEST);
        let failures = earlier.saturating_add(1);
        self.0.insert(
            key.into(),
            Streak {
                failures,
                until: now + pause,
            },
        );
        failures
    }

    pub fn forget(&mut self, key: &str) {
        self.0.remove(key);
    }

    /// How long it is until the next pause ends.
    pub fn next_in(&self) -> Option<Duration> {
        let now = Instant::now();
        let ends = self.0.values().map(|streak| streak.until);
        ends.filter(|until| *until > now)
            .min()
            .map(|until| until - now)
    }

    pub fn allows(&self, key: &str) -> bool {
        self.0
            .get(key)
            .is_none_or(|streak| Instant::now() >= streak.until)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test(start_paused = true)]
    async fn pauses_double_up_to_a_minute_and_then_start_afresh() {
        let mut backoff = Backoff::default();
        let moment = Duration::from_millis(1);
        for seconds in [1, 2, 4, 8, 16, 32, 60, 60] {
            backoff.failed("a");
            tokio::time::advance(Duration::from_secs(seconds) - moment).await;
            assert!(!backoff.allows("a") && backoff.allows("b"), "{seconds}");
            tokio::time::advance(moment).await;
            assert!(backoff.allows("a"), "{seconds}");
        }
        tokio::time::advance(Duration::from_secs(120)).await;
        assert_eq!(backoff.failed("a"), 1);
    }
}
