//! `benchctl scan`

pub(crate) mod text;

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use anyhow::{Context as _, Result, bail, ensure};
use serde_json::json;

use super::context::Context;
use crate::assets::{Source, Store};
use crate::files::{Claim, Kind, ensure_replaceable};
use crate::onnx::{self, Destination, Graph, Layout, Whole};
use crate::plan::Draft;
use crate::run::Status;
use crate::scan::{self, Candidate, Found, Scanner, Verdict};
use crate::text::escape::plain;

#[derive(clap::Args)]
#[command(after_help = "Examples:\n  benchctl scan hf:Xenova/all-MiniLM-L6-v2 --budget 50MB --language de\n  \
                        benchctl scan --search whisper --task automatic-speech-recognition\n  \
                        benchctl scan model.onnx --inline whole.onnx")]
pub(crate) struct Args {
    /// ONNX files, folders, hf:OWNER/REPO, hf:OWNER/REPO/FILE, or addresses on the hub
    #[arg(value_name = "SOURCE", required_unless_present_any = ["search", "task"])]
    sources: Vec<String>,
    /// The most that a model may add to your build, such as 150MB
    #[arg(long, value_name = "SIZE", value_parser = size)]
    budget: Option<u64>,
    /// Say what each card claims of this language, such as de
    #[arg(long, value_name = "CODE", value_parser = scan::language::code)]
    language: Option<String>,
    /// Also scan the hub's most downloaded models whose names hold this
    #[arg(long, value_name = "TEXT")]
    search: Option<String>,
    /// Also scan the hub's most downloaded models with this task tag, such as text-to-speech
    #[arg(long, value_name = "TAG")]
    task: Option<String>,
    /// How many repositories a search takes
    #[arg(long, value_name = "N", default_value_t = 5, value_parser = clap::value_parser!(u8).range(1..=50))]
    limit: u8,
    /// Write the plan that measures the best candidates against each other
    #[arg(long, value_name = "FILE")]
    save_plan: Option<PathBuf>,
    /// Write a repaired copy of the model, in one file and in a form that Sentis reads, and scan the copy
    #[arg(long, value_name = "OUT", conflicts_with_all = ["search", "task"])]
    inline: Option<PathBuf>,
}

const PLAN: Kind = Kind {
    name: "a plan",
    recognise: &|_, opening| {
        String::from_utf8_lossy(opening).lines().any(|line| line.trim_start().starts_with("[models"))
    },
};

/// A number alone is bytes, and so small a budget must be a slip for megabytes.
const LEAST_BARE_BYTES: u64 = 10_000;

fn size(text: &str) -> Result<u64, String> {
    let bytes = text.trim().parse::<bytesize::ByteSize>().ok().map(|size| size.as_u64());
    let least = if text.trim().ends_with(char::is_alphabetic) { 1 } else { LEAST_BARE_BYTES };
    bytes.filter(|bytes| *bytes >= least).ok_or_else(|| "write a size with its unit, as in 150MB or 1.5GiB".into())
}

pub(crate) fn run(mut args: Args, context: &Context) -> Result<Status> {
    let store = Store::new(context.progress.clone())?;
    let browser = store.browser()?;
    let mut scanner = Scanner::new(&browser, &context.progress)?;
    (scanner.budget, scanner.language) = (args.budget, args.language.clone());
    if let Some(path) = &args.save_plan {
        ensure_replaceable(path, Claim::Named(&PLAN), &Vec::from_iter(args.sources.iter().map(Path::new)))?;
    }
    if let Some(output) = &args.inline {
        let [source] = &args.sources[..] else { bail!("--inline takes one model; name one file") };
        inline(&Found::locate(source, &browser)?, output, &scanner, &store)?;
        context.console.part(&format!("Wrote {}.\n\n", plain(&output.display().to_string())))?;
        args.sources = vec![Path::new(if output.has_root() { "" } else { "." }).join(output).display().to_string()];
    }

    let mut tally =
        Tally { context, scanner: &scanner, seen: HashSet::new(), candidates: Vec::new(), errors: Vec::new() };
    for source in &args.sources {
        context.progress.phase(format!("scanning {source}"));
        tally.add(source, Found::locate(source, &browser))?;
    }
    if args.search.is_some() || args.task.is_some() {
        let hits = browser.search(args.search.as_deref(), args.task.as_deref(), args.limit.into()).and_then(|hits| {
            ensure!(!hits.is_empty(), "the search found no model; try fewer words, or check the task's tag");
            Ok(hits)
        });
        for hit in hits.or_else(|error| tally.fail("the search", error).map(|()| Vec::new()))? {
            context.progress.phase(format!("scanning hf:{}", hit.id));
            let found = Found::searched(&hit.id, &browser).map(|(found, left_out)| {
                if left_out > 0 {
                    context
                        .progress
                        .warn(format!("{left_out} more files of hf:{} were left out; name it to see them", hit.id));
                }
                found
            });
            tally.add(&format!("hf:{}", hit.id), found)?;
        }
    }
    tally.conclude(args.save_plan.as_deref())
}

