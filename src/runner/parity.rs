//! Checks a device's outputs against the host's, for the same files and inputs.

use anyhow::Result;
use indexmap::IndexMap;

use super::bench::Bench;
use super::{Comparison, Measured};
use crate::analysis::{Figure, Finding, Fold, Tally, Verdict};
use crate::device::Device;
use crate::progress::Progress;
use crate::task::vectors;
use crate::wire::{Step, Tensors, WGPU};

/// A wrong kernel shows on almost any input.
const INPUTS: usize = 3;

/// Quantized kernels round differently on each instruction set, but stay well above this.
const LEAST_COSINE: f64 = 0.99;

/// The host runs ONNX models on its CPU, as the reference for every backend.
pub fn check(
    comparison: &Comparison,
    device: &mut dyn Device,
    host: &mut dyn Device,
    measured: &mut Measured,
    progress: &Progress,
) -> Result<()> {
    let (mut there, mut here) = (Bench::new(comparison, device, progress), Bench::new(comparison, host, progress));
    there.phase("checking parity with this machine");
    let mut on_host = here.arms();
    for arm in on_host.iter_mut().filter(|arm| arm.backend != WGPU) {
        arm.backend = "cpu".into();
        arm.options.provider.clear();
    }
    for arm in 0..on_host.len() {
        let outcome = measured.outcome(arm);
        if outcome.verdict == Verdict::Failed {
            continue;
        }
        let on_device = there.arms();
        let both = [dump(&mut here, on_host.clone(), arm)?, dump(&mut there, on_device, arm)?];
        match both {
            [Ok(expected), Ok(found)] => {
                let (figures, finding) = compare(&expected, &found);
                outcome.parity = figures;
                outcome.findings.extend(finding);
            }
            [Err(error), _] | [_, Err(error)] => {
                outcome.findings.push(Finding::NotMeasured { what: "parity with the host".into(), error })
            }
        }
    }
    here.tidy().and(there.tidy())
}

fn dump(bench: &mut Bench, arms: Vec<crate::wire::JobArm>, arm: usize) -> Result<Result<Vec<Tensors>, String>> {
    let mut steps = vec![Step::Load { arm }];
    for replicate in 0..INPUTS.min(bench.comparison.inputs.count) {
        steps.push(Step::Dump { arm, input: bench.stage_as(bench.comparison.input_of(replicate), None)? });
    }
    Ok(match bench.investigate(arms, &steps)? {
        Ok(answers) => {
            Ok((1..steps.len()).map(|step| bench.outputs(arm, answers.file(step)?)).collect::<Result<_>>()?)
        }
        Err(error) => Err(error),
    })
}

fn compare(host: &[Tensors], device: &[Tensors]) -> (IndexMap<String, Figure>, Option<Finding>) {
    let mut tally = Tally::default();
    for (host, device) in host.iter().zip(device) {
        for (name, _) in &host.0 {
            let (host, device) = match vectors::pair(name, host, device) {
                Ok(pair) => pair,
                Err(error) => return (IndexMap::new(), Some(Finding::ParityMismatch { detail: error.to_string() })),
            };
            if host.values().zip(device.values()).any(|(host, device)| host.is_finite() != device.is_finite()) {
                return (
                    IndexMap::new(),
                    Some(Finding::ParityMismatch {
                        detail: format!("`{name}` holds NaN or infinity on one side only"),
                    }),
                );
            }
            tally.add("max_abs_diff", Fold::Max, vectors::max_abs_diff(host, device));
            tally.add("cosine_min", Fold::Min, vectors::cosine(host.values(), device.values()));
        }
    }
    let figures: IndexMap<String, Figure> = tally.figures().map(|(name, figure)| (name.to_owned(), figure)).collect();
    let cosine = figures.get("cosine_min").and_then(|figure| figure.get()).filter(|&cosine| cosine < LEAST_COSINE);
    (
        figures,
        cosine
            .map(|cosine| Finding::ParityMismatch { detail: format!("the lowest cosine between them is {cosine:.4}") }),
    )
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
    fn rounding_passes_and_other_values_shapes_or_nans_do_not() {
        assert!(!mismatches(&[1.0, 2.0], &[1.001, 2.0]));
        assert!(
            mismatches(&[1.0, 2.0], &[2.0, 1.0])
                && mismatches(&[1.0, 2.0], &[1.0])
                && mismatches(&[1.0, 2.0], &[1.0, f64::NAN])
        );
    }
}
