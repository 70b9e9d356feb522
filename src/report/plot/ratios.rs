//! Each arm's time ratio with its interval, against the margin.

use anyhow::Result;
use plotters::style::RGBColor;

use super::Picture;
use super::axis::{self, Axis};
use super::canvas::{BLUE, Canvas, LEFT, MUTED, Marker, ORANGE, RIGHT};
use crate::analysis::{Estimate, Verdict};
use crate::ledger::Measurement;
use crate::report::phrase;
use crate::text::number;

/// With more rows than this, the axis is labelled above them as well.
pub(crate) const MANY_ROWS: usize = 8;
/// The height of a row's track.
pub(crate) const ROW: i32 = 20;

/// An axis that holds every arm's interval and the margin.
pub(crate) fn time_axis(measurement: &Measurement, left: i32) -> Axis {
    let margin = measurement.protocol.margin;
    let times = measurement.arms.iter().filter_map(|arm| arm.outcome.time);
    let values = times.flat_map(|time| [Some(time.ratio), time.low, time.high]).flatten().map(|ratio| ratio.get());
    Axis::log(values.chain([1.0 - margin, 1.0 + margin]), (left, RIGHT), axis::times)
}

fn colour(verdict: Verdict) -> RGBColor {
    match verdict {
        Verdict::Faster => BLUE,
        Verdict::Slower => ORANGE,
        _ => MUTED,
    }
}

pub(crate) fn estimate(canvas: &mut Canvas, axis: &Axis, time: Estimate, verdict: Verdict, y: i32) {
    if let Some((low, high)) = time.interval() {
        canvas.whiskers((axis.at(low), axis.at(high)), y, colour(verdict));
    }
    let marker = if time.interval().is_some() { Marker::Dot } else { Marker::Ring };
    canvas.marker(marker, (axis.at(time.ratio.get()), y), colour(verdict));
}

/// What the marks mean, and the run's warnings, since a picture is often shown without its entry.
pub(crate) fn key(canvas: &mut Canvas, measurement: &Measurement) {
    let margin = number::exact_percent(measurement.protocol.margin);
    canvas.note(&format!("Bars are intervals. The band around 1× is the margin, ±{margin}."));
    if measurement.arms.iter().any(|arm| arm.outcome.time.is_some_and(|time| time.interval().is_none())) {
        canvas.note("A ring has too few replicates for an interval.");
    }
    let warnings: Vec<_> = phrase::warnings(measurement).iter().map(|warning| warning.code()).collect();
    if !warnings.is_empty() {
        canvas.note(&format!("Warning: {}.", warnings.join(", ")));
    }
}

pub(crate) fn draw(measurement: &Measurement) -> Result<Option<Picture>> {
    if measurement.arms.iter().all(|arm| arm.outcome.time.is_none()) {
        return Ok(None);
    }
    let (margin, subject) = (measurement.protocol.margin, phrase::subject(measurement));
    let what = format!("Time as a ratio to {}", phrase::baseline(measurement));
    let mut canvas = Canvas::new(&subject, &format!("{what}, on a log scale; left is faster"));
    let axis = time_axis(measurement, LEFT);
    if phrase::compared(measurement).count() > MANY_ROWS {
        axis.labels(&mut canvas);
    }
    for arm in phrase::compared(measurement) {
        let outcome = &arm.outcome;
        let mut figures = Vec::from_iter(outcome.time.map(|time| time.rounded(margin).to_string()));
        figures.push(outcome.verdict.to_string());
        figures.extend(phrase::failures(outcome));
        canvas.caption(phrase::name(measurement, arm), &figures.join(", "));
        let top = canvas.y + 1;
        axis.track(&mut canvas, top, top + ROW);
        axis.unity(&mut canvas, margin, top, top + ROW);
        if let Some(time) = outcome.time {
            estimate(&mut canvas, &axis, time, outcome.verdict, top + ROW / 2);
        }
        canvas.y = top + ROW + 8;
    }
    axis.labels(&mut canvas);
    key(&mut canvas, measurement);
    canvas.picture("ratios", format!("{what}, with intervals, for {subject}"))
}
