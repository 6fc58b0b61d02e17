//! A set of files to a policy set, with every problem in them.

use std::collections::BTreeMap;
use std::rc::Rc;
use std::sync::Arc;

use super::affinity_findings;
use super::{
    BerthResource, Diagnostic, Kind, Policy, PolicySet, Pool, Problem, ReservedFor, Severity,
    Strength, read_object,
};
use crate::model::syntax;
use crate::wording::{listed, nearest};
use crate::yaml::{self, Document, Path, SourceFile, Span};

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
        if self.errors().next().is_some() || self.is_empty() {
            return None;
        }
        Some(PolicySet::new(
            self.policies.iter().cloned(),
            self.pools.iter().cloned(),
        ))
    }
}

/// A use of a pool that is restricted, or not yet seen.
struct PoolUse {
    pool: String,
    policy: Arc<Policy>,
    is_required: bool,
    /// What it will be if the pool never comes.
    finding: Diagnostic,
}

impl PoolUse {
    /// The policy's namespaces that `pool` keeps out, as far as their names tell.
    fn strangers(&self, pool: &Pool) -> Vec<&String> {
        let Some(ReservedFor {
            namespaces: Some(admitted),
            namespace_selector: None,
            ..
        }) = &pool.spec.reserved_for
        else {
            return Vec::new();
        };
        let named = self.policy.spec.namespaces.iter().flatten();
        named.filter(|name| !admitted.contains(name)).collect()
    }

    /// Why the policy's pods won't get into `pool`, and what to do.
    fn warning(&self, pool: &Pool) -> Option<(String, &'static str)> {
        let name = &pool.name;
        let strangers = listed(self.strangers(pool));
        if !strangers.is_empty() {
            return Some((
                format!(
                    "the pool {name} is not reserved for {strangers}, whose pods won't be placed there"
                ),
                "add them to the pool's `reservedFor.namespaces`, or narrow this policy",
            ));
        }
        if self.is_required && pool.holds_nodes() {
            return Some((
                format!(
                    "the state of pool {name} keeps its nodes cordoned, so new pods that require it stay Pending"
                ),
                "point this policy at another pool first",
            ));
        }
        None
    }
}

#[derive(Default)]
struct Reader {
    checked: Checked,
    /// Where each resource was first defined.
    defined: BTreeMap<(Kind, String), String>,
    awaited_pools: Vec<PoolUse>,
    /// The pools that are reserved or cordoned.
    restricted: BTreeMap<String, Arc<Pool>>,
    /// The policies that have a `nodeAffinity`, and no fault of their own.
    with_affinity: Vec<(Arc<Policy>, Kept)>,
    /// A file that could not be parsed may hold the missing pool.
    incomplete: bool,
}

