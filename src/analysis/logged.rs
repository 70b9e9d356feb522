//! Verdicts from passes whose order benchctl did not choose: an app timed them, and logged them.

use std::collections::{BTreeMap, HashMap};

use anyhow::{Result, ensure};

use super::stats::{SignedRank, median};
use super::timing::{Bursts, Look, slow_passes};
use super::{Clock, Estimate, Finding, Outcome, Verdict};

/// With fewer turns than this, the machine's drift cannot be told from a difference.
const FEWEST_ROUNDS: usize = 3;

/// Neighbouring rounds share their noise, so many are pooled into this many replicates.
const MOST_POOLS: usize = 20;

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
    /// The finest step in which times were printed.
    pub step_ns: f64,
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
    pub fn drop_warm_up(&mut self, passes: u32) -> u32 {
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

    pub fn put_first(&mut self, baseline: usize) {
        self.arms[..=baseline].rotate_right(1);
        for pass in &mut self.passes {
            pass.arm = if pass.arm == baseline { 0 } else { pass.arm + usize::from(pass.arm < baseline) };
        }
    }

    fn has_every_arm(&self, passes: &[Pass]) -> bool {
        (0..self.arms.len()).all(|arm| passes.iter().any(|pass| pass.arm == arm))
    }

    /// Stretches in which every arm has had a turn. What is left over joins the last.
    fn rounds(&self, passes: &[Pass]) -> Vec<Vec<Pass>> {
        let (mut rounds, mut current, mut seen) = (Vec::<Vec<Pass>>::new(), Vec::new(), vec![false; self.arms.len()]);
        for turn in passes.chunk_by(|a, b| a.arm == b.arm) {
            current.extend(turn);
            seen[turn[0].arm] = true;
            if !seen.contains(&false) {
                rounds.push(std::mem::take(&mut current));
                seen.fill(false);
            }
        }
        rounds.last_mut().into_iter().for_each(|last| last.append(&mut current));
        rounds
    }

    /// The replicates, and what a reader should know about how they came to be.
    fn replicates(&self, timed: &[Pass], error_rate: f64) -> (Vec<Vec<Pass>>, Option<Finding>) {
        let mut launches = BTreeMap::<usize, Vec<Pass>>::new();
        timed.iter().for_each(|pass| launches.entry(pass.launch).or_default().push(*pass));
        let count = launches.len();
        let whole: Vec<Vec<Pass>> = launches.into_values().filter(|launch| self.has_every_arm(launch)).collect();
        let take_turns = whole.iter().all(|launch| self.rounds(launch).len() >= FEWEST_ROUNDS);
        let is_last = |launch: &&Vec<Pass>| launch.last().map(|pass| pass.arm) == whole[0].last().map(|pass| pass.arm);
        let order_varies = whole.iter().filter(is_last).count() * 10 <= whole.len() * 9;
        let there_and_back =
            whole.iter().all(|launch| launch.first().map(|pass| pass.arm) == launch.last().map(|pass| pass.arm));
        let fair = self.arms.len() == 1 || take_turns || order_varies || there_and_back;
        if whole.len() >= SignedRank::fewest(error_rate) && fair {
            return (whole, None);
        }
        let rounds = self.rounds(timed);
        // One arm after the other in each launch is no better for being repeated.
        if self.arms.len() > 1 && (rounds.len() < FEWEST_ROUNDS || !fair) {
            return (vec![timed.to_vec()], Some(Finding::NotInterleaved));
        }
        let pools = rounds.len().min(MOST_POOLS);
        let pool = |at: usize| rounds[at * rounds.len() / pools..(at + 1) * rounds.len() / pools].concat();
        let few = (self.arms.len() > 1 && count < SignedRank::fewest(error_rate))
            .then_some(Finding::FewLaunches { launches: count });
        ((0..pools).map(pool).collect(), few)
    }

    /// `error_rate` is split among the arms.
    pub fn judge(&self, margin: f64, error_rate: f64) -> Result<Judged> {
        let error_rate = error_rate / (self.arms.len() - 1).max(1) as f64;
        let timed: Vec<Pass> = self.passes.iter().copied().filter(|pass| !pass.warm_up).collect();
        let times =
            |passes: &[Pass], arm| passes.iter().filter(|pass| pass.arm == arm).map(|pass| pass.ns).collect::<Vec<_>>();
        let mut shortest = f64::INFINITY;
        for (arm, name) in self.arms.iter().enumerate() {
            let typical = median(times(&timed, arm));
            ensure!(
                typical > 0.0,
                "`{name}` has no timed pass, or most are printed as 0; log more passes, and more decimals"
            );
            shortest = shortest.min(typical);
        }
        let (replicates, condition) = self.replicates(&timed, error_rate);
        let of_arm = |arm| replicates.iter().map(|passes| Bursts::new(&[times(passes, arm)])).collect::<Vec<_>>();
        let bursts: Vec<Vec<Bursts>> = (0..self.arms.len()).map(of_arm).collect();
        let look = Look::new(replicates.len(), error_rate, margin, 0.0, self.step_ns / shortest);
        let outcome = |(arm, name): (usize, &String)| {
            let mut outcome = Outcome::new(name, Verdict::Baseline);
            outcome.passes = self.passes.iter().filter(|pass| pass.arm == arm).count() as u64;
            if arm > 0 {
                let judgement = look.judge(&bursts[arm], &bursts[0]);
                (outcome.verdict, outcome.time, outcome.best) =
                    (judgement.verdict, Some(judgement.time), Some(judgement.best));
                if judgement.verdict == Verdict::Unresolved && condition != Some(Finding::NotInterleaved) {
                    outcome.findings.push(self.unresolved(judgement.time, replicates.len(), margin, shortest));
                }
                outcome.findings.extend(look.disagreement(&judgement).into_iter().chain(slow_passes(
                    &bursts[arm],
                    &bursts[0],
                    &self.arms[0],
                )));
            }
            outcome.findings.extend(condition.clone());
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

    fn unresolved(&self, time: Estimate, replicates: usize, margin: f64, shortest: f64) -> Finding {
        Finding::UnresolvedLog { replicates, too_few_digits: time.low.is_some() && self.step_ns / shortest >= margin }
    }
}
