//! The command line. Each command gathers, then renders. Results go to stdout, all else to stderr.

mod args;
mod check;
mod consent;
mod crds;
mod doctor;
mod explain;
mod import;
mod pool;
mod progress;
mod reach;
mod restart;
mod serve;
mod status;
mod sync;
mod terminal;

use std::process::ExitCode;

use clap::{CommandFactory, Parser, Subcommand};

use self::args::Connection;
use self::terminal::{BAD, say};

/// Decides where Kubernetes pods run, and how long they wait on a failed node
#[derive(Parser)]
#[command(name = "berth", version, max_term_width = 110)]
#[command(
    after_help = "Exit status: 0 for success, 1 for a finding or a failure, 2 for wrong usage."
)]
struct Cli {
    #[command(subcommand)]
    command: Command,
    #[command(flatten)]
    connection: Connection,
}

#[derive(Subcommand)]
enum Command {
    /// Run the webhook
    Serve(serve::Args),
    /// Validate BerthPolicy and BerthPool files
    Check(check::Args),
    /// Show what each workload's pods would get, and why
    Explain(explain::Args),
    /// Prove through the API server that the install works, or name the cause
    Doctor(doctor::Args),
    /// Show how long running workloads really wait, and whether they match the policy
    Status(status::Args),
    /// Bring running pods into line with the policy
    Sync(sync::Args),
    /// Turn a Maistra control plane or namespace annotations into policies
    Import(import::Args),
    /// List, enroll, drain and uncordon node pools
    #[command(subcommand)]
    Pool(pool::Command),
    /// Print the CustomResourceDefinitions
    Crds(crds::Args),
    /// Print a shell's completion script
    Completions { shell: clap_complete::Shell },
}

/// Whether a command that ran to its end found all well.
type Finished = anyhow::Result<bool>;

/// Wrong usage that the parser can't see.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
struct Usage(String);

pub fn main() -> ExitCode {
    let cli = Cli::parse();
    let runtime = tokio::runtime::Builder::new_multi_thread()
        .worker_threads(1)
        .enable_all()
        .build();
    let result = runtime.map_err(anyhow::Error::from).and_then(|runtime| {
        let result = runtime.block_on(run(cli));
        runtime.shutdown_background();
        result
    });
    match result.and_then(|well| terminal::finish().map(|()| well)) {
        Ok(true) => ExitCode::SUCCESS,
        Ok(false) => ExitCode::FAILURE,
        Err(error) => {
            say(format_args!(
                "{} {}",
                BAD.paint("error:"),
                terminal::safe(format!("{error:#}"))
            ));
            ExitCode::from(if error.is::<Usage>() { 2 } else { 1 })
        }
    }
}

async fn run(
    Cli {
        command,
        connection,
    }: Cli,
) -> Finished {
    match command {
        Command::Serve(args) => serve::run(args, &connection).await,
        Command::Check(args) => check::run(&args),
        Command::Explain(args) => explain::run(&args, &connection).await,
        Command::Doctor(args) => doctor::run(&args, &connection).await,
        Command::Status(args) => status::run(&args, &connection).await,
        Command::Sync(args) => sync::run(&args, &connection).await,
        Command::Import(args) => import::run(&args),
        Command::Pool(command) => pool::run(&command, &connection).await,
        Command::Crds(args) => crds::run(&args),
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Cli::command(), "berth", &mut script);
            terminal::print(String::from_utf8_lossy(&script).trim_end());
            Ok(true)
        }
    }
}
