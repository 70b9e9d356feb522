//! The frame-budget test: runs each arm in a paced loop, in each of the plan's modes.

use std::time::Duration;

use anyhow::{Context, Result};
use indexmap::IndexMap;

use super::interface::Diagnostic;
use crate::analysis::frames::{self, FrameCost, Mode};
use crate::analysis::{Finding, Ratio};
use crate::assets::cache;
use crate::measure::runner::Runner;
use crate::measure::timing::Timing;
use crate::plan::Frames;
use crate::text::Redactable;
use crate::wire::{DType, Described, Hash, JobArm, Pace, PacedPass, Program, Step};

/// How long one loop lasts, unless the time limit is shorter or its results take longer.
const EFFORT: Duration = Duration::from_secs(2);
/// With fewer, one disturbed pass would move the median.
const LEAST_RESULTS: usize = 3;
const WARMUP: (u32, u32) = (2, 100);

/// A finding that says why a mode has no figures is the inner error.
type Tried<T> = Result<Result<T, Finding>>;

pub(crate) struct FrameBudget;

impl Diagnostic for FrameBudget {
    fn applies(&self, runner: &Runner, _: usize) -> bool {
        runner.comparison.protocol.frames.is_some()
    }

    fn examine(&self, runner: &mut Runner, timing: &Timing, arm: usize) -> Result<()> {
        let comparison = runner.comparison;
        let Some(settings) = &comparison.protocol.frames else { return Ok(()) };
        let pace = Pace {
            budget_ns: settings.budget().as_nanos() as u64,
            least_ns: EFFORT.min(comparison.protocol.time_limit).as_nanos() as u64,
            least_results: LEAST_RESULTS,
        };
        runner.phase("running frames");
        // The worst frame is the question, so the input is the largest.
        let input = runner.stage(comparison.largest)?;
        let (warmup, _) = timing.affordable(&runner.arms[arm], EFFORT / 2, WARMUP);
        let (costs, findings) = Test { runner, arm, input, warmup, pace, settings }.run()?;
        let arm = &mut runner.arms[arm];
        arm.diagnosed.extend(frames::findings(&costs, arm.planned.backend.is_on_cpu));
        arm.diagnosed.extend(findings);
        arm.outcome.frames = costs;
        Ok(())
    }
}

struct Test<'a, 'b> {
    runner: &'a mut Runner<'b>,
    arm: usize,
    input: Hash,
    warmup: u32,
    pace: Pace,
    settings: &'a Frames,
}

impl Test<'_, '_> {
    fn run(mut self) -> Result<(IndexMap<Mode, FrameCost>, Vec<Finding>)> {
        let (mut costs, mut findings, mut blocking) = (IndexMap::new(), Vec::new(), None);
        let own = self.runner.arms[self.arm].for_job();
        for &mode in &self.settings.modes {
            let cost = match (mode, unsliceable(&own)) {
                (Mode::Sliced, Some(why)) => Err(Finding::NotSliced { why: why.into() }),
                (Mode::Async, _) => self.paced(&own, mode, None)?.and_then(|passes| self.cost(&passes, mode)),
                // Slices are counted by a blocking pass and compared with it.
                _ => match blocking.take().map_or_else(|| self.paced(&own, Mode::Blocking, None), Ok)? {
                    Ok(passes) => {
                        let cost = match mode {
                            Mode::Sliced => self.sliced(&own, frames::pass_cost(&passes))?,
                            _ => self.cost(&passes, mode),
                        };
                        blocking = Some(Ok(passes));
                        cost
                    }
                    Err(finding) => Err(finding),
                },
            };
            match cost {
                Ok(cost) => _ = costs.insert(mode, cost),
                Err(finding) => findings.push(finding),
            }
        }
        findings.dedup();
        Ok((costs, findings))
    }

    fn cost(&self, passes: &[PacedPass], mode: Mode) -> Result<FrameCost, Finding> {
        FrameCost::of(passes, self.pace.budget_ns, self.runner.hello.tick_ns)
            .ok_or_else(|| self.not_measured(mode, "the agent reported no frames"))
    }

    fn not_measured(&self, mode: Mode, error: impl Into<Redactable>) -> Finding {
        Finding::NotMeasured { what: format!("{mode} frames"), error: error.into() }
    }

