//! What tuning came to, as blocks for the terminal and the run's page.

use anyhow::Result;

use super::result::{Sensitivity, Trial, Tuned};
use crate::analysis::Check;
use crate::report::block::Block;
use crate::report::plot::{Bar, bars};
use crate::text::number::{against, amount, count, exact, times};

/// The nodes that are shown. JSON has them all.
const MOST_NODES: usize = 10;

fn measured(check: &Check) -> String {
    check.value.map_or("unknown".into(), |value| against(value, check.limit))
}

fn standing(trial: &Trial) -> &'static str {
    match () {
        _ if trial.error.is_some() => "failed",
        _ if trial.passes_well() => "passes",
        _ if trial.passes() => "barely",
        _ => "misses",
    }
}

fn of_accuracy<'a>(trial: &'a Trial, tuned: &Tuned) -> Option<&'a Check> {
    trial.requirements.iter().find(|check| check.metric(&tuned.metrics).is_some())
}

/// The worst nodes of the family that was shipped, or else of the first that was ranked.
fn worst_nodes(tuned: &Tuned) -> Vec<&Sensitivity> {
    let ranked = || tuned.sensitivity.iter().map(|one| one.quantize);
    let family = ranked()
        .find(|&family| tuned.recipe.as_ref().is_some_and(|recipe| recipe.quantize == family))
        .or(ranked().next());
    tuned.sensitivity.iter().filter(|one| Some(one.quantize) == family).take(MOST_NODES).collect()
}

/// What was tried.
pub(crate) fn search(tuned: &Tuned) -> Vec<Block> {
    let figure = tuned
        .tried
        .iter()
        .find_map(|trial| of_accuracy(trial, tuned)?.metric(&tuned.metrics))
        .map_or("accuracy", |metric| metric.name);
    let mut rows = vec![["recipe", "kept", figure, "size", "time", "result"].map(String::from).to_vec()];
    rows.extend(tuned.tried.iter().map(|trial| {
        vec![
            trial.recipe.quantize.to_string(),
            trial.recipe.keep.len().to_string(),
            of_accuracy(trial, tuned).map(measured).unwrap_or_default(),
            trial.size_ratio.map(times).unwrap_or_default(),
            trial.time.map(|time| time.rounded(0.0).to_string()).unwrap_or_default(),
            standing(trial).into(),
        ]
    }));
    let inputs = &tuned.inputs;
    let mut blocks = vec![
        Block::Heading(format!("{}: tuned by {}", tuned.model, tuned.by)),
        Block::Paragraph(format!(
            "The search scored {} inputs. {} others are for calibration, and {} for the confirmation.",
            inputs.search, inputs.calibration, inputs.confirmation
        )),
        Block::Table(rows),
    ];
    let failed =
        tuned.tried.iter().filter_map(|trial| Some(format!("{} failed: {}", trial.recipe, trial.error.as_ref()?)));
    blocks.extend(failed.map(Block::Paragraph));
    let late = "The search ran out of time, so a better recipe may exist. Run it again to go on, or raise --limit.";
    blocks.extend(tuned.ran_out_of_time.then(|| Block::Warning(late.into())));
    blocks
}

/// The answer.
pub(crate) fn conclusion(tuned: &Tuned) -> Vec<Block> {
    let name = &tuned.model;
    let (Some(recipe), Some(plan)) = (&tuned.recipe, &tuned.plan) else {
        let reason = tuned.reason.as_deref().unwrap_or("the confirmation did not finish");
        let nearest = tuned.nearest.iter().map(|trial| {
            let checks = trial
                .requirements
                .iter()
                .map(|check| format!("{} = {} (measured {})", check.key, exact(check.limit), measured(check)));
            let time = trial.time.map(|time| format!("time {}", time.rounded(0.0)));
            format!(
                "The nearest was {}. In the search: {}.",
                trial.recipe,
                Vec::from_iter(checks.chain(time)).join(", ")
            )
        });
        return [format!("No file was written for {name}: {reason}.")]
            .into_iter()
            .chain(nearest)
            .map(Block::Paragraph)
            .collect();
    };
    let confirmed = count(tuned.inputs.confirmation, "input", "inputs");
    let mut facts = Vec::from_iter(tuned.files.iter().map(|file| ("file", file.display().to_string())));
    facts.push(("plan", plan.display().to_string()));
    facts.extend(recipe.keep.iter().take(MOST_NODES).map(|node| ("keeps", node.clone())));
    facts.extend(
        (recipe.keep.len() > MOST_NODES).then(|| ("keeps", format!("{} more", recipe.keep.len() - MOST_NODES))),
    );
    vec![
        Block::Paragraph(format!("Tuned {name} to {recipe}, confirmed on {confirmed} that the search never saw.")),
        Block::Facts(facts),
    ]
}

pub(crate) fn plots(tuned: &Tuned) -> Result<Block> {
    let candidates = tuned.tried.iter().map(|trial| {
        let figures = [
            of_accuracy(trial, tuned).map(measured),
            trial.size_ratio.map(|size| format!("size {}", times(size))),
            trial.time.map(|time| format!("time {}", times(time.ratio))),
        ];
        let figures = Vec::from_iter(figures.into_iter().flatten().chain([standing(trial).into()])).join(", ");
        Bar {
            name: trial.recipe.to_string(),
            figures,
            value: trial.used,
            is_marked: tuned.recipe.as_ref() == Some(&trial.recipe),
        }
    });
    let about = "How much of its tightest limit each candidate uses. The line is the limit, and a filled bar the file that was written.";
    let candidates = bars(
        "candidates",
        &format!("{}: every candidate", tuned.model),
        about,
        &Vec::from_iter(candidates),
        Some(1.0),
    )?;

    let worst = worst_nodes(tuned);
    let nodes = worst.iter().map(|one| Bar {
        name: one.node.clone(),
        figures: amount(one.loss) + &if one.group > 1 { format!(", the mean of {}", one.group) } else { String::new() },
        value: Some(one.loss),
        is_marked: tuned.recipe.iter().any(|recipe| recipe.quantize == one.quantize && recipe.keep.contains(&one.node)),
    });
    let family = worst.first().map(|one| one.quantize.to_string()).unwrap_or_default();
    let about = format!("The loss when one node alone is {family}. A filled bar is a node that is kept.");
    let nodes = bars(
        "nodes",
        &format!("{}: the nodes that cost the most accuracy", tuned.model),
        &about,
        &Vec::from_iter(nodes),
        None,
    )?;
    Ok(Block::Plots(candidates.into_iter().chain(nodes).collect()))
}
