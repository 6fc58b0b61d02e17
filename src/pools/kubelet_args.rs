//! `berth pool kubelet-args`

use berth_admission::enroll::kubelet::{BootSettings, Provider};

use crate::cli::exit::Finished;
use crate::cli::flags::Connection;
use crate::cli::format::Format;
use crate::cli::policies::Policies;
use crate::cli::terminal::{print, warn};
use crate::pools::find_pool::find_pool;

#[derive(clap::Args)]
pub struct Args {
    /// A BerthPool
    pool: String,
    #[command(flatten)]
    policies: Policies,
    /// Print the cluster autoscaler's scale-from-zero tags instead, one KEY=VALUE a line. Alone, it means aws
    #[arg(long, num_args = 0..=1, require_equals = true, default_missing_value = "aws", value_name = "PROVIDER")]
    autoscaler_tags: Option<Provider>,
    /// Print the flags and the tags as data
    #[arg(short, long)]
    output: Option<Format>,
}

pub async fn run(args: &Args, connection: &Connection) -> Finished {
    let set = match args.policies.read_files()? {
        Some(set) => set,
        None => args.policies.load(&connection.open().await?).await?,
    };
    let pool = find_pool(&set, &args.pool)?;
    let provider = args.autoscaler_tags.unwrap_or(Provider::Aws);
    let boot = BootSettings::of(pool, provider);
    if let Some(format) = args.output {
        format.print(&boot)?;
    } else if args.autoscaler_tags.is_some() {
        for (key, value) in &boot.autoscaler_tags {
            print(format_args!("{key}={value}"));
        }
        for taint in &boot.untagged {
            warn(format_args!("{taint} is left out: a key has only one tag"));
        }
    } else {
        // Labels and taints are validated, and hold nothing that a shell would act on.
        print(boot.args.join(" "));
        if !boot.left_out.is_empty() {
            let then = match pool.spec.enroll {
                Some(_) => "Berth adds that once the node has joined",
                None => "give the pool an `enroll`, and Berth adds that once the node has joined",
            };
            warn(format_args!(
                "{} is left out, as a kubelet won't start with it; {then}",
                boot.left_out
            ));
        }
    }
    Ok(true)
}
