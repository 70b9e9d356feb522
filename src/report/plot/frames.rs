//! What each mode costs a frame, against the frame's budget.

use anyhow::Result;

use super::Picture;
use super::axis::{self, Axis};
use super::canvas::{BAND, BLUE, Canvas, INK, LEFT, MUTED, Marker, ORANGE, RIGHT};
use super::ratios::{MANY_ROWS, ROW};
use crate::ledger::Measurement;
use crate::report::phrase;
use crate::text::number;

pub(crate) fn draw(measurement: &Measurement) -> Result<Option<Picture>> {
    let arms = measurement.arms.iter();
    let rows: Vec<_> =
        arms.flat_map(|arm| arm.outcome.frames.iter().map(move |(mode, cost)| (arm, mode, cost))).collect();
    if rows.is_empty() {
        return Ok(None);
    }
    let subject = phrase::subject(measurement);
    let pace = measurement.protocol.fps.map(|fps| format!(" at {} fps", number::exact(fps))).unwrap_or_default();
    let mut canvas = Canvas::new(&subject, &format!("A frame's cost as a ratio to its budget{pace}, on a log scale"));
    let costs = rows.iter().flat_map(|(_, _, cost)| [cost.median.get(), cost.worst.get()]);
    let axis = Axis::log(costs.chain([1.0]), (LEFT, RIGHT), axis::times);
    if rows.len() > MANY_ROWS {
        axis.labels(&mut canvas);
    }
    let times = |ratio: f64| format!("{}×", number::against(ratio, 1.0));
    for (arm, mode, cost) in rows {
        let (median, worst, over) = (cost.median.get(), cost.worst.get(), number::percent(cost.over_budget.get()));
        canvas.caption(
            &format!("{}, {mode}", phrase::name(measurement, arm)),
            &format!("median {}, worst {}, {over} over", times(median), times(worst)),
        );
        let (top, budget) = (canvas.y + 1, axis.at(1.0));
        let y = top + ROW / 2;
        axis.track(&mut canvas, top, top + ROW);
        canvas.fill((budget, top), (RIGHT, top + ROW), BAND);
        canvas.path([(budget, top), (budget, top + ROW)], 2, INK);
        canvas.path([(axis.at(median), y), (axis.at(worst), y)], 1, MUTED);
        canvas.marker(Marker::Triangle, (axis.at(worst), y), ORANGE);
        canvas.marker(Marker::Dot, (axis.at(median), y), BLUE);
        canvas.y = top + ROW + 8;
    }
    axis.labels(&mut canvas);
    canvas.note("The dot is the median frame and the triangle the worst. The shaded side is over the budget.");
    canvas.picture("frames", format!("Median and worst frame cost against the budget, for {subject}"))
}
