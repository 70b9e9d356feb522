//! Task `classification`: each image or text gets a score for every class, and arms are compared by the best ones.

use anyhow::{Result, bail, ensure};

use super::items::Items;
use super::{Kind, Setup, Task, labels, vectors};
use crate::analysis::{Fold, Tally};
use crate::onnx::{Dim, Graph, Port};
use crate::plan::Subject;
use crate::wire::{Tensor, Tensors};

pub static KIND: Kind = Kind {
    name: "classification",
    keys: &["image", "tokenizer", "output", "column", "label_column", "label_offset", "threshold"],
    graphs: &[],
    figures: &["top1_agreement", "top5_agreement", "top1_truth"],
    open,
};

/// The five of `top5_agreement`.
const TOP: usize = 5;

/// Operators that pass a probability on as it is.
const KEEP_VALUES: &[&str] =
    &["Identity", "Cast", "Reshape", "Squeeze", "Unsqueeze", "Flatten", "QuantizeLinear", "DequantizeLinear"];

struct Classification {
    items: Items,
    /// Each input's class, where it has a label.
    truth: Vec<Option<usize>>,
    output: String,
    /// A model with one score says yes above this.
    threshold: f64,
    requires_top5: bool,
}

fn open(setup: &mut Setup) -> Result<Box<dyn Task>> {
    let model = setup.model;
    let (items, written) = Items::open(setup)?;
    let output = setup.output(&["logits", "probabilities", "probs", "scores"])?;
    let scores = stated_scores(output);
    let truth = labels::resolve(setup, &written, scores)?;

    let required = |figure| model.require.iter().find(|requirement| requirement.subject == Subject::Figure(figure));
    let refuse = |key: &str, why: String| Err(model.place.key("require").key(key).name().error(why));
    if let Some((requirement, scores)) = required("top5_agreement").zip(scores.filter(|&scores| scores <= TOP)) {
        return refuse(&requirement.key, too_few(scores.max(2)));
    }
    if let Some(requirement) = required("top1_truth").filter(|_| truth.iter().all(Option::is_none)) {
        let how = "give a CSV file with a `label` column, or put images in folders named after their classes";
        return refuse(&requirement.key, format!("top1_truth needs labels, and no input has one; {how}"));
    }

    let has_several = scores.is_some_and(|scores| scores > 1);
    let written = model.keys.threshold;
    let unused = "`threshold` is for a model with one score, and this one has a score for each class";
    model.place.key("threshold").ensure(written.is_none() || !has_several, unused)?;
    let threshold = match written {
        Some(threshold) => threshold,
        None if has_several => 0.0,
        None => {
            let (threshold, what) = if is_probability(setup, output)? { (0.5, "probability") } else { (0.0, "logit") };
            setup.defaults.push(format!("threshold = {threshold} (for an output of one score, taken to be a {what})"));
            threshold
        }
    };
    let requires_top5 = required("top5_agreement").is_some();
    Ok(Box::new(Classification { items, truth, output: output.name.clone(), threshold, requires_top5 }))
}

fn too_few(classes: usize) -> String {
    format!(
        "with {classes} classes, every class is in the top five, so top5_agreement cannot fail; require top1_agreement"
    )
}

/// How many scores an input gets, where the model says.
fn stated_scores(output: &Port) -> Option<usize> {
    let row = match output.shape.as_deref()? {
        [Dim::Named(name)] if name.to_lowercase().contains("batch") => &[],
        [_, row @ ..] if !row.is_empty() => row,
        row => row,
    };
    row.iter().try_fold(1, |count: usize, dim| match dim {
        Dim::Fixed(size) if *size > 0 => count.checked_mul(*size),
        _ => None,
    })
}

/// Whether a sigmoid makes this output. A probability is always above 0, so as a logit it would always say yes.
fn is_probability(setup: &Setup, output: &Port) -> Result<bool> {
    let mut value = output.name.clone();
    let Some(baseline) = setup.model.arms.first() else { return Ok(false) };
    let graph = Graph::read(&setup.store.fetch(&baseline.file.source)?)?.model.graph.unwrap_or_default();
    // Nodes are stored in the order in which they run.
    for node in graph.node.iter().rev() {
        match (node.output.contains(&value), node.input.first()) {
            (true, Some(input)) if KEEP_VALUES.contains(&node.op_type()) => value.clone_from(input),
            (true, _) if node.op_type().ends_with("Sigmoid") => return Ok(true),
            (true, _) => break,
            (false, _) => {}
        }
    }
    Ok(output.name.to_lowercase().contains("prob"))
}

/// How many classes come before this one. Of equal scores, the lower class is first.
fn rank(scores: &[f64], class: usize) -> usize {
    let own = scores[class];
    scores.iter().enumerate().filter(|&(other, &score)| score > own || (score == own && other < class)).count()
}

/// `None` where all scores are equal, which chooses no class.
fn best(scores: &[f64]) -> Option<usize> {
    let highest = scores.iter().copied().reduce(f64::max)?;
    scores.iter().position(|&score| score == highest).filter(|_| scores.iter().any(|&score| score < highest))
}

impl Classification {
    /// A score for each class, from the batch's first row. One score becomes those of no and yes.
    fn scores(&self, output: &Tensor) -> Result<Vec<f64>> {
        let (name, shape) = (&self.output, output.shape());
        let row = if shape.len() > 1 { &shape[1..] } else { shape };
        ensure!(
            !output.bytes().is_empty() && row.iter().filter(|&&size| size > 1).count() <= 1,
            "`{name}` is {shape:?}, not one score for each class; set `output`, or choose another task"
        );
        let scores: Vec<f64> = output.values().take(row.iter().product()).collect();
        match scores[..] {
            [_] if !output.dtype().is_float() => bail!("`{name}` is a whole number, not scores; set `output` to those"),
            [score] => Ok(vec![self.threshold, score]),
            _ => Ok(scores),
        }
    }
}

impl Task for Classification {
    fn count(&self) -> usize {
        self.items.count()
    }

    fn name(&self, index: usize) -> String {
        self.items.name(index)
    }

    fn input(&self, index: usize) -> Result<Tensors> {
        self.items.input(index)
    }

    fn outputs(&self) -> Option<Vec<String>> {
        Some(vec![self.output.clone()])
    }

    fn score(&self, index: usize, baseline: &Tensors, arm: &Tensors, tally: &mut Tally) -> Result<()> {
        let (baseline, arm) = vectors::pair(&self.output, baseline, arm)?;
        let (baseline, arm) = (self.scores(baseline)?, self.scores(arm)?);
        let (expected, chosen, classes) = (best(&baseline), best(&arm), baseline.len());
        let among = |top: usize| match (expected, chosen) {
            (None, None) => None,
            (Some(expected), Some(_)) => Some(f64::from(u8::from(rank(&arm, expected) < top))),
            _ => Some(0.0),
        };
        tally.add("top1_agreement", Fold::Mean, among(1));
        if classes > TOP {
            tally.add("top5_agreement", Fold::Mean, among(TOP));
        } else {
            ensure!(!self.requires_top5, too_few(classes));
        }
        if expected.is_none() {
            tally.note_blank("the same score for every class");
        }
        if let Some(truth) = self.truth[index] {
            let (name, last) = (self.name(index), classes - 1);
            ensure!(truth <= last, "{name} has the label {truth}, but the classes are numbered from 0 to {last}");
            tally.add("top1_truth", Fold::Mean, f64::from(u8::from(chosen == Some(truth))));
        }
        Ok(())
    }
}
