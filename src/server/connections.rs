//! The open connections of one listener. At the limit a newcomer displaces the least useful one,
//! so idle or trickling clients can't lock the API server out. Only opening and closing take the lock.

use std::collections::HashMap;
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::gauge::Gauge;
use tokio::sync::Notify;
use tokio::task::AbortHandle;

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
        self.last_active().elapsed()
            > if self.requested.load(Relaxed) {
                IDLE_DEADLINE
            } else {
                FIRST_REQUEST_DEADLINE
            }
    }
}

type Open = HashMap<u64, (Arc<PeerConnection>, Option<AbortHandle>)>;

pub struct Connections {
    open: Mutex<Open>,
    next_id: AtomicU64,
    limit: usize,
    gauge: Gauge,
    shed: Counter,
}

/// Takes the connection off the list however its task ends.
struct Listed(Arc<Connections>, u64);

impl Drop for Listed {
    fn drop(&mut self) {
        self.0.lock().remove(&self.1);
        self.0.gauge.dec();
    }
}

impl Connections {
    pub fn start(limit: u64, gauge: Gauge, shed: Counter) -> Arc<Self> {
        let limit = limit.try_into().unwrap_or(usize::MAX);
        let connections = Arc::new(Self {
            open: Mutex::default(),
            next_id: AtomicU64::new(0),
            limit,
            gauge,
            shed,
        });
        let shared = connections.clone();
        tokio::spawn(async move {
            loop {
                tokio::time::sleep(Duration::from_secs(1)).await;
                let overdue: Vec<u64> = shared
                    .lock()
                    .iter()
                    .filter(|(_, (c, _))| c.is_overdue())
                    .map(|(id, _)| *id)
                    .collect();
                overdue.into_iter().for_each(|id| shared.close(id));
            }
        });
        connections
    }

    fn lock(&self) -> MutexGuard<'_, Open> {
        self.open.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn count(&self) -> usize {
        self.lock().len()
    }

    fn close(&self, id: u64) {
        let removed = self.lock().remove(&id);
        if let Some((_, Some(task))) = removed {
            task.abort();
            self.shed.inc();
        }
    }

    /// Closes the stalest connection, from among those never answered if they are many.
    pub fn make_room(&self) {
        let victim = {
            let open = self.lock();
            let useless = open
                .values()
                .filter(|(connection, _)| !connection.useful.load(Relaxed))
                .count();
            let spare_useful = useless > open.len() / 4;
            let rank = |connection: &PeerConnection| {
                (
                    spare_useful && connection.useful.load(Relaxed),
                    connection.last_active(),
                )
            };
            open.iter()
                .min_by_key(|(_, (connection, _))| rank(connection))
                .map(|(id, _)| *id)
        };
        victim.into_iter().for_each(|id| self.close(id));
    }

    pub fn spawn<F: Future<Output = ()> + Send + 'static>(
        self: &Arc<Self>,
        serve: impl FnOnce(Arc<PeerConnection>) -> F,
    ) {
        if self.count() >= self.limit {
            self.make_room();
        }
        let connection = Arc::new(PeerConnection {
            opened: Instant::now(),
            last_request: AtomicU64::new(0),
            requested: AtomicBool::new(false),
            useful: AtomicBool::new(false),
            buffered: AtomicUsize::new(0),
            finish: Notify::new(),
        });
        let id = self.next_id.fetch_add(1, Relaxed);
        self.lock().insert(id, (connection.clone(), None));
        self.gauge.inc();
        let (listed, serving) = (Listed(self.clone(), id), serve(connection));
        let task = tokio::spawn(async move {
            let _listed = listed;
            serving.await;
        });
        if let Some((_, handle)) = self.lock().get_mut(&id) {
            *handle = Some(task.abort_handle());
        }
    }

    /// Lets requests in flight finish, and returns when every connection has closed.
    pub async fn finish(&self) {
        self.lock()
            .values()
            .for_each(|(connection, _)| connection.finish.notify_one());
        while !self.lock().is_empty() {
            tokio::time::sleep(Duration::from_millis(10)).await;
        }
    }
}
