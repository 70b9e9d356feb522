//! Verdicts from passes whose order benchctl did not choose: an app timed them, and logged them.

use std::collections::HashMap;
use std::ops::Range;

use anyhow::{Result, ensure};
use statrs::statistics::Statistics;

use super::stats::{SignedRank, median};
use super::timing::{Bursts, Judgement, Look, slow_passes};
use super::{Clock, Estimate, Finding, Outcome, Ratio, Verdict};

/// With fewer turns than this, the machine's drift cannot be told from a difference.
const FEWEST_ROUNDS: usize = 3;

/// Neighbouring rounds share their noise, so many are pooled into this many replicates.
const MOST_POOLS: usize = 20;

/// How much later in a launch one arm's passes may come than another's, on average, as a share of the launch. Two
/// rounds of two arms give less, and one arm after the other gives a half.
const MOST_LAG: f64 = 1.0 / 3.0;

/// Totals this far apart differ plainly, however few the passes are that part them.
const PLAINLY_LONGER: f64 = 1.25;

#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Pass {
    pub launch: usize,
    pub arm: usize,
    pub ns: f64,
    pub warm_up: bool,
}

#[derive(Debug, Clone)]
pub struct Log {
    pub arms: Vec<String>,
    /// In the order in which they ran.
    pub passes: Vec<Pass>,
    /// The step in which each arm's times come: their last digit, or their clock's tick.
    pub steps_ns: Vec<f64>,
    /// Says which lines looked like passes and were none.
    pub left_out: Option<Finding>,
}

pub struct Judged {
    /// The baseline first.
    pub outcomes: Vec<Outcome>,
    pub clocks: Vec<Option<Clock>>,
    pub replicates: usize,
    /// Of each interval.
    pub error_rate: f64,
}

impl Log {
    /// Marks each arm's first passes in each launch, but never over half of them. Gives the most that were.
    pub(crate) fn drop_warm_up(&mut self, passes: u32) -> u32 {
        let mut left = HashMap::<_, u32>::new();
        self.passes.iter().for_each(|pass| *left.entry((pass.launch, pass.arm)).or_default() += 1);
        left.values_mut().for_each(|count| *count = passes.min(*count / 2));
        let most = left.values().copied().max().unwrap_or(0);
        for pass in &mut self.passes {
            let left = left.entry((pass.launch, pass.arm)).or_default();
            pass.warm_up |= *left > 0;
            *left = left.saturating_sub(1);
        }
        most
    }

    pub(crate) fn put_first(&mut self, baseline: usize) {
        self.arms[..=baseline].rotate_right(1);
        self.steps_ns[..=baseline].rotate_right(1);
        for pass in &mut self.passes {
            pass.arm = if pass.arm == baseline { 0 } else { pass.arm + usize::from(pass.arm < baseline) };
        }
    }

    fn has_every_arm(&self, passes: &[Pass]) -> bool {
        (0..self.arms.len()).all(|arm| passes.iter().any(|pass| pass.arm == arm))
    }

    /// Where each stretch ends in which every arm has had a turn. What is left over joins the last.
    fn rounds(&self, passes: &[Pass]) -> Vec<usize> {
        let (mut ends, mut end, mut seen) = (Vec::new(), 0, vec![false; self.arms.len()]);
        for turn in passes.chunk_by(|a, b| a.arm == b.arm) {
            end += turn.len();
            seen[turn[0].arm] = true;
            if !seen.contains(&false) {
                ends.push(end);
                seen.fill(false);
            }
        }
        ends.last_mut().into_iter().for_each(|last| *last = passes.len());
        ends
    }

    /// How much later each arm's passes come than the baseline's, on average, as a share of the launch.
    fn lags(&self, launch: &[Pass]) -> Vec<f64> {
        let mut places = vec![(0.0, 0.0); self.arms.len()];
        for (at, pass) in launch.iter().enumerate() {
            let (sum, count) = &mut places[pass.arm];
            (*sum, *count) = (*sum + at as f64, *count + 1.0);
        }
        places.iter().map(|(sum, count)| (sum / count - places[0].0 / places[0].1) / launch.len() as f64).collect()
    }

