//! Self-managed certificates, and the user's own.

use base64::prelude::*;

use crate::harness::Suite;
use crate::support::chart::{SECRET, WEBHOOKS, bundle, ca};
use crate::support::http::Endpoint;
use crate::support::plane::Plane;
use crate::support::server::{Server, issue};
use crate::support::*;

pub fn register(suite: &mut Suite) {
    suite
        .shared_with_reset(start, reinstall)
        .scenario(replicas_share_one_certificate)
        .scenario(a_deleted_secret_is_restored)
        .scenario(a_removed_bundle_is_restored)
        .scenario(a_broken_secret_is_replaced)
        .scenario(an_old_certificate_is_renewed);

    suite.fresh(start).scenario(the_users_own_secret);
    suite.standalone(the_script_issues_a_good_certificate);
}

fn start() -> Plane {
    let plane = Plane::start("");
    plane.api.namespace("probe", "");
    plane
}

/// Leaves the chart as it is before any replica has run.
fn reinstall(plane: &Plane) {
    for path in [SECRET, WEBHOOKS] {
        if plane.api.get(path).is_object() {
            plane.api.delete(path);
        }
    }
    plane.install_chart("failurePolicy: Fail");
}

/// Started together, so that they race to make the certificate.
fn two_replicas(plane: &Plane) -> [Server; 2] {
    let replicas = std::thread::scope(|scope| {
        [true, false]
            .map(|first| scope.spawn(move || plane.replica(first, "").ready()))
            .map(|start| start.join().unwrap())
    });
    plane.await_webhook();
    replicas
}

fn without_bundles(mut configuration: Value) -> Value {
    configuration["webhooks"]
        .as_array_mut()
        .unwrap()
        .iter_mut()
        .for_each(|entry| entry["clientConfig"]["caBundle"] = Value::Null);
    configuration["webhooks"].take()
}

fn replicas_share_one_certificate(plane: &Plane) {
    let installed = without_bundles(plane.api.get(WEBHOOKS));
    let replicas = two_replicas(plane);
    assert_eq!(bundle(plane), ca(plane));
    assert_eq!(without_bundles(plane.api.get(WEBHOOKS)), installed);
    // Only the first is behind the Service.
    for replica in &replicas {
        let endpoint = plane.trusting_berth(replica.webhook.address);
        assert_eq!(endpoint.get("/").unwrap().code, 404);
    }
}

fn a_deleted_secret_is_restored(plane: &Plane) {
    let _replicas = two_replicas(plane);
    let first = ca(plane);
    plane.api.delete(SECRET);
    until_eq(|| ca(plane), first.as_str());
}

fn a_removed_bundle_is_restored(plane: &Plane) {
    let _replicas = two_replicas(plane);
    let first = ca(plane);
    plane.api.patch(
        WEBHOOKS,
        "[{op: remove, path: /webhooks/0/clientConfig/caBundle}]",
    );
    until_eq(|| bundle(plane), first.as_str());
}

fn a_broken_secret_is_replaced(plane: &Plane) {
    let _replicas = two_replicas(plane);
    let first = ca(plane);
    plane.api.patch(SECRET, "data: {tls.key: anVuaw==}");
    let second = until(|| ca(plane), |ca| !ca.is_empty() && *ca != first);
    until(
        || bundle(plane),
        |bundle| bundle.contains(&first) && bundle.contains(&second),
    );
}

/// The first stored format, with a certificate that soon reaches the last third of its life.
fn an_old_certificate_is_renewed(plane: &Plane) {
    let now = jiff::Timestamp::now();
    let old = berth_certificates::Identity::issue(
        &["berth.berth.svc".into()],
        now,
        std::time::Duration::from_secs(15),
    )
    .unwrap();
    plane.api.create(&json!({
        "apiVersion": "v1", "kind": "Secret", "type": "kubernetes.io/tls",
        "metadata": {"name": "berth-tls", "namespace": "berth", "annotations": {"berth.dev/format": "1"}},
        "stringData": {"ca.crt": old.ca, "tls.crt": old.certificate, "tls.key": old.key},
    }));
    let replica = plane.replica(true, "").ready();
    until(|| bundle(plane), |bundle| bundle.contains(&old.ca));
    let expiry =
        || replica.metric("berth_certificate_expiry_timestamp_seconds") as i64 - now.as_second();
    until(expiry, |left| *left > 86_400);
    assert_has(&replica.process.log(), &["last third of its life"]);
    plane.await_webhook();
    plane.doctor("", 0, &[("certificate", "ok", "")]);
}

fn the_users_own_secret(plane: &Plane) {
    let folder = tempfile::tempdir().unwrap();
    let long_ago = jiff::Timestamp::now() - jiff::SignedDuration::from_hours(87 * 24);
    let identity = server::issue_at(long_ago, folder.path(), &["berth.berth.svc"], 90);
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
    let version = || plane.api.get(WEBHOOKS)["metadata"]["resourceVersion"].clone();
    let (before, replica) = (version(), plane.replica(true, &files).ready());
    plane.await_webhook();
    assert_eq!((version(), plane.api.get(SECRET)), (before, Value::Null));
    assert!(!plane.berth_may("patch mutatingwebhookconfigurations/berth"));
    plane.doctor("", 1, &[("probe", "ok", ""), ("certificate", "failed", "")]);

    let elsewhere = tempfile::tempdir().unwrap();
    let other_ca = issue(elsewhere.path(), &["berth.berth.svc"], 365).ca;
    plane.api.patch(
        WEBHOOKS,
        &format!(
            "[{{op: add, path: /webhooks/0/clientConfig/caBundle, value: {}}}]",
            BASE64_STANDARD.encode(other_ca)
        ),
    );
    until(
        || plane.berth("doctor -o json"),
        |ran| reports::has_check(&ran.json(), ("probe", "failed", "")),
    )
    .expect(1, &["caBundle"]);
    until(
        || replica.metric("berth_tls_handshake_failures_total"),
        |failures| *failures > 0.0,
    );
    assert_eq!(
        Endpoint::tls(replica.webhook.address, &identity.ca)
            .get("/")
            .unwrap()
            .code,
        404
    );
}

fn the_script_issues_a_good_certificate() {
    let folder = tempfile::tempdir().unwrap();
    let own = folder.path().join("own");
    let line = format!("berth.berth.svc {}", own.display());
    process::run(
        &mut process::command(&format!("{ROOT}/certs/issue"), &line),
        "",
    )
    .ok();
    let ca = std::fs::read(own.join("ca.crt")).unwrap();
    let certificate = std::fs::read(own.join("tls.crt")).unwrap();
    berth_certificates::verify(&certificate, &ca, "berth.berth.svc", jiff::Timestamp::now())
        .unwrap();
}
