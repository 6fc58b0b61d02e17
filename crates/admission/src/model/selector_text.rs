//! Label selectors as kubectl's `-l` takes them.

use anyhow::anyhow;

use super::selector::{Requirement, Selector};
use super::syntax;

impl std::str::FromStr for Selector {
    type Err = anyhow::Error;

    fn from_str(text: &str) -> anyhow::Result<Self> {
        let mut in_list = false;
        let separates = |c: char| {
            in_list = c == '(' || (in_list && c != ')');
            c == ',' && !in_list
        };
        let mut selector = Self::default();
        for part in text.split(separates).map(str::trim) {
            let requirement = requirement(part).map_err(|fix| anyhow!("{part:?} is not a requirement such as key=value, key!=value, key, !key or key in (a,b): {fix}"))?;
            selector.match_expressions.push(requirement);
        }
        Ok(selector)
    }
}

fn requirement(text: &str) -> Result<Requirement, &'static str> {
    let (key, operator, values) = if let Some((head, list)) = text.split_once('(') {
        let values = list
            .strip_suffix(')')
            .ok_or("close the bracket")?
            .split(',')
            .collect();
        match head.split_whitespace().collect::<Vec<_>>()[..] {
            [key, "in"] => (key, "In", values),
            [key, "notin"] => (key, "NotIn", values),
            _ => return Err("put `in` or `notin` before a list"),
        }
    } else if let Some((key, value)) = text.split_once("!=") {
        (key, "NotIn", vec![value])
    } else if let Some((key, value)) = text.split_once("==").or(text.split_once('=')) {
        (key, "In", vec![value])
    } else if let Some(key) = text.strip_prefix('!') {
        (key, "DoesNotExist", Vec::new())
    } else {
        (text, "Exists", Vec::new())
    };
    let key = key.trim();
    syntax::label_key(key)?;
    let values: Vec<&str> = values.iter().map(|value| value.trim()).collect();
    values
        .iter()
        .try_for_each(|value| syntax::label_value(value))?;
    Ok(Requirement::new(key, operator, &values))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::Labels;

    #[test]
    fn selectors_read_as_in_kubectl() {
        let labels = Labels::from_iter([("pool", "old"), ("role", "")]);
        for (text, matches) in [
            ("pool=old", Some(true)),
            ("pool == old, role=", Some(true)),
            ("pool!=old", Some(false)),
            ("size!=large,!size,role", Some(true)),
            ("pool in (new, old),role", Some(true)),
            ("pool notin (new,old)", Some(false)),
            ("", None),
            ("pool=old,", None),
            ("pool in (old", None),
            ("pool is (old)", None),
            ("pool=a b", None),
        ] {
            let selector = text.parse::<Selector>().ok();
            assert_eq!(
                selector.map(|selector| selector.matches(&labels)),
                matches,
                "{text}"
            );
        }
    }
}
