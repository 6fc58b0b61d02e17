//! `berth check`

use std::path::PathBuf;

use berth_admission::policy;
use berth_admission::wording::counted;
use serde_json::json;

use crate::cli::exit::Finished;
use crate::cli::format::Format;
use crate::cli::policies::failure;
use crate::cli::terminal::{BAD, GOOD, print};
use crate::files;

#[derive(clap::Args)]
#[command(group = clap::ArgGroup::new("input").required(true).multiple(true))]
pub struct Args {
    /// Files or folders, checked together as one set; - reads standard input
    #[arg(value_name = "FILE", group = "input")]
    files: Vec<PathBuf>,
    /// The same, spelled as for kubectl
    #[arg(
        short,
        long,
        alias = "policy",
        value_name = "FILE|DIR|-",
        group = "input"
    )]
    filename: Vec<PathBuf>,
    /// Print the findings as data
    #[arg(short, long)]
    output: Option<Format>,
}

pub fn run(args: &Args) -> Finished {
    let checked = policy::check(&files::read_all(
        &[args.files.as_slice(), &args.filename].concat(),
    )?);
    let valid = checked.compile().is_some();
    let policies = checked.policies.len();
    let pools = checked.pools.len();
    if let Some(format) = args.output {
        format.print(&json!({"valid": valid, "policies": policies, "pools": pools, "findings": checked.findings}))?;
        if checked.is_empty() && checked.findings.is_empty() {
            anyhow::bail!(failure(&checked));
        }
        return Ok(valid);
    }
    for finding in &checked.findings {
        print(finding.render() + "\n");
    }
    let others = match checked.passed_over {
        0 => String::new(),
        count => format!("; passed over {} of other APIs", counted(count, "object")),
    };
    if valid {
        print(format_args!(
            "{} {} and {}{others}",
            GOOD.paint("valid:"),
            counted(policies, "policy"),
            counted(pools, "pool")
        ));
    } else {
        print(format_args!(
            "{} {}{others}",
            BAD.paint("invalid:"),
            failure(&checked)
        ));
    }
    Ok(valid)
}
