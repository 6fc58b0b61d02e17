//! The Lease that says which controller acts. Every time here is by this process's own clock, so
//! clocks that differ do no harm.

use std::sync::Arc;
use std::time::Duration;

use futures::FutureExt;
use jiff::Timestamp;
use k8s_openapi::api::coordination::v1::Lease;
use parking_lot::Mutex;
use serde_json::{Value, json};
use tokio::time::Instant;

use super::{Cluster, ClusterError, Handle};

/// The jobs that its holder runs, with commas.
pub const JOBS_ANNOTATION: &str = "berth.dev/jobs";
/// Another controller takes the Lease once it has seen no renewal for this long.
const DURATION: Duration = Duration::from_secs(15);
/// The holder writes for this long after it sent a renewal. The rest is for writes in flight.
const GOOD_FOR: Duration = Duration::from_secs(10);
const CALL_LIMIT: Duration = Duration::from_secs(3);
/// A reading older than this is made again before a write.
const READING_LIFE: Duration = Duration::from_millis(250);

#[derive(Default)]
struct LeaseState {
    good_until: Option<Instant>,
    /// The version of another's Lease that was last seen, and since when.
    anothers: Option<(Option<String>, Instant)>,
}

impl LeaseState {
    fn good_until(&self) -> Option<Instant> {
        self.good_until.filter(|until| Instant::now() < *until)
    }

    /// Takes in a reading of the Lease. `is_ours` is None if nobody holds it.
    fn observe(&mut self, is_ours: Option<bool>, version: &Option<String>) {
        if is_ours != Some(false) {
            self.anothers = None;
        } else if self
            .anothers
            .as_ref()
            .is_none_or(|(seen, _)| seen != version)
        {
            self.anothers = Some((version.clone(), Instant::now()));
        }
        if is_ours != Some(true) {
            self.good_until = None;
        }
    }

    /// One that was deleted is not free either, while its holder may not have noticed.
    fn is_free(&self) -> bool {
        self.anothers
            .as_ref()
            .is_none_or(|(_, since)| since.elapsed() >= DURATION)
    }

    fn renewed(sent: Instant) -> Self {
        Self {
            good_until: Some(sent + GOOD_FOR),
            anothers: None,
        }
    }
}

pub struct LeaderLease {
    cluster: Cluster,
    name: String,
    identity: String,
    jobs: String,
    state: Mutex<LeaseState>,
    /// When the Lease was last read for a write. Writes that come together share one reading.
    last_read: tokio::sync::Mutex<Option<Instant>>,
}

fn holder(lease: &Lease) -> Option<&str> {
    let holder = lease.spec.as_ref()?.holder_identity.as_deref();
    holder.filter(|holder| !holder.is_empty())
}

impl LeaderLease {
    /// From now on `cluster` writes only while this Lease is held.
    pub fn guard(cluster: &Cluster, name: String, identity: String, jobs: String) -> Arc<Self> {
        let lease = Arc::new(Self {
            cluster: cluster.clone(),
            name,
            identity,
            jobs,
            state: Mutex::default(),
            last_read: Default::default(),
        });
        let weak = Arc::downgrade(&lease);
        cluster.gate_writes(move || {
            let lease = weak.upgrade();
            async move {
                match lease {
                    Some(lease) => lease.allows_a_write().await,
                    None => false,
                }
            }
            .boxed()
        });
        lease
    }

