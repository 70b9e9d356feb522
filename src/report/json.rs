//! A measurement as `--json` shows it.

use std::time::Duration;

use serde_json::{Map, Value, json};

use crate::analysis::{Clock, Outcome};
use crate::ledger::{EntryId, Measurement};
use crate::plan::Point;

/// One element of `results`.
pub fn result(measurement: &Measurement, id: Option<&EntryId>, clocks: &[Option<Clock>]) -> Value {
    let mut facts = json!(measurement);
    for (index, arm) in measurement.arms.iter().enumerate() {
        let shown = &mut facts["arms"][index];
        if let Some(Some(clock)) = clocks.get(index) {
            add_clock(shown, clock);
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
pub fn arm(outcome: &Outcome) -> Value {
    let mut shown = json!(outcome);
    add_messages(&mut shown, outcome);
    shown
}

/// Says which comparison of a sweep `shown` is about, if it is about one.
pub(crate) fn add_point(shown: &mut Value, point: &Point) {
    if !point.is_empty() {
        shown["point"] = json!(point);
    }
}

fn add_clock(shown: &mut Value, clock: &Clock) {
    let megabytes = |bytes: u64| bytes as f64 / 1e6;
    let figures = [
        ("median_ms", Some(milliseconds(clock.median))),
        ("min_ms", Some(milliseconds(clock.min))),
        ("load_ms", clock.load.map(milliseconds)),
        ("first_answer_ms", clock.first_answer.map(milliseconds)),
        ("prefill_tokens_per_s", clock.prefill_rate),
        ("decode_tokens_per_s", clock.decode_rate),
        ("peak_mb", clock.memory.map(|(peak, _)| megabytes(peak))),
        ("steady_mb", clock.memory.map(|(_, steady)| megabytes(steady))),
    ];
    shown["clock"] = figures.into_iter().filter_map(|(key, figure)| Some((key, figure?))).collect();
    for (check, used) in shown.get_mut("budget").and_then(Value::as_array_mut).into_iter().flatten().zip(&clock.used) {
        check["used"] = json!(used);
    }
}

fn add_messages(shown: &mut Value, outcome: &Outcome) {
    for (index, finding) in outcome.findings.iter().enumerate() {
        shown["findings"][index]["message"] = finding.message().into();
    }
}

fn milliseconds(duration: Duration) -> f64 {
    duration.as_nanos() as f64 / 1e6
}
