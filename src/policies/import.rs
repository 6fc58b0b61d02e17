//! `berth import`

use std::path::PathBuf;

use anyhow::ensure;
use berth_admission::import::Import;
use berth_admission::webhook_configuration::ENABLED_LABEL;
use berth_admission::wording::counted;

use crate::cli::exit::Finished;
use crate::cli::flags;
use crate::cli::format::Format;
use crate::cli::terminal::{complain, say, warn};
use crate::files;

#[derive(clap::Args)]
pub struct Args {
    /// ServiceMeshControlPlanes or Namespaces: a file, a folder, or - for standard input (repeatable)
    #[arg(short, long, value_name = "FILE|DIR|-", required = true)]
    filename: Vec<PathBuf>,
    /// The namespace of a control plane that names none
    #[arg(short, long, default_value = "istio-system", value_parser = flags::namespace)]
    namespace: String,
    /// The format to print
    #[arg(short, long, default_value = "yaml")]
    output: Format,
}

pub fn run(args: &Args) -> Finished {
    let import = Import::read(&files::read_all(&args.filename)?, &args.namespace);
    for note in &import.notes {
        warn(note);
    }
    // Half of the output, piped into kubectl, would look like the whole.
    if !import.errors.is_empty() {
        for error in &import.errors {
            complain(error);
        }
        return Ok(false);
    }
    let others = counted(import.passed_over, "object");
    ensure!(
        !import.resources.is_empty() || import.notes.is_empty(),
        "there is nothing to import, for the reasons above"
    );
    ensure!(
        !import.resources.is_empty(),
        "found nothing to import in {others}: no control plane or Namespace places pods"
    );
    args.output.print_objects(&import.resources)?;
    say(format_args!(
        "Made {}, and passed over {others}. Label each namespace {ENABLED_LABEL}=true, then remove the old settings. \
         Set a node-selector annotation to \"\" instead: without it, the cluster's default selector would apply.",
        counted(import.resources.len(), "policy")
    ));
    Ok(true)
}
