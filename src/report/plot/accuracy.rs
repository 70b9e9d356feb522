//! Time against the leading figure of accuracy: what each arm pays for its speed.

use anyhow::Result;
use plotters::style::text_anchor::HPos;

use super::axis::Axis;
use super::canvas::{Canvas, INK, MUTED, Marker, ORANGE, Point, RIGHT};
use super::{Picture, ratios};
use crate::analysis::metric::{Against, Fold, KL_MEAN, METRICS, Metric};
use crate::analysis::{Estimate, Figure};
use crate::ledger::{MeasuredArm, Measurement};
use crate::report::{figure, phrase};
use crate::text::number;

const HEIGHT: i32 = 240;
const DASH: i32 = 6;
/// Half the side of the square around the choice.
const BOX: i32 = 9;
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

/// The figure that the plan bounds or chooses by, else the task's leading one if several arms give it up.
fn leading(measurement: &Measurement) -> Option<&'static Metric> {
    let scores =
        |metric: &'static Metric| phrase::compared(measurement).filter_map(move |arm| Some(score(arm, metric)?.1));
    let can_place_baseline =
        |metric: &&'static Metric| !metric.is_yes_or_no() && of_baseline(measurement, metric).is_some();
    let chosen_by = measurement.choice.iter().filter_map(|choice| measurement.metric(choice.figure.as_ref()?));
    let mut asked = chosen_by
        .chain(measurement.required())
        .chain(measurement.metrics().into_iter().filter(|metric| metric.is_own()))
        .filter(can_place_baseline);
    asked.find(|&metric| scores(metric).next().is_some()).or_else(|| {
        let can_lead = |&metric: &&'static Metric| {
            let is_worst_or_share =
                matches!(metric.fold, Fold::Min | Fold::Max) || metric.is_share() || metric == KL_MEAN;
            metric.against == Against::Baseline && is_worst_or_share && scores(metric).count() >= 2
        };
        // Where no arm gives anything up, the picture of ratios says it all.
        METRICS.iter().copied().find(can_lead).filter(|&metric| scores(metric).any(|value| metric.loss(value) != 0.0))
    })
}

fn score(arm: &MeasuredArm, metric: &Metric) -> Option<(Estimate, f64)> {
    arm.outcome.time.zip(arm.outcome.accuracy.get(metric.name)?.get())
}

fn of_baseline(measurement: &Measurement, metric: &Metric) -> Option<f64> {
    metric.perfect().or_else(|| measurement.arms[0].outcome.accuracy.get(metric.name)?.get())
}

/// Of these times and figures, those that no other beats in both, the fastest first.
fn frontier(mut all: Vec<(f64, f64)>, metric: &Metric) -> Vec<(f64, f64)> {
    all.sort_by(|a, b| a.0.total_cmp(&b.0).then(metric.loss(a.1).total_cmp(&metric.loss(b.1))));
    all.dedup_by(|slower, kept| metric.loss(slower.1) >= metric.loss(kept.1));
    all
}

