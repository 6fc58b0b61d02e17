//! The time of one step. It notes the next moment at which an answer would change.

use std::cell::Cell;
use std::time::Duration;

use jiff::Timestamp;

pub(super) struct StepClock {
    pub now: Timestamp,
    next_deadline: Cell<Option<Timestamp>>,
}

impl StepClock {
    pub fn new(now: Timestamp) -> Self {
        Self {
            now,
            next_deadline: Cell::new(None),
        }
    }

    /// Whether `length` has gone by since `start`.
    pub fn has_passed(&self, start: Timestamp, length: Duration) -> bool {
        let deadline = start.saturating_add(length).unwrap_or(Timestamp::MAX);
        if deadline > self.now {
            let next = self.next_deadline.get().unwrap_or(deadline);
            self.next_deadline.set(Some(next.min(deadline)));
        }
        deadline <= self.now
    }

    /// Whether `limit`, if there is one, has gone by since `start`.
    pub fn is_over(&self, start: Timestamp, limit: Option<Duration>) -> bool {
        limit.is_some_and(|limit| self.has_passed(start, limit))
    }

    pub fn has_been_ready_for(&self, ready_since: Option<Timestamp>, seconds: u32) -> bool {
        let length = Duration::from_secs(seconds.into());
        seconds == 0 || ready_since.is_some_and(|since| self.has_passed(since, length))
    }

    pub fn next_deadline(&self) -> Option<Timestamp> {
        self.next_deadline.get()
    }

    /// A time from an annotation. Anyone may have written that, so an impossible one counts as now.
    pub fn stored(&self, seconds: i64) -> Timestamp {
        Timestamp::from_second(seconds).unwrap_or(self.now)
    }
}

/// Whether a drain's stored `until`, in seconds since the epoch, still holds. Anyone may have written
/// it, and one more than ten minutes ahead is no drain's, even with a clock that is off.
pub(super) fn still_holds(until: i64, now: Timestamp) -> bool {
    (1..=600).contains(&until.saturating_sub(now.as_second()))
}

/// Whether a pod that has been Ready since `ready_since` counts as available at `now`.
pub(super) fn has_been_ready_for(
    ready_since: Option<Timestamp>,
    seconds: u32,
    now: Timestamp,
) -> bool {
    StepClock::new(now).has_been_ready_for(ready_since, seconds)
}
