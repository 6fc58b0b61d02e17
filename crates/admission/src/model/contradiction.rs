//! Whether any set of labels could meet some requirements together.

use std::collections::BTreeSet;

use super::Labelled;
use super::node::{BETA_OS_LABEL, OS_LABEL};
use super::selector::Requirement;

/// A requirement that no object with the labels `fixed` could meet together with the others. Of
/// several on one key, it is the last.
pub fn contradiction<'r>(
    fixed: &impl Labelled,
    requirements: impl IntoIterator<Item = &'r Requirement>,
) -> Option<&'r Requirement> {
    let mut open = Vec::new();
    for requirement in requirements {
        match fixed_value(fixed, &requirement.key) {
            Some(value) if !requirement.holds_for(Some(value)) => return Some(requirement),
            Some(_) => {}
            None => open.push(requirement),
        }
    }
    open.sort_by_key(|requirement| stable_name(&requirement.key));
    open.chunk_by(|a, b| stable_name(&a.key) == stable_name(&b.key))
        .find(|on_one_key| !can_all_hold(on_one_key))
        .and_then(|on_one_key| on_one_key.last().copied())
}

/// The kubelet gives both labels of the OS one value.
pub fn stable_name(key: &str) -> &str {
    if key == BETA_OS_LABEL { OS_LABEL } else { key }
}

fn fixed_value<'l>(fixed: &'l impl Labelled, key: &str) -> Option<&'l str> {
    match stable_name(key) {
        OS_LABEL => fixed.label(OS_LABEL).or(fixed.label(BETA_OS_LABEL)),
        key => fixed.label(key),
    }
}

fn can_all_hold(on_one_key: &[&Requirement]) -> bool {
    if on_one_key
        .iter()
        .all(|requirement| requirement.holds_for(None))
    {
        return true;
    }
    let mut allowed: Option<BTreeSet<&str>> = None;
    let mut excluded = BTreeSet::new();
    // A label's value has no sign.
    let (mut above, mut below, mut is_number) = (-1, i64::MAX, false);
    for requirement in on_one_key {
        let values = requirement.values.iter().map(String::as_str);
        let bound = requirement
            .values
            .first()
            .and_then(|text| text.parse().ok());
        match (requirement.operator.as_str(), bound) {
            ("Exists", _) => {}
            ("NotIn", _) => excluded.extend(values),
            ("In", _) => {
                let so_far = |value: &&str| allowed.as_ref().is_none_or(|set| set.contains(value));
                allowed = Some(values.filter(so_far).collect());
            }
            ("Gt", Some(bound)) => (above, is_number) = (above.max(bound), true),
            ("Lt", Some(bound)) => (below, is_number) = (below.min(bound), true),
            _ => return false,
        }
    }
    let is_in_range = |value: &str| value.parse().is_ok_and(|n: i64| above < n && n < below);
    match allowed {
        Some(allowed) => allowed
            .difference(&excluded)
            .any(|value| !is_number || is_in_range(value)),
        // No list excludes a number, which may be written with zeros in front.
        None => above.saturating_add(1) < below,
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::Labels;

    #[test]
    fn requirements_contradict_just_when_no_value_meets_them() {
        let mut all = vec![
            Requirement::new("k", "Exists", &[]),
            Requirement::new("k", "DoesNotExist", &[]),
        ];
        for values in [&["a"][..], &["2"], &["a", "2"], &["1", "3"]] {
            all.extend(["In", "NotIn"].map(|operator| Requirement::new("k", operator, values)));
        }
        for bound in ["0", "1", "2", "3"] {
            all.extend(["Gt", "Lt"].map(|operator| Requirement::new("k", operator, &[bound])));
        }
        let values = ["a", "b", "0", "1", "2", "3", "4", "01", "02", "03"];
        for a in &all {
            for b in &all {
                for c in &all {
                    let meets = |value| [a, b, c].iter().all(|r| r.holds_for(value));
                    let is_met = meets(None) || values.map(Some).into_iter().any(meets);
                    let found = contradiction(&Labels::default(), [a, b, c]);
                    assert_eq!(found.is_none(), is_met, "{a}; {b}; {c}");
                    let fixed = contradiction(&Labels::from_iter([("k", "2")]), [a, b, c]);
                    assert_eq!(fixed.is_none(), meets(Some("2")), "{a}; {b}; {c}");
                }
            }
        }
    }
}
