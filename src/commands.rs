//! Parses the command line, runs the command, and gives its exit code.

use std::process::ExitCode;

use clap::{CommandFactory, Parser, Subcommand};

use crate::cli::exit::{Finished, Usage};
use crate::cli::flags::{self, Connection};
use crate::cli::format::Format;
use crate::cli::terminal::{self, complain};
use crate::failover::{fence_command, unfence_command};
use crate::policies::{check, crds, explain_command, import, schema};
use crate::running_pods::{status_command, sync_command};
use crate::{cleanup, controller, doctor, forecast, pools, webhook};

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
    /// Lets -n come before the command, as with kubectl. The commands that take it describe it themselves.
    #[arg(short, long, global = true, hide = true, value_parser = flags::namespace)]
    namespace: Option<String>,
}

#[derive(Subcommand)]
enum Command {
    /// Run the webhook
    Serve(webhook::command::Args),
    /// Keep pools' states and reservations, sync running pods and forecast failures, unattended
    Controller(controller::Args),
    /// Validate BerthPolicy and BerthPool files
    Check(check::Args),
    /// Show what each workload's pods would get, and why
    Explain(explain_command::Args),
    /// Prove through the API server that the install works, or name the cause
    Doctor(doctor::command::Args),
    /// Show how long running workloads really wait, and whether they match the policy
    Status(status_command::Args),
    /// Show what is down, and for how long, if a node or a zone dies
    Forecast(forecast::args::Args),
    /// Free the StatefulSet pods and volumes of a node that is powered off
    Fence(fence_command::Args),
    /// Let a fenced node run pods again, once it has restarted
    Unfence(unfence_command::Args),
    /// Bring running pods in sync with the policy
    Sync(sync_command::Args),
    /// Turn a Maistra control plane or namespace annotations into policies
    Import(import::Args),
    /// List, enroll, drain and uncordon node pools
    #[command(subcommand)]
    Pool(pools::command::PoolCommand),
    /// Lift Berth's cordons and silent taints, and end its surges, once its controller is gone
    Cleanup(cleanup::Args),
    /// Print the CustomResourceDefinitions
    Crds(crds::Args),
    /// Print a JSON Schema of the resources, for editors and validators
    Schema(schema::Args),
    /// Print this program's version
    Version {
        /// Print it as data
        #[arg(short, long)]
        output: Option<Format>,
    },
    /// Print a shell's completion script
    Completions { shell: clap_complete::Shell },
}

pub fn main() -> ExitCode {
    match run_to_the_end(Cli::parse()) {
        Ok(true) => ExitCode::SUCCESS,
        Ok(false) => ExitCode::FAILURE,
        Err(error) => {
            complain(format_args!("{error:#}"));
            ExitCode::from(if error.is::<Usage>() { 2 } else { 1 })
        }
    }
}

fn run_to_the_end(cli: Cli) -> Finished {
    let runtime = tokio::runtime::Builder::new_multi_thread()
        .worker_threads(1)
        .enable_all()
        .build()?;
    let result = runtime.block_on(run(cli));
    runtime.shutdown_background();
    let all_well = result?;
    terminal::finish()?;
    Ok(all_well)
}

async fn run(
    Cli {
        command,
        connection,
        namespace,
    }: Cli,
) -> Finished {
    let has_namespaces = matches!(
        command,
        Command::Explain(_)
            | Command::Doctor(_)
            | Command::Status(_)
            | Command::Forecast(_)
            | Command::Sync(_)
            | Command::Import(_)
    );
    // Ignored, it would let a person think that a drain keeps to one namespace.
    anyhow::ensure!(
        has_namespaces || namespace.is_none(),
        Usage("this command takes no --namespace".into())
    );
    // What a server stores in the cluster is read by others, who have their own flags.
    if !matches!(command, Command::Serve(_) | Command::Controller(_)) {
        connection.repeat_in_commands();
    }
    match command {
        Command::Serve(args) => webhook::command::run(args, &connection).await,
        Command::Controller(args) => controller::run(&args, &connection).await,
        Command::Check(args) => check::run(&args),
        Command::Explain(args) => explain_command::run(&args, &connection).await,
        Command::Doctor(args) => doctor::command::run(&args, &connection).await,
        Command::Status(args) => status_command::run(&args, &connection).await,
        Command::Forecast(args) => forecast::command::run(&args, &connection).await,
        Command::Fence(args) => fence_command::run(&args, &connection).await,
        Command::Unfence(args) => unfence_command::run(&args, &connection).await,
        Command::Sync(args) => sync_command::run(&args, &connection).await,
        Command::Import(args) => import::run(&args),
        Command::Pool(command) => pools::command::run(&command, &connection).await,
        Command::Cleanup(args) => cleanup::run(&args, &connection).await,
        Command::Crds(args) => crds::run(&args),
        Command::Schema(args) => schema::run(&args),
        Command::Version { output } => {
            let version = env!("CARGO_PKG_VERSION");
            match output {
                Some(format) => format.print(&serde_json::json!({"version": version}))?,
                None => terminal::print(format_args!("berth {version}")),
            }
            Ok(true)
        }
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Cli::command(), "berth", &mut script);
            terminal::print(String::from_utf8_lossy(&script).trim_end());
            Ok(true)
        }
    }
}
