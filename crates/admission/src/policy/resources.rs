//! The resources as users write them. The doc comments become the CRDs' descriptions.

use schemars::{JsonSchema, Schema, SchemaGenerator};
use serde::{Deserialize, Serialize};
use serde_with::skip_serializing_none;

use super::guardrails::{Bounds, Mode, ReservedFor};
use super::node_affinity::NodeAffinitySettings;
use super::spread::SpreadSettings;
use super::state::{DrainSettings, PoolState};
use crate::model::effect::{NO_EXECUTE, NO_SCHEDULE, PREFER_NO_SCHEDULE};
use crate::model::node::CONTROL_PLANE_LABELS;
use crate::model::selector::Selector;
use crate::model::{Failure, Labels, Taint, Toleration, schema, toleration};

pub const GROUP: &str = "berth.dev";
pub const API_VERSION: &str = "berth.dev/v1";
/// A year. Far larger values overflow in the controller that evicts.
pub const MAX_SECONDS: i64 = 31_536_000;
/// It takes so long to tell a dead node from a late renewal.
pub const SOONEST_REPLACEMENT: i64 = 15;
/// EKS fails an upgrade after a quarter of an hour.
pub const LONGEST_HOLD: i64 = 600;
/// The controller's jobs that carry out `replaceAfterSeconds` and `holdEvictionSeconds`.
pub const EARLY_REPLACEMENT: &str = "early-replacement";
pub const HOLD_EVICTIONS: &str = "hold-evictions";

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, clap::ValueEnum)]
pub enum Kind {
    #[value(alias = "berthpolicy")]
    Policy,
    #[value(alias = "berthpool")]
    Pool,
}

impl Kind {
    pub const BOTH: [Self; 2] = [Self::Policy, Self::Pool];

    pub fn name(self) -> &'static str {
        match self {
            Self::Policy => "BerthPolicy",
            Self::Pool => "BerthPool",
        }
    }

    pub fn plural(self) -> &'static str {
        match self {
            Self::Policy => "berthpolicies",
            Self::Pool => "berthpools",
        }
    }
}

/// A set of nodes: the labels that find them, and the taints that keep other pods off them.
#[skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
#[schemars(extend("required" = ["nodeSelector"], "x-kubernetes-validations" = [{
    "rule": "!has(self.enroll) || (has(self.enroll.matchLabels) && size(self.enroll.matchLabels) > 0) || (has(self.enroll.matchExpressions) && size(self.enroll.matchExpressions) > 0)",
    "message": "enroll must not be empty",
}, {
    "rule": format!("!has(self.enroll) || self.nodeSelector.all(k, !k.matches('(^|[.])node-restriction[.]kubernetes[.]io/') && !(k in {CONTROL_PLANE_LABELS:?}))"),
    "message": "a pool with enroll must not hand out a node-restriction.kubernetes.io label or a control-plane role",
}, {
    "rule": "!has(self.reservedFor) || (has(self.taints) && self.taints.exists(t, t.effect != 'PreferNoSchedule'))",
    "message": "a pool with reservedFor needs a NoSchedule or NoExecute taint",
}]))]
pub struct PoolSpec {
    /// The labels of the pool's nodes. Pods placed in the pool select them.
    #[schemars(with = "schema::LabelMap", extend("minProperties" = 1))]
    pub node_selector: Labels,
    /// The taints of the pool's nodes. Pods placed in the pool tolerate each of them.
    #[schemars(length(max = 32), extend("x-kubernetes-list-type" = "map", "x-kubernetes-list-map-keys" = ["key", "effect"]))]
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub taints: Vec<Taint>,
    /// Selects nodes that Berth gives the pool's labels and taints. Without it, Berth writes to no node.
    pub enroll: Option<Selector>,
    /// Active (the default), Cordoned or Drained. Berth's controller keeps the pool's nodes so.
    pub state: Option<PoolState>,
    /// How pods leave under the state Drained.
    pub drain: Option<DrainSettings>,
    /// Keeps the pods of all other namespaces out of the pool. It needs Berth's controller.
    pub reserved_for: Option<ReservedFor>,
}

const SETS_A_VALUE: &str = "has(S.notReadySeconds) || has(S.unreachableSeconds) || has(S.pool) || has(S.nodeSelector) || has(S.nodeAffinity) || has(S.tolerations) || has(S.spread) || has(S.replaceAfterSeconds) || has(S.holdEvictionSeconds)";

