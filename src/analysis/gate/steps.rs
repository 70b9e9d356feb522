//! Where a series stepped from one level to another.

use std::ops::Range;

use statrs::statistics::Statistics;

use super::Measure;
use super::moments::is_unlikely;
use super::track::SETTLED;
use crate::analysis::stats::median;

/// The chance that steady noise is given a step.
const STEP_RATE: f64 = 0.001;
/// An entry this many typical moves from both its neighbours is a spike. That is about six standard deviations.
const SPIKE: f64 = 6.0;

/// Each lone spike replaced by its nearer neighbour, so that it neither makes a step nor hides one.
fn without_spikes(values: &[f64]) -> Vec<f64> {
    let mut calm = values.to_vec();
    if values.len() > SETTLED {
        let limit = SPIKE * median(values.windows(2).map(|pair| (pair[1] - pair[0]).abs()));
        for (at, value) in calm.iter_mut().enumerate() {
            let from = at.saturating_sub(1).min(values.len() - 3);
            let (a, b, c) = (values[from], values[from + 1], values[from + 2]);
            let middle = f64::max(f64::min(a, b), f64::min(f64::max(a, b), c));
            if (*value - middle).abs() > limit {
                *value = middle;
            }
        }
    }
    calm
}

/// The split with the largest two-sample t, if that is unlikely even as the best of all splits. The noise comes from
/// successive differences, which other steps hardly inflate, and which have two thirds of the degrees of freedom.
fn best_split(values: &[f64]) -> Option<usize> {
    let (n, total) = (values.len() as f64, values.iter().sum::<f64>());
    let (mut before, mut best) = (*values.first()?, None::<(usize, f64, f64)>);
    for at in 2..values.len() - 1 {
        before += values[at - 1];
        let (left, right) = (at as f64, n - at as f64);
        let (gap, scale) = (((total - before) / right - before / left).abs(), (1.0 / left + 1.0 / right).sqrt());
        if best.is_none_or(|(_, best_gap, best_scale)| gap / scale > best_gap / best_scale) {
            best = Some((at, gap, scale));
        }
    }
    let (at, gap, scale) = best?;
    let moves = values[..at].windows(2).chain(values[at..].windows(2));
    let noise = (moves.map(|pair| (pair[1] - pair[0]).powi(2)).sum::<f64>() / (2.0 * (n - 2.0))).sqrt();
    let unlikely = is_unlikely(gap, noise * scale, (n - 2.0) * 2.0 / 3.0, STEP_RATE / (2.0 * (n - 3.0)));
    unlikely.then_some(at)
}

/// Binary segmentation, and then neighbours that differ by less than the floor are joined again.
pub(super) fn levels_of_badness(measure: Measure, values: &[f64]) -> Vec<Range<usize>> {
    let calm = without_spikes(values);
    let (mut open, mut levels) = (Vec::from_iter(std::iter::once(0..calm.len())), Vec::<Range<usize>>::new());
    while let Some(range) = open.pop() {
        if let Some(at) = best_split(&calm[range.clone()]) {
            open.extend([range.start + at..range.end, range.start..range.start + at]);
            continue;
        }
        let is_near = |last: &Range<usize>| {
            let level = (&calm[last.clone()]).mean();
            ((&calm[range.clone()]).mean() - level).abs() <= measure.floor(level)
        };
        match levels.last_mut() {
            Some(last) if is_near(last) => last.end = range.end,
            _ => levels.push(range),
        }
    }
    levels
}

/// The stretches between steps, in order. They cover `values`, all of which must be known.
pub fn levels(measure: Measure, values: &[f64]) -> Vec<Range<usize>> {
    levels_of_badness(measure, &values.iter().map(|&value| measure.badness(value)).collect::<Vec<_>>())
}
