//! Berth beside the API server's own admission plugins, and against them.

use proptest::prelude::*;
use proptest::strategy::ValueTree;

use crate::scenarios;
use crate::support::chart::Installed;
use crate::support::objects::*;
use crate::support::plane::Plane;
use crate::support::*;

const PLUGINS: &str = "--enable-admission-plugins=PodNodeSelector,PodTolerationRestriction";

#[test]
#[ignore = "needs a control plane"]
fn with_the_namespace_plugins_on() {
    let cluster = Plane::start(PLUGINS).with_berth("failurePolicy: Fail");
    cluster.api.namespace("mesh", "");
    cluster.api.enact(&crate::admission::policies());
    scenarios!(&cluster; every_pod_can_still_be_updated, imported_annotations_give_the_same, doctor_predicts_the_plugins);
}

/// PodTolerationRestriction prunes covered entries on each update, which the API server then refuses.
fn every_pod_can_still_be_updated(cluster: &Installed) {
    let mut runner = generate::runner(1);
    for index in 0..120 {
        let app = ["web", "override", "preferred"][index % 3];
        let mut pod = pod(
            "mesh",
            app,
            &format!("metadata: {{name: p{index}, finalizers: [example.com/hold]}}"),
        );
        pod["spec"]["tolerations"] = generate::tolerations()
            .new_tree(&mut runner)
            .unwrap()
            .current()
            .into();
        let stored = cluster.api.create(&pod);
        let reply = cluster.api.call(
            "PATCH",
            &api::path(&pod),
            &json!({"metadata": {"finalizers": null}}),
        );
        assert_eq!(
            reply.code, 200,
            "{}: {}",
            pod["spec"]["tolerations"], reply.body
        );
        assert_eq!(reply.json()["spec"], stored["spec"]);
    }
    crate::updates::applying_twice(cluster);
}

fn imported_annotations_give_the_same(cluster: &Installed) {
    let annotations = r#"annotations: {scheduler.alpha.kubernetes.io/node-selector: 'env = prod,tier=', scheduler.alpha.kubernetes.io/defaultTolerations:
        '[{"key":"env","operator":"Equal","value":"prod","effect":"NoSchedule"},{"key":"spot","operator":"Exists","effect":"NoExecute","tolerationSeconds":90}]'}"#;
    cluster
        .api
        .namespace("moving", &format!("labels: null, {annotations}"));
    let specs = [
        "",
        "nodeSelector: {disk: ssd, env: prod}",
        "nodeSelector: {env: test}",
        "tolerations: [{key: env, operator: Exists}]",
    ];
    let results = || {
        specs.map(|spec| {
            let reply = cluster
                .api
                .dry_run(&pod("moving", "web", &format!("spec: {{{spec}}}")));
            let spec = serde_json::from_str::<Value>(&reply.body).unwrap()["spec"].clone();
            (
                reply.code,
                spec["nodeSelector"].clone(),
                spec["tolerations"].clone(),
            )
        })
    };
    let by_plugins = until(results, |results| results[0].1.is_object());
    assert_eq!(
        by_plugins.each_ref().map(|result| result.0),
        [201, 201, 403, 201]
    );

    let dump = cluster.kubectl("get namespaces -o yaml", "").ok().stdout;
    cluster.api.patch(
        "/api/v1/namespaces/moving",
        "metadata: {annotations: null, labels: {berth.dev/enabled: 'true'}}",
    );
    until(results, |results| results[0].1.is_null());
    cluster
        .api
        .enact(&process::berth("import -f -", dump).ok().stdout);
    assert_eq!(
        until(results, |results| results[0].1.is_object()),
        by_plugins
    );
}

fn doctor_predicts_the_plugins(cluster: &Installed) {
    cluster.api.enact(&policy(
        "strict",
        "namespaces: [listed, longer, selected], defaults: {notReadySeconds: 60, pool: infra}",
    ));
    let cases = [
        (
            "listed",
            "tolerationsWhitelist",
            json!([{"operator": "Exists", "effect": "NoExecute"}]).to_string(),
            "lacks infra=reserved:NoSchedule",
        ),
        (
            "longer",
            "defaultTolerations",
            json!([yaml(&wait(NOT_READY, 200))]).to_string(),
            "would undo the wait",
        ),
        (
            "selected",
            "node-selector",
            format!("{INFRA_LABEL}=no"),
            "placement would be left undone",
        ),
    ];
    for (name, key, value, cause) in cases {
        cluster.api.namespace(
            name,
            &format!("annotations: {{scheduler.alpha.kubernetes.io/{key}: '{value}'}}"),
        );
        cluster
            .berth(&format!("doctor -n {name}"))
            .expect(1, &[key, cause]);
    }
    let try_in = |name| cluster.api.dry_run(&pod(name, "web", ""));
    assert_has(&try_in("listed").body, &["whitelist"]);
    // Called again, Berth can tell the annotation's wait from the author's only if the author sent none.
    assert_eq!(waits(&try_in("longer").json())[0], 60);
    assert_eq!(
        waits(
            &cluster
                .api
                .dry_run(&pod("longer", "web", "spec: {tolerations: [{key: a}]}"))
                .json()
        )[0],
        200
    );
    assert_eq!(
        try_in("selected").json()["spec"]["nodeSelector"][INFRA_LABEL],
        "no"
    );
}

#[test]
#[ignore = "needs a control plane"]
fn berth_at_40_seconds_gives_what_the_api_servers_flags_give() {
    let flags = Plane::start(
        "--default-not-ready-toleration-seconds=40 --default-unreachable-toleration-seconds=40",
    );
    let berth = Plane::start("").with_berth("failurePolicy: Fail");
    berth.api.enact(&policy(
        "forty",
        "defaults: {notReadySeconds: 40, unreachableSeconds: 40}",
    ));
    flags.api.namespace("same", "");
    berth.api.namespace("same", "");
    let (mut runner, mut same) = (generate::runner(1), 0);
    for _ in 0..300 {
        let own = generate::tolerations()
            .new_tree(&mut runner)
            .unwrap()
            .current();
        let mut pod = pod("same", "web", "");
        pod["spec"]["tolerations"] = own.clone().into();
        let [mut expected, found] = [&flags.api, &berth.api].map(|api| api.dry_run(&pod).json());
        same += usize::from(expected["spec"]["tolerations"] == found["spec"]["tolerations"]);
        // The two differences: an author's 300 in the default's own shape, and an entry that
        // suppresses the default while it matches nothing.
        for key in [NOT_READY, UNREACHABLE] {
            let first = first_match(&expected, key, "").cloned();
            let list = expected["spec"]["tolerations"].as_array_mut().unwrap();
            match first {
                None => list.push(yaml(&wait(key, 40))),
                Some(first) if first == yaml(&wait(key, 300)) => {
                    *list.iter_mut().find(|entry| **entry == first).unwrap() = yaml(&wait(key, 40))
                }
                Some(_) => {}
            }
        }
        assert_eq!(
            found["spec"]["tolerations"], expected["spec"]["tolerations"],
            "from {own:?}"
        );
    }
    assert!(
        (150..300).contains(&same),
        "{same} were the same as they stood"
    );

    // Where the client sent no tolerations, any default is known for one, and doctor reports it.
    let other = flags.with_berth("policies: {default: {defaults: {notReadySeconds: 10}}}");
    assert_eq!(
        waits(&other.api.dry_run(&pod("probe", "web", "")).json()),
        [10, 60]
    );
    other
        .berth("doctor")
        .expect(1, &["the API server's is 40 s, not 300"]);
}
