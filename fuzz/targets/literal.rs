//! Reads CEL string literals, to check the ones that Berth writes.

/// The text of exactly one literal, as CEL reads the escapes that `quoted` may use.
pub fn unquoted(literal: &str) -> Option<String> {
    let mut chars = literal.strip_prefix('"')?.chars();
    let mut text = String::new();
    loop {
        match chars.next().filter(|c| (' '..='~').contains(c))? {
            '"' => return chars.next().is_none().then_some(text),
            '\\' => match chars.next()? {
                'U' => {
                    let digits: String = chars.by_ref().take(8).collect();
                    text.push(char::from_u32(u32::from_str_radix(&digits, 16).ok()?)?);
                }
                escaped @ ('"' | '\\') => text.push(escaped),
                _ => return None,
            },
            plain => text.push(plain),
        }
    }
}
