//! Runs jobs for one comparison, and keeps track of which arms have failed.

use std::collections::HashMap;
use std::fmt;
use std::time::Duration;

use anyhow::{Context, Result, bail};

use super::Comparison;
use super::variant::as_written;
use crate::device::{Device, Ending, Launch};
use crate::progress::Progress;
use crate::task::Lead;
use crate::wire::{Decode, Hash, Hello, Job, JobArm, Record, Step, Tensor, Tensors};

/// The error that ends a comparison whose baseline has failed.
#[derive(Debug)]
pub struct BaselineFailed;

impl fmt::Display for BaselineFailed {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("the baseline failed")
    }
}

impl std::error::Error for BaselineFailed {}

/// What the agent reported for each step of a job.
pub struct Answers {
    records: Vec<Option<Record>>,
    /// How many steps were completed: all of them, unless an arm failed.
    pub done: usize,
    /// The share of the CPU that other processes used meanwhile.
    pub others: Option<f64>,
}

impl Answers {
    pub fn is_whole(&self) -> bool {
        self.done == self.records.len()
    }

    fn pick<'a, T>(&'a self, step: usize, pick: impl FnOnce(&'a Record) -> Option<T>) -> Result<T> {
        let record = self.records.get(step).and_then(Option::as_ref);
        record.and_then(pick).with_context(|| format!("the agent gave no answer to step {step} of its job"))
    }

    pub fn samples(&self, step: usize) -> Result<&[u64]> {
        self.pick(step, |record| if let Record::Samples { ns, .. } = record { Some(&ns[..]) } else { None })
    }

    /// For a decode loop, each sample's time to the first token and after it; else empty.
    pub fn splits(&self, step: usize) -> Result<&[[u64; 2]]> {
        self.pick(step, |record| if let Record::Samples { splits, .. } = record { Some(&splits[..]) } else { None })
    }

    pub fn load_time(&self, step: usize) -> Result<Duration> {
        self.pick(
            step,
            |record| if let Record::Loaded { ns, .. } = record { Some(Duration::from_nanos(*ns)) } else { None },
        )
    }

    pub fn file(&self, step: usize) -> Result<&Hash> {
        self.pick(step, |record| if let Record::Outputs { file, .. } = record { Some(file) } else { None })
    }

    /// Resident bytes, now and at the peak.
    pub fn memory(&self, step: usize) -> Result<(u64, u64)> {
        self.pick(step, |record| {
            if let Record::Memory { resident, peak, .. } = record { Some((*resident, *peak)) } else { None }
        })
    }
}

pub struct Bench<'a> {
    pub comparison: &'a Comparison,
    pub progress: &'a Progress,
    device: &'a mut dyn Device,
    /// Parallel to the arms. An arm with an error takes no further part.
    pub errors: Vec<Option<String>>,
    /// From the latest launch.
    pub hello: Hello,
    pub log: String,
    /// By input, and by whether it carries the baseline's tokens.
    staged: HashMap<(usize, bool), Hash>,
    /// The baseline's tokens, for the inputs on which other passes will follow them.
    leads: HashMap<usize, Tensor>,
}

impl<'a> Bench<'a> {
    pub fn new(comparison: &'a Comparison, device: &'a mut dyn Device, progress: &'a Progress) -> Self {
        let errors = comparison.entrants.iter().map(|entrant| entrant.error.clone()).collect();
        Self {
            comparison,
            progress,
            device,
            errors,
            hello: Hello::default(),
            log: String::new(),
            staged: HashMap::new(),
            leads: HashMap::new(),
        }
    }

