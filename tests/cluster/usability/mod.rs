//! Berth in a company's set-up: its proxy and logins, its chart rules, its pipelines and its habits.

mod connecting;
mod pipelines;
mod teams;
mod terminal;
mod values;

use crate::fixture::Cluster;
use crate::harness::Suite;
use crate::support::plane::Plane;

pub fn register(suite: &mut Suite) {
    suite
        .shared(|| Plane::start(""))
        .scenario(connecting::proxies_are_used_as_by_kubectl)
        .scenario(connecting::kubeconfigs_are_read_as_by_kubectl)
        .scenario(connecting::a_failed_login_names_its_cause)
        .scenario(values::it_is_a_dependency_and_a_policy_can_be_switched_off);
    suite
        .shared_with_reset(
            || Cluster::start(Cluster::LONG_GRACE, ""),
            Cluster::reset_to_worker_and_infra,
        )
        .scenario(terminal::the_views_fit_80_and_120_columns)
        .scenario(terminal::kubectls_habits_work)
        .scenario(terminal::few_rights_give_what_may_be_read)
        .scenario(teams::a_team_answers_its_own_questions)
        .scenario(terminal::a_drain_says_what_it_deletes_and_waits_for)
        .scenario(pipelines::the_commands_of_the_gitops_page_run);
    suite.standalone(values::each_value_reaches_every_workload);
    suite.standalone(values::the_image_is_put_together);
    suite.standalone(values::the_readme_has_every_value);
    suite.standalone(pipelines::a_validator_takes_the_schema);
}
