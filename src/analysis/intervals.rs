//! Intervals for figures of accuracy. The unit is always the input: its tokens, words or boxes come in clusters.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use statrs::distribution::{Beta, ContinuousCDF, Gamma, Normal, StudentsT};

pub(crate) const USUAL_CONFIDENCE: f64 = 0.95;
/// No run scores more inputs, so advice to use more would be of no use.
const MOST_INPUTS: f64 = 1e6;

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Interval {
    pub low: f64,
    pub high: f64,
}

impl Interval {
    /// For a figure that is 1 less its loss.
    pub(crate) fn mirrored(self) -> Self {
        Self { low: 1.0 - self.high, high: 1.0 - self.low }
    }
}

/// What the inputs show of a loss, which is better the smaller it is.
#[derive(Debug, Clone)]
pub enum Losses {
    /// Each input is right or wrong.
    Share { wrong: f64, inputs: f64 },
    /// The same for two arms, as their difference: `lost` are right in the first alone, and `won` in the second alone.
    Paired { lost: f64, won: f64, inputs: f64 },
    /// A mean or a ratio of sums, less any `gain`.
    Sums { loss: Sum, gain: Option<Sum>, whole: f64, inputs: f64 },
    /// A ratio of sums of either sign, with its standard error.
    Student { mean: f64, error: f64, inputs: f64 },
    /// A percentile of these values, with what is known of the share `above` it.
    Tail { above: Box<Losses>, sorted: Arc<[f32]> },
    /// The outputs are the same to the bit.
    None,
}

/// The total of amounts that are not negative.
#[derive(Debug, Clone, Copy)]
pub struct Sum {
    total: f64,
    variance: f64,
    largest: f64,
    /// What an input that was not seen might add.
    unseen: f64,
}

impl Sum {
    /// Fay and Feuer's gamma interval. Losses are skewed, and a small sample tends to miss the worst, so the upper end
    /// allows for one more input that is `unseen`. That also keeps it open where no input had any loss.
    fn interval(&self, scale: f64, tail: f64) -> Interval {
        let quantile = |mean: f64, variance: f64, at| {
            // On the scale of the mean, since the library searches to a fixed absolute precision.
            let shape = mean * mean / variance;
            Gamma::new(shape, shape).map_or(mean, |gamma| mean * invert(|x| gamma.cdf(x) >= at, 0.0, 1e3))
        };
        let (total, variance) = (self.total * scale, self.variance * scale);
        Interval {
            low: quantile(total, variance + self.largest.powi(2), tail),
            high: quantile(total + self.unseen, variance + self.unseen.powi(2), 1.0 - tail),
        }
    }
}

/// The point in `low..high` from which `is_past` holds.
fn invert(is_past: impl Fn(f64) -> bool, mut low: f64, mut high: f64) -> f64 {
    for _ in 0..60 {
        let middle = low.midpoint(high);
        if is_past(middle) { high = middle } else { low = middle }
    }
    high
}

impl Losses {
    /// From each input's loss and its whole, such as errors and words. With `counts_errors`, any input may be wholly wrong.
    pub fn of(inputs: &[(f64, f64)], counts_errors: bool, is_difference: bool) -> Self {
        let (count, whole) = (inputs.len() as f64, inputs.iter().map(|(_, whole)| whole).sum::<f64>());
        let with = |value: f64| inputs.iter().filter(|(loss, _)| *loss == value).count() as f64;
        let is_yes_or_no = inputs.iter().all(|&(loss, whole)| whole == 1.0 && (loss == 0.0 || loss.abs() == 1.0));
        match (counts_errors && is_yes_or_no, is_difference) {
            (true, false) => return Self::Share { wrong: with(1.0), inputs: count },
            (true, true) => return Self::Paired { lost: with(1.0), won: with(-1.0), inputs: count },
            (false, _) => {}
        }
        let sum = |sign: f64| {
            let amounts = || inputs.iter().map(|&(loss, whole)| ((loss * sign).max(0.0), whole));
            let total: f64 = amounts().map(|(amount, _)| amount).sum();
            let largest = amounts().map(|(amount, _)| amount).fold(0.0, f64::max);
            // The two sides of a difference are added as if independent, which holds for their squares about 0.
            let centre = if is_difference { 0.0 } else { total / whole };
            let variance = amounts().map(|(amount, whole)| (amount - centre * whole).powi(2)).sum::<f64>();
            /// Fewer inputs say nothing of how far losses spread.
            const FEWEST: f64 = 5.0;
            let is_blind = counts_errors || count < FEWEST || inputs.iter().all(|(loss, _)| *loss == 0.0);
            let unseen = (2.0 * largest - total / count).max(if is_blind { whole / count } else { 0.0 });
            Sum { total, variance: variance * count / (count - 1.0).max(1.0), largest, unseen }
        };
        Self::Sums { loss: sum(1.0), gain: is_difference.then(|| sum(-1.0)), whole, inputs: count }
    }

    /// For parts that are about normal, as the sums of a window's log-likelihoods are. One input shows no spread.
    pub fn student(inputs: &[(f64, f64)]) -> Option<Self> {
        let (count, whole) = (inputs.len() as f64, inputs.iter().map(|(_, whole)| whole).sum::<f64>());
        let mean = inputs.iter().map(|(part, _)| part).sum::<f64>() / whole;
        let squares: f64 = inputs.iter().map(|(part, whole)| (part - mean * whole).powi(2)).sum();
        (count > 1.0).then(|| Self::Student {
            mean,
            error: (squares * count / (count - 1.0)).sqrt() / whole,
            inputs: count,
        })
    }

