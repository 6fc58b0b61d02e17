//! What a kubelet may say about its own node, and the flags and tags that say it.

use std::collections::BTreeMap;

use serde::Serialize;

use crate::model::syntax::key_in_domain;
use crate::model::{Labels, Taint};
use crate::policy::Pool;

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
    let under = |domain| key_in_domain(key, domain);
    let reserved = under("kubernetes.io") || under("k8s.io");
    let for_kubelets = under("kubelet.kubernetes.io") || under("node.kubernetes.io");
    !reserved || for_kubelets || WELL_KNOWN.contains(&key)
}

/// Where the cluster autoscaler runs, which decides how it is told of a node group with no nodes.
#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
pub enum Provider {
    Aws,
    Azure,
    Oke,
}

impl Provider {
    fn tag(self, what: &str, key: &str) -> String {
        let tag = format!("k8s.io/cluster-autoscaler/node-template/{what}/{key}");
        match self {
            // A tag there can't hold a slash.
            Self::Azure => tag.replace('_', "~2").replace('/', "_"),
            Self::Aws | Self::Oke => tag,
        }
    }
}

#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct BootSettings {
    pub args: Vec<String>,
    /// The pool's labels that a kubelet may not set.
    pub left_out: Labels,
    /// What lets the cluster autoscaler scale a node group up from zero.
    pub autoscaler_tags: BTreeMap<String, String>,
    /// Taints that share a key with one in the tags, which hold one taint for each key.
    #[serde(skip)]
    pub untagged: Vec<String>,
}

impl BootSettings {
    pub fn of(pool: &Pool, provider: Provider) -> Self {
        let spec = &pool.spec;
        // With the labels that `enroll` looks for, the node is given the rest once it has joined.
        let enroll = spec
            .enroll
            .iter()
            .flat_map(|selector| selector.match_labels.iter());
        let labels: Labels = enroll.chain(spec.node_selector.iter()).collect();
        let mut boot = Self {
            args: kubelet_args(&labels, &spec.taints),
            left_out: spec
                .node_selector
                .iter()
                .filter(|(key, _)| !may_set(key))
                .collect(),
            autoscaler_tags: BTreeMap::new(),
            untagged: Vec::new(),
        };
        if provider == Provider::Oke {
            boot.autoscaler_tags
                .insert("kubelet-extra-args".into(), boot.args.join(" "));
            // The autoscaler reads only taints from the kubelet's flags.
            let initial = kubelet_labels(&labels);
            if !initial.is_empty() {
                boot.autoscaler_tags
                    .insert("initial-node-labels".into(), initial.to_string());
            }
        } else {
            boot.tag(&labels, &spec.taints, provider);
        }
        boot
    }

    fn tag(&mut self, labels: &Labels, taints: &[Taint], provider: Provider) {
        for (key, value) in labels.iter() {
            self.autoscaler_tags
                .insert(provider.tag("label", key), value.into());
        }
        let mut by_force = taints.to_vec();
        by_force.sort_by_key(|taint| !taint.repels());
        for taint in by_force {
            let tag = provider.tag("taint", &taint.key);
            let value = format!("{}:{}", taint.value, taint.effect);
            let first = self.autoscaler_tags.entry(tag).or_insert(value.clone());
            if *first != value {
                self.untagged.push(taint.to_string());
            }
        }
    }
}

fn kubelet_labels(labels: &Labels) -> Labels {
    labels.iter().filter(|(key, _)| may_set(key)).collect()
}

fn kubelet_args(labels: &Labels, taints: &[Taint]) -> Vec<String> {
    let mut args = Vec::new();
    let allowed = kubelet_labels(labels);
    if !allowed.is_empty() {
        args.push(format!("--node-labels={allowed}"));
    }
    if !taints.is_empty() {
        let taints: Vec<String> = taints.iter().map(ToString::to_string).collect();
        args.push(format!("--register-with-taints={}", taints.join(",")));
    }
    args
}
