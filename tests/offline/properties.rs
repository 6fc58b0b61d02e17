//! What holds for any pod under any policy.

use proptest::prelude::*;
use proptest::sample::select;

use crate::support::generate::{runner, tolerations};
use crate::support::judge::{Judge, defaulted, update};
use crate::support::objects::*;
use crate::support::*;

const CASES: u32 = 1000;

#[derive(Clone, Debug)]
struct Rule {
    seconds: [i64; 2],
    on_conflict: &'static str,
    placement: &'static str,
}

impl Rule {
    fn judge(&self) -> Judge {
        let Self {
            seconds: [first, second],
            on_conflict,
            placement,
        } = self;
        let conflicts =
            format!("onConflict: {{failover: {on_conflict}, placement: {on_conflict}}}");
        let defaults = format!(
            "defaults: {{notReadySeconds: {first}, unreachableSeconds: {second}, {conflicts}, {placement}}}"
        );
        Judge::new(&(pool("infra", INFRA) + &policy("any", &defaults)))
    }

    fn placement(&self) -> Value {
        merged(json!({}), self.placement)
    }

    /// Its own, and those for its pool's taints.
    fn placement_tolerations(&self) -> Vec<Value> {
        let placement = self.placement();
        let mut entries = items(&placement["tolerations"]).to_vec();
        if placement["pool"] == "infra" {
            for effect in ["NoSchedule", "NoExecute"] {
                entries.push(json!({"key": "infra", "operator": "Equal", "value": "reserved", "effect": effect}));
            }
        }
        entries
    }
}

fn rules() -> impl Strategy<Value = Rule> {
    let placements = select(&[
        "",
        "pool: infra",
        "pool: infra, strength: Preferred",
        "pool: infra, strength: Allowed",
        "pool: infra, nodeSelector: {disk: ssd}, tolerations: [{key: infra, operator: Exists}]",
        "nodeSelector: {disk: hdd}, tolerations: [{key: other, effect: NoExecute, tolerationSeconds: 100}]",
        "nodeAffinity: {required: [{key: pool, operator: NotIn, values: [spot]}, {key: zone, operator: Exists}]}",
        "pool: infra, nodeAffinity: {required: [{key: zone, operator: Exists}], \
         preferred: [{weight: 9, matchExpressions: [{key: cores, operator: Gt, values: ['4']}]}]}",
    ]);
    let seconds = || select(&[0, 45, 60, 300]);
    (
        [seconds(), seconds()],
        select(&["Keep", "Keep", "Override", "Deny"]),
        placements,
    )
        .prop_map(|(seconds, on_conflict, placement)| Rule {
            seconds,
            on_conflict,
            placement,
        })
}

/// As their authors write them.
fn pods() -> impl Strategy<Value = Value> {
    let term = "{weight: 5, preference: {matchExpressions: [{key: zone, operator: Exists}]}}";
    let own_preference =
        format!("{{nodeAffinity: {{preferredDuringSchedulingIgnoredDuringExecution: [{term}]}}}}");
    let (zoned, spot) = (
        "{key: zone, operator: Exists}",
        "{key: pool, operator: In, values: [spot]}",
    );
    let own_terms = |terms: String| {
        format!("{{nodeAffinity: {{{REQUIRED}: {{nodeSelectorTerms: [{terms}]}}}}}}")
    };
    let affinities = [
        "null",
        "{}",
        "{nodeAffinity: {}}",
        "{podAffinity: {future: 1}}",
        &own_preference,
        &own_terms(format!("{{matchExpressions: [{spot}]}}")),
        &own_terms(format!("{{matchExpressions: [{zoned}], future: 1}}")),
        &own_terms(format!(
            "{{matchExpressions: [{zoned}]}}, {{}}, {{matchExpressions: [{spot}]}}"
        )),
        &own_terms("{matchFields: [{key: metadata.name, operator: NotIn, values: [a]}]}".into()),
    ]
    .map(yaml);
    let selectors = [
        "null",
        "{}",
        "{disk: ssd, a/b: c}",
        "{node-role.kubernetes.io/infra: other}",
    ]
    .map(yaml);
    let annotations = ["null", "{}", "{a~b/c: d}"].map(yaml);
    let parts = (
        select(affinities.to_vec()),
        select(selectors.to_vec()),
        select(annotations.to_vec()),
    );
    (tolerations(), parts, any::<bool>()).prop_map(
        |(mut own, (affinity, selector, annotations), nulls_stay)| {
            let mut pod = pod("default", "web", "spec: {future: {a: [1]}}");
            own.iter_mut()
                .for_each(|entry| entry["future"] = true.into());
            pod["metadata"]["annotations"] = annotations;
            for (field, value) in [
                ("tolerations", own.into()),
                ("affinity", affinity),
                ("nodeSelector", selector),
            ] {
                if nulls_stay || !value.is_null() {
                    pod["spec"][field] = value;
                }
            }
            pod
        },
    )
}

