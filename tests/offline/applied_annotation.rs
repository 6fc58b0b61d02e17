//! The stamp as a stored format. The texts here are on users' pods, so they never change.

use crate::support::judge::{Judge, defaulted};
use crate::support::objects::*;
use crate::support::*;

const VERSION_1: &str = r#"{"v":1,"uid":"u","notReady":{"policy":"old","seconds":60,"was":300,"default":true},"unreachable":{"policy":"old","seconds":20,"was":"unlimited"},"placement":[{"policy":"old","pool":"infra","nodeSelector":{"a":"b","c":"d"},"was":{"c":"own"},"tolerations":[{"key":"infra","operator":"Equal","value":"reserved","effect":"NoSchedule"}]},{"policy":"older","preferred":{"e":"f"}}]}"#;

#[test]
fn every_field_of_version_1_is_read_and_taken_back() {
    assert_eq!(
        berth_admission::decide::AppliedRecord::parse(VERSION_1)
            .unwrap()
            .encode(),
        VERSION_1
    );
    let spec = format!(
        "spec: {{nodeSelector: {{a: b, c: d}}, tolerations: [{}, {}, {{key: infra, operator: Equal, value: reserved, effect: NoSchedule}}], \
         affinity: {{nodeAffinity: {{preferredDuringSchedulingIgnoredDuringExecution: \
         [{{weight: 100, preference: {{matchExpressions: [{{key: e, operator: In, values: [f]}}]}}}}]}}}}}}",
        wait(NOT_READY, 60),
        wait(UNREACHABLE, 20),
    );
    let mut stamped = pod("shop", "web", &spec);
    stamped["metadata"]["annotations"][STAMP] = VERSION_1.into();
    let (pod, _) = Judge::new(&policy(
        "new",
        "namespaces: [other], defaults: {notReadySeconds: 1}",
    ))
    .create(&stamped);
    assert_eq!(
        brief(&pod["spec"]["tolerations"]),
        ["not-ready:NoExecute/300", "unreachable:NoExecute"]
    );
    assert_eq!(
        (&pod["spec"]["nodeSelector"], applied(&pod)),
        (&json!({"c": "own"}), json!({"v": 1}))
    );
    assert!(!pod["spec"]["affinity"].to_string().contains("weight"));
}

#[test]
fn an_unreadable_annotation_counts_as_none() {
    let judge = Judge::new(&policy("new", "defaults: {notReadySeconds: 1}"));
    let crowded = json!({"v": 1, "placement": vec![json!({}); 600]}).to_string();
    for text in [
        "",
        "{",
        "null",
        r#"{"v":2,"notReady":{"policy":"a","seconds":300,"was":7}}"#,
        &crowded,
    ] {
        let mut stamped = defaulted(pod("shop", "web", ""));
        stamped["metadata"]["annotations"][STAMP] = text.into();
        let record = json!({"policy": "new", "seconds": 1, "was": 300, "default": true});
        assert_eq!(
            applied(&judge.create(&stamped).0),
            json!({"v": 1, "notReady": record})
        );
    }
}

#[test]
fn another_spelling_of_a_toleration_needs_no_restart() {
    let spelled = |operator| {
        Judge::new(&policy(
            "a",
            &format!("defaults: {{tolerations: [{{key: k, value: v, operator: '{operator}'}}]}}"),
        ))
    };
    let (running, _) = spelled("Equal").create(&pod("shop", "web", ""));
    assert_eq!(spelled("").sync(&running), (running, false));
}
