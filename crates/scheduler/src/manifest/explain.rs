//! One workload's pod, put through the webhook's own decision.

use anyhow::{Context, anyhow};
use berth_admission::decide::Rules;
use berth_admission::decide::{
    self, AppliedRecord, Decision, DecisionContext, Note, Reason, SchedulingFields,
};
use berth_admission::model::pod::PodRef;
use berth_admission::model::{Failure, Pod, Wait};
use berth_admission::policy::WantedSurge;
use berth_admission::policy::{Origin, Resolution, Strength};
use berth_admission::reserve::{Reservations, Sender, UseGrants};
use berth_admission::wording::without_position;
use serde::Serialize;

use super::imitate::{self};
use super::{ManifestWorkload, Manifests, PodText};
use crate::{Replacement, SchedulingResult};

#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Explanation {
    pub kind: String,
    pub namespace: String,
    pub name: String,
    pub not_ready: Setting<Waits>,
    pub unreachable: Setting<Waits>,
    pub placement: Setting<Placed>,
    pub spread: Setting<Spreading>,
    pub replace_after: Setting<Surging>,
    pub hold_eviction: Setting<Surging>,
    pub changed: bool,
    pub notes: Vec<Note>,
    /// Why the pod would be refused.
    pub refused: Option<String>,
    /// Where its next pod would be scheduled. None without a cluster, and for a pod that nothing replaces.
    pub next_pod: Option<SchedulingResult>,
    /// Whether its running pods are as the policy wants them. None if it has none.
    #[serde(skip)]
    pub in_sync: Option<bool>,
    pub pod: PodText,
}

impl Explanation {
    /// Adds what the API server would say of the pod once Berth has changed it.
    pub fn face(&mut self, reservations: &Reservations, grants: &UseGrants) {
        if reservations.is_empty() || self.refused.is_some() {
            return;
        }
        let view: Pod<'_> = serde_json::from_str(self.pod.json()).unwrap_or_default();
        let Some(pod) = view.whole() else { return };
        let scheduling = SchedulingFields::of(pod.spec);
        let violations = reservations.violations(
            &self.namespace,
            scheduling.entry_fields(&pod.spec.node_name),
        );
        for violation in Sender::of(pod.metadata, grants).remaining(pod.metadata, &violations) {
            let message = &violation.message;
            let note = if violation.refuses() {
                self.refused.get_or_insert(message.clone());
                self.changed = false;
                Reason::Denied.note(message)
            } else if violation.is_sure {
                Reason::ReservedPool.note(format!("under Enforce it would be refused: {message}"))
            } else {
                Reason::ReservedPool
                    .note(format!("if the node that it names is a member: {message}"))
            };
            self.notes.push(note);
        }
    }

    /// The pod as the scheduler would get it. None if it belongs to a node, or can't be read.
    pub fn replacement(&self, workload: &ManifestWorkload) -> Option<Replacement> {
        if self
            .notes
            .iter()
            .any(|note| matches!(note.reason, Reason::DaemonSetPod | Reason::MirrorPod))
            || self.kind == "DaemonSet"
        {
            return None;
        }
        let mut pod = Replacement::admitted(self.pod.json()).ok()?;
        pod.denial = self.refused.clone();
        Some(pod.with(|requirements| requirements.claims.extend_from_slice(&workload.claims)))
    }
}

/// A result, and the place that was found for it.
#[derive(Debug, Serialize, PartialEq)]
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

#[derive(Debug, Serialize, PartialEq)]
pub struct Waits {
    /// What a running pod had, if Berth has changed that.
    #[serde(skip)]
    pub replaced: Option<Wait>,
    pub before: Wait,
    pub after: Wait,
}

#[derive(Debug, Default, Serialize, PartialEq)]
pub struct Placed {
    /// Whether a running pod has its placement from Berth.
    #[serde(skip)]
    pub by_berth: bool,
    pub pool: Option<String>,
    /// None where placement was not carried out.
    pub strength: Option<Strength>,
    pub changes: Vec<String>,
}

#[derive(Debug, Serialize, PartialEq)]
#[serde(rename_all = "camelCase")]
pub struct Spreading {
    /// Of the soft constraints that the pod has from Berth.
    pub topology_keys: Vec<String>,
    /// Of its own hard constraints, those that get `nodeTaintsPolicy: Honor` during an outage.
    pub relaxed_during_outage: Vec<String>,
    pub notes: Vec<Note>,
}

#[derive(Debug, Default, Serialize, PartialEq)]
pub struct Surging {
    /// None if the pod gets no replacement first, or if the policies can't be read.
    pub seconds: Option<i64>,
}

fn surging(seconds: Option<i64>, wanted: Option<WantedSurge<'_>>) -> Setting<Surging> {
    Setting::new(Surging { seconds }, wanted.map(|wanted| wanted.origin))
}

