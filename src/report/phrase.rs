//! The wording of a result, for every markup. All of it is raw text that holds
//! users' own, so whoever shows it escapes it.

use super::block::Fact;
use super::figure;
use crate::analysis::frames::FrameCost;
use crate::analysis::{Check, Estimate, Finding, Outcome, Ratio, Shares, Verdict};
use crate::ledger::{Imported, MeasuredArm, Measurement};
use crate::text::number::{self, Rounded, count};

/// An arm's name, less the backend where all arms share one.
pub fn name<'a>(measurement: &Measurement, arm: &'a MeasuredArm) -> &'a str {
    if measurement.arms.iter().all(|other| other.backend == arm.backend) { &arm.variant } else { &arm.outcome.name }
}

pub fn baseline(measurement: &Measurement) -> &str {
    let arm = measurement.arms.iter().find(|arm| arm.outcome.name == measurement.baseline);
    arm.map_or(&measurement.baseline, |arm| name(measurement, arm))
}

/// The arms that a summary speaks of: all but the baseline, or the baseline where it ran alone.
pub fn compared(measurement: &Measurement) -> impl Iterator<Item = &MeasuredArm> {
    measurement.arms.iter().filter(|arm| arm.outcome.verdict != Verdict::Baseline || measurement.arms.len() == 1)
}

/// Such as `minilm on local`, or `minilm (batch=8) on local`.
pub fn subject(measurement: &Measurement) -> String {
    format!("{} on {}", measurement.point.label(&measurement.model), measurement.device)
}

pub fn title(measurement: &Measurement) -> Option<&str> {
    measurement.title.as_deref().filter(|title| !title.trim().is_empty())
}

/// The plan's title, or else the question that its arms imply.
pub fn question(measurement: &Measurement) -> String {
    let names: Vec<_> = compared(measurement).map(|arm| name(measurement, arm)).collect();
    let baseline = baseline(measurement);
    match (title(measurement), &names[..]) {
        (Some(title), _) => title.to_owned(),
        _ if measurement.arms.len() == 1 => format!("Does {baseline} run?"),
        (None, [rest @ .., last]) if !rest.is_empty() => {
            format!("How do {} and {last} compare with {baseline}?", rest.join(", "))
        }
        (None, _) => format!("How does {} compare with {baseline}?", names.concat()),
    }
}

/// Such as `int8 takes 0.42× the time (0.40–0.44) and 0.25× the size; lowest cosine 0.983`.
pub fn sentence(measurement: &Measurement, arm: &MeasuredArm) -> String {
    let (name, outcome) = (name(measurement, arm), &arm.outcome);
    if let Some(why) = outcome.why_broken().filter(|_| matches!(outcome.verdict, Verdict::Broken | Verdict::Baseline)) {
        return format!("{name} is broken: {why}");
    }
    match outcome.verdict {
        Verdict::Failed => format!("{name} failed: {}", outcome.error.as_deref().unwrap_or("no reason was given")),
        Verdict::Baseline if measurement.arms.len() == 1 => format!("{name} ran alone, so there are no ratios"),
        Verdict::Baseline => format!("{name} is the baseline"),
        _ => {
            let mut sentence = format!("{name} {}", cost(outcome, measurement.protocol.margin));
            if let Some((name, &value)) =
                outcome.accuracy.iter().min_by_key(|&(name, &value)| figure::rank(name, value))
            {
                let caveat = if measurement.inputs.as_ref().is_some_and(|inputs| inputs.random) {
                    " on random inputs"
                } else {
                    ""
                };
                sentence += &format!("; {}{caveat}", figure::words(name, value));
            }
            sentence + &unmatched(outcome)
        }
    }
}

/// The boxes that an IoU leaves out, if there are any.
fn unmatched(outcome: &Outcome) -> String {
    let counts = ["missed", "extra"].into_iter().filter_map(|name| {
        let boxes = outcome.accuracy.get(name)?.get().filter(|&boxes| boxes > 0.0)?;
        Some(format!("{} {name}", count(boxes, "box", "boxes")))
    });
    let counts = counts.collect::<Vec<_>>().join(" and ");
    if counts.is_empty() { counts } else { format!(", with {counts}") }
}

/// What an arm takes in time and size, starting with the verb.
fn cost(outcome: &Outcome, margin: f64) -> String {
    let size = outcome.size_ratio.map(|ratio| match ratio.get() {
        1.0 => "the same size".into(),
        _ => format!("{} the size", number::times(ratio)),
    });
    let after = |joint: &str| size.as_ref().map(|size| format!("{joint} {size}")).unwrap_or_default();
    let Some(Rounded { ratio, ends }) = outcome.time.map(|time| time.rounded(margin)) else {
        return format!("is unresolved: its time could not be compared{}", after("; it is"));
    };
    let Some((low, high)) = ends else {
        return format!("is unresolved: about {ratio} the time (too few replicates for an interval){}", after(" and"));
    };
    let total = outcome.findings.iter().find_map(|finding| match finding {
        Finding::TotalDisagrees { total, .. } => Some(number::times(*total)),
        _ => None,
    });
    if let Some(total) = total {
        let unresolved = if outcome.verdict == Verdict::Unresolved { "is unresolved: it " } else { "" };
        return format!(
            "{unresolved}takes {ratio} the time ({low}–{high}) in a typical pass, but {total} over all of them{}",
            after(", and is")
        );
    }
    match outcome.verdict {
        Verdict::Faster => format!("takes {ratio} the time ({low}–{high}){}", after(" and")),
        Verdict::Slower => format!("is slower: it takes {ratio} the time ({low}–{high}){}", after(" and")),
        Verdict::Equivalent => {
            format!(
                "takes the same time to within {} ({low}–{high}){}",
                number::exact_percent(margin),
                after(" and is")
            )
        }
        _ => format!("is unresolved: it takes between {low}× and {high}× the time{}", after(", and is")),
    }
}

