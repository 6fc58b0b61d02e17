//! Each object of the input to a policy, if it places pods.

use serde_json::{Value, json};

use super::notes::Notes;
use super::{maistra, namespace};
use crate::domain::policy::{self, API_VERSION, Kind, PolicySpec, Severity};
use crate::domain::yaml::{self, Document, NotAnObject, SourceFile};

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

#[derive(Debug, thiserror::Error)]
enum ImportError {
    #[error(transparent)]
    Object(#[from] NotAnObject),
    #[error("{kind} has no metadata.name that is a string")]
    Nameless { kind: String },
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

    fn take(&mut self, document: &Document, namespace: &str) -> Result<(), ImportError> {
        let kind = document.kind()?;
        if kind != "ServiceMeshControlPlane" && kind != "Namespace" {
            self.passed_over += 1;
            return Ok(());
        }
        let object = &document.value;
        let Some(name) = object["metadata"]["name"].as_str() else {
            return Err(ImportError::Nameless { kind: kind.into() });
        };
        let mut notes = Notes::default();
        let policy_name;
        let spec;
        if kind == "Namespace" {
            policy_name = format!("namespace-{name}");
            spec = namespace::convert(object, name, &mut notes);
        } else {
            let namespace = object["metadata"]["namespace"]
                .as_str()
                .unwrap_or(namespace);
            policy_name = format!("{namespace}-{name}");
            spec = maistra::convert(object, namespace, &mut notes);
        }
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
        for note in notes.iter() {
            self.notes.push(format!("{kind} {name}: {note}"));
        }
        Ok(())
    }

    fn add(&mut self, name: &str, spec: &PolicySpec, notes: &mut Notes) {
        let resource = json!({"apiVersion": API_VERSION, "kind": Kind::Policy.name(), "metadata": {"name": name}, "spec": spec});
        let whole = "its placement";
        let rival = self
            .resources
            .iter()
            .find(|other| other["spec"]["namespaces"] == resource["spec"]["namespaces"]);
        let (_, problems) = policy::read_object(&resource);
        if let Some(problem) = problems
            .iter()
            .find(|problem| problem.severity == Severity::Error)
        {
            notes.lost(
                whole,
                format_args!("as a policy it would be invalid: {problem}"),
            );
            return;
        }
        if self
            .resources
            .iter()
            .any(|other| other["metadata"]["name"] == name)
        {
            notes.lost(
                whole,
                format_args!("an earlier object already gave the policy {name}"),
            );
            return;
        }
        if let Some(rival) = rival {
            let rival = &rival["metadata"]["name"];
            notes.add(format!(
                "policy {rival} covers the same namespace, and a pod takes its placement from only one; merge them"
            ));
        }
        self.resources.push(resource);
    }
}
