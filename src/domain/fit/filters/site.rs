//! A node as a filter is to see it.

use crate::domain::fit::host::{Host, PodId};
use crate::domain::fit::occupant::Occupant;
use crate::domain::fit::world::World;
use crate::domain::model::Labelled;

#[derive(Clone, Copy)]
pub(super) struct Site<'w, 'p> {
    pub world: &'w World,
    pub host: &'w Host,
    /// Pods of this node that count as gone, as preemption would have it.
    pub without: &'p [PodId],
}

impl<'w> Site<'w, '_> {
    pub fn label(&self, key: &str) -> Option<&'w str> {
        self.host.node.labels.label(key)
    }

    /// How many of `pods` are left.
    pub fn count(&self, pods: &[PodId]) -> usize {
        pods.iter().filter(|id| !self.without.contains(id)).count()
    }

    pub fn occupants(&self) -> impl Iterator<Item = &'w Occupant> {
        let ids = self.host.pods.iter();
        ids.filter(|id| !self.without.contains(id))
            .map(|id| self.world.pod(*id))
    }
}