    fn leases(&self) -> Handle<'_, Lease> {
        self.cluster.within(self.cluster.default_namespace())
    }

    /// None unless it is held now.
    pub fn good_until(&self) -> Option<Instant> {
        self.state.lock().good_until()
    }

    /// The clock of a machine that was suspended doesn't show it, so this also looks at the Lease.
    async fn allows_a_write(&self) -> bool {
        let mut last_read = self.last_read.lock().await;
        if self.good_until().is_some() && last_read.is_none_or(|at| at.elapsed() > READING_LIFE) {
            // If that fails, the clock decides alone.
            let _ = tokio::time::timeout(CALL_LIMIT, self.read()).await;
            *last_read = Some(Instant::now());
        }
        self.good_until().is_some()
    }

    /// Gives up its claim if another holds the Lease.
    async fn read(&self) -> Result<Option<Lease>, ClusterError> {
        let Some(lease) = self.leases().find(&self.name).await? else {
            return Ok(None);
        };
        let is_ours = holder(&lease).map(|holder| holder == self.identity);
        self.state
            .lock()
            .observe(is_ours, &lease.metadata.resource_version);
        Ok(Some(lease))
    }

    /// Renews the Lease, or takes or makes it if it is free.
    pub async fn try_to_hold(&self) -> Result<(), ClusterError> {
        match tokio::time::timeout(CALL_LIMIT, self.hold()).await {
            // Another was quicker.
            Ok(Err(error)) if error.is_conflict() => Ok(()),
            Ok(result) => result,
            Err(elapsed) => Err(self.cluster.unreachable(&elapsed)),
        }
    }

    async fn hold(&self) -> Result<(), ClusterError> {
        let lease = self.read().await?;
        if !self.state.lock().is_free() {
            return Ok(());
        }
        let (sent, now) = (Instant::now(), format!("{:.6}", Timestamp::now()));
        let mut spec = json!({"holderIdentity": self.identity, "renewTime": now, "leaseDurationSeconds": DURATION.as_secs()});
        if lease.as_ref().and_then(holder) != Some(&self.identity) {
            let transitions = lease
                .as_ref()
                .and_then(|lease| lease.spec.as_ref()?.lease_transitions);
            spec["leaseTransitions"] = transitions
                .map_or(0, |count| count.saturating_add(1))
                .into();
            spec["acquireTime"] = now.into();
        }
        match &lease {
            Some(lease) => self.write(lease, spec).await?,
            None => {
                let new = serde_json::from_value(
                    json!({"metadata": {"name": self.name, "annotations": {JOBS_ANNOTATION: self.jobs}}, "spec": spec}),
                )?;
                self.leases().create(&new).await?;
            }
        }
        *self.state.lock() = LeaseState::renewed(sent);
        Ok(())
    }

    async fn write(&self, lease: &Lease, spec: Value) -> Result<(), ClusterError> {
        let metadata = json!({"resourceVersion": lease.metadata.resource_version, "annotations": {JOBS_ANNOTATION: self.jobs}});
        let patch = json!({"metadata": metadata, "spec": spec});
        self.leases().merge(&self.name, &patch).await.map(drop)
    }

    /// Lets another controller take over at once. If that fails, it does once the Lease has run out.
    pub async fn release(&self) {
        self.state.lock().good_until = None;
        let release = async {
            if let Ok(Some(lease)) = self.read().await
                && holder(&lease) == Some(&self.identity)
            {
                let _ = self.write(&lease, json!({"holderIdentity": null})).await;
            }
        };
        let _ = tokio::time::timeout(CALL_LIMIT, release).await;
    }
}

#[cfg(test)]
mod tests {
    use tokio::time::advance;

    use super::*;

    const SECOND: Duration = Duration::from_secs(1);

    #[tokio::test(start_paused = true)]
    async fn the_holder_stops_before_a_standby_may_start() {
        let holder = LeaseState::renewed(Instant::now());
        let mut standby = LeaseState::default();
        for second in 0..20 {
            standby.observe(Some(false), &Some("1".into()));
            assert_eq!(holder.good_until().is_some(), second < 10, "{second}");
            assert_eq!(standby.is_free(), second >= 15, "{second}");
            advance(SECOND).await;
        }
    }

    #[tokio::test(start_paused = true)]
    async fn each_renewal_starts_the_standbys_wait_again() {
        let mut standby = LeaseState::default();
        for version in 0..3 {
            standby.observe(Some(false), &Some(version.to_string()));
            advance(DURATION - SECOND).await;
            assert!(!standby.is_free());
        }
        standby.observe(None, &Some("released".into()));
        assert!(standby.is_free());
    }

    #[tokio::test(start_paused = true)]
    async fn a_holder_that_reads_another_name_stops_at_once() {
        for (is_ours, holds) in [(Some(true), true), (Some(false), false), (None, false)] {
            let mut state = LeaseState::renewed(Instant::now());
            state.observe(is_ours, &None);
            assert_eq!(state.good_until().is_some(), holds);
        }
    }
}