    pub fn device_kind(&self) -> &'static str {
        self.device.kind()
    }

    pub fn phase(&self, what: &str) {
        self.progress.phase(format!("{}: {what}", self.comparison.model.label()));
    }

    /// The arms that have not failed, the baseline first.
    pub fn live(&self) -> Vec<usize> {
        (0..self.errors.len()).filter(|&arm| self.errors[arm].is_none()).collect()
    }

    /// An input as timed passes take it. A decode loop follows the baseline's tokens, so that every
    /// arm does the same work, and one that stops early does not look fast.
    pub fn stage(&mut self, input: usize) -> Result<Hash> {
        let led = self.comparison.task.lead() != Lead::Never;
        if led && !self.leads.contains_key(&input) {
            let steps = [Step::Load { arm: 0 }, Step::Dump { arm: 0, input: self.stage_as(input, None)? }];
            let answers = self.run(&steps)?;
            let outputs = self.outputs(0, answers.file(1)?)?;
            self.note_lead(input, &outputs);
        }
        self.stage_as(input, self.leads.get(&input).cloned())
    }

    /// An input, with the tokens to follow if any.
    pub fn stage_as(&mut self, input: usize, follow: Option<Tensor>) -> Result<Hash> {
        let key = (input, follow.is_some());
        if let Some(hash) = self.staged.get(&key) {
            return Ok(hash.clone());
        }
        self.progress.check()?;
        let task = &self.comparison.task;
        let mut tensors = task.input(input).with_context(|| task.name(input))?;
        tensors.0.extend(follow.map(|tokens| (Decode::FOLLOW.to_owned(), tokens)));
        let hash = self.device.stage(&tensors)?;
        self.staged.insert(key, hash.clone());
        Ok(hash)
    }

    /// Keeps the baseline's tokens for an input, if timed passes will need them.
    pub fn note_lead(&mut self, input: usize, outputs: &Tensors) {
        let Comparison { task, largest, .. } = self.comparison;
        if task.lead() != Lead::Never && (self.comparison.is_timed(input) || input == *largest) {
            self.leads.extend(outputs.get(Decode::TOKENS).map(|tokens| (input, tokens.clone())));
        }
    }

    /// An arm's dumped outputs, under the baseline's names.
    pub fn outputs(&mut self, arm: usize, file: &Hash) -> Result<Tensors> {
        let mut outputs = Tensors::decode(&self.device.fetch(file)?)?;
        for (name, _) in &mut outputs.0 {
            if let Some((_, theirs)) = self.comparison.entrants[arm].outputs.iter().find(|(own, _)| own == name) {
                name.clone_from(theirs);
            }
        }
        Ok(outputs)
    }

    pub fn tidy(&mut self) -> Result<()> {
        self.staged.clear();
        self.device.tidy()
    }

    /// Runs a job. An arm that fails in it gets its error, and if that is the baseline, this fails
    /// with [`BaselineFailed`].
    pub fn run(&mut self, steps: &[Step]) -> Result<Answers> {
        let answers = self.attempt(steps)?;
        if self.errors[0].is_some() { Err(BaselineFailed.into()) } else { Ok(answers) }
    }

    /// The same, but the baseline may fail like any arm.
    pub fn attempt(&mut self, steps: &[Step]) -> Result<Answers> {
        let Comparison { model, protocol, entrants, .. } = self.comparison;
        let arms = model.arms.iter().zip(entrants).map(|(arm, entrant)| JobArm {
            name: arm.name(),
            backend: arm.backend.clone(),
            options: arm.options.clone(),
            graphs: entrant.graphs.clone(),
            program: entrant.program.clone(),
        });
        let job = new_job(arms.collect(), steps.to_vec(), protocol.pause);
        let launch = self.device.run(job, protocol.step_timeout)?;
        self.log.push_str(&launch.log);
        let (answers, hello, failure) = sort(launch, steps, protocol.step_timeout)?;
        self.hello = hello;
        if let Some(message) = failure {
            let step = &steps[answers.done];
            let arm = step.arm().with_context(|| format!("the agent failed: {message}"))?;
            self.errors[arm] = Some(self.explain(arm, step, &message));
        }
        Ok(answers)
    }

    fn explain(&self, arm: usize, step: &Step, message: &str) -> String {
        let graphs = self.comparison.entrants[arm].graphs.iter().zip(self.comparison.model.arms[arm].files());
        let message =
            graphs.fold(message.to_owned(), |message, (graph, named)| as_written(&message, &graph.path, named));
        let same = |hash| self.staged.iter().filter(|(_, staged)| *staged == hash).map(|(&(index, _), _)| index).min();
        let input = step.input().and_then(same);
        match (step, input) {
            (Step::Load { .. }, _) => format!("while loading: {message}"),
            (_, Some(input)) => format!("on {}: {message}", self.comparison.task.name(input)),
            _ => message,
        }
    }
}

pub fn new_job(arms: Vec<JobArm>, steps: Vec<Step>, pause: Duration) -> Job {
    let id = format!("{:08x}", rand::random::<u32>());
    Job { format: Job::FORMAT, id, runtime: None, pause_ns: pause.as_nanos() as u64, arms, steps }
}

/// Sorts a launch's records by step. The message, if any, says why step `done` failed.
pub fn sort(launch: Launch, steps: &[Step], step_timeout: Duration) -> Result<(Answers, Hello, Option<String>)> {
    let too_slow =
        || format!("a load or pass took longer than step_timeout ({})", humantime::format_duration(step_timeout));
    let mut answers = Answers { records: vec![None; steps.len()], done: steps.len(), others: None };
    let (mut hello, mut turn, mut failure) = (None, None, None);
    for record in launch.records {
        match record {
            Record::Hello(said) => hello = Some(said),
            Record::Turn { step } if step < steps.len() => turn = Some(step),
            Record::Failed { message, fatal: true } => bail!("{message}"),
            Record::Failed { message, .. } => failure = Some(message),
            Record::End { others, .. } => answers.others = others,
            answer => {
                let step =
                    turn.filter(|&turn| answer.step() == Some(turn)).context("the agent answered out of turn")?;
                if longest(&answer, &steps[step])? > step_timeout {
                    failure = Some(too_slow());
                    break;
                }
                answers.records[step] = Some(answer);
            }
        }
    }
    let failure = failure.or_else(|| match launch.ending {
        Ending::Finished => None,
        Ending::Hung => Some(too_slow()),
        Ending::Crashed(how) => Some(match launch.log.lines().map(str::trim).rfind(|line| !line.is_empty()) {
            Some(last) => format!("the agent crashed ({how}) after printing: {last}"),
            None => format!("the agent crashed ({how})"),
        }),
    });
    match (&failure, turn) {
        (Some(message), None) => bail!("{message}"),
        (Some(_), Some(step)) => answers.done = step,
        (None, _) => {}
    }
    Ok((answers, hello.context("the agent did not say hello")?, failure))
}

/// The longest load or pass in an answer, once it is known to hold as many samples as were asked for.
fn longest(answer: &Record, step: &Step) -> Result<Duration> {
    let (ns, count, batch) = match (answer, step) {
        (Record::Loaded { ns, .. }, _) => return Ok(Duration::from_nanos(*ns)),
        (Record::Samples { ns, .. }, Step::Warm { passes, .. }) => (ns, *passes, 1),
        (Record::Samples { ns, .. }, Step::Time { dropped, timed, batch, .. }) => (ns, dropped + timed, *batch),
        _ => return Ok(Duration::ZERO),
    };
    anyhow::ensure!(ns.len() == count as usize, "the agent sent {} samples where {count} were due", ns.len());
    Ok(Duration::from_nanos(ns.iter().copied().max().unwrap_or(0)) / batch)
}
