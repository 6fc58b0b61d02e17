//! The admission routes. What Berth can't decide gets an HTTP error, never a guess, so that the
//! cluster's failure policy rules.

use std::sync::Arc;

use axum::Router;
use axum::extract::{Request, State};
use axum::http::{HeaderValue, StatusCode, header};
use axum::response::{IntoResponse, Response};
use axum::routing::post;

use super::body::{self, Budgets};
use super::listener::Arrival;
use crate::domain::admission::{self, Malformed, Operation, PodReview, Review, Verdict};
use crate::domain::decide::Context;
use crate::domain::model::ClusterDefault;
use crate::domain::model::Labels;
use crate::domain::wording::{clipped, printable};
use crate::metrics::{Call, Rejection};
use crate::reconcile::Namespaces;
use crate::reconcile::live::Live;

struct Webhook {
    live: Arc<Live>,
    /// None when the policy comes from files.
    namespaces: Option<Arc<Namespaces>>,
    cluster_default: ClusterDefault,
    budgets: Budgets,
}

#[derive(Clone, Copy)]
enum Route {
    Pods,
    Nodes,
}

struct Rejected(Rejection, String);

impl From<Malformed> for Rejected {
    fn from(error: Malformed) -> Self {
        Self(Rejection::Malformed, error.to_string())
    }
}

impl From<Rejection> for Rejected {
    fn from(rejection: Rejection) -> Self {
        let reason = match rejection {
            Rejection::Malformed => "the body ended early".into(),
            Rejection::TooLarge => format!("the body is over {} MiB", body::MAX_BYTES >> 20),
            Rejection::TooSlow => format!("the body took over {:?} to arrive", body::DEADLINE),
            Rejection::Overloaded => "too many large bodies are in flight".into(),
            Rejection::NotReady => "the policies have not loaded yet".into(),
            Rejection::NamespaceUnknown => "the labels of the pod's namespace can't be read".into(),
        };
        Self(rejection, reason)
    }
}

pub fn router(
    live: Arc<Live>,
    namespaces: Option<Arc<Namespaces>>,
    cluster_default: ClusterDefault,
) -> Router {
    let handler = |route| {
        post(
            move |State(webhook): State<Arc<Webhook>>, request: Request| {
                webhook.handle(route, request)
            },
        )
    };
    Router::new()
        .route("/mutate/pods", handler(Route::Pods))
        .route("/mutate/nodes", handler(Route::Nodes))
        .fallback(async || {
            (
                StatusCode::NOT_FOUND,
                "this port serves POST /mutate/pods and /mutate/nodes\n",
            )
        })
        .with_state(Arc::new(Webhook {
            live,
            namespaces,
            cluster_default,
            budgets: Budgets::new(),
        }))
}

impl Webhook {
    async fn handle(self: Arc<Self>, route: Route, request: Request) -> Response {
        match self.answer(route, request).await {
            Ok(body) => {
                let mut response = Response::new(body.into());
                response.headers_mut().insert(
                    header::CONTENT_TYPE,
                    HeaderValue::from_static("application/json"),
                );
                response
            }
            Err(Rejected(rejection, reason)) => {
                let (count, reason) = (self.live.metrics.rejected(rejection), printable(&reason));
                // Ever more rarely, so that a flood can't fill the log.
                if count.is_power_of_two() {
                    tracing::warn!(count, "rejected a request: {reason}");
                }
                let status = match rejection {
                    Rejection::Malformed => StatusCode::BAD_REQUEST,
                    Rejection::TooLarge => StatusCode::PAYLOAD_TOO_LARGE,
                    Rejection::TooSlow => StatusCode::REQUEST_TIMEOUT,
                    _ => StatusCode::SERVICE_UNAVAILABLE,
                };
                (status, format!("{reason}\n")).into_response()
            }
        }
    }

    async fn answer(&self, route: Route, mut request: Request) -> Result<String, Rejected> {
        let arrival: Arrival = request
            .extensions_mut()
            .remove()
            .ok_or(Rejection::NotReady)?;
        let body = self.budgets.read(request, &arrival.connection).await?;
        let mut scratch = String::new();
        let (uid, call, verdict) = match route {
            Route::Pods => {
                let review = PodReview::parse(&body.bytes, &mut scratch, "Pod")?;
                let call =
                    [Call::PodCreate, Call::PodUpdate, Call::Other][review.operation as usize];
                let verdict = self.judge_pod(&review).await?;
                log(&review, &verdict);
                (review.uid, call, verdict)
            }
            Route::Nodes => {
                let review = Review::parse(&body.bytes, &mut scratch, "Node")?;
                let call = if review.operation == Operation::Create {
                    Call::NodeCreate
                } else {
                    Call::Other
                };
                let verdict = admission::judge_node(
                    &review,
                    self.live
                        .policies
                        .load()
                        .as_ref()
                        .ok_or(Rejection::NotReady)?,
                );
                (review.uid, call, verdict)
            }
        };
        let answer = verdict.encode(&uid);
        self.live
            .metrics
            .answered(call, &verdict, arrival.at.elapsed());
        Ok(answer)
    }

    async fn judge_pod(&self, review: &PodReview<'_>) -> Result<Verdict, Rejected> {
        if review.operation != Operation::Create {
            return Ok(admission::judge_update(review));
        }
        let set = self.live.policies.load_full().ok_or(Rejection::NotReady)?;
        let namespace = admission::namespace_of(review)?;
        let labels = match self
            .namespaces
            .as_ref()
            .filter(|_| set.needs_namespace_labels())
        {
            None => None,
            Some(namespaces) => Some(match namespaces.cached(namespace) {
                Some(labels) => labels,
                // Boxed, so that the rare path doesn't make every request's future large.
                None => Box::pin(namespaces.read(namespace))
                    .await
                    .map_err(|cause| {
                        let Rejected(rejection, reason) = Rejection::NamespaceUnknown.into();
                        Rejected(
                            rejection,
                            format!("{reason}: {}", clipped(&cause.to_string(), 300)),
                        )
                    })?,
            }),
        };
        let covering = set.covering(namespace, labels.as_deref().unwrap_or(&Labels::default()));
        let context = Context {
            set: &set,
            covering: &covering,
            cluster_default: self.cluster_default,
            running: false,
        };
        Ok(admission::judge_create(review, context))
    }
}

/// Names only. A pod's body holds secrets in its environment.
fn log(review: &PodReview<'_>, verdict: &Verdict) {
    let pod = || {
        let metadata = review.object.as_ref().and_then(|pod| pod.metadata.as_ref());
        let name = metadata.map_or("", |m| {
            if m.name.is_empty() {
                &m.generate_name
            } else {
                &m.name
            }
        });
        format!("{}/{}", clipped(&review.namespace, 63), clipped(name, 253))
    };
    match &verdict.refusal {
        Some(reason) => tracing::info!(pod = pod(), reason, "refused"),
        None => {
            tracing::debug!(pod = pod(), operation = ?review.operation, outcome = ?verdict.outcome(), notes = ?verdict.notes, "admitted")
        }
    }
}
