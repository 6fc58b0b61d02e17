//! A certificate for trying Berth on one's own machine, and a command to try it with.

use std::fs;
use std::io::{self, Write};
use std::net::{Ipv4Addr, Ipv6Addr, SocketAddr};
#[cfg(unix)]
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::Context;
use serde_json::json;

use berth_admission::model::{ClusterDefault, Failure};
use berth_admission::policy::PolicySet;
use berth_admission::shell::quoted;
use berth_certificates::Identity;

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
            address.set_ip(match address {
                SocketAddr::V4(_) => Ipv4Addr::LOCALHOST.into(),
                SocketAddr::V6(_) => Ipv6Addr::LOCALHOST.into(),
            });
        }
        let mut names = ["localhost", "127.0.0.1", "::1"].map(String::from).to_vec();
        let ip = address.ip().to_string();
        if !names.contains(&ip) {
            names.push(ip);
        }
        let files = Self {
            ca: in_folder("ca.crt"),
            certificate: in_folder("tls.crt"),
            key: in_folder("tls.key"),
            address,
        };
        let now = jiff::Timestamp::now();
        if files.read().renewal_reason(&names, now).is_some() {
            let identity = Identity::issue(&names, now, VALIDITY)?;
            files.write(&identity).with_context(|| {
                format!(
                    "can't write a development certificate to {FOLDER} \
                     (or pass --tls-cert and --tls-key)"
                )
            })?;
        }
        Ok(files)
    }

    /// A file that can't be read counts as empty.
    fn read(&self) -> Identity {
        let text = |path| fs::read_to_string(path).unwrap_or_default();
        Identity {
            ca: text(&self.ca),
            certificate: text(&self.certificate),
            key: text(&self.key),
        }
    }

    fn write(&self, identity: &Identity) -> io::Result<()> {
        fs::create_dir_all(FOLDER)?;
        write_file(&self.ca, &identity.ca, 0o644)?;
        write_file(&self.certificate, &identity.certificate, 0o644)?;
        write_file(&self.key, &identity.key, 0o600)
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
        let ca = quoted(&self.ca.to_string_lossy());
        let url = quoted(&format!("https://{}/mutate/pods", self.address));
        // Names are checked, so the JSON holds no single quote.
        format!("curl -sS --cacert {ca} {url} -H 'Content-Type: application/json' -d '{review}'")
    }
}

fn in_folder(name: &str) -> PathBuf {
    let path = Path::new(FOLDER).join(name);
    std::path::absolute(&path).unwrap_or(path)
}

/// On Windows the folder's own rights apply.
fn write_file(
    path: &Path,
    text: &str,
    #[cfg_attr(not(unix), expect(unused))] mode: u32,
) -> io::Result<()> {
    let mut options = fs::File::options();
    options.write(true).create(true).truncate(true);
    #[cfg(unix)]
    options.mode(mode);
    options.open(path)?.write_all(text.as_bytes())
}
