//! The rules that go beyond a field's type. The CRDs state the same ones as patterns and CEL.

use std::collections::HashSet;

use super::NodeAffinitySettings;
use super::problem::Problems;
use super::{
    Bounds, Matcher, PolicySpec, PoolSpec, ReservedFor, Seconds, Settings, SpreadSettings,
};
use crate::model::contradiction::contradiction;
use crate::model::effect::NO_EXECUTE;
use crate::model::node::CONTROL_PLANE_LABELS;
use crate::model::selector::Requirement;
use crate::model::syntax::{self, Validity};
use crate::model::{Failure, Labels, Selector, Taint, Toleration};
use crate::wording::clipped;
use crate::yaml::Path;

/// A sort of name, and the rule for spelling one.
#[derive(Clone, Copy)]
struct Syntax {
    what: &'static str,
    rule: fn(&str) -> Validity,
}

const KEY: Syntax = Syntax {
    what: "label key",
    rule: syntax::label_key,
};
const VALUE: Syntax = Syntax {
    what: "label value",
    rule: syntax::label_value,
};
const NAMESPACE: Syntax = Syntax {
    what: "namespace name",
    rule: syntax::namespace_name,
};
const COMPONENT: Syntax = Syntax {
    what: "component name",
    rule: word,
};
const KIND: Syntax = Syntax {
    what: "kind",
    rule: word,
};
const RESOURCE: Syntax = Syntax {
    what: "resource name",
    rule: syntax::label_key,
};
const POOL: Syntax = Syntax {
    what: "pool name",
    rule: syntax::subdomain,
};

fn spelled(text: &str, Syntax { what, rule }: Syntax, path: &Path, problems: &mut Problems) {
    if let Err(fix) = rule(text) {
        problems.error(
            path,
            format!("{:?} is not a valid {what}", clipped(text, 80)),
            fix,
        );
    }
}

fn word(text: &str) -> Validity {
    if text.is_empty() {
        Err("give it a name")
    } else {
        syntax::label_value(text)
    }
}

fn refuse_empty(path: &Path, problems: &mut Problems) {
    if problems.was_read_whole(path) {
        problems.error(
            path,
            "this is empty, which could mean all or none",
            "fill it in, or remove it",
        );
    }
}

fn names(list: Option<&[String]>, syntax: Syntax, path: &Path, problems: &mut Problems) {
    if list.is_some_and(<[String]>::is_empty) {
        refuse_empty(path, problems);
    }
    for (index, name) in list.into_iter().flatten().enumerate() {
        spelled(name, syntax, &path.index(index), problems);
    }
}

fn labels(labels: &Labels, path: &Path, problems: &mut Problems) {
    for (key, value) in labels.iter() {
        if let Err(fix) = syntax::label_key(key) {
            problems.bad_key(
                &path.key(key),
                format!("{:?} is not a valid label key", clipped(key, 80)),
                fix,
            );
        }
        spelled(value, VALUE, &path.key(key), problems);
    }
}

fn selector(selector: &Selector, path: &Path, problems: &mut Problems) {
    labels(&selector.match_labels, &path.key("matchLabels"), problems);
    expressions(
        &selector.match_expressions,
        &path.key("matchExpressions"),
        problems,
    );
}

fn expressions(expressions: &[Requirement], path: &Path, problems: &mut Problems) {
    for (index, requirement) in expressions.iter().enumerate() {
        let path = path.index(index);
        let operator = requirement.operator.as_str();
        let values = path.key("values");
        spelled(&requirement.key, KEY, &path.key("key"), problems);
        match (operator, requirement.values.is_empty()) {
            ("In" | "NotIn", true) => problems.error(
                &values,
                format!("{operator} needs values"),
                "list at least one",
            ),
            ("Gt" | "Lt", _) => {
                if !matches!(&requirement.values[..], [bound] if is_bound(bound))
                    && problems.was_read_whole(&values)
                {
                    let message = format!("{operator} takes one value, of digits only");
                    problems.error(&values, message, "write it as `values: [\"4\"]`");
                }
            }
            ("Exists" | "DoesNotExist", false) => {
                problems.error(
                    &values,
                    format!("{operator} takes no values"),
                    "remove them, or use In or NotIn",
                );
            }
            (_, true) => {}
            _ => names(Some(&requirement.values), VALUE, &values, problems),
        }
    }
}

