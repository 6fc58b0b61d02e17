//! A server that is unwell says so.

use crate::support::objects::{pod, policy};
use crate::support::server::Server;
use crate::support::*;

#[test]
fn a_log_that_nobody_reads_holds_up_no_pod() {
    // The reader passes on the line with the addresses, and then holds the pipe without reading.
    let prelude =
        "mkfifo log; (head -n 1 >&2; while kill -0 $$; do sleep 1; done) <log & exec 2>log";
    let deny = policy(
        "deny",
        "defaults: {nodeSelector: {a: b}, onConflict: {placement: Deny}}",
    );
    let server = Server::wrapped(prelude, &deny, "");
    let refused = objects::review(
        "CREATE",
        &pod("shop", "web", "spec: {nodeSelector: {a: c}}"),
        &Value::Null,
    );
    let request = http::request("POST", "/mutate/pods", "", refused.to_string().as_bytes());
    let mut connection = server.webhook.connect().unwrap();
    for _ in 0..2000 {
        assert_eq!(
            connection.exchange(&request).unwrap().json()["response"]["allowed"],
            false
        );
    }
    until(
        || server.metric("berth_log_lines_dropped_total"),
        |dropped| *dropped > 0.0,
    );
}
