//! Whether a series is worse than its usual level by more than its spread explains.

mod measure;
mod moments;
mod pool;
mod steps;
mod track;
mod usual;

use super::stats::median;
pub use measure::Measure;
use moments::Moments;
use pool::Pool;
pub use steps::levels;
pub use track::{FEWEST, Sample, Track};
use usual::Usual;

/// False alarms allowed to one series, and to all together. They are under the promised 1% and 5%, since choosing the
/// history from the data and testing it in more than one way add a few.
const SERIES_RATE: f64 = 0.006;
const NIGHT_RATE: f64 = 0.012;
/// A run is picked for being high, and is looked at again each night, so its test gets only this part of the rate.
const RUN_SHARE: f64 = 0.1;
/// A slowdown of 18%, as a logarithm. A series would need a noise of over 5% to give it by chance, so for such a step no
/// allowance is made for a spread that is larger than it has seemed.
const LARGE: f64 = 0.166;
/// Places are among a track's samples.
#[derive(Debug, Clone, PartialEq)]
pub struct Regression {
    /// The latest sample that shows it. Any after it are doubtful.
    pub at: usize,
    /// The median of the samples that it was held against.
    pub usual: f64,
    /// The last of those samples.
    pub last_good: usize,
}

#[derive(Debug, Clone, PartialEq)]
pub enum Ruling {
    TooShort,
    Passed,
    Regressed(Regression),
}

impl Track {
    /// Follows the samples after the usual ones. A regression starts where one of them, or the mean of those that have
    /// been high in a row, is past its prediction limit. It ends only with a sample that is back at the usual level.
    fn judge(&self, usual: &Usual, pool: Option<&Pool>, rate: f64) -> Ruling {
        let (measure, own) = (self.measure, &usual.moments);
        let pooled = pool.map(|pool| pool.lend(own));
        let is_past = |value: f64, count: f64| {
            let rate = if count > 1.0 { rate * RUN_SHARE } else { rate };
            let gap = value - own.mean;
            let settled = pool.filter(|_| measure == Measure::Time && gap > LARGE).map(|pool| pool.settle(own));
            let mut tests = std::iter::once(own).chain(&pooled).chain(&settled);
            tests.any(|moments| moments.excludes(measure, gap, count, rate))
        };
        let last_good = usual.places[usual.places.len() - 1];
        let (mut high, mut regressed) = (Moments::default(), None);
        for (at, sample) in self.samples.iter().enumerate().skip(last_good + 1) {
            let value = measure.badness(sample.value);
            let is_far = is_past(value, 1.0);
            if is_far || (value > own.mean && own.is_apart(measure, value, &high)) {
                high.add(value);
                if is_far || regressed.is_some() || is_past(high.mean, high.count) {
                    regressed = Some(at);
                }
            } else if !usual::is_doubtful(&self.samples, at) {
                (high, regressed) = (Moments::default(), None);
            }
        }
        regressed.map_or(Ruling::Passed, |at| {
            let usual = median(usual.places.iter().map(|&place| self.samples[place].value));
            Ruling::Regressed(Regression { at, usual, last_good })
        })
    }
}

/// A ruling for each track of each series. The series that are long enough share the false alarms, and what they show
/// of the noise.
pub fn judge(all: &[Vec<Track>]) -> Vec<Vec<Ruling>> {
    let usuals: Vec<Vec<_>> = all.iter().map(|tracks| tracks.iter().map(Usual::of).collect()).collect();
    let long = usuals.iter().filter(|usuals| usuals.iter().any(Option::is_some)).count();
    let rate = SERIES_RATE.min(NIGHT_RATE / long.max(1) as f64);
    // Figures of accuracy have another scale in each model, and sizes have no noise.
    let pools = [Measure::Time, Measure::Memory].map(|measure| {
        let tracks = all.iter().flatten().zip(usuals.iter().flatten()).filter(|(track, _)| track.measure == measure);
        (measure, Pool::of(measure, tracks.filter_map(|(_, usual)| Some(&usual.as_ref()?.moments))))
    });
    let rule = |(tracks, usuals): (&Vec<Track>, &Vec<Option<Usual>>)| {
        let figures = tracks.iter().filter(|track| matches!(track.measure, Measure::Accuracy(..))).count();
        let one = |(track, usual): (&Track, &Option<Usual>)| {
            let pool = pools.iter().find(|(measure, _)| *measure == track.measure).and_then(|(_, pool)| pool.as_ref());
            let rate = rate * track.measure.share(figures);
            usual.as_ref().map_or(Ruling::TooShort, |usual| track.judge(usual, pool, rate))
        };
        tracks.iter().zip(usuals).map(one).collect()
    };
    all.iter().zip(&usuals).map(rule).collect()
}
