//! One device's choice in words: what to ship, why the others lost, and how sure that is.

use super::block::{Block, Fact};
use super::{details, phrase};
use crate::analysis::Clock;
use crate::analysis::budget::Resource;
use crate::analysis::choice::{self, Choice, Goal, Rejection};
use crate::ledger::{Loading, Measurement};

/// `clocks` is parallel to the arms, or empty.
pub(crate) fn block(measurement: &Measurement, clocks: &[Option<Clock>]) -> Option<Block> {
    let words = Words { measurement, choice: measurement.choice.as_ref()?, clocks };
    Some(Block::Arms(vec![(words.sentence(), words.facts())]))
}

/// For a device with no candidate: all of it in one paragraph.
pub(crate) fn no_candidate(measurement: &Measurement) -> Option<String> {
    let choice = measurement.choice.as_ref().filter(|_| measurement.lacks_candidate())?;
    let words = Words { measurement, choice, clocks: &[] };
    Some(words.facts().into_iter().fold(words.sentence(), |all, (_, text)| format!("{all} {text}.")))
}

/// Without a requirement on accuracy, nothing shows that the best arm is fit to ship.
pub(crate) fn is_fit_to_ship(measurement: &Measurement) -> bool {
    !measurement.required().is_empty()
}

pub(crate) fn best(goal: Goal) -> &'static str {
    match goal {
        Goal::Time => "fastest",
        Goal::Size => "smallest",
        Goal::Memory => "lightest on memory",
        Goal::Accuracy => "most accurate",
    }
}

/// Such as `fails cosine_min, the time budget`.
pub(crate) fn why_rejected(rejection: &Rejection) -> String {
    let key = |key: &String| match key.parse::<Resource>() {
        Ok(resource) => format!("the {resource} budget"),
        Err(_) => key.clone(),
    };
    match rejection.keys.first().map_or("", String::as_str) {
        choice::FAILED => "failed".into(),
        choice::BROKEN => "is broken".into(),
        choice::NOT_COMPARABLE => "cannot be compared with the baseline".into(),
        choice::NOT_RANKED => "has no figure to rank it by".into(),
        _ => format!("fails {}", rejection.keys.iter().map(key).collect::<Vec<_>>().join(", ")),
    }
}

struct Words<'a> {
    measurement: &'a Measurement,
    choice: &'a Choice,
    clocks: &'a [Option<Clock>],
}

impl Words<'_> {
    fn name<'a>(&'a self, arm: &'a str) -> &'a str {
        self.measurement.arm(arm).map_or(arm, |arm| phrase::name(self.measurement, arm))
    }

    fn sentence(&self) -> String {
        let Self { measurement, choice, .. } = self;
        let (device, best) = (&measurement.device, best(choice.by));
        let Some(arm) = choice.arm.as_deref().map(|arm| self.name(arm)) else {
            let doubt = if choice.decided { "" } else { ", though that is not decided" };
            return format!("No arm qualifies on {device}{doubt}.");
        };
        let figure = choice
            .figure
            .as_deref()
            .and_then(|name| measurement.metric(name))
            .map(|metric| format!(", by {}", metric.words));
        let rank = match choice.rejected.len() {
            0 => format!("the {best}{}", figure.unwrap_or_default()),
            lost if lost + 1 == measurement.arms.len() => "the only arm that qualifies".to_owned(),
            _ => format!("the {best} of the arms that qualify{}", figure.unwrap_or_default()),
        };
        let is_shared = choice.ties.iter().any(|tie| !choice.open.contains(tie));
        let rank = if is_shared { format!("jointly {rank}") } else { rank };
        match (choice.decided, is_fit_to_ship(measurement)) {
            (true, true) => format!("Ship {arm} on {device}: it is {rank}."),
            (true, false) => format!("On {device}, {arm} is {rank}. No accuracy was required of it."),
            (false, _) => format!("Not decided on {device}. So far {arm} is {rank}."),
        }
    }

    fn facts(&self) -> Vec<Fact> {
        let choice = self.choice;
        let fact = |(at, name): (usize, &String)| {
            let (shown, is_open) = (self.name(name), choice.open.contains(name));
            if let Some(rejection) = choice.rejected.iter().find(|rejection| rejection.arm == *name) {
                let label = if choice.nearest.as_ref() == Some(name) {
                    "nearest"
                } else if is_open {
                    "open"
                } else {
                    "lost"
                };
                let came = if label == "nearest" { " came nearest: it" } else { "" };
                let why = self.checks(at, |check| !check.holds).map(|unmet| format!("fails {unmet}"));
                let is_by_checks = at > 0
                    || self.measurement.arms[0].outcome.budget.iter().filter(|check| !check.holds).count()
                        == rejection.keys.len();
                let why = why.filter(|_| is_by_checks && !rejection.is_for_a_fault());
                return Some((label, format!("{shown}{came} {}", why.unwrap_or_else(|| why_rejected(rejection)))));
            }
            if choice.arm.as_ref() == Some(name) {
                let open = self.checks(at, |check| check.is_open).unwrap_or("a requirement".into());
                return is_open.then(|| ("open", format!("{shown} is not shown to meet {open}")));
            }
            Some(match (choice.ties.contains(name), is_open) {
                (true, true) => ("open", format!("{shown} cannot be told from it; {}", self.what_would_tell())),
                (true, false) => {
                    ("tie", format!("{shown} is as good. Of equals, the smaller file is chosen, then the earlier"))
                }
                (false, _) => ("lost", format!("{shown} {}", self.worse())),
            })
        };
        let mut facts: Vec<Fact> =
            self.measurement.arms.iter().map(|arm| &arm.outcome.name).enumerate().filter_map(fact).collect();
        facts.sort_by_key(|(label, _)| *label == "lost");
        facts
    }

    fn checks(&self, arm: usize, wanted: fn(&details::Judged) -> bool) -> Option<String> {
        let (outcome, clock) = (&self.measurement.arms[arm].outcome, self.clocks.get(arm).and_then(Option::as_ref));
        let checks = details::checks(self.measurement, outcome, clock).filter(wanted);
        checks.map(|check| check.text).reduce(|all, one| format!("{all} and {one}"))
    }

    fn worse(&self) -> &'static str {
        match self.choice.by {
            Goal::Time => "is slower",
            Goal::Size => "is larger",
            Goal::Memory => "takes more memory",
            Goal::Accuracy => "is less accurate",
        }
    }

    fn what_would_tell(&self) -> &'static str {
        match self.choice.by {
            Goal::Accuracy => "more inputs may tell them apart",
            _ if self.measurement.protocol.loading == Loading::Logged => "more launches may tell them apart",
            _ if self.measurement.is_choosing() => "a longer time_limit or a quieter machine may tell them apart",
            _ => "with `choose`, timing goes on to tell them apart",
        }
    }
}
