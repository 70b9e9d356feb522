//! `benchctl ledger note` and `retract`: corrections are entries of their own.

use anyhow::{Result, bail, ensure};
use serde_json::json;

use crate::cli::{Context, Status};
use crate::ledger::{Body, Catalog, Kind, Ledger, Remark, durations};

#[derive(clap::Args)]
pub struct Args {
    /// An entry's id, or any part that no other id has, with or without §
    id: String,
    /// The note or the reason. It may not hold a duration
    #[arg(required = true, allow_negative_numbers = true)]
    text: Vec<String>,
}

pub fn note(args: Args, context: &Context) -> Result<Status> {
    add(args, false, context)
}

pub fn retract(args: Args, context: &Context) -> Result<Status> {
    add(args, true, context)
}

fn add(args: Args, retracts: bool, context: &Context) -> Result<Status> {
    let text = args.text.join(" ").trim().to_owned();
    ensure!(!text.is_empty(), "the text is empty; say what a reader should know");
    if let Some(time) = durations(&text).next() {
        bail!(
            "the text holds the duration \"{time}\". The ledger keeps ratios only, since a time on one device says \
             little about the next; write it as a ratio, such as \"0.4× the baseline\""
        );
    }
    let catalog = Catalog::open(&context.workspace)?;
    let card = catalog.find(&args.id)?;
    let about = card.id.clone();
    match (&card.kind, catalog.retraction(&about)) {
        (_, Some(by)) if retracts => bail!("§{about} was retracted already, by §{}", by.id),
        (Kind::Retraction(of), _) => {
            bail!("§{about} is a retraction, which stands for good; add a note to §{of}, or measure again")
        }
        (Kind::Note(of), _) if !retracts => bail!("§{about} is itself a note; add yours to §{of}"),
        _ => {}
    }
    let remark = Remark { about: about.clone(), text };
    let body = if retracts { Body::Retraction(remark) } else { Body::Note(remark) };
    let id = Ledger::new(&context.workspace).append(body, jiff::Timestamp::now())?.id;
    super::update_reports(context);
    let done = if retracts { "Retracted" } else { "Added a note to" };
    context.console.result(json!({ "id": id, "about": about }), || format!("{done} §{about}, as §{id}"))?;
    Ok(Status::Done)
}
