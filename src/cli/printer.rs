//! Prints one command's results as they come, and keeps its summary and its exit status.

use crate::analysis::Clock;
use crate::ledger::EntryId;
use crate::report::fleet::{Asked, Fleet};
use crate::report::render::Markdown;
use indexmap::IndexSet;
use std::path::{Path, PathBuf};

use anyhow::Result;
use serde_json::{Value, json};

use super::context::Context;
use super::transcripts;
use crate::analysis::{Finding, Outcome, Verdict};
use crate::files;
use crate::ledger::{self, Measurement};
use crate::measure::logged::Logged;
use crate::measure::{Comparison, Measured, Provenance};
use crate::plan::Model;
use crate::report::block::{Block, Render};
use crate::report::render::Terminal;
use crate::report::{json, result, summary};
use crate::run::folder::{RunFolder, new_run_name};
use crate::run::{Recorded, Recorder, Status};
use crate::text::escape;
use crate::text::layout::wrap;

pub(crate) struct Printer<'a> {
    context: &'a Context,
    run: String,
    pub recorder: Recorder<'a>,
    results: Vec<Value>,
    /// Each as it may be published.
    measurements: Vec<Measurement>,
    /// Those that were asked, in order, each with its first measurement's position.
    devices: Vec<(String, usize)>,
    status: Status,
    /// Each result in Markdown.
    summaries: Vec<String>,
    summary_file: Option<PathBuf>,
    /// More keys for the JSON document.
    more: serde_json::Map<String, Value>,
    has_printed: bool,
}

impl<'a> Printer<'a> {
    /// `summary_file` is emptied now, so that a bad path does not waste the wait. The caller has made sure that it
    /// may be replaced.
    pub(crate) fn new(record: bool, summary_file: Option<&Path>, context: &'a Context) -> Result<Self> {
        let (run, workspace) = (new_run_name(jiff::Timestamp::now()), &context.workspace);
        let folder = record.then(|| RunFolder::create(workspace, &run)).transpose()?;
        let printer = Self {
            context,
            run,
            recorder: Recorder { workspace, folder },
            results: Vec::new(),
            measurements: Vec::new(),
            devices: Vec::new(),
            status: Status::Done,
            summaries: Vec::new(),
            summary_file: summary_file.map(Path::to_owned),
            more: Default::default(),
            has_printed: false,
        };
        printer.write_summary().map(|()| printer)
    }

    fn write_summary(&self) -> Result<()> {
        let text = self.summaries.join("\n");
        if let Some(file) = &self.summary_file {
            // In place, since CI often hands over a file that it has made and will read.
            std::fs::write(file, &text).map_err(|error| files::write_error(file, error))?;
        }
        self.recorder.folder.as_ref().map_or(Ok(()), |folder| folder.set_summary(&text))
    }

    /// An error may name any input or path, so the summary gets only `public`.
    fn failure(&mut self, lines: &[String], public: &[String]) -> Result<()> {
        self.summaries.push(summary::failure(public));
        self.recorder.folder.as_mut().map_or(Ok(()), |folder| folder.show_failure(lines))?;
        self.write_summary()
    }

    /// `command` is the words after `benchctl`.
    pub(crate) fn provenance(&self, title: Option<String>, device: &str, mut command: Vec<String>) -> Provenance {
        command.insert(0, "benchctl".into());
        let commit = ledger::git_commit(&self.context.workspace);
        Provenance { run: self.run.clone(), title, device: device.to_owned(), commit, command, ..Provenance::default() }
    }

    /// Later results are of this device.
    pub(crate) fn begin_device(&mut self, name: String) {
        self.devices.push((name, self.measurements.len()));
    }

    /// Shows the devices' choices together, and gives them as JSON. A model that any device measured was asked of all.
    fn choices(&mut self) -> Result<Value> {
        let ends = self.devices.iter().skip(1).map(|(_, start)| *start).chain([self.measurements.len()]);
        let models: IndexSet<_> = self.measurements.iter().map(|one| (&one.model, &one.point)).collect();
        let asked = self.devices.iter().zip(ends).flat_map(|((device, start), end)| {
            let own = &self.measurements[*start..end];
            models.iter().map(move |&(model, point)| {
                let measurement = own.iter().find(|one| one.model == *model && one.point == *point);
                Asked { origin: None, model, point, device, measurement }
            })
        });
        let fleet = Fleet::new(asked);
        let (json, blocks) = (fleet.json(), fleet.blocks());
        if !blocks.is_empty() {
            self.context.console.part(&format!("\n{}", Terminal.render(&blocks)))?;
            self.summaries.push(Markdown::default().render(&blocks));
            self.write_summary()?;
            self.recorder.folder.as_mut().map_or(Ok(()), |folder| folder.show_first(blocks))?;
        }
        Ok(json)
    }

