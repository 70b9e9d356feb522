//! Finds where each arm's time goes, in passes of their own: operators on a CPU, and placement elsewhere.

use std::time::Duration;

use anyhow::{Context, Result};
use prost::Message;

use super::runner::Runner;
use super::{Comparison, Measured, Phase, denormals, new_shape};
use crate::analysis::stats::median;
use crate::analysis::{Fallback, Finding, Operators};
use crate::onnx::RoundTrips;
use crate::onnx::proto::ModelProto;
use crate::plan::Arm;
use crate::wire::{Hash, Profile, Program, Step, WGPU, is_sentis};

/// About this much time goes to one arm's profiled passes, within these counts.
const EFFORT: Duration = Duration::from_millis(200);
const PASSES: (u32, u32) = (3, 7);

/// These providers take whole parts of a graph and copy inside them, so the runtime adds no copies of its own.
const COMPILING: &[&str] = &["coreml", "nnapi", "qnn"];

pub fn add(runner: &mut Runner, measured: &mut Measured) -> Result<()> {
    let comparison = runner.comparison;
    let mut arms = runner.live();
    arms.retain(|&arm| comparison.model.arms[arm].backend != WGPU && !comparison.entrants[arm].graphs.is_empty());
    // Sentis gives no time for a layer, which leaves nothing to find on its CPU backend.
    let is_opaque = |arm: &Arm| arm.is_sentis() && arm.is_on_cpu();
    runner.phase("finding where the time goes");
    let profiled: Vec<usize> = arms.iter().copied().filter(|&arm| !is_opaque(&comparison.model.arms[arm])).collect();
    profiled.iter().try_for_each(|&arm| profile(runner, measured, arm))?;
    profiled.iter().try_for_each(|&arm| denormals::add(runner, measured, arm))?;
    if let Some(baseline) = measured.outcome(0).operators.clone() {
        arms.iter().for_each(|&arm| Operators::explain(measured.outcome(arm), &baseline));
    }
    new_shape::add(runner, measured, &arms)?;
    runner.tidy()
}

fn profile(runner: &mut Runner, measured: &mut Measured, arm: usize) -> Result<()> {
    let comparison = runner.comparison;
    let (described, input) = (&comparison.model.arms[arm], comparison.input_of(0));
    let passes = match comparison.entrants[arm].program {
        // A GPU node's time is only that of queueing it, and the warm-up shows where it runs.
        _ if !described.is_on_cpu() => 0,
        Program::Single => measured.affordable(arm, EFFORT, PASSES).1,
        // One pass of a loop is many runs.
        _ => 1,
    };
    let steps = [Step::Profile { arm, input: runner.stage(input)?, passes }];
    let failed = |error| Finding::NotMeasured { what: "profile".into(), error };
    let answers = match runner.investigate(runner.arms(), &steps)? {
        Ok(answers) => answers,
        Err(error) => {
            measured.outcome(arm).findings.push(failed(error));
            return Ok(());
        }
    };
    let Some((profile, graphs)) = answers.profile(0)? else {
        let (what, error) = ("fallback to the CPU".into(), "this Sentis does not tell, so it was not checked".into());
        measured.outcome(arm).findings.extend(described.is_sentis().then_some(Finding::NotMeasured { what, error }));
        return Ok(());
    };
    if described.is_on_cpu() {
        measured.outcome(arm).operators = Operators::of(profile, timed_pass(comparison, measured, arm, input));
    }
    if described.backend != "cpu" {
        let outcome = measured.outcome(arm);
        match round_trips(runner, &described.backend, profile, graphs)? {
            Ok(trips) => {
                let fallback = outcome.fallback.insert(Fallback::new(profile, trips.count, trips.causes));
                outcome.findings.extend(fallback.heavy().filter(|_| described.is_sentis()));
                outcome.findings.extend(fallback.finding().filter(|_| !described.is_on_cpu()));
            }
            Err(error) => outcome.findings.push(failed(format!("{error:#}").into())),
        }
    }
    Ok(())
}

/// The arm's median pass on one input, or zero if it has none.
fn timed_pass(comparison: &Comparison, measured: &Measured, arm: usize, input: usize) -> Duration {
    let own = measured.samples.iter().filter(|one| one.arm == arm && one.phase == Phase::Timed);
    let own = own.filter(|sample| comparison.input_of(sample.replicate) == input);
    Duration::from_nanos(median(own.map(|sample| sample.ns as f64 / f64::from(sample.passes))) as u64)
}

/// Those of the graph that has most. The inner error is a graph that cannot be read.
fn round_trips(runner: &mut Runner, backend: &str, profile: &Profile, graphs: &[Hash]) -> Result<Result<RoundTrips>> {
    if COMPILING.contains(&backend) || is_sentis(backend) {
        let causes = profile.interludes.iter().flatten().cloned().collect();
        return Ok(Ok(RoundTrips { count: profile.interludes.len(), causes }));
    }
    let files = graphs.iter().map(|file| runner.fetch(file)).collect::<Result<Vec<_>>>()?;
    Ok(files.iter().try_fold(RoundTrips::default(), |mut all, bytes| {
        let model = ModelProto::decode(&bytes[..]).context("cannot read the graph that the runtime saved")?;
        let trips = RoundTrips::of(&model.graph.unwrap_or_default());
        all.count = all.count.max(trips.count);
        all.causes.extend(trips.causes);
        Ok(all)
    }))
}
