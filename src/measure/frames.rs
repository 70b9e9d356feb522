//! The frame-budget test: runs each arm in a paced loop, in each of the plan's modes.

use std::collections::HashSet;
use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result};
use indexmap::IndexMap;
use prost::Message;

use super::Measured;
use super::runner::Runner;
use crate::analysis::frames::{self, FrameCost, Mode};
use crate::analysis::require::{self, Subject};
use crate::analysis::{Finding, Ratio};
use crate::files;
use crate::onnx::proto::ModelProto;
use crate::onnx::slice::Slicer;
use crate::onnx::{Layout, Whole};
use crate::plan::Frames;
use crate::text::Redactable;
use crate::wire::{
    DType, Described, Hash, JobArm, JobGraph, Optimization, Options, Pace, PacedPass, Program, Step, WGPU, is_sentis,
};

/// How long one loop lasts, unless the time limit is shorter or its results take longer.
const EFFORT: Duration = Duration::from_secs(2);
/// With fewer, one disturbed pass would move the median.
const LEAST_RESULTS: usize = 3;
const WARMUP: (u32, u32) = (2, 100);

/// A finding that says why a mode has no figures is the inner error.
type Tried<T> = Result<Result<T, Finding>>;

pub fn add(runner: &mut Runner, measured: &mut Measured) -> Result<()> {
    let comparison = runner.comparison;
    let Some(settings) = &comparison.protocol.frames else { return Ok(()) };
    let pace = Pace {
        budget_ns: settings.budget().as_nanos() as u64,
        least_ns: EFFORT.min(comparison.protocol.time_limit).as_nanos() as u64,
        least_results: LEAST_RESULTS,
    };
    measured.measurement.protocol.fps = Some(settings.fps);
    for arm in runner.live() {
        runner.phase("running frames");
        // The worst frame is the question, so the input is the largest.
        let input = runner.stage(comparison.largest)?;
        let (warmup, _) = measured.affordable(arm, EFFORT / 2, WARMUP);
        let (costs, findings) = Test { runner, arm, input, warmup, pace, settings }.run()?;
        let outcome = measured.outcome(arm);
        outcome.findings.extend(frames::findings(&costs, comparison.model.arms[arm].is_on_cpu()));
        outcome.findings.extend(findings);
        let worst = frames::worst(&costs, &settings.modes);
        outcome.frames = costs;
        if arm > 0 || comparison.model.arms.len() == 1 {
            let own = comparison.model.require.iter().filter(|requirement| requirement.subject == Subject::FrameWorst);
            outcome.requirements.extend(own.map(|requirement| require::judge(requirement, worst)));
        }
    }
    runner.tidy()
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
        let own = self.runner.arms().swap_remove(self.arm);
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
        if is_sentis(&own.backend) {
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
            let folder = self.runner.comparison.slice_cache.as_ref().context("there is no cache for slices")?;
            let graph = own.graphs.first().context("the arm has no graph")?;
            let whole = Whole::load(&graph.path)?;
            let slicer = Slicer::new(&whole.model)?;
            files::create_folder(folder)?;
            let scratch = tempfile::tempdir_in(folder)?;
            // Types and shapes are the same on every backend, and optimizing would only take time.
            let survey = JobArm {
                backend: "cpu".into(),
                options: Options {
                    optimization: Optimization::None,
                    provider: Default::default(),
                    ..own.options.clone()
                },
                graphs: vec![save(slicer.survey(), &scratch.path().join("survey.onnx"), graph, false)?],
                ..own.clone()
            };
            let steps = [Step::Load { arm: 0 }, Step::Describe { arm: 0, input: self.input.clone() }];
            let answers = self.runner.investigate(vec![survey], &steps).map_err(|error| lost = Some(error));
            let answers = answers.ok().context("the device was lost")?.map_err(anyhow::Error::msg)?;
            let values = answers.values(1)?.to_vec();
            let slices = slicer.slices(&values, count);
            let taken = slices.iter().flat_map(|slice| &slice.graph).flat_map(|graph| &graph.input);
            let wanted: HashSet<_> = taken.map(|input| input.name().to_owned()).chain(graph.outputs.clone()).collect();
            let mut graphs =
                slices.into_iter().map(|slice| cached(slice, folder, graph)).collect::<Result<Vec<_>>>()?;
            // What the whole graph leaves on a GPU stays there, but a run must ask for something.
            for slice in graphs.iter_mut().filter(|slice| slice.outputs.iter().any(|name| wanted.contains(name))) {
                slice.outputs.retain(|name| wanted.contains(name));
            }
            Ok((JobArm { graphs, program: Program::Sliced { outputs: graph.outputs.clone() }, ..own.clone() }, values))
        };
        let cut = cut();
        lost.map_or(Ok(cut), Err)
    }
}

fn unsliceable(arm: &JobArm) -> Option<&'static str> {
    match arm.program {
        _ if arm.backend == WGPU => Some("a kernel is not a graph"),
        Program::Single => None,
        _ => Some("a pass of a decode loop or a stream is many runs of a graph, not one"),
    }
}

/// A slice's file is named by its content, so arms and runs share it.
fn cached(slice: ModelProto, folder: &Path, whole: &JobGraph) -> Result<JobGraph> {
    let path = folder.join(format!("{}.onnx", Hash::of(&slice.encode_to_vec())));
    let is_there = path.metadata().is_ok_and(|file| file.len() == slice.encoded_len() as u64);
    save(slice, &path, whole, is_there)
}

/// Writes a model that was made from `whole`, unless it is there, and wires it to the same tensors.
fn save(model: ModelProto, path: &Path, whole: &JobGraph, is_there: bool) -> Result<JobGraph> {
    let outputs = model.graph.iter().flat_map(|graph| &graph.output).map(|output| output.name().to_owned()).collect();
    let written =
        if is_there { Vec::new() } else { Whole { model, sources: Vec::new() }.save(path, Layout::Inline)? };
    let external = written.iter().skip(1).filter_map(|file| Some(file.file_name()?.to_str()?.to_owned())).collect();
    Ok(JobGraph { path: path.to_owned(), external, built_in: None, feeds: whole.feeds.clone(), outputs })
}
