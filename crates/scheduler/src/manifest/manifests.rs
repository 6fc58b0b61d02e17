//! The objects of some files, sorted by what they mean for a pod.

use std::collections::BTreeMap;

use berth_admission::model::Labels;
use berth_admission::wording::listed;
use berth_admission::yaml::{self, Document, SourceFile};
use serde::Deserialize;
use serde_json::Value;

use super::{ManifestWorkload, custom};

#[derive(Debug, Default)]
pub struct Manifests {
    pub workloads: Vec<ManifestWorkload>,
    pub namespaces: BTreeMap<String, Labels>,
    /// The `scheduling` of each RuntimeClass.
    pub runtime_classes: BTreeMap<String, Value>,
    /// How many objects there were of each other kind.
    pub passed_over: BTreeMap<String, usize>,
    /// Those of them that may make pods, as `Kind name`.
    pub not_judged: Vec<String>,
    /// Each with its file and line.
    pub errors: Vec<String>,
}

impl Manifests {
    /// `namespace` is for objects that name none.
    pub fn read(sources: &[SourceFile], namespace: &str) -> Self {
        let mut manifests = Self::default();
        let mut errors = Vec::new();
        let mut objects = 0;
        yaml::read_objects(sources, &mut errors, |document, origin| {
            objects += 1;
            manifests.take(document, namespace, origin)
        });
        if errors.is_empty() && objects == 0 && !sources.is_empty() {
            // As a failed `helm template` leaves it.
            errors.push(format!(
                "found no object in {}",
                listed(sources.iter().map(|source| &source.name))
            ));
        }
        Self {
            errors,
            ..manifests
        }
    }

    fn take(&mut self, document: &Document, namespace: &str, origin: &str) -> anyhow::Result<()> {
        let object = &document.value;
        let kind = document.kind()?;
        let name = object["metadata"]["name"].as_str().unwrap_or_default();
        if let Some(workload) = ManifestWorkload::from_object(object, namespace, origin)? {
            self.workloads.push(workload);
        } else if kind == "Namespace" {
            let labels = Labels::deserialize(&object["metadata"]["labels"])
                .map_err(|cause| anyhow::anyhow!("the labels of Namespace {name}: {cause}"))?;
            self.namespaces.insert(name.into(), labels);
        } else if kind == "RuntimeClass" {
            self.runtime_classes
                .insert(name.into(), object["scheduling"].clone());
        } else {
            let mut workloads = ManifestWorkload::from_custom(object, namespace, origin)?;
            if workloads.is_empty() {
                *self.passed_over.entry(kind.into()).or_default() += 1;
                if custom::may_make_pods(object) {
                    self.not_judged.push(format!("{kind} {name}"));
                }
            }
            self.workloads.append(&mut workloads);
        }
        Ok(())
    }
}
