//! Replacing Berth's replicas while pods are being created.

use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};
use std::time::Duration;

use crate::support::api::condition;
use crate::support::objects::*;
use crate::support::plane::Plane;
use crate::support::*;

pub const REPLICAS: &str =
    "/api/v1/namespaces/berth/pods?labelSelector=app.kubernetes.io/component%3Dwebhook";

pub fn await_replicas(plane: &Plane, gone: &[Value]) -> Vec<Value> {
    let is_new = |pod: &Value| {
        gone.iter()
            .all(|old| old["metadata"]["uid"] != pod["metadata"]["uid"])
    };
    until(
        || plane.api.list(REPLICAS),
        |pods| {
            pods.len() == 2
                && pods
                    .iter()
                    .all(|pod| is_new(pod) && condition(pod, "Ready")["status"] == "True")
        },
    )
}

/// Creates pods for as long as `disturb` takes, and a little longer. Each must come out right.
pub fn under_traffic(plane: &Plane, what: &str, disturb: impl FnOnce()) {
    struct Stop<'a>(&'a AtomicBool);
    impl Drop for Stop<'_> {
        fn drop(&mut self) {
            self.0.store(true, Relaxed);
        }
    }
    let (stopped, sent) = (AtomicBool::new(false), AtomicUsize::new(0));
    let stream = |pause: u64| {
        let mut wrong = Vec::new();
        while !stopped.load(Relaxed) {
            let name = format!("traffic-{}", sent.fetch_add(1, Relaxed));
            let unscheduled = pod(
                "apps",
                &name,
                "metadata: {labels: {app: traffic}}, spec: {schedulerName: none}",
            );
            let reply = plane.api.call("POST", &api::pods("apps"), &unscheduled);
            if reply.code != 201 || waits(&reply.json()) != [60; 2] {
                wrong.push(reply.body);
            }
            std::thread::sleep(Duration::from_millis(pause));
        }
        wrong
    };
    let wrong = std::thread::scope(|scope| {
        let (streams, stop) = (
            [50, 110].map(|pace| scope.spawn(move || stream(pace))),
            Stop(&stopped),
        );
        let more = |count: usize| until(|| sent.load(Relaxed), |now| *now > count);
        more(10);
        disturb();
        more(sent.load(Relaxed) + 40);
        drop(stop);
        streams.map(|stream| stream.join().unwrap()).concat()
    });
    eprintln!("{} pods went through {what}", sent.load(Relaxed));
    assert!(wrong.is_empty(), "through {what}: {wrong:?}");
    let all = format!("{}?labelSelector=app%3Dtraffic", api::pods("apps"));
    assert_eq!(plane.api.list(&all).len(), sent.load(Relaxed));
    plane.api.delete(&all);
}
