//! Namespace annotations under which the API server's own plugins would refuse or undo Berth's
//! change. They run again after the webhooks.

use std::collections::BTreeSet;

use crate::domain::decide::Target;
use crate::domain::model::namespace::{
    ALLOWED_TOLERATIONS, DEFAULT_TOLERATIONS, NODE_SELECTOR, OPENSHIFT_NODE_SELECTOR,
};
use crate::domain::model::{Failure, Labelled, Labels, Toleration, syntax};
use crate::domain::policy::{
    Mode, OnConflict, Origin, Policy, PolicySet, Resolution, Seconds, Strength, WantedPlacement,
};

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
        for component in policy.spec.components.iter().map(Some).chain([None]) {
            let place = Resolution::of_place(policy, component);
            for failure in Failure::BOTH {
                let is_open = settled.waits.get(failure).is_none();
                let Some(wanted) = place.waits.get(failure).filter(|_| is_open) else {
                    continue;
                };
                if let Seconds::Wait(seconds) = wanted.seconds {
                    plugins.weigh_wait(
                        &failure.toleration().with_seconds(Some(seconds)),
                        wanted.origin,
                    );
                }
                *settled.waits.get_mut(failure) = component.is_none().then_some(wanted);
            }
            if let Some(wanted) = place.placement.filter(|_| settled.placement.is_none()) {
                plugins.weigh_placement(wanted, set);
                settled.placement = component.is_none().then_some(wanted);
            }
        }
    }
    plugins.found
}

impl<'a> Plugins<'a> {
    fn read(annotations: &'a Labels) -> Self {
        let mut found = BTreeSet::new();
        let mut invalid = |key: &str, why: String| {
            found.insert(format!("{key} is invalid, which fails every pod: {why}"))
        };
        let [defaults, allowed] = [DEFAULT_TOLERATIONS, ALLOWED_TOLERATIONS].map(|key| {
            let parsed = annotations
                .label(key)
                .filter(|text| !text.is_empty())
                .map(serde_json::from_str);
            parsed
                .and_then(|parsed| parsed.map_err(|error| invalid(key, error.to_string())).ok())
                .unwrap_or_default()
        });
        let text = [NODE_SELECTOR, OPENSHIFT_NODE_SELECTOR]
            .into_iter()
            .find_map(|key| Some((key, annotations.label(key)?)));
        let selector = text.and_then(|(key, text)| {
            Some((
                key,
                syntax::label_list(text)
                    .map_err(|why| invalid(key, why.to_string()))
                    .ok()?,
            ))
        });
        Self {
            selector,
            defaults,
            allowed,
            found,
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
        target
            .tolerations
            .iter()
            .for_each(|toleration| self.weigh_toleration(toleration, wanted.origin));
        let Some((annotation, theirs)) = self
            .selector
            .as_ref()
            .filter(|_| wanted.strength == Strength::Required)
        else {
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
