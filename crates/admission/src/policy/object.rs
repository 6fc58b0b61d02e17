//! One resource, from a file or from the cluster, to its validated form.

use std::sync::Arc;

use serde::de::DeserializeOwned;
use serde_json::Value;

use super::Severity;
use super::problem::Problems;
use super::schema_check::{conform, describe, suggest, unknown_field};
use super::{API_VERSION, GROUP, Kind, Policy, Pool, Problem, crd, rules};
use crate::model::syntax;
use crate::wording::nearest;
use crate::yaml::Path;

#[derive(Clone, Debug, PartialEq)]
pub enum BerthResource {
    Policy(Arc<Policy>),
    Pool(Arc<Pool>),
}

/// Reads as much of `object` as it can. The resource is fit for use only if no problem is an
/// error. An object of some other API gives neither.
pub fn read_object(object: &Value) -> (Option<BerthResource>, Vec<Problem>) {
    let mut problems = Problems::default();
    let resource = kind_of(object, &mut problems).map(|kind| {
        let name = name_of(object, &mut problems);
        match kind {
            Kind::Policy => {
                let spec = spec_of(object, kind, &mut problems);
                rules::policy(&spec, &mut problems);
                BerthResource::Policy(Policy { name, spec }.into())
            }
            Kind::Pool => {
                let spec = spec_of(object, kind, &mut problems);
                rules::pool(&spec, &mut problems);
                BerthResource::Pool(Pool::new(name, spec).into())
            }
        }
    });
    (resource, problems.into_found())
}

/// As the webhook takes a stored resource: whole, or else with each of its errors.
pub fn read_valid(object: &Value) -> Result<BerthResource, String> {
    let (resource, mut problems) = read_object(object);
    problems.retain(|problem| problem.severity == Severity::Error);
    let errors: Vec<String> = problems.iter().map(ToString::to_string).collect();
    resource
        .filter(|_| errors.is_empty())
        .ok_or(errors.join("; "))
}

fn kind_of(object: &Value, problems: &mut Problems) -> Option<Kind> {
    let Some(fields) = object.as_object() else {
        let fix = "begin each document with `apiVersion` and `kind`";
        problems.error(
            &Path::default(),
            format!("expected a resource, found {}", describe(object)),
            fix,
        );
        return None;
    };
    let api_version = object["apiVersion"].as_str().unwrap_or_default();
    let name = object["kind"].as_str().unwrap_or_default();
    let names = Kind::BOTH.map(Kind::name);
    let ours = api_version.starts_with(GROUP) || name.to_lowercase().starts_with("berth");
    if !ours && !api_version.is_empty() && !name.is_empty() {
        return None;
    }
    let known = ["apiVersion", "kind", "metadata", "spec", "status"];
    for field in fields
        .keys()
        .filter(|field| !known.contains(&field.as_str()))
    {
        unknown_field(field, known.into_iter(), &Path::default(), problems);
    }
    if api_version != API_VERSION {
        let message = format!(
            "expected {API_VERSION}, found {}",
            describe(&object["apiVersion"])
        );
        problems.error(
            &Path::root("apiVersion"),
            message,
            format!("write `apiVersion: {API_VERSION}`"),
        );
    }
    if !names.contains(&name) {
        let message = format!(
            "expected one of Berth's kinds, found {}",
            describe(&object["kind"])
        );
        problems.error(
            &Path::root("kind"),
            message,
            suggest(name, names.into_iter()),
        );
    }
    let meant = nearest(name, names)?;
    Kind::BOTH.into_iter().find(|kind| kind.name() == meant)
}

fn name_of(object: &Value, problems: &mut Problems) -> String {
    let path = Path::root("metadata").key("name");
    let name = &object["metadata"]["name"];
    match name.as_str().map(syntax::subdomain) {
        Some(Ok(())) => {}
        Some(Err(fix)) => problems.error(
            &path,
            format!("{} is not a valid name", describe(name)),
            fix,
        ),
        None => problems.error(
            &path,
            format!("expected a name, found {}", describe(name)),
            "write `metadata: {name: \"NAME\"}`",
        ),
    }
    name.as_str().unwrap_or_default().into()
}

fn spec_of<T: DeserializeOwned + Default>(
    object: &Value,
    kind: Kind,
    problems: &mut Problems,
) -> T {
    let path = Path::root("spec");
    let Some(spec) = conform(&object["spec"], crd::spec_schema(kind), &path, problems) else {
        return T::default();
    };
    serde_json::from_value(spec).unwrap_or_else(|error| {
        problems.malformed(
            &path,
            error.to_string(),
            "compare it with the policy reference",
        );
        T::default()
    })
}