/// Without nulls and empty parents, which the API server takes for absent.
fn tidy(value: &Value) -> Value {
    let Some(map) = value.as_object() else {
        return value.clone();
    };
    let kept = map.iter().map(|(key, value)| (key.clone(), tidy(value)));
    kept.filter(|(_, value)| ![json!(null), json!({}), json!([])].contains(value))
        .collect()
}

fn without_seconds(pod: &Value) -> Vec<Value> {
    items(&pod["spec"]["tolerations"])
        .iter()
        .map(|entry| merged(entry.clone(), "tolerationSeconds: null"))
        .collect()
}

fn check(property: impl Fn(&Rule, Value)) {
    let run = |(rule, pod): (Rule, Value)| {
        property(&rule, pod);
        Ok(())
    };
    runner(CASES).run(&(rules(), pods()), run).unwrap();
}

#[test]
fn the_patch_applies_and_a_second_pass_is_empty() {
    check(|rule, pod| {
        let judge = rule.judge();
        for pod in [
            merged(pod.clone(), "spec: {tolerations: null}"),
            defaulted(pod.clone()),
            pod,
        ] {
            let (once, first) = judge.create(&pod);
            let (_, second) = judge.create(&once);
            assert_eq!(
                (&second["patch"], &second["allowed"]),
                (&Value::Null, &first["allowed"])
            );
        }
    });
}

const REQUIRED: &str = "requiredDuringSchedulingIgnoredDuringExecution";
const PREFERRED: &str = "preferredDuringSchedulingIgnoredDuringExecution";

#[test]
fn nothing_else_in_the_pod_changes() {
    check(|rule, pod| {
        let before = defaulted(pod);
        let (after, _) = rule.judge().create(&before);
        assert_only_the_rules_tolerations(rule, &before, &after);
        assert_only_the_rules_selector(rule, &before, &after);
        assert_only_the_rules_preference(rule, &before, &after);
        assert_only_the_rules_expressions(rule, &before, &after);
        let rest = |pod: &Value| {
            let checked = format!(
                "metadata: {{annotations: {{{STAMP}: null}}}}, spec: {{tolerations: null, nodeSelector: {{disk: null, \
                 {INFRA_LABEL}: null}}, affinity: {{nodeAffinity: {{{PREFERRED}: null, {REQUIRED}: null}}}}}}"
            );
            tidy(&merged(pod.clone(), &checked))
        };
        assert_eq!(rest(&after), rest(&before));
    });
}

/// The pod's own stay, in order, and only the two waits change. Any other is the rule's, once.
fn assert_only_the_rules_tolerations(rule: &Rule, before: &Value, after: &Value) {
    let [not_ready, unreachable] = rule.seconds;
    let failover = [(NOT_READY, not_ready), (UNREACHABLE, unreachable)];
    let mut unused = rule.placement_tolerations();
    for (key, seconds) in failover {
        unused.push(yaml(&wait(key, seconds)));
    }
    let timeless = |entry: &Value| merged(entry.clone(), "tolerationSeconds: null");
    let mut own = items(&before["spec"]["tolerations"]).iter().peekable();
    for entry in items(&after["spec"]["tolerations"]) {
        if let Some(old) = own.next_if(|old| timeless(old) == timeless(entry)) {
            let is_the_rules_wait = failover.iter().any(|(key, seconds)| {
                entry["key"] == *key
                    && entry["tolerationSeconds"] == *seconds
                    && first_match(before, key, "") == Some(old)
            });
            assert!(entry == old || is_the_rules_wait, "{old} became {entry}");
        } else {
            let position = unused.iter().position(|allowed| allowed == entry);
            unused.remove(position.unwrap_or_else(|| panic!("{entry} is stray in {after}")));
        }
    }
    assert_eq!(own.next(), None, "lost from {after}");
}

fn assert_only_the_rules_selector(rule: &Rule, before: &Value, after: &Value) {
    let placement = rule.placement();
    let mut wanted = placement["nodeSelector"].clone();
    if placement["pool"] == "infra" && placement["strength"].is_null() {
        wanted[INFRA_LABEL] = "".into();
    }
    for key in ["disk", INFRA_LABEL] {
        let old = &before["spec"]["nodeSelector"][key];
        let new = &after["spec"]["nodeSelector"][key];
        let is_the_rules = new.is_string() && *new == wanted[key];
        assert!(new == old || is_the_rules, "{key}: {old} became {new}");
    }
}

