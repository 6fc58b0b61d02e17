//! `berth doctor`

use berth_admission::webhook_configuration::Service;
use berth_admission::wording::counted;
use berth_diagnosis::doctor::{Check, Grade};
use serde_json::json;
use tokio_util::sync::CancellationToken;

use super::checks::DoctorPlan;
use crate::cli::exit::Finished;
use crate::cli::flags::{self, Connection};
use crate::cli::format::Format;
use crate::cli::terminal::{BAD, GOOD, WARN, print, safe};
use crate::runner::control::Control;

#[derive(clap::Args)]
pub struct Args {
    /// The namespace to try a pod in [default: one that is in scope]
    #[arg(short, long, value_parser = flags::namespace)]
    namespace: Option<String>,
    /// Only try the pod, which needs no right but to create pods there
    #[arg(long, requires = "namespace")]
    probe_only: bool,
    /// With --probe-only: Berth's Service, whose endpoints are read if the probe fails
    #[arg(long, requires = "probe_only", value_name = "NAMESPACE/NAME", value_parser = service)]
    service: Option<Service>,
    /// Print the checks as data
    #[arg(short, long)]
    output: Option<Format>,
}

fn service(text: &str) -> Result<Service, &'static str> {
    let (namespace, name) = text.split_once('/').ok_or("expected NAMESPACE/NAME")?;
    Ok(Service {
        namespace: namespace.into(),
        name: name.into(),
    })
}

pub async fn run(args: &Args, connection: &Connection) -> Finished {
    let cluster = connection.open().await?;
    let plan = match args.namespace.as_deref() {
        Some(namespace) if args.probe_only => DoctorPlan::ProbeOnly {
            namespace,
            service: args.service.as_ref(),
        },
        namespace => DoctorPlan::Whole { namespace },
    };
    let cancel = CancellationToken::new();
    let checks = plan.run(&cluster, &Control::new(&|_| {}, &cancel)).await?;
    let failures = checks
        .iter()
        .filter(|check| check.outcome == Grade::Failed)
        .count();
    match args.output {
        Some(format) => format.print(&json!({"healthy": failures == 0, "checks": checks}))?,
        None => render(&checks, failures),
    }
    Ok(failures == 0)
}

fn render(checks: &[Check], failures: usize) {
    for Check {
        name,
        outcome,
        message,
    } in checks
    {
        let mark = match outcome {
            Grade::Ok => GOOD.paint("ok     "),
            Grade::Warning => WARN.paint("warning"),
            Grade::Failed => BAD.paint("FAILED "),
        };
        print(format_args!("{mark}  {name:<15}  {}", safe(message)));
    }
    let warnings = checks
        .iter()
        .filter(|check| check.outcome == Grade::Warning)
        .count();
    if failures > 0 {
        print(format_args!("\nFound {}.", counted(failures, "problem")));
    } else if warnings > 0 {
        print(format_args!(
            "\nNo check failed, but see the {} above.",
            counted(warnings, "warning")
        ));
    } else {
        print("\nBerth works.");
    }
}
