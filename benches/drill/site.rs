//! One cluster of the drill, with or without Berth.

use std::borrow::Borrow;
use std::sync::Mutex;
use std::time::Duration;

use super::company::{Company, nodes_of};
use super::owner::Owner;
use crate::support::api::Api;
use crate::support::controller::Controller;
use crate::support::machines::Machines;
use crate::support::nodes::Nodes;
use crate::support::plane::Plane;
use crate::support::*;

pub struct Site {
    pub company: Company,
    /// What `--suggest` printed.
    pub suggestion: String,
    leader: Mutex<Option<Controller>>,
    _standby: Option<Controller>,
    nodes: Nodes,
    machines: Machines,
    plane: Box<dyn Borrow<Plane> + Send + Sync>,
}

pub fn recommended_values() -> String {
    let file = std::fs::read_to_string(format!("{ROOT}/charts/berth/recommended-values.yaml"));
    let values = yaml(&file.unwrap());
    format!(
        "controller: {}, policies: {}",
        values["controller"], values["policies"]
    )
}

impl Site {
    /// With no `owner`, Berth is not installed.
    pub fn start(owner: Option<Owner<'_>>) -> Self {
        let plane = Plane::start("").with_default_controllers("");
        let nodes = Nodes::new(&plane.api, Duration::from_secs(10));
        let machines = Machines::new(&plane.net);
        let company = Company::build(&plane.api, &nodes, &machines);
        let (mut leader, mut standby, mut suggestion) = (None, None, String::new());
        let plane: Box<dyn Borrow<Plane> + Send + Sync> = match owner {
            None => Box::new(plane),
            Some(owner) => {
                let cluster = plane.with_berth(owner.values);
                leader = Some(cluster.controller("--listen 127.0.0.1:0").leading());
                let listen = format!("--listen {}", cluster.evictions_address());
                standby = Some(cluster.another_controller(&listen));
                suggestion = owner.prepare(&cluster);
                Box::new(cluster)
            }
        };
        Self {
            company,
            suggestion,
            leader: Mutex::new(leader),
            _standby: standby,
            nodes,
            machines,
            plane,
        }
    }

    pub fn plane(&self) -> &Plane {
        (*self.plane).borrow()
    }

    pub fn api(&self) -> &Api {
        &self.plane().api
    }

    /// The worst case: Berth's leader was in the zone.
    pub fn cut_off_the_zone(&self) {
        self.leader.lock().unwrap().take();
        self.company.guard.cut_off(nodes_of("a"));
        for node in nodes_of("a") {
            self.machines.cut_off(&self.nodes, &node);
        }
    }

    pub fn reconnect_the_zone(&self) {
        self.company.guard.cut_off(Vec::new());
        for node in nodes_of("a") {
            self.machines.reconnect(&self.nodes, &node);
            // Kubernetes has set them unready.
            let pods = format!("/api/v1/pods?fieldSelector=spec.nodeName%3D{node}");
            for pod in self.api().list(&pods) {
                nodes::run(self.api(), &pod, "True");
            }
        }
    }
}

/// Plays the same on a site for each of `owners`. They are all built before any is played.
pub fn on_each<T: Send, const N: usize>(
    owners: [Option<Owner<'_>>; N],
    play: impl Fn(&Site) -> T + Sync,
) -> [(Site, T); N] {
    let built = std::sync::Barrier::new(N);
    let one = |owner| {
        let site = Site::start(owner);
        built.wait();
        let result = play(&site);
        (site, result)
    };
    std::thread::scope(|scope| {
        let threads = owners.map(|owner| scope.spawn(move || one(owner)));
        threads.map(|thread| thread.join().unwrap())
    })
}
