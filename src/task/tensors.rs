//! Task `tensors`: any model, with its outputs compared number by number.

use anyhow::{Result, anyhow, ensure};
use rand::SeedableRng;
use rand_chacha::ChaCha8Rng;

use super::dims::Sizes;
use super::random::Recipe;
use super::{Kind, Setup, Task, vectors};
use crate::analysis::{Fold, Tally};
use crate::wire::{Tensor, Tensors};

pub static KIND: Kind =
    Kind { name: "tensors", keys: &["dims"], graphs: &[], figures: &["max_abs_diff", "cosine_min", "identical"], open };

/// Enough that one lucky input does not pass for agreement.
const RANDOM_INPUTS: usize = 4;

struct Random {
    recipes: Vec<Recipe>,
    seed: u64,
}

fn open(setup: &mut Setup) -> Result<Box<dyn Task>> {
    let (model, ports) = (setup.model, &setup.baseline.inputs);
    if let Some(input) = model.inputs.first() {
        return Err(input
            .place
            .blame(anyhow!("task `tensors` makes up its inputs; for text, set task = \"embedding\"")));
    }
    let sizes = Sizes::choose(ports, &model.keys.dims).map_err(|error| model.place.key("dims").blame(error))?;
    let recipes = ports.iter().map(|port| Recipe::new(port, &sizes)).collect::<Result<Vec<_>>>()?;
    setup.defaults.extend(sizes.defaults);
    setup.defaults.extend(recipes.iter().map(|recipe| format!("input {} = {}", recipe.name, recipe.describe())));
    Ok(Box::new(Random { recipes, seed: setup.seed }))
}

impl Task for Random {
    fn count(&self) -> usize {
        RANDOM_INPUTS
    }

    fn name(&self, index: usize) -> String {
        format!("random input {}", index + 1)
    }

    fn input(&self, index: usize) -> Result<Tensors> {
        let mut rng = ChaCha8Rng::seed_from_u64(self.seed);
        // Stream 0 orders the arms.
        rng.set_stream(index as u64 + 1);
        let made = self.recipes.iter().map(|recipe| Ok((recipe.name.clone(), recipe.make(&mut rng)?)));
        made.collect::<Result<_>>().map(Tensors)
    }

    fn score(&self, _index: usize, baseline: &Tensors, arm: &Tensors, tally: &mut Tally) -> Result<()> {
        ensure!(!baseline.0.is_empty(), "the model has no numeric output to compare");
        let (mut directed, mut identical) = (false, true);
        for (name, _) in &baseline.0 {
            let (baseline, arm) = vectors::pair(name, baseline, arm)?;
            let cosine = vectors::cosine(baseline.values(), arm.values());
            tally.add("max_abs_diff", Fold::Max, vectors::max_abs_diff(baseline, arm));
            tally.add("cosine_min", Fold::Min, cosine);
            directed |= cosine.is_some();
            identical &= same(baseline, arm);
        }
        let empty = baseline.byte_len() == 0 && identical;
        tally.add("identical", Fold::All, (!empty).then_some(f64::from(u8::from(identical))));
        if !directed {
            tally.note_blank("only zeros or empty outputs");
        }
        Ok(())
    }

    fn is_random(&self) -> bool {
        true
    }
}

fn same(a: &Tensor, b: &Tensor) -> bool {
    if a.dtype() == b.dtype() && !a.dtype().is_float() { a.bytes() == b.bytes() } else { a.values().eq(b.values()) }
}
