//! `benchctl ledger verify`

use std::path::PathBuf;

use anyhow::{Result, ensure};
use serde_json::json;

use crate::cli::context::Context;
use crate::files::read_text;
use crate::ledger::{self, Catalog, Damaged, Ledger, citations};
use crate::report::{self};
use crate::run::Status;
use crate::text::escape::plain;
use crate::text::number;

#[derive(clap::Args)]
#[command(after_help = "Examples:\n  benchctl ledger verify\n  benchctl ledger verify README.md docs/*.md")]
pub(crate) struct Args {
    /// Also check that each § citation in these files names an entry that is not retracted
    files: Vec<PathBuf>,
}

pub(crate) fn run(args: Args, context: &Context) -> Result<Status> {
    let workspace = &context.workspace;
    workspace.ensure_exists()?;
    let (mut catalog, _) = Catalog::scan(&Ledger::new(workspace), None, |_| None::<()>)?;
    report::find_deleted(workspace, &mut catalog)?;
    let mut in_git = Vec::new();
    let unchecked = ledger::ids_in_git(workspace, &mut in_git).err();
    let unchecked = unchecked.map(|why| format!("The history could not be checked for deleted entries: {why:#}"));
    catalog.expect(in_git);
    ensure!(
        workspace.root().join("ledger").is_dir() || !catalog.damage.is_empty(),
        "there is nothing to verify: {} holds no ledger/; name the workspace with --root",
        workspace.root().display()
    );
    let mut lines: Vec<String> = catalog.damage.iter().map(|damage| plain(&damage.message)).collect();
    lines.extend(unchecked.as_deref().map(plain));
    let (mut cited, mut faults) = (0, Vec::new());
    for file in &args.files {
        // A generated page names retracted entries on purpose.
        let text = Some(read_text(file)?).filter(|text| !report::is_generated(text)).unwrap_or_default();
        for citation in citations::check(&text, &catalog) {
            cited += 1;
            let Some(fault) = &citation.fault else { continue };
            lines.push(plain(&format!("{}:{}: §{} {fault}", file.display(), citation.line, citation.id)));
            faults.push(
                json!({ "file": file.to_string_lossy(), "line": citation.line, "id": citation.id, "message": fault }),
            );
        }
    }
    let (entries, ok) = (catalog.cards.len(), lines.is_empty());
    let checked = match args.files.len() {
        0 => number::count(entries, "entry", "entries"),
        _ => format!(
            "{} and {}",
            number::count(entries, "entry", "entries"),
            number::count(cited, "citation", "citations")
        ),
    };
    lines.push(if ok {
        format!("Verified {checked}.")
    } else {
        format!("Found {}.", number::count(lines.len(), "problem", "problems"))
    });
    let document = json!({
        "ok": ok, "entries": entries, "problems": catalog.damage, "citations": cited, "bad_citations": faults,
        "history_unchecked": unchecked,
    });
    context.console.result(document, || lines.join("\n"))?;
    Ok(match (ok, Damaged(catalog.damage).is_certain() && unchecked.is_none()) {
        (true, _) => Status::Done,
        (false, true) => Status::CheckFailed,
        (false, false) => Status::NotMeasured,
    })
}
