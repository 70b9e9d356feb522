//! `benchctl ledger list`

use anyhow::Result;
use jiff::Timestamp;
use serde::Serialize;
use serde_json::{Value, json};

use crate::analysis::Outcome;
use crate::cli::context::Context;
use crate::ledger::{Body, Catalog, Entry, EntryId, Ledger, Measurement};
use crate::plan::Point;
use crate::report::phrase::{self, Cells};
use crate::run::Status;
use crate::text::escape::plain;
use crate::text::layout::wrap;

#[derive(clap::Args)]
#[command(after_help = "Example:\n  benchctl ledger list --model minilm --limit 5")]
pub(crate) struct Args {
    /// Only measurements of this model
    #[arg(long, value_name = "NAME")]
    model: Option<String>,
    /// Only measurements from this device
    #[arg(long, value_name = "NAME")]
    device: Option<String>,
    /// Only the newest N
    #[arg(long, value_name = "N")]
    limit: Option<std::num::NonZeroUsize>,
}

pub(crate) fn run(args: Args, context: &Context) -> Result<Status> {
    context.workspace.ensure_exists()?;
    let as_json = context.console.wants_json();
    // Each entry is kept as its text alone, since there may be years of them.
    let render = |entry: &Entry| {
        let fits = |wanted: &Option<String>, own: fn(&Measurement) -> &String| {
            wanted.is_none() || wanted.as_ref() == entry.measurement().map(own)
        };
        let wanted = fits(&args.model, |one| &one.model) && fits(&args.device, |one| &one.device);
        wanted.then(|| {
            if as_json { serde_json::to_string(&summary(entry)).unwrap_or_default() } else { lines(entry).join("\n") }
        })
    };
    let (catalog, texts) = Catalog::scan(&Ledger::new(&context.workspace), None, render)?;
    let catalog = catalog.whole()?;
    let listed = catalog.cards.iter().zip(texts).filter_map(|(card, text)| {
        let mut text = text?;
        match catalog.retraction(&card.id) {
            Some(by) if as_json => text.insert_str(text.len() - 1, &format!(",\"retracted_by\":\"{}\"", by.id)),
            Some(by) => text += &format!("\n  RETRACTED by §{}", by.id),
            None => {}
        }
        Some(text)
    });
    let mut listed: Vec<String> = listed.collect();
    listed.drain(..args.limit.map_or(0, |limit| listed.len().saturating_sub(limit.get())));
    context.console.raw(&match (as_json, catalog.cards.is_empty(), listed.is_empty()) {
        (true, ..) => format!("{{\"schema\": 1, \"entries\": [\n{}\n]}}\n", listed.join(",\n")),
        (_, true, _) => "The ledger has no entries yet. `benchctl run PLAN` adds one.\n".into(),
        (.., true) => "No entry matches. `benchctl ledger list` shows every model and device.\n".into(),
        _ => listed.join("\n") + "\n",
    })?;
    Ok(Status::Done)
}

#[derive(Serialize)]
#[serde(untagged)]
pub(crate) enum Summary<'a> {
    Measurement {
        id: &'a EntryId,
        kind: &'static str,
        recorded: Timestamp,
        model: &'a str,
        device: &'a str,
        baseline: &'a str,
        arms: Vec<&'a Outcome>,
        #[serde(skip_serializing_if = "Point::is_empty")]
        point: &'a Point,
        #[serde(skip_serializing_if = "Option::is_none")]
        title: Option<&'a str>,
    },
    Other(Value),
}

pub(crate) fn summary(entry: &Entry) -> Summary<'_> {
    let Entry { id, recorded, body } = entry;
    let Some(Measurement { model, device, baseline, arms, point, title, .. }) = entry.measurement() else {
        let mut summary = json!({ "id": id, "kind": null, "recorded": recorded });
        json!(body).as_object().into_iter().flatten().for_each(|(key, value)| summary[key] = value.clone());
        return Summary::Other(summary);
    };
    let (arms, title) = (arms.iter().map(|arm| &arm.outcome).collect(), title.as_deref());
    Summary::Measurement { id, kind: "measurement", recorded: *recorded, model, device, baseline, arms, point, title }
}

pub(crate) fn lines(entry: &Entry) -> Vec<String> {
    let head = |subject: &str| wrap(&format!("§{}  {}  ", entry.id, entry.time()), &plain(subject));
    let measurement = match &entry.body {
        Body::Measurement(measurement) => measurement,
        Body::Note(remark) => {
            return vec![head(&format!("note on §{}", remark.about)), wrap("  ", &plain(&remark.text))];
        }
        Body::Retraction(remark) => {
            return vec![head(&format!("retracts §{}", remark.about)), wrap("  ", &plain(&remark.text))];
        }
        Body::Acceptance(remark) => {
            return vec![head(&format!("accepts §{}", remark.about)), wrap("  ", &plain(&remark.text))];
        }
        Body::Imported(imported) => return vec![head(&phrase::imported(imported))],
    };
    let mut lines = vec![head(&phrase::subject(measurement))];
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
    lines.extend(phrase::follows(measurement).map(|words| wrap("  ", &words)));
    lines
}
