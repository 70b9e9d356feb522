//! Which entries of a series are its usual ones. A worse level never becomes usual by lasting.

use super::Measure;
use super::moments::{Moments, STRAY_RATE};
use super::steps::levels_of_badness;
use super::track::{FEWEST, SETTLED, Sample, Track};
use crate::analysis::stats::median;

/// Older entries add little to the estimate of a spread.
const WINDOW: usize = 60;
/// Strays that are not gross are the series' own noise once there are this many, and they are a tenth of it.
const RECURRING: usize = 3;

/// A series that has never been measured under better conditions is judged as it is.
pub(crate) fn is_doubtful(samples: &[Sample], at: usize) -> bool {
    samples[at].doubtful && samples[..at].iter().any(|sample| !sample.doubtful)
}

pub(crate) struct Usual {
    /// Among the track's samples, in order. Never empty.
    pub places: Vec<usize>,
    pub moments: Moments,
}

impl Usual {
    /// What the newest sample is held against. `None` where the history is too short.
    pub(crate) fn of(track: &Track) -> Option<Self> {
        let values: Vec<f64> = track.samples.iter().map(|sample| track.measure.badness(sample.value)).collect();
        let history = History { measure: track.measure, samples: &track.samples, values: &values };
        let newest = values.len().checked_sub(1)?;
        let Some(accepted) = track.accepted else { return history.between(0, newest) };
        match history.between(0, accepted) {
            // One entry gives a level, and the old level the spread, so the gate is not blind for a single night.
            Some(Self { moments: Moments { squares, freedom, .. }, .. }) => {
                let spread = Moments { squares, freedom, ..Moments::default() };
                Some(history.grow(vec![accepted], spread, accepted + 1..newest))
            }
            None => history.between(accepted, newest),
        }
    }
}

struct History<'a> {
    measure: Measure,
    samples: &'a [Sample],
    /// The samples' badnesses.
    values: &'a [f64],
}

impl History<'_> {
    fn between(&self, start: usize, end: usize) -> Option<Usual> {
        let rest = start + FEWEST;
        let first = (rest <= end).then(|| self.without_strays((start..rest).collect()))?;
        // Two entries alike, and then only far worse ones, are a level and a regression, though the worse are more.
        let (early, later) = (vec![start, start + 1], Moments::default().with(&first, self.values));
        let level = Moments::default().with(&early, self.values);
        let is_level = early.iter().all(|place| !first.contains(place) && !self.samples[*place].doubtful)
            && level.mean < later.mean
            && !later.is_gross(self.measure, later.mean + self.values[start] - self.values[start + 1]);
        Some(match is_level {
            true => self.grow(early, Moments { count: 0.0, mean: 0.0, ..later }, start + 2..end),
            false => self.grow(first, Moments::default(), rest..end),
        })
    }

    /// Rosner's test, from the majority that is nearest to the median outwards.
    fn without_strays(&self, mut places: Vec<usize>) -> Vec<usize> {
        let (values, all) = (self.values, places.len());
        let centre = median(places.iter().map(|&place| values[place]));
        places.sort_by(|&a, &b| (values[a] - centre).abs().total_cmp(&(values[b] - centre).abs()));
        let ends_here = |&kept: &usize| {
            let (nearer, next) = (Moments::default().with(&places[..kept], values), values[places[kept]]);
            nearer.is_gross(self.measure, next) || (kept + 1 == all && nearer.is_stray(self.measure, next))
        };
        let kept = (all / 2 + 1..all).find(ends_here).unwrap_or(all);
        places.truncate(kept);
        places.sort_unstable();
        places
    }

    /// Adds to `kept` each later entry that fits those before it. A run of entries that do not fit stays out, unless it
    /// is better and settles.
    fn grow(&self, mut kept: Vec<usize>, spread: Moments, later: std::ops::Range<usize>) -> Usual {
        let Self { measure, values, .. } = *self;
        let mut moments = spread.with(&kept, values);
        let (mut held, mut run, mut strays) = (Vec::<usize>::new(), Moments::default(), Vec::new());
        for at in later.filter(|&at| !is_doubtful(self.samples, at)) {
            let value = values[at];
            let is_apart = moments.is_apart(measure, value, &run);
            if !is_apart || (value > moments.mean) != (run.mean > moments.mean) {
                let mut admitted = Vec::new();
                match held[..] {
                    [lone] if moments.is_gross(measure, values[lone]) => {}
                    [lone] if moments.is_stray(measure, values[lone]) => strays.push(lone),
                    [_, _, ..] if moments.excludes(measure, (run.mean - moments.mean).abs(), run.count, STRAY_RATE) => {
                    }
                    [_, _, ..] if moments.is_gross(measure, run.mean) => {}
                    _ => admitted.append(&mut held),
                }
                if strays.len() >= RECURRING.max(kept.len() / 10) {
                    admitted.append(&mut strays);
                }
                moments = moments.with(&admitted, values);
                kept.extend(admitted);
                (held, run) = Default::default();
            }
            if !is_apart {
                kept.push(at);
                moments.add(value);
                continue;
            }
            held.push(at);
            run.add(value);
            if held.len() >= SETTLED && run.mean < moments.mean {
                kept = self.without_strays(std::mem::take(&mut held));
                (moments, run, strays) = (spread.with(&kept, values), Moments::default(), Vec::new());
            }
        }
        // An early stray may have stood out only from a few entries that happened to be alike.
        kept.extend(strays.into_iter().filter(|&stray| !moments.is_stray(measure, values[stray])));
        kept.sort_unstable();
        let level = self.best_level(&kept, if spread.freedom > 0.0 { 1 } else { FEWEST });
        let places = level[level.len().saturating_sub(WINDOW)..].to_vec();
        Usual { moments: spread.with(&places, values), places }
    }

    /// Steps that are each too small to stand out add up. Where they have, the best level that lasted is the usual one.
    /// The first level needs only `fewest` entries.
    fn best_level<'k>(&self, kept: &'k [usize], fewest: usize) -> &'k [usize] {
        let values: Vec<f64> = kept.iter().map(|&place| self.values[place]).collect();
        let levels = levels_of_badness(self.measure, &values).into_iter();
        let lasting = levels.filter(|level| level.len() >= if level.start == 0 { fewest } else { SETTLED });
        let mean = |level: &[usize]| Moments::default().with(level, self.values).mean;
        lasting.map(|level| &kept[level]).min_by(|a, b| mean(a).total_cmp(&mean(b))).unwrap_or(kept)
    }
}
