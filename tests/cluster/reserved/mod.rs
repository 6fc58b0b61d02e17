//! Reserved pools. The pool `gpu` has the node `gpu-1`, and is reserved for the namespace `ml`.

mod agreement;
mod closed_ways;
mod keeping;

use crate::fixture::Cluster;
use crate::harness::Suite;
use crate::support::plane::Plane;

pub fn register(suite: &mut Suite) {
    suite
        .fresh(|| Plane::start(""))
        .scenario(agreement::rust_and_cel_agree)
        .scenario(closed_ways::no_comparison_or_control_plane_label_gets_a_pod_in)
        .scenario(agreement::a_hundred_pools_and_five_thousand_nodes);
    suite
        .shared_with_reset(|| start(""), keeping::reset)
        .variant("as_administrator")
        .scenario(keeping::no_other_namespace_gets_in)
        .scenario(keeping::from_a_preview_to_enforce)
        .scenario(keeping::the_last_good_policy_stays)
        .scenario(keeping::a_pool_that_is_rejected_keeps_its_old_rule_alone)
        .scenario(keeping::a_burst_of_nodes_is_written_once);
    suite
        .shared_with_reset(
            || start("--kubeconfig=manager.config --use-service-account-credentials"),
            keeping::reset,
        )
        .variant("with_service_accounts")
        .scenario(keeping::no_other_namespace_gets_in)
        .scenario(keeping::it_outlives_berth_and_goes_with_its_job);
}

fn start(manager_flags: &str) -> Cluster {
    let plane = Plane::start("").with_manager(Cluster::LONG_GRACE, 10.0, manager_flags);
    Cluster::on(plane, Cluster::LONG_GRACE, keeping::VALUES)
}
