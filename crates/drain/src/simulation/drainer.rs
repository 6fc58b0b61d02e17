//! Takes steps as the real drainer does: on a change, after an action, and at the step's own deadline.
//! A step is a series of calls, and those of other drainers may come between any two.

use std::collections::{BTreeSet, HashMap, VecDeque};
use std::time::Duration;

use berth_admission::model::Node;
use berth_admission::policy::{Downtime, DrainSettings, WhenNoRoom};
use serde_json::{from_value, json};

use super::cache::Cache;
use super::cluster::{Cluster, Pod};
use super::objects::{self, time};
use super::{Dice, HORIZON};
use crate::eviction_mark::Marker;
use crate::surge::patch;
use crate::surge::record::{SurgeRecord, VERSION};
use crate::*;

/// For so long after its cancel, a drainer ends the surges on its nodes.
pub const WIND_UP: i64 = 20;

enum Call {
    Decide,
    Mark,
    ReadNodes,
    ReadPods,
    Act(usize),
    Withdraw,
}

/// What a step has decided and read so far.
#[derive(Default)]
struct StepUnderWay {
    calls: VecDeque<Call>,
    id: String,
    is_closing: bool,
    actions: Vec<PodAction>,
    nodes: HashMap<String, Node>,
    ready: ReadyPods,
    waiting: Vec<(String, WaitReason)>,
    /// Whether the cluster had room when it decided.
    had_room: bool,
}

/// A removal that left a workload below its `min-ready`.
#[derive(Debug, PartialEq)]
pub struct Loss {
    pod: String,
    second: i64,
    pub was_announced: bool,
    pub was_planned: bool,
}

pub struct Drainer {
    /// It may come between any two calls of that second.
    pub cancel_at: i64,
    pub removed: u64,
    /// How often it met another drain's mark.
    pub contended: u64,
    pub taken_down: Vec<Loss>,
    /// None if it was cancelled early.
    pub left_at_the_end: Option<Vec<(String, WaitReason)>>,
    pub still_surged: Vec<(String, WaitReason)>,
    is_cancelled: bool,
    options: EvictionOptions,
    requester: Requester,
    records: DrainRecords,
    /// The records as a restart finds them.
    saved: DrainRecords,
    recent: RecentActions,
    cache: Cache,
    step: StepUnderWay,
    planned: Vec<String>,
    waiting: Vec<(String, WaitReason)>,
    next_step_at: Option<i64>,
}

impl Drainer {
    pub fn random(cluster: &Cluster, nodes: &[&str], downtime: Downtime, dice: &mut Dice) -> Self {
        let options = EvictionOptions {
            downtime,
            surge: !dice.one_in(3),
            when_no_room: dice.pick(&[WhenNoRoom::Wait, WhenNoRoom::Wait, WhenNoRoom::Evict]),
            parallel: dice.pick(&[1, 5]),
            timeout: Some(Duration::from_secs(200)),
            delete_after: (!cluster.is_calm && dice.one_in(5)).then_some(Duration::from_secs(30)),
            ..EvictionOptions::from(&DrainSettings::default())
        };
        let mut records = fixtures::records(&objects::all(cluster), time(0));
        records.retain(|node, _| nodes.contains(&node.as_str()));
        let mut drainer = Self {
            cancel_at: if dice.one_in(5) {
                2 + dice.below(30) as i64
            } else {
                HORIZON
            },
            is_cancelled: false,
            removed: 0,
            contended: 0,
            taken_down: Vec::new(),
            left_at_the_end: None,
            still_surged: Vec::new(),
            options,
            requester: dice.pick(&[
                Requester::Pool { generation: 1 },
                Requester::Command { started: time(0) },
            ]),
            saved: records.clone(),
            records,
            recent: RecentActions::new(time(0)),
            cache: Cache::of(cluster),
            step: StepUnderWay::default(),
            planned: Vec::new(),
            waiting: Vec::new(),
            next_step_at: Some(0),
        };
        let (_, preview) = drainer.look(cluster, 0, make_plan);
        drainer.planned = preview
            .downtime
            .into_iter()
            .map(|entry| entry.workload.name)
            .collect();
        drainer
    }

