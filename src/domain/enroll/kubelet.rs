//! What a kubelet may say about its own node, and the flags and tags that say it.

use std::collections::BTreeMap;

use serde::Serialize;

use crate::domain::model::Labels;
use crate::domain::model::syntax::key_in_domain;
use crate::domain::policy::Pool;

const WELL_KNOWN: [&str; 10] = [
    "kubernetes.io/hostname",
    "kubernetes.io/os",
    "kubernetes.io/arch",
    "topology.kubernetes.io/zone",
    "topology.kubernetes.io/region",
    "beta.kubernetes.io/os",
    "beta.kubernetes.io/arch",
    "beta.kubernetes.io/instance-type",
    "failure-domain.beta.kubernetes.io/zone",
    "failure-domain.beta.kubernetes.io/region",
];

/// Any other label stops a kubelet from starting, and NodeRestriction refuses a registration with it.
pub fn may_set(key: &str) -> bool {
    let under = |domains: [&str; 2]| domains.iter().any(|domain| key_in_domain(key, domain));
    !under(["kubernetes.io", "k8s.io"])
        || under(["kubelet.kubernetes.io", "node.kubernetes.io"])
        || WELL_KNOWN.contains(&key)
}

#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Boot {
    pub args: Vec<String>,
    /// The pool's labels that a kubelet may not set.
    pub left_out: Labels,
    /// What lets the cluster autoscaler scale a node group up from zero.
    pub autoscaler_tags: BTreeMap<String, String>,
    /// Taints that share a key with one in the tags, where there is room for only one.
    #[serde(skip)]
    pub untagged: Vec<String>,
}

impl Boot {
    pub fn of(pool: &Pool) -> Self {
        const TAG: &str = "k8s.io/cluster-autoscaler/node-template";
        let spec = &pool.spec;
        // With the labels that `enroll` looks for, the node is given the rest once it has joined.
        let enroll = spec
            .enroll
            .iter()
            .flat_map(|selector| selector.match_labels.iter());
        let labels: Labels = enroll.chain(spec.node_selector.iter()).collect();
        let allowed: Labels = labels.iter().filter(|(key, _)| may_set(key)).collect();
        let taints: Vec<String> = spec.taints.iter().map(ToString::to_string).collect();
        let flags = [
            ("--node-labels", allowed.to_string()),
            ("--register-with-taints", taints.join(",")),
        ];
        let mut autoscaler_tags: BTreeMap<_, _> = labels
            .iter()
            .map(|(key, value)| (format!("{TAG}/label/{key}"), value.into()))
            .collect();
        let (mut by_force, mut untagged) = (spec.taints.clone(), Vec::new());
        by_force.sort_by_key(|taint| !taint.repels());
        for taint in by_force {
            let value = format!("{}:{}", taint.value, taint.effect);
            if *autoscaler_tags
                .entry(format!("{TAG}/taint/{}", taint.key))
                .or_insert_with(|| value.clone())
                != value
            {
                untagged.push(taint.to_string());
            }
        }
        Self {
            args: flags
                .iter()
                .filter(|(_, value)| !value.is_empty())
                .map(|(flag, value)| format!("{flag}={value}"))
                .collect(),
            left_out: spec
                .node_selector
                .iter()
                .filter(|(key, _)| !may_set(key))
                .collect(),
            autoscaler_tags,
            untagged,
        }
    }
}
