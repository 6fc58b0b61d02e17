//! The open connections of one listener. At the limit a newcomer displaces the least useful one,
//! so idle or trickling clients can't lock the API server out. Only opening and closing take the lock.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize, Ordering::Relaxed};
use std::time::Duration;

use parking_lot::Mutex;
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::gauge::Gauge;
use tokio::sync::Notify;
use tokio::task::AbortHandle;
use tokio::time::Instant;

use crate::runner::tasks::Tasks;

/// For the handshake and the first request's headers.
const FIRST_REQUEST_DEADLINE: Duration = Duration::from_secs(10);
/// Longer than the API server's 90 s, so that it is the one to close. It doesn't retry a POST that
/// meets a closed connection.
const IDLE_DEADLINE: Duration = Duration::from_secs(120);

pub struct PeerConnection {
    opened: Instant,
    /// Microseconds from opening to the start of the last request.
    last_request: AtomicU64,
    requested: AtomicBool,
    /// Whether it has ever been answered with success.
    pub useful: AtomicBool,
    /// Bytes of request bodies held on its own allowance.
    pub buffered: AtomicUsize,
    /// Asks it to close once its requests are answered.
    pub finish: Notify,
}

impl PeerConnection {
    pub fn new() -> Self {
        Self {
            opened: Instant::now(),
            last_request: AtomicU64::new(0),
            requested: AtomicBool::new(false),
            useful: AtomicBool::new(false),
            buffered: AtomicUsize::new(0),
            finish: Notify::new(),
        }
    }

    pub fn begin_request(&self, now: Instant) {
        self.last_request.store(
            (now - self.opened)
                .as_micros()
                .try_into()
                .unwrap_or(u64::MAX),
            Relaxed,
        );
        self.requested.store(true, Relaxed);
    }

    fn last_active(&self) -> Instant {
        self.opened + Duration::from_micros(self.last_request.load(Relaxed))
    }

    fn is_overdue(&self) -> bool {
        let deadline = if self.requested.load(Relaxed) {
            IDLE_DEADLINE
        } else {
            FIRST_REQUEST_DEADLINE
        };
        self.last_active().elapsed() > deadline
    }
}

struct OpenConnection {
    connection: Arc<PeerConnection>,
    /// None until its task has been spawned.
    task: Option<AbortHandle>,
}

pub struct Connections {
    open: Mutex<HashMap<u64, OpenConnection>>,
    next_id: AtomicU64,
    limit: usize,
    gauge: Gauge,
    shed: Counter,
}

/// Takes the connection off the list however its task ends.
struct ListEntry {
    among: Arc<Connections>,
    id: u64,
}

impl Drop for ListEntry {
    fn drop(&mut self) {
        self.among.open.lock().remove(&self.id);
        self.among.gauge.dec();
    }
}

impl Connections {
    /// From now on, those that are overdue are closed.
    pub fn start(tasks: &Tasks, limit: u64, gauge: Gauge, shed: Counter) -> Arc<Self> {
        let connections = Arc::new(Self {
            open: Mutex::default(),
            next_id: AtomicU64::new(0),
            limit: limit.try_into().unwrap_or(usize::MAX),
            gauge,
            shed,
        });
        let shared = connections.clone();
        tasks.spawn(async move {
            loop {
                tokio::time::sleep(Duration::from_secs(1)).await;
                shared.close_overdue();
            }
        });
        connections
    }

    pub fn count(&self) -> usize {
        self.open.lock().len()
    }

    fn close_overdue(&self) {
        let overdue: Vec<u64> = self
            .open
            .lock()
            .iter()
            .filter(|(_, open)| open.connection.is_overdue())
            .map(|(id, _)| *id)
            .collect();
        for id in overdue {
            self.close(id);
        }
    }

    fn close(&self, id: u64) {
        let removed = self.open.lock().remove(&id);
        if let Some(task) = removed.and_then(|open| open.task) {
            task.abort();
            self.shed.inc();
        }
    }

    /// Closes the connection that is least worth keeping.
    pub fn make_room(&self) {
        if let Some(id) = self.least_useful() {
            self.close(id);
        }
    }

    /// The stalest connection, from among those never answered if they are many.
    fn least_useful(&self) -> Option<u64> {
        let all = self.open.lock();
        let is_useful = |open: &OpenConnection| open.connection.useful.load(Relaxed);
        let useless = all.values().filter(|open| !is_useful(open)).count();
        let spare_useful = useless > all.len() / 4;
        let (id, _) = all.iter().min_by_key(|(_, open)| {
            let spared = spare_useful && is_useful(open);
            (spared, open.connection.last_active())
        })?;
        Some(*id)
    }

    pub fn spawn<F: Future<Output = ()> + Send + 'static>(
        self: &Arc<Self>,
        serve: impl FnOnce(Arc<PeerConnection>) -> F,
    ) {
        if self.count() >= self.limit {
            self.make_room();
        }
        let connection = Arc::new(PeerConnection::new());
        let id = self.next_id.fetch_add(1, Relaxed);
        let open = OpenConnection {
            connection: connection.clone(),
            task: None,
        };
        self.open.lock().insert(id, open);
        self.gauge.inc();
        let listed = ListEntry {
            among: self.clone(),
            id,
        };
        let serving = serve(connection);
        let task = tokio::spawn(async move {
            let _listed = listed;
            serving.await;
        });
        if let Some(open) = self.open.lock().get_mut(&id) {
            open.task = Some(task.abort_handle());
        }
    }

    /// Lets requests in flight finish, and returns when every connection has closed.
    pub async fn finish(&self) {
        for open in self.open.lock().values() {
            open.connection.finish.notify_one();
        }
        while !self.open.lock().is_empty() {
            tokio::time::sleep(Duration::from_millis(10)).await;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test(start_paused = true)]
    async fn a_silent_connection_is_closed_sooner_than_an_idle_one() {
        let shed = Counter::default();
        let connections = Connections::start(&Tasks::default(), 8, Gauge::default(), shed.clone());
        for has_asked in [false, true] {
            connections.spawn(|connection| {
                if has_asked {
                    connection.begin_request(Instant::now());
                }
                std::future::pending()
            });
        }
        let start = Instant::now();
        for (seconds, open) in [(9, 2), (12, 1), (119, 1), (122, 0)] {
            tokio::time::sleep_until(start + Duration::from_secs(seconds)).await;
            assert_eq!(connections.count(), open, "after {seconds} s");
        }
        assert_eq!(shed.get(), 2);
    }
}
