//! One entry as Markdown.

use super::conditions;
use super::phrase::{self, Cells};
use crate::ledger::{Body, Entry, EntryId, Imported, Measurement, durations};
use crate::text::escape::{markdown, shell};
use crate::text::printable;

/// A heading's own anchor would differ from one Markdown viewer to the next. The pages are searched
/// for these, to know which entries there have been.
pub fn anchor(id: &EntryId) -> String {
    format!("{ANCHOR}{id}\"></a>")
}

pub const ANCHOR: &str = "<a id=\"";

/// All of a section that depends on its entry alone.
#[derive(Clone)]
pub struct Section {
    /// The anchor and the heading.
    pub head: String,
    pub table: String,
    pub rest: String,
}

/// `None` for a note or a retraction, which stands in the section of the entry that it speaks of.
pub fn of(entry: &Entry, retracted: bool) -> Option<Section> {
    let strike = |text: String| if retracted && !text.is_empty() { format!("~~{text}~~") } else { text };
    let heading = |subject: &str| {
        format!("{}\n\n### {}", anchor(&entry.id), strike(format!("§{} · {}", entry.id, markdown(subject))))
    };
    match &entry.body {
        Body::Measurement(measurement) => Some(Section {
            head: heading(&phrase::subject(measurement)),
            table: format!(
                "{} · {}\n\n{}",
                strike(format!("**{}**", markdown(&phrase::question(measurement)))),
                entry.time(),
                ratios(measurement, &strike)
            ),
            rest: measured(measurement, &strike),
        }),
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

fn measured(measurement: &Measurement, strike: &dyn Fn(String) -> String) -> String {
    let mut lines = Vec::new();
    for arm in &measurement.arms {
        lines.push(format!("- {}", strike(markdown(&phrase::sentence(measurement, arm)))));
        lines.extend(
            phrase::details(&arm.outcome)
                .iter()
                .map(|(label, text)| format!("  - *{label}:* {}", strike(markdown(text)))),
        );
    }
    let mut blocks = vec![lines.join("\n")];
    blocks.extend(
        phrase::warnings(measurement)
            .into_iter()
            .map(|warning| format!("> **Warning:** {}", markdown(&phrase::finding(warning)))),
    );
    let conditions =
        conditions::describe(measurement).into_iter().map(|(label, text)| format!("- *{label}:* {}", markdown(&text)));
    blocks.extend(["**Conditions**".into(), conditions.collect::<Vec<_>>().join("\n")]);
    if !measurement.command.is_empty() {
        let line = measurement.command.iter().map(|word| shell(word)).collect::<Vec<_>>().join(" ");
        blocks.extend(["**To repeat it**, from the workspace's root:".into(), fenced("sh", &line)]);
    }
    blocks.join("\n\n")
}

fn ratios(measurement: &Measurement, strike: &dyn Fn(String) -> String) -> String {
    let rows = measurement.arms.iter().map(|arm| {
        let Cells { time, best, size, memory } = Cells::new(measurement, &arm.outcome);
        [markdown(&arm.outcome.name), arm.outcome.verdict.to_string(), time, best, size, memory].map(strike)
    });
    table(["Arm", "Verdict", "Time", "Best", "Size", "Memory"], rows)
}

fn fenced(language: &str, text: &str) -> String {
    // A fence is closed only by as many backticks as opened it.
    let longest = text.split(|character| character != '`').map(str::len).max().unwrap_or(0);
    let fence = "`".repeat(longest.max(2) + 1);
    format!("{fence}{language}\n{text}\n{fence}")
}

pub fn table<const N: usize>(header: [&str; N], rows: impl Iterator<Item = [String; N]>) -> String {
    let head = [header.map(String::from), ["---"; N].map(String::from)];
    head.into_iter().chain(rows).map(|cells| format!("| {} |", cells.join(" | "))).collect::<Vec<_>>().join("\n")
}
