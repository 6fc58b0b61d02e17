//! DaemonSets, as far as they choose nodes.

use super::affinity::NodeAffinity;
use super::pod::{Metadata, Spec};
use super::taint::{LIFECYCLE_KEYS, NO_SCHEDULE};
use super::{Failure, Labels, Node, Taint, Toleration};
use serde::Deserialize;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct DaemonSet {
    /// As `namespace/name`.
    pub name: String,
    pub node_selector: Labels,
    pub affinity: Option<NodeAffinity>,
    pub tolerations: Vec<Toleration<'static>>,
}

impl DaemonSet {
    pub fn parse(json: &str) -> serde_json::Result<Self> {
        #[derive(Deserialize)]
        struct Object<'a> {
            #[serde(borrow)]
            metadata: Metadata<'a>,
            spec: ObjectSpec<'a>,
        }
        #[derive(Deserialize)]
        struct ObjectSpec<'a> {
            #[serde(borrow)]
            template: Template<'a>,
        }
        #[derive(Deserialize)]
        struct Template<'a> {
            #[serde(borrow)]
            spec: Spec<'a>,
        }

        let Object { metadata, spec } = serde_json::from_str(json)?;
        let spec = spec.template.spec;
        let mut tolerations = spec.tolerations.iter().map(Toleration::to_static).collect();
        add_controller_tolerations(&mut tolerations, spec.host_network == Some(true));
        Ok(Self {
            name: format!("{}/{}", metadata.namespace, metadata.name),
            node_selector: Labels::from(&spec.node_selector),
            affinity: spec.node_affinity().cloned(),
            tolerations,
        })
    }

    pub fn wants(&self, node: &Node) -> bool {
        node.is_selected_by(&self.node_selector, self.affinity.as_ref())
    }

    /// Judged from the template, as its controller judges it.
    pub fn runs_on(&self, node: &Node) -> bool {
        self.wants(node) && node.lets_in(&self.tolerations)
    }

    pub fn is_repelled_by(&self, taint: &Taint) -> bool {
        taint.repels() && !taint.tolerated_by(&self.tolerations)
    }
}

/// Adds what the DaemonSet controller gives each of its pods. An entry that differs only in its
/// seconds is overwritten.
pub fn add_controller_tolerations(tolerations: &mut Vec<Toleration<'static>>, host_network: bool) {
    let conditions = &LIFECYCLE_KEYS[2..if host_network { 7 } else { 6 }];
    let exists = |key: &&'static str| Toleration {
        key: (*key).into(),
        operator: "Exists".into(),
        effect: NO_SCHEDULE.into(),
        ..Toleration::default()
    };
    for added in Failure::BOTH
        .iter()
        .map(|failure| failure.toleration().clone())
        .chain(conditions.iter().map(exists))
    {
        match tolerations.iter_mut().find(|own| own.same_entry(&added)) {
            Some(own) => *own = added,
            None => tolerations.push(added),
        }
    }
}
