//! From the samples of replicates to each arm's ratios and verdict.

use std::time::Duration;

use super::stats::{Shift, SignedRank, median, median_interval, quantile};
use super::{Estimate, Finding, Ratio, Share, Verdict};

/// The looks' last number of replicates.
pub(crate) const MOST_REPLICATES: usize = 80;

/// The looks of a plan that also asks about a limit, a precision or a choice.
pub(crate) const LONG_LOOKS: [usize; 6] = [10, 20, 40, MOST_REPLICATES, 160, 320];
/// An arm's slow passes stand out when its p90 ÷ median is this many times the other arm's.
const TAIL_STANDS_OUT: f64 = 1.5;

/// Under this many samples, the 90th percentile is one stray pass.
const TAIL_SAMPLES: usize = 50;

/// A total is measured once, with no interval, so it must miss a bound by this much to contradict it.
const TOTAL_NOISE: f64 = 0.05;

/// One arm's timed samples in one replicate, as nanoseconds a pass.
#[derive(Debug, Clone)]
pub struct Bursts {
    samples: Vec<f64>,
    /// The median logarithm of the bursts' medians. On a busy machine some whole bursts are slow.
    by_median: f64,
    by_minimum: f64,
    by_mean: f64,
    /// For a decode loop, the same for its first token and its later ones, where it had any.
    parts: Vec<Option<Bursts>>,
}

impl Bursts {
    pub fn new(bursts: &[Vec<f64>]) -> Self {
        // A sample of zero, from a clock too coarse for it, has no logarithm.
        let score = |pick: fn(&[f64]) -> f64| median(bursts.iter().map(|burst| pick(burst).max(1.0).ln()));
        Self {
            by_median: score(|burst| median(burst.iter().copied())),
            by_minimum: score(minimum),
            by_mean: (bursts.iter().flatten().sum::<f64>() / bursts.iter().flatten().count() as f64).max(1.0).ln(),
            samples: bursts.concat(),
            parts: Vec::new(),
        }
    }

    pub(crate) fn with_parts(self, parts: &[Vec<Vec<f64>>; 2]) -> Self {
        let happened = |part: &&Vec<Vec<f64>>| part.iter().flatten().any(|&ns| ns > 0.0);
        Self {
            parts: parts.iter().map(|part| Some(part).filter(happened).map(|part| Self::new(part))).collect(),
            ..self
        }
    }

    pub fn part(&self, index: usize) -> Option<Self> {
        self.parts.get(index)?.clone()
    }

    pub(crate) fn typical(&self) -> Duration {
        nanoseconds(self.by_median.exp())
    }
}

fn minimum(samples: &[f64]) -> f64 {
    samples.iter().copied().fold(f64::INFINITY, f64::min)
}

fn nanoseconds(ns: f64) -> Duration {
    Duration::try_from_secs_f64(ns / 1e9).unwrap_or_default()
}

/// An arm's absolute figures, for the terminal and never for the ledger.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Clock {
    pub median: Duration,
    pub min: Duration,
    /// The median of its loads.
    pub load: Option<Duration>,
    /// Its load and first pass in a new process.
    pub first_answer: Option<Duration>,
    /// Bytes at the peak, and held between passes.
    pub memory: Option<(u64, u64)>,
    /// Tokens a second: those of the prompt until the first new one, and the later ones.
    pub prefill_rate: Option<f64>,
    pub decode_rate: Option<f64>,
    /// The share of each budget that it uses.
    pub used: Vec<Option<f64>>,
}

impl Clock {
    pub fn of(replicates: &[Bursts]) -> Option<Self> {
        let samples: Vec<f64> = replicates.iter().flat_map(|bursts| &bursts.samples).copied().collect();
        (!samples.is_empty()).then(|| Self {
            min: nanoseconds(minimum(&samples)),
            median: nanoseconds(median(samples)),
            ..Self::default()
        })
    }
}

/// The rules of one look at the replicates so far.
pub(crate) struct Look {
    ranks: SignedRank,
    error_rate: f64,
    replicates: usize,
    margin: f64,
    /// Added to both sides of each interval, as a logarithm, for error that the replicates cannot show.
    allowance: f64,
    /// One tick of the timer ÷ the shortest sample. Rounding can be the same in every replicate.
    rounding: f64,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) struct Judgement {
    pub verdict: Verdict,
    pub time: Estimate,
    pub best: Estimate,
}

impl Look {
    pub(crate) fn new(replicates: usize, error_rate: f64, margin: f64, allowance: f64, rounding: f64) -> Self {
        let allowance = allowance + rounding.ln_1p();
        Self { ranks: SignedRank::new(replicates, error_rate), error_rate, replicates, margin, allowance, rounding }
    }

    /// The ratio of single durations, such as loads, in nanoseconds.
    pub(crate) fn ratio(&self, arm: &[f64], baseline: &[f64]) -> Estimate {
        self.estimate(arm, baseline, |ns| ns.max(1.0).ln())
    }

    fn estimate<T>(&self, arm: &[T], baseline: &[T], score: fn(&T) -> f64) -> Estimate {
        let differences: Vec<f64> =
            arm.iter().zip(baseline).map(|(arm, baseline)| score(arm) - score(baseline)).collect();
        let Shift { centre, interval } = self.ranks.shift(&differences);
        Estimate {
            ratio: Ratio::from_log(centre),
            low: interval.map(|(low, _)| Ratio::from_log(low - self.allowance)),
            high: interval.map(|(_, high)| Ratio::from_log(high + self.allowance)),
        }
    }

