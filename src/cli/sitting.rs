//! One command's results: each is recorded and printed as soon as it exists.

use std::path::{Path, PathBuf};

use anyhow::Result;
use serde_json::{Value, json};

use super::console::wrap;
use super::{Context, Status, result, transcripts};
use crate::analysis::{Finding, Outcome, Verdict};
use crate::files;
use crate::ledger::{self, Body, EntryId, Ledger, Measurement};
use crate::measure::logged::Logged;
use crate::measure::{Comparison, Measured, Provenance};
use crate::plan::Model;
use crate::report::summary;
use crate::run::folder::{RunFolder, new_run_name};
use crate::text::escape;

pub struct Sitting<'a> {
    context: &'a Context,
    run: String,
    /// `None` when nothing is to be recorded.
    folder: Option<RunFolder>,
    results: Vec<Value>,
    status: Status,
    /// Each result in Markdown.
    summaries: Vec<String>,
    summary_file: Option<PathBuf>,
}

impl<'a> Sitting<'a> {
    pub fn new(record: bool, context: &'a Context) -> Result<Self> {
        let run = new_run_name(jiff::Timestamp::now());
        let folder = record.then(|| RunFolder::create(&context.workspace, &run)).transpose()?;
        Ok(Self {
            context,
            run,
            folder,
            results: Vec::new(),
            status: Status::Done,
            summaries: Vec::new(),
            summary_file: None,
        })
    }

    /// Keeps the summary in `file` too. It is emptied now, so that a bad path does not waste the wait.
    /// The caller has made sure that it may be replaced.
    pub fn summarize_to(&mut self, file: Option<&Path>) -> Result<()> {
        self.summary_file = file.map(Path::to_owned);
        self.write_summary()
    }

    fn write_summary(&self) -> Result<()> {
        let text = self.summaries.join("\n");
        if let Some(file) = &self.summary_file {
            // In place, since CI often hands over a file that it has made and will read.
            std::fs::write(file, &text).map_err(|error| files::write_error(file, error))?;
        }
        self.folder.as_ref().map_or(Ok(()), |folder| folder.set_summary(&text))
    }

    /// An error may name any input or path, so the summary gets only `public`.
    fn failure(&mut self, lines: &[String], public: &[String]) -> Result<()> {
        self.summaries.push(summary::failure(public));
        self.folder.as_mut().map_or(Ok(()), |folder| folder.show_failure(lines))?;
        self.write_summary()
    }

    /// `command` is the words after `benchctl`.
    pub fn provenance(&self, title: Option<String>, device: &str, mut command: Vec<String>) -> Provenance {
        command.insert(0, "benchctl".into());
        let commit = ledger::git_commit(&self.context.workspace);
        Provenance { run: self.run.clone(), title, device: device.to_owned(), commit, command, ..Provenance::default() }
    }

    /// What was finished before an error is still the answer.
    pub fn finish(mut self, ended: Result<()>) -> Result<Status> {
        let mut document = json!({ "results": self.results });
        if let Err(error) = &ended {
            document["error"] = format!("{error:#}").into();
            if let Err(unwritten) = self.failure(
                &[format!("The run ended early: {error:#}")],
                &["The run ended early; its output says why.".into()],
            ) {
                self.context.progress.warn(format!("{unwritten:#}"));
            }
        }
        if let Some(page) = self.folder.as_ref().and_then(RunFolder::page) {
            let here = std::env::current_dir().unwrap_or_default();
            let page = page.strip_prefix(here).unwrap_or(&page).display().to_string();
            self.context.console.part(&format!("\nPictures: {}\n", escape::plain(&page)))?;
        }
        self.context.console.document(document)?;
        ended.map(|()| self.status)
    }

    pub fn add_log(&mut self, log: &str) -> Result<()> {
        self.folder.as_mut().map_or(Ok(()), |folder| folder.add_log(log))
    }

    pub fn logged(&mut self, logged: &Logged) -> Result<()> {
        let Logged { measurement, clocks, .. } = logged;
        let id = self
            .show(measurement, |id| (result::text(measurement, id, clocks), result::json(measurement, id, clocks)))?;
        if let Some(folder) = &mut self.folder {
            folder.add_logged(logged)?;
            folder.show_logged(logged, id.as_ref())?;
        }
        self.write_summary()
    }

    /// The result is printed even where it could not be stored.
    fn show(
        &mut self,
        measurement: &Measurement,
        render: impl FnOnce(Option<&EntryId>) -> (String, Value),
    ) -> Result<Option<EntryId>> {
        let recorded = self.folder.is_some().then(|| self.record(measurement)).transpose();
        let id = recorded.as_ref().ok().and_then(Option::as_ref);
        let (text, json) = render(id);
        self.summaries.push(summary::of(&measurement.published(self.context.workspace.root()), id));
        self.print(&text, json)?;
        self.status = measurement.arms.iter().map(|arm| status(&arm.outcome)).fold(self.status, Status::max);
        recorded
    }

    fn print(&mut self, text: &str, json: Value) -> Result<()> {
        let gap = if self.results.is_empty() { "" } else { "\n" };
        self.results.push(json);
        self.context.console.part(&format!("{gap}{text}"))
    }

    pub fn measured(&mut self, comparison: &Comparison, measured: &Measured, defaults: &[String]) -> Result<()> {
        let Measured { measurement, clocks, .. } = measured;
        let sizes = comparison.made_up_sizes();
        if !sizes.is_empty() {
            let sizes = sizes.join(", ");
            self.context
                .progress
                .warn(format!("free dimensions took default sizes: {sizes}; set them with `dims` or --dim"));
        }
        let id = self.show(measurement, |id| {
            let mut json = result::json(measurement, id, clocks);
            json["clock"] = json!({ "runtime_ms": measured.in_runtime.as_secs_f64() * 1e3 });
            json["defaults"] = json!(defaults);
            transcripts::add_to_json(&mut json, measured);
            (result::text(measurement, id, clocks) + &transcripts::differing(comparison, measured), json)
        })?;
        if let Some(folder) = &mut self.folder {
            folder.add_samples(comparison, measured)?;
            folder.add_rows(comparison, measured)?;
            folder.show_measured(measured, id.as_ref())?;
        }
        self.write_summary()
    }

    fn record(&self, measurement: &Measurement) -> Result<EntryId> {
        let workspace = &self.context.workspace;
        let body = Body::Measurement(Box::new(measurement.clone()));
        let entry = Ledger::new(workspace).append(body, jiff::Timestamp::now())?;
        super::ledger::update_reports(self.context);
        Ok(entry.id)
    }

    pub fn no_baseline(&mut self, model: &Model, device: &str, errors: &[Option<String>]) -> Result<()> {
        self.status = Status::NotMeasured;
        let mut lines =
            vec![format!("{} on {device}: the baseline failed, so nothing was compared or recorded.", model.label())];
        let mut arms = Vec::new();
        for (arm, error) in model.arms.iter().zip(errors) {
            lines.extend(error.iter().map(|error| format!("{} failed: {error}", arm.name())));
            arms.push(result::arm_json(&match error {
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
        result::add_point(&mut json, &model.point);
        self.print(&text, json)?;
        self.failure(&lines, &lines[..1])
    }
}

pub fn status(outcome: &Outcome) -> Status {
    match outcome.verdict {
        Verdict::Failed => Status::NotMeasured,
        _ if outcome.is_broken() || outcome.requirements.iter().any(|check| !check.holds) => Status::CheckFailed,
        _ => Status::Done,
    }
}
