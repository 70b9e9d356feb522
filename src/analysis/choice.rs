//! Which arm to ship: the best candidate, those that cannot be told from it, and those that are no candidates.

use serde::{Deserialize, Serialize};

use super::require::{self, Requirement};
use super::{Check, Outcome, Verdict};

/// What the best arm is best at.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, schemars::JsonSchema, strum::Display)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Goal {
    #[default]
    Time,
    Size,
    Memory,
    Accuracy,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Choice {
    pub by: Goal,
    /// The figure that ranks the arms, for a choice by accuracy.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub figure: Option<String>,
    /// `None` with no candidate.
    pub arm: Option<String>,
    pub decided: bool,
    pub ties: Vec<String>,
    pub rejected: Vec<Rejection>,
    /// The arms that keep it from being decided.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub open: Vec<String>,
    /// With no candidate, the arm that missed by least.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub nearest: Option<String>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Rejection {
    pub arm: String,
    /// Of its requirements and budgets, or else one of the words below.
    pub keys: Vec<String>,
}

pub(crate) const FAILED: &str = "failed";
pub(crate) const BROKEN: &str = "broken";
pub(crate) const NOT_COMPARABLE: &str = "not-comparable";
pub(crate) const NOT_RANKED: &str = "not-ranked";

impl Rejection {
    /// Whether it would be no candidate whatever the plan required.
    pub(crate) fn is_for_a_fault(&self) -> bool {
        self.keys.iter().any(|key| [FAILED, BROKEN, NOT_COMPARABLE, NOT_RANKED].contains(&key.as_str()))
    }
}

/// How one arm stands to another.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Standing {
    Better,
    Worse,
    Equivalent,
    Unresolved,
}

impl Standing {
    /// How the other arm stands to this one.
    pub(crate) fn reversed(self) -> Self {
        match self {
            Self::Better => Self::Worse,
            Self::Worse => Self::Better,
            same => same,
        }
    }
}

impl From<Verdict> for Standing {
    fn from(verdict: Verdict) -> Self {
        match verdict {
            Verdict::Faster => Self::Better,
            Verdict::Slower => Self::Worse,
            Verdict::Equivalent => Self::Equivalent,
            _ => Self::Unresolved,
        }
    }
}

/// A requirement or budget, as it bears on the choice.
pub(crate) struct Condition {
    pub key: String,
    pub holds: bool,
    pub decided: bool,
    /// What the arm takes ÷ what it may, where that is known.
    pub used: Option<f64>,
}

impl Condition {
    pub(crate) fn unmet(key: &str) -> Self {
        Self { key: key.into(), holds: false, decided: true, used: None }
    }

    pub(crate) fn required(requirement: &Requirement, Check { key, value, holds, decided, .. }: Check) -> Self {
        Self { key, holds, decided: decided == Some(true), used: value.map(|value| requirement.used(value)) }
    }

    /// What rules an arm out whatever the plan asks.
    pub(crate) fn fault(arm: &Outcome, baseline: &Outcome) -> Option<Self> {
        let key = match () {
            _ if arm.verdict == Verdict::Failed => FAILED,
            _ if arm.is_broken() => BROKEN,
            _ if baseline.is_broken() => NOT_COMPARABLE,
            _ => return None,
        };
        Some(Self::unmet(key))
    }
}

pub(crate) struct Contender {
    pub name: String,
    pub conditions: Vec<Condition>,
    /// The lowest leads.
    pub score: f64,
    pub bytes: u64,
}

impl Contender {
    fn unmet(&self) -> impl Iterator<Item = &Condition> {
        self.conditions.iter().filter(|condition| !condition.holds)
    }

    fn is_candidate(&self) -> bool {
        self.unmet().next().is_none()
    }

    pub(crate) fn is_surely_in(&self) -> bool {
        self.conditions.iter().all(|condition| condition.holds && condition.decided)
    }

    pub(crate) fn is_surely_out(&self) -> bool {
        self.unmet().any(|condition| condition.decided)
    }
}

/// Compares two arms, by their positions.
pub(crate) type Compare<'a> = &'a dyn Fn(usize, usize) -> Standing;

