//! `benchctl ledger import`

use std::path::{Path, PathBuf};

use anyhow::{Context as _, Result, bail, ensure};
use jiff::{SignedDuration, Timestamp};
use serde_json::json;

use crate::cli::context::Context;
use crate::files::{self, Claim, read_text};
use crate::ledger::{self, Body, Catalog, Imported, Kind, Ledger, durations};
use crate::report;
use crate::run::Status;
use crate::text::layout::wrap;
use crate::text::{escape, number};

#[derive(clap::Args)]
#[command(after_help = "Example:\n  benchctl ledger import docs/measurements.md")]
pub(crate) struct Args {
    /// A Markdown file whose sections are headed §3, §9b and so on
    file: PathBuf,
}

/// Everything that a ledger has had imported.
pub(crate) fn imported(ledger: &Ledger, catalog: &Catalog) -> Result<Vec<Imported>> {
    let cards = catalog.cards.iter().filter(|card| matches!(card.kind, Kind::Imported { .. }));
    let entries = cards.map(|card| ledger.get(&card.id, card.recorded)).collect::<Result<Vec<_>>>()?;
    Ok(entries
        .into_iter()
        .filter_map(|entry| if let Body::Imported(one) = entry.body { Some(one) } else { None })
        .collect())
}

/// Whether the ledger has this section already. One id must never come to mean two texts.
pub(crate) fn is_known(section: &Imported, known: &[Imported]) -> Result<bool> {
    let mut namesakes = known.iter().filter(|other| other.section == section.section).peekable();
    let has_namesake = namesakes.peek().is_some();
    let is_same = namesakes.any(|other| other.text.trim() == section.text.trim());
    match &section.section {
        Some(id) if has_namesake && !is_same => {
            bail!(
                "§{id} is in the ledger with another text, and must keep its meaning; give this one a new id, or use `ledger note`"
            )
        }
        _ => Ok(is_same),
    }
}

pub(crate) fn run(args: Args, context: &Context) -> Result<Status> {
    let (workspace, named) = (&context.workspace, args.file.display().to_string());
    let text = read_text(&args.file)?;
    ensure!(!text.trim().is_empty(), "{named} is empty");
    if report::is_generated(&text) {
        context.console.result(json!({ "added": [], "known": 0 }), || {
            format!("{} is benchctl's own report, so nothing was added.", escape::plain(&named))
        })?;
        return Ok(Status::Done);
    }
    let source = args.file.file_name().unwrap_or_default().to_string_lossy();
    let sections = ledger::sections(&text, &source).context(named.clone())?;
    let ledger = Ledger::new(workspace);
    let known = imported(&ledger, &Catalog::open(workspace)?)?;
    let mut new = Vec::new();
    for (line, section) in &sections {
        if !is_known(section, &known).with_context(|| format!("{named}:{line}"))? {
            new.push((*line, section));
        }
    }

    let (now, mut added) = (Timestamp::now(), Vec::new());
    for (order, &(first_line, section)) in (0..).zip(&new) {
        // Their times keep the sections in order.
        let entry = ledger.append(Body::Imported(section.clone()), now + SignedDuration::from_micros(order))?;
        added.push(json!({ "id": entry.id, "section": section.section }));
        for (line, time) in (first_line..)
            .zip(section.text.lines())
            .flat_map(|(line, text)| durations(text).map(move |time| (line, time)))
        {
            context
                .progress
                .warn(format!("{named}:{line}: \"{time}\" is an absolute time, which another device would not give"));
        }
    }
    let aside = set_aside(&args.file, context)?;
    context.update_reports();
    let known = sections.len() - new.len();
    context.console.result(json!({ "added": added, "known": known }), || {
        let aside =
            aside.map(|path| format!("\nThe file itself is now {}.", workspace.relative(&path))).unwrap_or_default();
        let ids: Vec<_> = sections.iter().filter_map(|(_, one)| Some(format!("§{}", one.section.as_ref()?))).collect();
        let cited = match ids.is_empty() {
            true => "No heading has an id such as §3, so the text is one entry.".to_owned(),
            false => format!("They can be cited as {}.", ids.join(", ")),
        };
        let count = number::count(new.len(), "section", "sections");
        wrap("", &format!("Imported {count}; {known} were in the ledger already. {cited}")) + &aside
    })?;
    Ok(Status::Done)
}

/// A hand-kept file where the report belongs is moved out of its way, now that all its text is in the ledger.
fn set_aside(file: &Path, context: &Context) -> Result<Option<PathBuf>> {
    let report = report::path(&context.workspace);
    if report.canonicalize().ok() != Some(file.canonicalize()?) {
        return Ok(None);
    }
    let names =
        (1..).map(|number| if number == 1 { "hand-kept.md".to_owned() } else { format!("hand-kept-{number}.md") });
    let is_free = |path: &PathBuf| path.symlink_metadata().is_err();
    let aside = names.map(|name| report.with_file_name(name)).find(is_free).unwrap_or_default();
    files::ensure_replaceable(&aside, Claim::Written(&|_| false), &[file])?;
    std::fs::rename(&report, &aside).map_err(|error| files::write_error(&aside, error))?;
    Ok(Some(aside))
}
