//! What a running webhook serves from. Watches and reloads swap whole values in, and requests read
//! them without a lock.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use arc_swap::{ArcSwap, ArcSwapOption};
use berth_admission::decide::NodeFacts;
use berth_admission::policy::PolicySet;
use berth_certificates::KeyAndChain;
use rustls::sign::CertifiedKey;

use crate::metrics::{Metrics, Reloadable};
use crate::runner::tasks::Tasks;
use crate::server::admin::Health;

#[derive(Default)]
pub struct ServingState {
    pub policies: ArcSwapOption<PolicySet>,
    pub nodes: ArcSwap<NodeFacts>,
    pub certificate: ArcSwapOption<CertifiedKey>,
    /// Set when Berth can tell that the API server would refuse its certificate.
    pub distrusted: AtomicBool,
    pub tasks: Tasks,
    pub metrics: Arc<Metrics>,
}

impl ServingState {
    pub fn unready_reason_with(&self, has_policies: bool) -> Option<&'static str> {
        if self.tasks.stopping.is_cancelled() {
            Some("shutting down")
        } else if !has_policies {
            Some("policies, pools and namespaces have not loaded yet")
        } else if self.certificate.load().is_none() || self.distrusted.load(Relaxed) {
            Some("no certificate that the API server trusts")
        } else {
            None
        }
    }

    pub fn serve_certificate(&self, pair: KeyAndChain) {
        self.metrics
            .certificate_expiry_timestamp_seconds
            .set(pair.lifetime.not_after);
        self.metrics
            .certificate_lifetime_seconds
            .set(pair.lifetime.not_after - pair.lifetime.not_before);
        self.metrics.reloaded(Reloadable::Certificate, true);
        self.certificate.store(Some(Arc::new(pair.certified)));
    }
}

impl Health for ServingState {
    fn metrics(&self) -> String {
        self.metrics
            .ready
            .set(self.unready_reason().is_none().into());
        self.metrics.encode()
    }

    fn unready_reason(&self) -> Option<&'static str> {
        self.unready_reason_with(self.policies.load().is_some())
    }
}
