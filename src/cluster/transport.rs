//! What every request goes through, a watch's too: a deadline, retries, and for a write the gate.

use std::sync::{Arc, OnceLock};
use std::time::Duration;

use futures::future::BoxFuture;
use hyper::header::RETRY_AFTER;
use hyper::header::{HeaderValue, WARNING};
use hyper::{Method, Request, Response, StatusCode};
use kube::client::Body;
use tower::{BoxError, Service, ServiceExt};
use tower_http::timeout::TimeoutBody;

/// The API server ends a watch after so long, and it is then begun again.
pub(super) const WATCH_SECONDS: u32 = 60;
/// A watch that outlasts its end in silence has lost its connection.
const LONGEST_SILENCE: Duration = Duration::from_secs(WATCH_SECONDS as u64 + 4);
/// For the head of the answer to each try.
const DEADLINE: Duration = Duration::from_secs(40);
/// A long list has many pages, and fails if one does.
const READ_RETRIES: u32 = 3;
const READ_RETRY_PAUSE: Duration = Duration::from_millis(50);
/// After a 429 that doesn't say how long to wait.
const THROTTLED_PAUSE: Duration = Duration::from_secs(1);
const LONGEST_THROTTLING: Duration = Duration::from_secs(120);

/// Says whether a write may be sent now. Without one, any may.
pub(super) type WriteGate = Arc<OnceLock<Box<dyn Fn() -> BoxFuture<'static, bool> + Send + Sync>>>;

/// On a request, it gathers the warnings of the answer.
#[derive(Clone, Default)]
pub(super) struct Warnings(pub Arc<parking_lot::Mutex<Vec<String>>>);

#[derive(Debug, thiserror::Error)]
#[error("the write was held back")]
pub(super) struct WriteHeldBack;

fn retry_after<B>(response: &Response<B>) -> Duration {
    let header = response.headers().get(RETRY_AFTER);
    let seconds = header.and_then(|value| value.to_str().ok()?.parse().ok());
    seconds
        .map_or(THROTTLED_PAUSE, Duration::from_secs)
        .max(THROTTLED_PAUSE)
}

pub(super) async fn send<S, B>(
    service: S,
    request: Request<Body>,
    gate: WriteGate,
) -> Result<Response<TimeoutBody<B>>, BoxError>
where
    S: Service<Request<Body>, Response = Response<B>, Error = BoxError> + Clone,
{
    let warnings = request.extensions().get::<Warnings>().cloned();
    let response = send_until_answered(service, request, gate).await?;
    if let Some(Warnings(texts)) = warnings {
        // As `299 - "text"`, with the quoting of JSON.
        let text = |value: &HeaderValue| {
            serde_json::from_slice(value.as_bytes().strip_prefix(b"299 - ")?).ok()
        };
        texts
            .lock()
            .extend(response.headers().get_all(WARNING).iter().filter_map(text));
    }
    Ok(response.map(|body| TimeoutBody::new(LONGEST_SILENCE, body)))
}

async fn send_until_answered<S, B>(
    service: S,
    request: Request<Body>,
    gate: WriteGate,
) -> Result<Response<B>, BoxError>
where
    S: Service<Request<Body>, Response = Response<B>, Error = BoxError> + Clone,
{
    let (head, body) = request.into_parts();
    let body = body.collect_bytes().await?;
    let is_read = head.method == Method::GET;
    let is_gated = !is_read && !head.uri.path().starts_with("/apis/coordination.k8s.io/");
    let is_eviction = !is_read && head.uri.path().ends_with("/eviction");
    let mut query = head.uri.query().unwrap_or_default().split('&');
    let is_watch = query.any(|pair| pair == "watch=true");
    // An eviction rests on a fresh look, and a watch that waits its turn is stale meanwhile.
    let may_wait = !is_eviction && !is_watch;
    let (mut retries, mut throttled) = (0, Duration::ZERO);
    loop {
        if is_gated
            && let Some(is_open) = gate.get()
            && !is_open().await
        {
            return Err(WriteHeldBack.into());
        }
        let request = Request::from_parts(head.clone(), Body::from(body.clone()));
        let response = tokio::time::timeout(DEADLINE, service.clone().oneshot(request)).await??;
        let pause = if response.status() == StatusCode::TOO_MANY_REQUESTS {
            let pause = retry_after(&response);
            throttled = throttled.saturating_add(pause);
            if !may_wait || throttled > LONGEST_THROTTLING {
                return Ok(response);
            }
            pause
        } else if is_read && response.status().is_server_error() && retries < READ_RETRIES {
            retries += 1;
            READ_RETRY_PAUSE * retries
        } else {
            return Ok(response);
        };
        drop(response);
        tokio::time::sleep(pause).await;
    }
}

#[cfg(test)]
mod tests {
    use std::convert::Infallible;

    use bytes::Bytes;
    use http_body_util::{BodyExt, StreamBody};
    use hyper::body::Frame;
    use tokio::time::Instant;

    use super::*;

    /// To a server that answers with `code`, and then says nothing.
    async fn ask(method: &str, uri: &str, code: u16) -> Response<impl hyper::body::Body> {
        let server = tower::service_fn(|_| async {
            let silence = futures::stream::pending::<Result<Frame<Bytes>, Infallible>>();
            Ok(Response::builder()
                .status(code)
                .body(StreamBody::new(silence))?)
        });
        let request = Request::builder().method(method).uri(uri);
        let request = request.body(Body::empty()).unwrap();
        send(server, request, WriteGate::default()).await.unwrap()
    }

    #[tokio::test(start_paused = true)]
    async fn a_throttled_watch_or_eviction_is_an_error_at_once() {
        for (method, uri, seconds) in [
            ("GET", "/api/v1/pods?&watch=true&timeoutSeconds=60", 0),
            ("POST", "/api/v1/namespaces/a/pods/b/eviction", 0),
            ("GET", "/api/v1/pods?limit=500", 120),
        ] {
            let started = Instant::now();
            assert_eq!(ask(method, uri, 429).await.status(), 429);
            assert_eq!(started.elapsed().as_secs(), seconds, "{uri}");
        }
    }

    #[tokio::test(start_paused = true)]
    async fn a_silent_watch_fails_soon_after_its_end() {
        let started = Instant::now();
        let watch = ask("GET", "/api/v1/pods?&watch=true", 200).await;
        assert!(watch.into_body().collect().await.is_err());
        assert!((61..65).contains(&started.elapsed().as_secs()));
    }
}
