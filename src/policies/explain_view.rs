//! Shows explanations to a person.

use berth_admission::decide::{Note, Reason};
use berth_admission::model::{Failure, Wait};
use berth_admission::policy::Strength;
use berth_admission::shell;
use berth_admission::wording::{counted, listed};
use berth_forecast::outage::Timing;
use berth_scheduler::forecast_settings::ForecastSettings;
use berth_scheduler::manifest::{Explanation, Manifests, Setting};

use crate::cli::terminal::{BAD, BOLD, DIM, GOOD, PLAIN, Tone, WARN, paragraph, print, safe};

pub fn render(explanations: &[Explanation], manifests: &Manifests, errors: usize) {
    for explanation in explanations {
        render_one(explanation);
    }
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
    // With nothing judged, the error may be that there was no object at all.
    let unreadable = if explanations.is_empty() { 0 } else { errors };
    let unjudged = match manifests.not_judged.len() + unreadable {
        0 => String::new(),
        count => format!(
            " Not judged: {} that may make pods.",
            counted(count, "object")
        ),
    };
    let summary = format!("{}{unjudged}{others}", totals(explanations));
    paragraph(PLAIN, "", &summary);
}

fn totals(explanations: &[Explanation]) -> String {
    if explanations.is_empty() {
        return "No workload was judged.".into();
    }
    let count = |outcome: &str| {
        explanations
            .iter()
            .filter(|one| outcome_of(one) == outcome)
            .count()
    };
    let mut outcomes = Vec::new();
    if explanations.iter().any(|one| one.in_sync.is_some()) {
        outcomes.extend(["in sync", "out of sync"]);
    }
    if explanations.iter().any(|one| one.in_sync.is_none()) {
        outcomes.extend(["changed", "unchanged"]);
    }
    outcomes.push("refused");
    let counts = outcomes
        .iter()
        .map(|outcome| format!("{} {outcome}", count(outcome)));
    format!(
        "{}: {}.",
        counted(explanations.len(), "workload"),
        listed(counts)
    )
}

fn outcome_of(explanation: &Explanation) -> &'static str {
    match explanation.in_sync {
        _ if explanation.refused.is_some() => "refused",
        Some(true) => "in sync",
        Some(false) => "out of sync",
        None if explanation.changed => "changed",
        None => "unchanged",
    }
}

fn render_one(explanation: &Explanation) {
    render_title(explanation);
    render_settings(explanation, ", defaults");
    render_verdicts(explanation);
    print("");
}

pub(super) fn render_title(explanation: &Explanation) {
    let Explanation {
        kind,
        namespace,
        name,
        ..
    } = explanation;
    print(BOLD.paint(format_args!("{kind} {namespace}/{name}")));
}

/// `no_component` follows the name of a policy, where no component's is known.
pub(super) fn render_settings(explanation: &Explanation, no_component: &str) {
    let placement = &explanation.placement;
    for (failure, wait) in [
        (Failure::NotReady, &explanation.not_ready),
        (Failure::Unreachable, &explanation.unreachable),
    ] {
        let before = wait.result.before;
        let after = wait.result.after;
        let value = match wait.result.replaced {
            _ if before != after => format!("{before} → {after}"),
            Some(earlier) => format!("{after}, by Berth from {earlier}"),
            None => format!("{before}, unchanged"),
        };
        render_setting(failure.name(), &value, before != after, wait, no_component);
    }
    render_line(
        "silent node",
        PLAIN,
        &silence(explanation.unreachable.result.after),
    );
    for (title, setting, before, after, otherwise) in [
        (
            "replaced",
            &explanation.replace_after,
            "after",
            " of silence",
            "once it is evicted",
        ),
        (
            "eviction",
            &explanation.hold_eviction,
            "held for up to",
            "",
            "not held",
        ),
    ] {
        let seconds = setting.result.seconds;
        let value = seconds.map_or(otherwise.into(), |seconds| {
            format!("{before} {seconds}s{after}")
        });
        if setting.policy.is_some() {
            render_setting(title, &value, seconds.is_some(), setting, no_component);
        }
    }
    let placed = &placement.result;
    let is_changed = !placed.changes.is_empty();
    let place = match (&placed.pool, placed.strength) {
        (Some(pool), Some(Strength::Required) | None) => format!("pool {pool}"),
        (Some(pool), Some(strength)) => format!("pool {pool} ({strength:?})"),
        _ if is_changed => "changed".into(),
        _ if placed.by_berth => "set by Berth".into(),
        _ => "unchanged".into(),
    };
    render_setting("placement", &place, is_changed, placement, no_component);
    for change in &placed.changes {
        paragraph(PLAIN, &" ".repeat(17), change);
    }
    render_spread(explanation, no_component);
}

fn render_verdicts(explanation: &Explanation) {
    for note in explanation
        .notes
        .iter()
        .chain(&explanation.spread.result.notes)
    {
        render_note(note);
    }
    match explanation.in_sync {
        Some(true) => render_line("running", GOOD, "in sync"),
        Some(false) => {
            let status = shell::inline("berth status");
            render_line("running", BAD, &format!("out of sync; see {status}"));
        }
        None => {}
    }
    if let Some(scheduling) = explanation
        .next_pod
        .as_ref()
        .filter(|_| explanation.refused.is_none())
    {
        let tone = match scheduling.reason() {
            None => GOOD,
            Some(_) if scheduling.is_no() => BAD,
            Some(_) => WARN,
        };
        render_line("next pod", tone, &scheduling.to_string());
    }
}

fn render_spread(explanation: &Explanation, no_component: &str) {
    let setting = &explanation.spread;
    let (added, relaxed) = (
        &setting.result.topology_keys,
        &setting.result.relaxed_during_outage,
    );
    let (value, detail) = if !added.is_empty() {
        ("preferred", format!("over {}", added.join(", ")))
    } else if !relaxed.is_empty() {
        (
            "relaxed in an outage",
            format!("its own, over {}", relaxed.join(", ")),
        )
    } else if setting.policy.is_some() {
        return render_setting("spread", "unchanged", false, setting, no_component);
    } else {
        return;
    };
    render_setting("spread", value, true, setting, no_component);
    paragraph(PLAIN, &" ".repeat(17), &detail);
}

/// How long the pod's node may be silent before the pod is evicted.
fn silence(wait: Wait) -> String {
    let Wait::Seconds(wait) = wait else {
        return "never evicted".into();
    };
    // The version is not known here, so this spans Kubernetes' old and new defaults.
    let [old, new] =
        [Some(30), None].map(|minor| Timing::new(&ForecastSettings::default(), minor).detection());
    let (least, most) = (wait.saturating_add(old.min), wait.saturating_add(new.max));
    format!("evicted after about {least}s to {most}s, with default detection")
}

fn render_setting<T>(
    title: &str,
    value: &str,
    is_changed: bool,
    setting: &Setting<T>,
    no_component: &str,
) {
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
        (Some(policy), None) => DIM.paint(format_args!("policy {policy}{no_component}")),
        (None, _) => String::new(),
    };
    print(format!("  {title:<12} {value} {source}").trim_end());
}

fn render_note(note: &Note) {
    let (tone, title) = match note.reason {
        Reason::Denied => (BAD, "refused"),
        Reason::Audit => (WARN, "audit"),
        Reason::SpreadRelaxed => (DIM, "relaxed"),
        reason if reason.warns() => (WARN, "warning"),
        _ => (DIM, "left alone"),
    };
    render_line(title, tone, &note.message);
}

pub(super) fn render_line(title: &str, tone: Tone, text: &str) {
    paragraph(tone, &format!("  {title:<12} "), text);
}
