//! Owners, a scheduler and kubelets, a second at a time. Every pod asks for one core.

use super::Dice;
use crate::surge::record::SurgeRecord;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Owner {
    Deployment {
        may_surge: bool,
    },
    StatefulSet {
        is_ordered: bool,
    },
    /// Berth can't read it, and it takes its time.
    Operator,
}

#[derive(Clone, Debug, PartialEq)]
pub struct SimulatedWorkload {
    pub owner: Owner,
    pub replicas: usize,
    pub min_ready_text: &'static str,
    pub min_ready_seconds: i64,
    /// Its PodDisruptionBudget's `minAvailable`.
    pub budget: Option<usize>,
    /// For a Deployment, how many pods the ReplicaSet of each revision wants.
    pub replica_sets: Vec<usize>,
    start_seconds: i64,
    /// New pods of this revision and later ones never get ready.
    first_bad_revision: usize,
    rollouts_at: Vec<i64>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Pod {
    pub name: String,
    pub uid: String,
    pub workload: usize,
    pub revision: usize,
    pub node: Option<usize>,
    pub ready_since: Option<i64>,
    /// Set once it is Terminating.
    pub gone_at: Option<i64>,
    pub is_detached: bool,
    pub surge: Option<SurgeRecord>,
    ready_at: Option<i64>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Node {
    pub name: String,
    pub cores: usize,
    pub is_ready: bool,
    /// Its `berth.dev/evicting`.
    pub marks: Option<String>,
}

/// What befalls a cluster that is not calm.
#[derive(Clone, Copy)]
enum Trouble {
    /// A node is not ready for so long. After two seconds, nor are its pods.
    NodeDown {
        node: usize,
        seconds: i64,
    },
    NeedsMore {
        workload: usize,
    },
    ScaledUp {
        workload: usize,
    },
    /// Something takes all the room that is left.
    RoomTaken,
}

#[derive(Clone)]
pub struct Cluster {
    pub seed: u64,
    pub now: i64,
    pub nodes: Vec<Node>,
    pub workloads: Vec<SimulatedWorkload>,
    pub pods: Vec<Pod>,
    /// There is capacity, and nothing fails or rolls out.
    pub is_calm: bool,
    /// How long an operator takes to make a missing pod is one in so many, each second.
    pub operator_slowness: usize,
    /// The most pods that a ResourceQuota admits.
    pub quota: Option<usize>,
    node_comes_at: Option<i64>,
    /// Each with its second.
    troubles: Vec<(i64, Trouble)>,
    /// For one second in eleven, the open nodes have no room.
    pub has_thief: bool,
    serial: usize,
}

impl SimulatedWorkload {
    /// Worked out apart from Berth's own code.
    pub fn min_ready(&self) -> usize {
        match self.min_ready_text {
            "2" => self.replicas.min(2),
            "majority" => self.replicas / 2 + 1,
            "50%" => self.replicas.div_ceil(2),
            "100%" => self.replicas,
            _ => 1,
        }
    }

    fn random(dice: &mut Dice, is_calm: bool) -> Self {
        let owner = match dice.below(6) {
            0..3 => Owner::Deployment {
                may_surge: !dice.one_in(4),
            },
            3 | 4 => Owner::StatefulSet {
                is_ordered: dice.one_in(2),
            },
            _ => Owner::Operator,
        };
        let replicas = 1 + dice.below(4);
        let rollouts = if is_calm { 0 } else { dice.pick(&[0, 0, 1, 2]) };
        Self {
            owner,
            replicas,
            min_ready_text: dice.pick(&["1", "1", "2", "majority", "50%", "100%"]),
            min_ready_seconds: if owner == Owner::Operator {
                0
            } else {
                dice.pick(&[0, 0, 4])
            },
            budget: dice.pick(&[None, None, Some(1), Some(replicas - 1), Some(replicas)]),
            replica_sets: vec![replicas],
            start_seconds: dice.pick(if is_calm { &[1, 5] } else { &[1, 5, 60] }),
            first_bad_revision: if is_calm { 9 } else { dice.pick(&[0, 1, 9, 9]) },
            rollouts_at: (0..rollouts).map(|_| 1 + dice.below(15) as i64).collect(),
        }
    }
}

impl Pod {
    pub fn is_ready(&self) -> bool {
        self.ready_since.is_some() && self.gone_at.is_none()
    }
}

impl Cluster {
    pub fn random(seed: u64, dice: &mut Dice) -> Self {
        let is_calm = dice.one_in(3);
        let node = |name: &str, cores| Node {
            name: name.into(),
            cores,
            is_ready: true,
            marks: None,
        };
        let spare = if is_calm {
            40
        } else {
            dice.pick(&[0, 2, 4, 40])
        };
        let mut cluster = Self {
            seed,
            now: 0,
            nodes: vec![
                node("old-0", 40),
                node("old-1", 40),
                node("new", spare),
                node("added", 0),
            ],
            workloads: (0..1 + dice.below(3))
                .map(|_| SimulatedWorkload::random(dice, is_calm))
                .collect(),
            pods: Vec::new(),
            is_calm,
            operator_slowness: 4,
            node_comes_at: dice.pick(&[None, Some(20), Some(300)]),
            troubles: Vec::new(),
            has_thief: !is_calm && dice.one_in(4),
            serial: 0,
            quota: None,
        };
        for index in 0..cluster.workloads.len() {
            for ordinal in 0..cluster.workloads[index].replicas {
                cluster.create(index, 0, ordinal);
                let node = dice.pick(&[0, 0, 1, 2]);
                cluster.nodes[2].cores += usize::from(node == 2);
                let pod = cluster.pods.last_mut().unwrap();
                pod.node = Some(node);
                pod.ready_since = (is_calm || !dice.one_in(8)).then_some(-100);
            }
        }
        if !is_calm && dice.one_in(3) {
            cluster.quota = Some(cluster.pods.len() + dice.below(2));
        }
        for _ in 0..if is_calm { 0 } else { dice.below(5) } {
            let (node, workload) = (dice.below(3), dice.below(cluster.workloads.len()));
            let trouble = dice.pick(&[
                Trouble::NodeDown { node, seconds: 1 },
                Trouble::NodeDown { node, seconds: 1 },
                Trouble::NodeDown { node, seconds: 40 },
                Trouble::NeedsMore { workload },
                Trouble::ScaledUp { workload },
                Trouble::RoomTaken,
            ]);
            let latest = dice.pick(&[4, 20]);
            cluster
                .troubles
                .push((1 + dice.below(latest) as i64, trouble));
        }
        cluster
    }

    pub fn node_named(&self, name: &str) -> usize {
        self.nodes
            .iter()
            .position(|node| node.name == name)
            .unwrap()
    }

    pub fn cores(&self, node: usize) -> usize {
        if self.has_thief && self.now % 11 == 10 {
            0
        } else {
            self.nodes[node].cores
        }
    }

    /// Whether an open node could take a pod, once those that are Terminating have gone.
    pub fn has_room(&self) -> bool {
        (2..self.nodes.len()).any(|node| {
            let staying = |pod: &&Pod| pod.node == Some(node) && pod.gone_at.is_none();
            self.nodes[node].is_ready && self.pods.iter().filter(staying).count() < self.cores(node)
        })
    }

    fn befall(&mut self, since: i64, trouble: Trouble) {
        match trouble {
            Trouble::NodeDown { node, seconds } if (0..=seconds).contains(&since) => {
                self.nodes[node].is_ready = since == seconds;
                for pod in self.pods.iter_mut().filter(|pod| pod.node == Some(node)) {
                    if since == 2 && pod.ready_since.take().is_some() {
                        pod.ready_at = Some(self.now + seconds - since);
                    }
                }
            }
            _ if since != 0 => {}
            Trouble::NodeDown { .. } => {}
            // Berth can't read an operator.
            Trouble::NeedsMore { workload } | Trouble::ScaledUp { workload }
                if self.workloads[workload].owner == Owner::Operator => {}
            Trouble::NeedsMore { workload } => self.workloads[workload].min_ready_text = "100%",
            Trouble::ScaledUp { workload } => self.workloads[workload].replicas += 1,
            Trouble::RoomTaken => {
                self.nodes[2].cores = self.pods.iter().filter(|pod| pod.node == Some(2)).count();
            }
        }
    }

    pub fn is_available(&self, pod: &Pod) -> bool {
        let needed = self.workloads[pod.workload].min_ready_seconds;
        pod.is_ready()
            && pod
                .ready_since
                .is_some_and(|since| self.now - since >= needed)
    }

    pub fn pods_of(&self, workload: usize) -> impl Iterator<Item = &Pod> {
        self.pods.iter().filter(move |pod| pod.workload == workload)
    }

    pub fn available(&self, workload: usize) -> usize {
        self.pods_of(workload)
            .filter(|pod| self.is_available(pod))
            .count()
    }

    pub fn ready(&self, workload: usize) -> usize {
        self.pods_of(workload).filter(|pod| pod.is_ready()).count()
    }

    pub fn pod_mut(&mut self, uid: &str) -> Option<&mut Pod> {
        self.pods.iter_mut().find(|pod| pod.uid == uid)
    }

    pub fn delete(&mut self, uid: &str) {
        let gone_at = self.now + 3;
        self.pod_mut(uid).unwrap().gone_at.get_or_insert(gone_at);
    }

    /// As the Eviction API would judge it.
    pub fn budget_allows(&self, pod: &Pod) -> bool {
        let Some(needed) = self.workloads[pod.workload].budget else {
            return true;
        };
        self.ready(pod.workload) >= needed + usize::from(pod.is_ready())
    }

    fn create(&mut self, workload: usize, revision: usize, ordinal: usize) {
        if self.quota.is_some_and(|quota| self.pods.len() >= quota) {
            return;
        }
        self.serial += 1;
        let suffix = match self.workloads[workload].owner {
            Owner::Deployment { .. } => format!("p{}p", self.serial),
            _ => ordinal.to_string(),
        };
        self.pods.push(Pod {
            name: format!("w{workload}-{suffix}"),
            uid: format!("u{}", self.serial),
            workload,
            revision,
            node: None,
            ready_since: None,
            gone_at: None,
            is_detached: false,
            surge: None,
            ready_at: None,
        });
    }

    pub fn tick(&mut self, dice: &mut Dice) {
        self.now += 1;
        let now = self.now;
        self.pods
            .retain(|pod| pod.gone_at.is_none_or(|at| at > now));
        if self.node_comes_at == Some(now) {
            self.nodes[3].cores = 40;
        }
        for (second, trouble) in self.troubles.clone() {
            self.befall(now - second, trouble);
        }
        for index in 0..self.workloads.len() {
            match self.workloads[index].owner {
                Owner::Deployment { .. } => {
                    self.roll_out(index);
                    self.sync_replica_sets(index);
                }
                Owner::StatefulSet { is_ordered } => self.fill_ordinals(index, is_ordered),
                Owner::Operator if dice.one_in(self.operator_slowness) => {
                    self.fill_ordinals(index, false)
                }
                Owner::Operator => {}
            }
        }
        for index in 0..self.pods.len() {
            self.run_pod(index);
        }
        if !self.is_calm && now < 30 && !self.pods.is_empty() && dice.one_in(25) {
            let crashed = dice.below(self.pods.len());
            self.pods[crashed].ready_since = None;
        }
    }

    fn run_pod(&mut self, index: usize) {
        let has_room = |node: &usize| {
            self.pods
                .iter()
                .filter(|pod| pod.node == Some(*node))
                .count()
                < self.cores(*node)
                && self.nodes[*node].is_ready
        };
        let open = (2..self.nodes.len()).find(has_room);
        let pod = &mut self.pods[index];
        let workload = &self.workloads[pod.workload];
        if pod.node.is_none() && open.is_some() {
            pod.node = open;
            let starts = pod.revision < workload.first_bad_revision;
            pod.ready_at = starts.then_some(self.now + workload.start_seconds);
        }
        if pod.ready_at == Some(self.now) {
            pod.ready_since = pod.ready_at;
        }
    }

    fn fill_ordinals(&mut self, workload: usize, is_ordered: bool) {
        for ordinal in 0..self.workloads[workload].replicas {
            let name = format!("w{workload}-{ordinal}");
            let found = self.pods.iter().find(|pod| pod.name == name);
            let is_ready = found.is_some_and(Pod::is_ready);
            if found.is_none() {
                self.create(workload, 0, ordinal);
            }
            if is_ordered && !is_ready {
                return;
            }
        }
    }

    fn members(&self, workload: usize, revision: usize) -> Vec<&Pod> {
        let is_member =
            |pod: &&Pod| pod.revision == revision && !pod.is_detached && pod.gone_at.is_none();
        self.pods_of(workload).filter(is_member).collect()
    }

    /// With `maxSurge: 1` and `maxUnavailable: 0`. Old pods that are not available go first.
    fn roll_out(&mut self, index: usize) {
        let workload = &self.workloads[index];
        let (replicas, mut sets) = (workload.replicas, workload.replica_sets.clone());
        sets.extend(
            workload
                .rollouts_at
                .iter()
                .filter(|at| **at == self.now)
                .map(|_| 0),
        );
        let newest = sets.len() - 1;
        if sets.iter().sum::<usize>() <= replicas && sets[newest] < replicas {
            sets[newest] += 1;
        }
        let available = |revision| {
            self.members(index, revision)
                .iter()
                .filter(|pod| self.is_available(pod))
                .count()
        };
        let surplus = sets[..newest].iter().sum::<usize>() + available(newest) > replicas;
        let unhealthy = (0..newest).find(|revision| sets[*revision] > available(*revision));
        if surplus && let Some(old) = unhealthy.or((0..newest).find(|revision| sets[*revision] > 0))
        {
            sets[old] -= 1;
        }
        self.workloads[index].replica_sets = sets;
    }

    /// A ReplicaSet drops unready pods first. Of the ready ones, it here takes the worst that it may.
    pub fn sync_replica_sets(&mut self, workload: usize) {
        for (revision, wanted) in self.workloads[workload]
            .replica_sets
            .clone()
            .into_iter()
            .enumerate()
        {
            let mut members = self.members(workload, revision);
            members.sort_by_key(|pod| (pod.is_ready(), pod.ready_since));
            let uids: Vec<String> = members.iter().map(|pod| pod.uid.clone()).collect();
            for uid in &uids[..uids.len().saturating_sub(wanted)] {
                self.delete(uid);
            }
            for _ in uids.len()..wanted {
                self.create(workload, revision, 0);
            }
        }
    }
}
