//! A run's folder, `reports/runs/<run>/`: raw samples, logs and its page, the only stored absolute times.

use crate::report::result::Private;
use crate::report::worst;
use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use anyhow::Result;
use serde::Serialize;

use crate::analysis::Cell;
use crate::files;
use crate::ledger::EntryId;
use crate::measure::logged::Logged;
use crate::measure::{Comparison, Measured, Phase};
use crate::report::block::{Block, Render};
use crate::report::phrase;
use crate::report::plot::Pass;
use crate::report::render::Html;
use crate::report::result::{self, PAGE};
use crate::text::escape;
use crate::workspace::Workspace;

/// Names the inputs, which entries give by number.
const INPUTS: &str = "inputs.csv";

/// The UTC time and some random characters, so that runs sort by time and never collide.
pub(crate) fn new_run_name(now: jiff::Timestamp) -> String {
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

fn cell(cell: &Cell) -> String {
    match cell {
        Cell::Text(text) => escape::cell(text),
        Cell::Number(value, decimals) => format!("{value:.decimals$}"),
        Cell::Empty => String::new(),
    }
}

pub struct RunFolder {
    path: PathBuf,
    samples: Vec<u8>,
    /// By the name of their file.
    listings: BTreeMap<&'static str, Vec<u8>>,
    log: String,
    /// Of `report.html`.
    blocks: Vec<Block>,
    has_page: bool,
}

impl RunFolder {
    /// Fails now, and not after the measuring, if the workspace cannot be written.
    pub fn create(workspace: &Workspace, run: &str) -> Result<Self> {
        workspace.ignore_runs()?;
        for folder in [workspace.runs(), workspace.entries()] {
            files::temporary_beside(&folder.join(run)).map_err(|error| files::write_error(&folder, error))?;
        }
        Ok(Self::at(workspace.runs().join(run), run))
    }

    /// For one of the many jobs of a run.
    pub fn within(workspace: &Workspace, run: &str, part: &str) -> Self {
        Self::at(workspace.runs().join(run).join(part), run)
    }

    fn at(path: PathBuf, run: &str) -> Self {
        let (samples, listings, log) = Default::default();
        Self { path, samples, listings, log, blocks: vec![result::run_title(run)], has_page: false }
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Where `report.html` is, once a result has been written to it.
    pub fn page(&self) -> Option<PathBuf> {
        self.has_page.then(|| self.path.join(PAGE))
    }

    /// Adds to `report.html`.
    fn show(&mut self, block: Block) -> Result<()> {
        self.blocks.push(block);
        self.write_page()
    }

    /// Puts what all results say together at the top of `report.html`.
    pub(crate) fn show_first(&mut self, blocks: Vec<Block>) -> Result<()> {
        self.blocks.splice(1..1, blocks);
        self.write_page()
    }

    fn write_page(&mut self) -> Result<()> {
        files::replace(&self.path.join(PAGE), Html.render(&self.blocks)?.as_bytes())?;
        self.has_page = true;
        Ok(())
    }

    /// Adds a comparison to `report.html`.
    pub(crate) fn show_measured(
        &mut self,
        comparison: &Comparison,
        Measured { measurement, samples, clocks, rows, .. }: &Measured,
        id: Option<&EntryId>,
    ) -> Result<()> {
        let arms: Vec<_> = measurement.arms.iter().map(|arm| phrase::name(measurement, arm)).collect();
        let passes = samples.iter().map(|sample| Pass {
            arm: sample.arm,
            ns: sample.ns as f64 / f64::from(sample.passes),
            timed: sample.phase == Phase::Timed,
        });
        let worst_inputs = worst::blocks(measurement, rows, |input| comparison.task.name(input));
        self.show(result::in_run(
            measurement,
            id,
            Private { names: &arms, passes: &Vec::from_iter(passes), clocks, worst_inputs },
        )?)
    }

    /// The same for one that an app timed.
    pub(crate) fn show_logged(&mut self, Logged { measurement, log, .. }: &Logged, id: Option<&EntryId>) -> Result<()> {
        let arms: Vec<_> = log.arms.iter().map(String::as_str).collect();
        let passes = log.passes.iter().map(|pass| Pass { arm: pass.arm, ns: pass.ns, timed: !pass.warm_up });
        self.show(result::in_run(
            measurement,
            id,
            Private { names: &arms, passes: &Vec::from_iter(passes), ..Private::default() },
        )?)
    }

    /// Says in `report.html` what was not measured. A run with no result at all has no page.
    pub(crate) fn show_failure(&mut self, lines: &[String]) -> Result<()> {
        self.blocks.push(result::failure(lines));
        if self.has_page { self.write_page() } else { Ok(()) }
    }

    /// Writes `summary.md` beside the page, where there is one.
    pub(crate) fn set_summary(&self, text: &str) -> Result<()> {
        if self.has_page { files::replace(&self.path.join("summary.md"), text.as_bytes()) } else { Ok(()) }
    }

    /// Adds a comparison's passes to `samples.csv`, in the order in which they ran.
    pub(crate) fn add_samples(&mut self, comparison: &Comparison, measured: &Measured) -> Result<()> {
        if measured.samples.is_empty() {
            return Ok(());
        }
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

    /// The same for passes that an app timed, whose replicate is their launch.
    pub(crate) fn add_logged(&mut self, Logged { measurement, log, .. }: &Logged) -> Result<()> {
        let (model, device) = (&escape::cell(&measurement.model), &escape::cell(&measurement.device));
        let mut writer = csv::WriterBuilder::new().has_headers(self.samples.is_empty()).from_writer(&mut self.samples);
        for pass in &log.passes {
            let (arm, phase) =
                (&escape::cell(&log.arms[pass.arm]), if pass.warm_up { Phase::Warm } else { Phase::Timed });
            writer.serialize(Row {
                model,
                device,
                arm,
                replicate: pass.launch + 1,
                input: "",
                phase,
                passes: 1,
                ns_per_pass: pass.ns,
                point: "",
            })?;
        }
        drop(writer);
        files::replace(&self.path.join("samples.csv"), &self.samples)
    }

    /// Lists the inputs, and adds what each arm made of each to its task's file, such as `transcripts.csv`.
    pub(crate) fn add_rows(&mut self, comparison: &Comparison, measured: &Measured) -> Result<()> {
        let measurement = &measured.measurement;
        let point = escape::cell(&measurement.point.to_string());
        let mut changed = BTreeSet::from([INPUTS]);
        let bytes = self.listings.entry(INPUTS).or_default();
        let header = bytes.is_empty().then(|| ["model", "device", "number", "name", "point"].map(String::from));
        let [model, device] = [&measurement.model, &measurement.device].map(|name| escape::cell(name));
        let row = |input: usize| {
            [
                model.clone(),
                device.clone(),
                (input + 1).to_string(),
                escape::cell(&comparison.task.name(input)),
                point.clone(),
            ]
        };
        let mut writer = csv::Writer::from_writer(bytes);
        header.into_iter().chain((0..comparison.total()).map(row)).try_for_each(|row| writer.write_record(row))?;
        drop(writer);
        for (arm, rows) in measurement.arms.iter().zip(&measured.rows) {
            for rows in rows.chunk_by(|a, b| a.listing == b.listing) {
                let listing = rows[0].listing;
                let bytes = self.listings.entry(listing.file).or_default();
                let is_new = bytes.is_empty();
                let mut writer = csv::Writer::from_writer(bytes);
                if is_new {
                    writer.write_record(
                        ["model", "device", "arm", "input"].iter().chain(listing.columns).chain(&["point"]),
                    )?;
                }
                for row in rows {
                    let input = comparison.task.name(row.input);
                    let names = [&measurement.model, &measurement.device, &arm.outcome.name, &input];
                    let names = names.into_iter().map(|name| escape::cell(name));
                    writer.write_record(names.chain(row.cells.iter().map(cell)).chain([point.clone()]))?;
                }
                changed.insert(listing.file);
            }
        }
        changed.into_iter().try_for_each(|file| files::replace(&self.path.join(file), &self.listings[file]))
    }

    /// Copies each arm's outputs into `outputs/`, if they were to be kept.
    pub(crate) fn add_outputs(&self, Measured { measurement, outputs, .. }: &Measured) -> Result<()> {
        let Some(saved) = outputs else { return Ok(()) };
        let plain =
            |name: &str| name.replace(|letter: char| !letter.is_alphanumeric() && !"@=_-".contains(letter), "-");
        let top = self
            .path
            .join("outputs")
            .join(plain(&measurement.point.label(&measurement.model)).trim_end_matches('-'))
            .join(plain(&measurement.device));
        for (index, arm) in measurement.arms.iter().enumerate() {
            let name = plain(&arm.outcome.name);
            // Two names may differ only in what a folder's cannot hold.
            let names = std::iter::once(name.clone()).chain((2..).map(|number| format!("{name}-{number}")));
            let folder = names.map(|name| top.join(name)).find(|folder| !folder.exists()).unwrap_or_default();
            files::create_folder(&folder)?;
            for file in std::fs::read_dir(saved.of(index))? {
                let file = file?;
                std::fs::copy(file.path(), folder.join(file.file_name()))
                    .map_err(|error| files::write_error(&folder, error))?;
            }
        }
        Ok(())
    }

    /// Adds what the runtime printed to `agent.log`.
    pub(crate) fn add_log(&mut self, log: &str) -> Result<()> {
        if log.is_empty() {
            return Ok(());
        }
        self.log.push_str(log);
        files::replace(&self.path.join("agent.log"), self.log.as_bytes())
    }
}
