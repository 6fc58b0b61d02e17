//! The Lease that says which controller acts.

use jiff::Timestamp;
use k8s_openapi::api::coordination::v1::Lease;
use kube_lease_manager::{LeaseManagerBuilder, LeaseManagerError};
use tokio::sync::watch;
use tokio::task::JoinHandle;

use super::Cluster;

const DURATION_SECONDS: u64 = 15;
/// It is renewed when this much is left.
const GRACE_SECONDS: u64 = 10;

#[derive(Clone)]
pub struct Candidate {
    pub lease: String,
    pub identity: String,
}

impl Candidate {
    /// Says whether it leads. Once the receiver is dropped, the task gives the Lease up and ends.
    pub async fn stand(
        &self,
        cluster: &Cluster,
    ) -> Result<(watch::Receiver<bool>, JoinHandle<impl Sized + use<>>), LeaseManagerError> {
        let manager = LeaseManagerBuilder::new(cluster.client.clone(), self.lease.clone())
            .with_namespace(cluster.default_namespace())
            .with_identity(self.identity.clone())
            .with_duration(DURATION_SECONDS)
            .with_grace(GRACE_SECONDS);
        Ok(manager.build().await?.watch().await)
    }

    /// Asks the API server. One that was frozen or cut off may not have heard that it lost.
    pub async fn leads(&self, cluster: &Cluster) -> bool {
        let lease = cluster
            .within::<Lease>(cluster.default_namespace())
            .get(&self.lease)
            .await;
        lease.ok().and_then(|lease| lease.spec).is_some_and(|spec| {
            let age = spec
                .renew_time
                .map(|time| Timestamp::now().duration_since(time.0).as_secs());
            spec.holder_identity.as_ref() == Some(&self.identity)
                && age.is_some_and(|age| age < DURATION_SECONDS.cast_signed())
        })
    }
}
