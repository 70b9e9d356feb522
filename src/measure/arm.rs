//! All that is known of one arm while it is measured. Each phase fills in its own part.

use std::time::Duration;

use super::built_in;
use super::comparison::PreparedArm;
use crate::analysis::intervals::Losses;
use crate::analysis::timing::Bursts;
use crate::analysis::{Clock, Finding, Metric, Outcome, Ratio, Tally, Verdict};
use crate::plan;
use crate::runtime::{self, GraphTools, formats};
use crate::text::Redactable;
use crate::wire::{Hello, JobArm, Tensors};

pub(crate) struct Arm<'a> {
    pub planned: &'a plan::Arm,
    pub prepared: &'a PreparedArm,
    /// An arm with an error takes no further part.
    pub error: Option<Redactable>,
    /// The name and version of what loaded it.
    pub runtime: Option<String>,
    pub solo: Solo,
    pub accuracy: Accuracy,
    /// One for each replicate.
    pub bursts: Vec<Bursts>,
    /// The nanoseconds of each load in the replicates.
    pub loads: Vec<f64>,
    /// Whether it has lost, and is timed no further.
    pub has_left: bool,
    pub clock: Option<Clock>,
    /// Its time over all inputs ÷ the baseline's, where that contradicts the ratio on a typical input.
    pub total: Option<Ratio>,
    pub outcome: Outcome,
    /// What the diagnostics found. In the result, these follow all other findings.
    pub diagnosed: Vec<Finding>,
    /// Where its outputs were to be held against the host's: how far off they are at most, if that could be told.
    pub parity_error: Option<Option<f64>>,
}

impl<'a> Arm<'a> {
    pub(crate) fn new(prepared: &'a PreparedArm) -> Self {
        Self {
            planned: &prepared.planned,
            prepared,
            error: prepared.error.clone(),
            runtime: None,
            solo: Solo::default(),
            accuracy: Accuracy::default(),
            bursts: Vec::new(),
            loads: Vec::new(),
            has_left: false,
            clock: None,
            total: None,
            outcome: Outcome::new(&prepared.planned.name(), Verdict::Failed),
            diagnosed: Vec::new(),
            parity_error: None,
        }
    }

    pub(crate) fn for_job(&self) -> JobArm {
        JobArm {
            name: self.planned.name(),
            backend: self.planned.backend.name.into(),
            options: self.planned.options.clone(),
            graphs: self.prepared.graphs.clone(),
            program: self.prepared.program.clone(),
            engine: None,
            wanted: self.planned.wanted.clone(),
        }
    }

    pub(crate) fn graph_tools(&self) -> Option<&'static dyn GraphTools> {
        runtime::of(self.planned.backend)
            .graph_tools()
            .filter(|_| !self.prepared.graphs.iter().any(|graph| formats::is_ort(&graph.path)))
    }

    pub(crate) fn not_measured(&mut self, what: &str, error: impl Into<Redactable>) {
        self.diagnosed.push(Finding::NotMeasured { what: what.into(), error: error.into() });
    }

    /// Of its files, or of what a player has built from them.
    pub(crate) fn bytes(&self, hello: &Hello) -> u64 {
        built_in::of(self.prepared, hello).map_or(self.prepared.bytes, |built| built.bytes)
    }

    /// Its peak, where that is known. A process's memory leaves out what it holds on a GPU.
    pub(crate) fn memory(&self) -> Option<u64> {
        Some(self.solo.memory).filter(|&bytes| bytes > 0 && self.planned.backend.is_on_cpu)
    }

    /// Whether its figures leave out an output, and so say nothing of the whole model.
    pub(crate) fn leaves_unscored(&self) -> bool {
        let mut findings = self.accuracy.findings.iter().chain(&self.prepared.caveats);
        findings.any(|finding| matches!(finding, Finding::RandomOutput { .. } | Finding::OutputNotScored { .. }))
    }
}

/// What an arm took when it ran alone, in a new process.
#[derive(Debug, Clone, Copy, Default)]
pub(crate) struct Solo {
    /// Peak resident bytes, less those before the load.
    pub memory: u64,
    /// Resident bytes after its passes, less the same.
    pub steady_memory: u64,
    pub load: Duration,
    pub first_pass: Duration,
    /// The quicker pass on the first replicate's input.
    pub pass: Duration,
    /// The quicker pass on the largest input.
    pub largest_pass: Duration,
}

#[derive(Debug, Clone, Default)]
pub(crate) struct Accuracy {
    pub tally: Tally,
    /// Why no figure can be trusted: the first NaN, infinity or mismatched shape.
    pub spoiled: Option<Finding>,
    /// What else was seen in its outputs.
    pub findings: Vec<Finding>,
    /// How long each timed input took here: one pass, not warmed and not interleaved.
    pub pass_ns: Vec<u64>,
    /// Whether any of its outputs held anything.
    pub gave_values: bool,
    /// Whether its outputs may be other than the baseline's. Labels that agree, with no float, do not rule that out.
    pub may_differ: bool,
}

impl Accuracy {
    /// What its inputs show of a figure that can have an interval.
    pub(crate) fn losses(&self, metric: &'static Metric) -> Option<Losses> {
        let losses = self.tally.losses(metric).filter(|_| self.spoiled.is_none())?;
        Some(if self.may_differ || metric.perfect().is_none() { losses } else { Losses::None })
    }

    pub(crate) fn note_pass(&mut self, outputs: &Tensors, ns: Option<u64>) {
        self.gave_values |= outputs.byte_len() > 0;
        self.pass_ns.extend(ns);
    }

    pub(crate) fn note(&mut self, finding: Finding) {
        if !self.findings.contains(&finding) {
            self.findings.push(finding);
        }
    }
}
