//! What Kubernetes accepts as a name, a label key and a label value. Each error says what to change.

use anyhow::{anyhow, bail};

use super::Labels;

pub type Validity = Result<(), &'static str>;

pub fn label_key(key: &str) -> Validity {
    let name = match key.split_once('/') {
        Some((prefix, _)) if subdomain(prefix).is_err() => {
            return Err("before the slash, use a lower-case DNS name of at most 253 characters");
        }
        Some((_, name)) => name,
        None => key,
    };
    if name.is_empty() {
        return Err("give it a name, such as `team` or `example.com/team`");
    }
    label_value(name)
}

pub fn label_value(value: &str) -> Validity {
    let edge = |c: char| c.is_ascii_alphanumeric();
    if !value
        .chars()
        .all(|c| edge(c) || matches!(c, '-' | '_' | '.'))
    {
        Err("use only letters, digits, `-`, `_` and `.`")
    } else if value.len() > 63 {
        Err("use at most 63 characters")
    } else if value.is_empty() || (value.starts_with(edge) && value.ends_with(edge)) {
        Ok(())
    } else {
        Err("begin and end it with a letter or a digit")
    }
}

fn is_dns_part(part: &str) -> bool {
    let edge = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit();
    part.starts_with(edge) && part.ends_with(edge) && part.chars().all(|c| edge(c) || c == '-')
}

pub fn subdomain(name: &str) -> Validity {
    if name.len() <= 253 && name.split('.').all(is_dns_part) {
        return Ok(());
    }
    Err(
        "use at most 253 lower-case letters, digits, `-` and `.`, with a letter or digit at each end",
    )
}

pub fn namespace_name(name: &str) -> Validity {
    if name.len() <= 63 && is_dns_part(name) {
        return Ok(());
    }
    Err("use at most 63 lower-case letters, digits and inner `-`; there are no wildcards")
}

/// Whether the prefix of `key` is `domain` or lies under it.
pub fn key_in_domain(key: &str, domain: &str) -> bool {
    let rest = key
        .split_once('/')
        .and_then(|(prefix, _)| prefix.strip_suffix(domain));
    rest.is_some_and(|rest| rest.is_empty() || rest.ends_with('.'))
}

/// Reads `key=value,key=value` as the PodNodeSelector admission plugin does.
pub fn label_list(text: &str) -> anyhow::Result<Labels> {
    if text.is_empty() {
        return Ok(Labels::default());
    }
    text.split(',').map(label_pair).collect()
}

fn label_pair(piece: &str) -> anyhow::Result<(&str, &str)> {
    let Some((key, value)) = piece.split_once('=') else {
        bail!("{piece:?} is not key=value");
    };
    let key = key.trim();
    let value = value.trim();
    label_key(key).map_err(|fix| anyhow!("{key:?} is not a label key: {fix}"))?;
    label_value(value).map_err(|fix| anyhow!("{value:?} is not a label value: {fix}"))?;
    Ok((key, value))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn label_keys() {
        for good in [
            "a",
            "A_b.c-9",
            "node-role.kubernetes.io/infra",
            &"a".repeat(63),
        ] {
            assert_eq!(label_key(good), Ok(()), "{good}");
        }
        for bad in [
            "",
            "/a",
            "a/",
            "a/b/c",
            "A.io/b",
            "a..b/c",
            "-a",
            "a b",
            "é",
            &"a".repeat(64),
        ] {
            assert!(label_key(bad).is_err(), "{bad}");
        }
    }

    #[test]
    fn label_lists() {
        assert_eq!(label_list(" a = 1 ,b=,a=2").unwrap().to_string(), "a=2,b=");
        for bad in ["a==1", "a!=1", "a in (1)", "a=1,", " "] {
            assert!(label_list(bad).is_err(), "{bad}");
        }
    }
}
