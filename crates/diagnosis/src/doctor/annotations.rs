//! Namespace annotations under which the API server's own plugins would refuse or undo Berth's
//! change. They run again after the webhooks.

use std::collections::BTreeSet;

use berth_admission::decide::Target;
use berth_admission::model::namespace::{
    ALLOWED_TOLERATIONS, DEFAULT_TOLERATIONS, NODE_SELECTOR, OPENSHIFT_NODE_SELECTOR, tolerations,
};
use berth_admission::model::{Failure, Labelled, Labels, PerFailure, Toleration, syntax};
use berth_admission::policy::{
    Mode, OnConflict, Origin, Policy, PolicySet, Resolution, Seconds, Strength, WantedPlacement,
};

#[derive(Default)]
struct Plugins<'a> {
    selector: Option<(&'static str, Labels)>,
    defaults: Vec<Toleration<'a>>,
    /// Empty allows everything.
    allowed: Vec<Toleration<'a>>,
    found: BTreeSet<String>,
}

pub fn clashes(annotations: &Labels, covering: &[&Policy], set: &PolicySet) -> BTreeSet<String> {
    let mut plugins = Plugins::read(annotations);
    // What an earlier policy's defaults set, no later policy can give.
    let mut settled = Resolution::default();
    for policy in covering
        .iter()
        .filter(|policy| policy.spec.mode == Mode::Enforce)
    {
        for component in &policy.spec.components {
            plugins.weigh(Resolution::of_place(policy, Some(component)), settled, set);
        }
        let defaults = Resolution::of_place(policy, None);
        plugins.weigh(defaults, settled, set);
        settled = Resolution {
            waits: PerFailure::from_fn(|failure| {
                settled.waits.get(failure).or(*defaults.waits.get(failure))
            }),
            placement: settled.placement.or(defaults.placement),
            ..settled
        };
    }
    plugins.found
}

impl<'a> Plugins<'a> {
    fn read(annotations: &'a Labels) -> Self {
        let mut plugins = Self::default();
        plugins.defaults = plugins.read_tolerations(annotations, DEFAULT_TOLERATIONS);
        plugins.allowed = plugins.read_tolerations(annotations, ALLOWED_TOLERATIONS);
        for key in [NODE_SELECTOR, OPENSHIFT_NODE_SELECTOR] {
            let Some(text) = annotations.label(key) else {
                continue;
            };
            match syntax::label_list(text) {
                Ok(labels) => plugins.selector = Some((key, labels)),
                Err(error) => plugins.invalid(key, error),
            }
            break;
        }
        plugins
    }

    fn read_tolerations(&mut self, annotations: &'a Labels, key: &str) -> Vec<Toleration<'a>> {
        let text = annotations.label(key).unwrap_or_default();
        if text.is_empty() {
            return Vec::new();
        }
        tolerations(text).unwrap_or_else(|error| {
            self.invalid(key, error);
            Vec::new()
        })
    }

    fn invalid(&mut self, key: &str, why: impl std::fmt::Display) {
        self.found
            .insert(format!("{key} is invalid, which fails every pod: {why}"));
    }

    fn weigh(&mut self, place: Resolution<'_>, settled: Resolution<'_>, set: &PolicySet) {
        for failure in Failure::BOTH {
            if settled.waits.get(failure).is_none()
                && let Some(wanted) = place.waits.get(failure)
                && let Seconds::Wait(seconds) = wanted.seconds
            {
                self.weigh_wait(
                    &failure.toleration().with_seconds(Some(seconds)),
                    wanted.origin,
                );
            }
        }
        if settled.placement.is_none()
            && let Some(wanted) = place.placement
        {
            self.weigh_placement(wanted, set);
        }
    }

    fn weigh_toleration(&mut self, ours: &Toleration<'_>, origin: Origin<'_>) {
        // The plugin doesn't take an absent operator for Equal.
        let permits = |entry: &Toleration<'_>| {
            entry.covers(ours) && (entry.operator != "Equal" || !ours.operator.is_empty())
        };
        if !self.allowed.is_empty() && !self.allowed.iter().any(permits) {
            self.found.insert(format!(
                "{ALLOWED_TOLERATIONS} would refuse pods, as it lacks {} from {origin}",
                ours.brief()
            ));
        }
    }

    fn weigh_wait(&mut self, ours: &Toleration<'_>, origin: Origin<'_>) {
        self.weigh_toleration(ours, origin);
        if let Some(longer) = self
            .defaults
            .iter()
            .find(|entry| entry.covers(ours) && entry.seconds != ours.seconds)
        {
            self.found.insert(format!(
                "{DEFAULT_TOLERATIONS} has {}, which would undo the wait from {origin} on pods with tolerations of their own",
                longer.brief()
            ));
        }
    }

    fn weigh_placement(&mut self, wanted: WantedPlacement<'_>, set: &PolicySet) {
        let Some(target) = Target::of(wanted, set) else {
            return;
        };
        for toleration in &target.tolerations {
            self.weigh_toleration(toleration, wanted.origin);
        }
        if wanted.strength != Strength::Required {
            return;
        }
        let Some((annotation, theirs)) = &self.selector else {
            return;
        };
        let result = if wanted.on_conflict == OnConflict::Keep {
            "placement would be left undone"
        } else {
            "pods would be refused"
        };
        for (key, value) in target.labels.iter() {
            if let Some(other) = theirs.label(key).filter(|other| *other != value) {
                self.found.insert(format!(
                    "{annotation} has {key}={other} and {} has {key}={value}, so {result}",
                    wanted.origin
                ));
            }
        }
    }
}