pub fn check(sources: &[SourceFile]) -> Checked {
    let mut reader = Reader::default();
    for source in sources {
        let (text, undecodable) = source.decode();
        let text = Rc::from(text);
        let read = match undecodable {
            Some(error) => Err(error),
            None => yaml::read(&text, |document| {
                reader.take(&Located {
                    file: &source.name,
                    text: &text,
                    document: &document,
                });
            }),
        };
        if let Err(error) = read {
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

/// A document that is looked at again once all are read.
struct Kept {
    file: String,
    text: Rc<str>,
    document: Document,
}

/// A document with its file, which is what it takes to show a fault in it.
struct Located<'a> {
    file: &'a str,
    text: &'a Rc<str>,
    document: &'a Document,
}

impl Located<'_> {
    fn at(&self, span: Span, message: String, fix: &str) -> Diagnostic {
        Diagnostic::at(self.file, self.text, span, message, fix.into())
    }

    fn at_path(&self, path: &Path, at_key: bool, message: String, fix: &str) -> Diagnostic {
        let mut finding = self.at(self.document.locate(path, at_key), message, fix);
        finding.field = path.to_string();
        finding
    }

    fn show(&self, problem: Problem) -> Diagnostic {
        let mut finding =
            self.at_path(&problem.path, problem.at_key, problem.message, &problem.fix);
        finding.severity = problem.severity;
        finding
    }
}

impl Reader {
    fn take(&mut self, located: &Located<'_>) {
        let (resource, problems) = read_object(&located.document.value);
        // Kustomize alone lets its file go without `apiVersion` and `kind`.
        let file_name = located.file.rsplit(['/', '\\']).next();
        let is_kustomization =
            matches!(file_name, Some("kustomization.yaml" | "kustomization.yml"));
        if resource.is_none() && (problems.is_empty() || is_kustomization) {
            self.checked.passed_over += 1;
            return;
        }
        let is_valid = problems
            .iter()
            .all(|problem| problem.severity != Severity::Error);
        self.report(located, problems);
        match resource {
            None => {}
            Some(BerthResource::Pool(pool)) => {
                self.define(located, Kind::Pool, &pool.name);

                if pool.spec.reserved_for.is_some() || pool.holds_nodes() {
                    self.restricted.insert(pool.name.clone(), pool.clone());
                }
                self.checked.pools.push(pool);
            }
            Some(BerthResource::Policy(policy)) => {
                self.await_pools(located, &policy);
                if is_valid
                    && policy
                        .spec
                        .all_settings()
                        .any(|settings| settings.node_affinity.is_some())
                {
                    let kept = Kept {
                        file: located.file.into(),
                        text: located.text.clone(),
                        document: located.document.clone(),
                    };
                    self.with_affinity.push((policy.clone(), kept));
                }
                self.define(located, Kind::Policy, &policy.name);
                self.checked.policies.push(policy);
            }
        }
    }

    fn report(&mut self, located: &Located<'_>, problems: Vec<Problem>) {
        let findings = &mut self.checked.findings;
        for (key, span) in &located.document.repeated_keys {
            let fix = if key == "apiVersion" {
                "put `---` between resources"
            } else {
                "remove one of the two"
            };
            findings.push(located.at(*span, format!("duplicate key `{key}`"), fix));
        }
        findings.extend(problems.into_iter().map(|problem| located.show(problem)));
    }

    fn await_pools(&mut self, located: &Located<'_>, policy: &Arc<Policy>) {
        for (path, pool, strength) in pool_uses(policy) {
            if !self.defined.contains_key(&(Kind::Pool, pool.into()))
                || self.restricted.contains_key(pool)
            {
                let finding = located.at_path(&path, false, format!("unknown pool {pool:?}"), "");
                self.awaited_pools.push(PoolUse {
                    pool: pool.into(),
                    policy: policy.clone(),
                    is_required: strength.is_none_or(|strength| strength == Strength::Required),
                    finding,
                });
            }
        }
    }

    /// Remembers where a name is first used, and reports a second use.
    fn define(&mut self, located: &Located<'_>, kind: Kind, name: &str) {
        let path = Path::root("metadata").key("name");
        let key = (kind, name.to_owned());
        if let Some(first) = self.defined.get(&key) {
            let message = format!(
                "duplicate {} name {name:?}, first used at {first}",
                kind.name()
            );
            let finding = located.at_path(&path, false, message, "rename or remove one of the two");
            self.checked.findings.push(finding);
        } else if !name.is_empty() {
            let line = located.document.locate(&path, false).line;
            self.defined.insert(key, format!("{}:{line}", located.file));
        }
    }

    fn weigh_affinities(&mut self) {
        if self.with_affinity.is_empty() {
            return;
        }
        let set = PolicySet::new(self.checked.policies.clone(), self.checked.pools.clone());
        for (
            policy,
            Kept {
                file,
                text,
                document,
            },
        ) in &self.with_affinity
        {
            let located = Located {
                file,
                text,
                document,
            };
            let problems = affinity_findings::find(policy, &set).into_iter();
            self.checked
                .findings
                .extend(problems.map(|problem| located.show(problem)));
        }
    }

    fn finish(mut self) -> Checked {
        self.weigh_affinities();
        for used in self.awaited_pools {
            let restricted = self.restricted.get(&used.pool);
            let warning = restricted.and_then(|pool| used.warning(pool));
            let PoolUse {
                pool, mut finding, ..
            } = used;
            if let Some((message, fix)) = warning {
                finding.severity = Severity::Warning;
                finding.message = message;
                finding.fix = fix.into();
                self.checked.findings.push(finding);
                continue;
            }
            if self.incomplete || self.defined.contains_key(&(Kind::Pool, pool.clone())) {
                continue;
            }
            let known = self.checked.pools.iter().take(200);
            finding.fix = match nearest(&pool, known.map(|pool| pool.name.as_str())) {
                Some(near) => format!("did you mean `{near}`?"),
                None => "add a BerthPool of this name, or pass the file that holds it too".into(),
            };
            self.checked.findings.push(finding);
        }
        self.checked
    }
}

fn pool_uses(policy: &Policy) -> impl Iterator<Item = (Path, &str, Option<Strength>)> {
    let spec = Path::root("spec");
    let defaults = spec.key("defaults");
    let places =
        (0..policy.spec.components.len()).map(move |index| spec.key("components").index(index));
    places
        .chain([defaults])
        .zip(policy.spec.all_settings())
        .filter_map(|(path, settings)| {
            let strength = settings.strength.or(policy.spec.defaults.strength);
            Some((path.key("pool"), settings.pool_name()?, strength))
        })
        .filter(|(_, pool, _)| syntax::subdomain(pool).is_ok())
}
