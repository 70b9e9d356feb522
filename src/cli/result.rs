//! A measurement as the terminal and `--json` show it.

use std::time::Duration;

use serde_json::{Map, Value, json};
use textwrap::core::display_width;

use super::console::{WIDTH, wrap};
use crate::analysis::{Clock, Outcome};
use crate::ledger::{EntryId, Measurement};
use crate::plan::Point;
use crate::report::phrase::{self, Cells};
use crate::text::escape::plain;
use crate::text::number;

/// Between the columns of a table.
const GAP: &str = "  ";

/// `clocks` is parallel to the arms, or empty. `id` is `None` for a result that was not recorded.
pub fn text(measurement: &Measurement, id: Option<&EntryId>, clocks: &[Option<Clock>]) -> String {
    let mut heading: Vec<_> = phrase::title(measurement).map(String::from).into_iter().collect();
    heading.push(match measurement.arms.len() {
        1 => phrase::subject(measurement),
        _ => format!("{}, as ratios to {}", phrase::subject(measurement), phrase::baseline(measurement)),
    });
    let heading: Vec<_> = heading.iter().map(|line| wrap("", &plain(line))).collect();
    let mut blocks = vec![heading.join("\n"), table(measurement, clocks)];
    for arm in &measurement.arms {
        let mut lines = vec![wrap("", &plain(&phrase::sentence(measurement, arm)))];
        lines.extend(phrase::details(&arm.outcome).iter().map(|(label, text)| labelled(label, text)));
        blocks.push(lines.join("\n"));
    }
    let warnings = phrase::warnings(measurement).into_iter();
    blocks.extend(warnings.map(|warning| wrap("Warning: ", &plain(&phrase::finding(warning)))));
    blocks.extend(phrase::follows(measurement).map(|words| wrap("", &words)));
    blocks.push(id.map_or("Not recorded in the ledger.".into(), |id| format!("Recorded as §{id}")));
    blocks.join("\n\n") + "\n"
}

/// One element of `results`.
pub fn json(measurement: &Measurement, id: Option<&EntryId>, clocks: &[Option<Clock>]) -> Value {
    let mut facts = json!(measurement);
    for (index, arm) in measurement.arms.iter().enumerate() {
        let shown = &mut facts["arms"][index];
        if let Some(Some(clock)) = clocks.get(index) {
            shown["clock"] = json!({ "median_ms": milliseconds(clock.median), "min_ms": milliseconds(clock.min) });
        }
        add_messages(shown, &arm.outcome);
    }
    let mut result: Map<_, _> = id.map(|id| ("id".to_owned(), json!(id))).into_iter().collect();
    if let Value::Object(facts) = facts {
        result.extend(facts);
    }
    result.into()
}

/// One element of `arms`, for a comparison that gave no measurement.
pub fn arm_json(outcome: &Outcome) -> Value {
    let mut shown = json!(outcome);
    add_messages(&mut shown, outcome);
    shown
}

/// Says which comparison of a sweep `shown` is about, if it is about one.
pub fn add_point(shown: &mut Value, point: &Point) {
    if !point.is_empty() {
        shown["point"] = json!(point);
    }
}

fn add_messages(shown: &mut Value, outcome: &Outcome) {
    for (index, finding) in outcome.findings.iter().enumerate() {
        shown["findings"][index]["message"] = finding.message().into();
    }
}

/// An indented paragraph beside its label.
pub fn labelled(label: &str, text: &str) -> String {
    wrap(&format!("  {label:<8}{GAP}"), &plain(text))
}

fn milliseconds(duration: Duration) -> f64 {
    duration.as_nanos() as f64 / 1e6
}

fn duration(duration: Duration) -> String {
    match milliseconds(duration) {
        ms @ ..0.1 => format!("{} µs", number::amount(ms * 1e3)),
        ms @ ..1e4 => format!("{} ms", number::amount(ms)),
        ms => format!("{} s", number::amount(ms / 1e3)),
    }
}

fn table(measurement: &Measurement, clocks: &[Option<Clock>]) -> String {
    let mut rows = vec![["arm", "verdict", "time", "best", "median", "size", "memory"].map(String::from)];
    for (index, arm) in measurement.arms.iter().enumerate() {
        let Cells { time, best, size, memory } = Cells::new(measurement, &arm.outcome);
        let median = clocks.get(index).and_then(Option::as_ref).map(|clock| duration(clock.median)).unwrap_or_default();
        rows.push([plain(&arm.outcome.name), arm.outcome.verdict.to_string(), time, best, median, size, memory]);
    }
    // After the names, only the columns in which some arm has something.
    let columns: Vec<(usize, usize)> = (1..rows[0].len())
        .filter(|&column| rows[1..].iter().any(|row| !row[column].is_empty()))
        .map(|column| (column, rows.iter().map(|row| display_width(&row[column])).max().unwrap_or(0)))
        .collect();
    let room = WIDTH.saturating_sub(columns.iter().map(|(_, width)| GAP.len() + width).sum());
    let names = rows.iter().map(|row| display_width(&row[0])).filter(|&width| width <= room).max().unwrap_or(0);
    let pad = |cell: &str, width: usize| format!("{cell}{}", " ".repeat(width - display_width(cell)));
    let mut lines = Vec::new();
    for row in &rows {
        // A name is never cut short, since arms often differ only at its end: it takes a line of its own.
        let fits = display_width(&row[0]) <= names;
        lines.extend((!fits).then(|| wrap("", &row[0])));
        let mut cells = vec![pad(if fits { &row[0] } else { "" }, names)];
        cells.extend(columns.iter().map(|&(column, width)| pad(&row[column], width)));
        lines.push(wrap("", cells.join(GAP).trim_end()));
    }
    lines.join("\n")
}
