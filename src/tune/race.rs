//! Times candidates against each other on the device, on a few of the search's inputs.

use std::time::Duration;

use anyhow::Result;
use indexmap::IndexMap;

use super::result::{Recipe, Trial, Tuned};
use super::subject::Subject;
use super::trials::Trials;
use crate::analysis::choice::Goal;
use crate::analysis::{Outcome, Ratio, require};
use crate::device::{Device, Host};
use crate::ledger::{MeasuredArm, Measurement};
use crate::plan::{Model, Protocol};

/// Their accuracy is known already.
const FEW_INPUTS: usize = 4;

/// Screening only has to tell which families are worth more work.
const ROUGH_MARGIN: f64 = 0.1;

fn variant(subject: &Subject, recipe: &Recipe) -> String {
    format!("{}-{}", subject.variant, recipe.quantize)
}

fn contest(subject: &Subject, recipes: &[&Recipe], inputs: usize) -> Model {
    let inputs = &subject.split.search[..inputs.min(subject.split.search.len())];
    let mut model = subject.with_arms(recipes.iter().map(|&recipe| (variant(subject, recipe), recipe)), inputs);
    model.require.retain(|one| !matches!(one.subject, require::Subject::Figure(_)));
    model
}

/// Of a recipe, on each backend.
fn outcomes<'a>(subject: &Subject, recipe: &Recipe, measurement: &'a Measurement) -> impl Iterator<Item = &'a Outcome> {
    let name = variant(subject, recipe);
    measurement.arms.iter().filter(move |arm| arm.variant == name).map(|arm| &arm.outcome)
}

fn note_times(subject: &Subject, tried: &mut [Trial], raced: &[&Recipe], measurement: &Measurement) {
    for trial in tried.iter_mut().filter(|trial| raced.contains(&&trial.recipe)) {
        let times = outcomes(subject, &trial.recipe, measurement).filter_map(|outcome| outcome.time);
        trial.time = times.min_by(|a, b| a.ratio.get().total_cmp(&b.ratio.get()));
    }
}

/// What each whole family costs by the plan's goal, as a ratio to the baseline.
pub(super) fn screen(
    trials: &mut Trials,
    wholes: &[Trial],
    longest: Duration,
    device: &mut dyn Device,
) -> Result<Vec<f64>> {
    let subject = trials.subject;
    let cost: fn(&Outcome) -> Option<Ratio> = match subject.goal() {
        Goal::Time => |outcome| outcome.time.map(|time| time.ratio),
        Goal::Memory => |outcome| outcome.memory_ratio,
        Goal::Size | Goal::Accuracy => {
            return Ok(wholes.iter().map(|trial| trial.size_ratio.map_or(1.0, Ratio::get)).collect());
        }
    };
    trials.deadline.phase(format!("{}: timing each family", subject.model.name));
    let recipes = Vec::from_iter(wholes.iter().map(|trial| &trial.recipe));
    let model =
        Model { choose: None, require: Vec::new(), budget: Vec::new(), ..contest(subject, &recipes, FEW_INPUTS) };
    let protocol = Protocol { margin: ROUGH_MARGIN, precision: None, frames: None, ..subject.timed_for(longest) };
    let measurement = subject.measure(&model, &protocol, device, &trials.deadline.host)?.0.measurement;
    note_times(subject, trials.tried(), &recipes, &measurement);
    let least =
        |recipe| outcomes(subject, recipe, &measurement).filter_map(cost).map(Ratio::get).fold(f64::INFINITY, f64::min);
    Ok(recipes.into_iter().map(least).collect())
}

/// The chosen arm, unless it is the baseline or cannot be told from it.
pub(super) fn beats_baseline(measurement: &Measurement) -> Option<&MeasuredArm> {
    let choice = measurement.choice.as_ref()?;
    let find = |name: &String| measurement.arms.iter().find(|arm| arm.outcome.name == *name);
    let is_baseline = |name| find(name).is_some_and(|arm| arm.variant == measurement.arms[0].variant);
    choice.arm.as_ref().filter(|&name| !is_baseline(name) && !choice.ties.iter().any(is_baseline)).and_then(find)
}

/// For each family, the recipe that passes and keeps least. Those with no margin count only if no other passes.
fn survivors(tried: &[Trial]) -> Vec<Recipe> {
    let passes = if tried.iter().any(Trial::passes_well) { Trial::passes_well } else { Trial::passes };
    let mut passing = Vec::from_iter(tried.iter().filter(|trial| passes(trial)).map(|trial| &trial.recipe));
    passing.sort_by_key(|recipe| std::cmp::Reverse(recipe.keep.len()));
    passing
        .into_iter()
        .map(|recipe| (recipe.quantize, recipe.clone()))
        .collect::<IndexMap<_, _>>()
        .into_values()
        .collect()
}

/// The recipe to confirm. Where there is none, `tuned` says why.
pub(super) fn winner(
    subject: &Subject,
    tuned: &mut Tuned,
    longest: Duration,
    device: &mut dyn Device,
    host: &Host,
) -> Result<Option<Recipe>> {
    let mut entrants = survivors(&tuned.tried);
    if entrants.is_empty() {
        let scored = tuned.tried.iter().filter_map(|trial| Some((trial, trial.used?)));
        tuned.nearest = scored.min_by(|a, b| a.1.total_cmp(&b.1)).map(|(trial, _)| trial.clone());
        tuned.reason = Some("nothing that was tried meets the requirements".into());
        return Ok(None);
    }
    let mut lost = Vec::new();
    loop {
        host.progress.phase(format!("{}: timing the recipes that pass", subject.model.name));
        let recipes = Vec::from_iter(&entrants);
        let model = contest(subject, &recipes, if subject.goal() == Goal::Accuracy { usize::MAX } else { FEW_INPUTS });
        let quiet = Host { progress: host.progress.part(|_| None), ..host.clone() };
        let measurement = subject.measure(&model, &subject.timed_for(longest), device, &quiet)?.0.measurement;
        note_times(subject, &mut tuned.tried, &recipes, &measurement);
        if let Some(arm) = beats_baseline(&measurement) {
            return Ok(entrants.into_iter().find(|recipe| variant(subject, recipe) == arm.variant));
        }
        let was_first = lost.is_empty();
        lost.append(&mut entrants);
        // One that only just passes is still worth confirming, when the safer ones gain nothing.
        let marginal = tuned.tried.iter().filter(|trial| !trial.has_margin && !lost.contains(&trial.recipe));
        entrants = survivors(&Vec::from_iter(marginal.cloned()));
        if entrants.is_empty() || !was_first {
            let timed = tuned.tried.iter().filter(|trial| lost.contains(&trial.recipe));
            let cost = |trial: &Trial| {
                trial
                    .time
                    .filter(|_| tuned.by == Goal::Time)
                    .map(|time| time.ratio)
                    .or(trial.size_ratio)
                    .map_or(f64::INFINITY, Ratio::get)
            };
            tuned.nearest = timed.min_by(|a, b| cost(a).total_cmp(&cost(b))).cloned();
            tuned.reason = Some(match measurement.choice.and_then(|choice| choice.arm) {
                Some(_) => format!("nothing that is accurate enough was shown to beat the baseline by {}", tuned.by),
                None => "nothing that is accurate enough meets the limits on time and memory".into(),
            });
            return Ok(None);
        }
    }
}