fn is_bound(text: &str) -> bool {
    (1..=18).contains(&text.len()) && text.bytes().all(|byte| byte.is_ascii_digit())
}

fn node_affinity(affinity: &NodeAffinitySettings, path: &Path, problems: &mut Problems) {
    let before = problems.count();
    expressions(&affinity.required, &path.key("required"), problems);
    if problems.count() == before
        && problems.was_read_whole(path)
        && let Some(last) = contradiction(&Labels::default(), &affinity.required)
        && let Some(index) = affinity.required.iter().rposition(|other| other == last)
    {
        let message = format!("no node can meet {last} together with the other expressions");
        problems.error(
            &path.key("required").index(index),
            message,
            "list the alternatives in one `In`",
        );
    }
    for (index, preferred) in affinity.preferred.iter().enumerate() {
        let path = path.key("preferred").index(index).key("matchExpressions");
        if preferred.match_expressions.is_empty() {
            refuse_empty(&path, problems);
        }
        expressions(&preferred.match_expressions, &path, problems);
    }
}

pub fn pool(spec: &PoolSpec, problems: &mut Problems) {
    let root = Path::root("spec");
    let node_selector = root.key("nodeSelector");
    labels(&spec.node_selector, &node_selector, problems);
    if spec.node_selector.is_empty() && problems.was_read_whole(&node_selector) {
        problems.error(
            &node_selector,
            "an empty nodeSelector would select every node",
            "give a label of the pool's nodes",
        );
    }
    taints(&spec.taints, &root.key("taints"), problems);
    if let Some(enroll) = &spec.enroll {
        enrollment(enroll, &spec.node_selector, &root, problems);
    }
    if let Some(reserved) = &spec.reserved_for {
        let path = root.key("reservedFor");
        reservation(reserved, &path, problems);
        if !spec.taints.iter().any(Taint::repels) && problems.was_read_whole(&root.key("taints")) {
            let message = "without a NoSchedule or NoExecute taint, every pod in the cluster could enter, and would be refused";
            problems.bad_key(&path, message, "add one under `taints`");
        }
    }
}

fn reservation(reserved: &ReservedFor, path: &Path, problems: &mut Problems) {
    names(
        reserved.namespaces.as_deref(),
        NAMESPACE,
        &path.key("namespaces"),
        problems,
    );
    if let Some(chosen) = &reserved.namespace_selector {
        selector(chosen, &path.key("namespaceSelector"), problems);
        if chosen.is_empty() {
            refuse_empty(&path.key("namespaceSelector"), problems);
        }
    } else if reserved.namespaces.is_none() && problems.was_read_whole(path) {
        problems.error(
            path,
            "this admits no namespace",
            "set `namespaces` or `namespaceSelector`",
        );
    }
}

fn taints(taints: &[Taint], path: &Path, problems: &mut Problems) {
    let mut slots = HashSet::new();
    for (index, taint) in taints.iter().enumerate() {
        let path = path.index(index);
        spelled(&taint.key, KEY, &path.key("key"), problems);
        spelled(&taint.value, VALUE, &path.key("value"), problems);
        if taint.is_lifecycle() {
            problems.error(
                &path.key("key"),
                "Kubernetes manages taints with this key itself",
                "use a key of your own",
            );
        }
        if !slots.insert((&taint.key, &taint.effect)) && problems.was_read_whole(&path) {
            let message = format!(
                "duplicate taint: {}:{} is already listed",
                taint.key, taint.effect
            );
            problems.error(
                &path,
                message,
                "a node holds one taint for each key and effect, so remove one",
            );
        }
    }
}

