//! Tolerations: what one matches, and when one covers another.

use std::cmp::Ordering;
use std::fmt;

use serde::{Deserialize, Deserializer, Serialize};

use super::Text;
use super::effect::{NO_EXECUTE, NO_SCHEDULE, PREFER_NO_SCHEDULE};

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(default)]
pub struct Toleration<'a> {
    #[serde(borrow, skip_serializing_if = "Text::is_empty")]
    pub key: Text<'a>,
    #[serde(borrow, skip_serializing_if = "Text::is_empty")]
    pub operator: Text<'a>,
    #[serde(borrow, skip_serializing_if = "Text::is_empty")]
    pub value: Text<'a>,
    #[serde(borrow, skip_serializing_if = "Text::is_empty")]
    pub effect: Text<'a>,
    #[serde(rename = "tolerationSeconds", skip_serializing_if = "Option::is_none")]
    pub seconds: Option<i64>,
}

impl Toleration<'_> {
    pub fn to_static(&self) -> Toleration<'static> {
        Toleration {
            key: self.key.to_static(),
            operator: self.operator.to_static(),
            value: self.value.to_static(),
            effect: self.effect.to_static(),
            seconds: self.seconds,
        }
    }

    /// The same entry, with its strings borrowed rather than copied.
    pub fn borrowed(&self) -> Toleration<'_> {
        self.with_seconds(self.seconds)
    }

    /// The same entry, borrowed, with other seconds.
    pub fn with_seconds(&self, seconds: Option<i64>) -> Toleration<'_> {
        Toleration {
            key: Text::borrowed(&self.key),
            operator: Text::borrowed(&self.operator),
            value: Text::borrowed(&self.value),
            effect: Text::borrowed(&self.effect),
            seconds,
        }
    }

    fn is_exists(&self) -> bool {
        self.operator == "Exists"
    }

    fn is_equal(&self) -> bool {
        self.operator.is_empty() || self.operator == "Equal"
    }

    pub fn is_wildcard(&self) -> bool {
        self.key.is_empty() || self.effect.is_empty()
    }

    pub fn tolerates(&self, key: &str, value: &str, effect: &str) -> bool {
        (self.effect.is_empty() || self.effect == effect)
            && (self.key.is_empty() || self.key == key)
            && self.accepts(value)
    }

    fn accepts(&self, value: &str) -> bool {
        let against_own = || Some(value.parse::<i64>().ok()?.cmp(&self.value.parse().ok()?));
        match &*self.operator {
            "Gt" => against_own() == Some(Ordering::Greater),
            "Lt" => against_own() == Some(Ordering::Less),
            _ => self.is_exists() || (self.is_equal() && self.value == value),
        }
    }

    /// Whether the API server, on an update, takes the two for one entry.
    pub fn same_entry(&self, other: &Toleration<'_>) -> bool {
        self.key == other.key
            && self.operator == other.operator
            && self.value == other.value
            && self.effect == other.effect
    }

    /// Whether this tolerates every taint that `other` does, for however long.
    pub fn includes(&self, other: &Toleration<'_>) -> bool {
        self.same_entry(other)
            || ((self.key.is_empty() || self.key == other.key)
                && (self.effect.is_empty() || self.effect == other.effect)
                && (self.is_exists()
                    || (self.is_equal() && other.is_equal() && self.value == other.value)))
    }

    /// Whether this tolerates all that `other` does, for at least as long. It is the test by which
    /// PodTolerationRestriction prunes, except that an absent operator counts as `Equal`.
    pub fn covers(&self, other: &Toleration<'_>) -> bool {
        self.includes(other)
            && self
                .seconds
                .is_none_or(|ours| other.seconds.is_some_and(|theirs| theirs <= ours))
    }

    /// Whether some NoExecute taint matches both, so that their order decides the wait.
    pub fn competes_with(&self, other: &Toleration<'_>) -> bool {
        let evicting = |t: &Toleration<'_>| t.effect.is_empty() || t.effect == NO_EXECUTE;
        evicting(self)
            && evicting(other)
            && (self.key.is_empty() || other.key.is_empty() || self.key == other.key)
            && (self.is_exists() || other.is_exists() || self.value == other.value)
    }

    /// As `kubectl describe` would put it, with `*` for any key or value.
    pub fn brief(&self) -> String {
        let target = if self.key.is_empty() {
            "*".into()
        } else if self.is_exists() {
            format!("{}=*", self.key)
        } else if self.value.is_empty() {
            self.key.to_string()
        } else {
            format!("{}={}", self.key, self.value)
        };
        let effect = if self.effect.is_empty() {
            String::new()
        } else {
            format!(":{}", self.effect)
        };
        let seconds = self
            .seconds
            .map(|seconds| format!(" for {seconds}s"))
            .unwrap_or_default();
        format!("{target}{effect}{seconds}")
    }

    /// The API server's rules on how the fields combine. `Gt` and `Lt` may be switched on there.
    pub fn is_well_formed(&self) -> bool {
        let known_operator = matches!(&*self.operator, "" | "Equal" | "Exists" | "Gt" | "Lt");
        let known_effect = matches!(
            &*self.effect,
            "" | NO_SCHEDULE | PREFER_NO_SCHEDULE | NO_EXECUTE
        );
        let seconds_fit = self.seconds.is_none() || self.effect == NO_EXECUTE;
        let target_fits = if self.is_exists() {
            self.value.is_empty()
        } else {
            !self.key.is_empty()
        };
        known_operator && known_effect && seconds_fit && target_fits
    }
}

/// The entries that no other covers, in order, and the first of equal ones.
pub fn pruned<'t, 'a>(
    tolerations: impl IntoIterator<Item = &'t Toleration<'a>>,
) -> Vec<&'t Toleration<'a>> {
    let mut kept: Vec<&Toleration<'_>> = Vec::new();
    for toleration in tolerations {
        if !kept.iter().any(|earlier| earlier.covers(toleration)) {
            kept.retain(|earlier| !toleration.covers(earlier));
            kept.push(toleration);
        }
    }
    kept
}

/// Reads a list that outlives its text, into a `Vec` or an `Option` of one.
pub fn owned<'de, D: Deserializer<'de>, T: From<Vec<Toleration<'static>>>>(
    deserializer: D,
) -> Result<T, D::Error> {
    let borrowed = super::capped_collections::List::<Toleration<'de>>::deserialize(deserializer)?;
    Ok(borrowed
        .iter()
        .map(Toleration::to_static)
        .collect::<Vec<_>>()
        .into())
}

impl fmt::Display for Toleration<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut parts = Vec::new();
        if !self.key.is_empty() {
            parts.push(format!("key: {}", self.key));
        }
        if !self.operator.is_empty() {
            parts.push(format!("operator: {}", self.operator));
        }
        if !self.value.is_empty() {
            parts.push(format!("value: {:?}", &*self.value));
        }
        if !self.effect.is_empty() {
            parts.push(format!("effect: {}", self.effect));
        }
        if let Some(seconds) = self.seconds {
            parts.push(format!("tolerationSeconds: {seconds}"));
        }
        write!(f, "{{{}}}", parts.join(", "))
    }
}
