//! What the controller remembers of the drain that a pool's state asks for.

use std::collections::BTreeSet;
use std::time::Duration;

use berth_admission::model::Node;
use berth_scheduler::WorkloadName;
use jiff::Timestamp;

use crate::{DrainRecords, DrainStep, ExpectedDowntime, cordon_owner};

#[derive(Default)]
pub struct PoolDrain {
    pub generation: i64,
    /// These are ahead of the cache, which lags the controller's own writes.
    pub records: DrainRecords,
    pub saved: DrainRecords,
    pub taken_down: BTreeSet<String>,
    /// The workloads that an Event has named.
    announced: BTreeSet<WorkloadName>,
}

impl PoolDrain {
    /// Returns the members that the pool doesn't hold yet.
    pub fn load_records<'n>(
        &mut self,
        pool: &str,
        uid: &str,
        members: &[&'n Node],
    ) -> Vec<&'n Node> {
        let mut stored = DrainRecords::new();
        let mut unheld = Vec::new();
        for node in members {
            match cordon_owner::of(node).remove(pool) {
                Some(owner)
                    if node.cordoned
                        && owner.uid == uid
                        && owner.drain.draining_since.is_some() =>
                {
                    stored.insert(node.name.clone(), owner.drain);
                }
                _ => unheld.push(*node),
            }
        }
        self.records.retain(|node, own| {
            stored
                .get(node)
                .is_some_and(|record| record.draining_since == own.draining_since)
        });
        for (node, record) in stored {
            if !self.records.contains_key(&node) {
                self.saved.insert(node.clone(), record.clone());
                self.records.insert(node, record);
            }
        }
        self.saved.retain(|node, _| self.records.contains_key(node));
        unheld
    }

    /// Those of the step's `expected` downtimes, and of those that it `caused`, that are news.
    pub fn note_downtime(
        &mut self,
        expected: &[ExpectedDowntime],
        caused: &[ExpectedDowntime],
    ) -> Vec<ExpectedDowntime> {
        self.taken_down
            .extend(caused.iter().map(|downtime| downtime.workload.to_string()));
        let mut news = Vec::new();
        for downtime in expected.iter().chain(caused) {
            if self.announced.insert(downtime.workload.clone()) {
                news.push(downtime.clone());
            }
        }
        news
    }

    /// When time is up for the first of the nodes that are not done.
    pub fn deadline(&self, step: &DrainStep, timeout: Option<Duration>) -> Option<Timestamp> {
        let waiting = step.waiting.iter().map(|entry| &entry.node);
        let occupied: BTreeSet<&String> = waiting.chain(&step.attached).collect();
        let unfinished = self.records.iter().filter(|(node, record)| {
            occupied.contains(node)
                || step
                    .may_return
                    .iter()
                    .any(|workload| record.evictions.contains_key(workload))
        });
        let since = unfinished
            .filter_map(|(_, record)| record.draining_since)
            .min()?;
        Timestamp::from_second(since)
            .ok()?
            .checked_add(timeout?)
            .ok()
    }
}

#[cfg(test)]
mod tests {
    use berth_admission::fixtures::node;

    use super::*;

    fn member(name: &str, uid: &str, since: i64, cordoned: bool) -> Node {
        let held = format!(
            r#"{{"v":1,"pools":{{"p":{{"uid":"{uid}","since":1,"drainingSince":{since}}}}}}}"#
        );
        node(
            name,
            &format!(
                "metadata: {{annotations: {{berth.dev/held: '{held}'}}}}, spec: {{unschedulable: {cordoned}}}"
            ),
        )
    }

    #[test]
    fn it_goes_by_its_own_record_only_while_the_node_is_in_the_same_drain() {
        for (name, now, is_held, keeps_its_own) in [
            ("unchanged", member("a", "u", 10, true), true, true),
            ("drained anew", member("a", "u", 20, true), true, false),
            (
                "uncordoned by hand",
                member("a", "u", 10, false),
                false,
                false,
            ),
            (
                "held by an earlier pool of that name",
                member("a", "old", 10, true),
                false,
                false,
            ),
        ] {
            let mut drain = PoolDrain::default();
            drain.load_records("p", "u", &[&member("a", "u", 10, true)]);
            drain
                .records
                .get_mut("a")
                .unwrap()
                .replicas
                .insert("w".into(), 3);
            assert_eq!(
                drain.load_records("p", "u", &[&now]).is_empty(),
                is_held,
                "{name}"
            );
            assert_eq!(drain.saved.contains_key("a"), is_held, "{name}");
            assert_eq!(
                drain
                    .records
                    .values()
                    .any(|record| !record.replicas.is_empty()),
                keeps_its_own,
                "{name}"
            );
        }
    }

    #[test]
    fn the_deadline_counts_from_the_first_node_that_is_not_done() {
        let mut drain = PoolDrain::default();
        drain.load_records(
            "p",
            "u",
            &[&member("a", "u", 10, true), &member("b", "u", 20, true)],
        );
        for (left, timeout, expected) in [
            (&["a", "b"][..], Some(5), Some(15)),
            (&["b"], Some(5), Some(25)),
            (&[], Some(5), None),
            (&["a"], None, None),
        ] {
            let step = DrainStep {
                attached: left.iter().map(ToString::to_string).collect(),
                ..DrainStep::default()
            };
            let deadline = drain.deadline(&step, timeout.map(Duration::from_secs));
            assert_eq!(deadline.map(Timestamp::as_second), expected, "{left:?}");
        }
    }
}
