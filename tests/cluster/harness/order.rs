//! Other orders than the written one, to show that no scenario relies on another.

use std::hash::{DefaultHasher, Hash, Hasher};

use super::group::Group;

/// `reverse`, or a number that seeds a shuffle.
const VARIABLE: &str = "TEST_ORDER";

pub fn arrange(groups: &mut [Group]) {
    match std::env::var(VARIABLE).unwrap_or_default().as_str() {
        "" => {}
        "reverse" => reverse(groups),
        other => match other.parse() {
            Ok(seed) => shuffle(groups, seed),
            Err(_) => panic!("{VARIABLE} is {other}; use `reverse` or a number"),
        },
    }
}

fn reverse(groups: &mut [Group]) {
    groups.reverse();
    for group in groups {
        group.scenarios.reverse();
    }
}

/// By a hash of each name, so that two scenarios keep their order when others are left out.
fn shuffle(groups: &mut [Group], seed: u64) {
    let rank = |name: &str| {
        let mut hasher = DefaultHasher::new();
        (seed, name).hash(&mut hasher);
        hasher.finish()
    };
    groups.sort_by_key(|group| group.scenarios.first().map(|first| rank(&first.name)));
    for group in groups {
        group.scenarios.sort_by_key(|scenario| rank(&scenario.name));
    }
}
