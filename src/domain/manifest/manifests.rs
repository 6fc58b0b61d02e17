//! The objects of some files, sorted by what they mean for a pod.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::Value;

use super::Workload;
use crate::domain::model::Labels;
use crate::domain::wording::listed;
use crate::domain::yaml::{self, Document, SourceFile};

#[derive(Debug, Default)]
pub struct Manifests {
    pub workloads: Vec<Workload>,
    pub namespaces: BTreeMap<String, Labels>,
    /// The `scheduling` of each RuntimeClass.
    pub runtime_classes: BTreeMap<String, Value>,
    /// How many objects there were of each other kind.
    pub passed_over: BTreeMap<String, usize>,
    /// Each with its file and line.
    pub errors: Vec<String>,
}

impl Manifests {
    /// `namespace` is for objects that name none.
    pub fn read(sources: &[SourceFile], namespace: &str) -> Self {
        let (mut manifests, mut errors, mut objects) = (Self::default(), Vec::new(), 0);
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

    fn take(&mut self, document: &Document, namespace: &str, origin: &str) -> Result<(), String> {
        let object = &document.value;
        let kind = document.kind()?;
        let name = object["metadata"]["name"].as_str().unwrap_or_default();
        if let Some(workload) = Workload::from_object(object, namespace, origin)? {
            self.workloads.push(workload);
        } else if kind == "Namespace" {
            let labels = Labels::deserialize(&object["metadata"]["labels"]);
            self.namespaces.insert(
                name.into(),
                labels.map_err(|error| format!("the labels of Namespace {name}: {error}"))?,
            );
        } else if kind == "RuntimeClass" {
            self.runtime_classes
                .insert(name.into(), object["scheduling"].clone());
        } else {
            *self.passed_over.entry(kind.into()).or_default() += 1;
        }
        Ok(())
    }
}
