//! Whether Berth may write nodes, and while it may, the DaemonSets that its taints must spare.

use std::time::Duration;

use berth_admission::model::daemon_set::DaemonSet;
use tokio::time::Instant;

use super::jobs::Context;
use crate::cluster::changes::Changes;
use crate::cluster::collection::DAEMON_SETS;
use crate::cluster::rights::Right;
use crate::cluster::store::{Objects, Store};
use crate::runner::job::{Job, JobOutcome};

const RETRY: Duration = Duration::from_secs(3);
/// Rights change with no event that Berth could watch.
const RECHECK: Duration = Duration::from_secs(10);

#[derive(Clone, Default)]
pub enum EnrollmentRights {
    /// No pool enrolls, or Berth has yet to find out.
    #[default]
    Unknown,
    NotPermitted,
    Permitted(Objects<DaemonSet>),
}

impl EnrollmentRights {
    pub fn permitted(&self) -> Option<bool> {
        match self {
            Self::Unknown => None,
            Self::NotPermitted => Some(false),
            Self::Permitted(_) => Some(true),
        }
    }

    pub fn daemon_sets(&self) -> Objects<DaemonSet> {
        match self {
            Self::Permitted(objects) => objects.clone(),
            _ => Objects::default(),
        }
    }
}

#[derive(Default)]
pub(super) struct RightsJob {
    checked_at: Option<Instant>,
    /// They are watched only while Berth may write nodes, since the chart grants the two together.
    daemon_sets: Option<Store<DaemonSet>>,
}

impl Job<Context> for RightsJob {
    const PAUSE: Duration = Duration::from_millis(20);

    fn triggers(&self, context: &Context) -> Changes {
        let changes = Changes::default().or(context.snapshot.subscribe());
        self.daemon_sets.iter().cloned().fold(changes, Changes::or)
    }

    async fn run(&mut self, context: &Context) -> anyhow::Result<JobOutcome> {
        let Context {
            replica,
            snapshot,
            rights,
            ..
        } = context;
        let snapshot = snapshot.borrow().clone();
        if !snapshot
            .is_some_and(|snapshot| snapshot.set.pools().any(|pool| pool.spec.enroll.is_some()))
        {
            *self = Self::default();
            rights.send_replace(EnrollmentRights::Unknown);
            return Ok(JobOutcome::default());
        }
        let Some(checked_at) = self.checked_at.filter(|at| at.elapsed() < RECHECK) else {
            match replica.cluster.may(Right::to("patch", "nodes")).await {
                Ok(true) if self.daemon_sets.is_some() => {}
                Ok(true) => {
                    self.daemon_sets = Some(replica.watcher().all(DAEMON_SETS, DaemonSet::parse))
                }
                Ok(false) => self.daemon_sets = None,
                Err(_) => return Ok(JobOutcome::again_in(Some(RETRY))),
            }
            self.checked_at = Some(Instant::now());
            // The next run has the new watch among its triggers.
            return Ok(JobOutcome::again_in(Some(Duration::ZERO)));
        };
        rights.send_replace(match &self.daemon_sets {
            Some(store) => store
                .borrow()
                .clone()
                .map_or(EnrollmentRights::Unknown, EnrollmentRights::Permitted),
            None => EnrollmentRights::NotPermitted,
        });
        Ok(JobOutcome::again_in(Some(
            RECHECK.saturating_sub(checked_at.elapsed()),
        )))
    }
}
