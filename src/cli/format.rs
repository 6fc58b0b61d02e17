//! Results as data.

use std::io::{self, BufWriter, Write};

use berth_admission::wording::steers_display;
use serde::Serialize;

use super::terminal::{print, record};

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub enum Format {
    Json,
    Yaml,
}

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
enum Output {
    Json,
    Yaml,
    Wide,
}

/// The flags of a command that prints a table.
#[derive(clap::Args)]
pub struct Listing {
    /// Print the results as data, or with every column and nothing shortened
    #[arg(short, long)]
    output: Option<Output>,
    /// Print only the table's rows
    #[arg(long)]
    pub no_headers: bool,
}

impl Listing {
    pub fn format(&self) -> Option<Format> {
        match self.output? {
            Output::Json => Some(Format::Json),
            Output::Yaml => Some(Format::Yaml),
            Output::Wide => None,
        }
    }

    pub fn is_wide(&self) -> bool {
        self.output == Some(Output::Wide)
    }

    pub fn print(&self, table: &str) {
        table.lines().skip(self.no_headers.into()).for_each(print);
    }
}

fn needs_escape(c: char) -> bool {
    c != '\n' && steers_display(c)
}

/// JSON escapes only ASCII's control characters, and a terminal acts on others too.
struct Escaping<W>(W);

impl<W: Write> Write for Escaping<W> {
    /// serde_json writes no character in two parts.
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let text = std::str::from_utf8(bytes).map_err(io::Error::other)?;
        let mut rest = 0;
        for (at, c) in text.char_indices().filter(|(_, c)| needs_escape(*c)) {
            write!(self.0, "{}\\u{:04x}", &text[rest..at], u32::from(c))?;
            rest = at + c.len_utf8();
        }
        self.0.write_all(&bytes[rest..])?;
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        self.0.flush()
    }
}

fn write_json(value: &impl Serialize) -> io::Result<()> {
    let mut out = Escaping(BufWriter::new(io::stdout().lock()));
    serde_json::to_writer_pretty(&mut out, value)?;
    writeln!(out)?;
    out.flush()
}

impl Format {
    pub fn print(self, value: &impl Serialize) -> anyhow::Result<()> {
        match self {
            Self::Json => record(write_json(value)),
            Self::Yaml => {
                let yaml = berth_admission::yaml::write(value)?;
                // The YAML writer leaves some of these bare, and JSON is YAML too.
                if yaml.contains(needs_escape) {
                    record(write_json(value));
                } else {
                    print(yaml.trim_end());
                }
            }
        }
        Ok(())
    }

    /// Kubernetes objects, in a form that `kubectl apply -f -` takes.
    pub fn print_objects(self, objects: &[serde_json::Value]) -> anyhow::Result<()> {
        if self == Self::Json {
            return self
                .print(&serde_json::json!({"apiVersion": "v1", "kind": "List", "items": objects}));
        }
        for object in objects {
            print("---");
            self.print(object)?;
        }
        Ok(())
    }
}
