//! A run's folder, `reports/runs/<run>/`: raw samples and logs, the only stored absolute times.

use std::path::{Path, PathBuf};

use anyhow::Result;
use serde::Serialize;

use super::{Comparison, Measured, Phase};
use crate::files;
use crate::report::escape;
use crate::workspace::Workspace;

/// The UTC time and some random characters, so that runs sort by time and never collide.
pub fn new_run_name(now: jiff::Timestamp) -> String {
    format!("{}-{:04x}", now.strftime("%y%m%d-%H%M%S"), rand::random::<u16>())
}

#[derive(Serialize)]
struct Row<'a> {
    model: &'a str,
    device: &'a str,
    arm: &'a str,
    replicate: usize,
    input: &'a str,
    phase: Phase,
    passes: u32,
    ns_per_pass: f64,
    point: &'a str,
}

pub struct RunFolder {
    path: PathBuf,
    samples: Vec<u8>,
    transcripts: Vec<u8>,
    log: String,
}

impl RunFolder {
    /// Fails now, and not after the measuring, if the workspace cannot be written.
    pub fn create(workspace: &Workspace, run: &str) -> Result<Self> {
        let ignore = workspace.runs().join(".gitignore");
        if !ignore.exists() {
            files::replace(
                &ignore,
                b"# Absolute times hold for one machine on one day, so they stay out of git.\n*\n",
            )?;
        }
        for folder in [workspace.runs(), workspace.entries()] {
            files::temporary_beside(&folder.join(run)).map_err(|error| files::write_error(&folder, error))?;
        }
        Ok(Self { path: workspace.runs().join(run), samples: Vec::new(), transcripts: Vec::new(), log: String::new() })
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Adds a comparison's passes to `samples.csv`, in the order in which they ran.
    pub fn add_samples(&mut self, comparison: &Comparison, measured: &Measured) -> Result<()> {
        let measurement = &measured.measurement;
        let (model, device) = (escape::cell(&measurement.model), escape::cell(&measurement.device));
        let point = escape::cell(&measurement.point.to_string());
        let arms: Vec<String> = measurement.arms.iter().map(|arm| escape::cell(&arm.outcome.name)).collect();
        let mut writer = csv::WriterBuilder::new().has_headers(self.samples.is_empty()).from_writer(&mut self.samples);
        for sample in &measured.samples {
            writer.serialize(Row {
                model: &model,
                device: &device,
                arm: &arms[sample.arm],
                replicate: sample.replicate + 1,
                input: &escape::cell(&comparison.task.name(comparison.input_of(sample.replicate))),
                phase: sample.phase,
                passes: sample.passes,
                ns_per_pass: sample.ns as f64 / f64::from(sample.passes),
                point: &point,
            })?;
        }
        drop(writer);
        files::replace(&self.path.join("samples.csv"), &self.samples)
    }

    /// Adds to `transcripts.csv`, for a task that makes text.
    pub fn add_transcripts(&mut self, comparison: &Comparison, measured: &Measured) -> Result<()> {
        if measured.transcripts.iter().all(Vec::is_empty) {
            return Ok(());
        }
        let (measurement, is_new) = (&measured.measurement, self.transcripts.is_empty());
        let mut writer = csv::Writer::from_writer(&mut self.transcripts);
        if is_new {
            writer.write_record(["model", "device", "arm", "input", "transcript", "point"])?;
        }
        for (arm, transcripts) in measurement.arms.iter().zip(&measured.transcripts) {
            for (index, text) in transcripts.iter().enumerate() {
                let cells = [
                    &measurement.model,
                    &measurement.device,
                    &arm.outcome.name,
                    &comparison.task.name(index),
                    text,
                    &measurement.point.to_string(),
                ];
                writer.write_record(cells.map(|cell| escape::cell(cell)))?;
            }
        }
        drop(writer);
        files::replace(&self.path.join("transcripts.csv"), &self.transcripts)
    }

    /// Adds what the runtime printed to `agent.log`.
    pub fn add_log(&mut self, log: &str) -> Result<()> {
        if log.is_empty() {
            return Ok(());
        }
        self.log.push_str(log);
        files::replace(&self.path.join("agent.log"), self.log.as_bytes())
    }
}
