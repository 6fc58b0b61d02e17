//! When a node may be fenced, and unfenced.

use berth_admission::model::Node;
use berth_admission::shell;
use berth_admission::wording::{counted, listed};
use berth_scheduler::NodeInfo;

use super::mark::{FenceRecord, taint};

/// A kubelet renews its Lease every 10 s.
const SILENT_SECONDS: i64 = 40;
const RENEWING_SECONDS: i64 = 20;

#[derive(Debug, PartialEq, thiserror::Error)]
pub enum FenceRefusal {
    #[error("its kubelet still reports, so the machine is running")]
    StillReports,
    #[error("its Lease was renewed {0}s ago, and must have been silent for {SILENT_SECONDS}s")]
    LeaseIsFresh(i64),
    #[error("it has no Lease, so nothing shows that it is silent")]
    NoLease,
}

#[derive(Debug, PartialEq, thiserror::Error)]
pub enum UnfenceRefusal {
    #[error("its out-of-service taint is not Berth's, so whoever set it must remove it")]
    NotBerths,
    #[error("it is not renewing its Lease, so start the machine first")]
    NotRenewing,
    #[error("no pod there uses these volumes, and they are still attached: {}", listed(.0))]
    StillAttached(Vec<String>),
    #[error(
        "NO REBOOT IS PROVEN, as its boot ID is the same or missing. Its old containers may still run, and write to volumes that have moved"
    )]
    NoReboot,
}

/// `silence` is the seconds since its Lease was renewed. Nothing overrides a refusal.
pub fn may_fence(node: &NodeInfo, silence: Option<i64>) -> Result<(), FenceRefusal> {
    match silence {
        _ if !node.is_silent => Err(FenceRefusal::StillReports),
        None => Err(FenceRefusal::NoLease),
        Some(seconds) if seconds < SILENT_SECONDS => Err(FenceRefusal::LeaseIsFresh(seconds)),
        Some(_) => Ok(()),
    }
}

/// It need not be Ready, since a fenced node gets no daemon pods. Only `NoReboot` may be overridden, so it comes last.
pub fn may_unfence(
    node: &NodeInfo,
    silence: Option<i64>,
    unused_attachments: Vec<String>,
) -> Result<(), UnfenceRefusal> {
    let is_another_boot = |record: FenceRecord| {
        !record.boot_id.is_empty() && !node.boot_id.is_empty() && record.boot_id != node.boot_id
    };
    if !node.node.taints.contains(&taint()) {
        Err(UnfenceRefusal::NotBerths)
    } else if silence.is_none_or(|seconds| seconds > RENEWING_SECONDS) {
        Err(UnfenceRefusal::NotRenewing)
    } else if !unused_attachments.is_empty() {
        Err(UnfenceRefusal::StillAttached(unused_attachments))
    } else if !FenceRecord::of(&node.node).is_some_and(is_another_boot) {
        Err(UnfenceRefusal::NoReboot)
    } else {
        Ok(())
    }
}

/// What every report says first, while a node is not Ready or is still fenced.
pub fn node_warnings<'n>(nodes: impl Iterator<Item = &'n Node>) -> Vec<String> {
    let nodes = Vec::from_iter(nodes);
    let (silent, others): (Vec<&Node>, Vec<&Node>) = nodes
        .iter()
        .partition(|node| node.has_silent_taint() && !node.is_marked_down());
    let not_ready = Vec::from_iter(others.into_iter().filter(|node| !node.ready));
    let warning = |(down, state): (Vec<&Node>, &str)| {
        (!down.is_empty()).then(|| {
            format!(
                "{} {state} ({}); {} shows what is down",
                counted(down.len(), "node"),
                listed(down.iter().map(|node| &node.name)),
                shell::inline("berth forecast --now")
            )
        })
    };
    let down = [(not_ready, "not Ready"), (silent, "tainted as silent")];
    down.into_iter()
        .filter_map(warning)
        .chain(fenced_warning(nodes.into_iter()))
        .collect()
}

pub fn fenced_warning<'n>(nodes: impl Iterator<Item = &'n Node>) -> Option<String> {
    let fenced = Vec::from_iter(nodes.filter(|node| node.is_fenced()).map(|node| &node.name));
    (!fenced.is_empty()).then(|| {
        format!(
            "{} still fenced ({}); run {} once the machine has restarted",
            counted(fenced.len(), "node"),
            listed(fenced),
            shell::inline("berth unfence NODE")
        )
    })
}
