//! Writes and answers while the cluster, or the way to it, changes underneath.

mod commands;
mod limits;
mod replicas;

use crate::fixture::Cluster;
use crate::harness::Suite;
use crate::support::objects::*;
use crate::support::plane::Plane;
use crate::support::*;

const ENROLLING: &str = "enroll: {enabled: true}";

pub fn register(suite: &mut Suite) {
    let start = || Cluster::start(Cluster::LONG_GRACE, ENROLLING);
    suite
        .shared_with_reset(start, Cluster::reset)
        .scenario(replicas::one_with_an_old_pool_writes_nothing)
        .scenario(replicas::a_daemon_set_that_the_watch_missed_is_spared)
        .scenario(replicas::a_refused_write_backs_off_and_says_so)
        .scenario(replicas::a_changed_label_is_reported)
        .scenario(replicas::one_that_is_cut_off_is_found_out)
        .scenario(replicas::a_throttled_watch_is_stale)
        .scenario(replicas::a_broken_watch_resumes_without_a_list)
        .scenario(replicas::a_new_node_that_lacks_a_daemon_set_is_named)
        .scenario(replicas::the_daemon_set_watch_stops_with_its_right);
    suite
        .shared_with_reset(start, Cluster::reset)
        .scenario(commands::no_pod_is_scheduled_on_a_member_during_enrollment)
        .scenario(commands::running_daemon_pods_are_judged)
        .scenario(commands::a_pool_that_is_edited_meanwhile)
        .scenario(commands::rights_are_checked_first)
        .scenario(commands::a_budget_that_an_operator_moves)
        .scenario(commands::a_sync_that_was_cut_short);
    suite
        .shared(|| {
            Plane::start("--enable-admission-plugins=PodTolerationRestriction").with_berth("")
        })
        .scenario(limits::a_wider_toleration_leaves_the_wait_to_change)
        .scenario(limits::a_namespaces_wait_is_not_the_api_servers)
        .scenario(limits::a_pod_with_no_space_for_the_annotation)
        .scenario(limits::an_expired_page_is_listed_again);
}

const MEMBER: &str = "metadata: {labels: {group: a}}";

fn enrolling(label: &str, taints: &str) -> String {
    pool(
        "infra",
        &format!(
            "nodeSelector: {{tier: {label}}}, taints: [{taints}], enroll: {{matchLabels: {{group: a}}}}"
        ),
    )
}

fn taint(value: &str, effect: &str) -> String {
    format!("{{key: k, value: {value}, effect: {effect}}}")
}

#[track_caller]
fn await_condition(cluster: &Cluster, resource: &str, kind: &str, reason: &str) -> String {
    let look = || {
        api::condition(
            &cluster.api.get(&format!("/apis/berth.dev/v1/{resource}")),
            kind,
        )
    };
    text(&until(look, |found| found["reason"] == reason)["message"]).into()
}
