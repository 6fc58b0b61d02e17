//! A pod that exists, and has not ended.

use std::sync::Arc;

use jiff::Timestamp;

use super::controller::{Controllers, WorkloadName};
use super::host::HostId;
use super::replacement::Replacement;
use super::requests;
use super::shape::Shape;
use super::view::SchedulerView;
use crate::domain::decide::Rules;
use crate::domain::model::Pod;
use crate::domain::model::pod::PodRef;

#[derive(Clone, Debug, Default)]
pub struct Occupant {
    pub name: String,
    pub uid: String,
    pub workload: Arc<WorkloadName>,
    pub shape: Arc<Shape>,
    /// None for a pod that belongs to its node, or has no controller.
    pub next: Option<Arc<Replacement>>,
    /// A daemon pod or a mirror pod.
    pub belongs_to_node: bool,
    pub ready: bool,
    /// The scheduler's words, if it has found no node for it.
    pub unschedulable: Option<Box<str>>,
    pub(super) started: Option<Timestamp>,
    /// When its grace period ends, if it is being deleted.
    pub deletion: Option<Timestamp>,
    /// Its node, or the one that the scheduler is clearing for it.
    pub(super) node_name: String,
    pub(super) host: Option<HostId>,
    pub(super) is_gone: bool,
}

impl Occupant {
    /// None if it has ended. `rules` is None if they can't be read.
    pub fn parse(
        json: &str,
        controllers: &Controllers,
        rules: Option<&Rules>,
    ) -> serde_json::Result<Option<Self>> {
        let whole: Pod<'_> = serde_json::from_str(json)?;
        let pod = whole.parts()?;
        if pod.status().is_finished() {
            return Ok(None);
        }
        let view: SchedulerView<'_> = serde_json::from_str(json)?;
        let mut occupant = Self::of(pod, &view);
        if pod.metadata.controller().is_some() && !occupant.belongs_to_node {
            let controller = controllers.get(&occupant.workload);
            let mut next = Replacement::of_running(whole, &view.spec, controller, rules)?;
            if next.shape == occupant.shape {
                next.shape = occupant.shape.clone();
            }
            occupant.next = Some(Arc::new(next));
        }
        Ok(Some(occupant))
    }

    fn of(pod: PodRef<'_>, view: &SchedulerView<'_>) -> Self {
        let metadata = pod.metadata;
        let status = pod.status();
        let mut shape = Shape::of(pod, &view.spec);
        shape.requests = requests::held(view, status.resize_is_infeasible());
        for volume in view.spec.volumes.iter() {
            if volume.ephemeral.is_some() {
                let claim = format!("{}-{}", metadata.name, volume.name);
                shape.claims.push(claim);
            }
        }
        let node_name = match &*pod.spec.node_name {
            "" => &view.status.nominated_node_name,
            bound => bound,
        };
        Self {
            name: metadata.name.to_string(),
            uid: metadata.uid.to_string(),
            workload: Arc::new(WorkloadName::of_pod(metadata)),
            shape: Arc::new(shape),
            next: None,
            belongs_to_node: pod.is_daemon() || metadata.is_mirror(),
            ready: status.is_ready(),
            started: view.status.start_time.parse().ok(),
            unschedulable: status.unschedulable().map(Box::from),
            deletion: metadata.deletion_timestamp.parse().ok(),
            node_name: node_name.into(),
            host: None,
            is_gone: false,
        }
    }

    /// A list gives a workload's pods one after another, and most are alike.
    pub(super) fn share_with(&mut self, earlier: &Self) {
        if self.workload != earlier.workload {
            return;
        }
        self.workload = earlier.workload.clone();
        if self.shape == earlier.shape {
            self.shape = earlier.shape.clone();
        }
        if self.next == earlier.next {
            self.next = earlier.next.clone();
        }
    }

    pub fn host(&self) -> Option<HostId> {
        self.host
    }

    /// As `namespace/name`.
    pub fn title(&self) -> String {
        format!("{}/{}", self.shape.namespace, self.name)
    }
}
