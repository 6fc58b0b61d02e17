//! One replica's part in a CA rotation. A new CA joins the bundle, serves once every API server has
//! had time to see it, and the old one leaves after every replica has had time to switch.

use std::time::{Duration, Instant};

use jiff::Timestamp;

use crate::Lifetime;

/// The old CA stays for this many settling times after the bundle last changed.
const RETIRE_FACTOR: u32 = 12;
const END: &str = "-----END CERTIFICATE-----";

fn blocks(bundle: &str) -> impl Iterator<Item = &str> {
    bundle
        .split_inclusive(END)
        .filter(|block| block.ends_with(END))
        .map(str::trim)
}

pub fn contains(bundle: &str, ca: &str) -> bool {
    blocks(ca).all(|wanted| blocks(bundle).any(|block| block == wanted))
}

/// `bundle` with each of `required`, and without what has expired. The others stay unless `retire`.
pub fn next_bundle(bundle: &str, required: &[&str], retire: bool, now: Timestamp) -> String {
    let required: Vec<&str> = required.iter().flat_map(|ca| blocks(ca)).collect();
    let is_live = |block: &&str| {
        Lifetime::of_pem(block.as_bytes()).is_ok_and(|life| life.not_after > now.as_second())
    };
    let kept = blocks(bundle).filter(|block| !retire || required.contains(block));
    let added = required
        .iter()
        .copied()
        .filter(|block| !contains(bundle, block));
    let mut all: Vec<&str> = kept.chain(added).filter(is_live).collect();
    all.dedup();
    all.iter().flat_map(|block| [block, "\n"]).collect()
}

/// How long the newest CA has been trusted, as this replica has seen it.
pub struct TrustClock {
    settle: Duration,
    ca: String,
    bundles: Vec<String>,
    trusted_since: Option<Instant>,
    unchanged_since: Instant,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Phase {
    Settling,
    Serving,
    Retiring,
}

impl TrustClock {
    pub fn new(settle: Duration, now: Instant) -> Self {
        Self {
            settle,
            ca: String::new(),
            bundles: Vec::new(),
            trusted_since: None,
            unchanged_since: now,
        }
    }

    pub fn observe(&mut self, ca: &str, bundles: Vec<String>, now: Instant) -> Phase {
        let trusted = !bundles.is_empty() && bundles.iter().all(|bundle| contains(bundle, ca));
        if !trusted {
            self.trusted_since = None;
        } else if self.ca != ca || self.trusted_since.is_none() {
            self.trusted_since = Some(now);
        }
        if self.ca != ca || self.bundles != bundles {
            self.ca = ca.into();
            self.bundles = bundles;
            self.unchanged_since = now;
        }
        match self.trusted_since {
            Some(_) if now - self.unchanged_since >= self.settle * RETIRE_FACTOR => Phase::Retiring,
            Some(since) if now - since >= self.settle => Phase::Serving,
            _ => Phase::Settling,
        }
    }
}

#[cfg(test)]
mod tests {
    #![expect(clippy::disallowed_methods, reason = "an Instant has no other source")]

    use super::*;
    use crate::Identity;

    #[test]
    fn a_ca_joins_then_serves_then_displaces_the_old_one() {
        let now = Timestamp::now();
        let start = Instant::now();
        let second = Duration::from_secs(1);
        let issue = |validity| {
            Identity::issue(&["a".into()], now, second * validity)
                .unwrap()
                .ca
        };
        let old = issue(100);
        let new = issue(1000);
        let both = next_bundle(&old, &[&new, &old], false, now);
        assert_eq!(both, format!("{old}{new}"));

        let mut clock = TrustClock::new(second * 5, start);
        let mut at = |seconds, bundle: &str| {
            clock.observe(&new, vec![bundle.into()], start + second * seconds)
        };
        assert_eq!(at(100, &old), Phase::Settling);
        assert_eq!(at(200, &both), Phase::Settling);
        assert_eq!(at(204, &both), Phase::Settling);
        assert_eq!(at(205, &both), Phase::Serving);
        assert_eq!(at(260, &both), Phase::Retiring);
        assert_eq!(at(261, &new), Phase::Serving);

        assert_eq!(next_bundle(&both, &[&new], true, now), new);
        assert_eq!(next_bundle(&both, &[&new], false, now + second * 101), new);
        assert_eq!(next_bundle("", &[&new, &new], false, now), new);
    }
}
