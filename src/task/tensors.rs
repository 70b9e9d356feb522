//! Task `tensors`: any model, with its outputs compared number by number.

use anyhow::{Context, Result, ensure};
use rand::SeedableRng;
use rand_chacha::ChaCha8Rng;

use super::arrays::{self, Set};
use super::dims::{DIMS, Sizes};
use super::feed::{self, Constant, FEED};
use super::image::{self, Fit, IMAGE, Images, Usual};
use super::likeness::{self, Likeness};
use super::random::Recipe;
use super::setup::OUTPUT;
use super::{Kind, Setup, Task, vectors, wiring};
use crate::analysis::require::Subject;
use crate::analysis::{Tally, metric};
use crate::data::fit;
use crate::signature::Port;
use crate::wire::{Tensor, Tensors};

pub(crate) static KIND: Kind = Kind {
    name: "tensors",
    keys: &[&DIMS, &FEED, &OUTPUT, &IMAGE],
    graphs: &[],
    metrics: &[metric::MAX_ABS_DIFF, metric::COSINE_MIN, metric::IDENTICAL, metric::MAX_ABS_DIFF_TRUTH],
    open: |setup| open(setup, &setup.baseline.inputs, &setup.baseline.outputs),
};

static TRUTH: &str = metric::MAX_ABS_DIFF_TRUTH.name;

/// Enough that one lucky input does not pass for agreement.
const RANDOM_INPUTS: usize = 4;

/// Nothing is known of the model, so each of these is noted as a guess.
const USUAL: Usual = Usual { size: 224, fit: Fit::Stretch, imagenet: false };

struct Plain {
    /// The inputs that `feed` does not set.
    open: Vec<Port>,
    constants: Vec<Constant>,
    /// From the plan's `dims`, and from the lists in its `feed`.
    sizes: Sizes,
    origin: Origin,
    /// The only one to score, if the plan names one.
    output: Option<String>,
}

enum Origin {
    Random { recipes: Vec<Recipe>, seed: u64 },
    Files(Vec<Set>),
    Images(Box<Images>),
}

/// The task for anything that has these inputs and outputs, whether or not it is an ONNX graph.
pub(crate) fn open(setup: &mut Setup, inputs: &[Port], outputs: &[Port]) -> Result<Box<dyn Task>> {
    let model = setup.model;
    let constants = feed::constants(setup, inputs)?;
    let fed: Vec<&str> = constants.iter().map(|constant| constant.port.name.as_str()).collect();
    let open: Vec<Port> = inputs.iter().filter(|port| !fed.contains(&port.name.as_str())).cloned().collect();
    open.iter().try_for_each(|port| fit::dtype(port).map(drop))?;

    let only_others = constants.iter().map(|constant| &constant.port).filter(|port| !inputs.contains(port));
    let ports: Vec<Port> = inputs.iter().chain(only_others).cloned().collect();
    let at_dims = |error| model.place.key("dims").blame(error);
    let mut sizes = Sizes::choose(&ports, &model.dims).map_err(at_dims)?;
    for Constant { port, value } in constants.iter().filter(|constant| !constant.is_scalar()) {
        sizes.follow(port, value.shape()).map_err(at_dims)?;
    }

    // A variant that was exported at one size can only be compared at that size.
    for other in &setup.others {
        for (theirs, own) in wiring::counterparts(&other.inputs, inputs) {
            sizes.prefer(own, theirs);
        }
    }
    let origin = if model.keys.has(&IMAGE) {
        let files = image::list(setup)?.into_iter().map(|listed| listed.file).collect();
        let images = Images::open(setup, files, USUAL)?;
        let given = images.input(0).with_context(|| images.name(0))?;
        if let Some(port) = open.iter().find(|port| given.get(&port.name).is_none()) {
            return Err(model
                .place
                .key("image")
                .error(format!("an image does not feed the input `{port}`; set it in `feed`")));
        }
        Origin::Images(Box::new(images))
    } else if model.inputs.is_empty() {
        let recipes = open.iter().map(|port| Recipe::new(port, &sizes)).collect::<Result<Vec<_>>>()?;
        sizes.note_defaults(&[], setup);
        setup.defaults.extend(recipes.iter().map(|recipe| format!("input {} = {}", recipe.name, recipe.describe())));
        Origin::Random { recipes, seed: setup.seed }
    } else {
        let sets = arrays::sets(setup, &open, &fed, outputs);
        let sets = sets.and_then(|sets| check_truth(&sets, &mut setup.warnings).map(|()| sets));
        sizes.note_defaults(&open, setup);
        Origin::Files(sets.map_err(|error| model.place.key("inputs").blame(error))?)
    };
    let output = model.keys.get(&OUTPUT).map(|_| setup.output(&[]).map(|port| port.name.clone())).transpose()?;
    let task = Plain { open, constants, sizes, origin, output };
    if let Some(requirement) =
        model.require.iter().find(|requirement| requirement.subject == Subject::Figure(metric::MAX_ABS_DIFF_TRUTH))
    {
        model.place.key("require").key(&requirement.key).name().ensure(
            task.has_truth(),
            "there is no truth to compare with: `inputs` must name test_data_set_* folders that hold output_N.pb",
        )?;
    }
    let on_accuracy = model.require.iter().find(|requirement| matches!(requirement.subject, Subject::Figure(_)));
    if let Some(requirement) = on_accuracy.filter(|_| task.is_random() && !model.random_will_do) {
        return Err(model.place.key("require").key(&requirement.key).name().error(format!(
            "`{}` would be judged on made-up inputs, which say little of real ones; give the model `inputs`, or add \
             inputs = \"random\" if made-up ones will do",
            requirement.key
        )));
    }
    Ok(Box::new(task))
}

