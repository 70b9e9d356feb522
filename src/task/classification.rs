//! Task `classification`: each image or text gets a score for every class, and arms are compared by the best ones.

use crate::analysis::{Cell, Listing};
use anyhow::{Result, ensure};
use serde_json::Value;

use super::columns::{COLUMN, LABEL_COLUMN};
use super::image::IMAGE;
use super::items::Items;
use super::labels::LABEL_OFFSET;
use super::setup::{OUTPUT, THRESHOLD};
use super::text::TOKENIZER;
use super::{Kind, Setup, Task, labels, vectors};
use crate::analysis::require::Subject;
use crate::analysis::{Tally, metric};
use crate::signature::{Dim, Port};
use crate::wire::{DType, Tensor, Tensors};

pub(crate) static KIND: Kind = Kind {
    name: "classification",
    keys: &[&IMAGE, &TOKENIZER, &OUTPUT, &COLUMN, &LABEL_COLUMN, &LABEL_OFFSET, &THRESHOLD],
    graphs: &[],
    metrics: &[metric::TOP1_AGREEMENT, metric::TOP5_AGREEMENT, metric::TOP1_TRUTH, metric::TOP1_DROP],
    open,
};

static CLASSES: Listing = Listing { file: "classes.csv", columns: &["class"] };

/// The five of `top5_agreement`.
const TOP: usize = 5;

const ONE_SIDED: &str =
    "a score on the same side of the threshold as every other (set `threshold` to where yes begins)";

/// How scores become an answer.
#[derive(Clone, Copy)]
enum Rule {
    /// One score says yes above `threshold`. Unless that `is_sure` to suit the model, the scores must show that it does.
    Threshold { threshold: f64, is_sure: bool },
    /// One score is a probability if the baseline's all lie from 0 to 1, and else a logit.
    ByValues { is_named_logit: bool },
    /// Each class is a label of its own, which an input has if its score is above this.
    Labels(f64),
}

struct Classification {
    items: Items,
    /// Each input's class, where it has a label.
    truth: Vec<Option<usize>>,
    output: String,
    batch: usize,
    /// Of several scores the best is the answer, under any rule.
    rule: Rule,
    requires_top5: bool,
    /// Whether the inputs may not be what the model was trained on.
    is_guessed: bool,
}

fn open(setup: &mut Setup) -> Result<Box<dyn Task>> {
    let model = setup.model;
    let (items, written) = Items::open(setup)?;
    let output = setup.output(&["logits", "probabilities", "probs", "scores"])?;
    let scores = stated_scores(output);
    let truth = labels::resolve(setup, &written, scores)?;

    let required = |figure| model.require.iter().find(|requirement| requirement.subject == Subject::Figure(figure));
    let refuse = |key: &str, why: String| Err(model.place.key("require").key(key).name().error(why));
    if let Some((requirement, scores)) = required(metric::TOP5_AGREEMENT).zip(scores.filter(|&scores| scores <= TOP)) {
        return refuse(&requirement.key, too_few(scores.max(2)));
    }
    if let Some(requirement) =
        required(metric::TOP1_TRUTH).or(required(metric::TOP1_DROP)).filter(|_| truth.iter().all(Option::is_none))
    {
        let how = "give a CSV file with a `label` column, or put images in folders named after their classes";
        return refuse(&requirement.key, format!("top1_truth needs labels, and no input has one; {how}"));
    }

    let rule = rule(setup, output, scores)?;
    let is_guessed = matches!(&items, Items::Images(images) if images.is_guessed());
    if is_guessed && truth.iter().any(Option::is_some) {
        setup.warnings.push("top1_truth is not given, since the images' normalisation is a guess".to_owned());
    }
    let requires_top5 = required(metric::TOP5_AGREEMENT).is_some();
    let (output, batch) = (output.name.clone(), setup.batch());
    Ok(Box::new(Classification { items, truth, output, batch, rule, requires_top5, is_guessed }))
}

fn rule(setup: &mut Setup, output: &Port, scores: Option<usize>) -> Result<Rule> {
    let (written, place) = (setup.model.keys.cloned(&THRESHOLD), setup.model.place.key("threshold"));
    let by_sigmoid = setup.baseline.probabilities.contains(&output.name);
    let has_several = scores.is_some_and(|scores| scores > 1);
    let problem = problem_type(setup)?;
    setup.model.place.key("task").ensure(
        problem != "regression" || written.is_some(),
        "the model's config.json says `regression`, so its output is a quantity and not a class; set `threshold` if \
         your app makes a yes or no of it",
    )?;
    if by_sigmoid || (scores != Some(1) && problem == "multi_label_classification") {
        setup.model.place.key("task").ensure(
            output.dtype.is_none_or(|dtype| !is_quantized(dtype)),
            format!(
                "`{}` holds quantized scores, which cannot be held against a threshold without their scale; export the \
                 model with a float output",
                output.name
            ),
        )?;
        let threshold = setup.fill_fraction("threshold", written, 0.5)?;
        if has_several {
            setup.defaults.push("agreement = the same best class, and the same classes over `threshold`".to_owned());
        }
        return Ok(Rule::Labels(if by_sigmoid { threshold } else { (threshold / (1.0 - threshold)).ln() }));
    }
    let unused = "`threshold` is for a model with one score or with several labels, and this one chooses one class";
    place.ensure(written.is_none() || !has_several, unused)?;
    if let Some(threshold) = written {
        return Ok(Rule::Threshold { threshold, is_sure: threshold > 0.0 && threshold < 1.0 });
    }
    if scores == Some(1) {
        setup.guess("threshold = 0.5 if the baseline's scores all lie from 0 to 1, else 0".to_owned());
    }
    Ok(Rule::ByValues { is_named_logit: output.name.to_lowercase().contains("logit") })
}

