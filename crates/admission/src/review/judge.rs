//! What Berth answers to each kind of review.

use super::{Malformed, Operation, Review, Verdict};
use crate::decide::{self, DecisionContext, Restoration};
use crate::enroll::{self, EnrollmentTime};
use crate::model::node::NodeView;
use crate::model::{Node, Pod, syntax};
use crate::policy::PolicySet;

pub type PodReview<'a> = Review<'a, Pod<'a>>;

pub fn namespace_of<'r>(review: &'r PodReview<'_>) -> Result<&'r str, Malformed> {
    let mut namespace: &str = &review.namespace;
    if namespace.is_empty()
        && let Some(metadata) = review.object.as_ref().and_then(|pod| pod.metadata.as_ref())
    {
        namespace = &metadata.namespace;
    }
    if syntax::namespace_name(namespace).is_err() {
        return Err(Malformed::Envelope(
            "request.namespace is not the name of a namespace".into(),
        ));
    }
    Ok(namespace)
}

pub fn judge_create(review: &PodReview<'_>, context: DecisionContext<'_>) -> Verdict {
    let Some(pod) = review.object.as_ref().and_then(Pod::whole) else {
        return Verdict::default();
    };
    let decision = decide::decide(pod, context);
    let refusal = decision.refusal();
    let patch = if refusal.is_none() {
        decision.patch()
    } else {
        Default::default()
    };
    Verdict {
        patch,
        refusal,
        notes: decision.notes,
    }
}

/// Anything but the update of a whole pod is allowed unchanged.
pub fn judge_update(review: &PodReview<'_>) -> Verdict {
    if review.operation == Operation::Update
        && let Some(old) = review.old_object.as_ref().and_then(Pod::whole)
        && let Some(new) = review.object.as_ref().and_then(Pod::whole)
    {
        let Restoration { patch, notes } = decide::restore(old, new);
        return Verdict {
            patch,
            notes,
            refusal: None,
        };
    }
    Verdict::default()
}

pub fn judge_node(review: &Review<'_, NodeView<'_>>, set: &PolicySet) -> Verdict {
    match &review.object {
        // During a kubelet's update, a changed taint would make NodeRestriction refuse the update.
        Some(view) if review.operation == Operation::Create => {
            let patch =
                enroll::plan(&Node::from(view), set, EnrollmentTime::Registration).patch(view);
            Verdict {
                patch,
                ..Verdict::default()
            }
        }
        _ => Verdict::default(),
    }
}
