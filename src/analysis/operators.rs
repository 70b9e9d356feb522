//! Operator types by their share of a pass on a CPU, and by their part in a difference between two arms.

use std::time::Duration;

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};

use super::{Ratio, Share, Verdict};
use crate::wire::Profile;

/// Where the profiled operators take this many times more or less than a timed pass, they do not describe it.
const DISTORTED: f64 = 2.0;

/// The profiler counts whole microseconds, so nodes that average less than this are mostly rounding.
const SHORTEST_CALL_NS: u64 = 2_000;

/// Shares from a few passes move by a point or two, so they cannot explain a smaller difference than this,
const LEAST_DIFFERENCE: f64 = 0.1;
/// nor name a type that moves by less than this much of the slower arm's pass.
const LEAST_PART: f64 = 0.03;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Operators {
    /// Of the time that a warm pass spends in operators, the largest first.
    pub shares: IndexMap<String, Share>,
    /// Whether the profiler's own cost, or work outside the operators, is too large for the shares to be relied on.
    pub rough: bool,
    /// What each type adds to the baseline's pass, as a fraction of that pass, the largest change first.
    #[serde(default, skip_serializing_if = "IndexMap::is_empty")]
    pub difference: IndexMap<String, f64>,
}

impl Operators {
    /// `timed` is a pass on the same input without the profiler. `None` where the profiler saw no time pass.
    pub fn of(profile: &Profile, timed: Duration) -> Option<Self> {
        let total: u64 = profile.operators.values().sum();
        let share = |(name, &ns): (&String, &u64)| (name.clone(), Share::of(ns as f64, total as f64));
        let mut shares: IndexMap<_, _> = profile.operators.iter().filter(|(_, ns)| **ns > 0).map(share).collect();
        shares.sort_by(|_, a, _, b| b.get().total_cmp(&a.get()));
        let seen = Duration::from_nanos(total).div_duration_f64(timed);
        let rough = !(1.0 / DISTORTED..=DISTORTED).contains(&seen) || total < profile.calls * SHORTEST_CALL_NS;
        (total > 0).then_some(Self { shares, rough, difference: IndexMap::new() })
    }

    /// Whether the type that takes most of each arm's pass also runs in the other.
    pub(crate) fn are_alike(&self, other: &Self) -> bool {
        let leads_in =
            |one: &Self, other: &Self| one.shares.first().is_some_and(|(name, _)| other.shares.contains_key(name));
        leads_in(self, other) && leads_in(other, self)
    }

    /// Scales the arm's shares by its timed ratio, since the profiler's own totals are not a fair comparison.
    pub(crate) fn explain(&mut self, verdict: Verdict, time: Ratio, baseline: &Self) {
        let ratio = time.get();
        let differs = matches!(verdict, Verdict::Faster | Verdict::Slower);
        if !differs || self.rough || baseline.rough || (ratio - 1.0).abs() < LEAST_DIFFERENCE {
            return;
        }
        let share = |of: &Self, name: &String| of.shares.get(name).map_or(0.0, |share| share.get());
        let names = self.shares.keys().chain(baseline.shares.keys());
        let changes = names.map(|name| (name.clone(), share(self, name) * ratio - share(baseline, name)));
        self.difference = changes.filter(|(_, change)| change.abs() >= LEAST_PART * ratio.max(1.0)).collect();
        self.difference.sort_by(|_, a, _, b| b.abs().total_cmp(&a.abs()));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn operators(microseconds: &[(&str, u64)], timed: u64) -> Operators {
        let operators = microseconds.iter().map(|&(name, time)| (name.to_owned(), time * 1000)).collect();
        Operators::of(&Profile { operators, calls: 10, ..Profile::default() }, Duration::from_micros(timed)).unwrap()
    }

    fn difference(verdict: Verdict, percent: u64, timed: u64) -> Vec<(String, i64)> {
        let mut own = operators(&[("Add", 300), ("MatMulInteger", 450)], timed);
        own.explain(
            verdict,
            Ratio::of_counts(percent, 100).unwrap(),
            &operators(&[("Add", 200), ("MatMul", 800)], 1000),
        );
        own.difference.into_iter().map(|(name, by)| (name, (by * 100.0).round() as i64)).collect()
    }

    #[test]
    fn a_difference_follows_the_timed_ratio_and_not_the_profilers_totals() {
        assert_eq!(difference(Verdict::Faster, 50, 500), [("MatMul".into(), -80), ("MatMulInteger".into(), 30)]);
    }

    #[test]
    fn nothing_is_claimed_without_a_clear_difference_and_a_faithful_profile() {
        for (verdict, percent, timed) in [
            (Verdict::Unresolved, 50, 500),
            (Verdict::Equivalent, 80, 500),
            (Verdict::Faster, 95, 500),
            (Verdict::Faster, 50, 300),
            (Verdict::Faster, 50, 2000),
        ] {
            assert_eq!(difference(verdict, percent, timed), [], "{verdict} {percent} {timed}");
        }
        assert!(operators(&[("Add", 10)], 10).rough);
    }
}
