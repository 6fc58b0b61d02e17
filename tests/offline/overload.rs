//! Bad input and overload. Each server runs under a cap on memory and CPU time, and must end within
//! the chart's memory limit.

use std::io::Write;
use std::net::TcpStream;

use crate::serve::{ordinary, waiting};
use crate::support::http::request;
use crate::support::objects::*;
use crate::support::server::{Server, raise_file_limit};
use crate::support::*;

const MIB: usize = 1 << 20;

fn capped(prelude: &str) -> Server {
    raise_file_limit();
    let policies =
        waiting(60) + &pool("infra", INFRA) + &policy("placed", "defaults: {pool: infra}");
    Server::wrapped(
        &format!("ulimit -d 1048576; ulimit -t 120; {prelude}"),
        &policies,
        "",
    )
}

#[track_caller]
fn assert_healthy(server: &Server) {
    assert_eq!(waits(&server.admit(&pod("shop", "web", "")))[0], 60);
    assert_eq!(
        ["/livez", "/readyz"].map(|path| server.admin.get(path).unwrap().code),
        [200; 2]
    );
    let values =
        yaml(&std::fs::read_to_string(format!("{ROOT}/charts/berth/values.yaml")).unwrap());
    let limit: f64 = text(&values["resources"]["limits"]["memory"])
        .strip_suffix("Mi")
        .unwrap()
        .parse()
        .unwrap();
    assert!(server.process.mebibytes("VmHWM") < limit);
}

fn peak(server: &Server, what: &str) {
    assert_healthy(server);
    eprintln!(
        "peak memory after {what}: {:.0} MiB",
        server.process.mebibytes("VmHWM")
    );
}

