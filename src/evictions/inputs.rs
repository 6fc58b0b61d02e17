//! The rules and the model that a review goes by. It has two seconds, so neither is made for each.

use std::sync::Arc;
use std::time::Duration;

use arc_swap::ArcSwapOption;
use berth_admission::decide::Rules;
use berth_admission::model::Node;
use berth_drain::hold::SurgeModel;
use berth_drain::{DrainPod, NoSurge};
use jiff::Timestamp;
use parking_lot::Mutex;
use tokio::time::Instant;

use crate::cluster::ClusterError;
use crate::runner::context::Context;

const MODEL_LIFE: Duration = Duration::from_secs(2);
/// After so long the surge itself is the test, since an answer that comes too late lets the pod go.
const TIME_FOR_THE_MODEL: Duration = Duration::from_millis(600);
const PAUSE: Duration = Duration::from_millis(100);

pub(super) struct Inputs {
    pub context: Arc<Context>,
    /// The last that could be read. None until every watch has listed.
    pub rules: ArcSwapOption<Rules>,
    model: Mutex<Option<(Instant, SurgeModel)>>,
}

impl Inputs {
    pub fn new(context: Arc<Context>) -> Arc<Self> {
        let inputs = Arc::new(Self {
            context,
            rules: ArcSwapOption::empty(),
            model: Mutex::default(),
        });
        inputs.context.tasks.spawn(inputs.clone().keep_rules());
        inputs
    }

    async fn keep_rules(self: Arc<Self>) {
        let model = &self.context.model;
        let (mut all, mut budgets) = (model.changes(), model.cache.budgets().changes());
        all.listed().await;
        budgets.listed().await;
        let mut changes = model.rule_changes();
        loop {
            changes.mark_seen();
            if let Ok(Ok(rules)) = model.rules() {
                self.rules.store(Some(rules.into()));
            }
            tokio::time::sleep(PAUSE).await;
            changes.next().await;
        }
    }

    pub async fn check_surge(self: &Arc<Self>, pod: &DrainPod, node: &Node) -> Result<(), NoSurge> {
        let (inputs, pod, node) = (self.clone(), pod.clone(), node.clone());
        let check = tokio::task::spawn_blocking(move || {
            let mut model = inputs.model.lock();
            model.take_if(|(made, _)| made.elapsed() > MODEL_LIFE);
            if model.is_none() {
                *model = inputs.make_model().ok().map(|made| (Instant::now(), made));
            }
            model.as_mut().map(|(_, model)| model.check(&pod, &node))
        });
        match tokio::time::timeout(TIME_FOR_THE_MODEL, check).await {
            Ok(Ok(Some(result))) => result,
            _ => Ok(()),
        }
    }

    fn make_model(&self) -> Result<SurgeModel, ClusterError> {
        let model = &self.context.model;
        let (snapshot, _) = model.snapshot(Timestamp::now())?;
        Ok(SurgeModel::new(snapshot, model.cache.budgets().readable()?))
    }
}
