//! The ledger as one tidy table, with a row for each entry and arm.

use std::collections::BTreeSet;

use anyhow::Result;
use serde_json::{Map, Value, json};

use crate::analysis::Figure;
use crate::analysis::metric::METRICS;
use crate::ledger::{Entry, Ledger, MeasuredArm, Measurement};
use crate::text::escape;

#[derive(Debug, Clone, Copy, PartialEq, clap::ValueEnum)]
pub(crate) enum Format {
    Csv,
    Json,
}

const JSON_START: &str = "{\"schema\": 1, \"rows\": [";

type Column = (&'static str, fn(&Entry, &Measurement, &MeasuredArm) -> Value);

/// Every figure of accuracy has a column after these, whether or not the ledger holds it.
const COLUMNS: &[Column] = &[
    ("id", |entry, _, _| json!(entry.id)),
    ("recorded", |entry, _, _| json!(entry.recorded)),
    ("title", |_, run, _| json!(run.title)),
    ("model", |_, run, _| json!(run.model)),
    ("point", |_, run, _| list(run.point.0.iter().map(|(name, value)| format!("{name}={value}")))),
    ("task", |_, run, _| json!(run.task)),
    ("device", |_, run, _| json!(run.device)),
    ("arm", |_, _, arm| json!(arm.outcome.name)),
    ("variant", |_, _, arm| json!(arm.variant)),
    ("backend", |_, _, arm| json!(arm.backend)),
    ("threads", |_, _, arm| json!(arm.options.as_ref().map(|options| options.threads))),
    ("baseline", |_, run, _| json!(run.baseline)),
    ("verdict", |_, _, arm| json!(arm.outcome.verdict)),
    ("time_ratio", |_, _, arm| json!(arm.outcome.time.map(|time| time.ratio))),
    ("time_low", |_, _, arm| json!(arm.outcome.time.and_then(|time| time.low))),
    ("time_high", |_, _, arm| json!(arm.outcome.time.and_then(|time| time.high))),
    ("best_ratio", |_, _, arm| json!(arm.outcome.best.map(|best| best.ratio))),
    ("first_token_ratio", |_, _, arm| json!(arm.outcome.first_token.map(|time| time.ratio))),
    ("next_token_ratio", |_, _, arm| json!(arm.outcome.next_token.map(|time| time.ratio))),
    ("size_ratio", |_, _, arm| json!(arm.outcome.size_ratio)),
    ("memory_ratio", |_, _, arm| json!(arm.outcome.memory_ratio)),
    ("cold_ratio", |_, _, arm| json!(arm.outcome.cold_ratio)),
    ("replicates", |_, run, _| json!(run.protocol.replicates)),
    ("failed_requirements", |_, _, arm| {
        list(arm.outcome.requirements.iter().filter(|check| !check.holds).map(|check| check.key.clone()))
    }),
    ("findings", |_, _, arm| list(arm.outcome.findings.iter().map(|finding| finding.code().to_string()))),
    ("error", |_, _, arm| json!(arm.outcome.error)),
    ("file_hash", |_, _, arm| json!(arm.hash)),
    ("device_kind", |_, run, _| json!(run.environment.kind)),
    ("cpu", |_, run, _| json!(run.environment.machine.as_ref().map(|machine| &machine.cpu))),
    ("gpu", |_, run, _| json!(run.environment.adapter.as_ref().map(|adapter| &adapter.name))),
    ("driver", |_, run, _| json!(run.environment.adapter.as_ref().map(|adapter| &adapter.driver))),
    ("phone", |_, run, _| json!(run.environment.phone.as_ref().map(|phone| &phone.model))),
    ("os", |_, run, _| json!(run.environment.machine.as_ref().map(|machine| &machine.os))),
    ("runtime", |_, run, arm| json!(arm.runtime.as_ref().unwrap_or(&run.environment.runtime))),
    ("benchctl", |_, run, _| json!(run.environment.benchctl)),
    ("commit", |_, run, _| json!(run.environment.commit)),
];

fn list(words: impl Iterator<Item = String>) -> Value {
    words.collect::<Vec<_>>().join(" ").into()
}

fn names() -> Vec<&'static str> {
    let figures: BTreeSet<&str> = METRICS.iter().map(|metric| metric.name).collect();
    COLUMNS.iter().map(|column| column.0).chain(figures).collect()
}