fn enrollment(enroll: &Selector, handed_out: &Labels, root: &Path, problems: &mut Problems) {
    selector(enroll, &root.key("enroll"), problems);
    if enroll.is_empty() {
        refuse_empty(&root.key("enroll"), problems);
    }
    for (key, _) in handed_out.iter() {
        if syntax::key_in_domain(key, "node-restriction.kubernetes.io")
            || CONTROL_PLANE_LABELS.contains(&key)
        {
            let message =
                format!("with `enroll`, a node could obtain {key} just by labelling itself");
            problems.bad_key(
                &root.key("nodeSelector").key(key),
                message,
                "remove `enroll`, or use another label",
            );
        }
    }
}

pub fn policy(spec: &PolicySpec, problems: &mut Problems) {
    let root = Path::root("spec");
    names(
        spec.namespaces.as_deref(),
        NAMESPACE,
        &root.key("namespaces"),
        problems,
    );
    selector(
        &spec.namespace_selector,
        &root.key("namespaceSelector"),
        problems,
    );
    settings(&spec.defaults, &root.key("defaults"), problems);
    for failure in Failure::BOTH {
        if matches!(spec.defaults.seconds(failure), Some(Seconds::Wait(0..10))) {
            problems.warning(
                &root.key("defaults").key(failure.setting()),
                "with under 10 seconds, a brief network fault evicts every pod on a node, whatever their PodDisruptionBudgets say",
                "give it 10 seconds or more, and keep a shorter wait for a component that needs it",
            );
        }
    }
    let mut seen = HashSet::new();
    for (index, component) in spec.components.iter().enumerate() {
        let path = root.key("components").index(index);
        spelled(&component.name, COMPONENT, &path.key("name"), problems);
        if !seen.insert(&component.name) {
            let message = format!(
                "duplicate component name {:?}",
                clipped(&component.name, 80)
            );
            problems.error(
                &path.key("name"),
                message,
                "merge the two, or rename one and give it a `match`",
            );
        }
        if component.matchers.as_ref().is_some_and(Vec::is_empty) {
            refuse_empty(&path.key("match"), problems);
        }
        for (index, entry) in component.matchers.iter().flatten().enumerate() {
            matcher(entry, &path.key("match").index(index), problems);
        }
        settings(&component.settings, &path, problems);
    }
    if !spec.all_settings().any(Settings::sets_a_value) && problems.was_read_whole(&root) {
        let fix = "set notReadySeconds, unreachableSeconds, pool, nodeSelector, nodeAffinity, tolerations, spread, replaceAfterSeconds or holdEvictionSeconds, in `defaults` or a \
                   component; `strength` and `onConflict` only act on values of their own policy";
        problems.error(&root, "this policy would do nothing", fix);
    }
}

fn matcher(entry: &Matcher, path: &Path, problems: &mut Problems) {
    if *entry == Matcher::default() {
        refuse_empty(path, problems);
    }
    selector(&entry.labels, path, problems);
    names(
        entry.owner_kinds.as_deref(),
        KIND,
        &path.key("ownerKinds"),
        problems,
    );
    names(
        entry.requests.as_deref(),
        RESOURCE,
        &path.key("requests"),
        problems,
    );
    for (index, kind) in entry.owner_kinds.iter().flatten().enumerate() {
        if let Some(fix) = owner_kind_fix(kind) {
            problems.warning(
                &path.key("ownerKinds").index(index),
                format!("{kind:?} will match no pod"),
                fix,
            );
        }
    }
}

/// What to write instead, if no pod that Berth changes has a controller of this kind.
fn owner_kind_fix(kind: &str) -> Option<String> {
    let built_in = [
        "Deployment",
        "ReplicaSet",
        "StatefulSet",
        "Job",
        "ReplicationController",
    ];
    let meant = built_in
        .into_iter()
        .find(|known| known.eq_ignore_ascii_case(kind));
    if let Some(meant) = meant
        && meant != kind
    {
        return Some(format!("write `{meant}`"));
    }
    let fix = match kind {
        "CronJob" => "a CronJob's pods are controlled by a Job, so write `Job`",
        "DeploymentConfig" => "its pods are controlled by a ReplicationController, so write that",
        "DaemonSet" => "Berth never changes a DaemonSet's pods; edit its template instead",
        _ if kind.starts_with(|c: char| c.is_ascii_lowercase()) => {
            "kinds begin with a capital, as in `Job`"
        }
        _ => return None,
    };
    Some(fix.into())
}

