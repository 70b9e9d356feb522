//! Checks a device's outputs against the host's, for the same files and inputs.

use std::sync::{Arc, PoisonError};

use anyhow::Result;
use indexmap::IndexMap;

use super::interface::Diagnostic;
use crate::analysis::{Figure, Finding, Tally, metric};
use crate::device::{Host, Target};
use crate::measure::comparison::{Comparison, FirstOutputs};
use crate::measure::runner::Runner;
use crate::measure::timing::Timing;
use crate::runtime;
use crate::task::likeness::{self, Likeness};
use crate::task::{Forcing, vectors};
use crate::wire::{Decode, JobArm, Step, Tensors};
use crate::workspace::LOCAL;

/// A wrong kernel shows on almost any input.
const INPUTS: usize = 3;

/// Quantized kernels round differently on each instruction set, but stay well above this.
const LEAST_COSINE: f64 = 0.99;

/// A small part of a quantized output, such as scores of a step or two, can be mostly rounding.
const LEAST_PART_COSINE: f64 = 0.5;

/// Near ties may fall the other way on another processor, but not for most of an integer output's elements.
const LEAST_EQUAL: f64 = 0.5;

const WHAT: &str = "parity with the host";

pub(crate) struct Parity;

impl Diagnostic for Parity {
    fn applies(&self, runner: &Runner, _: usize) -> bool {
        runner.device.kind() != LOCAL
    }

    fn finds_faults(&self, _: &Runner, _: usize) -> bool {
        true
    }

    fn examine(&self, runner: &mut Runner, _: &Timing, arm: usize) -> Result<()> {
        let (Some(host), comparison) = (runner.host, runner.comparison) else { return Ok(()) };
        runner.phase("checking parity with this machine");
        let expected = on_host(comparison, arm, host);
        host.progress.check()?;
        let expected = match expected {
            Ok(expected) => expected,
            // A player's arm must be shown to be right.
            Err(error) if runner.arms[arm].planned.backend.is_in_player() => Arc::new(Err(format!("{error:#}").into())),
            Err(error) => {
                host.progress.warn(format!("parity with this machine was not checked: {error:#}"));
                runner.host = None;
                return Ok(());
            }
        };
        let found = dump(runner, runner.job_arms(), arm, expected.as_deref().unwrap_or_default())?;
        let arm = &mut runner.arms[arm];
        match [&*expected, &found] {
            [Ok(expected), Ok(_)]
                if !comparison.random_outputs.is_empty() && expected.iter().all(|one| one.0.is_empty()) =>
            {
                arm.not_measured(WHAT, "every output depends on random numbers");
            }
            [Ok(expected), Ok(found)] => {
                let (figures, finding) = compare(expected, found);
                arm.outcome.parity = figures;
                arm.parity_error = Some(worst_error(expected, found, arm.planned.quantize.is_some()));
                arm.diagnosed.extend(finding);
            }
            [Err(error), _] | [_, Err(error)] => {
                arm.parity_error = Some(None);
                arm.not_measured(WHAT, error.clone());
            }
        }
        Ok(())
    }
}

/// The arm's outputs on this machine, on its runtime's reference backend.
fn on_host(comparison: &Comparison, arm: usize, host: &Host) -> Result<Arc<FirstOutputs>> {
    let mut known = comparison.on_host.lock().unwrap_or_else(PoisonError::into_inner);
    if let Some(outputs) = known.get(&arm) {
        return Ok(outputs.clone());
    }
    let backend = comparison.arms[arm].planned.backend;
    let backend = runtime::of(backend).reference(backend);
    let mut local = Target::Local.open(&[backend], host)?.device;
    let mut runner = Runner::new(comparison, local.as_mut(), &host.progress, None);
    let mut arms = runner.job_arms();
    arms[arm].backend = backend.name.into();
    arms[arm].options.provider.clear();
    arms[arm].wanted = arms[arm].wanted.on_host();
    Ok(known.entry(arm).or_insert(Arc::new(dump(&mut runner, arms, arm, &[])?)).clone())
}

/// The outputs that are not random. A decode loop follows the tokens in `host`, so that one near tie changes no other.
fn dump(runner: &mut Runner, arms: Vec<JobArm>, arm: usize, host: &[Tensors]) -> Result<FirstOutputs> {
    let comparison = runner.comparison;
    let mut steps = vec![Step::Load { arm }];
    for replicate in 0..INPUTS.min(comparison.inputs.count) {
        let tokens = host.get(replicate).and_then(|outputs| outputs.get(Decode::TOKENS));
        let follow = tokens.filter(|_| comparison.task.forcing() != Forcing::Never).cloned();
        steps.push(Step::Dump { arm, input: runner.stage_as(comparison.input_of(replicate), follow)? });
    }
    let answers = match runner.investigate(arms, &steps)? {
        Ok(answers) => answers,
        Err(error) => return Ok(Err(error)),
    };
    let repeatable = |step| {
        let mut outputs = runner.outputs(arm, answers.file(step)?)?;
        outputs.0.retain(|(name, _)| !comparison.random_outputs.contains(name));
        Ok(outputs)
    };
    (1..steps.len()).map(repeatable).collect::<Result<_>>().map(Ok)
}

