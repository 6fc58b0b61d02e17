//! Shows explanations to a person.

use super::terminal::{BAD, BOLD, DIM, GOOD, WARN, print, safe};
use crate::domain::decide::{Note, Reason};
use crate::domain::manifest::{Explanation, Manifests, Setting};
use crate::domain::model::Failure;
use crate::domain::policy::Strength;
use crate::domain::wording::{counted, listed};

pub fn render(explanations: &[Explanation], manifests: &Manifests) {
    for explanation in explanations {
        render_one(explanation);
    }
    let refused = explanations
        .iter()
        .filter(|explanation| explanation.refused.is_some())
        .count();
    let changed = explanations
        .iter()
        .filter(|explanation| explanation.changed)
        .count();
    let unchanged = explanations.len() - changed - refused;
    let others = match manifests.passed_over.values().sum() {
        0 => String::new(),
        count => {
            let kinds = listed(
                manifests
                    .passed_over
                    .iter()
                    .map(|(kind, count)| format!("{count} {kind}")),
            );
            format!(
                " Passed over {}: {}.",
                counted(count, "other object"),
                safe(kinds)
            )
        }
    };
    let workloads = counted(explanations.len(), "workload");
    print(format_args!(
        "{workloads}: {changed} changed, {unchanged} unchanged, {refused} refused.{others}"
    ));
}

fn render_one(explanation: &Explanation) {
    let Explanation {
        kind,
        namespace,
        name,
        placement,
        ..
    } = explanation;
    print(BOLD.paint(format_args!("{kind} {namespace}/{name}")));
    for (failure, wait) in [
        (Failure::NotReady, &explanation.not_ready),
        (Failure::Unreachable, &explanation.unreachable),
    ] {
        let before = wait.result.before;
        let after = wait.result.after;
        let value = if before == after {
            format!("{before}, unchanged")
        } else {
            format!("{before} → {after}")
        };
        render_setting(failure.name(), &value, before != after, wait);
    }
    let placed = &placement.result;
    let is_changed = !placed.changes.is_empty();
    let place = match (&placed.pool, placed.strength) {
        (Some(pool), Some(Strength::Required)) => format!("pool {pool}"),
        (Some(pool), Some(strength)) => format!("pool {pool} ({strength:?})"),
        _ if is_changed => "changed".into(),
        _ => "unchanged".into(),
    };
    render_setting("placement", &place, is_changed, placement);
    for change in &placed.changes {
        print(format_args!("  {:<12}   {}", "", safe(change)));
    }
    for note in &explanation.notes {
        render_note(note);
    }
    if let Some(landing) = explanation
        .next_pod
        .as_ref()
        .filter(|_| explanation.refused.is_none())
    {
        let tone = match landing.reason() {
            None => GOOD,
            Some(_) if landing.is_no() => BAD,
            Some(_) => WARN,
        };
        print(format_args!("  {:<12} {}", "next pod", tone.paint(landing)));
    }
    print("");
}

fn render_setting<T>(title: &str, value: &str, is_changed: bool, setting: &Setting<T>) {
    let value = format!("{value:<24}");
    let value = if is_changed {
        GOOD.paint(value)
    } else {
        safe(value)
    };
    let source = match (&setting.policy, &setting.component) {
        (Some(policy), Some(component)) => {
            DIM.paint(format_args!("policy {policy}, component {component}"))
        }
        (Some(policy), None) => DIM.paint(format_args!("policy {policy}, defaults")),
        (None, _) => String::new(),
    };
    print(format!("  {title:<12} {value} {source}").trim_end());
}

fn render_note(note: &Note) {
    let (tone, title) = match note.reason {
        Reason::Denied => (BAD, "refused"),
        Reason::Audit => (WARN, "audit"),
        reason if reason.warns() => (WARN, "warning"),
        _ => (DIM, "left alone"),
    };
    print(format_args!(
        "  {} {}",
        tone.paint(format_args!("{title:<12}")),
        note.message
    ));
}
