//! Which of the controller's jobs run, by its Lease. That is watched only once a policy needs a job.

use std::time::Duration;

use k8s_openapi::api::coordination::v1::Lease;
use tokio::time::Instant;

use super::shared::Replica;
use crate::cluster::collection::LEASES;
use crate::cluster::from_json;
use crate::cluster::lease::JOBS_ANNOTATION;
use crate::cluster::store::Store;

/// Longer than it takes another controller to get the Lease.
const PATIENCE: Duration = Duration::from_secs(30);

#[derive(Default)]
pub(super) struct RunningJobs {
    watch: Option<Store<Lease>>,
    /// The Lease's last version, and since when it has had that.
    seen: Option<(Option<String>, Instant)>,
}

impl RunningJobs {
    /// None until the Lease has been read.
    pub fn read(&mut self, replica: &Replica, lease: &str) -> Option<Vec<String>> {
        let namespace = replica.cluster.default_namespace();
        let watch = self
            .watch
            .get_or_insert_with(|| replica.watcher().one(LEASES, namespace, lease, from_json));
        let lease = watch
            .borrow()
            .as_ref()?
            .values()
            .next()
            .cloned()
            .unwrap_or_default();
        Some(self.of(&lease))
    }

    fn of(&mut self, lease: &Lease) -> Vec<String> {
        let version = &lease.metadata.resource_version;
        self.seen.take_if(|(seen, _)| seen != version);
        let (_, since) = self
            .seen
            .get_or_insert_with(|| (version.clone(), Instant::now()));
        let annotations = lease
            .metadata
            .annotations
            .as_ref()
            .filter(|_| since.elapsed() <= PATIENCE);
        let jobs = annotations.and_then(|all| all.get(JOBS_ANNOTATION));
        jobs.iter()
            .flat_map(|jobs| jobs.split(','))
            .map(String::from)
            .collect()
    }
}

#[cfg(test)]
mod tests {
    use berth_admission::fixtures::parsed;

    use super::*;

    #[tokio::test(start_paused = true)]
    async fn a_lease_that_is_not_renewed_has_no_jobs() {
        let lease = |version: u32| {
            parsed(&format!(
                "metadata: {{resourceVersion: '{version}', annotations: {{berth.dev/jobs: 'a,b'}}}}"
            ))
        };
        let mut running = RunningJobs::default();
        assert_eq!(running.of(&lease(1)), ["a", "b"]);
        tokio::time::advance(PATIENCE + Duration::from_secs(1)).await;
        assert_eq!(running.of(&lease(1)), [""; 0]);
        assert_eq!(running.of(&lease(2)), ["a", "b"]);
        assert_eq!(running.of(&Lease::default()), [""; 0]);
    }
}
