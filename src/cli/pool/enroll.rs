//! `berth pool enroll`

use std::collections::BTreeMap;

use anyhow::ensure;
use serde::Serialize;
use serde_json::json;

use super::eviction::{self, Clearance, Flags};
use crate::cli::Finished;
use crate::cli::args::{Connection, Policies};
use crate::cli::consent::Consent;
use crate::cli::terminal::{BAD, BOLD, Format, complain, print, safe, say};
use crate::cluster::{Api, nodes, read};
use crate::domain::drain::{Resident, cordon};
use crate::domain::enroll::{self, Moment, ShutOut};
use crate::domain::model::{Node, Taint};
use crate::domain::policy::PolicySet;
use crate::domain::wording::{counted, listed};

#[derive(clap::Args)]
pub struct Args {
    /// A BerthPool with `enroll`
    pool: String,
    #[command(flatten)]
    policies: Policies,
    /// Go ahead although a DaemonSet loses these nodes. Be sure that it is not the network plugin
    #[arg(long)]
    shut_out_daemonsets: bool,
    #[command(flatten)]
    consent: Consent,
    /// Print the plan as data
    #[arg(short, long)]
    output: Option<Format>,
    #[command(flatten)]
    flags: Flags,
}

/// What one node is to be given.
#[derive(Serialize)]
struct Edits {
    labels: Vec<String>,
    taints: Vec<Taint>,
    conflicts: Vec<String>,
}

pub async fn run(args: &Args, connection: &Connection) -> Finished {
    let options = args.flags.options()?;
    let api = connection.open().await?;
    let set = args.policies.load(&api).await?;
    let pool = super::find(&set, &args.pool)?;
    ensure!(
        pool.spec.enroll.is_some(),
        "the pool {} has no `enroll`, so Berth never writes to its nodes",
        pool.name
    );
    let mut afterwards = read::nodes(&api, "").await?;
    let (mut members, mut edits) = (Vec::new(), BTreeMap::new());
    for node in afterwards
        .iter_mut()
        .filter(|node| enroll::enrolls(pool, node))
    {
        let plan = enroll::plan(
            node,
            &set,
            Moment::Request {
                pool: &pool.name,
                evicted: true,
            },
        );
        members.push(node.clone());
        *node = plan.applied_to(node);
        let labels = plan
            .labels
            .iter()
            .filter_map(|edit| Some(format!("{}={}", edit.key, edit.value.as_ref()?)))
            .collect();
        let conflicts = plan
            .conflicts
            .into_iter()
            .map(|conflict| conflict.why)
            .collect();
        edits.insert(
            node.name.clone(),
            Edits {
                labels,
                taints: plan.add,
                conflicts,
            },
        );
    }
    ensure!(
        !members.is_empty(),
        "no node matches the `enroll` of the pool {}",
        pool.name
    );

    let added = |node: &str| edits.get(node).map_or(&[][..], |edits| &edits.taints);
    let daemon_sets = read::daemon_sets(&api).await?;
    let shut_out = enroll::shut_out(pool, &Vec::from_iter(&members), &daemon_sets, |node, t| {
        added(&node.name).contains(t)
    });
    // A toleration with seconds only puts off the same eviction, with no regard for budgets.
    let must_leave = |pod: &Resident| {
        !pod.finished
            && added(&pod.node)
                .iter()
                .any(|taint| taint.evicts_after(&pod.tolerations).seconds().is_some())
    };
    let clearance = Clearance {
        api: &api,
        nodes: &members,
        options: &options,
        must_leave: &must_leave,
    };
    let (mut plan, budgets) = clearance.plan(&afterwards).await?;
    plan.stay.clear();
    if let Some(format) = args.output {
        format.print(&json!({"nodes": edits, "pods": plan, "shutOut": shut_out}))?;
    } else {
        render(&edits, &shut_out);
        eviction::render(&plan);
    }
    ensure!(
        shut_out.is_empty() || args.shut_out_daemonsets,
        "nothing was changed, because the taints would shut out {}; add the tolerations, or pass --shut-out-daemonsets",
        listed(shut_out.iter().map(|shut_out| &shut_out.daemon_set)),
    );
    eviction::refuse_if_blocked(&plan)?;
    let undisputed = edits.values().all(|edits| edits.conflicts.is_empty());
    let has_work = edits
        .values()
        .any(|edits| !edits.labels.is_empty() || !edits.taints.is_empty())
        || members
            .iter()
            .any(|node| cordon::cordoned_by(node) == Some(cordon::BY_ENROLL));
    if args.consent.is_dry_run() || !has_work {
        return Ok(undisputed);
    }
    args.consent
        .ask(&format!("Enroll {}?", counted(members.len(), "node")))?;

    write(
        &api,
        &members,
        &set,
        Moment::Request {
            pool: &pool.name,
            evicted: false,
        },
    )
    .await?;
    // A cordon also keeps off the pool's own pods, so it is only for where no taint does the job.
    let comes_back = |pod: &Resident| {
        pool.spec
            .taints
            .iter()
            .all(|taint| !taint.repels() || taint.evicts() || taint.tolerated_by(&pod.tolerations))
    };
    let is_open = |node: &&Node| {
        plan.evict
            .iter()
            .any(|pod| pod.node == node.name && comes_back(pod))
    };
    let open: Vec<Node> = members.iter().filter(is_open).cloned().collect();
    nodes::edit_all(&api, &open, |view| cordon::cordon(view, cordon::BY_ENROLL)).await?;
    let remaining = clearance.carry_out((plan, budgets)).await?;
    let is_clear = |node: &&Node| remaining.iter().all(|entry| entry.node != node.name);
    let clear: Vec<Node> = members.iter().filter(is_clear).cloned().collect();
    write(
        &api,
        &clear,
        &set,
        Moment::Request {
            pool: &pool.name,
            evicted: true,
        },
    )
    .await?;
    nodes::edit_all(&api, &members, |view| {
        cordon::uncordon(view, |by| by == Some(cordon::BY_ENROLL))
    })
    .await?;

    say(format_args!(
        "Enrolled {} of {}.",
        clear.len(),
        counted(members.len(), "node")
    ));
    if !remaining.is_empty() {
        complain("the nodes where pods remain still lack their NoExecute taints");
    }
    Ok(remaining.is_empty() && undisputed)
}

async fn write(
    api: &Api,
    members: &[Node],
    set: &PolicySet,
    moment: Moment<'_>,
) -> anyhow::Result<usize> {
    Ok(nodes::edit_all(api, members, |view| {
        enroll::plan(&Node::from(view), set, moment).patch(view)
    })
    .await?)
}

fn render(edits: &BTreeMap<String, Edits>, shut_out: &[ShutOut]) {
    print(BOLD.paint(format_args!("Enroll {}", counted(edits.len(), "node"))));
    for (
        node,
        Edits {
            labels,
            taints,
            conflicts,
        },
    ) in edits
    {
        let steps = (labels.iter().map(|label| format!("label {label}")))
            .chain(taints.iter().map(|taint| format!("taint {taint}")))
            .chain(
                conflicts
                    .iter()
                    .map(|conflict| format!("conflict, left as it is: {conflict}")),
            );
        let steps = steps.reduce(|all, next| format!("{all}; {next}"));
        print(safe(format_args!(
            "  {node}: {}",
            steps.as_deref().unwrap_or("already enrolled")
        )));
    }
    if !shut_out.is_empty() {
        print(BAD.paint("Shut out"));
    }
    shut_out
        .iter()
        .for_each(|shut_out| print(format_args!("  {}", safe(shut_out))));
}
