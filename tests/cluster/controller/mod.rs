//! `berth controller`, under exactly the chart's rights. The pool `old` starts with the node `old-1`.

mod capacity;
mod errors;
mod flux;
mod forecasting;
mod jobs;
mod leading;
mod load;
mod states;
mod surging;

use crate::fixture::Cluster;
use crate::harness::Suite;
use crate::old_pool::*;
use crate::support::objects::*;
use crate::support::readiness::Readiness;
use crate::support::*;

pub fn register(suite: &mut Suite) {
    suite
        .shared_with_reset(start, reset)
        .scenario(states::a_crowded_pool_is_drained)
        .scenario(states::only_its_own_cordons_are_lifted)
        .scenario(states::the_last_nodes_stay_open)
        .scenario(states::a_misspelt_selector_is_not_drained)
        .scenario(states::a_pod_that_keeps_returning_blocks)
        .scenario(states::the_example_replaces_a_pool)
        .scenario(capacity::a_pod_that_left_keeps_its_capacity)
        .scenario(capacity::a_small_pod_leaves_a_big_one_its_node)
        .scenario(capacity::no_bystander_is_preempted)
        .scenario(capacity::only_the_volumes_of_those_that_left_count)
        .scenario(jobs::a_missed_pod_is_patched)
        .scenario(forecasting::it_becomes_metrics_and_events)
        .scenario(forecasting::a_suggestion_turns_the_gate_green)
        .scenario(jobs::a_deferred_taint_is_added);
    suite
        .shared_with_reset(start, reset)
        .scenario(surging::the_command_passes_budgets_that_never_allow)
        .scenario(surging::some_never_surge)
        .scenario(surging::the_deployment_changes_midway)
        .scenario(surging::back_to_active_undoes_it)
        .scenario(surging::an_old_replica_set_at_zero_is_not_given_its_pod)
        .scenario(leading::killed_after_every_write);
    suite
        .shared_with_reset(start, reset)
        .scenario(leading::only_the_lease_holder_acts)
        .scenario(leading::a_deleted_lease_is_made_again)
        .scenario(leading::a_frozen_leader_writes_nothing_when_it_thaws)
        .scenario(load::a_stuck_drain_reads_nothing)
        .scenario(load::a_drain_lists_the_pods_of_one_node_at_a_time)
        .scenario(load::a_sync_lists_no_pods_and_waits_as_told)
        .scenario(load::an_owner_that_the_watch_has_missed_is_read)
        .scenario(load::a_watch_that_is_refused_midway_holds_the_drain)
        .scenario(load::a_drain_goes_on_over_a_flaky_connection);
    suite
        .shared_with_reset(start, errors::reset)
        .scenario(errors::a_refused_cordon_stops_no_other_pool)
        .scenario(errors::a_refused_eviction_stops_no_other_pod)
        .scenario(errors::a_forged_surge_is_only_named)
        .scenario(errors::an_odd_pod_spoils_only_its_own_node)
        .scenario(errors::a_pod_that_cannot_be_synced_stops_no_other)
        .scenario(flux::flux_waits_for_the_conditions);
    suite
        .fresh(|| plane::Plane::start(""))
        .scenario(jobs::each_job_brings_only_its_rights);
    suite.standalone(jobs::argo_cd_reads_the_conditions);
}
