//! `berth crds`

use super::exit::Finished;
use super::format::Format;
use crate::domain::policy::{Kind, crd};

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
