//! How a series, a step in it and a regression are put in words and in JSON.

use serde_json::{Value, json};

use crate::analysis::Ratio;
use crate::analysis::gate::Measure;
use crate::ledger::gate::{Fault, Regression};
use crate::ledger::series::{Change, Series};
use crate::text::escape::plain;
use crate::text::number;

fn names(series: &Series) -> String {
    let (identity, device) = (&series.identity, &series.newest().device);
    plain(&format!("{} on {device}: {} against {}", identity.subject, identity.arm, identity.baseline))
}

fn with(names: String, setting: &str) -> String {
    if setting.is_empty() { names } else { format!("{names} ({})", plain(setting)) }
}

pub(crate) fn title(series: &Series) -> String {
    with(names(series), &series.distinction)
}

pub(crate) fn heading(series: &Series) -> String {
    with(names(series), &series.setting())
}

pub(crate) fn summary(series: &Series) -> Value {
    let (identity, newest) = (&series.identity, series.newest());
    json!({
        "series": series.id(),
        "model": identity.model,
        "subject": identity.subject,
        "device": *newest.device,
        "arm": identity.arm,
        "baseline": identity.baseline,
        "setting": series.setting(),
        "entries": series.readings.len(),
        "newest": newest.id,
    })
}

/// Such as `time went from 0.42× to 0.47× (+11.9%)`.
pub(crate) fn movement(measure: Measure, from: f64, to: f64) -> String {
    let name = measure.name();
    if let Measure::Accuracy(..) = measure {
        return format!("{name} went from {} to {}", number::against(from, to), number::against(to, from));
    }
    let [before, after] = [from, to].map(|ratio| number::times(Ratio::from_log(ratio.ln())));
    format!("{name} went from {before} to {after} ({:+.1}%)", (to / from - 1.0) * 100.0)
}

pub(crate) fn changed(changes: &[Change]) -> String {
    if changes.is_empty() {
        return "Nothing recorded changed.".into();
    }
    let shown = |text: &str| if text.is_empty() { "unknown".into() } else { plain(text) };
    let each = changes.iter().map(|Change { what, from, to }| format!("{what} {} → {}", shown(from), shown(to)));
    format!("Changed: {}.", each.collect::<Vec<_>>().join("; "))
}

fn changes(series: &Series, regression: &Regression) -> Vec<Change> {
    regression.last_good.map(|last_good| series.changes(last_good, regression.at)).unwrap_or_default()
}

pub(crate) fn regression(series: &Series, regression: &Regression) -> String {
    let what = match regression.fault {
        Fault::Failed => "the arm now fails".into(),
        Fault::Broken => "the arm or its baseline is broken".into(),
        Fault::Unknown(measure) => format!("{} can no longer be computed", measure.name()),
        Fault::Worse { measure, value, usual } => movement(measure, usual, value),
    };
    let (shown, newest) = (&series.readings[regression.at].id, series.newest());
    let mut text = format!("§{shown}: {what}.");
    if let Some(last_good) = regression.last_good {
        let changed = changed(&changes(series, regression));
        text += &format!(" The last usual entry was §{}. {changed}", series.readings[last_good].id);
    }
    if *shown != newest.id {
        let why =
            if newest.is_doubtful { "was throttled, low on battery or not interleaved" } else { "lacks the figure" };
        text += &format!(" The later §{} {why}, so it clears nothing.", newest.id);
    }
    text
}

pub(crate) fn describe(series: &Series, found: &Regression) -> Value {
    let earlier = |measure| series.readings[found.last_good?].value(measure)?;
    let (figure, value, usual) = match found.fault {
        Fault::Failed => ("failed", None, earlier(Measure::Time)),
        Fault::Broken => ("broken", None, earlier(Measure::Time)),
        Fault::Unknown(measure) => (measure.name(), None, earlier(measure)),
        Fault::Worse { measure, value, usual } => (measure.name(), Some(value), Some(usual)),
    };
    let mut document = summary(series);
    document["entry"] = json!(series.readings[found.at].id);
    document["figure"] = figure.into();
    document["value"] = json!(value);
    document["usual"] = json!(usual);
    document["last_usual"] = json!(found.last_good.map(|at| &series.readings[at].id));
    document["changed"] = json!(changes(series, found));
    document["message"] = regression(series, found).into();
    document
}
