//! `berth schema`

use berth_admission::policy::{Kind, json_schema};

use crate::cli::exit::Finished;
use crate::cli::format::Format;

#[derive(clap::Args)]
pub struct Args {
    /// Only for this resource [default: one schema for both]
    #[arg(ignore_case = true)]
    kind: Option<Kind>,
    /// The format to print
    #[arg(short, long, default_value = "json")]
    output: Format,
}

pub fn run(args: &Args) -> Finished {
    let schema = args.kind.map_or_else(json_schema::of_both, json_schema::of);
    args.output.print(&schema)?;
    Ok(true)
}
