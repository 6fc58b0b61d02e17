//! What is wrong with a `nodeAffinity`, given the other sections, policies and pools.

use super::{
    Component, Policy, PolicySet, Problem, Resolution, Settings, Severity, Strength,
    WantedPlacement,
};
use crate::model::contradiction::contradiction;
use crate::model::selector::Requirement;
use crate::yaml::Path;

/// A component, or the defaults.
#[derive(Clone, Copy)]
struct Section<'a> {
    policy: &'a Policy,
    component: Option<(usize, &'a Component)>,
}

impl<'a> Section<'a> {
    fn all(policy: &'a Policy) -> impl Iterator<Item = Self> {
        let components = policy.spec.components.iter().enumerate().map(Some);
        components
            .chain([None])
            .map(move |component| Self { policy, component })
    }

    fn settings(self) -> &'a Settings {
        self.component
            .map_or(&self.policy.spec.defaults, |(_, component)| {
                &component.settings
            })
    }

    fn resolved(self) -> Resolution<'a> {
        Resolution::of_place(self.policy, self.component.map(|(_, component)| component))
    }

    /// Where the `nodeAffinity` that it has, or inherits, is written.
    fn path(self) -> Path {
        let spec = Path::root("spec");
        let section = match self.component {
            Some((index, _)) if self.settings().node_affinity.is_some() => {
                spec.key("components").index(index)
            }
            _ => spec.key("defaults"),
        };
        section.key("nodeAffinity")
    }

    /// Components of different names are taken to be different pods.
    fn may_share_pods_with(self, other: Self) -> bool {
        let differ = matches!((self.component, other.component), (Some((_, a)), Some((_, b))) if a.name != b.name);
        !differ && may_share_a_namespace(self.policy, other.policy)
    }
}

fn may_share_a_namespace(a: &Policy, b: &Policy) -> bool {
    if let (Some(ours), Some(theirs)) = (&a.spec.namespaces, &b.spec.namespaces)
        && !ours.iter().any(|name| theirs.contains(name))
    {
        return false;
    }
    let (ours, theirs) = (&a.spec.namespace_selector, &b.spec.namespace_selector);
    let by_label = Requirement::of_labels(&theirs.match_labels);
    let all = by_label
        .iter()
        .chain(&ours.match_expressions)
        .chain(&theirs.match_expressions);
    contradiction(&ours.match_labels, all).is_none()
}

pub(super) fn find(policy: &Policy, set: &PolicySet) -> Vec<Problem> {
    let mut found: Vec<Problem> = Vec::new();
    for section in Section::all(policy) {
        let resolved = section.resolved();
        let Some(wanted) = resolved
            .placement
            .filter(|wanted| !wanted.node_affinity.is_empty())
        else {
            continue;
        };
        let problems = [
            unmeetable(section, wanted, set),
            switches_spread_off(section, wanted, set),
            hidden(section, wanted, set),
        ];
        for problem in problems.into_iter().flatten() {
            if !found.contains(&problem) {
                found.push(problem);
            }
        }
    }
    found
}

fn problem(severity: Severity, path: Path, message: String, fix: &str) -> Problem {
    Problem {
        severity,
        path,
        at_key: severity == Severity::Warning,
        message,
        fix: fix.into(),
    }
}

fn unmeetable(
    section: Section<'_>,
    wanted: WantedPlacement<'_>,
    set: &PolicySet,
) -> Option<Problem> {
    let required = &wanted.node_affinity.required;
    let labels = wanted
        .labels(set)
        .filter(|_| wanted.strength == Strength::Required)?;
    let expression = contradiction(&*labels, required)?;
    let index = required.iter().rposition(|other| other == expression)?;
    Some(problem(
        Severity::Error,
        section.path().key("required").index(index),
        format!(
            "no node can meet {expression} together with the labels {labels}, which {} selects",
            wanted.origin
        ),
        "remove one of the two",
    ))
}

/// A sentence for each contradiction between a policy and its pool. In a cluster, neither is invalid by itself.
pub fn contradictions(set: &PolicySet) -> impl Iterator<Item = String> {
    let sections = set.policies().flat_map(Section::all);
    sections.filter_map(|section| {
        Some(unmeetable(section, section.resolved().placement?, set)?.message)
    })
}

fn switches_spread_off(
    section: Section<'_>,
    wanted: WantedPlacement<'_>,
    set: &PolicySet,
) -> Option<Problem> {
    wanted.node_affinity.preferred.first()?;
    let others = set
        .policies()
        .filter(|other| other.name != section.policy.name && other.spec.spreads().next().is_some());
    let mut others = others
        .flat_map(Section::all)
        .filter(|other| section.may_share_pods_with(*other));
    let spread = section
        .resolved()
        .spread
        .or_else(|| others.find_map(|other| other.resolved().spread))?;
    spread.settings.topology_keys().first()?;
    Some(problem(
        Severity::Warning,
        section.path().key("preferred"),
        format!(
            "a pod with a preference gets no spread from {}, which would outweigh it",
            spread.origin
        ),
        "remove the preference, or write `spread: {}` beside it",
    ))
}

/// All of a pod's placement comes from one policy.
fn hidden(section: Section<'_>, wanted: WantedPlacement<'_>, set: &PolicySet) -> Option<Problem> {
    let has_more = |placement: WantedPlacement<'_>| {
        placement.pool.is_some()
            || placement.node_selector.is_some()
            || !placement.tolerations.is_empty()
    };
    let mut comes_first = true;
    for policy in set.policies() {
        if policy.name == section.policy.name {
            comes_first = false;
            continue;
        }
        let clashes = |other: &Section<'_>| {
            let settings = other.settings();
            let is_lost = if comes_first {
                settings.node_affinity.is_none()
                    && other
                        .resolved()
                        .placement
                        .is_some_and(|theirs| theirs.node_affinity.is_empty())
            } else {
                !has_more(wanted) && other.resolved().placement.is_some_and(has_more)
            };
            is_lost && section.may_share_pods_with(*other)
        };
        if !Section::all(policy)
            .filter(|other| other.settings().sets_placement())
            .any(|other| clashes(&other))
        {
            continue;
        }
        let name = &policy.name;
        let message = if comes_first {
            format!(
                "a pod that policy {name} places gets none of this, since all of placement comes from the first policy"
            )
        } else {
            format!(
                "a pod that gets this gets no placement from policy {name}, since all of placement comes from the first policy"
            )
        };
        return Some(problem(
            Severity::Warning,
            section.path(),
            message,
            "put both in one policy, or give the two different namespaces",
        ));
    }
    None
}
