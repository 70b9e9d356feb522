//! Named amounts, one bar each.

use anyhow::Result;

use super::canvas::{BLUE, Canvas, INK, LEFT, ORANGE, PAPER, RIGHT, TRACK};
use crate::report::block::Picture;

const HEIGHT: i32 = 10;
/// A bar over so many limits is cut, so that those near the limit can be told apart.
const MOST_LIMITS: f64 = 4.0;

pub(crate) struct Bar {
    pub name: String,
    pub figures: String,
    pub value: Option<f64>,
    /// It is drawn filled.
    pub is_marked: bool,
}

pub(crate) fn bars(
    name: &'static str,
    title: &str,
    about: &str,
    bars: &[Bar],
    limit: Option<f64>,
) -> Result<Option<Picture>> {
    let Some(largest) = bars.iter().filter_map(|bar| bar.value).reduce(f64::max) else { return Ok(None) };
    let end = limit.map_or(largest, |limit| largest.clamp(limit * 1.25, limit * MOST_LIMITS)).max(f64::MIN_POSITIVE);
    let at = |value: f64| LEFT + ((value / end).clamp(0.0, 1.0) * f64::from(RIGHT - LEFT)).round() as i32;
    let mut canvas = Canvas::new(title, about);
    for bar in bars {
        canvas.caption(&bar.name, &bar.figures);
        let (top, bottom) = (canvas.y + 2, canvas.y + 2 + HEIGHT);
        canvas.fill((LEFT, top), (RIGHT, bottom), TRACK);
        if let Some(right) = bar.value.map(at) {
            canvas.fill((LEFT, top), (right, bottom), if bar.is_marked { BLUE } else { PAPER });
            canvas.path([(LEFT, top), (right, top), (right, bottom), (LEFT, bottom), (LEFT, top)], 1, INK);
        }
        limit.into_iter().for_each(|limit| canvas.path([(at(limit), top - 3), (at(limit), bottom + 3)], 3, ORANGE));
        canvas.y = bottom + 7;
    }
    if largest > end {
        canvas.note(&format!("Bars are cut at {MOST_LIMITS} times the limit."));
    }
    canvas.picture(name, title.to_owned())
}