pub fn explain(
    workload: &ManifestWorkload,
    manifests: &Manifests,
    rules: &Rules,
) -> anyhow::Result<Explanation> {
    let covering = rules.covering(&workload.namespace);
    let in_scope = covering.is_some() || rules.configuration.is_none();
    let covering = covering.unwrap_or_default();
    let context = rules.context(&workload.namespace, &covering, workload.is_running);
    let ManifestWorkload {
        origin, kind, name, ..
    } = workload;
    admit(workload, manifests, context, in_scope)
        .map_err(|fault| anyhow!("{origin}: {kind} {name}: {fault:#}"))
}

fn admit(
    workload: &ManifestWorkload,
    manifests: &Manifests,
    context: DecisionContext<'_>,
    in_scope: bool,
) -> anyhow::Result<Explanation> {
    let mut pod = if context.running {
        workload.pod.value()
    } else {
        imitate::before_webhooks(
            workload,
            &manifests.runtime_classes,
            context.cluster_default,
        )?
    };
    let text = pod.to_string();
    let view: Pod<'_> =
        serde_json::from_str(&text).map_err(|error| anyhow!(without_position(&error)))?;
    let view = view.whole().context("the pod has no spec")?;
    let decision = decide_aloud(view, context, in_scope);
    let refused = decision.refusal();
    let Resolution {
        waits: _,
        placement: wanted,
        spread,
        replace_after,
        hold_eviction,
    } = decision.resolution;

    let before = SchedulingFields::of(view.spec);
    let mut after = before.clone();
    let mut placed = Placed::default();
    if refused.is_none() {
        decision.patch().apply_to(&mut pod)?;
        after = decision.draft.scheduling();
        placed.changes = before.placement_changes_to(&after);
        placed.pool = decision.pool().map(String::from);
        if decision.placed {
            placed.strength = wanted.map(|wanted| wanted.strength);
        }
    }
    if let Some(metadata) = pod["metadata"].as_object_mut() {
        metadata.shift_remove("managedFields");
    }
    let changed = !before.changes_to(&after).is_empty();
    let is_refused = refused.is_some();
    let applied = AppliedRecord::of(view)
        .filter(|_| context.running)
        .unwrap_or_default()
        .held_by(view);
    placed.by_berth = !applied.placement.is_empty();
    let wait = |failure| {
        let waits = Waits {
            replaced: applied.wait(failure).map(|record| {
                record
                    .was
                    .map_or(Wait::Seconds(0), |was| Wait::from_seconds(was.seconds()))
            }),
            before: *before.waits().get(failure),
            after: *after.waits().get(failure),
        };
        let wanted = decision.resolution.waits.get(failure);
        Setting::new(waits, wanted.map(|wanted| wanted.origin))
    };
    let (spread_notes, notes) = decision
        .notes
        .iter()
        .cloned()
        .partition(|note| note.reason.is_about_spread());
    let relaxed = if decision.relaxes() && !context.running {
        decision.relaxable_keys()
    } else {
        Vec::new()
    };
    let spreading = Spreading {
        topology_keys: decision
            .applied
            .spread
            .clone()
            .unwrap_or_default()
            .topology_keys,
        relaxed_during_outage: relaxed.into_iter().map(String::from).collect(),
        notes: spread_notes,
    };
    Ok(Explanation {
        spread: Setting::new(spreading, spread.map(|wanted| wanted.origin)),
        replace_after: surging(decision.replace_after, replace_after),
        hold_eviction: surging(decision.hold_eviction, hold_eviction),
        kind: workload.kind.clone(),
        namespace: workload.namespace.clone(),
        name: workload.name.clone(),
        not_ready: wait(Failure::NotReady),
        unreachable: wait(Failure::Unreachable),
        placement: Setting::new(placed, wanted.map(|wanted| wanted.origin)),
        changed,
        notes,
        refused,
        next_pod: None,
        in_sync: (context.running && in_scope).then_some(!changed && !is_refused),
        pod: PodText::new(&pod),
    })
}

/// The webhook's decision, with a note where the webhook would do nothing in silence.
fn decide_aloud<'a>(pod: PodRef<'a>, context: DecisionContext<'a>, in_scope: bool) -> Decision<'a> {
    if !in_scope {
        let mut decision = Decision::unchanged(pod);
        let why = "the namespace is outside the webhook's scope";
        decision.notes.push(Reason::OutOfScope.note(why));
        return decision;
    }
    let mut decision = decide::decide(pod, context);
    if decision.notes.is_empty() && decision.resolution == Default::default() {
        let why = if context.covering.is_empty() {
            "no policy covers the namespace"
        } else {
            "no enforced policy sets anything for this pod"
        };
        decision.notes.push(Reason::NoPolicy.note(why));
    }
    decision
}
