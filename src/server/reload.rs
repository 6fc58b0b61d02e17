//! Reloads policy and certificate files. It compares content, since the kubelet swaps mounted files
//! by symlink and times say nothing. After a bad change the last good one stays.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use crate::domain::pki::KeyAndChain;
use crate::domain::policy::{self, Kind, PolicySet};
use crate::domain::wording::printable;
use crate::domain::yaml::SourceFile;
use crate::files;
use crate::metrics::Reloadable;
use crate::reconcile::live::Live;

const INTERVAL: Duration = Duration::from_millis(250);

type Read = Result<Vec<SourceFile>, String>;

fn fingerprint(read: &Read) -> u64 {
    let mut hasher = DefaultHasher::new();
    read.hash(&mut hasher);
    hasher.finish()
}

fn follow(
    what: Reloadable,
    loaded: Vec<SourceFile>,
    live: Arc<Live>,
    read: impl Fn() -> Read + Send + 'static,
    load: impl Fn(&Live, &[SourceFile]) -> Result<(), String> + Send + 'static,
) {
    let mut tried = fingerprint(&Ok(loaded));
    let mut previous = tried;
    std::thread::spawn(move || {
        loop {
            std::thread::sleep(INTERVAL);
            let sources = read();
            let current = fingerprint(&sources);
            // Two equal reads in a row, so that a half-written file is not taken for the whole.
            if std::mem::replace(&mut previous, current) != current || current == tried {
                continue;
            }
            tried = current;
            match sources.and_then(|sources| load(&live, &sources)) {
                Ok(()) => tracing::info!(source = ?what, "reloaded"),
                Err(error) => {
                    live.metrics.reloaded(what, false);
                    tracing::error!(source = ?what, "reload failed, so the last good one stays: {}", printable(&error));
                }
            }
        }
    });
}

pub fn serve_policies(live: &Live, set: PolicySet) {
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

pub fn follow_policies(paths: Vec<PathBuf>, loaded: Vec<SourceFile>, live: Arc<Live>) {
    // A pipe can be read only once.
    if paths.iter().any(|path| !path.is_file() && !path.is_dir()) {
        return;
    }
    let read = move || files::read_all(&paths).map_err(|error| error.to_string());
    follow(Reloadable::Policy, loaded, live, read, |live, sources| {
        let checked = policy::check(sources);
        let problems = || match checked
            .errors()
            .take(20)
            .map(ToString::to_string)
            .collect::<Vec<_>>()
        {
            none if none.is_empty() => "the files hold no BerthPolicy or BerthPool".into(),
            problems => problems.join("; "),
        };
        checked
            .compile()
            .map(|set| serve_policies(live, set))
            .ok_or_else(problems)
    });
}

/// Loads the pair now, and again whenever it changes.
pub fn follow_certificate(
    certificate: PathBuf,
    key: PathBuf,
    live: Arc<Live>,
) -> Result<(), String> {
    let read = move || {
        [&certificate, &key]
            .into_iter()
            .map(|path| files::read_file(path).map_err(|e| e.to_string()))
            .collect()
    };
    let load = |live: &Live, sources: &[SourceFile]| {
        let [certificate, key] = sources else {
            return Ok(());
        };
        let pair = KeyAndChain::read(&certificate.bytes, &key.bytes);
        let pair =
            pair.map_err(|error| format!("{} and {}: {error}", certificate.name, key.name))?;
        if pair.lifetime.not_after <= jiff::Timestamp::now().as_second() {
            return Err(format!("{}: the certificate has expired", certificate.name));
        }
        live.serve_certificate(pair);
        Ok(())
    };
    let first: Read = read();
    let first = first?;
    load(&live, &first)?;
    follow(Reloadable::Certificate, first, live, read, load);
    Ok(())
}