fn inline(found: &Found, output: &Path, scanner: &Scanner, store: &Store) -> Result<()> {
    ensure!(found.models.len() == 1, "--inline takes one model, and that holds {}; name one file", found.models.len());
    for (name, judged) in scanner.scan(found)? {
        let fits = judged?.size.is_some_and(|size| size.fits_inline == Some(true));
        ensure!(fits, "{name} is over the cap of 2 GiB for one file; scan it without --inline for the repair");
        let path = crate::runtime::fetch_model(&Source::parse(&name, Path::new(""))?, store)?;
        Graph::read(&path)?.confine_external(&path)?;
        let destination = Destination::claim(output, Layout::Inline, std::slice::from_ref(&path))?;
        let mut whole = Whole::load(&path)?;
        onnx::plain::rewrite(&mut whole.model).with_context(|| name.clone())?;
        destination.save(whole)?;
    }
    Ok(())
}

/// The candidates so far. One that cannot be read does not cost the others.
struct Tally<'a> {
    context: &'a Context,
    scanner: &'a Scanner<'a>,
    seen: HashSet<String>,
    candidates: Vec<Candidate>,
    errors: Vec<(String, String)>,
}

impl Tally<'_> {
    fn add(&mut self, source: &str, found: Result<Found>) -> Result<()> {
        let results = match found {
            Ok(found) => self.scanner.scan(&found)?,
            Err(error) => vec![(source.to_owned(), Err(error))],
        };
        for (name, judged) in results {
            match judged {
                _ if !self.seen.insert(name.clone()) => {}
                Ok(candidate) => {
                    if !self.context.console.wants_json() {
                        self.context.console.part(&format!("{}\n\n", text::candidate(&candidate, self.scanner)))?;
                    }
                    self.candidates.push(candidate);
                }
                Err(error) => self.fail(&name, error)?,
            }
        }
        Ok(())
    }

    fn fail(&mut self, source: &str, error: anyhow::Error) -> Result<()> {
        self.context.progress.check()?;
        self.context.console.meter().say("error", &plain(&format!("{error:#}")));
        self.errors.push((source.into(), format!("{error:#}")));
        Ok(())
    }

    fn conclude(mut self, save_plan: Option<&Path>) -> Result<Status> {
        let recommendation = scan::recommend(&self.candidates);
        let mut saved = None;
        if let Some(path) = save_plan {
            let drafts = recommendation.as_ref().map(|choice| &choice.drafts[..]).filter(|drafts| !drafts.is_empty());
            let drafts = drafts.context("no plan was saved: the best candidate has no ONNX file that could import");
            match drafts.and_then(|drafts| Draft::save(drafts, path)) {
                Ok(()) => saved = Some(path),
                Err(error) => self.fail("--save-plan", error)?,
            }
        }
        let Self { context, scanner, candidates, errors, .. } = self;
        let recommendation = recommendation.filter(|_| candidates.len() > 1);
        if !candidates.is_empty() {
            context.console.part(&text::ending(&candidates, recommendation.as_ref(), saved, &scanner.rules))?;
        }
        let mut document = json!({ "rules": scanner.rules.label, "candidates": candidates });
        if let Some(recommendation) = recommendation {
            document["recommendation"] = json!(recommendation);
        }
        if let Some((_, first)) = errors.first() {
            document["errors"] =
                errors.iter().map(|(source, error)| json!({ "source": source, "error": error })).collect();
            document["error"] = json!(first);
        }
        context.console.document(document)?;
        Ok(match candidates.iter().all(|candidate| candidate.verdict == Verdict::AsIs) {
            _ if !errors.is_empty() => Status::NotMeasured,
            true => Status::Done,
            false => Status::CheckFailed,
        })
    }
}
