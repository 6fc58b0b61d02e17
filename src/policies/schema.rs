//! `berth schema`

use berth_admission::policy::{Kind, json_schema};

use crate::cli::exit::Finished;
use crate::cli::format::Format;

#[derive(Clone, Copy, clap::ValueEnum)]
enum KindFlag {
    #[value(alias = "berthpolicy")]
    Policy,
    #[value(alias = "berthpool")]
    Pool,
}

#[derive(clap::Args)]
pub struct Args {
    /// Only for this resource [default: one schema for both]
    #[arg(ignore_case = true)]
    kind: Option<KindFlag>,
    /// The format to print
    #[arg(short, long, default_value = "json")]
    output: Format,
}

pub fn run(args: &Args) -> Finished {
    let schema = match args.kind {
        Some(KindFlag::Policy) => json_schema::of(Kind::Policy),
        Some(KindFlag::Pool) => json_schema::of(Kind::Pool),
        None => json_schema::of_both(),
    };
    args.output.print(&schema)?;
    Ok(true)
}