    /// What was finished before an error is still the answer.
    pub(crate) fn finish(mut self, ended: Result<()>) -> Result<Status> {
        let mut document = Value::Object(std::mem::take(&mut self.more));
        (document["results"], document["choices"]) = (json!(self.results), self.choices()?);
        if let Err(error) = &ended {
            document["error"] = format!("{error:#}").into();
            if let Err(unwritten) = self.failure(
                &[format!("The run ended early: {error:#}")],
                &["The run ended early; its output says why.".into()],
            ) {
                self.context.progress.warn(format!("{unwritten:#}"));
            }
        }
        if let Some(page) = self.recorder.folder.as_ref().and_then(RunFolder::page) {
            let here = std::env::current_dir().unwrap_or_default();
            let page = page.strip_prefix(here).unwrap_or(&page).display().to_string();
            self.context.console.part(&format!("\nPlots: {}\n", escape::plain(&page)))?;
        }
        self.context.console.document(document)?;
        ended.map(|()| self.status)
    }

    pub(crate) fn logged(&mut self, recorded: Recorded<Logged>) -> Result<()> {
        let (Logged { measurement, clocks, .. }, id) = (&recorded.result, recorded.id());
        self.print(&text(measurement, id, clocks, ""), json::result(measurement, id, clocks))?;
        self.add(measurement, &recorded)?;
        recorded.error.map_or(Ok(()), Err)
    }

    pub(crate) fn measured(
        &mut self,
        comparison: &Comparison,
        recorded: Recorded<Measured>,
        defaults: &[String],
    ) -> Result<Measurement> {
        let (measured, id) = (&recorded.result, recorded.id());
        let Measured { measurement, clocks, .. } = measured;
        let mut json = json::result(measurement, id, clocks);
        json["clock"] = json!({ "runtime_ms": measured.in_runtime.as_secs_f64() * 1e3 });
        json["defaults"] = json!(defaults);
        transcripts::add_to_json(&mut json, measured);
        self.print(&text(measurement, id, clocks, &transcripts::differing(comparison, measured)), json)?;
        self.add(measurement, &recorded)?;
        recorded.error.map_or(Ok(recorded.result.measurement), Err)
    }

    fn add<T>(&mut self, measurement: &Measurement, recorded: &Recorded<T>) -> Result<()> {
        if recorded.entry.is_some() {
            self.context.update_reports();
        }
        self.status = self.status.max(Status::of(measurement));
        let published = measurement.published(self.context.workspace.root());
        self.summaries.push(summary::of(&published, recorded.id()));
        self.measurements.push(published);
        self.write_summary()
    }

    fn print(&mut self, text: &str, json: Value) -> Result<()> {
        self.results.push(json);
        self.part(text)
    }

    fn part(&mut self, text: &str) -> Result<()> {
        let gap = if std::mem::replace(&mut self.has_printed, true) { "\n" } else { "" };
        self.context.console.part(&format!("{gap}{text}"))
    }

    /// Prints what is no comparison's result.
    pub(crate) fn blocks(&mut self, blocks: &[Block]) -> Result<()> {
        self.part(&Terminal.render(blocks))
    }

    pub(crate) fn add_to_document(&mut self, key: &str, value: Value) {
        self.more.insert(key.to_owned(), value);
    }

    pub(crate) fn no_baseline(&mut self, model: &Model, device: &str, errors: &[Option<String>]) -> Result<()> {
        self.status = Status::NotMeasured;
        let mut lines =
            vec![format!("{} on {device}: the baseline failed, so nothing was compared or recorded.", model.label())];
        let mut arms = Vec::new();
        for (arm, error) in model.arms.iter().zip(errors) {
            lines.extend(error.iter().map(|error| format!("{} failed: {error}", arm.name())));
            arms.push(json::arm(&match error {
                Some(_) => {
                    Outcome { error: error.clone().map(Into::into), ..Outcome::new(&arm.name(), Verdict::Failed) }
                }
                None => Outcome {
                    findings: vec![Finding::BaselineFailed],
                    ..Outcome::new(&arm.name(), Verdict::Unresolved)
                },
            }));
        }
        let text: String = lines.iter().map(|line| wrap("", &escape::plain(line)) + "\n").collect();
        let mut json = json!({ "model": model.name, "device": device, "baseline": model.arms[0].name(), "arms": arms });
        json::add_point(&mut json, &model.point);
        self.print(&text, json)?;
        self.failure(&lines, &lines[..1])
    }
}

fn text(measurement: &Measurement, id: Option<&EntryId>, clocks: &[Option<Clock>], transcripts: &str) -> String {
    let (body, end) = (result::in_terminal(measurement, clocks), result::conclusion(measurement, id, clocks));
    format!("{}{transcripts}\n{}", Terminal.render(&body), Terminal.render(&end))
}
