//! A set of files to a policy set, with every problem in them.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::{BerthResource, Diagnostic, Kind, Policy, PolicySet, Pool, Severity, read_object};
use crate::domain::model::syntax;
use crate::domain::wording::nearest;
use crate::domain::yaml::{self, Document, Path, SourceFile, Span};

#[derive(Debug, Default)]
pub struct Checked {
    pub findings: Vec<Diagnostic>,
    pub policies: Vec<Arc<Policy>>,
    pub pools: Vec<Arc<Pool>>,
    /// Objects of other APIs.
    pub passed_over: usize,
}

impl Checked {
    pub fn errors(&self) -> impl Iterator<Item = &Diagnostic> {
        self.findings
            .iter()
            .filter(|finding| finding.severity == Severity::Error)
    }

    pub fn is_empty(&self) -> bool {
        self.policies.is_empty() && self.pools.is_empty()
    }

    /// The set, if the files are valid. Files with no resource are not: one that is being written
    /// is empty for a moment, and must not switch every policy off.
    pub fn compile(&self) -> Option<PolicySet> {
        let valid = self.errors().next().is_none() && !self.is_empty();
        valid.then(|| PolicySet::new(self.policies.iter().cloned(), self.pools.iter().cloned()))
    }
}

#[derive(Default)]
struct Reader {
    checked: Checked,
    /// Where each resource was first defined.
    defined: BTreeMap<(Kind, String), String>,
    /// Each use of a pool not yet seen, as the finding that it will be if the pool never comes.
    awaited_pools: Vec<(String, Diagnostic)>,
    /// A file that could not be parsed may hold the missing pool.
    incomplete: bool,
}

pub fn check(sources: &[SourceFile]) -> Checked {
    let mut reader = Reader::default();
    for source in sources {
        let (text, undecodable) = source.decode();
        let error = undecodable.or_else(|| {
            yaml::read(&text, |document| {
                reader.take(&source.name, &text, &document)
            })
            .err()
        });
        if let Some(error) = error {
            reader.incomplete = true;
            reader.checked.findings.push(Diagnostic::at(
                &source.name,
                &text,
                error.span,
                error.message,
                error.fix.into(),
            ));
        }
    }
    let mut checked = reader.finish();
    let order: BTreeMap<&str, usize> = sources
        .iter()
        .map(|source| source.name.as_str())
        .zip(0..)
        .collect();
    checked
        .findings
        .sort_by_key(|finding| (order.get(finding.file.as_str()).copied(), finding.line));
    checked
}

impl Reader {
    fn take(&mut self, file: &str, text: &str, document: &Document) {
        let at = |span: Span, message: String, fix: &str| {
            Diagnostic::at(file, text, span, message, fix.into())
        };
        let at_path = |path: &Path, at_key: bool, message: String, fix: &str| {
            let mut finding = at(document.locate(path, at_key), message, fix);
            finding.field = path.to_string();
            finding
        };
        let (resource, problems) = read_object(&document.value);
        if resource.is_none() && problems.is_empty() {
            self.checked.passed_over += 1;
            return;
        }
        let findings = &mut self.checked.findings;
        for (key, span) in &document.repeated_keys {
            let fix = if key == "apiVersion" {
                "put `---` between resources"
            } else {
                "remove one of the two"
            };
            findings.push(at(*span, format!("duplicate key `{key}`"), fix));
        }
        for problem in problems {
            let mut finding = at_path(&problem.path, problem.at_key, problem.message, &problem.fix);
            finding.severity = problem.severity;
            findings.push(finding);
        }
        let identity = match resource {
            None => return,
            Some(BerthResource::Pool(pool)) => {
                let name = pool.name.clone();
                self.checked.pools.push(Arc::new(pool));
                (Kind::Pool, name)
            }
            Some(BerthResource::Policy(policy)) => {
                for (path, pool) in pool_uses(&policy) {
                    if !self.defined.contains_key(&(Kind::Pool, pool.into())) {
                        let finding = at_path(&path, false, format!("unknown pool {pool:?}"), "");
                        self.awaited_pools.push((pool.into(), finding));
                    }
                }
                let name = policy.name.clone();
                self.checked.policies.push(Arc::new(policy));
                (Kind::Policy, name)
            }
        };
        let path = Path::root("metadata").key("name");
        if let Some(first) = self.defined.get(&identity) {
            let message = format!(
                "duplicate {} name {:?}, first used at {first}",
                identity.0.name(),
                identity.1
            );
            findings.push(at_path(
                &path,
                false,
                message,
                "rename or remove one of the two",
            ));
        } else if !identity.1.is_empty() {
            self.defined.insert(
                identity,
                format!("{file}:{}", document.locate(&path, false).line),
            );
        }
    }

    fn finish(mut self) -> Checked {
        for (pool, mut finding) in self.awaited_pools {
            if self.incomplete || self.defined.contains_key(&(Kind::Pool, pool.clone())) {
                continue;
            }
            finding.fix = match nearest(
                &pool,
                self.checked
                    .pools
                    .iter()
                    .take(200)
                    .map(|pool| pool.name.as_str()),
            ) {
                Some(near) => format!("did you mean `{near}`?"),
                None => "add a BerthPool of this name, or pass the file that holds it too".into(),
            };
            self.checked.findings.push(finding);
        }
        self.checked
    }
}

fn pool_uses(policy: &Policy) -> impl Iterator<Item = (Path, &str)> {
    let spec = Path::root("spec");
    let defaults = spec.key("defaults");
    let places =
        (0..policy.spec.components.len()).map(move |index| spec.key("components").index(index));
    places
        .chain([defaults])
        .zip(policy.spec.all_settings())
        .filter_map(|(path, settings)| Some((path.key("pool"), settings.pool_name()?)))
        .filter(|(_, pool)| syntax::subdomain(pool).is_ok())
}
