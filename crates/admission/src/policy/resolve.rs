//! Which settings apply to a pod: component matching, and the search through the layers.

use std::borrow::Cow;
use std::cell::OnceCell;
use std::fmt;

use super::NodeAffinitySettings;
use super::PolicySet;
use super::resources::SurgeSeconds;
use super::{
    Bounds, Component, Matcher, OnConflict, Policy, Seconds, Settings, SpreadSettings, Strength,
};
use crate::model::pod::PodRef;
use crate::model::{Failure, Labelled, Labels, PerFailure, Text, Toleration};

/// A pod, with what matching asks of it looked up once.
pub struct Subject<'a> {
    pod: PodRef<'a>,
    /// The component names that it answers to.
    names: [Option<&'a str>; 4],
    resources: OnceCell<Vec<Text<'a>>>,
}

impl<'a> Subject<'a> {
    pub fn new(pod: PodRef<'a>) -> Self {
        let labels = &pod.metadata.labels;
        let app = labels.label("app");
        // Maistra's names for components, and the labels that their pods really have.
        let pilot = (app == Some("istiod")).then_some("pilot");
        let gateway = match labels.label("istio") {
            Some("ingressgateway" | "ingress") => Some("ingress"),
            Some("egressgateway" | "egress") => Some("egress"),
            _ => None,
        };
        Self {
            pod,
            names: [labels.label("app.kubernetes.io/name"), app, pilot, gateway],
            resources: OnceCell::new(),
        }
    }

    pub fn is_in(&self, component: &Component) -> bool {
        match &component.matchers {
            Some(matchers) => matchers.iter().any(|matcher| self.meets(matcher)),
            None => self.names.contains(&Some(&component.name)),
        }
    }

    fn meets(&self, matcher: &Matcher) -> bool {
        let metadata = self.pod.metadata;
        let owned_by = |kind: &String| {
            metadata
                .controller()
                .is_some_and(|owner| owner.kind == kind.as_str())
                || (kind == "Deployment" && metadata.deployment().is_some())
        };
        let asks_for = |name: &String| {
            let resources = self
                .resources
                .get_or_init(|| self.pod.spec.resource_names());
            resources
                .binary_search_by(|resource| (**resource).cmp(name))
                .is_ok()
        };
        matcher.labels.matches(&metadata.labels)
            && matcher
                .owner_kinds
                .as_ref()
                .is_none_or(|kinds| kinds.iter().any(owned_by))
            && matcher
                .requests
                .as_ref()
                .is_none_or(|names| names.iter().any(asks_for))
    }
}

/// The place that gave a value.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Origin<'a> {
    pub policy: &'a str,
    /// None for the policy's defaults.
    pub component: Option<&'a str>,
}

impl fmt::Display for Origin<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.component {
            Some(component) => write!(f, "policy {} (component {component})", self.policy),
            None => write!(f, "policy {} (defaults)", self.policy),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct WantedWait<'a> {
    pub origin: Origin<'a>,
    pub seconds: Seconds,
    pub bounds: Bounds,
    pub on_conflict: OnConflict,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct WantedPlacement<'a> {
    pub origin: Origin<'a>,
    pub pool: Option<&'a str>,
    pub node_selector: Option<&'a Labels>,
    pub node_affinity: &'a NodeAffinitySettings,
    pub tolerations: &'a [Toleration<'a>],
    pub strength: Strength,
    pub on_conflict: OnConflict,
}

