//! Pods as commands read and write them.

use futures::{StreamExt, TryStreamExt};
use serde_json::{Value, json};

use super::paths::PODS;
use super::{Api, Error, Query};
use crate::domain::decide::Amendment;
use crate::domain::drift::{self, Rules, ownership};
use crate::domain::model::Patch;
use crate::domain::model::pod::PodRef;
use crate::domain::model::{Node, Pod, Wait};

/// Before 1.31 each list by node scans every pod, so beyond a few nodes one list of all is cheaper.
const MAX_LISTS_BY_NODE: usize = 4;
const TRIES: usize = 5;

/// Hands `visit` the pod in `json`.
pub fn view<R>(json: &str, visit: impl FnOnce(PodRef<'_>) -> R) -> serde_json::Result<R> {
    let pod: Pod<'_> = serde_json::from_str(json)?;
    pod.whole()
        .map(visit)
        .ok_or_else(|| serde::de::Error::custom("a pod lacks metadata or spec"))
}

/// Visits the pods of one namespace or of all, a page at a time. Returns what could not be read.
pub async fn walk(
    api: &Api,
    only: Option<&str>,
    rules: &Rules,
    mut visit: impl FnMut(PodRef<'_>),
) -> Result<Vec<String>, Error> {
    let (mut unread, mut forbidden) = (Vec::new(), Vec::new());
    let mut each = |json: &str| {
        if let Err(error) = view(json, &mut visit) {
            let metadata = &serde_json::from_str::<Value>(json)?["metadata"];
            unread.push(format!(
                "pod {} in {} can't be read: {error}",
                metadata["name"], metadata["namespace"]
            ));
        }
        Ok(())
    };
    match api
        .each(
            &PODS.within(only.unwrap_or_default()),
            Query::default(),
            &mut each,
        )
        .await
    {
        Err(error) if error.code() == Some(403) && only.is_none() => {
            for namespace in rules.namespaces.keys() {
                match api
                    .each(&PODS.within(namespace), Query::default(), &mut each)
                    .await
                {
                    Err(error) if error.code() == Some(403) => {
                        forbidden.push(format!(
                            "you may not list the pods of namespace {namespace}"
                        ));
                    }
                    result => result?,
                }
            }
        }
        result => result?,
    }
    Ok([forbidden, unread].concat())
}

/// What `keep` takes from each pod on `nodes` that `labels` selects.
pub async fn on_nodes<T>(
    api: &Api,
    nodes: &[Node],
    labels: &str,
    keep: impl Fn(PodRef<'_>) -> Option<T>,
) -> Result<Vec<T>, Error> {
    let names: std::collections::HashSet<&str> =
        nodes.iter().map(|node| node.name.as_str()).collect();
    let selectors = match names.len() {
        0..=MAX_LISTS_BY_NODE => names
            .iter()
            .map(|name| format!("spec.nodeName={name}"))
            .collect(),
        _ => vec!["spec.nodeName!=".to_owned()],
    };
    let list = async |fields: String| {
        let mut kept = Vec::new();
        let each = |json: &str| {
            view(json, |pod| {
                kept.extend(
                    names
                        .contains(&*pod.spec.node_name)
                        .then(|| keep(pod))
                        .flatten(),
                )
            })
        };
        api.each(
            &PODS.all(),
            Query {
                labels,
                fields: &fields,
                ..Query::default()
            },
            each,
        )
        .await
        .map(|()| kept)
    };
    futures::stream::iter(selectors)
        .map(list)
        .buffered(MAX_LISTS_BY_NODE)
        .try_concat()
        .await
}

/// The pod as the API server would store it.
pub async fn try_out(api: &Api, namespace: &str, pod: &Value) -> Result<Value, Error> {
    api.create(&format!("{}?dryRun=All", PODS.within(namespace)), pod)
        .await
}

/// A change to one running pod, guarded by the version that it was worked out from.
pub struct Mend {
    pub namespace: String,
    pub name: String,
    uid: String,
    patch: Patch,
    server_side_applied: bool,
    /// The node on which its eviction is already counting down, at the old value.
    pub counting_down_on: Option<String>,
}

pub enum Mended {
    AsPlanned,
    /// It had changed, and was decided afresh.
    Replanned,
    Gone,
}

impl Mend {
    pub fn new(pod: PodRef<'_>, amendment: Amendment<'_>, nodes: &[Node]) -> Self {
        let Amendment {
            mut patch,
            tolerations,
            ..
        } = amendment;
        patch.guard(&pod.metadata.resource_version);
        let counts_down = |node: &&Node| {
            pod.spec.node_name == node.name.as_str()
                && [&pod.spec.tolerations[..], &tolerations]
                    .iter()
                    .all(|list| node.evicts_after(list) != Wait::Forever)
        };
        Self {
            namespace: pod.metadata.namespace.to_string(),
            name: pod.metadata.name.to_string(),
            uid: pod.metadata.uid.to_string(),
            patch,
            server_side_applied: pod
                .metadata
                .managed_fields
                .iter()
                .any(|manager| manager.operation == "Apply"),
            counting_down_on: nodes.iter().find(counts_down).map(|node| node.name.clone()),
        }
    }

    pub async fn apply(&self, api: &Api, rules: &Rules) -> Result<Mended, Error> {
        match self.apply_or_replan(api, rules).await {
            Err(error) if error.code() == Some(404) => Ok(Mended::Gone),
            result => result,
        }
    }

    async fn apply_or_replan(&self, api: &Api, rules: &Rules) -> Result<Mended, Error> {
        let mut result = self.write(api).await.map(|()| Mended::AsPlanned);
        for _ in 1..TRIES {
            // 422 is a patch that no longer fits, which is found before the version is.
            if !result
                .as_ref()
                .is_err_and(|error| matches!(error.code(), Some(409 | 422)))
            {
                break;
            }
            let replan = |pod: PodRef<'_>| {
                (pod.metadata.uid == self.uid.as_str() && drift::is_alive(pod)).then(|| {
                    let mut fresh = None;
                    drift::Tally::new(rules, None).add(pod, |amendment| {
                        fresh = Some(Self::new(pod, amendment, &[]))
                    });
                    fresh
                })
            };
            result = match view(&api.get_text(&self.path()).await?, replan)? {
                None => Ok(Mended::Gone),
                Some(None) => Ok(Mended::Replanned),
                Some(Some(fresh)) => fresh.write(api).await.map(|()| Mended::Replanned),
            };
        }
        result
    }

    fn path(&self) -> String {
        PODS.one(&self.namespace, &self.name)
    }

    async fn write(&self, api: &Api) -> Result<(), Error> {
        let path = self.path();
        if !self.server_side_applied {
            return api.patch(&path, &self.patch).await.map(drop);
        }
        let before: Value = api.get(&path).await?;
        let mut now = api.patch(&path, &self.patch).await?;
        // The API server assigns owners after it has applied a patch, so this takes a second one.
        let mut tries = 1;
        loop {
            let metadata = &now["metadata"];
            let fields = ownership::restored(
                &before["metadata"]["managedFields"],
                &metadata["managedFields"],
            );
            let version = &metadata["resourceVersion"];
            let patch = json!({"metadata": {"uid": self.uid, "resourceVersion": version, "managedFields": fields}});
            match api.merge(&path, &patch).await {
                Err(error) if error.code() == Some(409) && tries < TRIES => tries += 1,
                result => return result.map(drop),
            }
            now = api.get(&path).await?;
        }
    }
}
