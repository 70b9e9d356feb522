//! The end of a night: its page in the terminal and in files, and its exit status.

use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::Result;
use serde_json::{Value, json};

use crate::analysis::Clock;
use crate::cli::context::Context;
use crate::farm::{self, Night};
use crate::files::{self, Claim};
use crate::ledger::EntryId;
use crate::report::block::Render;
use crate::report::json;
use crate::report::morning::{self, Line, Morning, Readers};
use crate::report::render::{Html, Markdown, Terminal};
use crate::run::Status;
use crate::text::escape::plain;

/// GitHub drops a step's whole summary if it is over 1 MiB.
const SUMMARY_BYTES: usize = 1_000_000;

#[derive(clap::Args)]
pub(crate) struct Outputs {
    /// Also write the night as JUnit XML
    #[arg(long, value_name = "FILE")]
    junit: Option<PathBuf>,
    /// Delete the folders of nights older than the newest N; their entries stay
    #[arg(long, value_name = "N", default_value_t = 14, value_parser = clap::value_parser!(u32).range(1..))]
    keep_nights: u32,
}

impl Outputs {
    /// So that a bad path is found in the evening, and an earlier night's file is not taken for this one's.
    pub(crate) fn try_files(&self, plans: &[PathBuf]) -> Result<()> {
        let plans: Vec<&Path> = plans.iter().map(PathBuf::as_path).collect();
        self.junit.as_deref().map_or(Ok(()), |file| write_junit(file, "", &plans))
    }

    /// A file that cannot be written does not keep the others, or the terminal, from having the page.
    pub(crate) fn publish(
        &self,
        morning: &Morning,
        night: &Night,
        clocks: &dyn Fn(&EntryId) -> Vec<Option<Clock>>,
        context: &Context,
    ) -> Result<Status> {
        context.update_reports();
        let (page, folder) = (morning::page(morning, Readers::Private(night.folder())), night.folder());
        let (markdown, html) =
            (Markdown::default().render(&morning::page(morning, Readers::Public)), folder.join("morning.html"));
        let written = [
            files::replace(&folder.join("morning.md"), markdown.as_bytes()),
            Html.render(&page).and_then(|text| files::replace(&html, text.as_bytes())),
            self.junit.as_deref().map_or(Ok(()), |file| write_junit(file, &morning::junit(morning)?, &[])),
            add_to_job_summary(&markdown),
        ];
        if let Err(error) = farm::prune(&context.workspace, self.keep_nights as usize) {
            context.progress.warn(format!("{error:#}"));
        }
        let here = std::env::current_dir().unwrap_or_default();
        let html = html.strip_prefix(here).unwrap_or(&html).to_string_lossy();
        match context.console.wants_json() {
            true => context.console.document(document(morning, &html, clocks))?,
            false => context.console.raw(&format!("{}\nPage: {}\n", Terminal.render(&page), plain(&html)))?,
        }
        written.into_iter().collect::<Result<()>>().map(|()| status(morning))
    }
}

/// In place, since CI often hands over a file that it has made and will read.
fn write_junit(file: &Path, text: &str, plans: &[&Path]) -> Result<()> {
    const JUNIT: files::Kind = files::Kind {
        name: "a JUnit report",
        recognise: &|_, opening| {
            let text = String::from_utf8_lossy(opening);
            text.trim_start_matches('\u{feff}').trim_start().starts_with('<') && text.contains("<testsuite")
        },
    };
    files::ensure_replaceable(file, Claim::Named(&JUNIT), plans)?;
    std::fs::write(file, text).map_err(|error| files::write_error(file, error))
}

fn add_to_job_summary(markdown: &str) -> Result<()> {
    let Some(path) = std::env::var_os("GITHUB_STEP_SUMMARY").filter(|path| !path.is_empty()) else { return Ok(()) };
    let text = match markdown.len() > SUMMARY_BYTES {
        false => markdown.to_owned(),
        true => {
            let end = markdown[..markdown.floor_char_boundary(SUMMARY_BYTES)].rfind('\n').unwrap_or(0);
            format!("{}\n\nThe rest is too long for a job summary; see morning.md.\n", &markdown[..end])
        }
    };
    let file = std::fs::OpenOptions::new().create(true).append(true).open(&path);
    file.and_then(|mut file| file.write_all(text.as_bytes()))
        .map_err(|error| files::write_error(Path::new(&path), error))
}

fn status(morning: &Morning) -> Status {
    let own = match morning {
        _ if morning.gate.is_err() || morning.gaps().next().is_some() => Status::NotMeasured,
        _ if !morning.regressions.is_empty() => Status::CheckFailed,
        _ => Status::Done,
    };
    morning
        .lines
        .iter()
        .filter_map(Line::measured)
        .map(|(_, measurement)| Status::of(measurement))
        .fold(own, Status::max)
}

fn document(morning: &Morning, page: &str, clocks: &dyn Fn(&EntryId) -> Vec<Option<Clock>>) -> Value {
    let results =
        morning.lines.iter().filter_map(Line::measured).map(|(id, one)| json::result(one, Some(id), &clocks(id)));
    let gaps = morning.gaps().map(|(unit, gap)| {
        let mut shown = json!(unit);
        (shown["cause"], shown["reason"]) = (json!(gap.cause), json!(gap.reason));
        shown
    });
    let mut document = json!({
        "night": morning.night,
        "page": page,
        "regressions": morning.regressions.iter().map(|regressed| &regressed.json).collect::<Vec<_>>(),
        "gate": match &morning.gate {
            Ok((judged, all)) => json!({ "judged": judged, "too_short": all - judged }),
            Err(error) => json!({ "error": error }),
        },
        "gaps": gaps.collect::<Vec<_>>(),
    });
    document["results"] = results.collect();
    document["choices"] = morning.fleet().json();
    document
}
