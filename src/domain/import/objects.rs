//! Each object of the input to a policy, if it places pods.

use serde_json::{Value, json};

use super::notes::Notes;
use super::{maistra, namespace};
use crate::domain::policy::{self, API_VERSION, Kind, PolicySpec, Severity};
use crate::domain::yaml::{self, Document, SourceFile};

#[derive(Debug, Default)]
pub struct Import {
    /// Each passes `berth check`.
    pub resources: Vec<Value>,
    /// What was not carried over, and what works differently now.
    pub notes: Vec<String>,
    /// Input that can't be read, each with its file and line.
    pub errors: Vec<String>,
    pub passed_over: usize,
}

impl Import {
    /// `namespace` is for a control plane that names none.
    pub fn read(sources: &[SourceFile], namespace: &str) -> Self {
        let mut import = Self::default();
        let mut errors = Vec::new();
        yaml::read_objects(sources, &mut errors, |document, _| {
            import.take(document, namespace)
        });
        Self { errors, ..import }
    }

    fn take(&mut self, document: &Document, namespace: &str) -> Result<(), String> {
        let (kind, object, mut notes) = (document.kind()?, &document.value, Notes::default());
        let name = || {
            object["metadata"]["name"]
                .as_str()
                .ok_or_else(|| format!("{kind} has no metadata.name that is a string"))
        };
        let (policy_name, spec) = match kind {
            "ServiceMeshControlPlane" => {
                let namespace = object["metadata"]["namespace"]
                    .as_str()
                    .unwrap_or(namespace);
                (
                    format!("{namespace}-{}", name()?),
                    maistra::convert(object, namespace, &mut notes),
                )
            }
            "Namespace" => (
                format!("namespace-{}", name()?),
                namespace::convert(object, name()?, &mut notes),
            ),
            _ => {
                self.passed_over += 1;
                return Ok(());
            }
        };
        for (key, span) in &document.repeated_keys {
            notes.lost(
                &format!("the first `{key}`"),
                format_args!("it is given again at line {}", span.line),
            );
        }
        if spec.all_settings().any(policy::Settings::sets_a_value) {
            self.add(&policy_name, &spec, &mut notes);
        } else {
            self.passed_over += 1;
        }
        let name = name()?;
        self.notes.extend(
            notes
                .0
                .into_iter()
                .map(|note| format!("{kind} {name}: {note}")),
        );
        Ok(())
    }

    fn add(&mut self, name: &str, spec: &PolicySpec, notes: &mut Notes) {
        let resource = json!({"apiVersion": API_VERSION, "kind": Kind::Policy.name(), "metadata": {"name": name}, "spec": spec});
        let whole = "its placement";
        let rival = self
            .resources
            .iter()
            .find(|other| other["spec"]["namespaces"] == resource["spec"]["namespaces"]);
        if let Some(problem) = policy::read_object(&resource)
            .1
            .iter()
            .find(|problem| problem.severity == Severity::Error)
        {
            return notes.lost(
                whole,
                format_args!("as a policy it would be invalid: {problem}"),
            );
        }
        if self
            .resources
            .iter()
            .any(|other| other["metadata"]["name"] == name)
        {
            return notes.lost(
                whole,
                format_args!("an earlier object already gave the policy {name}"),
            );
        }
        if let Some(rival) = rival {
            let rival = &rival["metadata"]["name"];
            notes.0.push(format!(
                "policy {rival} covers the same namespace, and a pod takes its placement from only one; merge them"
            ));
        }
        self.resources.push(resource);
    }
}
