//! What is said above a suggested policy.

use std::collections::BTreeSet;

use berth_admission::policy::SOONEST_REPLACEMENT;
use berth_admission::shell;
use berth_admission::webhook_configuration::ENABLED_LABEL;
use berth_admission::wording::{counted, duration, listed};
use berth_scheduler::WorkloadName;

use super::search::Suggestion;
use super::trial::Situation;
use super::wait::{Goal, SHORTEST_WAIT};
use crate::outage::{FailureReport, FixKind};
use crate::report::{Hit, words};

/// A sentence or two, and the lines that go under them.
pub struct Comment {
    pub text: String,
    /// Each stays on one line, so that it can be pasted.
    pub commands: Vec<String>,
    pub items: Vec<String>,
}

impl Comment {
    pub fn plain(text: impl Into<String>) -> Self {
        Self {
            text: text.into(),
            commands: Vec::new(),
            items: Vec::new(),
        }
    }

    /// None if there are no `items`.
    fn listing(
        text: impl Into<String>,
        items: impl IntoIterator<Item = impl ToString>,
    ) -> Option<Self> {
        let items = Vec::from_iter(items.into_iter().map(|item| item.to_string()));
        (!items.is_empty()).then(|| Self {
            items,
            ..Self::plain(text)
        })
    }
}

impl Suggestion {
    pub fn comments(&self, situation: &Situation<'_>) -> Vec<Comment> {
        let mut comments = Vec::from_iter(Comment::listing(
            "These are down already, and no policy changes that:",
            &self.already_down,
        ));
        comments.push(self.figures(situation));
        if self.draft.replaces_early {
            comments.push(Comment::plain(format!(
                "It sets replaceAfterSeconds, so a Deployment's pod gets a replacement once its node has \
                 been silent for {SOONEST_REPLACEMENT}s, and is kept if the node returns."
            )));
        }
        comments.extend(self.about_the_wait(situation));
        let gaining = &self.need_early_replacement;
        comments.extend(Comment::listing(
            format!(
                "The job early-replacement would let {} pass with no shorter wait, so that a network \
                 fault costs no pod. Switch it on with the chart's values controller.enabled and \
                 controller.jobs.earlyReplacement, and then run this again:",
                counted(gaining.len(), "workload")
            ),
            gaining,
        ));
        comments.push(self.steps(situation));
        let shadows = self
            .shadows
            .iter()
            .map(|(policy, setting)| format!("{policy} sets {setting}"));
        comments.extend(Comment::listing(
            "These policies shadow it for some pods, so it can't change what they set:",
            shadows,
        ));
        for (setting, harmed) in &self.withheld {
            comments.extend(Comment::listing(format!("It does without {setting} where it can, because that would keep these down for longer:"), harmed));
        }
        comments.extend(Comment::listing(
            format!(
                "The job fast-eviction, with a wait as short as {SHORTEST_WAIT}s, would let {} pass. Switch it on with the chart's values controller.enabled and controller.jobs.fastEviction, and then run this again for the wait that goes with it:",
                counted(self.need_fast_eviction.len(), "more workload")
            ),
            &self.need_fast_eviction,
        ));
        comments.extend(Comment::listing(
            format!("No policy brings these back, but fencing does. When it happens, {} gives the command:", shell::inline("berth forecast --now")),
            &self.need_fencing,
        ));
        comments.extend(Comment::listing(
            "This policy can't fix these:",
            self.unfixed(situation),
        ));
        let passing = situation.rows(&self.after).filter(|row| !row.down);
        let warnings = passing.flat_map(|row| {
            row.warnings
                .iter()
                .map(|warning| format!("{}: {warning}", words::title(row)))
        });
        comments.extend(Comment::listing(
            "These count as up in a failure that may still take them down:",
            BTreeSet::from_iter(warnings),
        ));
        comments
    }