/// What the model's config says that it was trained for, or null.
fn problem_type(setup: &Setup) -> Result<Value> {
    let Some(source) = setup.find_beside_baseline("config.json")? else { return Ok(Value::Null) };
    Ok(setup.read_json(&source)?.unwrap_or_default()["problem_type"].clone())
}

/// A quantized output holds scores as bytes; wider integers are the numbers of classes.
fn is_quantized(dtype: DType) -> bool {
    !dtype.is_float() && dtype.size() <= 2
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
    /// A score for each class, from the batch's first row.
    fn scores(&self, output: &Tensor) -> Result<Vec<f64>> {
        let (name, shape) = (&self.output, output.shape());
        let row = if shape.len() > 1 { &shape[1..] } else { shape };
        ensure!(
            !output.bytes().is_empty() && row.iter().filter(|&&size| size > 1).count() <= 1,
            "`{name}` is {shape:?}, not one score for each class; set `output`, or choose another task"
        );
        vectors::ensure_batch_first(name, output, self.batch)?;
        let scores: Vec<f64> = output.values().take(row.iter().product()).collect();
        let holds_scores = output.dtype().is_float() || (scores.len() > 1 && is_quantized(output.dtype()));
        ensure!(holds_scores, "`{name}` holds whole numbers, not scores; set `output` to those");
        Ok(scores)
    }

    /// One score becomes those of no and yes.
    fn add_yes_or_no(&self, index: usize, [baseline, arm]: [f64; 2], tally: &mut Tally) -> Result<()> {
        let add = |threshold: f64, arm: f64, is_sure: bool, tally: &mut Tally| {
            let sides = [baseline.min(arm) <= threshold, baseline.max(arm) > threshold];
            tally.note_sides(sides.map(|seen| seen || is_sure), ONE_SIDED);
            self.add(index, [&[threshold, baseline], &[threshold, arm]], true, tally)
        };
        let fits = vectors::is_probability;
        match self.rule {
            Rule::Labels(threshold) => add(threshold, arm, true, tally),
            Rule::Threshold { threshold, is_sure } => {
                add(threshold, arm, is_sure || (threshold == 0.0 && !fits(baseline)), tally)
            }
            Rule::ByValues { is_named_logit } => tally.either(fits(baseline), |is_probability, tally| {
                match is_probability {
                    // What is no probability is no answer.
                    true => add(0.5, if fits(arm) { arm } else { 0.5 }, true, tally),
                    false => add(0.0, arm, is_named_logit, tally),
                }
            }),
        }
    }

    fn add(&self, index: usize, [baseline, arm]: [&[f64]; 2], same_labels: bool, tally: &mut Tally) -> Result<()> {
        let (expected, chosen, classes) = (best(baseline), best(arm), baseline.len());
        let among = |top: usize| match (expected, chosen) {
            (None, None) => None,
            (Some(expected), Some(_)) => Some(f64::from(u8::from(rank(arm, expected) < top))),
            _ => Some(0.0),
        };
        tally.add(metric::TOP1_AGREEMENT, among(1).map(|agrees| if same_labels { agrees } else { 0.0 }));
        tally.list(&CLASSES, vec![chosen.map_or(Cell::Empty, |class| Cell::Text(class.to_string()))]);
        if classes > TOP {
            tally.add(metric::TOP5_AGREEMENT, among(TOP));
        } else {
            ensure!(!self.requires_top5, too_few(classes));
        }
        if expected.is_none() {
            tally.note_blank("the same score for every class");
        }
        if let Some(truth) = self.truth[index] {
            let (name, last) = (self.name(index), classes - 1);
            ensure!(truth <= last, "{name} has the label {truth}, but the classes are numbered from 0 to {last}");
            tally.add(metric::TOP1_TRUTH, f64::from(u8::from(chosen == Some(truth))));
        }
        Ok(())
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
        if let (&[baseline], &[arm]) = (&baseline[..], &arm[..]) {
            return self.add_yes_or_no(index, [baseline, arm], tally);
        }
        let same_labels = match self.rule {
            Rule::Labels(least) => baseline.iter().zip(&arm).all(|(ours, theirs)| (*ours > least) == (*theirs > least)),
            _ => true,
        };
        self.add(index, [&baseline, &arm], same_labels, tally)
    }

    fn has_truth(&self) -> bool {
        !self.is_guessed && self.truth.iter().any(Option::is_some)
    }
}
