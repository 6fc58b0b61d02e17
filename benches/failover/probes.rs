//! A third of 5,000 nodes die. One controller has the job early-replacement, and one beside it has not.

use std::collections::BTreeMap;
use std::net::{IpAddr, Ipv4Addr, TcpListener};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex};
use std::thread::sleep;
use std::time::{Duration, Instant};

use super::drop_packets;
use crate::support::machines::addressed;
use crate::support::nodes::LEASES;
use crate::support::objects::merged;
use crate::support::*;
use crate::{figure, in_parallel, large_cluster, target};

const NODES: usize = 5000;

const PORT: u16 = 10250;
const RENEWAL: Duration = Duration::from_secs(10);

fn is_doomed(index: usize) -> bool {
    index.is_multiple_of(3)
}

fn address(index: usize) -> Ipv4Addr {
    Ipv4Addr::new(
        10,
        77,
        (index / 250 + usize::from(is_doomed(index)) * 128) as u8,
        (index % 250 + 1) as u8,
    )
}

/// The addresses to which a connection is being opened.
fn connecting() -> Vec<IpAddr> {
    let table = std::fs::read_to_string("/proc/net/tcp").unwrap();
    let remote = |line: &str| {
        let columns = Vec::from_iter(line.split_whitespace().take(4));
        let ip = columns[2]
            .strip_suffix(&format!(":{PORT:04X}"))
            .filter(|_| columns[3] == "02")?;
        Some(Ipv4Addr::from(u32::from_str_radix(ip, 16).ok()?.to_ne_bytes()).into())
    };
    table.lines().skip(1).filter_map(remote).collect()
}

pub fn with_a_third_dead() {
    let plane = large_cluster::start_with(NODES, 20_000, |index| {
        merged(
            large_cluster::node(index),
            &format!("status: {{{}}}", addressed((address(index), PORT).into())),
        )
    });
    plane.install_chart("controller: {enabled: true, jobs: {earlyReplacement: true}}");
    let probed: Arc<Mutex<BTreeMap<IpAddr, Instant>>> = Arc::default();
    let (listener, accepted) = (
        TcpListener::bind(("0.0.0.0", PORT)).unwrap(),
        probed.clone(),
    );
    std::thread::spawn(move || {
        for stream in listener.incoming().flatten() {
            accepted
                .lock()
                .unwrap()
                .entry(stream.local_addr().unwrap().ip())
                .or_insert_with(Instant::now);
        }
    });
    // Each has made its model and its forecast before the Leases take the machine.
    let without = plane.controller("--jobs forecast");
    let forecast_of = |controller: &controller::Controller| {
        until(
            || controller.metric("berth_forecast_timestamp_seconds"),
            |time| *time > 0.0,
        )
    };
    forecast_of(&without);
    let plain = without.process.mebibytes("VmHWM");
    drop(without);
    let with = plane.controller("--jobs forecast,early-replacement");
    forecast_of(&with);

    let (has_died, is_over) = (AtomicBool::new(false), AtomicBool::new(false));
    let renew = |index: usize| {
        let lease = json!({"metadata": {"name": format!("node-{index}")}, "spec": {"renewTime": format!("{:.6}", jiff::Timestamp::now())}});
        if plane
            .api
            .call("PATCH", &format!("{LEASES}/node-{index}"), &lease)
            .code
            == 404
        {
            plane.api.call("POST", LEASES, &lease).json();
        }
    };
    std::thread::scope(|scope| {
        scope.spawn(|| {
            let begun = Instant::now();
            in_parallel(20 * NODES, |turn| {
                if !(is_over.load(Relaxed) || has_died.load(Relaxed) && is_doomed(turn % NODES)) {
                    sleep(
                        (begun + RENEWAL * turn as u32 / NODES as u32)
                            .saturating_duration_since(Instant::now()),
                    );
                    renew(turn % NODES);
                }
            });
        });
        until_eq(|| with.metric("berth_nodes_answering"), NODES as f64);
        sleep(4 * RENEWAL);
        probed.lock().unwrap().clear();
        sleep(2 * RENEWAL);
        target(
            "Probes in 20 quiet seconds",
            probed.lock().unwrap().len() as f64,
            0.0,
        );

        probed.lock().unwrap().clear();
        drop_packets("-A", "10.77.128.0/17");
        has_died.store(true, Relaxed);
        let (died, mut most_sockets) = (Instant::now(), 0);
        while with.metric("berth_nodes_silent") < NODES.div_ceil(3) as f64
            && died.elapsed() < 6 * RENEWAL
        {
            most_sockets = most_sockets.max(with.process.open_files());
            for address in connecting() {
                probed
                    .lock()
                    .unwrap()
                    .entry(address)
                    .or_insert_with(Instant::now);
            }
            sleep(Duration::from_millis(100));
        }
        is_over.store(true, Relaxed);
        figure(
            "Until all the dead are silent",
            format!("{:.0?}", died.elapsed()),
        );
        let probed = probed.lock().unwrap();
        target(
            "Nodes that got no probe",
            (NODES - probed.len()) as f64,
            0.0,
        );
        let spread = *probed.values().max().unwrap() - *probed.values().min().unwrap();
        target(
            "Seconds from the first probe's start to the last's",
            spread.as_secs_f64(),
            3.0,
        );
        target("The most open files", most_sockets as f64, 2048.0);
    });
    let peak = with.process.mebibytes("VmHWM");
    figure(
        "Peak memory",
        format!("{peak:.0} MiB, and {plain:.0} MiB without the job"),
    );
    target("The same, as a ratio", peak / plain, 1.1);
}
