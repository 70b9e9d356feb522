//! A series' ratios in order, and where they stepped.

use anyhow::{Result, ensure};
use plotters::style::text_anchor::HPos;

use super::axis::{self, Axis, extent};
use super::canvas::{BAND, BLUE, Canvas, INK, LINE, MUTED, Marker, ORANGE, RIGHT, TRACK, width};

const HEIGHT: i32 = 220;
/// With more points than this, neighbours share a mark.
const MOST_MARKS: usize = 160;
/// With more points than this, full-size markers would touch.
const FEW_MARKS: usize = 40;
/// Older steps are drawn, but not named.
const MOST_NAMED: usize = 12;

#[derive(Debug, Clone, Copy, PartialEq)]
pub struct TrendPoint {
    pub time: jiff::Timestamp,
    pub ratio: f64,
    pub interval: Option<(f64, f64)>,
}

#[derive(Debug, Clone, PartialEq)]
pub struct StepMark {
    /// The index of the first point after the step.
    pub at: usize,
    pub label: String,
}

fn ends(points: &[TrendPoint]) -> impl Iterator<Item = f64> {
    points.iter().filter_map(|point| point.interval).flat_map(|(low, high)| [low, high])
}

/// `points` are oldest first. They are evenly spaced, so that a day of many runs is as clear as a month of few.
pub fn trend(title: &str, points: &[TrendPoint], steps: &[StepMark]) -> Result<String> {
    ensure!(!points.is_empty(), "the series has no entries to plot");
    let mut canvas = Canvas::new(title, "Ratio to the baseline, on a log scale; entries from oldest to newest");
    let mut steps: Vec<_> = steps.iter().filter(|step| step.at < points.len()).collect();
    steps.sort_by_key(|step| step.at);
    let top = canvas.y + if steps.is_empty() { 0 } else { LINE };
    let bottom = top + HEIGHT;
    let up = Axis::log(points.iter().map(|point| point.ratio).chain(ends(points)), (bottom, top), axis::times);
    let left = up.gutter();
    // In halves of a point's room, since a step falls between two points.
    let x = |halves: usize| left + ((RIGHT - left) as usize * halves / (2 * points.len())) as i32;
    canvas.fill((left, top), (RIGHT, bottom), TRACK);
    up.rules(&mut canvas, left);
    if (top + 1..bottom).contains(&up.at(1.0)) {
        canvas.path([(left, up.at(1.0)), (RIGHT, up.at(1.0))], 1, INK);
    }

    let together = points.len().div_ceil(MOST_MARKS);
    for (index, group) in points.chunks(together).enumerate() {
        let x = x(2 * index * together + group.len());
        let interval = extent(ends(group));
        if let Some((low, high)) = interval {
            let colour = if points.len() <= FEW_MARKS { BLUE } else { BAND };
            canvas.path([(x, up.at(low)), (x, up.at(high))], 2, colour);
        }
        let Some((low, high)) = extent(group.iter().map(|point| point.ratio)) else { continue };
        match interval {
            _ if together > 1 => canvas.path([(x, up.at(low) + 1), (x, up.at(high) - 1)], 2, BLUE),
            None => canvas.marker(Marker::Ring, (x, up.at(low)), MUTED),
            Some(_) => canvas.disc((x, up.at(low)), if points.len() <= FEW_MARKS { 4 } else { 2 }, BLUE),
        }
    }

    canvas.y = bottom + 4;
    let (mut free, mut last) = (0, String::new());
    for index in (0..4).map(|third| (points.len() - 1) * third / 3) {
        let (date, at) = (points[index].time.strftime("%Y-%m-%d").to_string(), x(2 * index + 1));
        let half = width(&date) / 2;
        let middle = at.min(RIGHT - half);
        if middle - half >= free && date != last {
            canvas.path([(at, bottom), (at, bottom + 4)], 1, MUTED);
            canvas.label(&date, (middle, canvas.y + LINE / 2), HPos::Center, MUTED);
            (free, last) = (middle + half + 8, date);
        }
    }
    canvas.y += LINE + 4;

    let unnamed = steps.len().saturating_sub(MOST_NAMED);
    let mut lines: Vec<_> = steps.iter().map(|step| x(2 * step.at)).collect();
    lines.dedup();
    for x in lines {
        canvas.path([(x, top), (x, bottom)], 1, ORANGE);
    }
    let mut free = left;
    for (index, step) in steps[unnamed..].iter().enumerate() {
        // Numbers of close steps move apart, and leave room for those that follow.
        let (line, after) = (x(2 * step.at), (steps.len() - unnamed - index - 1) as i32);
        let at = line.max(free).min(RIGHT - after * (LINE + 2));
        free = at + LINE + 2;
        canvas.path([(line, top), (at, top - 6)], 1, ORANGE);
        canvas.label(&(index + 1).to_string(), (at, top - 14), HPos::Center, INK);
        let date = points[step.at].time.strftime("%Y-%m-%d");
        canvas.caption(&format!("{}. {date}: {}", index + 1, step.label), "");
    }
    if unnamed > 0 {
        canvas.note(&format!("Earlier steps, drawn without a number: {unnamed}."));
    }
    canvas.note(&match together {
        1 => "Bars are intervals, and a ring has none.".into(),
        _ => format!("Each mark spans the ratios of {together} entries, and its pale bar their intervals."),
    });
    canvas.svg()
}