    fn verdict_of(&self, time: Estimate) -> Verdict {
        match time.interval() {
            Some((low, high)) if low >= 1.0 - self.margin && high <= 1.0 + self.margin => Verdict::Equivalent,
            Some((_, high)) if high < 1.0 => Verdict::Faster,
            Some((low, _)) if low > 1.0 => Verdict::Slower,
            _ => Verdict::Unresolved,
        }
    }

    pub(crate) fn verdict(&self, arm: &[Bursts], baseline: &[Bursts]) -> Verdict {
        self.verdict_of(self.estimate(arm, baseline, |bursts| bursts.by_median))
    }

    pub(crate) fn judge(&self, arm: &[Bursts], baseline: &[Bursts]) -> Judgement {
        let time = self.estimate(arm, baseline, |bursts| bursts.by_median);
        Judgement {
            verdict: self.verdict_of(time),
            time,
            best: self.estimate(arm, baseline, |bursts| bursts.by_minimum),
        }
    }

    /// Whether the time of all passes together, as a ratio, speaks against the verdict on a typical one, or against
    /// a `limit` that a typical one meets.
    pub(crate) fn is_contradicted(&self, judgement: &Judgement, total: Ratio, limit: Option<f64>) -> bool {
        let high = judgement.time.high.map_or(f64::INFINITY, Ratio::get);
        let breaks_limit =
            limit.is_some_and(|limit| high <= limit && total.get() > limit.max(high * (1.0 + TOTAL_NOISE)));
        breaks_limit
            || match judgement.verdict {
                Verdict::Faster => total.get() >= 1.0,
                Verdict::Slower => total.get() <= 1.0,
                Verdict::Equivalent => (total.get() - 1.0).abs() > self.margin + TOTAL_NOISE,
                _ => false,
            }
    }

    /// The ends of an interval for the median of some nanoseconds, one from each replicate.
    pub(crate) fn median(&self, values: &[f64]) -> Option<(f64, f64)> {
        median_interval(values, self.error_rate)
            .map(|(low, high)| (low / self.allowance.exp(), high * self.allowance.exp()))
    }

    /// About how many replicates would give this ratio a verdict, if any number would.
    pub(crate) fn replicates_needed(&self, time: Estimate) -> Option<usize> {
        // An interval narrows with the root of the replicates, until it fits the margin or leaves 1.
        let ((low, high), replicates) = (time.interval()?, self.replicates as f64);
        let (offset, half_width) = (time.ratio.get().ln().abs(), (high / low).ln() / 2.0 - self.allowance);
        let room = offset.max(self.margin.ln_1p() - offset) - self.allowance;
        (room > 0.0).then(|| (replicates * (half_width / room).powi(2)).ceil().max(replicates + 1.0) as usize)
    }

    /// The ratio of mean passes, which counts the slow ones that medians pass over.
    pub(crate) fn by_means(&self, arm: &[Bursts], baseline: &[Bursts]) -> Estimate {
        self.estimate(arm, baseline, |bursts| bursts.by_mean)
    }

    /// Why there is no verdict, and what would give one.
    pub(crate) fn unresolved(&self, time: Estimate, out_of_time: bool) -> Finding {
        let replicates = self.replicates;
        let Some((low, high)) = time.interval() else {
            return Finding::TooFewReplicates { replicates, needed: SignedRank::fewest(self.error_rate) };
        };
        if self.rounding >= self.margin {
            return Finding::CoarseTimer { tick: Share::of(self.rounding, 1.0) };
        }
        Finding::Unresolved {
            replicates,
            out_of_time,
            needed: self.replicates_needed(time).filter(|&needed| out_of_time && needed <= MOST_REPLICATES),
            margin: ((high - 1.0).max(1.0 - low) * 100.0).ceil() / 100.0,
        }
    }

    /// Medians and minima tell different stories when their intervals are apart by more than the margin.
    pub(crate) fn disagreement(&self, judgement: &Judgement) -> Option<Finding> {
        let ((time_low, time_high), (best_low, best_high)) = (judgement.time.interval()?, judgement.best.interval()?);
        let apart = (time_low / best_high).max(best_low / time_high) > 1.0 + self.margin;
        let verdicts = [judgement.verdict, self.verdict_of(judgement.best)];
        let opposed = verdicts.contains(&Verdict::Faster) && verdicts.contains(&Verdict::Slower);
        (apart || opposed)
            .then_some(Finding::MedianAndBestDisagree { time: judgement.time.ratio, best: judgement.best.ratio })
    }
}

/// The 90th percentile of an arm's passes, each divided by its replicate's median, since inputs differ.
fn tail(replicates: &[Bursts]) -> Option<Ratio> {
    let relative = |bursts: &Bursts| {
        let centre = median(bursts.samples.iter().copied()).max(1.0);
        bursts.samples.iter().map(|sample| sample / centre).collect::<Vec<_>>()
    };
    let all: Vec<f64> = replicates.iter().flat_map(relative).collect();
    (all.len() >= TAIL_SAMPLES).then(|| Ratio::from_log(quantile(all, 0.9).max(1.0).ln()))
}

/// Medians and minima both hide an arm that is slow now and then.
pub(crate) fn slow_passes(arm: &[Bursts], other: &[Bursts], other_name: &str) -> Option<Finding> {
    let (tail, other_tail) = (tail(arm)?, tail(other)?);
    (tail.get() > other_tail.get() * TAIL_STANDS_OUT).then(|| Finding::SlowPasses {
        tail,
        other: other_name.to_owned(),
        other_tail,
    })
}
