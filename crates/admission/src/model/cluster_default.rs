//! The seconds that the API server gives a pod which names none.

use std::fmt;

use super::{Failure, PerFailure};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ClusterDefault(pub PerFailure<i64>);

impl ClusterDefault {
    pub fn seconds(self, failure: Failure) -> i64 {
        *self.0.get(failure)
    }
}

impl Default for ClusterDefault {
    fn default() -> Self {
        Self(PerFailure {
            not_ready: 300,
            unreachable: 300,
        })
    }
}

impl std::str::FromStr for ClusterDefault {
    type Err = anyhow::Error;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let seconds = |part: &str| match part.trim().parse::<u32>() {
            Ok(seconds) => Ok(i64::from(seconds)),
            Err(_) => anyhow::bail!(
                "{text:?} is not SECONDS or NOT_READY,UNREACHABLE, such as 300 or 60,120"
            ),
        };
        let (not_ready, unreachable) = text.split_once(',').unwrap_or((text, text));
        Ok(Self(PerFailure {
            not_ready: seconds(not_ready)?,
            unreachable: seconds(unreachable)?,
        }))
    }
}

impl fmt::Display for ClusterDefault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let PerFailure {
            not_ready,
            unreachable,
        } = self.0;
        if not_ready == unreachable {
            write!(f, "{not_ready}")
        } else {
            write!(f, "{not_ready},{unreachable}")
        }
    }
}
