//! Whether a pod could enter a pool.

use std::collections::BTreeSet;

use crate::enroll::{is_member, lacks_a_taint};
use crate::model::affinity::{NodeAffinity, Term};
use crate::model::node::{CONTROL_PLANE_LABELS, HOSTNAME_LABEL};
use crate::model::selector::Requirement;
use crate::model::{Labelled, Labels, Node, Taint, Toleration};
use crate::policy::{Mode, Pool};

/// The ways in which a pod can name a pool's nodes.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct MemberNames {
    pub names: BTreeSet<String>,
    pub hostnames: BTreeSet<String>,
    /// The control-plane labels that one of them has.
    pub roles: BTreeSet<String>,
}

impl MemberNames {
    pub fn of<'n>(pool: &Pool, nodes: impl IntoIterator<Item = &'n Node>) -> Self {
        let mut members = Self::default();
        // Berth never taints a control-plane node. One with the pool's labels and taints was put there.
        let is_guarded = |node: &&Node| {
            is_member(pool, node)
                || (pool.spec.node_selector.all_on(&node.labels) && !lacks_a_taint(pool, node))
        };
        for node in nodes.into_iter().filter(is_guarded) {
            members.names.insert(node.name.clone());
            let roles = CONTROL_PLANE_LABELS
                .into_iter()
                .filter(|key| node.labels.label(key).is_some());
            members.roles.extend(roles.map(String::from));
            members
                .hostnames
                .extend(node.labels.label(HOSTNAME_LABEL).map(String::from));
        }
        members
    }
}

/// The members, or what to assume of any node that a pod names.
#[derive(Clone, Copy)]
enum MemberLookup<'a> {
    Known(&'a MemberNames),
    Assumed { is_member: bool },
}

impl MemberLookup<'_> {
    fn has_name(self, name: &str) -> bool {
        match self {
            Self::Known(members) => members.names.contains(name),
            Self::Assumed { is_member } => is_member,
        }
    }

    fn has_role(self, key: &str) -> bool {
        match self {
            Self::Known(members) => members.roles.contains(key),
            Self::Assumed { is_member } => is_member,
        }
    }

    fn has_hostname(self, hostname: &str) -> bool {
        match self {
            Self::Known(members) => members.hostnames.contains(hostname),
            Self::Assumed { is_member } => is_member,
        }
    }
}

/// The fields of a pod that the rule reads.
#[derive(Clone, Copy)]
pub struct EntryFields<'a> {
    /// Empty if it has none.
    pub node_name: &'a str,
    pub tolerations: &'a [Toleration<'a>],
    pub node_selector: &'a Labels,
    pub affinity: Option<&'a NodeAffinity>,
}

/// A reservation that stands against a pod.
#[derive(Clone, Debug, PartialEq)]
pub struct Violation {
    pub pool: String,
    pub mode: Mode,
    /// False if it depends on a node that the pod names, and the members are not known.
    pub is_sure: bool,
    pub message: String,
}

impl Violation {
    pub fn refuses(&self) -> bool {
        self.mode == Mode::Enforce && self.is_sure
    }
}

pub(super) fn repelling(pool: &Pool) -> impl Iterator<Item = &Taint> {
    pool.spec.taints.iter().filter(|taint| taint.repels())
}

pub(super) fn preamble(pool: &Pool) -> String {
    format!(
        "the pool {} is reserved for other namespaces, and the pod",
        pool.name
    )
}

pub(super) fn way_out(pool: &Pool) -> String {
    let (key, value) = pool.spec.node_selector.iter().next().unwrap_or_default();
    format!(
        "; narrow or remove that toleration, or add the required node affinity \
         {{key: {key}, operator: NotIn, values: [{value:?}]}}"
    )
}

pub(super) const OTHER_NODE: &str =
    "; choose another node, or ask for the verb use on that BerthPool";

impl EntryFields<'_> {
    /// None if the pod can't enter `pool`, or that is not reserved. Its namespace is not looked at.
    pub fn violation(&self, pool: &Pool, members: Option<&MemberNames>) -> Option<Violation> {
        let mode = pool.reservation_mode()?;
        let roll =
            |is_member| members.map_or(MemberLookup::Assumed { is_member }, MemberLookup::Known);
        self.could_enter(pool, roll(true)).then(|| Violation {
            pool: pool.name.clone(),
            mode,
            is_sure: self.could_enter(pool, roll(false)),
            message: self.complaint(pool),
        })
    }

    fn could_enter(&self, pool: &Pool, roll: MemberLookup<'_>) -> bool {
        if !self.node_name.is_empty() {
            return roll.has_name(self.node_name);
        }
        repelling(pool).all(|taint| taint.tolerated_by(self.tolerations))
            && self.selector_allows(pool, roll)
            && self.affinity_allows(pool, roll)
    }

    fn selector_allows(&self, pool: &Pool, roll: MemberLookup<'_>) -> bool {
        self.node_selector.iter().all(|(key, value)| {
            pool.spec
                .node_selector
                .label(key)
                .is_none_or(|pools| pools == value)
                && (key != HOSTNAME_LABEL || roll.has_hostname(value))
                && (!CONTROL_PLANE_LABELS.contains(&key) || roll.has_role(key))
        })
    }

    fn affinity_allows(&self, pool: &Pool, roll: MemberLookup<'_>) -> bool {
        match self.affinity {
            Some(affinity) if affinity.required.is_some() => affinity
                .usable_terms()
                .any(|term| term_allows(term, pool, roll)),
            _ => true,
        }
    }

    fn complaint(&self, pool: &Pool) -> String {
        let preamble = preamble(pool);
        if !self.node_name.is_empty() {
            return format!("{preamble} names its node {}{OTHER_NODE}", self.node_name);
        }
        let first = repelling(pool).next();
        let opens = |entry: &&Toleration<'_>| {
            first.is_some_and(|taint| entry.tolerates(&taint.key, &taint.value, &taint.effect))
        };
        let key = match self.tolerations.iter().find(opens) {
            Some(entry) if !entry.key.is_empty() => &entry.key,
            _ => "every key",
        };
        format!(
            "{preamble} could enter it by its toleration of {key}{}",
            way_out(pool)
        )
    }
}

fn term_allows(term: &Term, pool: &Pool, roll: MemberLookup<'_>) -> bool {
    let field_allows = |field: &Requirement| {
        field.operator != "In" || field.values.iter().any(|name| roll.has_name(name))
    };
    term.match_expressions
        .iter()
        .all(|expression| expression_allows(expression, pool, roll))
        && term.match_fields.iter().all(field_allows)
}

fn expression_allows(expression: &Requirement, pool: &Pool, roll: MemberLookup<'_>) -> bool {
    let key = expression.key.as_str();
    if CONTROL_PLANE_LABELS.contains(&key) {
        return expression.holds_for(None) || roll.has_role(key);
    }
    if let Some(value) = pool.spec.node_selector.label(key) {
        // In CEL a value that is no number would be an error, and so a refusal.
        let compares = matches!(expression.operator.as_str(), "Gt" | "Lt");
        return compares || expression.holds_for(Some(value));
    }
    let is_pin = key == HOSTNAME_LABEL && expression.operator == "In";
    !is_pin
        || expression
            .values
            .iter()
            .any(|hostname| roll.has_hostname(hostname))
}
