//! DaemonSets, as far as they choose nodes.

use serde::Deserialize;

use super::affinity::NodeAffinity;
use super::effect::NO_SCHEDULE;
use super::metadata::MetadataView;
use super::pod::PodSpecView;
use super::{Failure, Labels, Node, Taint, Toleration, taint};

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
        struct DaemonSetView<'a> {
            #[serde(borrow)]
            metadata: MetadataView<'a>,
            spec: DaemonSetSpec<'a>,
        }
        #[derive(Deserialize)]
        struct DaemonSetSpec<'a> {
            #[serde(borrow)]
            template: Template<'a>,
        }
        #[derive(Deserialize)]
        struct Template<'a> {
            #[serde(borrow)]
            spec: PodSpecView<'a>,
        }

        let DaemonSetView { metadata, spec } = serde_json::from_str(json)?;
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
    for failure in Failure::BOTH {
        add_or_overwrite(tolerations, failure.toleration().clone());
    }
    let mut conditions = vec![
        taint::DISK_PRESSURE,
        taint::MEMORY_PRESSURE,
        taint::PID_PRESSURE,
        taint::UNSCHEDULABLE,
    ];
    if host_network {
        conditions.push(taint::NETWORK_UNAVAILABLE);
    }
    for key in conditions {
        let added = Toleration {
            key: key.into(),
            operator: "Exists".into(),
            effect: NO_SCHEDULE.into(),
            ..Toleration::default()
        };
        add_or_overwrite(tolerations, added);
    }
}

fn add_or_overwrite(tolerations: &mut Vec<Toleration<'static>>, added: Toleration<'static>) {
    match tolerations.iter_mut().find(|own| own.same_entry(&added)) {
        Some(own) => *own = added,
        None => tolerations.push(added),
    }
}
