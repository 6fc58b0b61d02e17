//! A certificate for trying Berth on one's own machine, and a command to try it with.

use std::fs;
use std::io::Write;
use std::net::SocketAddr;
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::Context;
use serde_json::json;

use crate::domain::model::ClusterDefault;
use crate::domain::model::Failure;
use crate::domain::pki::Identity;
use crate::domain::policy::PolicySet;

const FOLDER: &str = "certs/dev";
const VALIDITY: Duration = Duration::from_secs(365 * 86_400);

pub struct DevCertificate {
    ca: PathBuf,
    pub certificate: PathBuf,
    pub key: PathBuf,
    address: SocketAddr,
}

impl DevCertificate {
    /// Keeps the files that are there if they still serve for `address`.
    pub fn prepare(mut address: SocketAddr) -> anyhow::Result<Self> {
        if address.ip().is_unspecified() {
            address.set_ip(if address.is_ipv4() {
                [127, 0, 0, 1].into()
            } else {
                std::net::Ipv6Addr::LOCALHOST.into()
            });
        }
        let mut names = ["localhost", "127.0.0.1", "::1"].map(String::from).to_vec();
        names.extend(Some(address.ip().to_string()).filter(|ip| !names.contains(ip)));
        let paths = ["ca.crt", "tls.crt", "tls.key"].map(|name| Path::new(FOLDER).join(name));
        let [ca, certificate, key] = paths
            .each_ref()
            .map(|path| fs::read_to_string(path).unwrap_or_default());
        let now = jiff::Timestamp::now();
        if (Identity {
            ca,
            certificate,
            key,
        })
        .renewal_reason(&names, now)
        .is_some()
        {
            let Identity {
                ca,
                certificate,
                key,
            } = Identity::issue(&names, now, VALIDITY)?;
            let write = |(path, (text, mode)): (&PathBuf, (String, u32))| {
                fs::File::options()
                    .write(true)
                    .create(true)
                    .truncate(true)
                    .mode(mode)
                    .open(path)?
                    .write_all(text.as_bytes())
            };
            fs::create_dir_all(FOLDER)
                .and_then(|()| paths.iter().zip([(ca, 0o644), (certificate, 0o644), (key, 0o600)]).try_for_each(write))
                .with_context(|| {
                    format!("can't write a development certificate to {FOLDER} (or pass --tls-cert and --tls-key)")
                })?;
        }
        let [ca, certificate, key] = paths.map(|path| std::path::absolute(&path).unwrap_or(path));
        Ok(Self {
            ca,
            certificate,
            key,
            address,
        })
    }

    /// Sends a pod as the API server would, in a namespace that a policy covers.
    pub fn curl_command(&self, set: Option<&PolicySet>, cluster_default: ClusterDefault) -> String {
        let policy = set.and_then(|set| set.policies().next());
        let namespace = policy
            .and_then(|policy| policy.spec.namespaces.as_ref()?.first())
            .map_or("default", String::as_str);
        let component = policy
            .filter(|policy| !policy.spec.defaults.sets_a_value())
            .and_then(|policy| policy.spec.components.first());
        let tolerations = Failure::BOTH.map(|failure| {
            failure
                .toleration()
                .with_seconds(Some(cluster_default.seconds(failure)))
        });
        let pod = json!({
            "metadata": {"name": "demo", "labels": {"app": component.map_or("demo", |component| &component.name)}},
            "spec": {"tolerations": tolerations},
        });
        let request = json!({"uid": "1", "kind": {"kind": "Pod"}, "operation": "CREATE", "namespace": namespace, "object": pod});
        let review = json!({"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "request": request});
        let (ca, url) = (
            self.ca.to_string_lossy(),
            format!("https://{}/mutate/pods", self.address),
        );
        let [ca, url] = [&*ca, &url].map(|word| shlex::try_quote(word).unwrap_or_default());
        // Names are checked, so the JSON holds no single quote.
        format!("curl -sS --cacert {ca} {url} -H 'Content-Type: application/json' -d '{review}'")
    }
}