/// Reads the stored outputs once, so that a bad one is named before anything runs.
fn check_truth(sets: &[Set], warnings: &mut Vec<String>) -> Result<()> {
    let mut spoiled = None;
    for set in sets {
        let finite = set.truth()?.0.iter().all(|(_, tensor)| is_finite(tensor));
        spoiled = spoiled.or((!finite).then_some(&set.label));
    }
    warnings.extend(spoiled.map(|label| format!("{label} stores NaN or infinity, so {TRUTH} cannot be computed")));
    let known = sets.iter().filter(|set| set.has_truth()).count();
    if (1..sets.len()).contains(&known) {
        warnings.push(format!("only {known} of {} inputs have stored outputs, and {TRUTH} covers those", sets.len()));
    }
    Ok(())
}

impl Task for Plain {
    fn count(&self) -> usize {
        match &self.origin {
            Origin::Files(sets) => sets.len(),
            Origin::Images(images) => images.count(),
            Origin::Random { .. } if self.is_random() => RANDOM_INPUTS,
            Origin::Random { .. } => 1,
        }
    }

    fn name(&self, index: usize) -> String {
        match &self.origin {
            Origin::Files(sets) => sets[index].label.clone(),
            Origin::Images(images) => images.name(index),
            Origin::Random { .. } if self.is_random() => format!("random input {}", index + 1),
            Origin::Random { .. } => "the constant input".into(),
        }
    }

    fn input(&self, index: usize) -> Result<Tensors> {
        let mut tensors = match &self.origin {
            Origin::Files(sets) => sets[index].inputs(&self.open)?,
            Origin::Images(images) => images.input(index)?,
            Origin::Random { recipes, seed } => {
                let mut rng = ChaCha8Rng::seed_from_u64(*seed);
                // Stream 0 orders the arms.
                rng.set_stream(index as u64 + 1);
                let made = recipes.iter().map(|recipe| Ok((recipe.name.clone(), recipe.make(&mut rng)?)));
                Tensors(made.collect::<Result<_>>()?)
            }
        };
        let mut sizes = self.sizes.clone();
        for (port, tensor) in self.open.iter().filter_map(|port| Some((port, tensors.get(&port.name)?))) {
            sizes.follow(port, tensor.shape())?;
        }
        for constant in &self.constants {
            tensors.0.push((constant.port.name.clone(), constant.tensor(|port| sizes.shape(port))?));
        }
        Ok(tensors)
    }

    fn outputs(&self) -> Option<Vec<String>> {
        self.output.clone().map(|output| vec![output])
    }

    fn score(&self, index: usize, baseline: &Tensors, arm: &Tensors, tally: &mut Tally) -> Result<()> {
        compare(baseline, arm, tally)?;
        let Origin::Files(sets) = &self.origin else { return Ok(()) };
        let truth = sets[index].truth()?;
        for (name, _) in truth.0.iter().filter(|(name, _)| baseline.get(name).is_some()) {
            let (stored, own) =
                vectors::pair(name, &truth, arm).with_context(|| "they differ from those stored with the input")?;
            tally.add(
                metric::MAX_ABS_DIFF_TRUTH,
                if is_finite(stored) { vectors::max_abs_diff(stored, own) } else { Some(f64::NAN) },
            );
        }
        Ok(())
    }

    fn is_random(&self) -> bool {
        matches!(&self.origin, Origin::Random { recipes, .. } if !recipes.is_empty())
    }

    fn has_truth(&self) -> bool {
        matches!(&self.origin, Origin::Files(sets) if sets.iter().any(Set::has_truth))
    }
}

fn compare(baseline: &Tensors, arm: &Tensors, tally: &mut Tally) -> Result<()> {
    ensure!(!baseline.0.is_empty(), "the model has no numeric output to compare");
    let (mut has_values, mut identical) = (false, true);
    for (name, _) in &baseline.0 {
        let (baseline, arm) = vectors::pair(name, baseline, arm)?;
        let (likeness, largest) = (likeness::of(baseline, arm), vectors::max_abs_diff(baseline, arm));
        tally.add(metric::MAX_ABS_DIFF, largest);
        match likeness {
            Likeness::Cosine(cosine) => tally.add(metric::COSINE_MIN, cosine),
            // A NaN makes the figure unknown: the other outputs' cosine would hide this difference.
            Likeness::Lone { agrees: false } | Likeness::Rescaled => tally.add(metric::COSINE_MIN, f64::NAN),
            Likeness::Lone { agrees: true } | Likeness::Blank => tally.add(metric::COSINE_MIN, None),
        }
        has_values |= likeness != Likeness::Blank;
        identical &= largest.is_none_or(|largest| largest == 0.0);
    }
    let empty = baseline.byte_len() == 0 && identical;
    tally.add(metric::IDENTICAL, (!empty).then_some(f64::from(u8::from(identical))));
    if !has_values {
        tally.note_blank("only zeros or empty outputs");
    }
    Ok(())
}

fn is_finite(tensor: &Tensor) -> bool {
    tensor.values().all(f64::is_finite)
}
