//! Sorts what an agent reported by the steps that asked for it.

use std::time::Duration;

use anyhow::{Context, Result, bail};

use crate::device::{Ending, Launch};
use crate::text::Redactable;
use crate::wire::{
    AFTER_PRINTING, Adapter, Described, Hash, Hello, PacedPass, Phases, Profile, Record, Step, Surveyed,
};

/// What the agent reported for each step of a job.
pub(crate) struct Answers {
    records: Vec<Option<Record>>,
    /// How many steps were completed: all of them, unless an arm failed.
    pub done: usize,
    /// The share of the CPU that other processes used meanwhile.
    pub others: Option<f64>,
}

impl Answers {
    pub(crate) fn is_whole(&self) -> bool {
        self.done == self.records.len()
    }

    /// The loads and passes that were timed.
    pub(crate) fn in_runtime(&self) -> Duration {
        let spent = self.records.iter().flatten().flat_map(|record| match record {
            Record::Loaded { ns, .. } => std::slice::from_ref(ns),
            Record::Samples { ns, burst: Some(_), .. } => ns,
            Record::Outputs { ns, .. } | Record::Profile { ns, .. } => ns.as_slice(),
            _ => &[],
        });
        Duration::from_nanos(spent.copied().fold(0, u64::saturating_add))
    }

    fn pick<'a, T>(&'a self, step: usize, pick: impl FnOnce(&'a Record) -> Option<T>) -> Result<T> {
        let record = self.records.get(step).and_then(Option::as_ref);
        record.and_then(pick).with_context(|| format!("the agent gave no answer to step {step} of its job"))
    }

    pub(crate) fn samples(&self, step: usize) -> Result<&[u64]> {
        self.pick(step, |record| if let Record::Samples { ns, .. } = record { Some(&ns[..]) } else { None })
    }

    /// For a decode loop, each sample's time to the first token and after it; else empty.
    pub(crate) fn splits(&self, step: usize) -> Result<&[[u64; 2]]> {
        self.pick(step, |record| if let Record::Samples { splits, .. } = record { Some(&splits[..]) } else { None })
    }

    pub(crate) fn phases(&self, step: usize) -> Result<&[(u64, Phases)]> {
        self.pick(step, |record| if let Record::Phases { passes, .. } = record { Some(&passes[..]) } else { None })
    }

    pub(crate) fn frames(&self, step: usize) -> Result<&[PacedPass]> {
        self.pick(step, |record| if let Record::Frames { passes, .. } = record { Some(&passes[..]) } else { None })
    }

    pub(crate) fn values(&self, step: usize) -> Result<&[Described]> {
        self.pick(step, |record| if let Record::Values { values, .. } = record { Some(&values[..]) } else { None })
    }

    /// With the files of the rewritten graphs. `None` where the backend has no profiler.
    pub(crate) fn profile(&self, step: usize) -> Result<Option<(&Profile, &[Hash])>> {
        self.pick(step, |record| match record {
            Record::Profile { profile, graphs, .. } => Some(profile.as_ref().map(|profile| (profile, &graphs[..]))),
            _ => None,
        })
    }

    pub(crate) fn adapter(&self) -> Option<Adapter> {
        self.records
            .iter()
            .find_map(|record| if let Some(Record::Loaded { adapter, .. }) = record { adapter.clone() } else { None })
    }

    /// The name and version of what loaded the arm of this step.
    pub(crate) fn runtime(&self, step: usize) -> Option<String> {
        self.pick(step, |record| if let Record::Loaded { runtime, .. } = record { runtime.clone() } else { None }).ok()
    }

    pub(crate) fn surveyed(&self, step: usize) -> Result<&[Surveyed]> {
        self.pick(
            step,
            |record| if let Record::Adapters { adapters, .. } = record { Some(&adapters[..]) } else { None },
        )
    }

    pub(crate) fn load_time(&self, step: usize) -> Result<Duration> {
        self.pick(
            step,
            |record| if let Record::Loaded { ns, .. } = record { Some(Duration::from_nanos(*ns)) } else { None },
        )
    }

    pub(crate) fn file(&self, step: usize) -> Result<&Hash> {
        self.pick(step, |record| if let Record::Outputs { file, .. } = record { Some(file) } else { None })
    }

    /// How long the pass of a dump took, or 0 if the agent did not say.
    pub(crate) fn dump_ns(&self, step: usize) -> u64 {
        self.pick(step, |record| if let Record::Outputs { ns, .. } = record { *ns } else { None }).unwrap_or(0)
    }

    /// Resident bytes, now and at the peak.
    pub(crate) fn memory(&self, step: usize) -> Result<(u64, u64)> {
        self.pick(step, |record| {
            if let Record::Memory { resident, peak, .. } = record { Some((*resident, *peak)) } else { None }
        })
    }
}

/// What a program printed is left out of the public form.
pub(super) fn failure(message: String) -> Redactable {
    match message.split_once(AFTER_PRINTING) {
        Some((public, _)) => Redactable::new(&*message, public),
        None => message.into(),
    }
}

/// Sorts a launch's records by step. The message, if any, says why step `done` failed.
pub(crate) fn sort(
    launch: Launch,
    steps: &[Step],
    step_timeout: Duration,
) -> Result<(Answers, Hello, Option<Redactable>)> {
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
    let failure = failure.map(self::failure).or_else(|| match launch.ending {
        Ending::Finished => None,
        Ending::Hung => Some(too_slow().into()),
        Ending::Crashed(how) => Some(match launch.log.lines().map(str::trim).rfind(|line| !line.is_empty()) {
            Some(last) => self::failure(format!("the agent crashed ({how}){AFTER_PRINTING}{last}")),
            None => format!("the agent crashed ({how})").into(),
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
