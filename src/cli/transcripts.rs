//! What each arm heard. It is the user's own text, so it is shown but never put in the ledger.

use serde_json::{Value, json};

use crate::analysis::{Cell, Row};
use crate::measure::{Comparison, Measured};
use crate::task::TRANSCRIPTS;
use crate::task::words::normalise;
use crate::text::escape::plain;
use crate::text::layout::wrap;

/// The rest are in the run's folder and the JSON.
const MOST_SHOWN: usize = 5;

/// Each arm's transcript of each input.
fn texts(measured: &Measured) -> Vec<Vec<&str>> {
    fn text(row: &Row) -> Option<&str> {
        match &row.cells[..] {
            [Cell::Text(text)] if *row.listing == TRANSCRIPTS => Some(text),
            _ => None,
        }
    }
    measured.rows.iter().map(|rows| rows.iter().filter_map(text).collect()).collect()
}

pub(crate) fn add_to_json(result: &mut Value, measured: &Measured) {
    for (arm, transcripts) in texts(measured).iter().enumerate().filter(|(_, texts)| !texts.is_empty()) {
        result["arms"][arm]["accuracy"]["transcripts"] = json!(transcripts);
    }
}

/// The inputs on which some arm's words are not the baseline's.
pub(crate) fn differing(comparison: &Comparison, measured: &Measured) -> String {
    let texts = texts(measured);
    let Some(expected) = texts.first() else { return String::new() };
    let mut blocks = Vec::new();
    for (index, baseline) in expected.iter().enumerate() {
        let heard = measured.measurement.arms.iter().zip(&texts).enumerate();
        let shown = heard.filter_map(|(position, (arm, transcripts))| {
            let text = transcripts.get(index).filter(|text| position == 0 || normalise(text) != normalise(baseline))?;
            Some(wrap("    ", &plain(&format!("{}: {text}", arm.outcome.name))))
        });
        let lines: Vec<String> = shown.collect();
        if lines.len() > 1 {
            blocks.push(format!("{}\n{}\n", wrap("  ", &plain(&comparison.task.name(index))), lines.join("\n")));
        }
    }
    let heading = match blocks.len() {
        0 => return String::new(),
        count @ ..=MOST_SHOWN => format!("Transcripts differ on {count} of {} inputs:", expected.len()),
        count => format!("Transcripts differ on {count} of {} inputs; the first {MOST_SHOWN}:", expected.len()),
    };
    format!("\n{heading}\n{}", blocks[..blocks.len().min(MOST_SHOWN)].concat())
}