/// The cells of an arm's row in a table. One that does not apply is empty.
pub(crate) struct Cells {
    pub time: String,
    pub best: String,
    pub size: String,
    pub memory: String,
}

impl Cells {
    pub(crate) fn new(measurement: &Measurement, outcome: &Outcome) -> Self {
        let rounded = |estimate: Estimate| estimate.rounded(measurement.protocol.margin);
        let times = |ratio: Option<Ratio>| ratio.map(number::times).unwrap_or_default();
        Self {
            time: outcome.time.map(|time| rounded(time).to_string()).unwrap_or_default(),
            best: outcome.best.map(|best| rounded(best).ratio).unwrap_or_default(),
            size: times(outcome.size_ratio),
            memory: times(outcome.memory_ratio),
        }
    }
}

/// What stands under an arm's sentence, as labels and texts: accuracy, cold ratio, requirements and its own findings.
pub fn details(outcome: &Outcome) -> Vec<Fact> {
    let mut details = Vec::new();
    if !outcome.accuracy.is_empty() {
        let figures: Vec<_> = outcome.accuracy.iter().map(|(name, &value)| figure::words(name, value)).collect();
        details.push(("accuracy", figures.join(", ")));
    }
    if !outcome.parity.is_empty() {
        let figures: Vec<_> = outcome.parity.iter().map(|(name, &value)| figure::words(name, value)).collect();
        details.push(("parity", format!("against the host: {}", figures.join(", "))));
    }
    if let Some(first) = outcome.first_token {
        let time = |estimate: Estimate| estimate.rounded(0.0);
        let next = outcome.next_token.map(|next| format!(", and each later one {}", time(next))).unwrap_or_default();
        details.push(("tokens", format!("the first takes {} the time{next}", time(first))));
    }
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
    details.extend(outcome.requirements.iter().map(|check| judged(check, outcome)));
    details.extend(own_findings(outcome));
    details
}

/// Those of the details that a reader in a hurry must not miss.
pub(crate) fn concerns(outcome: &Outcome) -> Vec<Fact> {
    outcome
        .requirements
        .iter()
        .filter(|check| !check.holds)
        .map(|check| judged(check, outcome))
        .chain(own_findings(outcome))
        .collect()
}

fn judged(check: &Check, outcome: &Outcome) -> Fact {
    (if check.holds { "holds" } else { "FAILS" }, requirement(check, outcome))
}

fn own_findings(outcome: &Outcome) -> impl Iterator<Item = Fact> {
    outcome.findings.iter().filter(|one| !one.is_condition()).map(|one| ("finding", finding(one)))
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

pub fn requirement(check: &Check, outcome: &Outcome) -> String {
    let high = outcome.time.and_then(|time| time.high).map(Ratio::get);
    let found = match (check.key.as_str(), check.value.map(|value| number::against(value, check.limit))) {
        (_, None) if outcome.is_broken() => "nothing holds for a broken arm".into(),
        (_, None) if outcome.findings.contains(&Finding::BaselineBroken) => "the baseline is broken".into(),
        ("time_max", Some(value)) if check.value > high => format!("all passes together take {value}"),
        ("time_max", Some(value)) => format!("the interval reaches {value}"),
        ("time_max", None) => "there is no interval to judge it by".into(),
        (_, Some(value)) => format!("measured {value}"),
        (_, None) => "it could not be measured".into(),
    };
    format!("{} = {} ({found})", check.key, number::exact(check.limit))
}

/// Such as `fails cosine_min, size_max`, where any requirement does.
pub fn failures(outcome: &Outcome) -> Option<String> {
    let keys: Vec<_> = outcome.requirements.iter().filter(|check| !check.holds).map(|check| &*check.key).collect();
    (!keys.is_empty()).then(|| format!("fails {}", keys.join(", ")))
}

/// A finding's message, and the code by which it is looked up.
pub fn finding(finding: &Finding) -> String {
    format!("{} ({})", finding.message(), finding.code())
}

/// The findings about the whole run, each once.
pub fn warnings(measurement: &Measurement) -> Vec<&Finding> {
    let mut warnings = Vec::new();
    for finding in measurement.arms.iter().flat_map(|arm| &arm.outcome.findings) {
        if finding.is_condition() && !warnings.contains(&finding) {
            warnings.push(finding);
        }
    }
    warnings
}

/// What a re-measurement says of its lever.
pub fn follows(measurement: &Measurement) -> Option<String> {
    Some(format!("It follows §{}, and {}.", measurement.follows.as_ref()?, measurement.lever?.words()))
}

/// Such as `imported: §3 Backends`.
pub(crate) fn imported(imported: &Imported) -> String {
    let first = imported.text.lines().map(|line| line.trim_matches(['#', '*', ' '])).find(|line| !line.is_empty());
    format!("imported: {}", first.unwrap_or_default().chars().take(100).collect::<String>())
}