/// The pod's own terms stay. Any other is the rule's.
fn assert_only_the_rules_preference(rule: &Rule, before: &Value, after: &Value) {
    let terms = |pod: &Value| items(&pod["spec"]["affinity"]["nodeAffinity"][PREFERRED]).to_vec();
    let mut expected = terms(before);
    if rule.placement()["strength"] == "Preferred" && terms(after) != expected {
        let in_pool = json!({"key": INFRA_LABEL, "operator": "In", "values": [""]});
        expected.push(json!({"weight": 100, "preference": {"matchExpressions": [in_pool]}}));
    }
    if terms(after) != expected {
        for term in items(&rule.placement()["nodeAffinity"]["preferred"]) {
            expected.push(json!({"weight": term["weight"], "preference": {"matchExpressions": term["matchExpressions"]}}));
        }
    }
    assert_eq!(terms(after), expected);
}

/// No term is added beside the pod's own, and each only gains the rule's expressions.
fn assert_only_the_rules_expressions(rule: &Rule, before: &Value, after: &Value) {
    let terms = |pod: &Value| {
        items(&pod["spec"]["affinity"]["nodeAffinity"][REQUIRED]["nodeSelectorTerms"]).to_vec()
    };
    let (mut old, new) = (terms(before), terms(after));
    if old.is_empty() && !new.is_empty() {
        old.push(json!({"matchExpressions": []}));
    }
    assert_eq!(old.len(), new.len(), "{after}");
    let placement = rule.placement();
    for (old, new) in old.into_iter().zip(new) {
        let own = items(&old["matchExpressions"]);
        let added = items(&new["matchExpressions"]).strip_prefix(own).unwrap();
        assert!(
            added
                .iter()
                .all(|one| items(&placement["nodeAffinity"]["required"]).contains(one))
        );
        assert!(old != json!({}) || added.is_empty());
        assert_eq!(
            merged(old, "matchExpressions: null"),
            merged(new, "matchExpressions: null")
        );
    }
}

#[test]
fn the_wait_by_first_match_is_the_one_decided() {
    check(|rule, pod| {
        let before = defaulted(pod);
        let (after, response) = rule.judge().create(&before);
        let mut conflict = false;
        let expected = [0, 1].map(|index| {
            let (key, ours, own) = (
                [NOT_READY, UNREACHABLE][index],
                rule.seconds[index],
                waits(&before)[index],
            );
            match first_match(&before, key, "").map(|entry| merged(entry.clone(), "future: null")) {
                Some(first) if first != yaml(&wait(key, 300)) && own != ours => {
                    conflict = true;
                    let is_named = first["key"] == key && first["effect"] == "NoExecute";
                    if is_named && rule.on_conflict == "Override" {
                        ours
                    } else {
                        own
                    }
                }
                _ => ours,
            }
        });
        match response["allowed"] == true {
            true => assert!(
                waits(&after) == expected && !(conflict && rule.on_conflict == "Deny"),
                "{after}"
            ),
            false => assert_eq!((rule.on_conflict, &after), ("Deny", &before)),
        }
    });
}

#[test]
fn a_copy_gets_what_a_fresh_pod_gets() {
    let run = |(old, new, pod): (Rule, Rule, Value)| {
        let (pod, judge) = (defaulted(pod), new.judge());
        let (fresh, response) = judge.create(&pod);
        let (copy, again) = judge.create(&old.judge().create(&pod).0);
        assert_eq!(again["allowed"], response["allowed"]);
        if response["allowed"] == true {
            let summary = |pod: &Value| {
                let mut entries = brief(&pod["spec"]["tolerations"]);
                entries.sort();
                (
                    entries,
                    waits(pod),
                    tidy(&merged(pod["spec"].clone(), "tolerations: null")),
                )
            };
            assert_eq!(summary(&copy), summary(&fresh));
        }
        Ok(())
    };
    runner(CASES).run(&(rules(), rules(), pods()), run).unwrap();
}

#[test]
fn applying_the_manifest_again_gives_the_stored_pod() {
    check(|rule, pod| {
        let manifest = defaulted(pod);
        let (stored, _) = rule.judge().create(&manifest);
        assert_eq!(tidy(&update(&stored, &manifest).0), tidy(&stored));
        assert_eq!(update(&stored, &stored).1["patch"], Value::Null);
    });
}

#[test]
fn sync_makes_only_legal_changes_and_only_once() {
    let run = |(old, new, pod): (Rule, Rule, Value)| {
        let running = merged(old.judge().create(&defaulted(pod)).0, "metadata: {uid: u}");
        let judge = new.judge();
        let (synced, needs_restart) = judge.sync(&running);
        let frozen = |pod: &Value| merged(pod["spec"].clone(), "tolerations: null");
        assert_eq!(frozen(&synced), frozen(&running));
        assert!(
            without_seconds(&running)
                .iter()
                .all(|entry| without_seconds(&synced).contains(entry))
        );
        assert_eq!(judge.sync(&synced), (synced.clone(), needs_restart));
        assert_eq!(update(&running, &synced).0, synced);
        Ok(())
    };
    runner(CASES).run(&(rules(), rules(), pods()), run).unwrap();
}
