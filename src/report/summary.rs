//! A result in a few lines of Markdown, for a pull request. It holds no absolute time.

use super::conditions;
use super::phrase::{self, Cells};
use crate::files;
use crate::ledger::{EntryId, Measurement};
use crate::text::escape::markdown;
use crate::text::number;

/// The conditions without which a ratio means little.
const CONDITIONS: [&str; 4] = ["device", "phone", "gpu", "software"];

/// What `--summary` may replace: any Markdown file, or an earlier summary under another name.
pub const KIND: files::Kind = files::Kind {
    name: "Markdown",
    recognise: |path, opening| {
        let (text, extension) = (String::from_utf8_lossy(opening), path.extension().unwrap_or_default());
        let is_markdown = ["md", "markdown"].iter().any(|known| extension.eq_ignore_ascii_case(known));
        let is_summary =
            text.starts_with(NOT_MEASURED) || (text.starts_with("### ") && text.contains("| Arm | Verdict |"));
        is_summary || (is_markdown && !text.contains('\0') && !super::is_generated(&text))
    },
};
const NOT_MEASURED: &str = "### Not measured";

/// The arms' table as raw text, its header first, less the columns in which no arm has anything.
pub(super) fn table(measurement: &Measurement) -> Vec<Vec<String>> {
    let mut rows = vec![["Arm", "Verdict", "Time", "Best", "Size", "Memory"].map(String::from)];
    for arm in &measurement.arms {
        let Cells { time, best, size, memory } = Cells::new(measurement, &arm.outcome);
        let verdict: Vec<_> =
            [arm.outcome.verdict.to_string()].into_iter().chain(phrase::failures(&arm.outcome)).collect();
        rows.push([phrase::name(measurement, arm).to_owned(), verdict.join(", "), time, best, size, memory]);
    }
    let used = |column: &usize| *column == 0 || rows[1..].iter().any(|row| !row[*column].is_empty());
    rows.iter().map(|row| (0..row.len()).filter(used).map(|column| row[column].clone()).collect()).collect()
}

/// Of a [published](Measurement::published) measurement. `id` is `None` for a result that was not recorded.
pub fn of(measurement: &Measurement, id: Option<&EntryId>) -> String {
    let mut rows = table(measurement);
    rows.iter_mut().flatten().for_each(|cell| *cell = markdown(cell));
    rows.insert(1, vec!["---".into(); rows[0].len()]);
    let rows: Vec<_> = rows.iter().map(|cells| format!("| {} |", cells.join(" | "))).collect();

    let mut items = Vec::new();
    for arm in &measurement.arms {
        let details = phrase::details(&arm.outcome).into_iter();
        let notable: Vec<_> = details.filter(|(label, _)| matches!(*label, "FAILS" | "finding")).collect();
        if !notable.is_empty() || phrase::compared(measurement).any(|other| std::ptr::eq(other, arm)) {
            items.push(format!("- {}", markdown(&phrase::sentence(measurement, arm))));
            items.extend(notable.iter().map(|(label, text)| format!("  - *{label}:* {}", markdown(text))));
        }
    }

    let mut blocks = vec![
        format!("### {}", markdown(&phrase::subject(measurement))),
        format!("**{}**", markdown(&phrase::question(measurement))),
        rows.join("\n"),
        items.join("\n"),
    ];
    let warnings = phrase::warnings(measurement).into_iter();
    blocks.extend(warnings.map(|warning| format!("> **Warning:** {}", markdown(&phrase::finding(warning)))));
    let mut facts = Vec::new();
    if measurement.arms.len() > 1 {
        let margin = number::exact_percent(measurement.protocol.margin);
        facts.push(format!("Ratios to {}, with a margin of ±{margin}", phrase::baseline(measurement)));
    }
    let conditions = conditions::describe(measurement).into_iter();
    facts.extend(conditions.filter(|(label, _)| CONDITIONS.contains(label)).map(|(_, text)| text));
    facts.push(id.map_or("not recorded in the ledger".into(), |id| format!("§{id}")));
    blocks.push(markdown(&facts.join(" · ")));
    blocks.join("\n\n") + "\n"
}

/// What stands in a summary for something that gave no measurement, from lines of raw text.
pub fn failure(lines: &[String]) -> String {
    let items: String = lines.iter().map(|line| format!("- {}\n", markdown(line))).collect();
    format!("{NOT_MEASURED}\n\n{items}")
}
