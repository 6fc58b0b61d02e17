//! The webhook's own code, from a review's bytes to the answer's, with no server in between.

use berth_admission::decide::{self, DecisionContext, NodeFacts};
use berth_admission::model::labels::NamedLabels;
use berth_admission::model::{Labels, Pod};
use berth_admission::policy::PolicySet;
use berth_admission::review::{self as admission, PodReview};
use berth_admission::yaml::SourceFile;

use super::objects::{NOT_READY, UNREACHABLE, patched, review, wait};
use super::{Value, items, text, yaml};

pub struct Judge(PolicySet);

impl Judge {
    #[track_caller]
    pub fn new(resources: &str) -> Self {
        let checked = berth_admission::policy::check(&[SourceFile {
            name: "test".into(),
            bytes: resources.into(),
        }]);
        Self(
            checked
                .compile()
                .unwrap_or_else(|| panic!("{:?}", checked.findings)),
        )
    }

    fn with_context<R>(
        &self,
        pod: &Value,
        running: bool,
        run: impl FnOnce(DecisionContext<'_>) -> R,
    ) -> R {
        let covering = self
            .0
            .covering(text(&pod["metadata"]["namespace"]), &Labels::default());
        run(DecisionContext {
            set: &self.0,
            covering: &covering,
            nodes: NodeFacts::NO_CLUSTER,
            namespace: NamedLabels::new(text(&pod["metadata"]["namespace"]), None),
            cluster_default: Default::default(),
            running,
        })
    }

    /// The pod as admitted, and the response.
    pub fn create(&self, pod: &Value) -> (Value, Value) {
        let body = review("CREATE", pod, &Value::Null).to_string();
        let review = PodReview::parse(body.as_bytes(), "Pod").unwrap();
        answer(
            pod,
            &self.with_context(pod, false, |context| {
                admission::judge_create(&review, context)
            }),
        )
    }

    /// The running pod as `sync` leaves it, and whether it needs a restart as well.
    pub fn sync(&self, pod: &Value) -> (Value, bool) {
        let (json, mut after) = (pod.to_string(), pod.clone());
        let view: Pod<'_> = serde_json::from_str(&json).unwrap();
        self.with_context(pod, true, |context| {
            let update = decide::update_in_place(&decide::decide(view.whole().unwrap(), context));
            update.patch.apply_to(&mut after).unwrap();
            (after, update.needs_restart)
        })
    }
}

pub fn update(old: &Value, new: &Value) -> (Value, Value) {
    let body = review("UPDATE", new, old).to_string();
    answer(
        new,
        &admission::judge_update(&PodReview::parse(body.as_bytes(), "Pod").unwrap()),
    )
}

fn answer(pod: &Value, verdict: &admission::Verdict) -> (Value, Value) {
    let response =
        serde_json::from_slice::<Value>(&verdict.encode("u")).unwrap()["response"].take();
    (patched(pod, &response), response)
}

/// With the 300 s entries that the API server adds before any webhook.
pub fn defaulted(mut pod: Value) -> Value {
    let mut list = items(&pod["spec"]["tolerations"]).to_vec();
    for key in [NOT_READY, UNREACHABLE] {
        let mentions = |entry: &Value| {
            ["", key].contains(&text(&entry["key"]))
                && ["", "NoExecute"].contains(&text(&entry["effect"]))
        };
        if !list.iter().any(mentions) {
            list.push(yaml(&wait(key, 300)));
        }
    }
    pod["spec"]["tolerations"] = list.into();
    pod
}