/// Where the pods of some namespaces run, and how long they wait on a failed node.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
#[schemars(extend("x-kubernetes-validations" = [{
    "rule": format!(
        "(has(self.defaults) && ({})) || (has(self.components) && self.components.exists(c, {}))",
        SETS_A_VALUE.replace("S.", "self.defaults."),
        SETS_A_VALUE.replace("S.", "c."),
    ),
    "message": "the policy would do nothing: set notReadySeconds, unreachableSeconds, pool, nodeSelector, nodeAffinity, tolerations, spread, replaceAfterSeconds or holdEvictionSeconds",
}]))]
pub struct PolicySpec {
    /// The namespaces that the policy covers. Leave it out for all that are in Berth's scope.
    #[schemars(with = "Option<Vec<schema::NamespaceName>>", length(min = 1))]
    #[serde(skip_serializing_if = "Option::is_none")]
    pub namespaces: Option<Vec<String>>,
    /// Chooses namespaces by label. With namespaces too, both must hold.
    #[serde(skip_serializing_if = "Selector::is_empty")]
    pub namespace_selector: Selector,
    /// Policies are searched by falling priority, then by name. The default is 0.
    #[schemars(range(min = i32::MIN, max = i32::MAX))]
    #[serde(skip_serializing_if = "is_default")]
    pub priority: i32,
    /// Enforce (the default) changes pods. Audit only reports what it would change.
    #[serde(skip_serializing_if = "is_default")]
    pub mode: Mode,
    /// Settings for every pod, where no matching component has set them.
    #[serde(skip_serializing_if = "is_default")]
    pub defaults: Settings,
    /// Settings for some pods. Matching components are searched as listed, before the defaults.
    #[schemars(length(max = 128), extend("x-kubernetes-list-type" = "map", "x-kubernetes-list-map-keys" = ["name"]))]
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub components: Vec<Component>,
}

fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
#[schemars(extend("required" = ["name"]))]
pub struct Component {
    /// Without match, the component is the pods whose app.kubernetes.io/name or app label is this name.
    #[schemars(with = "schema::LabelName")]
    pub name: String,
    /// The pods of the component: those that meet every field of any one entry.
    #[schemars(length(min = 1, max = 16))]
    #[serde(rename = "match", skip_serializing_if = "Option::is_none")]
    pub matchers: Option<Vec<Matcher>>,
    #[serde(flatten)]
    pub settings: Settings,
}

#[skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
#[schemars(extend("x-kubernetes-validations" = [{
    "rule": "(has(self.matchLabels) && size(self.matchLabels) > 0) || (has(self.matchExpressions) && size(self.matchExpressions) > 0) || has(self.ownerKinds) || has(self.requests)",
    "message": "a match entry must not be empty",
}]))]
pub struct Matcher {
    #[serde(flatten)]
    pub labels: Selector,
    /// Kinds of the pod's controller, such as Job. Deployment names the pods of a Deployment's ReplicaSets.
    #[schemars(with = "Option<Vec<schema::LabelName>>", length(min = 1))]
    pub owner_kinds: Option<Vec<String>>,
    /// Resources, any one of which is in the requests or limits of a container or init container.
    #[schemars(with = "Option<Vec<schema::LabelKey>>", length(min = 1))]
    pub requests: Option<Vec<String>>,
}

#[skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct Settings {
    /// Seconds that a pod stays on a node that reports itself not ready, or Unchanged.
    #[schemars(schema_with = "seconds_schema")]
    pub not_ready_seconds: Option<Seconds>,
    /// Seconds that a pod stays on a node that has gone silent, or Unchanged.
    #[schemars(schema_with = "seconds_schema")]
    pub unreachable_seconds: Option<Seconds>,
    /// The waits that a pod's own spec may choose instead. Only one outside them is a conflict.
    pub author_seconds: Option<Bounds>,
    /// Seconds that a node may be silent before a Deployment's pod gets a replacement, or Never. The pod itself stays. It needs the controller's job early-replacement.
    #[schemars(schema_with = "replace_after_schema")]
    pub replace_after_seconds: Option<SurgeSeconds>,
    /// The most seconds for which a drain's eviction of a Deployment's pod waits for its replacement, or Never. It needs the controller's job hold-evictions.
    #[schemars(schema_with = "hold_eviction_schema")]
    pub hold_eviction_seconds: Option<SurgeSeconds>,
    /// The BerthPool to run in. An empty string opts out of a pool set further on.
    #[schemars(with = "Option<schema::ObjectNameOrEmpty>")]
    pub pool: Option<String>,
    /// Node labels, added to the pool's. On the same key, these win.
    #[schemars(with = "Option<schema::LabelMap>")]
    pub node_selector: Option<Labels>,
    /// Expressions that a node must meet, or had better. It is taken whole, and an empty one opts out.
    pub node_affinity: Option<NodeAffinitySettings>,
    /// Tolerations, added to the pool's.
    #[schemars(with = "Option<Vec<TolerationSchema>>", length(max = 32))]
    #[serde(deserialize_with = "toleration::owned")]
    pub tolerations: Option<Vec<Toleration<'static>>>,
    /// Required (the default) sets nodeSelector. Preferred sets a preferred node affinity. Allowed adds only tolerations.
    pub strength: Option<Strength>,
    /// Keeps a workload's pods apart. It is taken whole, and an empty one opts out.
    pub spread: Option<SpreadSettings>,
    /// What to do when the pod's own spec asks for something else.
    #[serde(skip_serializing_if = "is_default")]
    pub on_conflict: Conflicts,
}

impl Settings {
    pub fn seconds(&self, failure: Failure) -> Option<Seconds> {
        match failure {
            Failure::NotReady => self.not_ready_seconds,
            Failure::Unreachable => self.unreachable_seconds,
        }
    }

