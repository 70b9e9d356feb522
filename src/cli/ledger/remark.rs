//! `benchctl ledger note`, `retract` and `accept`: corrections are entries of their own.

use anyhow::{Result, bail, ensure};
use serde_json::json;

use crate::cli::context::Context;
use crate::ledger::{Body, Catalog, Kind, Ledger, Remark, durations};
use crate::run::Status;
use crate::text::without_paths;

#[derive(clap::Args)]
pub(crate) struct Args {
    /// An entry's id, or any part that no other id has, with or without §
    id: String,
    /// The note or the reason. It may not hold a duration or an absolute path
    #[arg(required = true, allow_negative_numbers = true)]
    text: Vec<String>,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Verb {
    Note,
    Retract,
    Accept,
}

pub(crate) fn add(args: Args, verb: Verb, context: &Context) -> Result<Status> {
    let text = args.text.join(" ").trim().to_owned();
    ensure!(!text.is_empty(), "the text is empty; say what a reader should know");
    if let Some(time) = durations(&text).next() {
        bail!(
            "the text holds the duration \"{time}\". The ledger keeps ratios only, since a time on one device says \
             little about the next; write it as a ratio, such as \"0.4× the baseline\""
        );
    }
    ensure!(
        without_paths(&text) == text,
        "the text holds an absolute path, which the ledger would publish for good; give the file's name, or its path \
         from the workspace's root"
    );
    let catalog = Catalog::open(&context.workspace)?;
    let card = catalog.find(&args.id)?;
    let about = card.id.clone();
    match (&card.kind, catalog.retraction(&about)) {
        (_, Some(by)) if verb != Verb::Note => bail!("§{about} was retracted already, by §{}", by.id),
        (Kind::Measurement { .. }, _) => {}
        _ if verb == Verb::Accept => bail!("§{about} is not a measurement, so it has no level to accept"),
        (Kind::Retraction(of), _) => {
            bail!("§{about} is a retraction, which stands for good; add a note to §{of}, or measure again")
        }
        (Kind::Note(of), _) if verb == Verb::Note => bail!("§{about} is itself a note; add yours to §{of}"),
        (Kind::Acceptance(of), _) if verb == Verb::Note => bail!("§{about} is an acceptance; add your note to §{of}"),
        _ => {}
    }
    let remark = Remark { about: about.clone(), text };
    let (body, done) = match verb {
        Verb::Note => (Body::Note(remark), "Added a note to"),
        Verb::Retract => (Body::Retraction(remark), "Retracted"),
        Verb::Accept => (Body::Acceptance(remark), "Accepted the level of"),
    };
    let id = Ledger::new(&context.workspace).append(body, jiff::Timestamp::now())?.id;
    context.update_reports();
    context.console.result(json!({ "id": id, "about": about }), || format!("{done} §{about}, as §{id}"))?;
    Ok(Status::Done)
}
