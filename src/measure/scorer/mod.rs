//! The user's own scorer: a command that turns each arm's saved outputs into figures.

mod command;
mod lines;

use anyhow::Result;

use super::answers::failure;
use super::runner::Runner;
use crate::analysis::Finding;
use crate::assets::Store;
use crate::ledger::ScorerUsed;
use crate::plan::Scorer;
use crate::wire::{AFTER_PRINTING, Hash};

/// Of its files' contents and its other words, so that moving it changes nothing.
pub(super) fn describe(scorer: &Scorer, store: &Store) -> Result<ScorerUsed> {
    let words = scorer.command.iter().filter(|word| scorer.files.iter().all(|file| file.written != **word));
    let mut hashes = Vec::from_iter(words.map(|word| Hash::of(word.as_bytes())));
    for file in &scorer.files {
        hashes.push(
            store.fetch(&file.source).and_then(|path| store.hash(&path)).map_err(|error| file.place.blame(error))?,
        );
    }
    let figures = scorer.figures.iter().map(|metric| (metric.name.to_owned(), metric.better())).collect();
    Ok(ScorerUsed { hash: Hash::combine(&hashes), figures })
}

/// A scorer that fails leaves its figures unknown, and costs nothing else.
pub(super) fn run(runner: &mut Runner) -> Result<()> {
    let comparison = runner.comparison;
    let Some(scorer) = &comparison.model.scorer else { return Ok(()) };
    let Some(saved) = runner.saved.take() else { return Ok(()) };
    for index in runner.live() {
        runner.phase(&format!("running the scorer on {}", runner.arms[index].planned.name()));
        let arm = &mut runner.arms[index];
        if arm.accuracy.spoiled.is_some() {
            continue;
        }
        let ran = command::run(scorer, &saved, index, comparison.protocol.step_timeout, runner.progress)?;
        let scores = ran.failure.map_or_else(|| lines::parse(&ran.printed, &scorer.figures, comparison.total()), Err);
        scorer.figures.iter().for_each(|metric| arm.accuracy.tally.add(metric, None));
        match scores {
            Ok(scores) => {
                for (input, metric, [part, whole]) in scores {
                    arm.accuracy.tally.begin(input);
                    if !arm.prepared.unscored.contains(&input) {
                        arm.accuracy.tally.add_part(metric, part, whole);
                    }
                }
            }
            Err(why) => {
                let last = if ran.last_words.is_empty() {
                    String::new()
                } else {
                    format!("{AFTER_PRINTING}{}", ran.last_words)
                };
                arm.accuracy.note(Finding::ScorerFailed { error: failure(format!("{why:#}{last}")) });
            }
        }
    }
    runner.saved = Some(saved).filter(|_| comparison.protocol.saves_outputs);
    Ok(())
}
