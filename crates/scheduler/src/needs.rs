//! What a team says that its workload needs, in the annotations `min-ready` and `max-outage`.

use berth_admission::model::duration;
use berth_admission::model::metadata::MetadataView;
use berth_admission::wording::clipped;

pub const MIN_READY: &str = "berth.dev/min-ready";
pub const MAX_OUTAGE: &str = "berth.dev/max-outage";

#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[error("the annotation {key} is {value:?}, and must be {expected}")]
pub struct InvalidAnnotation {
    key: &'static str,
    value: String,
    expected: &'static str,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum MinReady {
    Pods(usize),
    Percent(usize),
    Majority,
}

/// Sorts the strictest first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum MaxOutage {
    Seconds(i64),
    Any,
}

/// None if the annotation is absent.
type Stated<T> = Option<Result<T, InvalidAnnotation>>;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct WorkloadNeeds {
    min_ready: Stated<MinReady>,
    max_outage: Stated<MaxOutage>,
}

fn parse_min_ready(text: &str) -> Option<MinReady> {
    if text == "majority" {
        return Some(MinReady::Majority);
    }
    match text.strip_suffix('%') {
        Some(percent) => percent.parse().ok().map(MinReady::Percent),
        None => text.parse().ok().map(MinReady::Pods),
    }
}

fn parse_max_outage(text: &str) -> Option<MaxOutage> {
    if text == "any" {
        return Some(MaxOutage::Any);
    }
    let seconds = duration::parse(text).ok()?.as_secs_f64().ceil();
    Some(MaxOutage::Seconds(seconds as i64))
}

fn stated<T>(
    metadata: &MetadataView<'_>,
    key: &'static str,
    expected: &'static str,
    parse: fn(&str) -> Option<T>,
) -> Stated<T> {
    let text = metadata.annotation(key)?;
    Some(parse(text.trim()).ok_or_else(|| InvalidAnnotation {
        key,
        value: clipped(&text, 40).into(),
        expected,
    }))
}

impl WorkloadNeeds {
    pub fn of(metadata: &MetadataView<'_>) -> Self {
        let counts = "a number of pods, a percentage such as 50%, or majority";
        let times = "a duration such as 90s or 5m, or any";
        Self {
            min_ready: stated(metadata, MIN_READY, counts, parse_min_ready),
            max_outage: stated(metadata, MAX_OUTAGE, times, parse_max_outage),
        }
    }

    pub fn is_empty(&self) -> bool {
        *self == Self::default()
    }

    /// Takes each annotation that `self` lacks from `fallback`.
    pub fn or(self, fallback: &Self) -> Self {
        Self {
            min_ready: self.min_ready.or_else(|| fallback.min_ready.clone()),
            max_outage: self.max_outage.or_else(|| fallback.max_outage.clone()),
        }
    }

    /// An invalid value counts as all the replicas, since whoever wrote it wanted more than the default.
    pub fn min_ready(&self, replicas: usize) -> usize {
        let pods = match self.min_ready {
            None => 1,
            Some(Ok(MinReady::Pods(pods))) => pods,
            Some(Ok(MinReady::Percent(percent))) => replicas.saturating_mul(percent).div_ceil(100),
            Some(Ok(MinReady::Majority)) => replicas / 2 + 1,
            Some(Err(_)) => replicas,
        };
        pods.clamp(1, replicas.max(1))
    }

    /// The namespace's value is both the default and the ceiling. An invalid value loosens nothing.
    pub fn max_outage(&self, namespace: &Self, flag: MaxOutage) -> MaxOutage {
        let ceiling = match namespace.max_outage {
            None => None,
            Some(Ok(limit)) => Some(limit),
            Some(Err(_)) => Some(flag),
        };
        match self.max_outage {
            None => ceiling.unwrap_or(flag),
            Some(Ok(own)) => own.min(ceiling.unwrap_or(MaxOutage::Any)),
            Some(Err(_)) => flag.min(ceiling.unwrap_or(flag)),
        }
    }

    pub fn states_min_ready(&self) -> bool {
        self.min_ready.is_some()
    }

    pub fn states_max_outage(&self) -> bool {
        matches!(self.max_outage, Some(Ok(_)))
    }

    pub fn invalid_min_ready(&self) -> Option<&InvalidAnnotation> {
        self.min_ready.as_ref()?.as_ref().err()
    }

    pub fn invalid_max_outage(&self) -> Option<&InvalidAnnotation> {
        self.max_outage.as_ref()?.as_ref().err()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn needs(key: &str, value: Option<&str>) -> WorkloadNeeds {
        let annotations = value.map(|value| serde_json::json!({key: value}));
        let json = serde_json::json!({"annotations": annotations}).to_string();
        WorkloadNeeds::of(&serde_json::from_str(&json).unwrap())
    }

    #[test]
    fn min_ready_is_kept_between_one_and_the_replicas() {
        for (value, replicas, pods, is_valid) in [
            (None, 5, 1, true),
            (Some("2"), 5, 2, true),
            (Some(" 2\n"), 5, 2, true),
            (Some("0"), 5, 1, true),
            (Some("9"), 5, 5, true),
            (Some("9"), 0, 1, true),
            (Some("50%"), 5, 3, true),
            (Some("50%"), 4, 2, true),
            (Some("18446744073709551615%"), 4, 4, true),
            (Some("majority"), 4, 3, true),
            (Some("majority"), 5, 3, true),
            (Some("most"), 5, 5, false),
            (Some("-1"), 5, 5, false),
            (Some(""), 5, 5, false),
        ] {
            let needs = needs(MIN_READY, value);
            let found = (
                needs.min_ready(replicas),
                needs.invalid_min_ready().is_none(),
            );
            assert_eq!(found, (pods, is_valid), "{value:?} of {replicas}");
        }
    }

    #[test]
    fn a_namespace_gives_the_default_and_the_ceiling_of_max_outage() {
        use MaxOutage::{Any, Seconds};
        for (own, namespace, limit) in [
            (None, None, Seconds(120)),
            (Some("30s"), None, Seconds(30)),
            (Some("any"), None, Any),
            (None, Some("10m"), Seconds(600)),
            (Some("any"), Some("10m"), Seconds(600)),
            (Some("5m"), Some("10m"), Seconds(300)),
            (Some("soon"), Some("10m"), Seconds(120)),
            (Some("soon"), Some("1m"), Seconds(60)),
            (Some("any"), Some("soon"), Seconds(120)),
        ] {
            let found =
                needs(MAX_OUTAGE, own).max_outage(&needs(MAX_OUTAGE, namespace), Seconds(120));
            assert_eq!(found, limit, "{own:?} in {namespace:?}");
        }
    }
}
