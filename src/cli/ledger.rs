//! `benchctl ledger`: reads the record.

use anyhow::Result;
use serde_json::{Value, json};
use textwrap::core::display_width;

use super::console::{WIDTH, wrap};
use super::{Context, Status, result};
use crate::ledger::{Body, Entry, Ledger};
use crate::report::conditions;
use crate::report::escape::{plain, shell};
use crate::report::phrase::{self, Cells};

#[derive(clap::Args)]
#[command(after_help = "Examples:\n  benchctl ledger list\n  benchctl ledger show k3f9")]
pub struct Args {
    #[command(subcommand)]
    action: Action,
}

#[derive(clap::Subcommand)]
enum Action {
    /// List the entries, newest last
    #[command(after_help = "Example:\n  benchctl ledger list --model minilm --limit 5")]
    List(Filter),
    /// Show one entry, with the conditions of its run
    #[command(after_help = "Examples:\n  benchctl ledger show 261225-k3f9qa7m2x\n  benchctl ledger show k3f9 --json")]
    Show {
        /// An entry's id, or any part that no other id has, with or without §
        id: String,
    },
}

#[derive(clap::Args)]
struct Filter {
    /// Only entries of this model
    #[arg(long, value_name = "NAME")]
    model: Option<String>,
    /// Only entries from this device
    #[arg(long, value_name = "NAME")]
    device: Option<String>,
    /// Only the newest N
    #[arg(long, value_name = "N")]
    limit: Option<std::num::NonZeroUsize>,
}

pub fn run(args: Args, context: &Context) -> Result<Status> {
    let ledger = Ledger::new(&context.workspace);
    match args.action {
        Action::List(filter) => list(&ledger.entries()?, &filter, context)?,
        Action::Show { id } => show(&ledger.find(&id)?, context)?,
    }
    Ok(Status::Done)
}

fn list(all: &[Entry], filter: &Filter, context: &Context) -> Result<()> {
    let wanted = |entry: &&Entry| {
        let Body::Measurement(measurement) = &entry.body;
        filter.model.as_ref().is_none_or(|model| *model == measurement.model)
            && filter.device.as_ref().is_none_or(|device| *device == measurement.device)
    };
    let mut entries: Vec<_> = all.iter().filter(wanted).collect();
    entries.drain(..filter.limit.map_or(0, |limit| entries.len().saturating_sub(limit.get())));
    let document = json!({ "entries": entries.iter().copied().map(summary).collect::<Vec<_>>() });
    context.console.result(document, || match (all, &entries[..]) {
        ([], _) => "The ledger has no entries yet. `benchctl run PLAN` adds one.".into(),
        (_, []) => "No entry matches. `benchctl ledger list` shows every model and device.".into(),
        _ => entries.iter().copied().flat_map(lines).collect::<Vec<_>>().join("\n"),
    })
}

fn summary(entry: &Entry) -> Value {
    let Body::Measurement(measurement) = &entry.body;
    let arms: Vec<_> = measurement.arms.iter().map(|arm| &arm.outcome).collect();
    let mut summary = json!({
        "id": entry.id,
        "kind": "measurement",
        "recorded": entry.recorded,
        "model": measurement.model,
        "device": measurement.device,
        "baseline": measurement.baseline,
        "arms": arms,
    });
    result::add_point(&mut summary, &measurement.point);
    if let Some(title) = &measurement.title {
        summary["title"] = title.as_str().into();
    }
    summary
}

fn lines(entry: &Entry) -> Vec<String> {
    let Body::Measurement(measurement) = &entry.body;
    let mut lines = vec![wrap(&format!("§{}  {}  ", entry.id, entry.time()), &plain(&phrase::subject(measurement)))];
    for arm in phrase::compared(measurement) {
        let (name, outcome) = (phrase::name(measurement, arm), &arm.outcome);
        let mut parts = vec![match measurement.arms.len() {
            1 => format!("{name} alone"),
            _ => format!("{name} against {}: {}", phrase::baseline(measurement), outcome.verdict),
        }];
        parts.extend(Some(Cells::new(measurement, outcome).time).filter(|time| !time.is_empty()));
        parts.extend(phrase::failures(outcome));
        parts.extend(phrase::warnings(measurement).iter().map(|warning| warning.code()));
        lines.push(wrap("  ", &plain(&parts.join(", "))));
    }
    lines
}

fn show(entry: &Entry, context: &Context) -> Result<()> {
    let Body::Measurement(measurement) = &entry.body;
    let mut document = result::json(measurement, Some(&entry.id), &[]);
    document["kind"] = "measurement".into();
    document["recorded"] = json!(entry.recorded);
    context.console.result(document, || {
        let result = result::text(measurement, Some(&entry.id), &[]);
        let mut lines = vec![format!("{} on {}", result.trim_end(), entry.time())];
        lines.extend(conditions::describe(measurement).iter().map(|(label, text)| result::labelled(label, text)));
        if !measurement.command.is_empty() {
            lines.push(format!("\nTo repeat it, from the workspace's root:\n{}", command(&measurement.command)));
        }
        lines.join("\n")
    })
}

/// Folded between words only, so that it can be pasted into a shell.
fn command(words: &[String]) -> String {
    const CONTINUED: &str = " \\\n";
    let mut lines: Vec<String> = Vec::new();
    for word in words.iter().map(|word| shell(word)) {
        match lines.last_mut() {
            Some(line) if display_width(line) + display_width(&word) + CONTINUED.len() <= WIDTH => {
                line.extend([" ", &word]);
            }
            Some(_) => lines.push(format!("    {word}")),
            None => lines.push(format!("  {word}")),
        }
    }
    lines.join(CONTINUED)
}