fn settings(settings: &Settings, path: &Path, problems: &mut Problems) {
    if let Some(Bounds {
        min: Some(min),
        max: Some(max),
    }) = settings.author_seconds
        && min > max
    {
        problems.error(
            &path.key("authorSeconds"),
            format!("min {min} is above max {max}"),
            "swap them, or leave one out",
        );
    }
    if let Some(wanted) = &settings.spread {
        spread(wanted, &path.key("spread"), problems);
    }
    if let Some(pool) = settings.pool_name() {
        spelled(pool, POOL, &path.key("pool"), problems);
    }
    if let Some(node_selector) = &settings.node_selector {
        labels(node_selector, &path.key("nodeSelector"), problems);
    }
    if let Some(affinity) = &settings.node_affinity {
        node_affinity(affinity, &path.key("nodeAffinity"), problems);
    }
    for (index, entry) in settings.tolerations.iter().flatten().enumerate() {
        toleration(entry, &path.key("tolerations").index(index), problems);
    }
}

fn spread(spread: &SpreadSettings, path: &Path, problems: &mut Problems) {
    for (field, keys) in [
        ("topologyKeys", &spread.topology_keys),
        ("labelKeys", &spread.label_keys),
    ] {
        let path = path.key(field);
        names(keys.as_deref(), KEY, &path, problems);
        let mut seen = HashSet::new();
        for (index, key) in keys.iter().flatten().enumerate() {
            if !seen.insert(key) {
                problems.error(
                    &path.index(index),
                    format!("{:?} is listed twice", clipped(key, 80)),
                    "remove one",
                );
            }
        }
    }
    if spread.label_keys.is_some() && spread.topology_keys.is_none() {
        problems.warning(
            &path.key("labelKeys"),
            "this has no effect without topologyKeys",
            "add `topologyKeys`",
        );
    }
}

fn toleration(entry: &Toleration<'_>, path: &Path, problems: &mut Problems) {
    if !entry.key.is_empty() {
        spelled(&entry.key, KEY, &path.key("key"), problems);
    }
    spelled(&entry.value, VALUE, &path.key("value"), problems);
    if !problems.was_read_whole(path) {
        return;
    }
    if entry.seconds.is_some() && entry.effect != NO_EXECUTE {
        let fix = "write `effect: NoExecute`, or remove the seconds";
        problems.error(
            &path.key("tolerationSeconds"),
            "tolerationSeconds needs effect NoExecute",
            fix,
        );
    }
    if entry.operator == "Exists" && !entry.value.is_empty() {
        problems.error(
            &path.key("value"),
            "operator Exists takes no value",
            "remove the value, or write `operator: Equal`",
        );
    }
    if entry.key.is_empty() && entry.operator != "Exists" {
        problems.error(
            path,
            "a toleration with no key needs operator Exists",
            "add a `key`, or `operator: Exists`",
        );
        return;
    }
    let tolerated = Failure::BOTH
        .into_iter()
        .find(|failure| failure.tolerated_by(entry));
    let Some(failure) = tolerated else { return };
    if entry.key.is_empty() {
        let message = "this wildcard also matches the not-ready and unreachable NoExecute taints";
        let fix = "give it a key or `effect: NoSchedule`, and set the wait with `notReadySeconds` \
                   and `unreachableSeconds`";
        problems.error(path, message, fix);
    } else {
        let name = failure.name();
        let setting = failure.setting();
        let seconds = entry.seconds.unwrap_or(60);
        problems.error(
            path,
            format!("the wait for the {name} taint is not set through `tolerations`"),
            format!("remove this entry and write `{setting}: {seconds}`"),
        );
    }
}
