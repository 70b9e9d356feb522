//! `benchctl check`

use std::path::PathBuf;

use anyhow::Result;
use serde_json::json;

use super::context::Context;
use super::request;
use crate::device::{App, Opened};
use crate::measure;
use crate::plan::Plan;
use crate::report::{json, phrase};
use crate::run::Status;
use crate::scrape::Scraped;
use crate::text::escape::plain;
use crate::text::layout::wrap;

#[derive(clap::Args)]
#[command(after_help = "Example:\n  benchctl check bench-plans/minilm.toml")]
pub(crate) struct Args {
    /// The plan, a TOML file
    plan: PathBuf,
    /// Run the arms here [default: the plan's first device]
    #[arg(long, value_name = "NAME")]
    device: Option<String>,
}

pub(crate) fn run(args: Args, context: &Context) -> Result<Status> {
    let plan = Plan::load_to_run(&args.plan, &context.workspace.plugins())?;
    let host = context.host()?;
    let targets = request::targets(args.device.as_slice(), &plan, &host, context)?;
    let prepared = request::prepare(&plan, request::choose_seed(None, &plan), &host.store, context)?;
    let Opened { name, mut device, .. } = targets[0].open(&plan.backends, &host)?;

    let item = |text: &str| wrap("  ", &plain(text));
    let mut lines = vec!["Defaults in this plan:".to_owned()];
    lines.extend(plan.defaults.iter().map(|default| item(default)));
    let (mut models, mut failed) = (Vec::new(), 0);
    for (model, prepared) in plan.models.iter().zip(&prepared) {
        let (errors, inputs) = match &prepared.comparison {
            Ok(comparison) => {
                (measure::try_arms(comparison, device.as_mut(), &context.progress)?, Some(&comparison.inputs))
            }
            Err(errors) => (errors.clone(), None),
        };
        let model = prepared.comparison.as_ref().map_or(model, |comparison| &comparison.model);
        let count = inputs.map(|inputs| format!(", {}", inputs.counted())).unwrap_or_default();
        lines.push(format!(
            "\n{}",
            wrap("", &plain(&format!("{}: task {}{count}, on {name}", model.label(), model.task.name)))
        ));
        let command = model.scorer.as_ref().map(|scorer| &scorer.command);
        if let Some(words) = command {
            let words = shlex::try_join(words.iter().map(String::as_str))?;
            lines.push(format!("  A run will start this command, with your rights:\n    {}", plain(&words)));
        }
        lines.extend(prepared.defaults.iter().map(|default| item(default)));
        if let Some(guess) = prepared.guessed.filter(|_| inputs.is_some_and(|inputs| inputs.random)) {
            let (task, takes) = (guess.task, guess.takes.words());
            lines.push(item(&format!(
                "The model seems to be for the task `{task}`, which would score it on your own {takes}."
            )));
        }
        let mut arms = Vec::new();
        for (arm, error) in model.arms.iter().zip(&errors) {
            let runs = error.is_none() && inputs.is_some();
            lines.push(item(&match error {
                Some(error) => format!("{} fails: {error}", arm.name()),
                None if runs => format!("{} runs", arm.name()),
                None => format!("{} was not tried, since the baseline's file is unusable", arm.name()),
            }));
            let files = prepared.comparison.as_ref().ok().map(|comparison| &comparison.arms[arms.len()]);
            let caveats: Vec<String> = files.iter().flat_map(|files| &files.caveats).map(phrase::finding).collect();
            lines.extend(caveats.iter().map(|caveat| wrap("    ", &plain(caveat))));
            failed += usize::from(!runs);
            arms.push(json!({ "name": arm.name(), "runs": runs, "error": error, "caveats": caveats }));
        }
        let mut shown = json!({ "model": model.name, "task": model.task.name, "guessed_task": prepared.guessed.map(|guess| guess.task), "inputs": inputs, "defaults": prepared.defaults, "arms": arms });
        command.into_iter().for_each(|words| shown["command"] = json!(words));
        json::add_point(&mut shown, &model.point);
        models.push(shown);
    }
    for model in &plan.logged {
        let (Some(app), mut scraped) = (App::of(&mut *device), Scraped::new(&model.pattern)) else { continue };
        let messages =
            app.messages(&model.done, plan.protocol.step_timeout).map_err(|error| targets[0].blame(error))?;
        let timings = scraped.hear_all(0, &messages)?;
        let arms = scraped.log()?.arms;
        lines.push(format!(
            "\n{}",
            wrap(
                "",
                &plain(&format!(
                    "{}: one launch on {name} logged {timings} timings of {}",
                    model.name,
                    arms.join(", ")
                ))
            )
        ));
        let arms: Vec<_> = arms.iter().map(|arm| json!({ "name": arm, "runs": true })).collect();
        models.push(json!({ "model": model.name, "task": "log", "arms": arms }));
    }
    lines.push(if failed == 0 {
        "\nThe plan is ready to run.".into()
    } else {
        "\nThe plan is not ready: not every arm runs.".into()
    });
    context.console.result(json!({ "defaults": plan.defaults, "models": models }), || lines.join("\n"))?;
    Ok(if failed == 0 { Status::Done } else { Status::NotMeasured })
}