    pub fn interval(&self, confidence: f64) -> Interval {
        self.with_more_inputs(1.0, confidence)
    }

    /// The interval that `scale` times the inputs would give, if they were like these.
    fn with_more_inputs(&self, scale: f64, confidence: f64) -> Interval {
        let tail = (1.0 - confidence) / 2.0;
        let z = Normal::standard().inverse_cdf(1.0 - tail);
        match *self {
            Self::None => Interval { low: 0.0, high: 0.0 },
            Self::Student { mean, error, inputs } => {
                let student = StudentsT::new(0.0, 1.0, inputs * scale - 1.0);
                let half = student.map_or(z, |student| student.inverse_cdf(1.0 - tail)) * error / scale.sqrt();
                Interval { low: mean - half, high: mean + half }
            }
            Self::Tail { ref above, ref sorted } => {
                let levels = above.with_more_inputs(scale, confidence).mirrored();
                Interval { low: quantile(sorted, levels.low), high: quantile(sorted, levels.high) }
            }
            Self::Share { wrong, inputs } => wilson(wrong / inputs, inputs * scale, z),
            Self::Paired { lost, won, inputs } => tango(lost * scale, won * scale, inputs * scale, z),
            Self::Sums { loss, gain, whole, .. } => {
                let sides = |sum: Sum| {
                    let (Interval { low, high }, total) = (sum.interval(scale, tail), sum.total * scale);
                    [total, (total - low).max(0.0), high - total]
                };
                // Zou and Donner's way of joining two intervals into one for the difference.
                let ([loss, less, more], [gain, less_gain, more_gain]) = (sides(loss), gain.map_or([0.0; 3], sides));
                let (centre, whole) = (loss - gain, whole * scale);
                Interval {
                    low: (centre - less.hypot(more_gain)) / whole,
                    high: (centre + more.hypot(less_gain)) / whole,
                }
            }
        }
    }

    /// Whether the loss is surely over `limit`. After a few errors a score interval's lower end is too high, so their
    /// share is also held against the exact one, Clopper and Pearson's.
    pub fn is_surely_over(&self, limit: f64, confidence: f64) -> bool {
        let is_exactly_over = match *self {
            Self::Share { wrong, inputs } | Self::Paired { lost: wrong, inputs, .. } if limit > 0.0 => {
                Beta::new(wrong, inputs - wrong + 1.0).is_ok_and(|beta| beta.cdf(limit) < (1.0 - confidence) / 2.0)
            }
            _ => true,
        };
        self.interval(confidence).low > limit && is_exactly_over
    }

    /// About how many inputs like these would leave `limit` outside the interval.
    pub fn inputs_to_decide(&self, limit: f64, confidence: f64) -> Option<usize> {
        let (Self::Share { inputs, .. }
        | Self::Paired { inputs, .. }
        | Self::Sums { inputs, .. }
        | Self::Student { inputs, .. }) = *self
        else {
            return None;
        };
        let decides = |count: f64| {
            let Interval { low, high } = self.with_more_inputs(count / inputs, confidence);
            high <= limit || low > limit
        };
        let count = decides(MOST_INPUTS).then(|| invert(decides, inputs, MOST_INPUTS))?.max(inputs + 1.0);
        let step = 10_f64.powf((count.log10().floor() - 1.0).max(0.0));
        Some(((count / step).ceil() * step) as usize)
    }
}

fn wilson(share: f64, inputs: f64, z: f64) -> Interval {
    let extra = z * z / inputs;
    let (centre, half) = (share + extra / 2.0, (extra * share * (1.0 - share) + extra * extra / 4.0).sqrt());
    Interval {
        low: if share == 0.0 { 0.0 } else { (centre - half) / (1.0 + extra) },
        high: if share == 1.0 { 1.0 } else { (centre + half) / (1.0 + extra) },
    }
}

/// Tango's score interval: the differences that a score test, with the likeliest share of `won`, does not reject.
fn tango(lost: f64, won: f64, inputs: f64, z: f64) -> Interval {
    let score = |difference: f64| {
        let b = -lost - won + (2.0 * inputs - lost + won) * difference;
        let root = (b * b + 8.0 * inputs * won * difference * (1.0 - difference)).max(0.0).sqrt();
        let share_won = (root - b) / (4.0 * inputs);
        (lost - won - inputs * difference) / (inputs * (2.0 * share_won + difference * (1.0 - difference))).sqrt()
    };
    let centre = (lost - won) / inputs;
    Interval { low: invert(|at| score(at) <= z, -1.0, centre), high: invert(|at| score(at) <= -z, centre, 1.0) }
}

/// Between neighbours it is linear, as in NumPy and llama.cpp.
pub(super) fn quantile(sorted: &[f32], level: f64) -> f64 {
    let place = level.clamp(0.0, 1.0) * (sorted.len() - 1) as f64;
    let [low, high] = [place.floor(), place.ceil()].map(|at| f64::from(sorted[at as usize]));
    low + (high - low) * place.fract()
}