    fn paced(&mut self, arm: &JobArm, mode: Mode, slices: Option<usize>) -> Tried<Vec<PacedPass>> {
        let steps = [
            Step::Load { arm: 0 },
            Step::Warm { arm: 0, input: self.input.clone(), passes: self.warmup },
            Step::Frames { arm: 0, input: self.input.clone(), pace: self.pace, worker: mode == Mode::Async, slices },
        ];
        Ok(match self.runner.investigate(vec![arm.clone()], &steps)? {
            Ok(answers) => Ok(answers.frames(2)?.to_vec()),
            Err(error) => Err(self.not_measured(mode, error)),
        })
    }

    fn sliced(&mut self, own: &JobArm, pass: Duration) -> Tried<FrameCost> {
        let count = self.settings.slices.unwrap_or_else(|| frames::slices_for(pass, self.settings.budget()));
        // Sentis spreads a model's layers over frames by itself. It only queues them, so their sum is not a pass's cost.
        if self.runner.arms[self.arm].planned.backend.is_in_player() {
            let passes = self.paced(own, Mode::Sliced, Some(count))?;
            return Ok(
                passes.and_then(|passes| Ok(FrameCost { slices: Some(count), ..self.cost(&passes, Mode::Sliced)? }))
            );
        }
        let (sliced, values) = match self.cut(own, count)? {
            Ok(cut) => cut,
            Err(error) => {
                return Ok(Err(self.not_measured(
                    Mode::Sliced,
                    error.downcast().unwrap_or_else(|error| Redactable::from(format!("{error:#}"))),
                )));
            }
        };
        let slices = sliced.graphs.len();
        if slices < 2 {
            let why = "the graph has no place to cut, as with a single node".into();
            return Ok(Err(Finding::NotSliced { why }));
        }
        let dump = |arm| [Step::Load { arm }, Step::Dump { arm, input: self.input.clone() }, Step::Unload { arm }];
        let answers = match self.runner.investigate(vec![own.clone(), sliced.clone()], &[dump(0), dump(1)].concat())? {
            Ok(answers) => answers,
            Err(error) => return Ok(Err(self.not_measured(Mode::Sliced, error))),
        };
        let whole = self.runner.outputs(self.arm, answers.file(1)?)?;
        let halves = values.iter().any(|value| matches!(value.dtype, DType::F16 | DType::Bf16));
        if let Some(why) = frames::difference(&whole, &self.runner.outputs(self.arm, answers.file(4)?)?, halves) {
            return Ok(Err(Finding::NotSliced { why }));
        }
        Ok(self.paced(&sliced, Mode::Sliced, None)?.and_then(|passes| {
            let cost = self.cost(&passes, Mode::Sliced)?;
            Ok(FrameCost { slices: Some(slices), total: Ratio::of_durations(frames::pass_cost(&passes), pass), ..cost })
        }))
    }

    /// The arm in at most `count` slices, and its graph's values. Only the outer error ends the run.
    fn cut(&mut self, own: &JobArm, count: usize) -> Result<Result<(JobArm, Vec<Described>)>> {
        let mut lost = None;
        let mut cut = || {
            let folder = &self
                .runner
                .comparison
                .cache
                .as_ref()
                .context("there is no cache for slices")?
                .join(cache::Kind::Slices.folder());
            let tools =
                self.runner.arms[self.arm].graph_tools().context("benchctl cannot cut this runtime's graphs")?;
            tools.slice(own, count, folder, &mut |survey| {
                let steps = [Step::Load { arm: 0 }, Step::Describe { arm: 0, input: self.input.clone() }];
                let answers = self.runner.investigate(vec![survey], &steps).map_err(|error| lost = Some(error));
                let answers = answers.ok().context("the device was lost")?.map_err(anyhow::Error::msg)?;
                Ok(answers.values(1)?.to_vec())
            })
        };
        let cut = cut();
        lost.map_or(Ok(cut), Err)
    }
}

fn unsliceable(arm: &JobArm) -> Option<&'static str> {
    match arm.program {
        Program::Kernel(_) => Some("a kernel is not a graph"),
        Program::Single => None,
        _ => Some("a pass of a decode loop or a stream is many runs of a graph, not one"),
    }
}
