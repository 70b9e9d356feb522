//! A run's raw passes, in absolute time. Passes are binned, so a longer run makes no larger a picture.

use anyhow::Result;

use super::Picture;
use super::axis::{Axis, extent};
use super::canvas::{BLUE, Canvas, INK, LEFT, MUTED, Marker, RIGHT, TRACK};
use super::ratios::MANY_ROWS;
use crate::analysis::stats::median;
use crate::text::number;

/// The width of a bin.
const BIN: i32 = 4;
const BINS: usize = ((RIGHT - LEFT) / BIN) as usize;
const HISTOGRAM: i32 = 36;
const TIMELINE: i32 = 72;
/// Room for the timeline's longest usual label.
const GUTTER: i32 = LEFT + 64;

/// One sample.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Pass {
    /// An index into the arms' names.
    pub arm: usize,
    pub ns: f64,
    /// False for cold, warm-up and dropped passes.
    pub timed: bool,
}

fn in_unit(ns: f64, print: impl Fn(f64) -> String) -> String {
    match ns {
        ..1e3 => format!("{} ns", print(ns)),
        ..1e6 => format!("{} µs", print(ns / 1e3)),
        ..1e9 => format!("{} ms", print(ns / 1e6)),
        _ => format!("{} s", print(ns / 1e9)),
    }
}

fn tick(ns: f64) -> String {
    in_unit(ns, number::exact)
}

/// The distribution and the timeline. `passes` are in the order in which they ran.
pub fn for_passes(arms: &[&str], passes: &[Pass]) -> Result<Vec<Picture>> {
    let timed = |arm| passes.iter().filter(|pass| pass.arm == arm && pass.timed).map(|pass| pass.ns).collect();
    let rows = arms.iter().enumerate().map(|(arm, &name)| Row { arm, name, timed: timed(arm) });
    let rows: Vec<_> = rows.filter(|row| !row.timed.is_empty()).collect();
    if rows.is_empty() {
        return Ok(Vec::new());
    }
    Ok([distribution(&rows)?, timeline(&rows, passes)?].into_iter().flatten().collect())
}

struct Row<'a> {
    arm: usize,
    name: &'a str,
    timed: Vec<f64>,
}

fn distribution(rows: &[Row]) -> Result<Option<Picture>> {
    let mut canvas = Canvas::new("Distribution of timed passes", "The time of one pass, on a log scale");
    let axis = Axis::log(rows.iter().flat_map(|row| row.timed.iter().copied()), (LEFT, RIGHT), tick);
    if rows.len() > MANY_ROWS {
        axis.labels(&mut canvas);
    }
    for Row { name, timed, .. } in rows {
        let (middle, samples) = (median(timed.iter().copied()), number::count(timed.len(), "sample", "samples"));
        canvas.caption(name, &format!("median {}, {samples}", in_unit(middle, number::amount)));
        let mut counts = [0; BINS];
        for &ns in timed {
            counts[(((axis.at(ns) - LEFT) / BIN) as usize).min(BINS - 1)] += 1;
        }
        let (top, most) = (canvas.y + 1, counts.into_iter().fold(1, usize::max));
        let bottom = top + HISTOGRAM;
        axis.track(&mut canvas, top, bottom);
        for (bin, count) in counts.into_iter().enumerate().filter(|&(_, count)| count > 0) {
            // A lone slow pass stays visible.
            let (x, height) = (LEFT + bin as i32 * BIN, (count * HISTOGRAM as usize / most).max(2) as i32);
            canvas.fill((x, bottom - height), (x + BIN - 1, bottom), BLUE);
        }
        canvas.marker(Marker::Triangle, (axis.at(middle), bottom + 7), INK);
        canvas.y = bottom + 14;
    }
    axis.labels(&mut canvas);
    canvas.note("The triangle is the median. Inputs that differ in size widen a distribution.");
    canvas.picture("distribution", "The distribution of each arm's timed passes".into())
}

fn timeline(rows: &[Row], passes: &[Pass]) -> Result<Option<Picture>> {
    let mut canvas =
        Canvas::new("Timeline of passes", "From the run's first to its last; each arm has its own log scale");
    let bins = ((RIGHT - GUTTER) / BIN) as usize;
    for row in rows {
        let own = || passes.iter().enumerate().filter(|(_, pass)| pass.arm == row.arm);
        let mut binned = vec![[None, None]; bins];
        for (index, pass) in own() {
            let span: &mut Option<(f64, f64)> = &mut binned[index * bins / passes.len()][usize::from(pass.timed)];
            *span = extent(span.iter().flat_map(|&(low, high)| [low, high]).chain([pass.ns]));
        }
        canvas.caption(row.name, "");
        let (top, bottom) = (canvas.y + 6, canvas.y + 6 + TIMELINE);
        let up = Axis::log(own().map(|(_, pass)| pass.ns), (bottom, top), tick);
        canvas.fill((GUTTER, top), (RIGHT, bottom), TRACK);
        up.rules(&mut canvas, GUTTER);
        for (bin, spans) in binned.into_iter().enumerate() {
            let x = GUTTER + bin as i32 * BIN + BIN / 2;
            for (span, (thickness, colour)) in spans.into_iter().zip([(1, MUTED), (3, BLUE)]) {
                if let Some((low, high)) = span {
                    canvas.path([(x, up.at(low) + 2), (x, up.at(high) - 2)], thickness, colour);
                }
            }
        }
        canvas.y = bottom + 8;
    }
    canvas
        .note("Thick marks span timed passes. Thin ones span cold, warm-up and dropped passes, which no verdict uses.");
    canvas.picture("timeline", "Each arm's passes in the order in which they ran".into())
}
