//! A drain keeps each workload up, or says that it doesn't, and never calls a pool drained that isn't.

mod claims;
mod defaults;
mod holding;
mod races;
mod recovery;
mod surges;

use crate::fixture::Cluster;
use crate::harness::Suite;
use crate::old_pool::*;
use crate::support::nodes::START;
use crate::support::objects::*;
use crate::support::plane::Plane;
use crate::support::readiness::Readiness;
use crate::support::*;

pub fn register(suite: &mut Suite) {
    suite
        .shared_with_reset(start, reset)
        .scenario(holding::every_owner_stays_up_under_the_command)
        .scenario(holding::every_owner_stays_up_under_a_state)
        .scenario(holding::every_owner_stays_up_under_an_enrollment)
        .scenario(holding::avoid_ends_and_says_so)
        .scenario(holding::never_leaves_what_cannot_move)
        .scenario(holding::a_sibling_counts_only_once_it_is_available)
        .scenario(recovery::a_pod_that_would_not_come_back_stays)
        .scenario(recovery::only_a_refusal_is_overridden)
        .scenario(recovery::a_command_outlasts_a_lost_api_server)
        .scenario(recovery::an_enrollment_cordons_for_an_operator)
        .scenario(recovery::unready_pods_under_a_budget_are_named);
    suite
        .shared_with_reset(start, reset)
        .scenario(surges::a_surge_waits_for_the_autoscaler)
        .scenario(surges::a_pod_that_cannot_be_given_back_stays)
        .scenario(surges::the_controller_ends_a_surge_that_no_command_holds)
        .scenario(surges::a_command_surges_on_a_cordoned_pool)
        .scenario(surges::a_deployment_that_shrinks_ends_its_surge)
        .scenario(claims::the_clocks_start_at_drained)
        .scenario(claims::a_relabelled_node_is_not_a_drained_one)
        .scenario(claims::a_job_that_tolerates_everything)
        .scenario(claims::the_webhook_withdraws_drained)
        .scenario(claims::a_deleted_pool_holds_no_node);
    suite
        .shared_with_reset(start, reset)
        .scenario(races::two_drains_at_once_take_no_workload_down)
        .scenario(races::a_drain_counts_on_no_pod_that_another_has_marked)
        .scenario(races::drains_at_once_count_on_the_same_room_only_once)
        .scenario(races::a_ready_pod_is_held_while_its_node_flaps)
        .scenario(races::a_pod_on_a_dead_node_is_not_given_back)
        .scenario(races::no_pod_is_evicted_after_a_cancel)
        .scenario(races::a_silent_watch_misleads_no_drain)
        .scenario(races::room_that_a_silent_watch_missed_is_not_counted_on);
    let enforcing = || {
        let plane = Plane::start("--enable-admission-plugins=OwnerReferencesPermissionEnforcement");
        Cluster::on(
            plane.with_controllers(Cluster::LONG_GRACE),
            Cluster::LONG_GRACE,
            "controller: {enabled: true}",
        )
    };
    suite
        .shared_with_reset(enforcing, reset)
        .scenario(defaults::pods_stay_while_their_policy_points_at_the_pool)
        .scenario(defaults::an_autoscaler_is_woken_and_each_node_lets_its_pods_go)
        .scenario(defaults::the_last_pod_of_a_webhook_that_covers_itself_stays)
        .scenario(defaults::a_pod_whose_replacement_admission_would_refuse_stays)
        .scenario(defaults::the_controller_holds_the_rest_once_a_replacement_is_missing)
        .scenario(defaults::pods_that_share_a_disk_stay)
        .scenario(defaults::a_plan_with_a_blocker_says_all)
        .scenario(defaults::few_rights_and_another_scheduler_strand_nobody)
        .scenario(defaults::a_surge_that_would_be_refused_is_known_beforehand)
        .scenario(defaults::a_right_that_is_withdrawn_is_named);
    let failing_closed = || {
        Cluster::start(
            Cluster::LONG_GRACE,
            "failurePolicy: Fail, controller: {enabled: true}",
        )
    };
    suite
        .shared_with_reset(failing_closed, reset)
        .scenario(recovery::no_pod_leaves_while_berth_is_down);
}

/// Makes a workload and waits for its pods. `fields` are merged into the workload itself.
#[track_caller]
fn launch(cluster: &Cluster, kind: &str, title: &str, count: usize, fields: &str) -> Vec<Value> {
    let (namespace, app) = title.split_once('/').unwrap();
    cluster
        .api
        .create(&merged(workload(kind, namespace, app, count, ""), fields));
    cluster.api.running(namespace, app, count)
}
