//! `benchctl ledger show`

use anyhow::{Context as _, Result, ensure};
use serde_json::json;
use textwrap::core::display_width;

use super::list;
use crate::cli::context::Context;
use crate::ledger::{Body, Catalog, Entry, Ledger};
use crate::report::block::Render;
use crate::report::render::Terminal;
use crate::report::{conditions, json, result, summary};
use crate::run::Status;
use crate::text::escape::shell;
use crate::text::layout::{WIDTH, labelled};
use crate::text::printable;

#[derive(clap::Args)]
#[command(after_help = "Examples:\n  benchctl ledger show 261225-k3f9qa7m2x\n  benchctl ledger show k3f9 --json")]
pub(crate) struct Args {
    /// An entry's id, or any part that no other id has, with or without §
    id: String,
    /// Print a measurement as a short summary for a pull request
    #[arg(long)]
    markdown: bool,
}

pub(crate) fn run(args: Args, context: &Context) -> Result<Status> {
    let (ledger, catalog) = (Ledger::new(&context.workspace), Catalog::open(&context.workspace)?);
    let card = catalog.find(&args.id)?;
    let entry = ledger.get(&card.id, card.recorded)?;
    let later =
        catalog.mentions(&entry.id).map(|card| ledger.get(&card.id, card.recorded)).collect::<Result<Vec<_>>>()?;
    let retraction = catalog.retraction(&entry.id).map(|card| &card.id);

    if args.markdown {
        let measurement =
            entry.measurement().with_context(|| format!("§{} is not a measurement, so it has no summary", entry.id))?;
        ensure!(retraction.is_none(), "§{} is retracted, so it should not be quoted", entry.id);
        let text = summary::of(measurement, Some(&entry.id));
        context.console.result(json!({ "id": entry.id, "markdown": text }), || text)?;
        return Ok(Status::Done);
    }
    let mut document = entry.measurement().map_or_else(
        || serde_json::json!(list::summary(&entry)),
        |measurement| json::result(measurement, Some(&entry.id), &[]),
    );
    document["kind"] = serde_json::json!(list::summary(&entry))["kind"].take();
    document["recorded"] = json!(entry.recorded);
    document["later"] = later.iter().map(|entry| serde_json::json!(list::summary(entry))).collect();
    if let Some(by) = retraction {
        document["retracted_by"] = json!(by);
    }
    context.console.result(document, || {
        let mut blocks = Vec::from_iter(retraction.map(|by| format!("RETRACTED by §{by}; the reason is below.")));
        blocks.push(text(&entry));
        blocks.extend(later.iter().map(|entry| list::lines(entry).join("\n")));
        blocks.join("\n\n")
    })?;
    Ok(Status::Done)
}

fn text(entry: &Entry) -> String {
    let measurement = match &entry.body {
        Body::Measurement(measurement) => measurement,
        Body::Note(_) | Body::Retraction(_) | Body::Acceptance(_) => return list::lines(entry).join("\n"),
        Body::Imported(imported) => {
            let text = printable(imported.text.trim_end());
            return format!("{}\n\n{text}", list::lines(entry).join("\n"));
        }
    };
    let result = Terminal.render(
        &[result::in_terminal(measurement, &[]), result::conclusion(measurement, Some(&entry.id), &[])].concat(),
    );
    let mut lines = vec![format!("{} on {}", result.trim_end(), entry.time())];
    lines.extend(conditions::describe(measurement).iter().map(|(label, text)| labelled(label, text)));
    if !measurement.command.is_empty() {
        lines.push(format!("\nTo repeat it, from the workspace's root:\n{}", command(&measurement.command)));
    }
    lines.join("\n")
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