    /// For each launch, in how many rounds its arms took turns, warm-up included.
    fn rounds_of_launches(&self) -> HashMap<usize, usize> {
        let mut launches = HashMap::<usize, (usize, Option<usize>, Vec<usize>)>::new();
        for pass in &self.passes {
            let (rounds, last, seen) = launches.entry(pass.launch).or_default();
            if last.replace(pass.arm) != Some(pass.arm) && !seen.contains(&pass.arm) {
                seen.push(pass.arm);
            }
            if seen.len() == self.arms.len() {
                *rounds += 1;
                seen.clear();
            }
        }
        launches.into_iter().map(|(launch, (rounds, ..))| (launch, rounds)).collect()
    }

    /// Whether no arm gains by its place: the arms take turns within launches, or their order changes between them.
    fn is_fair(&self, launches: &[&[Pass]]) -> bool {
        let (rounds, mut uneven, mut later) = (self.rounds_of_launches(), 0, vec![0; self.arms.len()]);
        for launch in launches {
            let (lags, there_and_back) = (self.lags(launch), launch[0].arm == launch[launch.len() - 1].arm);
            let take_turns = there_and_back || rounds[&launch[0].launch] >= FEWEST_ROUNDS;
            uneven += if take_turns && lags.iter().all(|lag| lag.abs() < MOST_LAG) { 0 } else { launch.len() };
            later.iter_mut().zip(lags).for_each(|(count, lag)| *count += usize::from(lag > 0.0));
        }
        // A random order puts an arm first in half of the launches, within 2.5 deviations.
        let count = launches.len() as f64;
        let varies = |&later: &usize| {
            (later as f64 - count / 2.0).abs() <= (1.25 * count.sqrt()).clamp(0.05 * count, 0.4 * count)
        };
        // A launch that was cut short has few turns, and few passes.
        uneven * 10 <= launches.iter().map(|launch| launch.len()).sum() || later[1..].iter().all(varies)
    }

    /// The replicates, as parts of `timed`, and what a reader should know about how they came to be.
    fn replicates(&self, timed: &[Pass], error_rate: f64) -> (Vec<Range<usize>>, Option<Finding>) {
        let (mut whole, mut count, mut start) = (Vec::new(), 0, 0);
        for launch in timed.chunk_by(|a, b| a.launch == b.launch) {
            whole.extend(self.has_every_arm(launch).then_some(start..start + launch.len()));
            (count, start) = (count + 1, start + launch.len());
        }
        let fair = self.is_fair(&whole.iter().map(|launch| &timed[launch.clone()]).collect::<Vec<_>>());
        if whole.len() >= SignedRank::fewest(error_rate) && fair {
            return (whole, None);
        }
        let rounds = self.rounds(timed);
        // One arm after the other in each launch is no better for being repeated.
        if self.arms.len() > 1 && (rounds.len() < FEWEST_ROUNDS || !fair) {
            return (std::iter::once(0..timed.len()).collect(), Some(Finding::NotInterleaved));
        }
        let pools = rounds.len().min(MOST_POOLS);
        let start = |pool: usize| (pool * rounds.len() / pools).checked_sub(1).map_or(0, |round| rounds[round]);
        let few = (self.arms.len() > 1 && count < SignedRank::fewest(error_rate))
            .then_some(Finding::FewLaunches { launches: count });
        ((0..pools).map(|pool| start(pool)..start(pool + 1)).collect(), few)
    }

    /// The passes after warm-up, launch by launch. Processes that each time one arm stay in the order in which they ran.
    fn timed(&self) -> Vec<Pass> {
        let mut timed = Vec::with_capacity(self.passes.len());
        timed.extend(self.passes.iter().filter(|pass| !pass.warm_up));
        let mut first_arms = HashMap::new();
        if timed.iter().any(|pass: &Pass| *first_arms.entry(pass.launch).or_insert(pass.arm) != pass.arm) {
            timed.sort_by_key(|pass| pass.launch);
        }
        timed
    }

