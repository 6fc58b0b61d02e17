//! Early replacement on a real kubelet whose packets are dropped, with requests through a Service.

use std::io::{Read, Write};
use std::net::{SocketAddr, TcpListener, TcpStream};

use super::*;
use crate::support::machines::{Machines, addressed};
use crate::support::process::{command, run};

/// The machine's own address in the sandbox. It stands in for that of a pod on a node with no kubelet.
const SPARES_ADDRESS: &str = "10.88.0.1";
/// The kubelet alone reaches the API server here, so that it alone can be cut off.
const KUBELETS_WAY: &str = "10.96.0.1";

/// Who answers, or "" for no one.
fn ask(service: SocketAddr) -> String {
    let patience = Duration::from_millis(500);
    let mut answer = String::new();
    if let Ok(mut stream) = TcpStream::connect_timeout(&service, patience) {
        stream.set_read_timeout(Some(patience)).unwrap();
        let _ = stream.read_to_string(&mut answer);
    }
    answer.trim().into()
}

pub fn a_node_that_drops_packets_gets_its_pod_back() {
    if !in_sandbox() {
        return;
    }
    let plane = Plane::in_sandbox().with_default_controllers("");
    let api = &plane.api;
    start_runtime(&plane);
    start_proxy(&plane);
    let config = std::fs::read_to_string(plane.file("kubelet.config")).unwrap();
    plane.write(
        "kubelet.config",
        &config.replace("10.88.0.1:6443", KUBELETS_WAY),
    );
    until(
        || {
            TcpStream::connect_timeout(
                &format!("{KUBELETS_WAY}:443").parse().unwrap(),
                Duration::from_millis(200),
            )
        },
        Result::is_ok,
    )
    .unwrap();
    plane.keep(start_kubelet(&plane, ""));
    api.namespace("apps", "");
    let server = "containers: [{name: main, image: 'localhost/sleep:dev', command: [/busybox, nc, -ll, -p, '8080', -e, /busybox, echo, real]}]";
    api.create(&workload(
        "Deployment",
        "apps",
        "web",
        1,
        &format!(
            "metadata: {{annotations: {{{}: {SPARES_ADDRESS}}}}}, spec: {{{server}}}",
            nodes::ADDRESS
        ),
    ));
    let service = api.create(&yaml("{apiVersion: v1, kind: Service, metadata: {name: web, namespace: apps}, spec: {selector: {app: web}, ports: [{port: 8080}]}}"));
    let service = format!("{}:8080", text(&service["spec"]["clusterIP"]))
        .parse()
        .unwrap();
    let old = api.running("apps", "web", 1).remove(0);
    let await_only = |who: &str| {
        until(
            || (0..20).all(|_| ask(service) == who),
            |is_alone| *is_alone,
        )
    };
    await_only("real");

    let listener = TcpListener::bind((SPARES_ADDRESS, 8080)).unwrap();
    std::thread::spawn(move || {
        listener
            .incoming()
            .flatten()
            .for_each(|mut stream| _ = stream.write_all(b"spare"))
    });
    let (spares, machines) = (
        nodes::Nodes::new(api, Duration::from_secs(10)),
        Machines::new("127.0.0"),
    );
    for name in ["spare-0", "spare-1"] {
        spares.add(
            &[name],
            &format!("status: {{{}}}", addressed(machines.address(name))),
        );
    }
    plane.install_chart("nodeSelector: {none: ''}, controller: {enabled: true, jobs: {earlyReplacement: true}}, policies: {default: {defaults: {replaceAfterSeconds: 15}}}");
    let controller = plane.controller("").leading();
    until_eq(|| controller.metric("berth_nodes_answering"), 3.0);

    // A kubelet makes its Lease up to 10 s after it registers.
    until(
        || api.get(&format!("{}/real", nodes::LEASES)),
        Value::is_object,
    );
    let firewall = |verb: &str| {
        let pod = format!("-d {}", text(&old["status"]["podIP"]));
        let kubelet = format!("-m conntrack --ctorigdst {KUBELETS_WAY}");
        for packets in [&pod, &kubelet, "-p tcp --dport 10250"] {
            run(
                &mut command(
                    "iptables",
                    &format!("-w -t mangle {verb} POSTROUTING {packets} -j DROP"),
                ),
                "",
            )
            .ok();
        }
    };
    firewall("-A");
    assert_eq!(ask(service), "");
    await_only("spare");
    assert_eq!(
        condition(&api.get(&api::path(&old)), "Ready")["reason"],
        "NodeSilent"
    );

    firewall("-D");
    let mut unanswered = 0;
    let only = until(
        || {
            unanswered += usize::from(ask(service).is_empty());
            api.pods_of("apps", "web")
        },
        |pods| pods.len() == 1,
    );
    await_only("real");
    assert_eq!(
        (unanswered, &only[0]["metadata"]["uid"]),
        (0, &old["metadata"]["uid"])
    );
    assert_eq!(only[0]["status"]["containerStatuses"][0]["restartCount"], 0);
    assert_eq!(only[0]["metadata"]["labels"], old["metadata"]["labels"]);
    assert!(api.get(&nodes::path("real"))["spec"]["taints"].is_null());
}
