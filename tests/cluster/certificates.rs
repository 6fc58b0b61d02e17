//! Self-managed certificates, and the user's own.

use base64::prelude::*;

use crate::support::chart::{SECRET, WEBHOOKS, bundle, ca};
use crate::support::http::Endpoint;

use crate::support::plane::Plane;
use crate::support::server::issue;
use crate::support::*;

fn without_bundles(mut configuration: Value) -> Value {
    configuration["webhooks"]
        .as_array_mut()
        .unwrap()
        .iter_mut()
        .for_each(|entry| entry["clientConfig"]["caBundle"] = Value::Null);
    configuration["webhooks"].take()
}

#[test]
#[ignore = "needs a control plane"]
fn replicas_share_renew_and_restore_one_certificate() {
    let plane = Plane::start("");
    plane.install_chart("failurePolicy: Fail");
    plane.api.namespace("probe", "");
    let installed = without_bundles(plane.api.get(WEBHOOKS));
    let replicas = std::thread::scope(|scope| {
        let plane = &plane;
        [true, false]
            .map(|first| scope.spawn(move || plane.replica(first, "").ready()))
            .map(|start| start.join().unwrap())
    });
    plane.await_webhook();
    let first = ca(&plane);
    assert_eq!(bundle(&plane), first);
    assert_eq!(without_bundles(plane.api.get(WEBHOOKS)), installed);

    plane.api.delete(SECRET);
    until_eq(|| ca(&plane), first.as_str());
    plane.api.patch(
        WEBHOOKS,
        "[{op: remove, path: /webhooks/0/clientConfig/caBundle}]",
    );
    until_eq(|| bundle(&plane), first.as_str());
    plane.api.patch(SECRET, "data: {tls.key: anVuaw==}");
    let second = until(|| ca(&plane), |ca| *ca != first);
    until(
        || bundle(&plane),
        |bundle| bundle.contains(&first) && bundle.contains(&second),
    );
    drop(replicas);

    // The first stored format, with a certificate that soon reaches the last third of its life.
    let now = jiff::Timestamp::now();
    let old = berth::domain::pki::Identity::issue(
        &["berth.berth.svc".into()],
        now,
        std::time::Duration::from_secs(15),
    )
    .unwrap();
    plane.api.delete(SECRET);
    plane.api.create(&json!({
        "apiVersion": "v1", "kind": "Secret", "type": "kubernetes.io/tls",
        "metadata": {"name": "berth-tls", "namespace": "berth", "annotations": {"berth.dev/format": "1"}},
        "stringData": {"ca.crt": old.ca, "tls.crt": old.certificate, "tls.key": old.key},
    }));
    let replica = plane.replica(true, "").ready();
    until(|| bundle(&plane), |bundle| bundle.contains(&old.ca));
    let expiry =
        || replica.metric("berth_certificate_expiry_timestamp_seconds") as i64 - now.as_second();
    until(expiry, |left| *left > 86_400);
    assert_has(&replica.process.log(), &["last third of its life"]);
    plane.await_webhook();
    plane
        .berth("doctor")
        .expect(0, &["the serving certificate is good"]);
}

#[test]
#[ignore = "needs a control plane"]
fn the_users_own_secret() {
    let (plane, folder) = (Plane::start(""), tempfile::tempdir().unwrap());
    let identity = issue(folder.path(), &["berth.berth.svc"], 3);
    plane.install_chart(&format!(
        "certificates: {{mode: Secret, secretName: own, caBundle: {}}}",
        json!(identity.ca)
    ));
    let files = format!(
        "--tls-cert {0}/tls.crt --tls-key {0}/tls.key",
        folder.path().display()
    );
    plane
        .kubectl(
            &format!(
                "create secret tls own -n berth {}",
                files.replace("--tls-", "--")
            ),
            "",
        )
        .ok();
    plane.api.namespace("probe", "");
    let version = || plane.api.get(WEBHOOKS)["metadata"]["resourceVersion"].clone();
    let (before, replica) = (version(), plane.replica(true, &files).ready());
    plane.await_webhook();
    assert_eq!((version(), plane.api.get(SECRET)), (before, Value::Null));
    plane
        .kubectl("auth can-i patch mutatingwebhookconfigurations/berth --as system:serviceaccount:berth:berth", "")
        .expect(1, &["no"]);
    plane
        .berth("doctor")
        .expect(1, &["went through Berth", "is expiring"]);

    process::run(
        &mut process::command(
            &format!("{ROOT}/certs/issue"),
            &format!("berth.berth.svc {}", plane.file("own").display()),
        ),
        "",
    )
    .ok();
    let [ca, certificate] =
        ["own/ca.crt", "own/tls.crt"].map(|name| std::fs::read(plane.file(name)).unwrap());
    berth::domain::pki::verify(&certificate, &ca, "berth.berth.svc", jiff::Timestamp::now())
        .unwrap();
    plane.api.patch(
        WEBHOOKS,
        &format!(
            "[{{op: add, path: /webhooks/0/clientConfig/caBundle, value: {}}}]",
            BASE64_STANDARD.encode(ca)
        ),
    );
    until(
        || plane.berth("doctor"),
        |ran| ran.stdout.contains("came back unchanged"),
    )
    .expect(1, &["wrong caBundle"]);
    assert!(replica.metric("berth_tls_handshake_failures_total") > 0.0);
    assert_eq!(
        Endpoint::tls(replica.webhook.address, &identity.ca)
            .get("/")
            .unwrap()
            .code,
        404
    );
}
