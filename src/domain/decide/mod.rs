//! What happens to a pod, and why. The webhook, `explain`, `status` and `sync` all ask here.
//!
//! Every decision first takes back what the pod's stamp lists, then decides afresh. That is why a
//! second pass changes nothing, and a copied or running pod is judged by today's policy.

mod amend;
mod draft;
mod failover;
mod patch;
mod placement;
mod reason;
mod scheduling;
pub mod stamp;
mod update;

pub use amend::{Amendment, amend};
pub use draft::Draft;
pub use placement::Target;
pub use reason::{Note, Reason};
pub use scheduling::Scheduling;
pub use stamp::Stamp;
pub use update::restore;

use crate::domain::model::ClusterDefault;
use crate::domain::model::pod::PodRef;
use crate::domain::model::{Failure, Patch, Toleration};
use crate::domain::policy::{Mode, OnConflict, Origin, Policy, PolicySet, Resolution, Subject};

pub const SKIP_ANNOTATION: &str = "berth.dev/skip";
/// The API server drops warnings beyond a few thousand characters anyway.
const MAX_AUDITS: usize = 8;

/// All that a decision needs besides the pod.
#[derive(Clone, Copy)]
pub struct Context<'a> {
    pub set: &'a PolicySet,
    /// The policies that cover the pod's namespace, in the order of search.
    pub covering: &'a [&'a Policy],
    pub cluster_default: ClusterDefault,
    /// Whether the pod already exists, so that its `nodeName` may be the scheduler's.
    pub running: bool,
}

pub struct Decision<'a> {
    pub draft: Draft<'a>,
    pub stamp: Stamp,
    pub notes: Vec<Note>,
    pub resolution: Resolution<'a>,
    /// Whether the resolution's placement was carried out.
    pub placed: bool,
    /// A pod that arrives with a stamp leaves with one, even if empty, so that its updates still
    /// reach Berth and the same manifest can be applied again.
    keeps_stamp: bool,
    /// Whether the pod's author chose its node.
    bound: bool,
}

pub fn decide<'a>(pod: PodRef<'a>, context: Context<'a>) -> Decision<'a> {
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
    let stamp = Stamp::of(pod);
    let mut decision = carry_out(pod, stamp.as_ref(), resolve(None), context);
    let audits = context
        .covering
        .iter()
        .filter(|policy| policy.spec.mode == Mode::Audit);
    let notes: Vec<Note> = audits
        .map(|policy| (policy, resolve(Some(policy))))
        .filter(|(_, resolution)| *resolution != decision.resolution)
        .filter_map(|(policy, resolution)| {
            audit(
                policy,
                &decision,
                &carry_out(pod, stamp.as_ref(), resolution, context),
            )
        })
        .take(MAX_AUDITS)
        .collect();
    decision.notes.extend(notes);
    decision
}

fn exemption(pod: PodRef<'_>) -> Option<Note> {
    if pod.metadata.is_mirror() {
        Some(Reason::MirrorPod.note("a mirror pod only reflects a file on its node"))
    } else if pod.metadata.is_daemon() {
        Some(
            Reason::DaemonSetPod
                .note("a DaemonSet's pods belong to their nodes, and are never changed"),
        )
    } else if !pod.spec.tolerations.iter().all(Toleration::is_well_formed) {
        Some(
            Reason::InvalidPod
                .note("a toleration is invalid, so the API server will refuse the pod"),
        )
    } else {
        None
    }
}

fn carry_out<'a>(
    pod: PodRef<'a>,
    stamp: Option<&Stamp>,
    resolution: Resolution<'a>,
    context: Context<'a>,
) -> Decision<'a> {
    let mut decision = Decision::unchanged(pod);
    decision.resolution = resolution;
    decision.keeps_stamp = stamp.is_some();
    decision.bound = !pod.spec.node_name.is_empty()
        && (!context.running || pod.metadata.client_sent_node_name());
    if let Some(stamp) = stamp {
        decision.draft.take_back(stamp);
    }
    let [skip_failover, skip_placement] = decision.read_skip();
    for failure in Failure::BOTH {
        if let Some(wanted) = *resolution.waits.get(failure)
            && !(skip_failover
                && decision.honours_skip("failover", wanted.origin, wanted.on_conflict))
        {
            failover::apply(&mut decision, failure, wanted, context.cluster_default);
        }
    }
    if let Some(wanted) = resolution.placement
        && !(skip_placement
            && decision.honours_skip("placement", wanted.origin, wanted.on_conflict))
    {
        placement::apply(&mut decision, wanted, context.set);
    }
    decision
}

