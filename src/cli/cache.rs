//! `benchctl cache`

use std::path::Path;
use std::time::Duration;

use anyhow::{Result, ensure};
use serde_json::{Value, json};

use super::context::Context;
use crate::assets::Store;
use crate::assets::cache::{self, Item, Kind, MAY_BE_IN_USE};
use crate::run::Status;
use crate::text::escape::plain;
use crate::text::layout::{table, wrap};
use crate::text::number::{bytes, count};

#[derive(clap::Args)]
#[command(after_help = "Examples:\n  benchctl cache\n  benchctl cache prune --older-than 7d")]
pub(crate) struct Args {
    #[command(subcommand)]
    action: Option<Action>,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Say what is kept, and how large it is. This is the default
    #[command(after_help = "Example:\n  benchctl cache list")]
    List,
    /// Remove what has not been used for a while
    #[command(after_help = "Example:\n  benchctl cache prune --older-than 7d")]
    Prune {
        /// How long it must have gone unused
        #[arg(long, value_name = "TIME", default_value = "30d", value_parser = humantime::parse_duration)]
        older_than: Duration,
    },
    /// Remove all that benchctl can make or fetch again
    #[command(after_help = "Example:\n  benchctl cache clear")]
    Clear,
}

pub(crate) fn run(args: Args, context: &Context) -> Result<Status> {
    // The store is dropped at once, or this command would count as another user of the cache.
    let folder = Store::new(context.progress.clone())?.cache_dir().to_owned();
    ensure!(
        folder.is_dir() || !folder.exists(),
        "the cache {} is not a folder; check BENCHCTL_CACHE",
        folder.display()
    );
    let items = cache::items(&folder, |_| true);
    match args.action.unwrap_or(Action::List) {
        Action::List => list(&folder, &items, context),
        Action::Prune { older_than } => remove(&folder, items, older_than, context),
        Action::Clear => remove(&folder, items, Duration::ZERO, context),
    }?;
    Ok(Status::Done)
}

fn total(items: &[Item]) -> u64 {
    items.iter().map(|item| item.bytes).sum()
}

fn described(items: &[Item]) -> Result<Vec<Value>> {
    let one = |item: &Item| {
        let used = jiff::Timestamp::try_from(item.used)?.round(jiff::Unit::Second)?;
        Ok(json!({ "kind": item.kind, "path": item.path.to_string_lossy(), "bytes": item.bytes, "used": used }))
    };
    items.iter().map(one).collect()
}

fn about(kind: Kind) -> &'static str {
    match kind {
        Kind::Quantized => "copies of models",
        Kind::Trials => "what `tune` has scored",
        Kind::Slices => "parts of graphs, for [frames]",
        Kind::Kernels => "shaders, and an empty graph",
        Kind::Runtimes => "ONNX Runtime and LiteRT",
        Kind::Quantizer => "its Python packages",
        Kind::Scratch => "of runs that are going or were killed",
    }
}

fn list(folder: &Path, items: &[Item], context: &Context) -> Result<()> {
    let document = json!({ "path": folder.to_string_lossy(), "bytes": total(items), "items": described(items)? });
    context.console.result(document, || {
        let shown = plain(&folder.to_string_lossy());
        if items.is_empty() {
            return format!("benchctl keeps nothing in {shown}");
        }
        let row = |own: &[Item]| {
            vec![own[0].kind.to_string(), own.len().to_string(), bytes(total(own)), about(own[0].kind).to_owned()]
        };
        let header = ["kind", "items", "size", "what"].map(String::from).to_vec();
        let rows = Vec::from_iter([header].into_iter().chain(items.chunk_by(|a, b| a.kind == b.kind).map(row)));
        let advice = "`benchctl cache prune` removes what has not been used for 30 days, and `benchctl cache clear` all \
                      of this. Models from the hub, and what phones need, are not listed and are never removed.";
        format!("benchctl keeps {} in {shown}\n\n{}\n\n{}", bytes(total(items)), table(&rows).join("\n"), wrap("", advice))
    })
}

fn remove(folder: &Path, items: Vec<Item>, age: Duration, context: &Context) -> Result<()> {
    let is_shared = cache::is_shared(folder);
    let (old, rest): (Vec<_>, Vec<_>) = items.into_iter().partition(|item| item.is_older_than(age));
    let (spared, removed): (Vec<_>, Vec<_>) =
        old.into_iter().partition(|item| is_shared && !item.is_older_than(MAY_BE_IN_USE));
    removed.iter().try_for_each(Item::remove)?;
    let (freed, left) = (total(&removed), total(&rest) + total(&spared));
    let document = json!({
        "path": folder.to_string_lossy(), "bytes": left, "removed_bytes": freed,
        "removed": described(&removed)?, "in_use": described(&spared)?,
    });
    context.console.result(document, || {
        let mut text = format!(
            "Removed {} of {}, which leaves {}.",
            count(removed.len(), "item", "items"),
            bytes(freed),
            bytes(left)
        );
        if !spared.is_empty() {
            text += " Another benchctl is running, so whatever was used in the last day was kept.";
        }
        wrap("", &text)
    })
}
