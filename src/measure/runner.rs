//! Runs jobs for one comparison, and keeps track of which arms have failed.

use std::collections::HashMap;
use std::fmt;
use std::time::Duration;

use anyhow::{Context, Result};

use super::answers::{Answers, sort};
use super::arm::Arm;
use super::built_in;
use super::comparison::Comparison;
use super::saved::Saved;
use super::variant::as_written;
use crate::device::{Device, Host};
use crate::progress::Progress;
use crate::task::Forcing;
use crate::text::Redactable;
use crate::wire::{Adapter, Decode, Hash, Hello, Job, JobArm, Step, Tensor, Tensors};

/// The error that ends a comparison whose baseline has failed.
#[derive(Debug)]
pub(crate) struct BaselineFailed;

impl fmt::Display for BaselineFailed {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("the baseline failed")
    }
}

impl std::error::Error for BaselineFailed {}

pub(crate) struct Runner<'a> {
    pub comparison: &'a Comparison,
    pub progress: &'a Progress,
    pub device: &'a mut dyn Device,
    /// Where the device's outputs can be checked.
    pub host: Option<&'a Host>,
    /// The baseline first.
    pub arms: Vec<Arm<'a>>,
    /// From the latest launch.
    pub hello: Hello,
    pub adapter: Option<Adapter>,
    pub log: String,
    pub in_runtime: Duration,
    /// The arms' outputs, for as long as they are wanted.
    pub saved: Option<Saved>,
    /// By input, and by the tokens to follow that it carries.
    staged: HashMap<(usize, Option<Hash>), Hash>,
    /// By input.
    baseline_tokens: HashMap<usize, Tensor>,
    /// By input: the tokens of its prompt, unless an encoder comes first, and those that follow the first new one.
    token_counts: HashMap<usize, [usize; 2]>,
}

impl<'a> Runner<'a> {
    pub(crate) fn new(
        comparison: &'a Comparison,
        device: &'a mut dyn Device,
        progress: &'a Progress,
        host: Option<&'a Host>,
    ) -> Self {
        Self {
            comparison,
            progress,
            device,
            host,
            arms: comparison.arms.iter().map(Arm::new).collect(),
            hello: Hello::default(),
            adapter: None,
            log: String::new(),
            in_runtime: Duration::ZERO,
            saved: None,
            staged: HashMap::new(),
            baseline_tokens: HashMap::new(),
            token_counts: HashMap::new(),
        }
    }

    pub(crate) fn phase(&self, what: &str) {
        self.progress.phase(format!("{}: {what}", self.comparison.model.label()));
    }

    /// The live arms that have not lost yet. The baseline stays, since every ratio needs it.
    pub(crate) fn timed(&self) -> Vec<usize> {
        self.live().into_iter().filter(|&arm| !self.arms[arm].has_left).collect()
    }

    /// The arms that have not failed, the baseline first.
    pub(crate) fn live(&self) -> Vec<usize> {
        (0..self.arms.len()).filter(|&arm| self.arms[arm].error.is_none()).collect()
    }

    pub(crate) fn errors(&self) -> Vec<Option<String>> {
        self.arms.iter().map(|arm| arm.error.as_deref().map(String::from)).collect()
    }

    /// An input as timed passes take it. A decode loop follows the baseline's tokens, so that every
    /// arm does the same work, and one that stops early does not look fast.
    pub(crate) fn stage(&mut self, input: usize) -> Result<Hash> {
        self.stage_as(input, self.baseline_tokens.get(&input).cloned())
    }

    /// For each replicate, the nanoseconds that a token takes in one `part` of a decode loop: the prompt's, or the rest.
    pub(crate) fn ns_a_token(&self, arm: &Arm, part: usize) -> Vec<f64> {
        let each = arm.bursts.iter().enumerate().filter_map(|(replicate, bursts)| {
            let count =
                Some(self.token_counts.get(&self.comparison.input_of(replicate))?[part]).filter(|&count| count > 0)?;
            Some(bursts.part(part)?.typical().as_nanos() as f64 / count as f64)
        });
        each.collect()
    }

    /// An input, with the tokens to follow if any.
    pub(crate) fn stage_as(&mut self, input: usize, follow: Option<Tensor>) -> Result<Hash> {
        let key = (input, follow.as_ref().map(|tokens| Hash::of(tokens.bytes())));
        if let Some(hash) = self.staged.get(&key) {
            return Ok(hash.clone());
        }
        self.progress.check()?;
        let task = &self.comparison.task;
        let mut tensors = task.input(input).with_context(|| task.name(input))?;
        if let Some(prompt) = tensors.get(Decode::PROMPT).filter(|_| tensors.get(Decode::FEATURES).is_none()) {
            self.token_counts.entry(input).or_default()[0] = prompt.values().len();
        }
        let follow = follow.filter(|_| tensors.get(Decode::FOLLOW).is_none());
        tensors.0.extend(follow.map(|tokens| (Decode::FOLLOW.to_owned(), tokens)));
        let hash = self.device.stage(&tensors)?;
        self.staged.insert(key, hash.clone());
        Ok(hash)
    }