fn audit(policy: &Policy, actual: &Decision<'_>, enforced: &Decision<'_>) -> Option<Note> {
    let effect = match (actual.refusal(), enforced.refusal()) {
        (None, Some(refusal)) => format!("refuse this pod: {refusal}"),
        (Some(_), None) => "admit this pod".into(),
        (Some(_), Some(_)) => return None,
        (None, None) => {
            let changes = actual
                .draft
                .scheduling()
                .changes_to(&enforced.draft.scheduling());
            (!changes.is_empty()).then(|| changes.join("; "))?
        }
    };
    Some(Reason::Audit.note(format!("Audit policy {} would {effect}", policy.name)))
}

impl<'a> Decision<'a> {
    pub fn unchanged(pod: PodRef<'a>) -> Self {
        Self {
            draft: Draft::new(pod),
            stamp: Stamp::default(),
            notes: Vec::new(),
            resolution: Resolution::default(),
            placed: false,
            keeps_stamp: false,
            bound: false,
        }
    }

    pub fn refusal(&self) -> Option<String> {
        let denials = self
            .notes
            .iter()
            .filter(|note| note.reason == Reason::Denied);
        denials
            .map(|note| note.message.clone())
            .reduce(|all, next| format!("{all}; {next}"))
    }

    /// The pool that the pod was placed in.
    pub fn pool(&self) -> Option<&'a str> {
        self.resolution.placement.filter(|_| self.placed)?.pool
    }

    /// The JSON Patch that carries the decision out on a new pod.
    pub fn patch(&self) -> Patch {
        let stamp = (self.keeps_stamp || !self.stamp.is_empty()).then(|| self.stamp.encode());
        patch::of_draft(&self.draft, stamp.as_deref())
    }

    fn note(&mut self, reason: Reason, message: impl AsRef<str>) {
        let note = reason.note(message);
        if !self.notes.contains(&note) {
            self.notes.push(note);
        }
    }

    /// The author's own value stands, or under `Deny` the pod is refused. A pod that names its node
    /// is never refused, so that `kubectl debug node` works.
    fn conflict(&mut self, on_conflict: OnConflict, reason: Reason, what: &str, result: &str) {
        if on_conflict == OnConflict::Deny && !self.bound {
            self.note(Reason::Denied, what);
        } else {
            self.note(reason, format!("{what}; {result}"));
        }
    }

    fn read_skip(&mut self) -> [bool; 2] {
        let mut skips = [false; 2];
        let Some(text) = self.draft.pod.metadata.annotation(SKIP_ANNOTATION) else {
            return skips;
        };
        let mut unknown = None;
        for word in text.split(',').map(str::trim) {
            match word {
                "failover" => skips[0] = true,
                "placement" => skips[1] = true,
                other => unknown = unknown.or(Some(other)),
            }
        }
        if let Some(word) = unknown {
            let message = format!(
                "{SKIP_ANNOTATION} takes failover, placement or both with a comma, not {word:?}"
            );
            self.note(Reason::UnknownSkip, message);
        }
        skips
    }

    fn honours_skip(&mut self, half: &str, origin: Origin<'_>, on_conflict: OnConflict) -> bool {
        if on_conflict == OnConflict::Keep {
            self.note(
                Reason::Skipped,
                format!("the pod opts out of {half} with {SKIP_ANNOTATION}"),
            );
        } else {
            let message = format!(
                "{SKIP_ANNOTATION} is ignored, as {origin} has onConflict.{half}: {on_conflict:?}"
            );
            self.note(Reason::SkipIgnored, message);
        }
        on_conflict == OnConflict::Keep
    }
}
