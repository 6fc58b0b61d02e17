//! Reloads policy and certificate files. It compares content, since the kubelet swaps mounted files
//! by symlink and times say nothing. After a bad change the last good one stays.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{anyhow, bail, ensure};
use berth_admission::policy::{self, Kind, PolicySet};
use berth_admission::wording::printable;
use berth_admission::yaml::SourceFile;
use berth_certificates::KeyAndChain;

use super::serving_state::ServingState;
use crate::files::{self};
use crate::metrics::Reloadable;

const INTERVAL: Duration = Duration::from_millis(250);

#[derive(Hash)]
struct PairFiles {
    certificate: SourceFile,
    key: SourceFile,
}

fn fingerprint(read: &anyhow::Result<impl Hash>) -> u64 {
    let mut hasher = DefaultHasher::new();
    read.as_ref().map_err(ToString::to_string).hash(&mut hasher);
    hasher.finish()
}

fn follow<T: Hash>(
    what: Reloadable,
    loaded: T,
    live: Arc<ServingState>,
    read: impl Fn() -> anyhow::Result<T> + Send + 'static,
    load: impl Fn(&ServingState, &T) -> anyhow::Result<()> + Send + 'static,
) {
    let mut tried = fingerprint(&Ok(loaded));
    let mut previous = tried;
    std::thread::spawn(move || {
        let _alarm = live.tasks.broken.clone().drop_guard();
        loop {
            std::thread::sleep(INTERVAL);
            let sources = read();
            let current = fingerprint(&sources);
            // Two equal reads in a row, so that a half-written file is not taken for the whole.
            let steady = current == previous;
            previous = current;
            if !steady || current == tried {
                continue;
            }
            tried = current;
            let result = sources.and_then(|sources| load(&live, &sources));
            match result {
                Ok(()) => tracing::info!(source = ?what, "reloaded"),
                Err(error) => {
                    live.metrics.reloaded(what, false);
                    tracing::error!(source = ?what, "reload failed, so the last good one stays: {}", printable(&error.to_string()));
                }
            }
        }
    });
}

pub fn serve_policies(live: &ServingState, set: PolicySet) {
    for policy in set
        .policies()
        .filter(|policy| policy.needs_namespace_labels())
    {
        tracing::warn!(
            policy = policy.name,
            "its namespaceSelector needs labels, and with --policy Berth knows only a namespace's name"
        );
    }
    live.metrics.know(Kind::Policy, set.policies().count(), 0);
    live.metrics.know(Kind::Pool, set.pools().count(), 0);
    live.metrics.reloaded(Reloadable::Policy, true);
    live.policies.store(Some(Arc::new(set)));
}

pub fn follow_policies(paths: Vec<PathBuf>, loaded: Vec<SourceFile>, live: Arc<ServingState>) {
    // A pipe can be read only once.
    if paths.iter().any(|path| !path.is_file() && !path.is_dir()) {
        return;
    }
    let read = move || files::read_all(&paths);
    follow(Reloadable::Policy, loaded, live, read, |live, sources| {
        load_policies(live, sources)
    });
}

fn load_policies(live: &ServingState, sources: &[SourceFile]) -> anyhow::Result<()> {
    let checked = policy::check(sources);
    if let Some(set) = checked.compile() {
        serve_policies(live, set);
        return Ok(());
    }
    let problems: Vec<String> = checked.errors().take(20).map(ToString::to_string).collect();
    ensure!(
        !problems.is_empty(),
        "the files hold no BerthPolicy or BerthPool"
    );
    bail!(problems.join("; "))
}

/// Loads the pair now, and again whenever it changes.
pub fn follow_certificate(
    certificate: PathBuf,
    key: PathBuf,
    live: Arc<ServingState>,
) -> anyhow::Result<()> {
    let read = move || {
        Ok(PairFiles {
            certificate: files::read_file(&certificate)?,
            key: files::read_file(&key)?,
        })
    };
    let first = read()?;
    load_certificate(&live, &first)?;
    follow(Reloadable::Certificate, first, live, read, load_certificate);
    Ok(())
}

fn load_certificate(live: &ServingState, files: &PairFiles) -> anyhow::Result<()> {
    let PairFiles { certificate, key } = files;
    let pair = KeyAndChain::read(&certificate.bytes, &key.bytes);
    let pair = pair.map_err(|cause| anyhow!("{} and {}: {cause}", certificate.name, key.name))?;
    let is_valid = pair.lifetime.not_after > jiff::Timestamp::now().as_second();
    ensure!(
        is_valid,
        "{}: the certificate has expired",
        certificate.name
    );
    live.serve_certificate(pair);
    Ok(())
}
