//! The two ways in which a node fails, and values that there is one of for each.

use super::effect::NO_EXECUTE;
use super::taint::{NOT_READY, UNREACHABLE};
use super::{Text, Toleration, Wait};

/// Each has a NoExecute taint.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Failure {
    NotReady,
    Unreachable,
}

static TOLERATIONS: PerFailure<Toleration<'static>> = PerFailure {
    not_ready: Failure::NotReady.requirements(),
    unreachable: Failure::Unreachable.requirements(),
};

impl Failure {
    /// In the order in which the API server adds their tolerations.
    pub const BOTH: [Self; 2] = [Self::NotReady, Self::Unreachable];

    pub const fn key(self) -> &'static str {
        match self {
            Self::NotReady => NOT_READY,
            Self::Unreachable => UNREACHABLE,
        }
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::NotReady => "not-ready",
            Self::Unreachable => "unreachable",
        }
    }

    pub fn setting(self) -> &'static str {
        match self {
            Self::NotReady => "notReadySeconds",
            Self::Unreachable => "unreachableSeconds",
        }
    }

    const fn requirements(self) -> Toleration<'static> {
        Toleration {
            key: Text::borrowed(self.key()),
            operator: Text::borrowed("Exists"),
            value: Text::borrowed(""),
            effect: Text::borrowed(NO_EXECUTE),
            seconds: None,
        }
    }

    /// The toleration as the API server spells it, without its seconds.
    pub fn toleration(self) -> &'static Toleration<'static> {
        TOLERATIONS.get(self)
    }

    pub fn tolerated_by(self, toleration: &Toleration<'_>) -> bool {
        toleration.tolerates(self.key(), "", NO_EXECUTE)
    }

    /// Whether `toleration` is for this taint alone, rather than a wildcard that includes it.
    pub fn named_by(self, toleration: &Toleration<'_>) -> bool {
        self.tolerated_by(toleration) && !toleration.is_wildcard()
    }

    /// Only the first toleration that matches counts, and with none the pod goes at once.
    pub fn evicts_after(self, tolerations: &[Toleration<'_>]) -> Wait {
        match tolerations.iter().find(|t| self.tolerated_by(t)) {
            Some(first) => Wait::from_seconds(first.seconds),
            None => Wait::Seconds(0),
        }
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct PerFailure<T> {
    pub not_ready: T,
    pub unreachable: T,
}

impl<T> PerFailure<T> {
    pub fn from_fn(mut value: impl FnMut(Failure) -> T) -> Self {
        Self {
            not_ready: value(Failure::NotReady),
            unreachable: value(Failure::Unreachable),
        }
    }

    pub fn get(&self, failure: Failure) -> &T {
        match failure {
            Failure::NotReady => &self.not_ready,
            Failure::Unreachable => &self.unreachable,
        }
    }

    pub fn get_mut(&mut self, failure: Failure) -> &mut T {
        match failure {
            Failure::NotReady => &mut self.not_ready,
            Failure::Unreachable => &mut self.unreachable,
        }
    }
}
