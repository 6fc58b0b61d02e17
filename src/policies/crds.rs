//! `berth crds`

use berth_admission::policy::{Kind, crd};

use crate::cli::exit::Finished;
use crate::cli::format::Format;

#[derive(clap::Args)]
pub struct Args {
    /// The format to print
    #[arg(short, long, default_value = "yaml")]
    output: Format,
}

pub fn run(args: &Args) -> Finished {
    args.output
        .print_objects(&[crd::definition(Kind::Policy), crd::definition(Kind::Pool)])?;
    Ok(true)
}