    fn look<R>(
        &self,
        seen: &Cluster,
        second: i64,
        decide: fn(DrainView, &DrainContext<'_>) -> R,
    ) -> R {
        let context = DrainContext {
            options: &self.options,
            requester: self.requester,
            records: &self.records,
            recent: &self.recent,
            now: time(second),
        };
        let mut view = fixtures::view(&objects::all(seen), time(second));
        view.pods.retain(|pod| self.records.contains_key(&pod.node));
        decide(view, &context)
    }

    /// It leaves its marks behind.
    fn restart(&mut self, cluster: &Cluster) {
        self.recent = RecentActions::new(time(cluster.now));
        self.records = self.saved.clone();
        if let Requester::Command { started } = &mut self.requester {
            // A new command can count only the operator's pods that exist.
            *started = time(cluster.now);
            self.records
                .values_mut()
                .for_each(|record| *record = DrainRecord::default());
        }
        self.cache = Cache::of(cluster);
        self.step = StepUnderWay::default();
        self.next_step_at = Some(cluster.now);
    }

    /// Begins a step, if one is due.
    pub fn tick(&mut self, cluster: &mut Cluster, dice: &mut Dice) {
        let now = cluster.now;
        if matches!(self.requester, Requester::Command { .. }) {
            cluster.operator_slowness = 1;
        }
        if now < 120 && dice.one_in(15) {
            self.restart(cluster);
        }
        self.is_cancelled |= now > self.cancel_at;
        if self.cache.follow(cluster, self.is_cancelled, dice) {
            self.next_step_at = Some(now);
        }
        if now == HORIZON && self.cancel_at == HORIZON {
            self.left_at_the_end = Some(self.waiting.clone());
        }
        let is_due = if self.is_cancelled {
            let is_winding_up = now <= self.cancel_at + WIND_UP || now > HORIZON;
            is_winding_up && cluster.pods.iter().any(|pod| pod.is_detached)
        } else {
            self.next_step_at.is_some_and(|at| at <= now)
        };
        self.step.calls.extend(is_due.then_some(Call::Decide));
    }

    pub fn is_in_a_step(&self) -> bool {
        !self.step.calls.is_empty()
    }

    pub fn make_next_call(&mut self, cluster: &mut Cluster, dice: &mut Dice) {
        self.is_cancelled |= cluster.now == self.cancel_at && dice.one_in(4);
        if !cluster.is_calm && cluster.now < 120 && dice.one_in(100) {
            return self.restart(cluster);
        }
        match self.step.calls.pop_front().unwrap() {
            Call::Decide => self.decide(cluster, dice),
            Call::Mark => self.mark(cluster, true),
            Call::ReadNodes => {
                let nodes = (0..cluster.nodes.len()).map(|index| read_node(cluster, index));
                self.step.nodes = nodes.map(|node| (node.name.clone(), node)).collect();
            }
            Call::ReadPods => {
                let ready = cluster.pods.iter().filter(|pod| pod.is_ready());
                self.step.ready = ready
                    .map(|pod| (pod.uid.clone(), pod.ready_since.map(time)))
                    .collect();
            }
            Call::Act(index) => self.act(&self.step.actions[index].clone(), cluster, dice),
            Call::Withdraw => {
                self.mark(cluster, false);
                let step = std::mem::take(&mut self.step);
                let is_surging =
                    |(_, reason): &(String, WaitReason)| *reason == WaitReason::Surging;
                if step.is_closing {
                    self.still_surged = step.waiting;
                } else if step.actions.is_empty() || !step.waiting.iter().any(is_surging) {
                    // A renewal hides the reason for one step.
                    self.waiting = step.waiting;
                }
            }
        }
    }

    fn decide(&mut self, cluster: &Cluster, dice: &mut Dice) {
        let now = cluster.now;
        let decide = if self.is_cancelled {
            cancel_surges
        } else {
            decide
        };
        let (mut copy, mut read) = (self.cache.clone(), BTreeSet::new());
        let mut step = self.look(&copy.seen, now, decide);
        for _ in 0..3 {
            let mut unread = step.unread_basis(&read);
            if !unread.is_empty() {
                unread
                    .iter()
                    .for_each(|part| copy.read_afresh(cluster, part));
                read.append(&mut unread);
                step = self.look(&copy.seen, now, decide);
            }
        }
        step.keep_actions_within(&read);
        if !self.is_cancelled {
            self.records.clone_from(&step.records);
            self.saved.clone_from(&step.records);
        }
        self.next_step_at = if step.actions.is_empty() && !step.has_put_off {
            step.next_deadline
                .map(|at| at.as_second() - time(0).as_second())
        } else {
            Some(now + 1)
        };
        let mut calls = VecDeque::from([Call::Mark, Call::ReadNodes, Call::ReadPods]);
        calls.extend((0..step.actions.len()).map(Call::Act));
        calls.push_back(Call::Withdraw);
        self.step = StepUnderWay {
            calls,
            id: dice.below(1_000_000_000).to_string(),
            is_closing: self.is_cancelled,
            had_room: cluster.has_room(),
            actions: step.actions,
            waiting: step
                .waiting
                .into_iter()
                .map(|entry| (entry.pod, entry.reason))
                .collect(),
            ..StepUnderWay::default()
        };
    }

    fn marker(&self, cluster: &Cluster) -> Marker {
        Marker {
            id: self.step.id.clone(),
            now: time(cluster.now),
        }
    }

    fn mark(&self, cluster: &mut Cluster, is_wanted: bool) {
        let guarded = self
            .step
            .actions
            .iter()
            .filter(|action| action.guard().is_some());
        for name in guarded.clone().map(|action| &action.pod.node) {
            let there = guarded
                .clone()
                .filter(|action| is_wanted && action.pod.node == *name);
            let uids = there.map(|action| action.pod.uid.clone()).collect();
            let index = cluster.node_named(name);
            cluster.nodes[index].marks = self
                .marker(cluster)
                .annotation(&read_node(cluster, index), &uids);
        }
    }

    fn act(&mut self, action: &PodAction, cluster: &mut Cluster, dice: &mut Dice) {
        let result = match cluster.pod_mut(&action.pod.uid).cloned() {
            _ if self.is_cancelled && !self.step.is_closing => Err(ActionError::Outdated),
            _ if cluster.now < 120 && !cluster.is_calm && dice.one_in(8) => {
                Err(ActionError::Failed("503".into()))
            }
            Some(pod) if pod.gone_at.is_none() => self.apply(action, &pod, cluster),
            _ => Ok(Some(Removal::AlreadyGone)),
        };
        self.contended += u64::from(matches!(result, Err(ActionError::Contended { .. })));
        if let Ok(Some(_)) = result {
            note_removal(&mut self.records, action);
        }
        self.recent.note(action, &result, time(cluster.now));
        self.step
            .waiting
            .push((action.pod.title(), action.reason_after(&result)));
    }

    fn apply(&mut self, action: &PodAction, pod: &Pod, cluster: &mut Cluster) -> ActionResult {
        let mut changed = pod.clone();
        match &action.kind {
            ActionKind::Evict {
                guard,
                may_delete,
                downtime,
                ..
            } => {
                let StepUnderWay {
                    nodes,
                    ready,
                    had_room,
                    ..
                } = &self.step;
                if let Some(guard) = guard {
                    guard.check(
                        &action.pod,
                        &self.marker(cluster),
                        nodes,
                        ready,
                        time(cluster.now),
                    )?;
                }
                assert!(
                    *had_room || action.pod.is_surged() || !self.options.waits_for_room(),
                    "seed {}: {} was evicted in second {}, with no room for its replacement",
                    cluster.seed,
                    pod.name,
                    cluster.now
                );
                if !cluster.budget_allows(pod) && !may_delete {
                    return Err(ActionError::RefusedByBudget(String::new()));
                }
                cluster.delete(&pod.uid);
                self.removed += 1;
                if pod.is_ready() {
                    self.note_if_down(pod, downtime.is_some(), cluster);
                }
                return Ok(Some(Removal::Evicted));
            }
            ActionKind::DeleteSurged => {
                panic!("{} was deleted, and no Deployment is at 0", pod.name)
            }
            ActionKind::BeginSurge { .. } if pod.is_detached => return Err(ActionError::Outdated),
            ActionKind::BeginSurge { known, until } => {
                changed.is_detached = true;
                changed.surge = Some(SurgeRecord {
                    v: VERSION,
                    hash: format!("r{}", pod.revision),
                    owner: from_value(objects::replica_set_owner(pod.workload, pod.revision))
                        .unwrap(),
                    known: known.clone(),
                    since: time(cluster.now).as_second(),
                    until: *until,
                    ..SurgeRecord::default()
                });
            }
            ActionKind::ForgetSurge => changed.surge = None,
            _ if !pod.is_detached => return Err(ActionError::Outdated),
            ActionKind::RenewSurge { until } => {
                changed.surge.as_mut().unwrap().until = Some(*until)
            }
            ActionKind::UndoSurge(reason) => return self.undo(pod, reason, cluster),
        }
        *cluster.pod_mut(&pod.uid).unwrap() = changed;
        Ok(None)
    }

    fn undo(&mut self, pod: &Pod, reason: &UndoReason, cluster: &mut Cluster) -> ActionResult {
        let record = pod.surge.as_ref().unwrap();
        let deployment = from_value(objects::owner(cluster, pod.workload)).unwrap();
        let replicas = cluster.workloads[pod.workload].replica_sets[pod.revision];
        let set = from_value(json!({"metadata": {"uid": record.owner.uid}, "spec": {"selector": {}, "replicas": replicas}})).unwrap();
        let wanted = patch::wanted_by(&record.owner.uid, &deployment, Some(&set))?;
        let pods = cluster
            .pods_of(pod.workload)
            .map(|pod| from_value(objects::pod(cluster, pod)).unwrap());
        let pods: Vec<_> = pods.collect();
        let is_node_ready = cluster.nodes[pod.node.unwrap()].is_ready;
        patch::check_serves(
            &from_value(objects::pod(cluster, pod)).unwrap(),
            is_node_ready,
        )?;
        assert!(
            pod.is_ready() && is_node_ready,
            "seed {}: {} was given back, and doesn't serve",
            cluster.seed,
            pod.name
        );
        let before = cluster.available(pod.workload);
        if let Some(spare) =
            patch::make_room(record, &deployment, wanted, &pods, time(cluster.now))?
        {
            cluster.delete(spare.metadata.uid.as_ref().unwrap());
        }
        let patch = patch::reattach(&Default::default(), record, reason, &deployment);
        let given_back = cluster.pod_mut(&pod.uid).unwrap();
        given_back.is_detached = false;
        given_back.surge = patch["metadata"]["annotations"]["berth.dev/surged"]
            .as_str()
            .and_then(SurgeRecord::parse);
        cluster.sync_replica_sets(pod.workload);
        if cluster.available(pod.workload) < before {
            self.note_if_down(pod, false, cluster);
        }
        Ok(None)
    }

    fn note_if_down(&mut self, pod: &Pod, was_announced: bool, cluster: &Cluster) {
        if cluster.available(pod.workload) < cluster.workloads[pod.workload].min_ready() {
            self.taken_down.push(Loss {
                pod: pod.name.clone(),
                second: cluster.now,
                was_announced,
                was_planned: self.planned.contains(&format!("w{}", pod.workload)),
            });
        }
    }
}

fn read_node(cluster: &Cluster, index: usize) -> Node {
    Node::parse(&objects::node(cluster, index).to_string()).unwrap()
}
