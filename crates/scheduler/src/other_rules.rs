//! The same cluster under other policies, without reading it again.

use std::collections::HashMap;

use berth_admission::decide::Rules;
use berth_admission::model::Pod;
use berth_admission::model::pod::PodRef;
use rayon::prelude::*;

use crate::cluster_snapshot::ClusterSnapshot;
use crate::pod_info::PodInfo;

/// The JSON of each pod, by `namespace/name`.
#[derive(Default)]
pub struct PodTexts(HashMap<String, Box<str>>);

impl PodTexts {
    pub fn add(&mut self, pod: PodRef<'_>, json: &str) {
        self.0.insert(
            format!("{}/{}", pod.metadata.namespace, pod.metadata.name),
            json.into(),
        );
    }

    /// What `look` makes of each pod that has not ended, in no order.
    pub fn filter_map<R: Send>(&self, look: impl Fn(PodRef<'_>) -> Option<R> + Sync) -> Vec<R> {
        let each = |json: &str| {
            let whole: Pod<'_> = serde_json::from_str(json).ok()?;
            look(whole.whole().filter(|pod| !pod.status().is_finished())?)
        };
        self.0
            .par_iter()
            .filter_map(|(_, json)| each(json))
            .collect()
    }
}

impl ClusterSnapshot {
    /// A copy in which each replacement is decided by `rules`, and pods run where those would put them.
    pub fn under(&self, rules: &Rules, texts: &PodTexts) -> Self {
        let decide = |pod: &PodInfo| {
            let json = texts.0.get(&pod.title())?;
            PodInfo::parse(json, &self.objects.workloads, Some(rules))
                .ok()??
                .next
        };
        let pods = Vec::from_iter(self.pods());
        let decided: Vec<_> = pods
            .par_iter()
            .filter_map(|(id, pod)| Some((*id, decide(pod)?)))
            .collect();
        let mut copy = self.clone();
        for (id, next) in decided {
            copy.set_next(id, next);
        }
        copy.objects.namespaces.extend(rules.namespaces.clone());
        copy.infer_operating_systems();
        copy.move_to_new_placement(rules);
        copy
    }
}
