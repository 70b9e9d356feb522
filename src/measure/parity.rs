//! Checks a device's outputs against the host's, for the same files and inputs.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, PoisonError};

use anyhow::Result;
use indexmap::IndexMap;

use super::runner::Runner;
use super::{Comparison, Measured};
use crate::analysis::broken::PARITY_GATE;
use crate::analysis::{Check, Figure, Finding, metric, Tally, Verdict};
use crate::device::{Device, Host, Target};
use crate::task::likeness::{self, Likeness};
use crate::task::{Forcing, vectors};
use crate::text::Redactable;
use crate::wire::{Decode, Step, Tensors, WGPU};

/// A wrong kernel shows on almost any input.
const INPUTS: usize = 3;

/// Quantized kernels round differently on each instruction set, but stay well above this.
const LEAST_COSINE: f64 = 0.99;

/// A small part of a quantized output, such as scores of a step or two, can be mostly rounding.
const LEAST_PART_COSINE: f64 = 0.5;
/// Sentis computes in 32 bits as the host does, so an output that is off by this much is wrong.
const MOST_ERROR: f64 = 0.05;

/// Near ties may fall the other way on another processor, but not for most of an integer output's elements.
const LEAST_EQUAL: f64 = 0.5;

/// One arm's outputs for the first inputs, or why it gave none.
type Outputs = Result<Vec<Tensors>, Redactable>;

/// The host's outputs for each arm. They are kept, so that a shelf of phones does not start an agent each.
#[derive(Default)]
pub struct Reference(Mutex<HashMap<usize, Arc<Outputs>>>);

impl Reference {
    /// The host runs ONNX models on its CPU, as the reference for every backend.
    fn of(&self, arm: usize, comparison: &Comparison, host: &Host) -> Result<Arc<Outputs>> {
        let mut known = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(outputs) = known.get(&arm) {
            return Ok(outputs.clone());
        }
        let backend = if comparison.model.arms[arm].backend == WGPU { WGPU } else { "cpu" }.to_owned();
        let mut local = Target::Local.open(std::slice::from_ref(&backend), host)?.device;
        let mut runner = Runner::new(comparison, local.as_mut(), &host.progress);
        let mut arms = runner.arms();
        arms[arm].backend = backend;
        arms[arm].options.provider.clear();
        Ok(known.entry(arm).or_insert(Arc::new(dump(&mut runner, arms, arm, &[])?)).clone())
    }
}

pub fn check(comparison: &Comparison, device: &mut dyn Device, host: &Host, measured: &mut Measured) -> Result<()> {
    let mut runner = Runner::new(comparison, device, &host.progress);
    runner.phase("checking parity with this machine");
    for arm in 0..comparison.model.arms.len() {
        let (outcome, is_gated) = (measured.outcome(arm), comparison.model.arms[arm].is_sentis());
        if outcome.verdict == Verdict::Failed {
            continue;
        }
        let gate = |value: Option<f64>| {
            let holds = value.is_some_and(|error| error <= MOST_ERROR);
            is_gated.then(|| Check { key: PARITY_GATE.into(), limit: MOST_ERROR, value, holds })
        };
        let expected = comparison.reference.of(arm, comparison, host);
        host.progress.check()?;
        let expected = match expected {
            Ok(expected) => expected,
            Err(error) if is_gated => Arc::new(Err(format!("{error:#}").into())),
            Err(error) => {
                host.progress.warn(format!("parity with this machine was not checked: {error:#}"));
                break;
            }
        };
        let arms = runner.arms();
        match [&*expected, &dump(&mut runner, arms, arm, expected.as_deref().unwrap_or_default())?] {
            // Every output is random, so there is nothing that the two could agree on.
            [Ok(expected), Ok(_)]
                if !comparison.random_outputs.is_empty() && expected.iter().all(|one| one.0.is_empty()) =>
            {
                let error = "every output depends on random numbers".into();
                outcome.findings.push(Finding::NotMeasured { what: "parity with the host".into(), error });
            }
            [Ok(expected), Ok(found)] => {
                let (figures, finding) = compare(expected, found);
                outcome.parity = figures;
                outcome.requirements.extend(gate(worst_error(
                    expected,
                    found,
                    comparison.model.arms[arm].quantize.is_some(),
                )));
                outcome.findings.extend(finding);
            }
            [Err(error), _] | [_, Err(error)] => {
                outcome.requirements.extend(gate(None));
                outcome
                    .findings
                    .push(Finding::NotMeasured { what: "parity with the host".into(), error: error.clone() });
            }
        }
    }
    runner.tidy()
}

/// The outputs that are not random. A decode loop follows the tokens in `host`, so that one near tie changes no other.
fn dump(runner: &mut Runner, arms: Vec<crate::wire::JobArm>, arm: usize, host: &[Tensors]) -> Result<Outputs> {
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
                Likeness::Cosine(_) => {
                    tally.add(metric::COSINE_MIN, vectors::cosine(host.values(), device.values()))
                }
                Likeness::Lone { agrees: false } if host.values().all(f64::is_finite) => {
                    unlike = Some(format!("a single number in `{name}` differs"))
                }
                Likeness::Rescaled => unlike = Some(format!("the values in `{name}` differ greatly in size")),
                Likeness::Lone { .. } | Likeness::Blank => {}
            }
        }
    }
    let figures: IndexMap<String, Figure> = tally.figures().map(|(metric, figure)| (metric.name.to_owned(), figure)).collect();
    let cosine = figures.get(metric::COSINE_MIN.name).and_then(|figure| figure.get()).filter(|&cosine| cosine < LEAST_COSINE);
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
