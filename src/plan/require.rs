//! Reads `require`: which figure each key bounds, and whether its limit makes sense.

use anyhow::Result;
use toml::Value;

use super::defaults::Defaults;
use crate::analysis::metric::{self, Metric, Scale};
use crate::analysis::require::{Bound, Requirement, Subject};
use crate::document::{Mistakes, Place};
use crate::task::{KINDS, Kind};
use crate::text::{listed, unknown};

/// The one key of `require` that bounds nothing.
pub(super) const CONFIDENCE: &str = "confidence";
pub(super) const CONFIDENCES: [f64; 2] = [0.5, 0.999];

/// Takes `confidence` out of the table.
pub(super) fn take_confidence(written: &mut toml::Table, place: &Place) -> Result<Option<f64>> {
    let Some(value) = written.remove(CONFIDENCE) else { return Ok(None) };
    let [least, most] = CONFIDENCES;
    let wrong = || {
        place.key(CONFIDENCE).error(format!("`confidence` must be from {least} to {most}, such as 0.95, not {value}"))
    };
    value.as_float().filter(|level| (least..=most).contains(level)).map(Some).ok_or_else(wrong)
}

/// The ratios that every task has.
const RATIOS: [(&str, Subject); 4] = [
    ("time", Subject::Time),
    ("size", Subject::Size),
    ("memory", Subject::Memory),
    ("frame_worst", Subject::FrameWorst),
];

pub(crate) fn is_yes_or_no(subject: Subject) -> bool {
    matches!(subject, Subject::Figure(metric) if metric.is_yes_or_no())
}

/// The bound that keeps a figure from being bad.
fn usual_bound(subject: Subject) -> Bound {
    match subject {
        Subject::Figure(metric) if metric.is_higher_better() => Bound::Min,
        _ => Bound::Max,
    }
}

fn key_for(name: &str, bound: Bound) -> String {
    let ending = if bound == Bound::Min { "_min" } else { "_max" };
    format!("{}{ending}", name.strip_suffix(ending).unwrap_or(name))
}

pub(super) fn keys_of(metric: &'static Metric) -> [(String, Subject, Bound); 2] {
    [Bound::Min, Bound::Max].map(|bound| (key_for(metric.name, bound), Subject::Figure(metric), bound))
}

/// Every key that a model may require, with this task and its `own` figures.
pub(crate) fn keys(task: &Kind, own: &[&'static Metric]) -> Vec<(String, Subject, Bound)> {
    let figures = own.iter().chain(task.metrics).flat_map(|&metric| keys_of(metric));
    let tokens = [("first_token", Subject::FirstToken), ("next_token", Subject::NextToken)];
    let ratios = RATIOS.into_iter().chain(tokens.into_iter().filter(|_| task.graphs.contains(&"decoder")));
    figures.chain(ratios.map(|(name, subject)| (key_for(name, Bound::Max), subject, Bound::Max))).collect()
}

pub(crate) fn resolve(
    written: &toml::Table,
    task: &Kind,
    own: &[&'static Metric],
    place: &Place,
) -> Result<Vec<Requirement>> {
    let known = keys(task, own);
    let requirement = |(key, value): (&String, &Value)| {
        let place = place.key(key);
        let Some(&(_, subject, bound)) = known.iter().find(|(name, ..)| name == key) else {
            return Err(place.name().error(explain_unknown(key, task, own)));
        };
        Ok(Requirement { key: key.clone(), subject, bound, limit: limit(key, value, subject, &place)? })
    };
    Mistakes::all(written.iter().map(requirement))
}

/// An IoU covers the matched boxes alone, so a floor on it also forbids missed and extra ones, unless the plan bounds those.
pub(crate) fn add_implied(require: &mut Vec<Requirement>, place: &Place, defaults: &mut Defaults) {
    let has = |require: &[Requirement], figure, bound| {
        require.iter().any(|one| one.subject == Subject::Figure(figure) && one.bound == bound)
    };
    if [metric::IOU_MEAN, metric::IOU_MIN].iter().any(|figure| has(require, figure, Bound::Min)) {
        for figure in [metric::MISSED, metric::EXTRA] {
            if !has(require, figure, Bound::Max) {
                let key = key_for(figure.name, Bound::Max);
                let limit = f64::from(defaults.fill(None, &place.key(&key), 0));
                require.push(Requirement { key, subject: Subject::Figure(figure), bound: Bound::Max, limit });
            }
        }
    }
}

fn explain_unknown(key: &str, task: &Kind, own: &[&'static Metric]) -> String {
    let takes = |kind: &Kind| {
        kind.metrics.iter().any(|metric| metric.name == key) || keys(kind, &[]).iter().any(|(name, ..)| name == key)
    };
    let others: Vec<_> = KINDS.iter().filter(|kind| takes(kind)).map(|kind| kind.name).collect();
    if !takes(task) && !others.is_empty() {
        return format!("the task `{}` gives no figure for `{key}`; it needs the task {}", task.name, listed(&others));
    }
    let usual = keys(task, own).into_iter().filter(|&(_, subject, bound)| bound == usual_bound(subject));
    let usual: Vec<_> = usual.map(|(name, ..)| name).chain([CONFIDENCE.to_owned()]).collect();
    // A bare `cosine_mean` is fewer edits from `cosine_min`, which bounds another figure.
    let completed = usual.iter().find(|name| name.rsplit_once('_').is_some_and(|(bare, _)| bare == key));
    unknown("requirement", key, completed.map_or(&usual[..], std::slice::from_ref))
}

fn limit(key: &str, value: &Value, subject: Subject, place: &Place) -> Result<f64> {
    let limit = match *value {
        Value::Float(number) => number,
        Value::Integer(number) => number as f64,
        Value::Boolean(yes) if is_yes_or_no(subject) => f64::from(u8::from(yes)),
        _ => f64::NAN,
    };
    let (fits, expected) = match subject {
        _ if is_yes_or_no(subject) => (limit == 0.0 || limit == 1.0, "true or false (1 or 0)".to_owned()),
        Subject::Figure(Metric { scale: Scale::Score { least }, .. }) => {
            ((*least..=1.0).contains(&limit), format!("a number from {least} to 1"))
        }
        Subject::Figure(Metric { scale: Scale::Change, .. }) => {
            ((-1.0..1.0).contains(&limit), "a fraction under 1, such as 0.02 for two points".to_owned())
        }
        Subject::Figure(Metric { scale: Scale::Factor, .. }) => {
            (limit > 0.5, "a ratio to the baseline, such as 1.02".to_owned())
        }
        Subject::Figure(metric) if metric.is_own() => (true, "a finite number".to_owned()),
        Subject::Figure(_) => (limit >= 0.0, "a finite number, 0 or more".to_owned()),
        Subject::FrameWorst => (limit > 0.0, "a fraction of the frame budget, above 0, such as 0.5".to_owned()),
        _ => (limit > 0.0, "a ratio to the baseline, above 0, such as 0.9".to_owned()),
    };
    place.ensure(fits && limit.is_finite(), format!("`{key}` must be {expected}, not {value}"))?;
    Ok(limit)
}
