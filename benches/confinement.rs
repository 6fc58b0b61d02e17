//! What the policies that confine Berth's accounts add to anyone else's update of a pod.

use std::time::Instant;

use crate::support::plane::Plane;
use crate::support::*;
use crate::{figure, quantile, sample, target};

const UPDATES: usize = 2_000;

pub fn for_another_user() {
    let plane = Plane::start("");
    plane.install_chart("sync: {schedule: '@yearly'}");
    // So that one API server has both sides. Neither namespace is in the webhook's scope.
    plane.api.patch(
        "/apis/admissionregistration.k8s.io/v1/validatingadmissionpolicies/berth-confine-pods",
        "spec: {matchConstraints: {namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: confined}}}}",
    );
    let berth = plane.api.impersonating(
        "system:serviceaccount:berth:berth-sync",
        "system:serviceaccounts",
    );
    let paths = [("free", 200), ("confined", 422)].map(|(namespace, code)| {
        plane.api.namespace(namespace, "labels: null");
        let path = api::path(&plane.api.create(&sample::pod(namespace)));
        until_eq(
            || {
                berth
                    .call(
                        "PATCH",
                        &format!("{path}?dryRun=All"),
                        &yaml("metadata: {labels: null}"),
                    )
                    .code
            },
            code,
        );
        path
    });
    let mut times = [Vec::new(), Vec::new()];
    for (round, side) in (0..UPDATES).flat_map(|round| [(round, round % 2), (round, 1 - round % 2)])
    {
        let patch = json!({"metadata": {"annotations": {"round": round.to_string()}}});
        let began = Instant::now();
        assert_eq!(plane.api.call("PATCH", &paths[side], &patch).code, 200);
        times[side].push(began.elapsed().as_secs_f64() * 1000.0);
    }
    let [free, confined] = times.map(|times| quantile(&times, 0.5));
    figure(
        "Another user's update of a pod",
        format!("{confined:.2} ms, and {free:.2} ms with no policy"),
    );
    target("The same, as a ratio", confined / free, 1.1);
}