/// The ordinary review, with raw JSON for a field of its spec.
fn with_spec(field: &str, json: &str) -> Vec<u8> {
    String::from_utf8(ordinary())
        .unwrap()
        .replacen(r#""spec":{"#, &format!(r#""spec":{{"{field}":{json},"#), 1)
        .into()
}

#[test]
fn a_bad_body_gets_a_status_and_a_reason() {
    let server = capped("");
    let deep = "[".repeat(MIB) + &"]".repeat(MIB);
    let many = |entry: &str, count: usize| format!("[{}]", vec![entry; count].join(","));
    let terms = format!(
        r#"{{"nodeAffinity":{{"preferredDuringSchedulingIgnoredDuringExecution":{}}}}}"#,
        many("{}", MIB)
    );
    let cases = [
        (Vec::new(), 400, "not an AdmissionReview"),
        (ordinary()[..150].into(), 400, "EOF"),
        (b"{}".into(), 400, "missing field"),
        (b"{\"a\":\"\xff\"}".into(), 400, "not UTF-8"),
        (deep.clone().into(), 400, "not an AdmissionReview"),
        (with_spec("future", &deep), 200, "JSONPatch"),
        (with_spec("tolerations", &deep), 400, "can't be read"),
        (
            with_spec("tolerations", &many("{}", 2 * MIB)),
            400,
            "more than 20000 entries",
        ),
        (with_spec("affinity", &terms), 400, "nodeAffinity is over"),
        (vec![b' '; 8 * MIB + 1], 413, "over 8 MiB"),
    ];
    for (body, code, reason) in cases {
        let reply = server.post("/mutate/pods", &body);
        assert!(
            reply.code == code && reply.body.contains(reason),
            "{reason}: {reply:?}"
        );
    }
    let head = "POST /mutate/pods HTTP/1.1\r\nHost: localhost\r\n";
    let endless = format!(
        "{head}Transfer-Encoding: chunked\r\n\r\n900000\r\n{}\r\n0\r\n\r\n",
        " ".repeat(9 * MIB)
    );
    let claimed = format!("{head}Expect: 100-continue\r\nContent-Length: 99999999999\r\n\r\n");
    for request in [endless, claimed] {
        assert_eq!(
            server
                .webhook
                .connect()
                .unwrap()
                .exchange(request.as_bytes())
                .unwrap()
                .code,
            413
        );
    }
    peak(&server, "bad bodies");
}

#[test]
fn a_pod_with_10000_tolerations_gets_the_right_answer() {
    let server = capped("");
    let mut crowded = pod("shop", "web", "");
    crowded["spec"]["tolerations"] = (0..10_000)
        .map(|index| yaml(&wait(&format!("k{index}"), 5)))
        .collect();
    let stored = server.admit(&crowded);
    assert_eq!(
        (
            waits(&stored)[0],
            items(&stored["spec"]["tolerations"]).len()
        ),
        (60, 10_003)
    );
    let answer = server
        .post(
            "/mutate/pods",
            review("UPDATE", &crowded, &stored).to_string().as_bytes(),
        )
        .json();
    assert!(patched(&crowded, &answer["response"]) == stored);
    peak(&server, "10,000 tolerations");
}

#[test]
fn idle_and_trickling_connections_lock_nobody_out() {
    let server = capped("");
    let whole = request("POST", "/mutate/pods", "", &ordinary());
    let mut api_server = server.webhook.connect().unwrap();
    let stalled = request("POST", "/mutate/pods", "", &[b' '; 60_000]);
    let mut held = Vec::new();
    for index in 0..2000 {
        if index % 250 == 0 {
            assert_eq!(api_server.exchange(&whole).unwrap().code, 200);
            assert_healthy(&server);
            // The newest is counted before the oldest has been closed for it.
            assert!(server.metric("berth_connections ") <= 1025.0);
        }
        let mut connection = server.webhook.connect().unwrap();
        match index % 4 {
            0 => {}
            1 => connection.send(b"POST /mut").unwrap(),
            _ => connection.send(&stalled[..stalled.len() - 1]).unwrap(),
        }
        held.push(connection);
    }
    // The deadlines that would end them are tested on a paused clock.
    drop(held);
    until(|| server.metric("berth_connections "), |open| *open <= 1.0);
    assert_eq!(api_server.exchange(&whole).unwrap().code, 200);
    peak(&server, "2,000 connections");
}

#[test]
fn at_the_limit_an_idle_connection_gives_way() {
    // That leaves the webhook 56 connections.
    let server = capped("ulimit -n 128");
    let connect = |_| TcpStream::connect(server.webhook.address).unwrap();
    let _held: Vec<_> = (0..100).map(connect).collect();
    until_eq(|| server.metric("berth_connections_shed_total"), 44.0);
    assert_healthy(&server);
}

#[test]
fn two_hundred_large_bodies_at_once() {
    let server = capped("");
    let large = request(
        "POST",
        "/mutate/pods",
        "",
        &with_spec("future", &format!("\"{}\"", "a".repeat(8 * MIB - 1000))),
    );
    let codes = std::thread::scope(|scope| {
        let send = || {
            let mut connection = server.webhook.connect().unwrap();
            // The refusal may come, and the connection close, before all is sent.
            let _ = connection.send(&large);
            connection.reply().map(|reply| reply.code).ok()
        };
        let senders: Vec<_> = (0..200).map(|_| scope.spawn(send)).collect();
        until(
            || {
                (
                    assert_healthy(&server),
                    senders.iter().all(|sender| sender.is_finished()),
                )
                    .1
            },
            |done| *done,
        );
        senders
            .into_iter()
            .filter_map(|sender| sender.join().unwrap())
            .collect::<Vec<_>>()
    });
    assert!(codes.contains(&200) && codes.contains(&503), "{codes:?}");
    assert!(
        codes.iter().all(|code| [200, 408, 503].contains(code)),
        "{codes:?}"
    );
    peak(&server, "200 large bodies");
}

#[test]
fn running_out_of_file_descriptors() {
    // Inherited descriptors leave fewer than Berth counts on, so `accept` really fails.
    let inherited: String = (3..10)
        .map(|descriptor| format!("exec {descriptor}</dev/null; "))
        .collect();
    let server = capped(&format!("{inherited}ulimit -n 28"));
    let mut held = Vec::new();
    for _ in 0..4 {
        for address in [[server.webhook.address; 40], [server.admin.address; 40]].concat() {
            held.push(TcpStream::connect(address).unwrap());
            let _ = held.last().unwrap().write_all(b"\x16");
        }
        assert_healthy(&server);
    }
    server.process.await_log("can't accept a connection");
}

/// The preface, then `streams` requests with large headers whose bodies never come.
fn stalled_http2(streams: u32) -> Vec<u8> {
    let frame = |kind: u8, flags: u8, stream: u32, payload: &[u8]| {
        [
            &(payload.len() as u32).to_be_bytes()[1..],
            &[kind, flags],
            &stream.to_be_bytes(),
            payload,
        ]
        .concat()
    };
    // HPACK for POST, https, the path, a host, and a header of 127 + 100 * 128 bytes.
    let headers = [
        &b"\x83\x87\x04\x0c/mutate/pods\x01\x01a\x00\x01x\x7f\x80\x64"[..],
        &[b'a'; 12_927],
    ]
    .concat();
    let requests = (0..streams).flat_map(|index| frame(1, 4, 2 * index + 1, &headers));
    b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n"
        .iter()
        .copied()
        .chain(frame(4, 0, 0, &[]))
        .chain(requests)
        .collect()
}

#[test]
fn stalled_http2_streams_hold_little() {
    let server = capped("");
    let bytes = stalled_http2(16);
    let stall = |_| {
        let mut connection = server.webhook.connect().unwrap();
        connection.send(&bytes).unwrap();
        connection
    };
    let _held: Vec<_> = (0..1000).map(stall).collect();
    assert_healthy(&server);
    until_eq(
        || server.metric(r#"berth_rejected_requests_total{cause="too_slow"}"#),
        8000.0,
    );
    peak(&server, "stalled HTTP/2 streams");
}
