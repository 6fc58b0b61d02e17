//! One step that helps a workload through a failure.

use schemars::JsonSchema;
use serde::Serialize;

/// tests/cluster/forecast/fixes follows each kind on a real control plane. It finds the kinds in the schema.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub enum FixKind {
    OptIn,
    LowerWait,
    SetTolerationSeconds,
    NarrowToleration,
    AddReplica,
    SpreadReplicas,
    SpreadByPolicy,
    RaisePriority,
    AddController,
    RaiseBackoffLimit,
    IgnoreDisruption,
    ReplaceTerminatingPods,
    ReadyLowerOrdinal,
    KeepWebhookUp,
    KeepOnConflict,
    AllowNamespace,
    RaiseQuota,
    SetResources,
    AddCapacity,
    AddNode,
    PreferPool,
    WidenSelector,
    RemoveNodeName,
    RemoveHostPort,
    HonorTaints,
    RelaxDuringOutage,
    SoftenSpread,
    SoftenAffinity,
    SoftenAntiAffinity,
    SoftenOthersAntiAffinity,
    UseSharedVolume,
    Fence,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Fix {
    pub kind: FixKind,
    pub text: String,
}

impl FixKind {
    pub(super) fn says(self, text: impl Into<String>) -> Fix {
        Fix {
            kind: self,
            text: text.into(),
        }
    }
}
