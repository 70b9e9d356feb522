//! Where a series stepped, and whether its newest entry is worse than its own spread explains.

use std::ops::Range;

use statrs::distribution::{ContinuousCDF, StudentsT};

use super::stats::median;

/// With fewer earlier entries, a spread is a guess.
pub const FEWEST: usize = 5;
/// A new level is the usual one after this many entries: a week of nights, which outlasts a weekend.
pub const SETTLED: usize = 7;
/// Older entries add little to the estimate of a spread, and speak of other conditions.
const WINDOW: usize = 60;
/// False alarms allowed to one series, and to all together. They are under the promised 1% and 5%, since choosing the
/// history from the data adds a few.
const SERIES_RATE: f64 = 0.008;
const NIGHT_RATE: f64 = 0.03;
/// The chance that steady noise is given a step, or has an entry set aside as a stray.
const STEP_RATE: f64 = 0.001;
/// The entries just before the newest are kept out of its history while each is this unlikely.
const SUSPECT_RATE: f64 = 0.01;
/// No test here has a rate over 1%, so a smaller t passes without the cost of finding its tail.
const LEAST_T: f64 = 2.3;
/// An entry this many typical moves from both its neighbours is a spike. That is about six standard deviations.
const SPIKE: f64 = 6.0;
/// Accuracy moves by less than this when sums are merely done in another order.
const ROUNDING: f64 = 1e-5;

/// Which way a figure of accuracy gets worse.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Direction {
    /// Best at 1.
    Score,
    /// Best at 0.
    Errors,
    /// Best at 0, and of any order of magnitude.
    Distance,
    /// Best when large.
    Length,
}

/// `chunks` and `positives` describe the inputs, so they have no direction.
const DIRECTIONS: &[(Direction, &[&str])] = &[
    (Direction::Score, &["cosine_mean", "cosine_min", "identical", "exact_match", "decision_agreement"]),
    (Direction::Score, &["top1_agreement", "top5_agreement", "top1_truth"]),
    (Direction::Score, &["iou_mean", "iou_min", "mask_iou_mean", "mask_iou_min"]),
    (Direction::Errors, &["wer", "wer_truth", "missed", "extra"]),
    (Direction::Distance, &["max_abs_diff", "max_abs_diff_truth"]),
    (Direction::Length, &["first_divergence"]),
];

/// Something that a series follows.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Measure {
    Time,
    Size,
    Memory,
    Accuracy(&'static str, Direction),
}

impl Measure {
    /// `None` for a figure that is neither better nor worse for being larger.
    pub fn of_figure(name: &str) -> Option<Self> {
        DIRECTIONS.iter().find_map(|&(direction, names)| {
            names.iter().find(|&&known| known == name).map(|&known| Self::Accuracy(known, direction))
        })
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Time => "time",
            Self::Size => "size",
            Self::Memory => "memory",
            Self::Accuracy(name, _) => name,
        }
    }

    /// On a scale where noise is about symmetric, and more is worse.
    fn badness(self, value: f64) -> f64 {
        match self {
            Self::Accuracy(_, Direction::Score) => 1.0 - value,
            Self::Accuracy(_, Direction::Errors) => value,
            Self::Accuracy(_, Direction::Distance) => value.max(ROUNDING).ln(),
            Self::Accuracy(_, Direction::Length) => -value,
            _ => value.ln(),
        }
    }

    /// The least change of badness that counts, however steady the series is.
    fn floor(self, level: f64) -> f64 {
        match self {
            // The default margin of a verdict.
            Self::Time => 0.02,
            // More than a file's metadata.
            Self::Size => 0.005,
            // Peaks of memory jump by whole arenas.
            Self::Memory => 0.05,
            // The largest of many differences is the least steady figure.
            Self::Accuracy(_, Direction::Distance) => 0.1,
            Self::Accuracy(..) => ROUNDING.max(level.abs() * 0.01),
        }
    }

    /// Its part of a series' false alarms. Time is the noisiest, so it needs the most.
    fn share(self, figures: usize) -> f64 {
        match self {
            Self::Time => 0.6,
            Self::Memory => 0.25,
            Self::Size => 0.05,
            Self::Accuracy(..) => 0.1 / figures as f64,
        }
    }
}

fn mean(values: &[f64]) -> f64 {
    values.iter().sum::<f64>() / values.len() as f64
}

pub fn deviation(values: &[f64]) -> f64 {
    let centre = mean(values);
    (values.iter().map(|value| (value - centre) * (value - centre)).sum::<f64>() / (values.len() - 1) as f64).sqrt()
}

/// Whether Student's t gives `gap` ÷ `error` a one-sided chance under `rate`.
fn is_unlikely(gap: f64, error: f64, freedom: f64, rate: f64) -> bool {
    let t = gap / error.max(f64::EPSILON);
    t > LEAST_T && StudentsT::new(0.0, 1.0, freedom).is_ok_and(|curve| curve.sf(t) < rate)
}

/// Whether a gap from the mean of `history` is over the floor, and outside the prediction limit t · s · √(1 + 1/n).
fn stands_out(measure: Measure, history: &[f64], gap: impl Fn(f64) -> f64, rate: f64) -> bool {
    let (n, level) = (history.len() as f64, mean(history));
    let gap = gap(level);
    gap > measure.floor(level) && is_unlikely(gap, deviation(history) * (1.0 + 1.0 / n).sqrt(), n - 1.0, rate)
}