/// Hsu's comparisons with the best: a candidate is out only if another is shown to be better. The least of several
/// noisy figures flatters its arm, so the figures alone only name a leader among the rest.
pub(crate) fn choose(by: Goal, arms: &[Contender], by_goal: Compare, by_time: Compare) -> Choice {
    let names = |chosen: Vec<usize>| chosen.into_iter().map(|arm| arms[arm].name.clone()).collect::<Vec<_>>();
    let (candidates, others): (Vec<usize>, Vec<usize>) = (0..arms.len()).partition(|&arm| arms[arm].is_candidate());
    let rejection = |&arm: &usize| Rejection {
        arm: arms[arm].name.clone(),
        keys: arms[arm].unmet().map(|condition| condition.key.clone()).collect(),
    };
    let rejected = others.iter().map(rejection).collect();
    let may_yet_qualify = others.iter().copied().filter(|&arm| !arms[arm].is_surely_out());
    let unbeaten = unbeaten(&candidates, by_goal);
    let Some(leader) = unbeaten.iter().copied().min_by(|&a, &b| arms[a].score.total_cmp(&arms[b].score)) else {
        let open = names(may_yet_qualify.collect());
        return Choice {
            by,
            figure: None,
            arm: None,
            decided: open.is_empty(),
            ties: Vec::new(),
            rejected,
            open,
            nearest: nearest(arms),
        };
    };
    let (equals, mut open): (Vec<usize>, Vec<usize>) =
        unbeaten.iter().partition(|&&arm| arm == leader || by_goal(arm, leader) == Standing::Equivalent);
    // Among equals, a rule that noise cannot move, so that the choice does not flicker from night to night.
    let least = equals.iter().map(|&arm| arms[arm].bytes).min();
    let smallest: Vec<usize> = equals.into_iter().filter(|&arm| Some(arms[arm].bytes) == least).collect();
    let chosen = self::unbeaten(&smallest, by_time)[0];
    open.extend((!arms[chosen].is_surely_in()).then_some(chosen));
    open.extend(may_yet_qualify.filter(|&arm| matches!(by_goal(arm, chosen), Standing::Better | Standing::Unresolved)));
    Choice {
        by,
        figure: None,
        arm: Some(arms[chosen].name.clone()),
        decided: open.is_empty(),
        ties: names(unbeaten.into_iter().filter(|&arm| arm != chosen).collect()),
        rejected,
        open: names(open),
        nearest: None,
    }
}

/// All of them where each is beaten by another, as can happen when pairs are judged on different replicates.
fn unbeaten(arms: &[usize], compare: Compare) -> Vec<usize> {
    let stands = |arm: &usize| arms.iter().all(|other| other == arm || compare(*arm, *other) != Standing::Worse);
    Some(arms.iter().copied().filter(stands).collect::<Vec<_>>())
        .filter(|left| !left.is_empty())
        .unwrap_or(arms.to_vec())
}

/// The arm whose worst miss is least. One that failed, or was not measured, is not near.
fn nearest(arms: &[Contender]) -> Option<String> {
    let miss = |arm: &Contender| arm.unmet().try_fold(0.0, |worst: f64, condition| Some(worst.max(condition.used?)));
    let misses = arms.iter().filter_map(|arm| Some((miss(arm)?, arm)));
    misses.min_by(|a, b| a.0.total_cmp(&b.0)).map(|(_, arm)| arm.name.clone())
}

/// The fastest of the arms that an app timed, the baseline first. They need not have run in the same replicates, so two
/// that are not the baseline are told apart only where their intervals are.
pub(crate) fn of_logged(arms: &[&Outcome], require: &[Requirement]) -> Choice {
    let contender = |arm: &&Outcome| {
        let own = |requirement: &Requirement| {
            let check = arm.requirements.iter().find(|check| check.key == requirement.key).cloned();
            Condition::required(requirement, check.unwrap_or_else(|| require::judge(requirement, Some(1.0))))
        };
        let conditions =
            Condition::fault(arm, arms[0]).map_or_else(|| require.iter().map(own).collect(), |fault| vec![fault]);
        Contender { name: arm.name.clone(), conditions, score: arm.time.map_or(1.0, |time| time.ratio.get()), bytes: 0 }
    };
    let interval = |arm: usize| arms[arm].time.filter(|_| arms[arm].verdict != Verdict::Unresolved)?.interval();
    let compare = |a: usize, b: usize| match interval(a).zip(interval(b)) {
        _ if b == 0 => arms[a].verdict.into(),
        _ if a == 0 => Standing::from(arms[b].verdict).reversed(),
        _ if [a, b].iter().all(|&arm| arms[arm].verdict == Verdict::Equivalent) => Standing::Equivalent,
        Some((own, theirs)) if own.1 < theirs.0 => Standing::Better,
        Some((own, theirs)) if own.0 > theirs.1 => Standing::Worse,
        _ => Standing::Unresolved,
    };
    choose(Goal::Time, &arms.iter().map(contender).collect::<Vec<_>>(), &compare, &compare)
}
