//! The wording of a result, for every markup. All of it is raw text that holds
//! users' own, so whoever shows it escapes it.

use super::figure;

use crate::analysis::{Estimate, Finding, Outcome, Ratio, Verdict};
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
            let all = measurement.metrics();
            let mut sentence = format!("{name} {}", cost(outcome, measurement.protocol.margin));
            if let Some((name, &value)) =
                outcome.accuracy.iter().min_by_key(|&(name, &value)| figure::rank(name, value, &all))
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
    if outcome.verdict == Verdict::NotTimed {
        return format!("was not timed{}", after("; it is"));
    }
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

/// Such as `fails cosine_min, the time budget`, where any requirement or budget does.
pub fn failures(outcome: &Outcome) -> Option<String> {
    let required = outcome.requirements.iter().filter(|check| !check.holds).map(|check| check.key.clone());
    let budgets = outcome.budget.iter().filter(|check| !check.holds).map(|check| format!("the {} budget", check.key));
    let keys: Vec<_> = required.chain(budgets).collect();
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