/// The largest difference in any output, as a share of the value, or of 1 for a value below that: one output may hold
/// both scores and coordinates. Sentis quantizes a graph that it has rewritten, which rounds differently, so a `rough`
/// difference is a share of the output's largest value. `None` where there is nothing to compare, or the two differ in
/// shape or in where they are finite.
fn worst_error(host: &[Tensors], device: &[Tensors], rough: bool) -> Option<f64> {
    let mut worst: Option<f64> = None;
    for (host, device) in host.iter().zip(device) {
        for (name, _) in &host.0 {
            let (host, device) = vectors::pair(name, host, device).ok()?;
            let pairs = host.values().zip(device.values()).filter(|(a, b)| a.is_finite() || b.is_finite());
            let largest = pairs.clone().fold(f64::MIN_POSITIVE, |largest, (a, b)| largest.max(a.abs()).max(b.abs()));
            let least = if rough { largest } else { largest.min(1.0) };
            for (a, b) in pairs {
                let error = Some((a - b).abs() / least.max(a.abs()).max(b.abs())).filter(|error| error.is_finite())?;
                worst = Some(worst.unwrap_or(0.0).max(error));
            }
        }
    }
    worst
}

fn compare(host: &[Tensors], device: &[Tensors]) -> (IndexMap<String, Figure>, Option<Finding>) {
    let mismatch = |detail: String| Some(Finding::ParityMismatch { detail });
    let (mut tally, mut integers, mut unlike) = (Tally::default(), IndexMap::<&String, Vec<f64>>::new(), None);
    for (host, device) in host.iter().zip(device) {
        for (name, _) in &host.0 {
            let (host, device) = match vectors::pair(name, host, device) {
                Ok(pair) => pair,
                Err(error) => return (IndexMap::new(), mismatch(error.to_string())),
            };
            if host.values().zip(device.values()).any(|(host, device)| host.is_finite() != device.is_finite()) {
                return (IndexMap::new(), mismatch(format!("`{name}` holds NaN or infinity on one side only")));
            }
            tally.add(metric::MAX_ABS_DIFF, vectors::max_abs_diff(host, device));
            match likeness::of(host, device) {
                Likeness::Cosine(equal) if !host.dtype().is_float() => integers.entry(name).or_default().push(equal),
                Likeness::Cosine(part) if part < LEAST_PART_COSINE => tally.add(metric::COSINE_MIN, part),
                Likeness::Cosine(_) => tally.add(metric::COSINE_MIN, vectors::cosine(host.values(), device.values())),
                Likeness::Lone { agrees: false } if host.values().all(f64::is_finite) => {
                    unlike = Some(format!("a single number in `{name}` differs"))
                }
                Likeness::Rescaled => unlike = Some(format!("the values in `{name}` differ greatly in size")),
                Likeness::Lone { .. } | Likeness::Blank => {}
            }
        }
    }
    let figures: IndexMap<String, Figure> =
        tally.figures().map(|(metric, figure)| (metric.name.to_owned(), figure)).collect();
    let cosine =
        figures.get(metric::COSINE_MIN.name).and_then(|figure| figure.get()).filter(|&cosine| cosine < LEAST_COSINE);
    let unequal = integers.iter().find(|(_, equal)| equal.iter().sum::<f64>() < LEAST_EQUAL * equal.len() as f64);
    let detail = (cosine.map(|cosine| format!("the lowest cosine between them is {cosine:.4}")))
        .or(unequal.map(|(name, _)| format!("most of the integers in `{name}` differ")))
        .or(unlike);
    (figures, detail.and_then(mismatch))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::wire::{DType, Tensor};

    fn mismatches(host: &[f64], device: &[f64]) -> bool {
        let outputs = |values: &[f64]| {
            [Tensors(vec![("y".into(), Tensor::from_values(DType::F32, vec![values.len()], values.to_vec()).unwrap())])]
        };
        compare(&outputs(host), &outputs(device)).1.is_some()
    }

    #[test]
    fn large_coordinates_do_not_hide_a_wrong_score() {
        let boxes = |score: f64| {
            [Tensors(vec![("y".into(), Tensor::from_values(DType::F32, vec![2], [640.0, score]).unwrap())])]
        };
        assert_eq!(worst_error(&boxes(0.75), &boxes(0.25), false), Some(0.5));
        assert_eq!(worst_error(&boxes(0.75), &boxes(f64::NAN), true), None);
    }

    #[test]
    fn rounding_passes_and_other_values_shapes_or_nans_do_not() {
        assert!(!mismatches(&[1.0, 2.0], &[1.001, 2.0]));
        assert!(
            mismatches(&[1.0, 2.0], &[2.0, 1.0])
                && mismatches(&[1.0, 2.0], &[1.0])
                && mismatches(&[1.0, 2.0], &[1.0, f64::NAN])
        );
    }
}
