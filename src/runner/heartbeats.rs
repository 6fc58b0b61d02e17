//! Each loop says by when it will turn again. `/livez` fails once one is late.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use tokio::time::Instant;

/// The jobs share a thread, and building the model of a very large cluster keeps it for a while.
const GRACE: Duration = Duration::from_secs(60);

#[derive(Clone, Default)]
pub struct Heartbeats(Arc<Mutex<BTreeMap<&'static str, Instant>>>);

/// The heartbeat of one loop. A loop that is dropped on purpose is not late.
pub struct Heartbeat {
    all: Heartbeats,
    name: &'static str,
}

impl Heartbeats {
    pub fn register(&self, name: &'static str) -> Heartbeat {
        Heartbeat {
            all: self.clone(),
            name,
        }
    }

    /// The name of a loop that is late.
    pub fn stopped(&self) -> Option<&'static str> {
        let deadlines = self.0.lock();
        deadlines
            .iter()
            .find(|(_, deadline)| Instant::now() > **deadline)
            .map(|(name, _)| *name)
    }
}

impl Heartbeat {
    pub fn next_within(&self, time: Duration) {
        self.all
            .0
            .lock()
            .insert(self.name, Instant::now() + time + GRACE);
    }
}

impl Drop for Heartbeat {
    fn drop(&mut self) {
        self.all.0.lock().remove(self.name);
    }
}
