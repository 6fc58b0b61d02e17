//! One step that helps a workload through a failure.

use berth_admission::shell;
use schemars::JsonSchema;
use serde::Serialize;

/// tests/cluster/forecast/fixes finds the kinds in the schema, so that none is added without a case.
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
    SelectOs,
    KeepTogether,
    Fence,
    Uncordon,
    Unfence,
    DeletePods,
    FailOpen,
    WaitForNode,
    SpreadControlPlane,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Fix {
    pub kind: FixKind,
    pub text: String,
    /// Only for what is done during a failure.
    #[serde(skip)]
    pub command: Option<String>,
}

impl FixKind {
    pub(super) fn says(self, text: impl Into<String>) -> Fix {
        Fix {
            kind: self,
            text: text.into(),
            command: None,
        }
    }

    pub(super) fn runs(self, text: impl Into<String>, line: String) -> Fix {
        Fix {
            command: Some(shell::command(line)),
            ..self.says(text)
        }
    }

    /// Whether it changes a policy, which only a new pod feels.
    pub(super) fn is_of_a_policy(self) -> bool {
        matches!(
            self,
            Self::PreferPool
                | Self::RelaxDuringOutage
                | Self::KeepOnConflict
                | Self::AllowNamespace
        )
    }
}