impl<'a> WantedPlacement<'a> {
    /// The pool's labels and its own. None if the pool doesn't exist.
    pub fn labels(&self, set: &'a PolicySet) -> Option<Cow<'a, Labels>> {
        let pool = match self.pool {
            Some(name) => Some(&set.pool(name)?.spec.node_selector),
            None => None,
        };
        Some(match (pool, self.node_selector) {
            (Some(pool), Some(own)) => Cow::Owned(pool.iter().chain(own.iter()).collect()),
            (Some(only), None) | (None, Some(only)) => Cow::Borrowed(only),
            (None, None) => Cow::default(),
        })
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct WantedSpread<'a> {
    pub origin: Origin<'a>,
    pub settings: &'a SpreadSettings,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct WantedSurge<'a> {
    pub origin: Origin<'a>,
    pub seconds: SurgeSeconds,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Resolution<'a> {
    pub waits: PerFailure<Option<WantedWait<'a>>>,
    pub placement: Option<WantedPlacement<'a>>,
    pub spread: Option<WantedSpread<'a>>,
    pub replace_after: Option<WantedSurge<'a>>,
    pub hold_eviction: Option<WantedSurge<'a>>,
}

/// A component or the defaults of one policy.
#[derive(Clone, Copy)]
struct PolicySection<'a> {
    origin: Origin<'a>,
    settings: &'a Settings,
}

impl<'a> PolicySection<'a> {
    fn component(policy: &'a Policy, component: &'a Component) -> Self {
        Self {
            origin: Origin {
                policy: &policy.name,
                component: Some(&component.name),
            },
            settings: &component.settings,
        }
    }

    fn defaults(policy: &'a Policy) -> Self {
        Self {
            origin: Origin {
                policy: &policy.name,
                component: None,
            },
            settings: &policy.spec.defaults,
        }
    }
}

impl<'a> Resolution<'a> {
    /// Searches `policies`, which are in the order of search.
    pub fn find(policies: impl IntoIterator<Item = &'a Policy>, subject: &Subject<'_>) -> Self {
        let mut found = Self::default();
        let mut places: Vec<PolicySection<'a>> = Vec::new();
        for policy in policies {
            if !found.may_take_from(policy) {
                continue;
            }
            places.clear();
            for component in &policy.spec.components {
                if subject.is_in(component) {
                    places.push(PolicySection::component(policy, component));
                }
            }
            places.push(PolicySection::defaults(policy));
            found.take_from(&places);
        }
        found
    }

    /// What a pod of `component` alone, or of none, would get from `policy`.
    pub fn of_place(policy: &'a Policy, component: Option<&'a Component>) -> Self {
        let defaults = PolicySection::defaults(policy);
        let mut found = Self::default();
        match component {
            Some(component) => {
                found.take_from(&[PolicySection::component(policy, component), defaults])
            }
            None => found.take_from(&[defaults]),
        }
        found
    }

    fn may_take_from(&self, policy: &Policy) -> bool {
        let Self {
            waits,
            placement,
            spread,
            replace_after,
            hold_eviction,
        } = self;
        placement.is_none()
            || waits.not_ready.is_none()
            || waits.unreachable.is_none()
            || (spread.is_none() && policy.spec.spreads().next().is_some())
            || (replace_after.and(*hold_eviction).is_none()
                && policy.spec.all_settings().any(Settings::sets_a_surge))
    }

    /// Fills what is still open from the places of one policy.
    fn take_from(&mut self, places: &[PolicySection<'a>]) {
        for failure in Failure::BOTH {
            let found = self.waits.get_mut(failure);
            if found.is_none() {
                *found = wait(places, failure);
            }
        }
        if self.placement.is_none() {
            self.placement = placement(places);
        }
        if self.replace_after.is_none() {
            self.replace_after = surge(places, |s| s.replace_after_seconds);
        }
        if self.hold_eviction.is_none() {
            self.hold_eviction = surge(places, |s| s.hold_eviction_seconds);
        }
        if self.spread.is_none() {
            self.spread = places.iter().find_map(|place| {
                Some(WantedSpread {
                    origin: place.origin,
                    settings: place.settings.spread.as_ref()?,
                })
            });
        }
    }
}

fn first<'a, T>(
    places: &[PolicySection<'a>],
    setting: impl Fn(&'a Settings) -> Option<T>,
) -> Option<T> {
    places.iter().find_map(|place| setting(place.settings))
}

fn wait<'a>(places: &[PolicySection<'a>], failure: Failure) -> Option<WantedWait<'a>> {
    places.iter().find_map(|place| {
        Some(WantedWait {
            origin: place.origin,
            seconds: place.settings.seconds(failure)?,
            bounds: first(places, |s| s.author_seconds).unwrap_or_default(),
            on_conflict: first(places, |s| s.on_conflict.failover).unwrap_or_default(),
        })
    })
}

fn surge<'a>(
    places: &[PolicySection<'a>],
    setting: fn(&Settings) -> Option<SurgeSeconds>,
) -> Option<WantedSurge<'a>> {
    places.iter().find_map(|place| {
        Some(WantedSurge {
            origin: place.origin,
            seconds: setting(place.settings)?,
        })
    })
}

fn placement<'a>(places: &[PolicySection<'a>]) -> Option<WantedPlacement<'a>> {
    let place = places
        .iter()
        .find(|place| place.settings.sets_placement())?;
    // A place that sets `pool` inherits no selector, affinity or tolerations.
    let sets_pool = places
        .iter()
        .position(|place| place.settings.pool.is_some());
    let reach = match sets_pool {
        Some(at) => &places[..=at],
        None => places,
    };
    Some(WantedPlacement {
        origin: place.origin,
        pool: first(reach, Settings::pool_name),
        node_selector: first(reach, |s| s.node_selector.as_ref()),
        node_affinity: first(reach, |s| s.node_affinity.as_ref())
            .unwrap_or(NodeAffinitySettings::NONE),
        tolerations: first(reach, |s| s.tolerations.as_deref()).unwrap_or_default(),
        strength: first(places, |s| s.strength).unwrap_or_default(),
        on_conflict: first(places, |s| s.on_conflict.placement).unwrap_or_default(),
    })
}
