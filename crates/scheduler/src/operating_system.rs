//! The scheduler knows nothing of a pod's OS, and may bind it to a node whose kubelet can't run it.

use std::collections::BTreeSet;
use std::sync::Arc;

use berth_admission::model::Labelled;
use berth_admission::model::node::OS_LABEL;

use crate::{ClusterSnapshot, Filter, Filters, PodInfo, SchedulingRequirements, UnknownReason};

impl ClusterSnapshot {
    /// In a cluster of several, a pod that states none is taken to need the one that it runs on.
    pub(super) fn infer_operating_systems(&mut self) {
        let all = self
            .node_infos()
            .filter_map(|(_, info)| info.node.labels.label(OS_LABEL));
        self.has_several_systems = BTreeSet::from_iter(all).len() > 1;
        if !self.has_several_systems {
            return;
        }
        let inferred = |pod: &PodInfo| {
            let next = pod
                .next
                .as_ref()
                .filter(|next| next.requirements.os.is_none())?;
            let os = self.node_info(pod.node_id()?).node.labels.label(OS_LABEL)?;
            Some(Arc::new(next.with(|pod| pod.os = Some(os.into()))))
        };
        let changed = Vec::from_iter(
            self.pods()
                .filter_map(|(id, pod)| Some((id, inferred(pod)?))),
        );
        for (id, next) in changed {
            self.set_next(id, next);
        }
    }

    pub(super) fn candidate_of_another_os(
        &self,
        pod: &SchedulingRequirements,
    ) -> Option<UnknownReason> {
        let os = pod.os.as_deref().filter(|_| self.has_several_systems)?;
        if pod.node_selector.label(OS_LABEL).is_some() {
            return None;
        }
        let filters = Filters::prepare(self, pod);
        let mut others = self
            .node_infos()
            .filter(|(_, info)| !pod.can_run_on(&info.node));
        let (_, found) = others.find(|(id, _)| {
            filters
                .failures(*id, &[])
                .all(|failure| failure.filter == Filter::Os)
        })?;
        Some(UnknownReason::OtherOs {
            os: os.into(),
            node: found.node.name.clone(),
        })
    }
}
