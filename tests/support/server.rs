//! A running `berth serve`.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use berth_certificates::Identity;
use tempfile::TempDir;

use super::http::{Endpoint, Reply, request};
use super::objects::{patched, review};
use super::process::{BERTH, Process, command};
use super::{Value, text, until};

pub const LOOPBACK: &str = "--listen 127.0.0.1:0 --admin-listen 127.0.0.1:0";

/// Writes tls.crt, tls.key and ca.crt.
pub fn issue(folder: &Path, names: &[&str], days: u64) -> Identity {
    issue_at(jiff::Timestamp::now(), folder, names, days)
}

pub fn issue_at(start: jiff::Timestamp, folder: &Path, names: &[&str], days: u64) -> Identity {
    let names: Vec<String> = ["localhost", "127.0.0.1"]
        .iter()
        .chain(names)
        .map(ToString::to_string)
        .collect();
    let identity = Identity::issue(&names, start, Duration::from_secs(days * 86_400)).unwrap();
    for (name, text) in [
        ("tls.crt", &identity.certificate),
        ("tls.key", &identity.key),
        ("ca.crt", &identity.ca),
    ] {
        std::fs::write(folder.join(name), text).unwrap();
    }
    identity
}

pub struct Server {
    pub process: Process,
    pub webhook: Endpoint,
    pub admin: Endpoint,
    pub folder: TempDir,
}

impl Server {
    /// Serves `policies` from a file, with no cluster.
    pub fn with_policies(policies: &str, flags: &str) -> Self {
        Self::wrapped("", policies, flags)
    }

    /// The same, after the shell command `prelude`.
    pub fn wrapped(prelude: &str, policies: &str, flags: &str) -> Self {
        Self::of_program(BERTH, prelude, policies, flags)
    }

    /// The same, from any build of Berth.
    pub fn of_program(program: &str, prelude: &str, policies: &str, flags: &str) -> Self {
        let folder = tempfile::tempdir().unwrap();
        issue(folder.path(), &[], 365);
        std::fs::write(folder.path().join("policy.yaml"), policies).unwrap();
        let files = "--policy policy.yaml --tls-cert tls.crt --tls-key tls.key";
        let mut shell = command("sh", "-c");
        shell
            .arg(format!(
                "{prelude}\nexec \"$0\" serve {files} {LOOPBACK} {flags}"
            ))
            .arg(program);
        Self::start(shell, folder).ready()
    }

    /// Runs in `folder`, and trusts the ca.crt there.
    pub fn start(mut command: Command, folder: TempDir) -> Self {
        let process = Process::start(command.current_dir(folder.path()), folder.path());
        let address = |name: &str| logged_address(&process, name);
        let ca = std::fs::read_to_string(folder.path().join("ca.crt")).unwrap_or_default();
        Self {
            webhook: Endpoint::tls(address("webhook"), &ca),
            admin: Endpoint::plain(address("admin")),
            process,
            folder,
        }
    }

    #[track_caller]
    pub fn ready(self) -> Self {
        until(
            || self.admin.get("/readyz").unwrap(),
            |reply| reply.code == 200,
        );
        self
    }

    pub fn file(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    #[track_caller]
    pub fn post(&self, path: &str, body: &[u8]) -> Reply {
        self.webhook
            .connect()
            .unwrap()
            .exchange(&request("POST", path, "", body))
            .unwrap()
    }

    #[track_caller]
    pub fn admit(&self, pod: &Value) -> Value {
        patched(
            pod,
            &self
                .post(
                    "/mutate/pods",
                    review("CREATE", pod, &Value::Null).to_string().as_bytes(),
                )
                .json()["response"],
        )
    }

    /// The sum of the series whose lines begin with `prefix`.
    #[track_caller]
    pub fn metric(&self, prefix: &str) -> f64 {
        metric(&self.admin, prefix)
    }
}

/// A burst of connections needs more descriptors than a shell's default.
pub fn raise_file_limit() {
    use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
    let maximum = getrlimit(Resource::Nofile).maximum;
    setrlimit(
        Resource::Nofile,
        Rlimit {
            current: maximum,
            maximum,
        },
    )
    .unwrap();
}

/// Waits for the line that says where `process` listens.
pub fn logged_address(process: &Process, name: &str) -> std::net::SocketAddr {
    let find = |line: &str| match serde_json::from_str::<Value>(line) {
        Ok(fields) => text(&fields[name]).parse().ok(),
        Err(_) => line
            .split(' ')
            .find_map(|word| word.strip_prefix(&format!("{name}="))?.parse().ok()),
    };
    until(|| process.log().lines().find_map(find), Option::is_some).unwrap()
}

#[track_caller]
pub fn metric(admin: &Endpoint, prefix: &str) -> f64 {
    let body = admin.get("/metrics").unwrap().body;
    let values = body
        .lines()
        .filter(|line| line.starts_with(prefix))
        .map(|line| line.rsplit(' ').next().unwrap());
    values
        .map(|value| value.parse::<f64>().unwrap())
        .reduce(|a, b| a + b)
        .unwrap_or_else(|| panic!("no {prefix}"))
}
