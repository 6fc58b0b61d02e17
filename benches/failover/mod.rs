//! Early replacement. The nodes have addresses in a network namespace of the benchmark's own, and
//! die by dropping packets.

mod probes;
mod zone;

use crate::support::ROOT;
use crate::support::process::{command, run};

pub fn of_a_zone() {
    if has_own_network("failover") {
        zone::with_all_pods_in_it();
        zone::with_spread_pods();
    }
}

pub fn of_5000_nodes() {
    if has_own_network("probes") {
        probes::with_a_third_dead();
    }
}

/// Runs the part again inside the sandbox. Returns true there, and false once that has ended.
fn has_own_network(part: &str) -> bool {
    if std::env::var_os("BERTH_SANDBOX").is_some() {
        run(
            &mut command("ip", "route add local 10.77.0.0/16 dev lo"),
            "",
        )
        .ok();
        return true;
    }
    let mut again = command(&format!("{ROOT}/tests/cluster/sandbox"), "");
    assert!(
        again
            .arg(std::env::current_exe().unwrap())
            .arg(part)
            .status()
            .unwrap()
            .success()
    );
    false
}

/// `verb` is -A to begin, and -D to end.
fn drop_packets(verb: &str, network: &str) {
    run(
        &mut command("iptables", &format!("-w {verb} INPUT -d {network} -j DROP")),
        "",
    )
    .ok();
}
