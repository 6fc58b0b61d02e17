//! What a running webhook serves from. Watches and reloads swap whole values in, and requests read
//! them without a lock.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use arc_swap::{ArcSwap, ArcSwapOption};
use berth_admission::decide::NodeFacts;
use berth_admission::policy::PolicySet;
use berth_certificates::KeyAndChain;
use rustls::sign::CertifiedKey;
use tokio_util::sync::CancellationToken;

use crate::metrics::{Metrics, Reloadable};

#[derive(Default)]
pub struct ServingState {
    pub policies: ArcSwapOption<PolicySet>,
    pub nodes: ArcSwap<NodeFacts>,
    pub certificate: ArcSwapOption<CertifiedKey>,
    /// Set when Berth can tell that the API server would refuse its certificate.
    pub distrusted: AtomicBool,
    pub stopping: AtomicBool,
    /// Cancelled when a task that should never end has ended.
    pub broken: CancellationToken,
    pub metrics: Arc<Metrics>,
}

impl ServingState {
    /// Runs `task` in the background. If it ends or panics, the replica is broken, and exits.
    pub fn keep_running(&self, task: impl Future<Output = ()> + Send + 'static) {
        let alarm = self.broken.clone().drop_guard();
        tokio::spawn(async move {
            let _alarm = alarm;
            task.await;
        });
    }

    pub fn serve_certificate(&self, pair: KeyAndChain) {
        self.metrics.certificate_expiry.set(pair.lifetime.not_after);
        self.metrics
            .certificate_lifetime
            .set(pair.lifetime.not_after - pair.lifetime.not_before);
        self.metrics.reloaded(Reloadable::Certificate, true);
        self.certificate.store(Some(Arc::new(pair.certified)));
    }

    /// Why this replica should get no traffic, if it shouldn't.
    pub fn unready_reason(&self) -> Option<&'static str> {
        if self.stopping.load(Relaxed) {
            Some("shutting down")
        } else if self.policies.load().is_none() {
            Some("policies, pools and namespaces have not loaded yet")
        } else if self.certificate.load().is_none() || self.distrusted.load(Relaxed) {
            Some("no certificate that the API server trusts")
        } else {
            None
        }
    }
}