    /// Keeps the baseline's tokens for an input, for timed passes to follow.
    pub(crate) fn keep_tokens(&mut self, input: usize, outputs: &Tensors) {
        if self.comparison.task.forcing() != Forcing::Never {
            self.token_counts.entry(input).or_default()[1] =
                outputs.get(Decode::LOGITS).map_or(0, |logits| logits.values().len().saturating_sub(1));
            self.baseline_tokens.extend(outputs.get(Decode::TOKENS).map(|tokens| (input, tokens.clone())));
        }
    }

    /// An arm's dumped outputs, under the baseline's names.
    pub(crate) fn outputs(&mut self, arm: usize, file: &Hash) -> Result<Tensors> {
        let mut outputs = Tensors::decode(&self.device.fetch(file)?)?;
        for (name, _) in &mut outputs.0 {
            if let Some((_, theirs)) = self.arms[arm].prepared.outputs.iter().find(|(own, _)| own == name) {
                name.clone_from(theirs);
            }
        }
        Ok(outputs)
    }

    pub(crate) fn tidy(&mut self) -> Result<()> {
        self.staged.clear();
        self.device.tidy()
    }

    /// Runs a job. An arm that fails in it gets its error, and if that is the baseline, this fails
    /// with [`BaselineFailed`].
    pub(crate) fn run(&mut self, steps: &[Step]) -> Result<Answers> {
        let answers = self.attempt(steps)?;
        if self.arms[0].error.is_some() { Err(BaselineFailed.into()) } else { Ok(answers) }
    }

    /// The same, but the baseline may fail like any arm.
    pub(crate) fn attempt(&mut self, steps: &[Step]) -> Result<Answers> {
        let (answers, failure) = self.launch(self.job_arms(), steps)?;
        for (index, step) in steps.iter().enumerate() {
            if let Some((arm, runtime)) = step.arm().zip(answers.runtime(index)) {
                self.arms[arm].runtime = Some(runtime);
            }
        }
        if let Some(message) = failure {
            let step = &steps[answers.done];
            let arm = step.arm().with_context(|| format!("the agent failed: {message}"))?;
            self.arms[arm].error = Some(self.explain(arm, step, &message));
        }
        Ok(answers)
    }

    /// Runs a job that only explains a result, so its failure fails no arm and is the inner error.
    pub(crate) fn investigate(&mut self, arms: Vec<JobArm>, steps: &[Step]) -> Result<Result<Answers, Redactable>> {
        let (answers, failure) = self.launch(arms, steps)?;
        let everyones = 0..self.arms.len();
        Ok(failure
            .map(|message| everyones.fold(message, |message, arm| self.as_written(arm, &message)))
            .map_or(Ok(answers), Err))
    }

    pub(crate) fn job_arms(&self) -> Vec<JobArm> {
        self.arms.iter().map(Arm::for_job).collect()
    }

    fn launch(&mut self, arms: Vec<JobArm>, steps: &[Step]) -> Result<(Answers, Option<Redactable>)> {
        let protocol = &self.comparison.protocol;
        let job = Job { adapter: protocol.adapter.clone(), ..new_job(arms, steps.to_vec(), protocol.pause) };
        let launch = self.device.run(job, protocol.step_timeout)?;
        self.log.push_str(&launch.log);
        let (answers, hello, failure) = sort(launch, steps, protocol.step_timeout)?;
        built_in::check(self.comparison, &hello)?;
        self.hello = hello;
        self.in_runtime += answers.in_runtime();
        self.adapter = self.adapter.take().or_else(|| answers.adapter());
        Ok((answers, failure))
    }

    pub(crate) fn as_written(&self, arm: usize, message: &Redactable) -> Redactable {
        let graphs = self.arms[arm].prepared.graphs.iter().zip(self.arms[arm].planned.files());
        graphs.fold(message.clone(), |message, (graph, named)| as_written(&message, &graph.path, named))
    }

    fn explain(&self, arm: usize, step: &Step, message: &Redactable) -> Redactable {
        let message = self.as_written(arm, message);
        let same = |hash| self.staged.iter().filter(|(_, staged)| *staged == hash).map(|(&(index, _), _)| index).min();
        let advice = self.comparison.advice_on_sizes().unwrap_or_default();
        match (step, step.input().and_then(same)) {
            (Step::Load { .. }, _) => message.map(|message| format!("while loading: {message}")),
            (_, Some(input)) => {
                self.comparison.name(input).join(&message, |input, message| format!("on {input}: {message}{advice}"))
            }
            _ => message,
        }
    }
}

pub(crate) fn new_job(arms: Vec<JobArm>, steps: Vec<Step>, pause: Duration) -> Job {
    let id = format!("{:08x}", rand::random::<u32>());
    Job {
        format: Job::FORMAT,
        id,
        libraries: Default::default(),
        adapter: None,
        pause_ns: pause.as_nanos() as u64,
        arms,
        steps,
    }
}
