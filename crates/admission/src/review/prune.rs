//! Empties the maps and lists of a review that Berth doesn't read, before the JSON parser sees it.
//!
//! They are most of a pod, and the parser would spend more on skipping them than the rest of the
//! request costs. Here only their brackets are found, 64 bytes at a time.

use wide::u8x64;

enum Treatment {
    Enter,
    Keep,
    Empty,
}

/// Every field that the views of pods and nodes read in the webhook, and that holds a map or a
/// list, must be named here, and the test in `views_survive` finds one that isn't. `before` is the
/// text up to the value's opening bracket.
fn treatment(before: &[u8]) -> Treatment {
    let key = before
        .trim_ascii_end()
        .strip_suffix(b":")
        .and_then(|rest| rest.trim_ascii_end().strip_suffix(b"\""));
    match key.and_then(|rest| rest.rsplit(|byte| *byte == b'"').next()) {
        // The root, or an item of a list.
        None => Treatment::Enter,
        Some(
            b"request"
            | b"object"
            | b"oldObject"
            | b"metadata"
            | b"managedFields"
            | b"fieldsV1"
            | b"f:spec"
            | b"spec"
            | b"containers"
            | b"initContainers"
            | b"affinity"
            | b"podAffinity"
            | b"podAntiAffinity"
            | b"topologySpreadConstraints",
        ) => Treatment::Enter,
        Some(
            b"kind" | b"labels" | b"annotations" | b"ownerReferences" | b"tolerations"
            | b"nodeSelector" | b"nodeAffinity" | b"resources" | b"taints",
        ) => Treatment::Keep,
        Some(escaped) if escaped.contains(&b'\\') => Treatment::Keep,
        Some(_) => Treatment::Empty,
    }
}

/// Writes `json` into `sifted`. Returns false if its brackets or quotes don't pair up.
pub fn prune(json: &str, pruned: &mut String) -> bool {
    pruned.reserve(json.len() / 2);
    let mut strings = Strings::default();
    let mut copied = 0;
    // Within a value that is kept or emptied: how deep, and which of the two.
    let mut depth = 0usize;
    let mut emptying = false;
    let (blocks, rest) = json.as_bytes().as_chunks::<64>();
    let mut last = [b' '; 64];
    last[..rest.len()].copy_from_slice(rest);
    for (index, block) in blocks.iter().chain([&last]).enumerate() {
        let Brackets { opening, closing } = strings.brackets_outside(block);
        let mut brackets = opening | closing;
        while brackets != 0 {
            let bit = brackets.trailing_zeros();
            brackets &= brackets - 1;
            let at = index * 64 + bit as usize;
            let opens = (opening >> bit & 1) as usize;
            if depth > 0 {
                // One up or one down, without a branch that the processor could not predict.
                depth = depth + 2 * opens - 1;
                if depth == 0 && emptying {
                    copied = at;
                }
            } else if opens == 1 {
                match treatment(&json.as_bytes()[..at]) {
                    Treatment::Enter => {}
                    Treatment::Keep => {
                        depth = 1;
                        emptying = false;
                    }
                    Treatment::Empty => {
                        pruned.push_str(&json[copied..=at]);
                        depth = 1;
                        emptying = true;
                    }
                }
            }
        }
    }
    pruned.push_str(&json[copied..]);
    depth == 0 && strings.inside == 0
}

/// The brackets of one block. In each mask, here and below, bit n stands for byte n.
struct Brackets {
    opening: u64,
    closing: u64,
}

/// What carries over from one block to the next.
#[derive(Default)]
struct Strings {
    /// All ones if the next block begins within a string.
    inside: u64,
    /// 1 if its first byte follows a backslash.
    escaped: u64,
}

impl Strings {
    /// The brackets that are not within a string.
    fn brackets_outside(&mut self, block: &[u8; 64]) -> Brackets {
        let bytes = u8x64::from_array(*block);
        let find = |bytes: u8x64, wanted: u8| bytes.simd_eq(u8x64::splat(wanted)).to_bitmask();

        let mut escaped = std::mem::take(&mut self.escaped);
        let mut backslashes = find(bytes, b'\\') & !escaped;
        while backslashes != 0 {
            let first = backslashes & backslashes.wrapping_neg();
            escaped |= first << 1;
            self.escaped = first >> 63;
            backslashes &= !(first | first << 1);
        }

        // A byte is within a string if an odd number of quotes come up to it.
        let quotes = find(bytes, b'"') & !escaped;
        let inside = [1, 2, 4, 8, 16, 32]
            .iter()
            .fold(quotes, |mask, shift| mask ^ mask << shift)
            ^ self.inside;
        self.inside = (inside >> 63).wrapping_neg();

        // `[` and `]` differ from `{` and `}` in one bit.
        let folded = bytes | u8x64::splat(0x20);
        Brackets {
            opening: find(folded, b'{') & !inside,
            closing: find(folded, b'}') & !inside,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn pruned(json: &str) -> Option<String> {
        let mut out = String::new();
        prune(json, &mut out).then_some(out)
    }

    #[test]
    fn strings_and_escapes_hide_brackets_at_every_offset() {
        for padding in 0..130 {
            let start = format!(
                r#"{{"a":"{}\\","#,
                "é".repeat(padding / 2) + &"x".repeat(padding % 2)
            );
            let json = start.clone()
                + r#""env":[{"k":"]\\\"]"}],"spec" : {"labels":{"a":{"b":1}},"x":{"y":[]},"\u0078":[1]}}"#;
            let expected =
                start + r#""env":[],"spec" : {"labels":{"a":{"b":1}},"x":{},"\u0078":[1]}}"#;
            assert_eq!(pruned(&json), Some(expected));
        }
    }

    #[test]
    fn what_ends_early_is_not_sifted() {
        assert_eq!([r#"{"a":[[1]"#, r#"{"a":"b}"#].map(pruned), [None, None]);
    }
}