    pub fn seconds_mut(&mut self, failure: Failure) -> &mut Option<Seconds> {
        match failure {
            Failure::NotReady => &mut self.not_ready_seconds,
            Failure::Unreachable => &mut self.unreachable_seconds,
        }
    }

    pub fn sets_placement(&self) -> bool {
        self.pool.is_some()
            || self.node_selector.is_some()
            || self.node_affinity.is_some()
            || self.tolerations.is_some()
    }

    pub fn sets_a_value(&self) -> bool {
        self.sets_placement()
            || self.not_ready_seconds.is_some()
            || self.unreachable_seconds.is_some()
            || self.spread.is_some()
            || self.sets_a_surge()
    }

    pub fn sets_a_surge(&self) -> bool {
        self.replace_after_seconds.is_some() || self.hold_eviction_seconds.is_some()
    }

    pub fn pool_name(&self) -> Option<&str> {
        self.pool.as_deref().filter(|name| !name.is_empty())
    }
}

impl PolicySpec {
    pub fn spreads(&self) -> impl Iterator<Item = &SpreadSettings> {
        self.all_settings()
            .filter_map(|settings| settings.spread.as_ref())
    }

    /// The controller's jobs without which some of its settings do nothing.
    pub fn needed_jobs(&self) -> Vec<&'static str> {
        let needs = |job, setting: fn(&Settings) -> Option<SurgeSeconds>| {
            self.all_settings()
                .find_map(|settings| setting(settings)?.seconds())
                .map(|_| job)
        };
        let jobs = [
            needs(EARLY_REPLACEMENT, |s| s.replace_after_seconds),
            needs(HOLD_EVICTIONS, |s| s.hold_eviction_seconds),
        ];
        jobs.into_iter().flatten().collect()
    }

    /// The settings of each component, then the defaults.
    pub fn all_settings(&self) -> impl Iterator<Item = &Settings> {
        self.components
            .iter()
            .map(|component| &component.settings)
            .chain([&self.defaults])
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Seconds {
    Unchanged,
    #[serde(untagged)]
    Wait(i64),
}

/// The seconds of a setting that starts a pod's replacement first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum SurgeSeconds {
    Never,
    #[serde(untagged)]
    Seconds(i64),
}

impl SurgeSeconds {
    pub fn seconds(self) -> Option<i64> {
        match self {
            Self::Never => None,
            Self::Seconds(seconds) => Some(seconds),
        }
    }
}

fn seconds_schema(_: &mut SchemaGenerator) -> Schema {
    schema::seconds_or("Unchanged", 0..=MAX_SECONDS)
}

fn replace_after_schema(_: &mut SchemaGenerator) -> Schema {
    schema::seconds_or("Never", SOONEST_REPLACEMENT..=3600)
}

fn hold_eviction_schema(_: &mut SchemaGenerator) -> Schema {
    schema::seconds_or("Never", 10..=LONGEST_HOLD)
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum Strength {
    #[default]
    Required,
    Preferred,
    Allowed,
}

#[skip_serializing_none]
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Conflicts {
    /// For the pod's own wait: Keep it (the default), Override it, or Deny the pod.
    pub failover: Option<OnConflict>,
    /// For the pod's own selector or affinity: Keep it (the default), Override it, or Deny the pod.
    pub placement: Option<OnConflict>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum OnConflict {
    #[default]
    Keep,
    Override,
    Deny,
}

// Stands in for the borrowed `Toleration` in the CRD.
#[derive(JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(extend("x-kubernetes-validations" = [{
    "rule": "(has(self.operator) && self.operator == 'Exists') ? (!has(self.value) || self.value == '') : (has(self.key) && self.key != '')",
    "message": "operator Exists takes no value, and any other needs a key",
}, {
    "rule": "!has(self.tolerationSeconds) || (has(self.effect) && self.effect == 'NoExecute')",
    "message": "tolerationSeconds needs effect NoExecute",
}, {
    "rule": format!(
        "(has(self.effect) && self.effect.endsWith('NoSchedule')) || (has(self.value) && self.value != '') || (has(self.key) && !(self.key in ['', {:?}, {:?}]))",
        Failure::NotReady.key(),
        Failure::Unreachable.key(),
    ),
    "message": "matches the not-ready or unreachable NoExecute taint: use notReadySeconds and unreachableSeconds",
}]))]
pub struct TolerationSchema {
    /// The key of the taints to tolerate. Empty means any key, and needs operator Exists.
    pub key: Option<schema::LabelKeyOrEmpty>,
    /// Equal (the default) compares the value. Exists takes any value.
    #[schemars(extend("enum" = ["", "Equal", "Exists"]))]
    pub operator: Option<String>,
    /// The value of the taints to tolerate.
    pub value: Option<schema::LabelValue>,
    /// The effect of the taints to tolerate. Empty means any effect.
    #[schemars(length(max = 16), extend("enum" = ["", NO_SCHEDULE, PREFER_NO_SCHEDULE, NO_EXECUTE]))]
    pub effect: Option<String>,
    /// How long a NoExecute taint is tolerated. Without it, for ever.
    #[schemars(range(min = 0, max = MAX_SECONDS))]
    pub toleration_seconds: Option<i64>,
}