    fn figures(&self, situation: &Situation<'_>) -> Comment {
        let passing = |failures: &[FailureReport]| {
            let all: BTreeSet<&WorkloadName> =
                situation.rows(failures).map(|row| &row.workload).collect();
            (all.len() - situation.missing(failures).len(), all.len())
        };
        let ((before, all_before), (after, all)) = (passing(&self.before), passing(&self.after));
        let target = duration(situation.limits.default_seconds);
        let mut text = format!(
            "With a target of {target}, {before} of {all_before} workloads pass before this policy, and {after} of {all} after it."
        );
        if self.draft.object().is_none() {
            text += " There is nothing for a policy to set, so none is printed.";
        }
        Comment::plain(text)
    }

    fn about_the_wait(&self, situation: &Situation<'_>) -> Option<Comment> {
        let Some(wait) = self.draft.wait else {
            return self.withheld.is_empty().then(|| {
                Comment::plain(
                    "It sets no wait, because a shorter one would let no more workloads pass.",
                )
            });
        };
        let margin = self.margin;
        let choice = match self.goal {
            _ if self.is_wait_as_now => format!(
                "A wait of {wait}s is what some pods have now, and a longer one would leave them worse off."
            ),
            Goal::Every => format!(
                "A wait of {wait}s meets the target with a margin of {margin}s. Each node that joins a zone may use {}s of that.",
                (1.0 / situation.timing.node_eviction_rate.max(0.01)).ceil()
            ),
            Goal::Nodes => format!(
                "No wait meets the target for a zone, and {wait}s meets it for a node with a margin of {margin}s."
            ),
        };
        Some(Comment::plain(format!(
            "{choice} A node that is silent for {} may then lose these pods, even if it comes back. The pods of other owners, such as StatefulSets and Jobs, get their wait from the cluster's other policies. The chart's default policy gives 60s.",
            duration(situation.timing.detection().min + wait)
        )))
    }

    fn steps(&self, situation: &Situation<'_>) -> Comment {
        let mut commands = Vec::new();
        if !self.draft.to_label.is_empty() {
            let quoted = self.draft.to_label.iter().map(|name| shell::quoted(name));
            commands.push(shell::command(format_args!(
                "kubectl label namespace {} {ENABLED_LABEL}=true",
                Vec::from_iter(quoted).join(" ")
            )));
        }
        let scope = match situation.only.and_then(|name| shlex::try_quote(name).ok()) {
            Some(name) => format!("-n {name}"),
            None => "-A".into(),
        };
        commands.push(shell::command(format_args!("berth sync {scope}")));
        let mut text = String::from(match situation.rules.configuration {
            Some(_) => "Apply it, and then run the commands below.",
            None => "Install Berth, apply this, and then run the commands below.",
        });
        if !self.draft.topology_keys.is_empty() {
            text += " The last names the workloads to roll, so that their replicas spread. The figures give no credit for that.";
            commands.push(shell::command(format_args!("berth status {scope}")));
        }
        Comment {
            commands,
            ..Comment::plain(text)
        }
    }

    /// Each workload that misses the target and is in no other list, with its worst miss.
    fn unfixed(&self, situation: &Situation<'_>) -> Vec<String> {
        let mut misses = Vec::new();
        for failure in &self.after {
            let rows = situation
                .rows([failure])
                .filter(|row| !situation.limits.allow(row));
            misses.extend(rows.map(|workload| Hit { failure, workload }));
        }
        misses.retain(|hit| {
            [&self.need_fast_eviction, &self.need_fencing]
                .iter()
                .all(|list| !list.contains(&hit.workload.workload))
        });
        misses.sort_by_key(|hit| (&hit.workload.workload, hit.rank()));
        misses.dedup_by_key(|hit| &hit.workload.workload);
        misses.into_iter().map(explain).collect()
    }
}

fn explain(Hit { failure, workload }: Hit<'_>) -> String {
    let mut text = format!(
        "{}: {} if {} fails; {}.",
        words::title(workload),
        words::state(workload),
        failure.title(),
        workload.cause
    );
    // These are in the policy, or the comments say why not.
    let is_the_policys =
        |kind| matches!(kind, FixKind::SpreadByPolicy | FixKind::RelaxDuringOutage);
    let fixes = workload
        .fixes
        .iter()
        .filter(|fix| !is_the_policys(fix.kind));
    let fixes = listed(fixes.map(|fix| &fix.text));
    if !fixes.is_empty() {
        text += &format!(" Fix: {fixes}.");
    }
    text
}
