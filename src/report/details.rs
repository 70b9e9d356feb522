//! What stands under an arm's sentence, as labels and raw texts. Absolute figures come only from a `Clock`, which
//! the ledger's pages and summaries are never given.

use super::block::Fact;
use super::{figure, phrase};
use crate::analysis::budget::BudgetCheck;
use crate::analysis::frames::FrameCost;
use crate::analysis::{Check, Clock, Estimate, Finding, Outcome, Ratio, Shares};
use crate::ledger::Measurement;
use crate::text::number;

pub(crate) fn all(measurement: &Measurement, outcome: &Outcome, clock: Option<&Clock>) -> Vec<Fact> {
    let mut details = Vec::from_iter(accuracy(measurement, outcome).map(|text| ("accuracy", text)));
    if !outcome.parity.is_empty() {
        let figures: Vec<_> = outcome.parity.iter().map(|(name, &value)| figure::words(name, value)).collect();
        details.push(("parity", format!("against the host: {}", figures.join(", "))));
    }
    let time = |estimate: Estimate| estimate.rounded(0.0);
    if let Some(first) = outcome.first_token {
        let next = outcome.next_token.map(|next| format!(", and each later one {}", time(next))).unwrap_or_default();
        details.push(("tokens", format!("the first takes {} the time{next}", time(first))));
    }
    details.extend(clock.and_then(speed).map(|text| ("speed", text)));
    // The line of operators says that a CPU has no transfer.
    let shares = outcome.shares.as_ref().filter(|_| outcome.operators.is_none());
    details.extend(shares.map(|shares| ("shares", self::shares(shares))));
    details.extend(super::profile::details(outcome));
    details.extend(outcome.frames.iter().map(|(mode, cost)| ("frames", format!("{mode}: {}", frames(cost)))));
    if let Some(cold) = outcome.cold_ratio {
        let new_shape =
            outcome.new_shape_ratio.map(|ratio| format!(", and the first at a new shape {}", number::times(ratio)));
        let (cold, new_shape) = (number::times(cold), new_shape.unwrap_or_default());
        details.push(("cold", format!("the first pass takes {cold} as long as a warm one{new_shape}")));
    }
    details.extend(outcome.load_ratio.map(|load| ("load", format!("{} the baseline's time", time(load)))));
    details.extend(clock.and_then(launch).map(|text| ("launch", text)));
    details.extend(timing(measurement, outcome).map(|text| ("timing", text)));
    details.extend(checks(measurement, outcome, clock).map(judged));
    details.extend(own_findings(outcome));
    details
}

/// Those of the details that a reader in a hurry must not miss.
pub(crate) fn concerns(measurement: &Measurement, outcome: &Outcome) -> Vec<Fact> {
    let checks = checks(measurement, outcome, None).filter(|check| !check.holds || check.is_open);
    checks.map(judged).chain(own_findings(outcome)).collect()
}

/// A requirement or a budget, in words.
pub(crate) struct Judged {
    pub holds: bool,
    pub is_open: bool,
    pub text: String,
}

pub(crate) fn checks(
    measurement: &Measurement,
    outcome: &Outcome,
    clock: Option<&Clock>,
) -> impl Iterator<Item = Judged> {
    let required = outcome.requirements.iter().map(|check| Judged {
        holds: check.holds,
        is_open: check.decided == Some(false),
        text: requirement(measurement, check, outcome),
    });
    let budgets = outcome.budget.iter().enumerate().map(move |(at, check)| Judged {
        holds: check.holds,
        is_open: !check.decided,
        text: budget(check, clock.and_then(|clock| *clock.used.get(at)?)),
    });
    required.chain(budgets)
}

fn judged(check: Judged) -> Fact {
    (if check.holds { "holds" } else { "FAILS" }, check.text)
}

fn accuracy(measurement: &Measurement, outcome: &Outcome) -> Option<String> {
    let words = |(name, &value): (&String, _)| {
        let interval = outcome.accuracy_intervals.get(name).and_then(|&interval| figure::interval(name, interval));
        figure::words(name, value) + &interval.map(|ends| format!(" ({ends})")).unwrap_or_default()
    };
    let figures = outcome.accuracy.iter().map(words).reduce(|all, one| format!("{all}, {one}"))?;
    let inputs = measurement.inputs.iter().map(|inputs| format!("; on {}", inputs.counted()));
    Some(figures + &inputs.collect::<String>())
}

fn speed(clock: &Clock) -> Option<String> {
    let rates = [("prefill", clock.prefill_rate), ("decode", clock.decode_rate)];
    let rates = rates.into_iter().filter_map(|(what, rate)| Some(format!("{what} {}", number::amount(rate?))));
    Some(rates.reduce(|all, one| format!("{all}, {one}"))? + " tokens a second")
}

