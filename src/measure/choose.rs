//! Compares the arms with each other, and makes the choice. Pure.

use super::arm::Arm;
use super::requirements;
use super::runner::Runner;
use super::timing::Timing;
use super::timing::design::ERROR_RATE;
use crate::analysis::choice::{self, Choice, Condition, Contender, Goal, NOT_COMPARABLE, NOT_RANKED, Standing};
use crate::analysis::intervals::Losses;
use crate::analysis::metric::{Against, METRICS};
use crate::analysis::require::Subject;
use crate::analysis::{Finding, Metric, Verdict};

/// Memory is measured once, and its peaks jump by whole arenas.
const MEMORY_MARGIN: f64 = 0.05;

pub(crate) struct Contest<'a> {
    runner: &'a Runner<'a>,
    timing: &'a Timing,
    goal: Goal,
    /// The figure that leads.
    figure: Option<&'static Metric>,
}

pub(crate) fn make(runner: &Runner, timing: &Timing) -> Option<Choice> {
    let comparison = runner.comparison;
    let is_wanted = (runner.arms.len() > 1 || comparison.model.choose.is_some()) && !comparison.protocol.only_accuracy;
    is_wanted.then(|| Contest::new(runner, timing)).map(|contest| contest.choice(&contest.contenders(true)))
}

impl<'a> Contest<'a> {
    pub(crate) fn new(runner: &'a Runner<'a>, timing: &'a Timing) -> Self {
        let has =
            |arm: &Arm, metric: &Metric| arm.outcome.accuracy.get(metric.name).is_some_and(|one| one.get().is_some());
        let leading = |against| {
            METRICS
                .iter()
                .copied()
                .find(|metric| metric.against == against && runner.arms.iter().any(|arm| has(arm, metric)))
        };
        let goal = runner.comparison.model.choose.unwrap_or_default();
        let own = runner.comparison.model.scorer.as_ref().map(|scorer| scorer.figures[0]);
        let figure = own
            .or_else(|| leading(Against::Truth))
            .or_else(|| leading(Against::Baseline))
            .filter(|_| goal == Goal::Accuracy);
        Self { runner, timing, goal, figure }
    }

    pub(crate) fn choice(&self, contenders: &[Contender]) -> Choice {
        let choice = choice::choose(self.goal, contenders, &|a, b| self.compare(a, b), &|a, b| self.by_time(a, b));
        Choice { figure: self.figure.map(|metric| metric.name.to_owned()), ..choice }
    }

    /// Until the frames are measured, `has_frames` is false, and a requirement on them is open for every arm.
    pub(crate) fn contenders(&self, has_frames: bool) -> Vec<Contender> {
        let contender = |(index, arm): (usize, &Arm)| {
            let score = self.score(index);
            let fault = arm.error.as_ref().map(|_| Condition::unmet(choice::FAILED));
            let fault = fault.or_else(|| Condition::fault(&arm.outcome, &self.runner.arms[0].outcome));
            let fault = fault
                .or_else(|| (index > 0 && arm.accuracy.spoiled.is_some()).then(|| Condition::unmet(NOT_COMPARABLE)));
            let mut conditions = fault.map_or_else(|| self.conditions(index, has_frames), |fault| vec![fault]);
            if score.is_none() && conditions.iter().all(|condition| condition.holds) {
                conditions.push(Condition::unmet(NOT_RANKED));
            }
            let (name, bytes) = (arm.outcome.name.clone(), arm.bytes(&self.runner.hello));
            Contender { name, conditions, score: score.unwrap_or(f64::INFINITY), bytes }
        };
        self.runner.arms.iter().enumerate().map(contender).collect()
    }

    fn conditions(&self, index: usize, has_frames: bool) -> Vec<Condition> {
        let (comparison, arm) = (self.runner.comparison, &self.runner.arms[index]);
        let required = comparison.model.require.iter().map(|requirement| {
            let own = arm.outcome.requirements.iter().find(|check| check.key == requirement.key).cloned();
            let check = own.unwrap_or_else(|| requirements::of_baseline(arm, requirement, comparison));
            match Condition::required(requirement, check) {
                open if requirement.subject == Subject::FrameWorst && !has_frames => {
                    Condition { holds: true, decided: false, ..open }
                }
                condition => condition,
            }
        });
        let used = arm.clock.iter().flat_map(|clock| &clock.used).copied().chain(std::iter::repeat(None));
        let budgets = arm.outcome.budget.iter().zip(used);
        let budgets = budgets.map(|(check, used)| Condition {
            key: check.key.to_string(),
            holds: check.holds,
            decided: check.decided,
            used,
        });
        required.chain(budgets).collect()
    }

    /// Less is better.
    fn score(&self, index: usize) -> Option<f64> {
        let arm = &self.runner.arms[index];
        match self.goal {
            Goal::Time if index == 0 => Some(1.0),
            Goal::Time => Some(arm.outcome.time?.ratio.get()),
            Goal::Size => Some(arm.bytes(&self.runner.hello) as f64),
            Goal::Memory => Some(arm.memory()? as f64),
            Goal::Accuracy => {
                let metric = self.figure?;
                let value =
                    metric.perfect().filter(|_| index == 0).or_else(|| arm.outcome.accuracy.get(metric.name)?.get());
                value.map(|value| metric.loss(value))
            }
        }
    }

    pub(crate) fn compare(&self, a: usize, b: usize) -> Standing {
        let Some((own, theirs)) = self.score(a).zip(self.score(b)) else { return Standing::Unresolved };
        let by_score = |margin: f64| match () {
            _ if (own - theirs).abs() <= margin * own.min(theirs) => Standing::Equivalent,
            _ if own < theirs => Standing::Better,
            _ => Standing::Worse,
        };
        let arms = &self.runner.arms;
        let difference =
            self.figure.and_then(|metric| arms[a].accuracy.tally.difference(&arms[b].accuracy.tally, metric));
        match (self.goal, difference) {
            (Goal::Time, _) => self.by_time(a, b),
            (Goal::Memory, _) => by_score(MEMORY_MARGIN),
            (Goal::Size, _) | (Goal::Accuracy, None | Some(Losses::None)) => by_score(0.0),
            (Goal::Accuracy, Some(losses)) => match losses.interval(1.0 - ERROR_RATE / (arms.len() - 1) as f64) {
                interval if interval.high < 0.0 => Standing::Better,
                interval if interval.low > 0.0 => Standing::Worse,
                _ => Standing::Unresolved,
            },
        }
    }

    /// Both ran in the same replicates, so they are compared in pairs, and not by way of the baseline.
    fn by_time(&self, a: usize, b: usize) -> Standing {
        // One way round for both orders, since the margin is not symmetric.
        let (later, earlier) = (&self.runner.arms[a.max(b)], &self.runner.arms[a.min(b)]);
        let is_doubted = |arm: &Arm| {
            let disagrees =
                arm.outcome.findings.iter().any(|finding| matches!(finding, Finding::TotalDisagrees { .. }));
            disagrees && arm.outcome.verdict == Verdict::Unresolved
        };
        let standing = Standing::from(self.timing.look_at(later, earlier).verdict(&later.bursts, &earlier.bursts));
        match standing {
            _ if is_doubted(later) || is_doubted(earlier) => Standing::Unresolved,
            _ if a < b => standing.reversed(),
            _ => standing,
        }
    }
}
