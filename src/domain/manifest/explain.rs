//! One workload's pod, put through the webhook's own decision.

use serde::Serialize;
use serde_json::Value;

use super::{Manifests, Workload, imitate};
use crate::domain::decide::{self, Context, Decision, Note, Reason, Scheduling};
use crate::domain::model::{PerFailure, Pod, Wait};
use crate::domain::policy::{Origin, Strength};

#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Explanation {
    pub kind: &'static str,
    pub namespace: String,
    pub name: String,
    pub not_ready: Setting<Waits>,
    pub unreachable: Setting<Waits>,
    pub placement: Setting<Placed>,
    pub changed: bool,
    pub notes: Vec<Note>,
    /// Why the pod would be refused.
    pub refused: Option<String>,
    pub pod: Value,
}

/// A result, and the place that was found for it.
#[derive(Debug, Serialize)]
pub struct Setting<T> {
    #[serde(flatten)]
    pub result: T,
    pub policy: Option<String>,
    pub component: Option<String>,
}

impl<T> Setting<T> {
    fn new(result: T, origin: Option<Origin<'_>>) -> Self {
        let component = origin.and_then(|origin| origin.component).map(String::from);
        Self {
            result,
            policy: origin.map(|origin| origin.policy.into()),
            component,
        }
    }
}

#[derive(Debug, Serialize)]
pub struct Waits {
    pub before: Wait,
    pub after: Wait,
}

#[derive(Debug, Serialize)]
pub struct Placed {
    pub pool: Option<String>,
    /// None where placement was not carried out.
    pub strength: Option<Strength>,
    pub changes: Vec<String>,
}

pub fn explain(
    workload: &Workload,
    manifests: &Manifests,
    context: Context<'_>,
    in_scope: bool,
) -> Result<Explanation, String> {
    let invalid = |error: String| {
        format!(
            "{}: {} {}: {error}",
            workload.origin, workload.kind, workload.name
        )
    };
    let mut pod = if context.running {
        workload.pod.clone()
    } else {
        imitate::before_webhooks(
            workload,
            &manifests.runtime_classes,
            context.cluster_default,
        )
        .map_err(invalid)?
    };
    let text = pod.to_string();
    let view: Pod<'_> = serde_json::from_str(&text).map_err(|error| {
        // The position is in the imitated pod, which the user never sees.
        invalid(
            error
                .to_string()
                .split(" at line ")
                .next()
                .unwrap_or_default()
                .into(),
        )
    })?;
    let view = view
        .whole()
        .ok_or_else(|| invalid("the pod has no spec".into()))?;
    let mut decision = if in_scope {
        decide::decide(view, context)
    } else {
        Decision::unchanged(view)
    };
    if !in_scope {
        decision
            .notes
            .push(Reason::OutOfScope.note("the namespace is outside the webhook's scope"));
    } else if decision.notes.is_empty() && decision.resolution == Default::default() {
        let why = if context.covering.is_empty() {
            "no policy covers the namespace"
        } else {
            "no enforced policy sets anything for this pod"
        };
        decision.notes.push(Reason::NoPolicy.note(why));
    }
    let refused = decision.refusal();
    let before = Scheduling::of(view.spec);
    let after = if refused.is_none() {
        decision.draft.scheduling()
    } else {
        before.clone()
    };
    let patch = if refused.is_none() {
        decision.patch()
    } else {
        Default::default()
    };
    patch
        .apply_to(&mut pod)
        .map_err(|error| invalid(error.to_string()))?;
    if let Some(metadata) = pod["metadata"].as_object_mut() {
        metadata.shift_remove("managedFields");
    }
    let PerFailure {
        not_ready,
        unreachable,
    } = PerFailure::from_fn(|failure| {
        let waits = Waits {
            before: *before.waits().get(failure),
            after: *after.waits().get(failure),
        };
        Setting::new(
            waits,
            decision
                .resolution
                .waits
                .get(failure)
                .map(|wanted| wanted.origin),
        )
    });
    let wanted = decision.resolution.placement;
    let placed = Placed {
        pool: decision
            .pool()
            .filter(|_| refused.is_none())
            .map(String::from),
        strength: wanted
            .filter(|_| decision.placed && refused.is_none())
            .map(|wanted| wanted.strength),
        changes: before.placement_changes_to(&after),
    };
    Ok(Explanation {
        kind: workload.kind,
        namespace: workload.namespace.clone(),
        name: workload.name.clone(),
        not_ready,
        unreachable,
        placement: Setting::new(placed, wanted.map(|wanted| wanted.origin)),
        changed: !before.changes_to(&after).is_empty(),
        notes: decision.notes.clone(),
        refused,
        pod,
    })
}