fn launch(clock: &Clock) -> Option<String> {
    let memory = clock.memory.map(|(peak, steady)| {
        format!("; memory peaks at {} and settles at {}", number::bytes(peak), number::bytes(steady))
    });
    Some(format!("a first answer after {}{}", number::duration(clock.first_answer?), memory.unwrap_or_default()))
}

/// Why its interval is wider than a reader would expect.
fn timing(measurement: &Measurement, outcome: &Outcome) -> Option<String> {
    if let Some(replicates) = outcome.left_after {
        return Some(format!("it had lost after {replicates} replicates, and was timed no further"));
    }
    let (precision, time) = (measurement.protocol.precision?, outcome.time?);
    let words = number::exact_percent(precision);
    (!time.is_within(precision))
        .then(|| format!("the precision of ±{words} was not reached; raise time_limit, or use a quieter machine"))
}

fn requirement(measurement: &Measurement, check: &Check, outcome: &Outcome) -> String {
    let high = outcome.time.and_then(|time| time.high).map(Ratio::get);
    let interval = check.metric(&measurement.metrics()).and_then(|metric| outcome.accuracy_intervals.get(metric.name));
    let is_worse_end = check.is_on_time() || (interval.is_some() && measurement.protocol.confidence.is_some());
    let found = match (check.key.as_str(), check.value.map(|value| number::against(value, check.limit))) {
        (_, None) if outcome.is_broken() => "nothing holds for a broken arm".into(),
        (_, None) if outcome.findings.contains(&Finding::BaselineBroken) => "the baseline is broken".into(),
        ("time_max", Some(value)) if check.value > high => format!("all passes together take {value}"),
        (_, Some(value)) if is_worse_end => format!("the interval reaches {value}"),
        (_, None) if check.is_on_time() => "there is no interval to judge it by".into(),
        (_, Some(value)) => format!("measured {value}"),
        (_, None) => "it could not be measured".into(),
    };
    let open = match check.inputs_needed {
        _ if check.decided != Some(false) || check.value.is_none() => String::new(),
        None if interval.is_none() && !check.is_on_time() => {
            "; not decided: the inputs are too few for an interval".into()
        }
        Some(inputs) => {
            format!("; not decided: the limit lies in the interval, and about {inputs} inputs would settle it")
        }
        None => "; not decided: the limit lies in the interval".into(),
    };
    format!("{} = {} ({found}{open})", check.key, number::exact(check.limit))
}

fn budget(check: &BudgetCheck, used: Option<f64>) -> String {
    let bound = if check.key.is_duration() { "up to " } else { "" };
    let used = used.map(|used| format!("it uses {bound}{}", number::percent(used)));
    let open = (!check.decided).then(|| match used {
        Some(_) => "not decided: the budget lies in the interval".to_owned(),
        None => "not shown to hold".to_owned(),
    });
    let found = used.into_iter().chain(open).reduce(|used, open| format!("{used}; {open}"));
    format!(
        "the {} budget of {}{}",
        check.key,
        check.limit,
        found.map(|found| format!(" ({found})")).unwrap_or_default()
    )
}

fn own_findings(outcome: &Outcome) -> impl Iterator<Item = Fact> {
    outcome.findings.iter().filter(|one| !one.is_condition()).map(|one| ("finding", phrase::finding(one)))
}

fn shares(shares: &Shares) -> String {
    if *shares == Shares::without_transfer() {
        return "all compute: on a CPU there is no transfer".into();
    }
    let [upload, compute, readback] =
        [shares.upload, shares.compute, shares.readback].map(|share| number::percent(share.get()));
    let queried = shares.timestamps.map(|share| format!(" ({} by the GPU's timestamps)", number::percent(share.get())));
    format!(
        "upload {upload}, compute {compute}{}, readback {readback}; each is the most that removing it could save",
        queried.unwrap_or_default()
    )
}

fn frames(cost: &FrameCost) -> String {
    let sliced = cost.slices.map(|slices| match cost.total {
        Some(total) => format!("; {slices} slices cost about {} a blocking pass", number::times(total)),
        None => format!("; at most {slices} slices"),
    });
    let garbage = cost.garbage.map(|garbage| {
        format!(
            "; {} of garbage a frame, at worst {}",
            number::bytes(garbage.mean_bytes),
            number::bytes(garbage.worst_bytes)
        )
    });
    format!(
        "median {} the budget, worst {}, {} of {} frames over it; a result after {} frames{}{}",
        number::times(cost.median),
        number::times(cost.worst),
        number::percent(cost.over_budget.get()),
        cost.frames,
        number::amount(cost.latency.get()),
        sliced.unwrap_or_default(),
        garbage.unwrap_or_default()
    )
}
