//! `benchctl ledger merge`

use std::collections::HashSet;
use std::path::PathBuf;

use anyhow::{Context as _, Result, ensure};
use serde_json::json;

use super::import::{imported, is_known};
use crate::cli::context::Context;
use crate::ledger::{Catalog, Ledger};
use crate::run::Status;
use crate::text::number;
use crate::workspace::Workspace;

#[derive(clap::Args)]
#[command(after_help = "Example:\n  benchctl ledger merge ../other-checkout")]
pub(crate) struct Args {
    /// The folder that holds the other ledger/
    workspace: PathBuf,
}

pub(crate) fn run(args: Args, context: &Context) -> Result<Status> {
    ensure!(
        args.workspace.join("ledger").is_dir(),
        "{} holds no ledger/, so it is not a workspace",
        args.workspace.display()
    );
    let (ours, theirs) = (Ledger::new(&context.workspace), Ledger::new(&Workspace::find(Some(&args.workspace))?));
    let (other, _) = Catalog::scan(&theirs, None, |_| None::<()>)?;
    let other = other.whole().context("nothing was merged")?;
    // Ours may lack entries, and this may be how they come back.
    let (own, _) = Catalog::scan(&ours, None, |_| None::<()>)?;
    let known = imported(&ours, &own)?;
    imported(&theirs, &other)?
        .iter()
        .try_for_each(|section| is_known(section, &known).map(drop))
        .context("nothing was merged")?;

    let present: HashSet<_> = own.cards.iter().map(|card| &card.id).collect();
    let mut added = Vec::new();
    for card in other.cards.iter().filter(|card| !present.contains(&card.id)) {
        context.progress.check()?;
        ours.adopt(&theirs, &card.id, card.recorded)?;
        added.push(&card.id);
    }
    context.update_reports();
    let known = other.cards.len() - added.len();
    let text = || format!("Brought in {}; {known} were here already.", number::count(added.len(), "entry", "entries"));
    context.console.result(json!({ "added": added, "known": known }), text)?;
    Ok(Status::Done)
}
