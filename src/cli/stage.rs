//! `benchctl stage`

use std::collections::BTreeMap;
use std::path::PathBuf;

use anyhow::{Context as _, Result, bail, ensure};
use serde_json::json;

use super::context::Context;
use super::{request, scan};
use crate::assets::{Source, Store};
use crate::measure::built_in;
use crate::plan::Plan;
use crate::run::Status;
use crate::scan::{Candidate, Code, Found, Scanner, Verdict};
use crate::text::escape::{plain, shell};
use crate::text::layout::wrap;
use crate::text::number::count;
use crate::unity::{Project, Staged};
use crate::wire::Hash;

#[derive(clap::Args)]
#[command(after_help = "Example:\n  benchctl stage bench-plans/minilm-sentis.toml --project ../Probe")]
pub(crate) struct Args {
    /// Plans with Sentis's backends. Their models take the place of those staged before
    #[arg(required = true, value_name = "PLAN")]
    plans: Vec<PathBuf>,
    /// The Unity project: the folder that holds Assets
    #[arg(long, value_name = "DIR")]
    project: PathBuf,
    /// Stage even what the scan says will not import
    #[arg(long)]
    force: bool,
}

pub(crate) fn run(args: Args, context: &Context) -> Result<Status> {
    let (project, store) = (Project::open(&args.project)?, Store::new(context.progress.clone())?);
    let plans =
        args.plans.iter().map(|path| Plan::load(path, &context.workspace.plugins())).collect::<Result<Vec<_>>>()?;
    for plan in &plans {
        let advice = "none of the plan's backends is Sentis's; set backends = [\"sentis-cpu\", \"sentis-gpu-compute\"]";
        plan.place.key("backends").ensure(plan.is_for_sentis(), advice)?;
    }
    let candidates = scan_all(&plans, &store, context)?;
    let mut lines = Vec::new();
    for candidate in &candidates {
        lines.push(format!("{}: {}", plain(&candidate.source), candidate.verdict));
        lines.extend(scan::text::findings(candidate));
    }
    let mut codes = candidates.iter().flat_map(|candidate| &candidate.findings).map(|finding| finding.code);
    if !args.force && codes.clone().any(|code| code.verdict() > Verdict::AsIs && !code.is_rewritten()) {
        lines.push("\nNothing was staged. Repair the models, or try them anyway with --force.".into());
        context.console.result(json!({ "candidates": candidates, "staged": {} }), || lines.join("\n"))?;
        return Ok(Status::CheckFailed);
    }

    let (models, originals) = gather(&plans, &store, context)?;
    let probe = project.stage(models.clone(), &originals)?;
    if codes.any(Code::is_rewritten) {
        let note = "The staged copies have their external data, constants and biases repaired.";
        lines.push(format!("\n{note}"));
    }
    let kept = probe.as_ref().map_or(&[][..], |probe| &probe.edited);
    if !kept.is_empty() {
        lines.push(format!("\n{}", wrap("", &format!("Kept your edits to the probe's {}.", kept.join(", ")))));
    }
    let package = if probe.is_some() { "and the probe " } else { "" };
    let folder = args.project.display().to_string();
    let build =
        format!("Unity -batchmode -quit -projectPath {} -executeMethod Benchctl.Editor.Builder.Build", shell(&folder));
    let done = format!(
        "Staged {} {package}in {folder}. Build the player, with -buildTarget Android for a phone:",
        count(models.len(), "model", "models")
    );
    lines.extend([format!("\n{}", wrap("", &plain(&done))), format!("  {build}")]);
    context
        .console
        .result(json!({ "candidates": candidates, "staged": models, "kept": kept, "build": build }), || {
            lines.join("\n")
        })?;
    Ok(Status::Done)
}

/// A file on the hub is scanned there, so that one which cannot import is never downloaded.
fn scan_all(plans: &[Plan], store: &Store, context: &Context) -> Result<Vec<Candidate>> {
    let browser = store.browser()?;
    let (scanner, mut candidates) = (Scanner::new(&browser, &context.progress)?, Vec::<Candidate>::new());
    let mut seen: Vec<&Source> = Vec::new();
    for file in plans.iter().flat_map(|plan| &plan.models).flat_map(|model| &model.arms).map(|arm| &arm.file) {
        if !seen.contains(&&file.source) {
            seen.push(&file.source);
            context.progress.phase(format!("scanning {}", file.written));
            let found = Found::locate(&file.source.to_string(), &browser).and_then(|found| scanner.scan(&found));
            let judged = found.and_then(|all| all.into_iter().map(|(_, judged)| judged).collect::<Result<Vec<_>>>());
            context.progress.check()?;
            candidates.extend(judged.map_err(|error| file.place.blame(error))?);
        }
    }
    Ok(candidates)
}

type Gathered = (BTreeMap<String, Staged>, BTreeMap<Hash, PathBuf>);

/// Prepares each plan as a run would, so that a mistake in it is found before the build.
fn gather(plans: &[Plan], store: &Store, context: &Context) -> Result<Gathered> {
    let (mut models, mut originals) = Gathered::default();
    for plan in plans {
        for (model, prepared) in plan.models.iter().zip(request::prepare(plan, 0, store, context)?) {
            let arms = match prepared.comparison {
                Ok(comparison) => comparison.arms,
                Err(errors) => bail!("{}: {}", model.label(), errors.into_iter().flatten().next().unwrap_or_default()),
            };
            for prepared in arms {
                let (arm, source) = (&prepared.planned, prepared.original_hash().cloned());
                let name = built_in::name(model, arm);
                let source = source
                    .with_context(|| format!("{} cannot run: {}", arm.name(), prepared.error.unwrap_or_default()))?;
                originals.insert(source.clone(), store.fetch(&arm.file.source)?);
                let staged = Staged::new(source, arm.quantize);
                let earlier = models.insert(name.clone(), staged.clone());
                ensure!(
                    earlier.is_none_or(|earlier| earlier == staged),
                    "two plans mean different things by {name}; rename one"
                );
            }
        }
    }
    Ok((models, originals))
}
