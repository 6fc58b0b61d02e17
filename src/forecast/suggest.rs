//! `--suggest`

use anyhow::{Context, ensure};
use berth_forecast::suggest::{Comment, Situation, suggest};
use berth_forecast::{fence, gate};

use super::args::Args;
use super::input;
use super::read::ForecastInput;
use crate::cli::exit::Finished;
use crate::cli::format::Format;
use crate::cli::progress::Progress;
use crate::cli::terminal::{print, safe, wrap};

const COLUMNS: usize = 100;

pub fn run(args: &Args, mut input: ForecastInput) -> Finished {
    let scenarios = input::scenarios(args, &input)?;
    let timing = input::settle_timing(args, &mut input);
    let limits = input::limits(args, &input).context("--suggest needs --max-outage")?;
    ensure!(
        input.errors.is_empty(),
        "can't suggest a policy, because the forecast is incomplete: {}",
        input.errors.join("; ")
    );
    ensure!(
        input.has_all_policies,
        "can't suggest a policy without those that the cluster has; get the right to list berthpolicies, add `berthpolicies,berthpools` to the kinds of the dump, or pass --policy"
    );
    let counter = Progress::counter("Trying policies: {pos} failures");
    let situation = Situation {
        snapshot: &input.snapshot,
        rules: &input.rules,
        waits: &input.waits,
        pods: &input.pods,
        timing,
        scenarios: &scenarios,
        limits: &limits,
        only: args.namespace.as_deref(),
        on_failure: &|| counter.inc(1),
    };
    let suggestion = suggest(&situation);
    counter.finish_and_clear();

    let mut warnings =
        fence::node_warnings(input.snapshot.node_infos().map(|(_, info)| &info.node));
    warnings.extend(input.warnings());
    warnings.extend(gate::unread_annotations(&input.snapshot));
    let mut comments = Vec::from_iter(
        warnings
            .iter()
            .map(|warning| Comment::plain(format!("Warning: {warning}."))),
    );
    comments.extend(suggestion.comments(&situation));
    if !input.assumptions.is_empty() {
        comments.push(Comment {
            items: input.assumptions.clone(),
            ..Comment::plain("About the input:")
        });
    }
    for (index, comment) in comments.iter().enumerate() {
        if index > 0 {
            print("#");
        }
        render(comment);
    }
    if let Some(object) = suggestion.draft.object() {
        Format::Yaml.print(&object)?;
    }
    Ok(true)
}

/// No text can leave its comment, since line breaks in it are escaped.
fn render(comment: &Comment) {
    let wrapped = |text, first, rest| print(wrap(text, first, rest, COLUMNS).join("\n"));
    wrapped(&comment.text, "# ", "# ");
    for command in &comment.commands {
        print(format_args!("#   {}", safe(command)));
    }
    for item in &comment.items {
        wrapped(item, "#   - ", "#     ");
    }
}
