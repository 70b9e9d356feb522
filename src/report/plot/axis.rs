//! From values to pixels, with round ticks whose labels never touch.

use plotters::style::text_anchor::HPos;

use super::canvas::{BAND, Canvas, GRID, INK, LEFT, LINE, MUTED, RIGHT, TRACK, width};
use crate::text::number;

/// Values beyond these powers of ten are drawn at the axis's end.
const POWERS: std::ops::RangeInclusive<i32> = -40..=40;
const MOST_TICKS: f64 = 7.0;
/// The part of the values' range that is left free at each end.
const PADDING: f64 = 0.06;

pub(crate) struct Axis {
    log: bool,
    /// As logarithms, where the axis is of those.
    range: (f64, f64),
    /// Upright axes run from the larger pixel to the smaller.
    pixels: (i32, i32),
    ticks: Vec<(i32, String)>,
}

/// Parsed, because `powi` differs between machines.
fn decimal(digits: i64, power: i32) -> f64 {
    format!("{digits}e{power}").parse().unwrap_or(0.0)
}

fn round_numbers(digits: &[i64]) -> impl Iterator<Item = (i64, i32)> {
    POWERS.flat_map(move |power| digits.iter().map(move |&digit| (digit, power)))
}

fn even_steps(low: f64, high: f64) -> Vec<f64> {
    let step = round_numbers(&[1, 2, 5]).find(|&(digit, power)| (high - low) / decimal(digit, power) <= MOST_TICKS);
    let Some((digit, power)) = step else { return Vec::new() };
    let first = (low / decimal(digit, power)).floor() as i64;
    (0..=MOST_TICKS as i64 + 1).map(|index| decimal(first.saturating_add(index).saturating_mul(digit), power)).collect()
}

/// The least and the greatest.
pub(crate) fn extent(values: impl IntoIterator<Item = f64>) -> Option<(f64, f64)> {
    let finite = values.into_iter().filter(|value| value.is_finite());
    finite.map(|value| (value, value)).reduce(|(low, high), (value, _)| (low.min(value), high.max(value)))
}

pub(crate) fn times(ratio: f64) -> String {
    format!("{}×", number::exact(ratio))
}

impl Axis {
    fn new(log: bool, (low, high): (f64, f64), least_padding: f64, pixels: (i32, i32)) -> Self {
        let padding = ((high - low) * PADDING).max(least_padding);
        Self { log, range: (low - padding, high + padding), pixels, ticks: Vec::new() }
    }

    pub(crate) fn log(values: impl IntoIterator<Item = f64>, pixels: (i32, i32), print: fn(f64) -> String) -> Self {
        let (low, high) = extent(values.into_iter().filter(|&value| value > 0.0)).unwrap_or((1.0, 1.0));
        let axis = Self::new(true, (low.ln(), high.ln()), 0.01, pixels);
        let round = |digits| round_numbers(digits).map(|(digit, power)| decimal(digit, power)).collect();
        let ticks = match high / low {
            ..6.0 => even_steps(low * 0.99, high * 1.01),
            ..300.0 => round(&[1, 2, 5]),
            _ => round(&[1]),
        };
        axis.with_ticks(ticks, print)
    }

    pub(crate) fn linear(values: impl IntoIterator<Item = f64>, pixels: (i32, i32), print: fn(f64) -> String) -> Self {
        let (low, high) = extent(values).unwrap_or((0.0, 1.0));
        let axis = Self::new(false, (low, high), if low == high { 0.01 } else { 0.0 }, pixels);
        axis.with_ticks(even_steps(low, high), print)
    }

    /// Where labels would touch, the one nearer to 1 stays.
    fn with_ticks(mut self, mut values: Vec<f64>, print: fn(f64) -> String) -> Self {
        let (from, to) = self.pixels;
        values.retain(|&value| (0.0..=1.0).contains(&self.fraction(value)));
        values.sort_by(|a, b| (a - 1.0).abs().total_cmp(&(b - 1.0).abs()));
        for value in values {
            let (at, label) = (self.at(value), print(value));
            let room = |other: &str| if from > to { LINE } else { (width(&label) + width(other)) / 2 + 8 };
            if self.ticks.iter().all(|(other, text)| (at - other).abs() >= room(text)) {
                self.ticks.push((at, label));
            }
        }
        self
    }

    fn fraction(&self, value: f64) -> f64 {
        let (low, high) = self.range;
        (if self.log { value.ln() } else { value } - low) / (high - low)
    }

    pub(crate) fn at(&self, value: f64) -> i32 {
        let (from, to) = self.pixels;
        // Machines differ in a logarithm's last digit. The nudge keeps that from deciding an exact tie.
        from + (self.fraction(value).clamp(0.0, 1.0) * f64::from(to - from) + 0.500_123).floor() as i32
    }

    /// The room that an upright axis's labels take at the left.
    pub(crate) fn gutter(&self) -> i32 {
        LEFT + self.ticks.iter().map(|(_, label)| width(label)).max().unwrap_or(0) + 6
    }

    /// The ground of a level axis, between two heights.
    pub(crate) fn track(&self, canvas: &mut Canvas, top: i32, bottom: i32) {
        canvas.fill((self.pixels.0, top), (self.pixels.1, bottom), TRACK);
        for &(x, _) in &self.ticks {
            canvas.path([(x, top), (x, bottom)], 1, GRID);
        }
    }

    /// The line at 1, and the margin around it.
    pub(crate) fn unity(&self, canvas: &mut Canvas, margin: f64, top: i32, bottom: i32) {
        if margin > 0.0 {
            canvas.fill((self.at(1.0 - margin), top), (self.at(1.0 + margin), bottom), BAND);
        }
        canvas.path([(self.at(1.0), top), (self.at(1.0), bottom)], 1, INK);
    }

    /// A level axis's labels, as the canvas's next line.
    pub(crate) fn labels(&self, canvas: &mut Canvas) {
        for (x, label) in &self.ticks {
            if x - width(label) / 2 >= 0 && x + width(label) / 2 <= RIGHT + LEFT {
                canvas.label(label, (*x, canvas.y + LINE / 2), HPos::Center, MUTED);
            }
        }
        canvas.y += LINE + 4;
    }

    /// An upright axis's labels, and its lines from `left` on.
    pub(crate) fn rules(&self, canvas: &mut Canvas, left: i32) {
        for (y, label) in &self.ticks {
            canvas.path([(left, *y), (RIGHT, *y)], 1, GRID);
            canvas.label(label, (left - 6, *y), HPos::Right, MUTED);
        }
    }
}
