//! A running `berth controller`, with the chart's arguments and rights.

use std::net::SocketAddr;

use rustix::process::Signal;

use super::http::Endpoint;
use super::plane::Plane;
use super::process::{BERTH, Process};
use super::server::{logged_address, metric};
use super::{Value, api, items, text, until, until_eq};

pub const LEASE: &str = "/apis/coordination.k8s.io/v1/namespaces/berth/leases/berth-controller";

pub struct Controller {
    pub process: Process,
    pub admin: Endpoint,
}

impl Plane {
    /// The only one. It need not wait for the Lease of one that was killed.
    pub fn controller(&self, flags: &str) -> Controller {
        self.api.call("DELETE", LEASE, &Value::Null);
        self.another_controller(flags)
    }

    pub fn another_controller(&self, flags: &str) -> Controller {
        let deployment = self
            .api
            .get("/apis/apps/v1/namespaces/berth/deployments/berth-controller");
        let args = items(&deployment["spec"]["template"]["spec"]["containers"][0]["args"])
            .iter()
            .map(text);
        let is_replaced = |arg: &&str| {
            arg.contains("listen=") || (arg.starts_with("--jobs") && flags.contains("--jobs"))
        };
        let args: Vec<&str> = args.filter(|arg| !is_replaced(arg)).collect();
        let line = format!("{} --admin-listen 127.0.0.1:0 {flags}", args.join(" "));
        let process = Process::start(
            &mut self.command("controller", BERTH, &line),
            self.folder.path(),
        );
        Controller {
            admin: Endpoint::plain(logged_address(&process, "admin")),
            process,
        }
    }

    /// Where the API server sends the reviews of evictions.
    pub fn evictions_address(&self) -> SocketAddr {
        let service = self.api.get("/api/v1/namespaces/berth/services/berth");
        format!("{}:8444", text(&service["spec"]["clusterIP"]))
            .parse()
            .unwrap()
    }

    /// The only one, once it answers those.
    pub fn holding_controller(&self, flags: &str) -> Controller {
        let controller = self
            .controller(&format!("--listen {} {flags}", self.evictions_address()))
            .leading();
        until_eq(|| controller.admin.get("/readyz").unwrap().code, 200);
        controller
    }

    /// A busy test machine may take longer than the chart's 2 s, and the eviction would then pass.
    pub fn set_eviction_timeout(&self, seconds: u32) {
        let patch = format!(
            r#"{{"webhooks": [{{"name": "evictions.berth.dev", "timeoutSeconds": {seconds}}}]}}"#
        );
        self.kubectl(
            &format!("patch mutatingwebhookconfiguration berth -p '{patch}'"),
            "",
        )
        .ok();
    }

    /// Null unless it is about the pool's present generation.
    pub fn pool_condition(&self, pool: &str, kind: &str) -> Value {
        let pool = self
            .api
            .get(&format!("/apis/berth.dev/v1/berthpools/{pool}"));
        Some(api::condition(&pool, kind))
            .filter(|found| found["observedGeneration"] == pool["metadata"]["generation"])
            .unwrap_or_default()
    }

    /// Waits until a condition of `pool` has `reason`, and a message with all of `parts`.
    #[track_caller]
    pub fn await_reason(&self, pool: &str, kind: &str, reason: &str, parts: &[&str]) -> Value {
        let says_all = |found: &Value| {
            parts
                .iter()
                .all(|part| text(&found["message"]).contains(part))
        };
        until(
            || self.pool_condition(pool, kind),
            |found| found["reason"] == reason && says_all(found),
        )
    }
}

impl Controller {
    #[track_caller]
    pub fn metric(&self, prefix: &str) -> f64 {
        metric(&self.admin, prefix)
    }

    #[track_caller]
    pub fn leading(self) -> Self {
        until_eq(|| self.metric("berth_controller_leader"), 1.0);
        self
    }

    #[track_caller]
    pub fn stop(mut self) {
        self.process.signal(Signal::TERM);
        assert_eq!(self.process.exit_code(), Some(0));
    }
}
