//! Each object of the input to a policy, if it places pods.

use std::collections::{HashMap, HashSet};

use serde_json::{Value, json};

use super::notes::Notes;
use super::{maistra, namespace};
use crate::policy::{self, API_VERSION, Kind, PolicySpec, Severity};
use crate::yaml::{self, Document, SourceFile};

#[derive(Debug, Default)]
pub struct Import {
    /// Each passes `berth check`.
    pub resources: Vec<Value>,
    /// What was not carried over, and what works differently now.
    pub notes: Vec<String>,
    /// Input that can't be read, each with its file and line.
    pub errors: Vec<String>,
    pub passed_over: usize,
    names: HashSet<String>,
    /// By namespace, the first policy that covers it.
    covered: HashMap<String, String>,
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

    fn take(&mut self, document: &Document, namespace: &str) -> anyhow::Result<()> {
        let kind = document.kind()?;
        if kind != "ServiceMeshControlPlane" && kind != "Namespace" {
            self.passed_over += 1;
            return Ok(());
        }
        let object = &document.value;
        let Some(name) = object["metadata"]["name"].as_str() else {
            anyhow::bail!("{kind} has no metadata.name that is a string");
        };
        let mut notes = Notes::default();
        let mut policies = if kind == "Namespace" {
            vec![(
                format!("namespace-{name}"),
                namespace::convert(object, name, &mut notes),
            )]
        } else {
            let namespace = object["metadata"]["namespace"]
                .as_str()
                .unwrap_or(namespace);
            let specs = maistra::convert(object, namespace, &mut notes).into_iter();
            specs
                .map(|spec| (format!("{}-{name}", namespace_of(&spec)), spec))
                .collect()
        };
        for (key, span) in &document.repeated_keys {
            notes.lost(
                &format!("the first `{key}`"),
                format_args!("it is given again at line {}", span.line),
            );
        }
        policies.retain(|(_, spec)| spec.all_settings().any(policy::Settings::sets_a_value));
        if notes.is_broken && !policies.is_empty() {
            notes.lost(
                "the rest of its placement",
                "half of one could leave pods Pending; fix the above, and import it again",
            );
            policies.clear();
        }
        self.passed_over += usize::from(policies.is_empty());
        for (policy_name, spec) in &policies {
            self.add(policy_name, spec, &mut notes);
        }
        for note in notes.iter() {
            self.notes.push(format!("{kind} {name}: {note}"));
        }
        Ok(())
    }

    fn add(&mut self, name: &str, spec: &PolicySpec, notes: &mut Notes) {
        let resource = json!({"apiVersion": API_VERSION, "kind": Kind::Policy.name(), "metadata": {"name": name}, "spec": spec});
        let whole = "its placement";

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
        if !self.names.insert(name.into()) {
            notes.lost(
                whole,
                format_args!("an earlier object already gave the policy {name}"),
            );
            return;
        }
        let rival = self
            .covered
            .entry(namespace_of(spec).into())
            .or_insert(name.into());
        if rival != name {
            notes.add(format!(
                "policy {rival:?} covers the same namespace, and a pod takes its placement from only one; merge them"
            ));
        }
        self.resources.push(resource);
    }
}

fn namespace_of(spec: &PolicySpec) -> &str {
    spec.namespaces
        .iter()
        .flatten()
        .next()
        .map_or("", String::as_str)
}
