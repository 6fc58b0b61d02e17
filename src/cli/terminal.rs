//! Writing to a person or a pipe.

use std::fmt::Display;
use std::io::{ErrorKind, Write};
use std::sync::OnceLock;

use anstyle::{AnsiColor, Style};
use berth_admission::wording::printable;

#[derive(Clone, Copy)]
pub struct Tone(Style);

pub const GOOD: Tone = Tone(AnsiColor::Green.on_default());
pub const WARN: Tone = Tone(AnsiColor::Yellow.on_default());
pub const BAD: Tone = Tone(AnsiColor::Red.on_default().bold());
pub const BOLD: Tone = Tone(Style::new().bold());
pub const PLAIN: Tone = Tone(Style::new());
pub const DIM: Tone = Tone(Style::new().dimmed());

impl Tone {
    pub fn paint(self, text: impl Display) -> String {
        format!("{}{}{:#}", self.0, safe(text), self.0)
    }
}

/// For any text that comes from a file or a cluster.
pub fn safe(text: impl Display) -> String {
    printable(&text.to_string()).into_owned()
}

static OUTPUT_FAILURE: OnceLock<String> = OnceLock::new();

/// A result. A reader that has gone away, as `head` does, is no failure.
pub fn print(line: impl Display) {
    record(writeln!(anstream::stdout().lock(), "{line}"));
}

pub(super) fn record(written: std::io::Result<()>) {
    if let Err(error) = written
        && error.kind() != ErrorKind::BrokenPipe
    {
        let _ = OUTPUT_FAILURE.set(error.to_string());
    }
}

/// Fails if any result could not be written.
pub fn finish() -> anyhow::Result<()> {
    if let Some(error) = OUTPUT_FAILURE.get() {
        anyhow::bail!("can't write the output: {error}");
    }
    Ok(())
}

/// Anything but a result.
pub fn say(line: impl Display) {
    let _ = writeln!(anstream::stderr().lock(), "{line}");
}

pub fn warn(message: impl Display) {
    say(format_args!("{} {}", WARN.paint("warning:"), safe(message)));
}

pub fn complain(message: impl Display) {
    say(format_args!("{} {}", BAD.paint("error:"), safe(message)));
}

/// None if the output goes to a pipe and `COLUMNS` is not set, so that lines stay whole for `grep`.
pub fn columns() -> Option<usize> {
    let given = std::env::var("COLUMNS")
        .ok()
        .and_then(|text| text.parse().ok());
    let measured =
        || terminal_size::terminal_size_of(std::io::stdout()).map(|(width, _)| width.0.into());
    given
        .or_else(measured)
        .map(|columns: usize| columns.max(40))
}

/// No word is broken, and nor is a command in backticks, which must paste as one line.
pub fn wrap(text: &str, first: &str, rest: &str, columns: usize) -> Vec<String> {
    // `safe` leaves no control character, so this one can stand for a space that doesn't break.
    const GLUE: &str = "\u{1f}";
    let parts = Vec::from_iter(safe(text).split('`').enumerate().map(|(index, part)| {
        if index % 2 == 1 {
            part.replace(' ', GLUE)
        } else {
            part.into()
        }
    }));
    let options = textwrap::Options::new(columns)
        .initial_indent(first)
        .subsequent_indent(rest)
        .break_words(false)
        .word_splitter(textwrap::WordSplitter::NoHyphenation);
    let text = parts.join("`");
    Vec::from_iter(
        textwrap::wrap(&text, options)
            .iter()
            .map(|line| line.replace(GLUE, " ")),
    )
}

/// Lines after the first hang below `lead`.
pub fn paragraph(tone: Tone, lead: &str, text: &str) {
    for line in wrap(
        text,
        lead,
        &" ".repeat(lead.len()),
        columns().unwrap_or(usize::MAX),
    ) {
        print(tone.paint(line));
    }
}

/// Aligned columns, as kubectl prints them. The cells are already safe.
pub fn table(header: &[&str], rows: impl IntoIterator<Item = Vec<String>>) -> String {
    let mut all: Vec<Vec<String>> = vec![header.iter().map(|title| BOLD.paint(title)).collect()];
    all.extend(rows);
    let mut widths = vec![0; header.len()];
    for row in &all {
        for (widest, cell) in widths.iter_mut().zip(row) {
            *widest = width(cell).max(*widest);
        }
    }
    let mut lines = Vec::new();
    for row in &all {
        let mut line = String::new();
        for (widest, cell) in widths.iter().zip(row) {
            line += cell;
            line += &" ".repeat(widest + 2 - width(cell));
        }
        lines.push(line.trim_end().to_owned());
    }
    lines.join("\n")
}

/// Without its colours.
pub fn width(cell: &str) -> usize {
    anstream::adapter::strip_str(cell)
        .map(|part| part.chars().count())
        .sum()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_command_stays_on_one_line() {
        let lines = wrap(
            "if so, run `ls --all --long folder` and wait",
            "# ",
            "# ",
            16,
        );
        assert_eq!(
            lines,
            ["# if so, run", "# `ls --all --long folder`", "# and wait"]
        );
    }
}
