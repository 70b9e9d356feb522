//! Tries each family whole, and repairs the promising ones that lose too much by keeping their worst nodes.

use std::time::Duration;

use anyhow::Result;

use super::race;
use super::ranking;
use super::result::{Recipe, Sensitivity, Trial, Tuned};
use super::trials::Trials;
use crate::analysis::budget::Resource;
use crate::analysis::choice::Goal;
use crate::analysis::require::Subject;
use crate::device::Device;
use crate::onnx::Quantization;

/// Of the time limit, to learn which families are worth repairing.
const SCREENING_SHARE: f64 = 0.025;
/// What a larger file counts for beside a slower pass, where size is not asked about.
const SIZE_WEIGHT: f64 = 0.25;

pub(super) fn run(trials: &mut Trials, tuned: &mut Tuned, limit: Duration, device: &mut dyn Device) -> Result<()> {
    let subject = trials.subject;
    let wholes = subject.families.iter().map(|&quantize| trials.candidate(Recipe { quantize, keep: Vec::new() }));
    let mut wholes = wholes.collect::<Result<Vec<_>>>()?;
    wholes.retain(|trial| trial.error.is_none());
    // What loses in fp16 is rarely a node with weights, and Sentis keeps none.
    let can_repair = |trial: &Trial| {
        let to = trial.recipe.quantize;
        !trial.passes_well() && !is_too_large(trial) && to != Quantization::Fp16 && !to.is_weights_only()
    };
    if !wholes.iter().any(can_repair) {
        return Ok(());
    }
    let costs = race::screen(trials, &wholes, limit.mul_f64(SCREENING_SHARE), device)?;
    let mut families = Vec::from_iter(wholes.iter().zip(costs));
    // The most promising first: by what it would cost if every node lost alike.
    let outlook =
        |(trial, cost): &(&Trial, f64)| cost + (1.0 - cost).max(0.0) * (1.0 - 1.0 / trial.used.unwrap_or(1.0).max(1.0));
    families.sort_by(|a, b| outlook(a).total_cmp(&outlook(b)));

    // A file that costs more than the baseline is of use only where the baseline may break a limit.
    let model = &subject.model;
    let has_limits =
        !model.budget.is_empty() || model.require.iter().any(|one| !matches!(one.subject, Subject::Figure(_)));
    let passing = families.iter().filter(|(trial, _)| trial.passes_well()).map(|(_, cost)| *cost);
    let mut to_beat = passing.fold(if has_limits { f64::INFINITY } else { 1.0 }, f64::min);
    for (trial, cost) in families.into_iter().filter(|(trial, _)| can_repair(trial)) {
        if cost < to_beat {
            to_beat = repair(trials, tuned, trial.recipe.quantize, cost, to_beat)?.unwrap_or(to_beat);
        }
    }
    Ok(())
}

/// Keeping more nodes cannot help such a file.
fn is_too_large(trial: &Trial) -> bool {
    trial.requirements.iter().any(|check| !check.holds && ["size_max", "budget.size"].contains(&&*check.key))
}

/// Finds the shortest list of the worst nodes that passes, and gives about what it costs. `whole` is the cost with none kept.
fn repair(
    trials: &mut Trials,
    tuned: &mut Tuned,
    quantize: Quantization,
    whole: f64,
    to_beat: f64,
) -> Result<Option<f64>> {
    let (subject, deadline) = (trials.subject, trials.deadline);
    let nodes = Vec::from_iter(subject.nodes.iter().filter(|node| quantize.changes(node)));
    let keeping = |is_kept: &dyn Fn(usize) -> bool| {
        let kept = nodes.iter().enumerate().filter(|(index, _)| is_kept(*index));
        Recipe { quantize, keep: kept.map(|(_, node)| node.name.clone()).collect() }
    };
    let half = deadline.left() / 2;
    let probe = |some: &[usize]| {
        let more = if some.len() > 1 { format!(" and {} more", some.len() - 1) } else { String::new() };
        let what = format!("trying {quantize} on {}{more}", nodes[some[0]].name);
        // Where there is no loss, the recipe takes none of these nodes.
        Ok(trials.probe(&what, keeping(&|index| !some.contains(&index)))?.unwrap_or(0.0).max(0.0))
    };
    let mut groups = ranking::groups(&nodes, probe, || deadline.left() > half)?;

    let mut rows = Vec::from_iter(groups.iter().flat_map(|group| {
        let (loss, size) = (group.loss / group.nodes.len() as f64, group.nodes.len());
        group.nodes.iter().map(move |&index| (index, loss, size))
    }));
    rows.sort_by(|a, b| b.1.total_cmp(&a.1));
    let row = |(index, loss, group): (usize, f64, usize)| Sensitivity {
        node: nodes[index].name.clone(),
        loss,
        group,
        quantize,
    };
    tuned.sensitivity.extend(rows.into_iter().map(row));

    let (model, shares) = (&subject.model, ranking::shares(&nodes));
    let is_by_time = subject.goal() == Goal::Time;
    let bounds_size = model.require.iter().any(|one| one.subject == Subject::Size)
        || model.budget.iter().any(|budget| budget.resource == Resource::Size);
    let weights = if is_by_time { [1.0, if bounds_size { 1.0 } else { SIZE_WEIGHT }] } else { [0.0, 1.0] };
    let share = |nodes: &[usize], part: usize| nodes.iter().map(|&index| shares[index][part]).sum::<f64>();
    let worth = |group: &ranking::Group| {
        group.loss / (weights[0] * share(&group.nodes, 0) + weights[1] * share(&group.nodes, 1))
    };
    groups.sort_by(|a, b| worth(b).total_cmp(&worth(a)));
    let order = Vec::from_iter(groups.iter().flat_map(|group| group.nodes.iter().copied()));

    // Each kept node takes back its share of what the family gains.
    let cost = |kept: usize| whole + share(&order[..kept], usize::from(!is_by_time)) * (1.0 - whole).max(0.0);
    let longest = (1..order.len()).take_while(|&kept| cost(kept) < to_beat).last().unwrap_or(0);
    let (mut failing, mut enough, mut found) = (0, longest + 1, None);
    while failing + 1 < enough {
        // A few nodes cause most of the loss, so short lists are tried first.
        let kept = (failing * 2 + 2).min(failing.midpoint(enough).max(failing + 1));
        let trial = trials.candidate(keeping(&|index| order[..kept].contains(&index)))?;
        if trial.passes_well() || is_too_large(&trial) {
            (enough, found) = (kept, trial.passes_well().then(|| cost(kept)).or(found));
        } else {
            failing = kept;
        }
    }
    Ok(found)
}
