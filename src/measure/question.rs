//! Whether timing may stop: it goes on for as long as more replicates could change an answer. Pure.

use super::choose::Contest;
use super::runner::Runner;
use super::timing::Timing;
use super::{judge, requirements};
use crate::analysis::Verdict;
use crate::analysis::choice::{Contender, Goal, Standing};
use crate::analysis::require::Requirement;

/// Under `choose`, it also sends away the arms that have lost.
pub(crate) fn is_answered(runner: &mut Runner, timing: &Timing) -> bool {
    let (model, protocol) = (&runner.comparison.model, &runner.comparison.protocol);
    let look = timing.look(timing.replicates);
    let verdict =
        |runner: &Runner, arm: usize, other: usize| look.verdict(&runner.arms[arm].bursts, &runner.arms[other].bursts);
    if !model.asks_more(protocol) {
        return runner.timed()[1..].iter().all(|&arm| verdict(runner, arm, 0) != Verdict::Unresolved);
    }
    judge::each_arm(runner, timing);
    requirements::check(runner, timing);
    let mut running = runner.timed();
    if model.choose.is_some() {
        let lost = losers(runner, timing);
        running.retain(|arm| !lost.contains(arm));
        lost.into_iter().filter(|&arm| arm > 0).for_each(|arm| runner.arms[arm].has_left = true);
    }
    let is_settled = |&arm: &usize| {
        let outcome = &runner.arms[arm].outcome;
        let budgets = outcome.budget.iter().all(|check| check.decided || !check.key.is_duration());
        let Some(time) = outcome.time else { return budgets };
        let is_decided = |one: &Requirement| {
            let interval = one.subject.time(outcome).map(|time| time.interval());
            interval.is_none_or(|ends| ends.is_some_and(|(low, high)| high <= one.limit || low > one.limit))
        };
        budgets
            && time.interval().is_some()
            && (model.choose.is_some() || verdict(runner, arm, 0) != Verdict::Unresolved)
            && model.require.iter().all(is_decided)
            && protocol.precision.is_none_or(|precision| time.is_within(precision))
    };
    let is_ranked = || {
        let ratio = |arm: usize| runner.arms[arm].outcome.time.map_or(1.0, |time| time.ratio.get());
        let Some(leader) = running.iter().copied().min_by(|&a, &b| ratio(a).total_cmp(&ratio(b))) else { return true };
        running
            .iter()
            .all(|&arm| arm == leader || verdict(runner, arm.max(leader), arm.min(leader)) != Verdict::Unresolved)
    };
    running.iter().all(is_settled) && (model.choose != Some(Goal::Time) || is_ranked())
}

/// The arms that are surely no candidates, or are beaten by one that surely is.
fn losers(runner: &Runner, timing: &Timing) -> Vec<usize> {
    let contest = Contest::new(runner, timing);
    let contenders = contest.contenders(false);
    let is_beaten = |arm: usize| {
        let beats = |(other, contender): (usize, &Contender)| {
            other != arm && contender.is_surely_in() && contest.compare(arm, other) == Standing::Worse
        };
        contenders.iter().enumerate().any(beats)
    };
    runner.timed().into_iter().filter(|&arm| contenders[arm].is_surely_out() || is_beaten(arm)).collect()
}
