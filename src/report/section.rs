//! One entry as Markdown.

use super::block::{Block, Render};
use super::render::{Markdown, fenced};
use super::{phrase, result};
use crate::ledger::{Body, Entry, EntryId, Imported, durations};
use crate::text::escape::markdown;
use crate::text::printable;

/// A heading's own anchor would differ from one Markdown viewer to the next. The pages are searched
/// for these, to know which entries there have been.
pub(crate) fn anchor(id: &EntryId) -> String {
    format!("{ANCHOR}{id}\"></a>")
}

pub(crate) const ANCHOR: &str = "<a id=\"";

/// All of a section that depends on its entry alone.
#[derive(Clone)]
pub(crate) struct Section {
    /// The anchor and the heading.
    pub head: String,
    pub table: String,
    pub rest: String,
}

/// `None` for a note or a retraction, which stands in the section of the entry that it speaks of.
pub(crate) fn of(entry: &Entry, retracted: bool) -> Option<Section> {
    let writer = Markdown { struck: retracted };
    let write = |blocks: &[Block]| writer.render(blocks).trim_end().to_owned();
    let heading = |subject: &str| {
        format!("{}\n\n{}", anchor(&entry.id), write(&[Block::Heading(format!("§{} · {subject}", entry.id))]))
    };
    match &entry.body {
        Body::Measurement(measurement) => {
            let [table, rest] = result::in_ledger(measurement, entry.time().to_string()).map(|blocks| write(&blocks));
            Some(Section { head: heading(&phrase::subject(measurement)), table, rest })
        }
        Body::Imported(imported) => {
            let label = imported.section.iter().map(|id| format!("\n\n{ANCHOR}{id}\"></a>")).collect::<String>();
            Some(Section {
                head: heading(&phrase::imported(imported)) + &label,
                table: imported_mark(entry, imported),
                rest: fenced("markdown", &printable(imported.text.trim_end())),
            })
        }
        _ => None,
    }
}

fn imported_mark(entry: &Entry, imported: &Imported) -> String {
    let times = if durations(&imported.text).next().is_some() {
        " It holds absolute times, which another device would not give."
    } else {
        ""
    };
    format!(
        "*Imported from {} on {}, as it was written. benchctl did not measure it.{times}*",
        markdown(&imported.source),
        entry.time()
    )
}
