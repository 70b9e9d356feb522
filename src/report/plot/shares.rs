//! How each arm's pass divides into upload, compute and readback.

use anyhow::Result;
use plotters::style::text_anchor::HPos;

use super::Picture;
use super::canvas::{BLUE, Canvas, INK, LEFT, LINE, MUTED, ORANGE, PAPER, RIGHT, TRACK, width};
use super::ratios::ROW;
use crate::analysis::Shares;
use crate::ledger::Measurement;
use crate::report::phrase;
use crate::text::number;

const PHASES: [&str; 3] = ["upload", "compute", "readback"];
/// Between the lines of a hatching.
const HATCH: usize = 5;

fn block(canvas: &mut Canvas, phase: &str, (left, right): (i32, i32), (top, bottom): (i32, i32)) {
    if right <= left {
        return;
    }
    canvas.fill((left, top), (right, bottom), if phase == "compute" { BLUE } else { PAPER });
    if phase == "upload" {
        for start in (left - (bottom - top)..right).step_by(HATCH) {
            let (from, to) = (start.max(left), (start + bottom - top).min(right));
            canvas.path([(from, bottom - (from - start)), (to, bottom - (to - start))], 1, ORANGE);
        }
    } else if phase == "readback" {
        for y in (top..bottom).step_by(HATCH - 1) {
            canvas.path([(left, y), (right, y)], 1, MUTED);
        }
    }
    canvas.path([(left, top), (right, top), (right, bottom), (left, bottom), (left, top)], 1, INK);
}

pub(crate) fn draw(measurement: &Measurement) -> Result<Option<Picture>> {
    let arms = || measurement.arms.iter().filter_map(|arm| Some((arm, arm.outcome.shares?)));
    if arms().all(|(_, shares)| shares == Shares::without_transfer()) {
        return Ok(None);
    }
    let subject = phrase::subject(measurement);
    let mut canvas = Canvas::new(&subject, "Shares of each arm's own pass");
    let at = |share: f64| LEFT + (share.clamp(0.0, 1.0) * f64::from(RIGHT - LEFT)).round() as i32;
    for (arm, shares) in arms() {
        let parts = [shares.upload, shares.compute, shares.readback].map(|share| share.get());
        let figures = PHASES.iter().zip(parts).map(|(phase, share)| format!("{phase} {}", number::percent(share)));
        canvas.caption(phrase::name(measurement, arm), &figures.collect::<Vec<_>>().join(", "));
        let (top, mut sum) = (canvas.y + 1, 0.0);
        canvas.fill((LEFT, top), (RIGHT, top + ROW), TRACK);
        for (phase, share) in PHASES.iter().zip(parts) {
            block(&mut canvas, phase, (at(sum), at(sum + share)), (top, top + ROW));
            sum += share;
        }
        canvas.y = top + ROW + 7;
    }
    let (mut x, top) = (LEFT, canvas.y + 4);
    for phase in PHASES {
        block(&mut canvas, phase, (x, x + 24), (top, top + 12));
        canvas.label(phase, (x + 30, top + 6), HPos::Left, INK);
        x += 48 + width(phase);
    }
    canvas.y = top + LINE;
    canvas.note(
        "Each share is the most that removing its phase could save. An empty end is time that no phase explains.",
    );
    canvas.picture("shares", format!("Shares of upload, compute and readback, for {subject}"))
}
