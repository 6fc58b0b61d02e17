//! Counts each app's ready pods at every change, and remembers the fewest.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, Mutex};

use super::api::{Api, condition};
use super::{Value, text, until};

#[derive(Default)]
struct Counts {
    ready: BTreeMap<String, BTreeSet<String>>,
    fewest: BTreeMap<String, usize>,
}

pub struct Readiness(Arc<Mutex<Counts>>);

fn see(counts: &mut Counts, kind: &str, pod: &Value) {
    let metadata = &pod["metadata"];
    let (app, uid) = (text(&metadata["labels"]["app"]), text(&metadata["uid"]));
    let ready = counts.ready.entry(app.into()).or_default();
    if kind != "DELETED"
        && metadata["deletionTimestamp"].is_null()
        && condition(pod, "Ready")["status"] == "True"
    {
        ready.insert(uid.into());
    } else {
        ready.remove(uid);
    }
    if let Some(fewest) = counts.fewest.get_mut(app) {
        *fewest = ready.len().min(*fewest);
    }
}

impl Readiness {
    /// Returns once it has seen each app with that many ready pods.
    #[track_caller]
    pub fn watch(api: &Api, apps: &[(&str, usize)]) -> Self {
        let counts = Arc::<Mutex<Counts>>::default();
        api.follow("/api/v1/pods", &counts, see);
        for &(app, count) in apps {
            until(
                || counts.lock().unwrap().ready.get(app).map(BTreeSet::len),
                |seen| *seen == Some(count),
            );
            counts.lock().unwrap().fewest.insert(app.into(), count);
        }
        Self(counts)
    }

    pub fn fewest(&self, app: &str) -> usize {
        self.0.lock().unwrap().fewest[app]
    }
}
