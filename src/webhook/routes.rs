//! The admission routes. What Berth can't decide gets an HTTP error, never a guess, so that the
//! cluster's failure policy rules.

use std::sync::Arc;

use axum::Router;
use axum::extract::{Request, State};
use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Response};
use axum::routing::post;
use berth_admission::decide::DecisionContext;
use berth_admission::model::labels::NamedLabels;
use berth_admission::model::{ClusterDefault, Labels};
use berth_admission::review::{self as admission, Operation, PodReview, Review, Verdict};
use berth_admission::wording::clipped;
use tracing::{Instrument, Span};

use super::body::Budgets;
use super::rejected::Rejected;
use super::replica::Namespaces;
use super::serving_state::ServingState;
use crate::metrics::{Call, Rejection};
use crate::server::listener::Arrival;

struct Webhook {
    live: Arc<ServingState>,
    /// None when the policy comes from files.
    namespaces: Option<Arc<Namespaces>>,
    cluster_default: ClusterDefault,
    budgets: Budgets,
}

#[derive(Clone, Copy, Debug)]
enum Route {
    Pods,
    Nodes,
}

pub fn router(
    live: Arc<ServingState>,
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
            Ok(body) => ([(header::CONTENT_TYPE, "application/json")], body).into_response(),
            Err(rejected) => rejected.respond(&self.live.metrics),
        }
    }

    async fn answer(&self, route: Route, mut request: Request) -> Result<Vec<u8>, Rejected> {
        let arrival: Arrival = request
            .extensions_mut()
            .remove()
            .ok_or(Rejection::NotReady)?;
        let body = self.budgets.read(request, &arrival.connection).await?;
        match route {
            Route::Pods => {
                let review = PodReview::parse(&body.bytes, "Pod")?;
                let call = match review.operation {
                    Operation::Create => Call::PodCreate,
                    Operation::Update => Call::PodUpdate,
                    Operation::Other => Call::Other,
                };
                let span = span(route, &review.uid);
                let verdict = self.judge_pod(&review).instrument(span.clone()).await?;
                span.in_scope(|| log(&review, &verdict));
                Ok(self.reply(&review.uid, call, &verdict, &arrival))
            }
            Route::Nodes => {
                let review = Review::parse(&body.bytes, "Node")?;
                let call = match review.operation {
                    Operation::Create => Call::NodeCreate,
                    Operation::Update | Operation::Other => Call::Other,
                };
                let policies = self.live.policies.load();
                let set = policies.as_ref().ok_or(Rejection::NotReady)?;
                let _inside = span(route, &review.uid).entered();
                let verdict = admission::judge_node(&review, set);
                tracing::debug!(outcome = ?verdict.outcome(), "admitted");
                Ok(self.reply(&review.uid, call, &verdict, &arrival))
            }
        }
    }

    fn reply(&self, uid: &str, call: Call, verdict: &Verdict, arrival: &Arrival) -> Vec<u8> {
        let body = verdict.encode(uid);
        let took = arrival.at.elapsed();
        self.live.metrics.answered(call, verdict, took);
        body
    }

    async fn judge_pod(&self, review: &PodReview<'_>) -> Result<Verdict, Rejected> {
        if review.operation != Operation::Create {
            return Ok(admission::judge_update(review));
        }
        let set = self.live.policies.load_full().ok_or(Rejection::NotReady)?;
        let namespace = admission::namespace_of(review)?;
        let labels = match &self.namespaces {
            Some(namespaces) if set.needs_namespace_labels() => {
                Some(labels_of(namespaces, namespace).await?)
            }
            _ => None,
        };
        let namespace = NamedLabels::new(namespace, labels.as_deref());
        let covering = set.covering(namespace.name, namespace.labels);
        let nodes = self.live.nodes.load();
        let context = DecisionContext {
            nodes: &nodes,
            set: &set,
            covering: &covering,
            namespace,
            cluster_default: self.cluster_default,
            running: false,
        };
        Ok(admission::judge_create(review, context))
    }
}

/// At the debug level, so that by default a request pays nothing for it.
fn span(route: Route, uid: &str) -> Span {
    tracing::debug_span!("review", ?route, uid)
}

async fn labels_of(namespaces: &Namespaces, name: &str) -> Result<Arc<Labels>, Rejected> {
    if let Some(labels) = namespaces.cached(name) {
        return Ok(labels);
    }
    namespaces
        .read(name)
        .await
        .map_err(Rejected::namespace_unknown)
}

/// Only names and Berth's own patch, whose annotation names the policies. A pod's body holds secrets in its environment.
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
            tracing::debug!(pod = pod(), operation = ?review.operation, outcome = ?verdict.outcome(), notes = ?verdict.notes, patch = %verdict.patch.0, "admitted")
        }
    }
}
