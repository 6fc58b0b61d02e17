//! Reading a request body within a bound on memory and time. An ordinary body is held on its own
//! connection's allowance, so it never waits behind large ones, which share two small budgets.

use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use axum::body::Body;
use axum::extract::Request;
use http_body_util::BodyExt;
use hyper::body::Body as _;
use tokio::sync::{Semaphore, SemaphorePermit};
use tokio::time::timeout;

use crate::metrics::Rejection;
use crate::server::connections::PeerConnection;

pub const MAX_BYTES: usize = 8 << 20;
pub const DEADLINE: Duration = Duration::from_secs(10);
const ALLOWANCE: usize = 64 << 10;
const MAX_MEDIUM_BYTES: usize = 1 << 20;
const MEDIUM_BUDGET: usize = 8 << 20;
const LARGE_BUDGET: usize = 16 << 20;
const MAX_WAITING: usize = 64;
const MAX_WAIT: Duration = Duration::from_secs(2);
const DISCARD_DEADLINE: Duration = Duration::from_secs(5);

struct ByteBudget {
    bytes: Semaphore,
    waiting: Semaphore,
}

impl ByteBudget {
    fn new(bytes: usize) -> Self {
        Self {
            bytes: Semaphore::new(bytes),
            waiting: Semaphore::new(MAX_WAITING),
        }
    }

    async fn reserve(&self, bytes: usize) -> Option<SemaphorePermit<'_>> {
        let _place = self.waiting.try_acquire().ok()?;
        timeout(MAX_WAIT, self.bytes.acquire_many(bytes.try_into().ok()?))
            .await
            .ok()?
            .ok()
    }
}

pub struct Budgets {
    medium: ByteBudget,
    large: ByteBudget,
}

/// A body, which counts against its allowance or budget until it is dropped.
pub struct Held<'a> {
    pub bytes: Vec<u8>,
    connection: &'a PeerConnection,
    on_allowance: usize,
    permit: Option<SemaphorePermit<'a>>,
}

impl Held<'_> {
    fn fits_allowance(&mut self, more: usize) -> bool {
        self.on_allowance += more;
        self.connection.buffered.fetch_add(more, Relaxed) + more <= ALLOWANCE
    }

    fn release_allowance(&mut self) {
        self.connection
            .buffered
            .fetch_sub(std::mem::take(&mut self.on_allowance), Relaxed);
    }
}

impl Drop for Held<'_> {
    fn drop(&mut self) {
        self.release_allowance();
    }
}

impl Budgets {
    pub fn new() -> Self {
        Self {
            medium: ByteBudget::new(MEDIUM_BUDGET),
            large: ByteBudget::new(LARGE_BUDGET),
        }
    }

    pub async fn read<'a>(
        &'a self,
        request: Request,
        connection: &'a PeerConnection,
    ) -> Result<Held<'a>, Rejection> {
        let waits_to_send = request.headers().contains_key(hyper::header::EXPECT);
        let mut body = request.into_body();
        let declared = body
            .size_hint()
            .exact()
            .map(|length| usize::try_from(length).unwrap_or(usize::MAX));
        let result = match declared {
            Some(length) if length > MAX_BYTES && waits_to_send => return Err(Rejection::TooLarge),
            Some(length) if length > MAX_BYTES => Err(Rejection::TooLarge),
            _ => timeout(DEADLINE, self.collect(&mut body, declared, connection))
                .await
                .unwrap_or(Err(Rejection::TooSlow)),
        };
        if matches!(result, Err(Rejection::TooLarge | Rejection::Overloaded)) {
            let _ = timeout(DISCARD_DEADLINE, discard(body)).await;
        }
        result
    }

    async fn collect<'a>(
        &'a self,
        body: &mut Body,
        declared: Option<usize>,
        connection: &'a PeerConnection,
    ) -> Result<Held<'a>, Rejection> {
        let mut held = Held {
            bytes: Vec::new(),
            connection,
            on_allowance: 0,
            permit: None,
        };
        while let Some(frame) = body.frame().await {
            let Ok(data) = frame.map_err(|_| Rejection::Malformed)?.into_data() else {
                continue;
            };
            if held.bytes.len() + data.len() > MAX_BYTES {
                return Err(Rejection::TooLarge);
            }
            // A budget is drawn on only once the bytes really come, so a mere claim holds nothing.
            if held.permit.is_none() && !held.fits_allowance(data.len()) {
                let length = declared.unwrap_or(MAX_BYTES);
                let budget = if length <= MAX_MEDIUM_BYTES {
                    &self.medium
                } else {
                    &self.large
                };
                held.permit = Some(budget.reserve(length).await.ok_or(Rejection::Overloaded)?);
                held.release_allowance();
                held.bytes
                    .reserve_exact(length.saturating_sub(held.bytes.len()));
            }
            if held.bytes.capacity() == 0 {
                held.bytes
                    .reserve_exact(declared.unwrap_or(0).min(4 * data.len()));
            }
            held.bytes.extend_from_slice(&data);
            if Some(held.bytes.len()) == declared {
                break;
            }
        }
        Ok(held)
    }
}

/// A client that is still sending when the connection closes sees a reset, and never the reason.
async fn discard(mut body: Body) {
    let mut left = 4 * MAX_BYTES;
    while let Some(Ok(frame)) = body.frame().await {
        let Some(rest) = left.checked_sub(frame.data_ref().map_or(0, |data| data.len())) else {
            return;
        };
        left = rest;
    }
}

#[cfg(test)]
mod tests {
    use std::convert::Infallible;

    use futures::{StreamExt, stream};
    use tokio::time::Instant;

    use super::*;
    use crate::webhook::rejected::Rejected;

    /// It sends `bytes` of no declared length, and then stalls.
    fn stalling(bytes: usize) -> Request {
        let first = stream::iter([Ok::<_, Infallible>(vec![b' '; bytes])]);
        Request::new(Body::from_stream(first.chain(stream::pending())))
    }

    #[tokio::test(start_paused = true)]
    async fn a_stalled_body_is_given_up_and_a_large_one_waits_only_briefly() {
        let (budgets, connection) = (Budgets::new(), PeerConnection::new());
        let start = Instant::now();
        let read = async |bytes| {
            let result = budgets.read(stalling(bytes), &connection).await;
            (result.err(), start.elapsed().as_secs())
        };
        let large = ALLOWANCE + 1;
        let results = tokio::join!(biased; read(large), read(large), read(1), read(large));
        let too_slow = (Some(Rejection::TooSlow), 10);
        // The last waits 2 s for the budget, and is then read for 5 s more, so that it sees the answer.
        assert_eq!(
            results,
            (
                too_slow,
                too_slow,
                too_slow,
                (Some(Rejection::Overloaded), 7)
            )
        );
        assert_eq!(Rejected::from(Rejection::TooSlow).status(), 408);
        assert_eq!(connection.buffered.load(Relaxed), 0);
    }
}