/// Each lone spike replaced by its nearer neighbour, so that it neither makes a step nor hides one.
fn without_spikes(values: &[f64]) -> Vec<f64> {
    let mut calm = values.to_vec();
    if values.len() > SETTLED {
        let limit = SPIKE * median(values.windows(2).map(|pair| (pair[1] - pair[0]).abs()));
        for (at, value) in calm.iter_mut().enumerate() {
            let from = at.saturating_sub(1).min(values.len() - 3);
            let (a, b, c) = (values[from], values[from + 1], values[from + 2]);
            let middle = a.min(b).max(a.max(b).min(c));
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
fn levels_of_badness(measure: Measure, values: &[f64]) -> Vec<Range<usize>> {
    let calm = without_spikes(values);
    let (mut open, mut levels) = (Vec::from_iter(std::iter::once(0..calm.len())), Vec::<Range<usize>>::new());
    while let Some(range) = open.pop() {
        if let Some(at) = best_split(&calm[range.clone()]) {
            open.extend([range.start + at..range.end, range.start..range.start + at]);
            continue;
        }
        let is_near = |last: &Range<usize>| {
            let level = mean(&calm[last.clone()]);
            (mean(&calm[range.clone()]) - level).abs() <= measure.floor(level)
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

/// The entries that the newest is held against: the latest settled level, else the longest, less any last few that
/// were all too high themselves.
fn usual(measure: Measure, history: &[f64]) -> Option<Range<usize>> {
    let levels = levels_of_badness(measure, history);
    let settled = levels.iter().rfind(|level| level.len() >= SETTLED);
    let level = settled.or_else(|| levels.iter().rev().max_by_key(|level| level.len()))?;
    let Range { start, end } = Some(level.clone()).filter(|level| level.len() >= FEWEST)?;
    let is_suspect = |&from: &usize| {
        let least = history[from..end].iter().copied().fold(f64::INFINITY, f64::min);
        stands_out(measure, &history[start..from], |level| least - level, SUSPECT_RATE)
    };
    Some(start..((start + FEWEST).max(end.saturating_sub(SETTLED - 1))..end).find(is_suspect).unwrap_or(end))
}

/// Rosner's test for outliers, so that a bad night long ago does not widen the limit.
fn without_strays(measure: Measure, history: &[f64]) -> Vec<f64> {
    let (mut sorted, centre, n) = (history.to_vec(), median(history.iter().copied()), history.len());
    sorted.sort_unstable_by(|a, b| (a - centre).abs().total_cmp(&(b - centre).abs()));
    let rate = STEP_RATE / (2 * n) as f64;
    let is_stray = |&at: &usize| stands_out(measure, &sorted[..at], |level| (sorted[at] - level).abs(), rate);
    let kept = (FEWEST.max(n - n / 5)..n).find(is_stray).unwrap_or(n);
    sorted.truncate(kept);
    sorted
}

/// One measure in each entry of a series, oldest first. `None` where the arm failed or the figure was null.
#[derive(Debug, Clone)]
pub struct Track {
    pub measure: Measure,
    pub values: Vec<Option<f64>>,
}

#[derive(Debug, Clone, PartialEq)]
pub struct Regression {
    pub measure: Measure,
    /// `None` where it can no longer be measured.
    pub value: Option<f64>,
    /// The median of the entries that it was held against.
    pub usual: f64,
    /// The place in the series of the last of those entries.
    pub last_good: usize,
}

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Ruling {
    /// Whether any measure had the history to be judged.
    pub judged: bool,
    pub regressions: Vec<Regression>,
}

impl Track {
    /// The latest known values before the newest entry, with their places.
    fn history(&self) -> (Vec<usize>, Vec<f64>) {
        let earlier = self.values.iter().enumerate().rev().skip(1);
        let known: Vec<_> = earlier.filter_map(|(at, value)| Some((at, (*value)?))).take(WINDOW).collect();
        known.into_iter().rev().unzip()
    }

    /// `None` where the history is too short.
    fn judge(&self, rate: f64) -> Option<Option<Regression>> {
        let (measure, value, (places, history)) = (self.measure, *self.values.last()?, self.history());
        let Some(newest) = value.map(|value| measure.badness(value)) else {
            return Some(Some(Regression { measure, value, usual: *history.last()?, last_good: *places.last()? }));
        };
        let badness: Vec<_> = history.iter().map(|&value| measure.badness(value)).collect();
        let range = usual(measure, &badness)?;
        let worse =
            stands_out(measure, &without_strays(measure, &badness[range.clone()]), |level| newest - level, rate);
        let last_good = places[range.end - 1];
        Some(worse.then(|| Regression { measure, value, usual: median(history[range].iter().copied()), last_good }))
    }
}

/// Judges the newest entry of each series, sharing the false alarms among those that are long enough.
pub fn judge(all: &[Vec<Track>]) -> Vec<Ruling> {
    let long = all.iter().filter(|tracks| tracks.iter().any(|track| track.values.len() > FEWEST)).count();
    let rate = SERIES_RATE.min(NIGHT_RATE / long.max(1) as f64);
    let rule = |tracks: &Vec<Track>| {
        let figures = tracks.iter().filter(|track| matches!(track.measure, Measure::Accuracy(..))).count();
        let found: Vec<_> =
            tracks.iter().filter_map(|track| track.judge(rate * track.measure.share(figures))).collect();
        Ruling { judged: !found.is_empty(), regressions: found.into_iter().flatten().collect() }
    };
    all.iter().map(rule).collect()
}