/// The rows, oldest first. Each is held as a compact JSON array, a small part of the size of its entry.
pub(crate) struct Table {
    names: Vec<String>,
    /// The users' own figures, whose columns are the last.
    own: BTreeSet<&'static str>,
    /// Each with its values of those.
    rows: Vec<(Box<str>, Box<[Own]>)>,
}

type Own = (&'static str, Figure);

impl Table {
    pub(crate) fn read(ledger: &Ledger) -> Result<Self> {
        let names = names();
        let figures = &names[COLUMNS.len()..];
        let rows = |entry: &Entry, measurement: &Measurement| {
            let row = |arm: &MeasuredArm| {
                let facts = COLUMNS.iter().map(|(_, value)| value(entry, measurement, arm));
                let facts = facts.map(|value| if value == "" { Value::Null } else { value });
                let accuracy = figures.iter().map(|&name| json!(arm.outcome.accuracy.get(name)));
                let scorer = json!(measurement.scorer.as_ref().map(|scorer| scorer.hash.short()));
                let own = arm.outcome.accuracy.iter().filter_map(|(name, &figure)| {
                    Some((measurement.metric(name).filter(|metric| metric.is_own())?.name, figure))
                });
                (facts.chain(accuracy).chain([scorer]).collect::<Value>().to_string().into_boxed_str(), own.collect())
            };
            Some(measurement.arms.iter().map(row).collect::<Vec<_>>())
        };
        let rows: Vec<(_, Box<[_]>)> = ledger.standing(rows)?.into_iter().flatten().collect();
        let own = BTreeSet::from_iter(rows.iter().flat_map(|(_, own)| own).map(|(name, _)| *name));
        let fixed = [&names[..], &["scorer"]].concat();
        let more =
            own.iter().map(|name| if fixed.contains(name) { format!("score.{name}") } else { (*name).to_owned() });
        Ok(Self { names: fixed.iter().map(|&name| name.to_owned()).chain(more).collect(), own, rows })
    }

    /// Whether a file that begins so is an earlier export, in either format. One to which the user added a column is theirs.
    pub(crate) fn recognises(&self, opening: &[u8]) -> bool {
        let opening = String::from_utf8_lossy(opening);
        let mut header = opening.lines().next().unwrap_or_default().split(',');
        opening.starts_with(JSON_START)
            || opening.starts_with("id,recorded,") && header.all(|name| self.names.iter().any(|own| own == name))
    }

    pub(crate) fn row_count(&self) -> usize {
        self.rows.len()
    }

    /// Gives the text to `out` a row at a time.
    pub(crate) fn write(&self, format: Format, mut out: impl FnMut(&str) -> Result<()>) -> Result<()> {
        match format {
            Format::Csv => {
                // A figure's name from another's ledger may be any text.
                let is_word = |name: &str| name.chars().all(|letter| letter.is_ascii_alphanumeric() || letter == '_');
                let names = self.names.iter().map(|name| {
                    if is_word(name) { name.clone() } else { csv_line(&[json!(name)]).trim_end().to_owned() }
                });
                out(&format!("{}\n", Vec::from_iter(names).join(",")))?;
            }
            Format::Json => out(JSON_START)?,
        }
        for (at, (row, own)) in self.rows.iter().enumerate() {
            let mut values: Vec<Value> = serde_json::from_str(row)?;
            values.extend(
                self.own.iter().map(|name| json!(own.iter().find(|(own, _)| own == name).map(|(_, figure)| figure))),
            );
            out(&match format {
                Format::Csv => csv_line(&values),
                Format::Json => {
                    let object: Map<_, _> = self.names.iter().cloned().zip(values).collect();
                    format!("{}\n{}", if at == 0 { "" } else { "," }, serde_json::to_string(&object)?)
                }
            })?;
        }
        if format == Format::Json { out("\n]}\n") } else { Ok(()) }
    }
}

/// Every text is quoted, and nothing else: a spreadsheet that splits on another character would cut a bare one in two.
fn csv_line(values: &[Value]) -> String {
    let cells = values.iter().map(|value| match value {
        Value::Null => String::new(),
        Value::String(text) => format!("\"{}\"", escape::cell(&escape::plain(text)).replace('"', "\"\"")),
        other => other.to_string(),
    });
    cells.collect::<Vec<_>>().join(",") + "\n"
}
