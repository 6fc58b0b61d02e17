//! The steps of a decision, in their order.

use super::applied_record::PlacementRecord;
use super::audit::audit;
use super::exemption::exemption;
use super::node_facts::NodeFacts;
use super::{AppliedRecord, Decision, Reason, failover, reserved, skip, spread};
use crate::model::labels::NamedLabels;
use crate::model::pod::PodRef;
use crate::model::{ClusterDefault, Failure};
use crate::policy::WantedSurge;
use crate::policy::{Mode, OnConflict, Policy, PolicySet, Resolution, Subject};

/// The API server drops warnings beyond a few thousand characters anyway.
const MAX_AUDITS: usize = 8;

/// All that a decision needs besides the pod.
#[derive(Clone, Copy)]
pub struct DecisionContext<'a> {
    pub set: &'a PolicySet,
    /// The policies that cover the pod's namespace, in the order of search.
    pub covering: &'a [&'a Policy],
    pub namespace: NamedLabels<'a>,
    pub cluster_default: ClusterDefault,
    /// Whether the pod already exists, so that its `nodeName` may be the scheduler's.
    pub running: bool,
    pub nodes: &'a NodeFacts,
}

pub fn decide<'a>(pod: PodRef<'a>, context: DecisionContext<'a>) -> Decision<'a> {
    if let Some(note) = exemption(pod) {
        let mut decision = Decision::unchanged(pod);
        decision.notes.push(note);
        return decision;
    }
    let subject = Subject::new(pod);
    let resolve = |audited: Option<&Policy>| {
        let counts = |policy: &&Policy| {
            policy.spec.mode == Mode::Enforce || audited.is_some_and(|a| a.name == policy.name)
        };
        Resolution::find(context.covering.iter().copied().filter(counts), &subject)
    };
    let applied = AppliedRecord::of(pod);
    let mut decision = carry_out(pod, applied.as_ref(), resolve(None), context);
    let mut audits = Vec::new();
    for policy in context.covering {
        if policy.spec.mode != Mode::Audit {
            continue;
        }
        let resolution = resolve(Some(policy));
        if resolution == decision.resolution {
            continue;
        }
        let enforced = carry_out(pod, applied.as_ref(), resolution, context);
        audits.extend(audit(policy, &decision, &enforced));
        if audits.len() == MAX_AUDITS {
            break;
        }
    }
    decision.notes.extend(audits);
    decision
}

fn carry_out<'a>(
    pod: PodRef<'a>,
    applied: Option<&AppliedRecord>,
    resolution: Resolution<'a>,
    context: DecisionContext<'a>,
) -> Decision<'a> {
    let mut decision = Decision::unchanged(pod);
    decision.resolution = resolution;
    decision.keeps_applied_record = applied.is_some();
    decision.bound = !pod.spec.node_name.is_empty()
        && (!context.running || pod.metadata.client_sent_node_name());
    if let Some(applied) = applied {
        let mut records = applied.placement.iter();
        decision.runs_with_selector = context.running && records.any(PlacementRecord::narrows);
        decision.draft.take_back(applied);
        if let Some(record) = &applied.spread {
            spread::take_back(&mut decision, record, context.running);
        }
    }
    let Resolution {
        waits,
        placement,
        spread,
        replace_after,
        hold_eviction,
    } = resolution;
    let skips = skip::read(&mut decision);
    decision.skips_spread = skips.spread;
    for failure in Failure::BOTH {
        let Some(wanted) = *waits.get(failure) else {
            continue;
        };
        let skipped = skips.failover
            && skip::honour(&mut decision, "failover", wanted.origin, wanted.on_conflict);
        decision.skips_failover |= skipped;
        if !skipped && !skip::honour_daemon(&mut decision, wanted.on_conflict) {
            failover::apply(&mut decision, failure, wanted, context.cluster_default);
        }
    }
    if let Some(wanted) = placement {
        let skipped = skips.placement
            && skip::honour(
                &mut decision,
                "placement",
                wanted.origin,
                wanted.on_conflict,
            );
        if !skipped && !skip::honour_daemon(&mut decision, wanted.on_conflict) {
            reserved::place(&mut decision, wanted, context.set, context.namespace);
        }
    }
    // The constraints of a pod that exists can't be changed.
    if let Some(wanted) = spread
        && !context.running
    {
        if skips.spread {
            skip::honour(&mut decision, "spread", wanted.origin, OnConflict::Keep);
        } else {
            spread::apply(&mut decision, wanted, context.nodes);
        }
    }
    decision.replace_after = surge_seconds(&mut decision, replace_after, skips.surge);
    decision.hold_eviction = surge_seconds(&mut decision, hold_eviction, skips.surge);
    if decision.is_refused() {
        decision.abandon(applied);
    } else if !decision.has_space_for_record() {
        let message = "the pod's annotations leave no space for berth.dev/applied, so Berth's changes will count as the pod's own spec";
        decision.note(Reason::NoRoomForStamp, message);
    }
    decision
}

/// Only a Deployment's pods can surge.
fn surge_seconds(
    decision: &mut Decision<'_>,
    wanted: Option<WantedSurge<'_>>,
    is_skipped: bool,
) -> Option<i64> {
    let (wanted, metadata) = (wanted?, decision.draft.pod.metadata);
    let seconds = wanted.seconds.seconds()?;
    let can_surge = metadata.deployment().is_some() || metadata.is_owned_by_deployment();
    if can_surge && is_skipped {
        skip::honour(decision, "surge", wanted.origin, OnConflict::Keep);
    }
    (can_surge && !is_skipped).then_some(seconds)
}
