//! The route for reviews of evictions.

use std::sync::Arc;

use axum::Router;
use axum::extract::{Request, State};
use axum::response::{IntoResponse, Response};
use axum::routing::post;
use berth_admission::review::{EvictionAnswer, EvictionRequest};
use hyper::{StatusCode, header};

use super::holder::Holder;
use crate::metrics::{Metrics, Rejection};
use crate::server::listener::Arrival;
use crate::webhook::body::Budgets;
use crate::webhook::rejected::Rejected;

struct Evictions {
    holder: Holder,
    budgets: Budgets,
    metrics: Arc<Metrics>,
}

pub(super) fn router(holder: Holder, metrics: Arc<Metrics>) -> Router {
    Router::new()
        .route("/mutate/evictions", post(handle))
        .fallback((
            StatusCode::NOT_FOUND,
            "this port serves POST /mutate/evictions\n",
        ))
        .with_state(Arc::new(Evictions {
            holder,
            budgets: Budgets::new(),
            metrics,
        }))
}

async fn handle(State(evictions): State<Arc<Evictions>>, request: Request) -> Response {
    let answered = evictions.answer(request).await;
    evictions
        .holder
        .inputs
        .context
        .metrics
        .reviewed_eviction(match &answered {
            Ok((_, EvictionAnswer::Pass)) => "passed",
            Ok((_, EvictionAnswer::Warn(_))) => "warned",
            Ok((_, EvictionAnswer::Hold(_))) => "held",
            Err(_) => "rejected",
        });
    match answered {
        Ok((uid, answer)) => (
            [(header::CONTENT_TYPE, "application/json")],
            answer.encode(&uid),
        )
            .into_response(),
        Err(rejected) => rejected.respond(&evictions.metrics),
    }
}

impl Evictions {
    async fn answer(&self, mut request: Request) -> Result<(String, EvictionAnswer), Rejected> {
        let arrival: Arrival = request
            .extensions_mut()
            .remove()
            .ok_or(Rejection::NotReady)?;
        let (uid, eviction) =
            EvictionRequest::parse(&self.budgets.read(request, &arrival.connection).await?.bytes)?;
        let Some(eviction) = eviction else {
            return Ok((uid, EvictionAnswer::Pass));
        };
        let rules = self
            .holder
            .inputs
            .rules
            .load_full()
            .ok_or(Rejection::NotReady)?;
        Ok((uid, self.holder.answer(&eviction, &rules).await))
    }
}
