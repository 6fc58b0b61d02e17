//! Who sends a pod. Owners can be forged, so only the sender can get a pod past a reservation.

use std::collections::BTreeSet;

use super::Violation;
use crate::model::metadata::MetadataView;
use crate::policy::Mode;

/// The pools on which a user has the verb `use`.
#[derive(Clone, Debug, Default)]
pub struct UseGrants {
    pub all: bool,
    pub pools: BTreeSet<String>,
}

#[derive(Clone, Debug)]
pub enum Sender {
    Kubelet,
    DaemonSetController,
    User(UseGrants),
}

impl Sender {
    /// Who sends such a pod in the ordinary way. `grants` are those of the user at hand.
    pub fn of(pod: &MetadataView<'_>, grants: &UseGrants) -> Self {
        if pod.is_mirror() {
            Self::Kubelet
        } else if pod.has_daemon_set() {
            Self::DaemonSetController
        } else {
            Self::User(grants.clone())
        }
    }

    /// Those of `bars` that this sender doesn't lift. The two modes are two policies, judged apart.
    pub fn remaining(&self, pod: &MetadataView<'_>, violations: &[Violation]) -> Vec<Violation> {
        let mut remaining = Vec::new();
        for mode in [Mode::Enforce, Mode::Audit] {
            let of_mode: Vec<&Violation> = violations
                .iter()
                .filter(|violation| violation.mode == mode)
                .collect();
            if !self.lifts(pod, &of_mode) {
                remaining.extend(of_mode.into_iter().cloned());
            }
        }
        remaining
    }

    fn lifts(&self, pod: &MetadataView<'_>, violations: &[&Violation]) -> bool {
        match self {
            Self::Kubelet => pod.is_mirror(),
            Self::DaemonSetController => pod.has_daemon_set(),
            // Some clusters' controllers run as administrators, who have every verb.
            Self::User(_) if pod.controller().is_some() && !pod.has_daemon_set() => false,
            Self::User(grants) => match violations {
                [only] => grants.all || grants.pools.contains(&only.pool),
                _ => grants.all,
            },
        }
    }
}