pub(crate) fn draw(measurement: &Measurement) -> Result<Option<Picture>> {
    let Some((metric, origin)) =
        leading(measurement).and_then(|metric| Some((metric, of_baseline(measurement, metric)?)))
    else {
        return Ok(None);
    };
    let (name, words) = (metric.name, metric.words);
    let print = if metric.is_share() { number::exact_percent } else { number::exact };
    let (subject, baseline) = (phrase::subject(measurement), phrase::baseline(measurement));
    let caveat = if measurement.inputs.as_ref().is_some_and(|inputs| inputs.random) { " on random inputs" } else { "" };
    let best = if metric.is_higher_better() { "top" } else { "bottom" };
    let mut canvas =
        Canvas::new(&subject, &format!("Time ratio (across) against {words}{caveat} (up); {best} left is best"));
    let drawn: Vec<_> = phrase::compared(measurement).filter_map(|arm| Some((arm, score(arm, metric)?))).collect();
    let interval = |arm: &MeasuredArm| arm.outcome.accuracy_intervals.get(name).map(|ends| [ends.low, ends.high]);
    let mut checks = measurement.arms.iter().flat_map(|arm| &arm.outcome.requirements);
    let limit = checks.find(|check| check.metric(&measurement.metrics()) == Some(metric));

    let (top, bottom) = (canvas.y, canvas.y + HEIGHT);
    let values = drawn.iter().flat_map(|(arm, (_, value))| interval(arm).into_iter().flatten().chain([*value]));
    let up = Axis::linear(values.chain([origin]).chain(limit.map(|check| check.limit)), (bottom, top), print);
    let across = ratios::time_axis(measurement, up.gutter());
    across.track(&mut canvas, top, bottom);
    up.rules(&mut canvas, up.gutter());
    across.unity(&mut canvas, measurement.protocol.margin, top, bottom);
    canvas.y = bottom + 4;
    across.labels(&mut canvas);
    if let Some(y) = limit.map(|check| up.at(check.limit)) {
        (up.gutter()..RIGHT - DASH)
            .step_by(2 * DASH as usize)
            .for_each(|x| canvas.path([(x, y), (x + DASH, y)], 2, ORANGE));
    }
    let at = |(time, value): (f64, f64)| (across.at(time), up.at(value));
    let all: Vec<_> =
        drawn.iter().map(|(_, (time, value))| (time.ratio.get(), *value)).chain([(1.0, origin)]).collect();
    let corners: Vec<Point> = frontier(all.clone(), metric).into_iter().map(at).collect();
    corners.windows(2).for_each(|step| canvas.path([step[0], (step[1].0, step[0].1), step[1]], 1, INK));

    let points: Vec<Point> = all.into_iter().map(at).collect();
    let names = drawn.iter().map(|(arm, _)| &arm.outcome.name).chain([&measurement.baseline]);
    let choice = measurement.choice.as_ref();
    let chosen = names.zip(&points).find(|(name, _)| choice.is_some_and(|choice| choice.arm.as_ref() == Some(name)));
    if let Some((_, &(x, y))) = chosen {
        canvas.path(
            [(-1, -1), (1, -1), (1, 1), (-1, 1), (-1, -1)].map(|(dx, dy)| (x + dx * BOX, y + dy * BOX)),
            2,
            INK,
        );
    }
    let mut taken = points.clone();
    for ((arm, (time, _)), &(x, y)) in drawn.iter().zip(&points) {
        let bars = time.interval().map(|(low, high)| (across.at(low)..=across.at(high)).step_by(CELL.0 as usize / 2));
        taken.extend(bars.into_iter().flatten().map(|x| (x, y)));
        if let Some([low, high]) = interval(arm).map(|ends| ends.map(|end| up.at(end))) {
            canvas.path([(x, low), (x, high)], 2, MUTED);
            taken.extend((high..=low).step_by(CELL.1 as usize / 2).map(|y| (x, y)));
        }
    }
    number_points(&mut canvas, &points[..drawn.len()], taken, (up.gutter(), top));
    canvas.marker(Marker::Diamond, points[drawn.len()], INK);
    for (index, (&(arm, (time, value)), &(_, y))) in drawn.iter().zip(&points).enumerate() {
        ratios::estimate(&mut canvas, &across, time, arm.outcome.verdict, y);
        let (time, value) = (time.rounded(measurement.protocol.margin), figure::words(name, Figure::Number(value)));
        canvas.caption(&format!("{}. {}", index + 1, phrase::name(measurement, arm)), &format!("{time}, {value}"));
    }
    for arm in phrase::compared(measurement).filter(|arm| score(arm, metric).is_none()) {
        let why = if arm.outcome.time.is_none() { arm.outcome.verdict.to_string() } else { format!("no {words}") };
        canvas.caption(phrase::name(measurement, arm), &format!("not drawn: {why}"));
    }

    canvas.y += 6;
    let mut key = vec![format!("The diamond is the baseline, {baseline}.")];
    key.extend(chosen.zip(choice).map(|(_, choice)| {
        format!("The square marks {}.", if choice.decided { "the choice" } else { "the leader, which is not decided" })
    }));
    key.extend((corners.len() > 1).then(|| "The steps join the arms that no other beats in both.".to_owned()));
    key.extend(limit.map(|check| format!("The dashed line is {} = {}.", check.key, number::exact(check.limit))));
    key.iter().for_each(|line| canvas.note(line));
    ratios::key(&mut canvas, measurement);
    canvas.picture("accuracy", format!("Time against {words}{caveat}, for {subject}"))
}

fn number_points(canvas: &mut Canvas, points: &[Point], mut taken: Vec<Point>, corner: Point) {
    let mut numbers = Vec::new();
    for (index, &point) in points.iter().enumerate() {
        let Some(place) = free_place(point, &taken, corner) else { continue };
        let (dx, dy) = (place.0 - point.0, place.1 - point.1);
        let end = (place.0 - dx.signum() * CELL.0 * 2 / 5, place.1 - dy.signum() * CELL.1 * 2 / 5);
        canvas.path([point, end], 1, MUTED);
        taken.push(place);
        numbers.push((index + 1, place));
    }
    for (number, place) in numbers {
        canvas.label(&number.to_string(), place, HPos::Center, INK);
    }
}