    /// `error_rate` is split among the arms.
    pub fn judge(&self, margin: f64, error_rate: f64) -> Result<Judged> {
        let error_rate = error_rate / (self.arms.len() - 1).max(1) as f64;
        let timed = self.timed();
        let times =
            |passes: &[Pass], arm| passes.iter().filter(|pass| pass.arm == arm).map(|pass| pass.ns).collect::<Vec<_>>();
        let mut roundings = Vec::new();
        for (arm, name) in self.arms.iter().enumerate() {
            let typical = median(times(&timed, arm));
            ensure!(
                typical > 0.0,
                "`{name}` has no timed pass, or most are printed as 0; log more passes, and more decimals from a finer clock"
            );
            roundings.push(self.steps_ns[arm] / typical);
        }
        let (replicates, condition) = self.replicates(&timed, error_rate);
        let of_arm =
            |arm| replicates.iter().map(|part| Bursts::new(&[times(&timed[part.clone()], arm)])).collect::<Vec<_>>();
        let bursts: Vec<Vec<Bursts>> = (0..self.arms.len()).map(of_arm).collect();
        let baseline_total = Total::of(&times(&timed, 0));
        let outcome = |(arm, name): (usize, &String)| {
            let mut outcome = Outcome::new(name, Verdict::Baseline);
            outcome.passes = self.passes.iter().filter(|pass| pass.arm == arm).count() as u64;
            if arm > 0 {
                let rounding = roundings[arm].max(roundings[0]);
                let look = Look::new(replicates.len(), error_rate, margin, 0.0, rounding);
                let judgement = look.judge(&bursts[arm], &bursts[0]);
                let Judgement { verdict, time, best } = judgement;
                (outcome.verdict, outcome.time, outcome.best) = (verdict, Some(time), Some(best));
                let total = Total::of(&times(&timed, arm));
                if total.contradicts(&baseline_total, verdict, time, margin) {
                    let total = Ratio::from_log((total.mean / baseline_total.mean).ln());
                    outcome.verdict = Verdict::Unresolved;
                    outcome.findings.push(Finding::TotalDisagrees { typical: time.ratio, total });
                } else if verdict == Verdict::Unresolved && condition != Some(Finding::NotInterleaved) {
                    let too_few_digits = time.low.is_some() && rounding >= margin;
                    outcome.findings.push(Finding::UnresolvedLog { replicates: replicates.len(), too_few_digits });
                }
                outcome.findings.extend(look.disagreement(&judgement));
                outcome.findings.extend(slow_passes(&bursts[arm], &bursts[0], &self.arms[0]));
            }
            outcome.findings.extend(condition.iter().chain(&self.left_out).cloned());
            outcome
        };
        let outcomes = self.arms.iter().enumerate().map(outcome).collect();
        Ok(Judged {
            outcomes,
            clocks: bursts.iter().map(|bursts| Clock::of(bursts)).collect(),
            replicates: replicates.len(),
            error_rate,
        })
    }
}

/// An arm's timed passes taken together. Arms can have different numbers of them, so these are means.
struct Total {
    mean: f64,
    /// Without the slowest pass, which may be a stray hiccup.
    steady: f64,
    /// The variance of `mean`.
    variance: f64,
}

impl Total {
    fn of(times: &[f64]) -> Self {
        let (count, mean) = (times.len() as f64, times.mean());
        let steady = if times.len() > 1 { (mean * count - Statistics::max(times)) / (count - 1.0) } else { mean };
        Self { mean, steady, variance: times.variance() / count }
    }

    /// Whether this is over `factor` times the other, by more than a hiccup or chance explains.
    fn plainly_exceeds(&self, other: &Self, factor: f64) -> bool {
        let chance = 2.0 * (self.variance + other.variance).sqrt();
        self.steady > other.mean * factor + chance.min(other.mean * factor * (PLAINLY_LONGER - 1.0))
    }

    fn contradicts(&self, baseline: &Self, verdict: Verdict, typical: Estimate, margin: f64) -> bool {
        match verdict {
            Verdict::Faster => self.mean >= baseline.mean,
            Verdict::Slower => baseline.plainly_exceeds(self, 1.0),
            Verdict::Equivalent => {
                self.plainly_exceeds(baseline, 1.0 + margin) || baseline.plainly_exceeds(self, 1.0 + margin)
            }
            // A requirement on time is held against the top of the interval, even where there is no verdict.
            _ => typical.high.is_some_and(|high| self.plainly_exceeds(baseline, high.get().max(1.0 + margin))),
        }
    }
}
