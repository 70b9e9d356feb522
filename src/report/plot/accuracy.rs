//! Time against the leading figure of accuracy: what each arm pays for its speed.

use anyhow::Result;
use plotters::style::text_anchor::HPos;

use super::axis::Axis;
use super::canvas::{Canvas, INK, MUTED, Marker, Point, RIGHT};
use super::{Picture, ratios};
use crate::analysis::Figure;
use crate::analysis::metric::{Against, Fold, METRICS, Metric};
use crate::ledger::{MeasuredArm, Measurement};
use crate::report::{figure, phrase};
use crate::text::number;

const HEIGHT: i32 = 240;
/// The room that a point's number takes.
const CELL: Point = (20, 15);

/// The nearest place to a point where its number covers nothing.
fn free_place((x, y): Point, taken: &[Point], (left, top): Point) -> Option<Point> {
    let across = (RIGHT - left) / CELL.0;
    let places = (-across..=across).flat_map(|column| {
        (-HEIGHT / CELL.1..=HEIGHT / CELL.1).map(move |row| (x + column * CELL.0, y + row * CELL.1))
    });
    places
        .filter(|(x, y)| {
            (left + CELL.0 / 2..=RIGHT - CELL.0 / 2).contains(x) && (top + 6..top + HEIGHT - 6).contains(y)
        })
        .filter(|(x, y)| taken.iter().all(|other| (x - other.0).abs() >= CELL.0 || (y - other.1).abs() >= CELL.1))
        .min_by_key(|place| (place.0 - x).pow(2) + (place.1 - y).pow(2))
}

pub(crate) fn draw(measurement: &Measurement) -> Result<Option<Picture>> {
    let score = |arm: &MeasuredArm, name: &str| arm.outcome.time.zip(arm.outcome.accuracy.get(name)?.get());
    let scores = |name| phrase::compared(measurement).filter_map(move |arm| Some(score(arm, name)?.1));
    let can_lead = |metric: &&&Metric| {
        let is_worst_or_share = matches!(metric.fold, Fold::Min | Fold::Max) || metric.is_share();
        metric.against == Against::Baseline && is_worst_or_share && scores(metric.name).count() >= 2
    };
    let leading = METRICS.iter().filter(can_lead).min_by_key(|metric| figure::rank(metric.name, Figure::Unknown));
    let Some(metric) = leading else { return Ok(None) };
    let (name, words, perfect) = (metric.name, metric.words, f64::from(metric.is_higher_better()));
    let print = if metric.is_share() { number::exact_percent } else { number::exact };
    // Where no arm gives anything up, the picture of ratios says it all.
    if scores(name).all(|value| value == perfect) {
        return Ok(None);
    }
    let (subject, baseline) = (phrase::subject(measurement), phrase::baseline(measurement));
    let caveat = if measurement.inputs.as_ref().is_some_and(|inputs| inputs.random) { " on random inputs" } else { "" };
    let best = if perfect == 0.0 { "bottom" } else { "top" };
    let mut canvas =
        Canvas::new(&subject, &format!("Time ratio (across) against {words}{caveat} (up); {best} left is best"));
    let (top, bottom) = (canvas.y, canvas.y + HEIGHT);
    let up = Axis::linear(scores(name).chain([perfect]), (bottom, top), print);
    let across = ratios::time_axis(measurement, up.gutter());
    across.track(&mut canvas, top, bottom);
    up.rules(&mut canvas, up.gutter());
    across.unity(&mut canvas, measurement.protocol.margin, top, bottom);
    canvas.y = bottom + 4;
    across.labels(&mut canvas);

    let drawn: Vec<_> = phrase::compared(measurement).filter_map(|arm| Some((arm, score(arm, name)?))).collect();
    let points: Vec<_> = drawn.iter().map(|(_, (time, value))| (across.at(time.ratio.get()), up.at(*value))).collect();
    let origin = (across.at(1.0), up.at(perfect));
    let mut taken = [&points[..], &[origin]].concat();
    for ((_, (time, _)), &(_, y)) in drawn.iter().zip(&points) {
        let bars = time.interval().map(|(low, high)| (across.at(low)..=across.at(high)).step_by(CELL.0 as usize / 2));
        taken.extend(bars.into_iter().flatten().map(|x| (x, y)));
    }
    let mut numbers = Vec::new();
    for (index, &point) in points.iter().enumerate() {
        let Some(place) = free_place(point, &taken, (up.gutter(), top)) else { continue };
        let (dx, dy) = (place.0 - point.0, place.1 - point.1);
        let end = (place.0 - dx.signum() * CELL.0 * 2 / 5, place.1 - dy.signum() * CELL.1 * 2 / 5);
        canvas.path([point, end], 1, MUTED);
        taken.push(place);
        numbers.push((index + 1, place));
    }
    for (number, place) in numbers {
        canvas.label(&number.to_string(), place, HPos::Center, INK);
    }
    canvas.marker(Marker::Diamond, origin, INK);
    for (index, (&(arm, (time, value)), &(_, y))) in drawn.iter().zip(&points).enumerate() {
        ratios::estimate(&mut canvas, &across, time, arm.outcome.verdict, y);
        let (time, value) = (time.rounded(measurement.protocol.margin), figure::words(name, Figure::Number(value)));
        canvas.caption(&format!("{}. {}", index + 1, phrase::name(measurement, arm)), &format!("{time}, {value}"));
    }
    for arm in phrase::compared(measurement).filter(|arm| score(arm, name).is_none()) {
        let why = if arm.outcome.time.is_none() { arm.outcome.verdict.to_string() } else { format!("no {words}") };
        canvas.caption(phrase::name(measurement, arm), &format!("not drawn: {why}"));
    }
    canvas.y += 6;
    canvas.note(&format!("The diamond is the baseline, {baseline}."));
    ratios::key(&mut canvas, measurement);
    canvas.picture("accuracy", format!("Time against {words}{caveat}, for {subject}"))
}
