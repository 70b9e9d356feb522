//! Searches recipes and lists of kept nodes for the best file that can be made from a model's baseline.

mod deadline;
mod output;
pub(crate) mod page;
mod race;
mod ranking;
mod result;
mod search;
mod split;
mod subject;
mod trials;

use std::time::{Duration, Instant};

use anyhow::Result;

use crate::device::{Device, Host};
use crate::ledger::Measurement;
use crate::measure::{self, Prepared};
use deadline::Deadline;
pub(crate) use output::Output;
pub(crate) use result::{Recipe, Tuned};
pub(crate) use subject::Subject;
use trials::Trials;

/// Of the time limit. The rest is for timing the survivors, and for the confirmation.
const SEARCH_SHARE: f64 = 0.7;

/// All that is left to do is to measure `prepared`, on the inputs that the search never saw.
pub(crate) struct Finalist {
    pub recipe: Recipe,
    pub prepared: Prepared,
}

/// Tries each family, repairs those that lose too much, and races the survivors on the device.
pub(crate) fn search(
    subject: &Subject,
    limit: Duration,
    device: &mut dyn Device,
    host: &Host,
) -> Result<(Tuned, Option<Finalist>)> {
    let start = Instant::now();
    let deadline = Deadline::after(limit.mul_f64(SEARCH_SHARE), host);
    let mut trials = Trials::new(subject, &deadline);
    let mut tuned =
        Tuned::new(subject.model.name.clone(), subject.goal(), subject.split.counts(), subject.model.metrics());
    let searched = search::run(&mut trials, &mut tuned, limit, device);
    tuned.ran_out_of_time = deadline.has_ended(searched)?;
    tuned.tried = trials.into_tried();

    let left = || limit.saturating_sub(start.elapsed());
    let Some(recipe) = race::winner(subject, &mut tuned, left() / 4, device, host)? else { return Ok((tuned, None)) };
    host.progress.phase(format!(
        "{}: confirming {recipe} on {} other inputs",
        subject.model.name,
        subject.split.confirmation.len()
    ));
    let model = subject.with_arms([(subject.variant.clone(), &recipe)], &subject.split.confirmation);
    let prepared = measure::prepare(&model, &subject.timed_for(left() / 2), subject.seed, &host.store, &host.progress)?;
    Ok((tuned, Some(Finalist { recipe, prepared })))
}

impl Tuned {
    /// Takes the confirming run's answer. There is no second try: one on the same inputs would pass by luck in the end.
    pub(crate) fn confirm(&mut self, recipe: Recipe, measurement: &Measurement) {
        let rejected = measurement.choice.iter().flat_map(|choice| &choice.rejected);
        let keys: indexmap::IndexSet<&str> = rejected
            .filter(|one| one.arm != measurement.baseline)
            .flat_map(|one| &one.keys)
            .map(String::as_str)
            .collect();
        match race::beats_baseline(measurement) {
            Some(_) => self.recipe = Some(recipe),
            None => {
                self.reason = Some(match Vec::from_iter(keys).join(", ") {
                    keys if keys.is_empty() => format!("{recipe} was not shown to beat the baseline by {}", self.by),
                    keys => format!("{recipe} passed the search, but failed {keys} in the confirmation"),
                });
                self.nearest = self.tried.iter().find(|trial| trial.recipe == recipe).cloned();
            }
        }
    }
}
