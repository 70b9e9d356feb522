//! The models that are built into a Unity player, which must be those that the plan names.

use anyhow::{Context, Result, ensure};

use super::{Comparison, PreparedArm};
use crate::plan::{Arm, Model};
use crate::wire::{BuiltIn, Hello, Program, SENTIS_PIXEL};

const CURE: &str = "run `benchctl stage` on the plan, and build the player again";

pub fn name(model: &Model, arm: &Arm) -> String {
    format!("{}/{}", model.name, arm.variant)
}

/// Why Sentis cannot run an arm, if it is one of its own.
pub(super) fn refusal(arm: &Arm, program: &Program) -> Option<String> {
    if arm.backend == SENTIS_PIXEL && arm.quantize.is_some() {
        return Some("GPUPixel does not run quantized models".into());
    }
    (arm.is_sentis() && *program != Program::Single)
        .then(|| "the Unity probe cannot run a decode loop or a stream".into())
}

fn name_in(entrant: &PreparedArm) -> Option<&String> {
    entrant.graphs.first()?.built_in.as_ref()
}

/// What the player says of an arm's model.
pub(super) fn of<'a>(entrant: &PreparedArm, hello: &'a Hello) -> Option<&'a BuiltIn> {
    hello.probe.as_ref()?.models.get(name_in(entrant)?)
}

/// A player with another model would put its figures under this one's hash.
pub(super) fn check(comparison: &Comparison, hello: &Hello) -> Result<()> {
    for (arm, entrant) in comparison.model.arms.iter().zip(&comparison.entrants).filter(|_| hello.probe.is_some()) {
        let (Some(name), Some(source)) = (name_in(entrant), entrant.source_hash.as_ref().or(entrant.hash.as_ref()))
        else {
            continue;
        };
        let built = of(entrant, hello).with_context(|| format!("the player does not hold the model {name}; {CURE}"))?;
        ensure!(
            built.source == *source,
            "the player's {name} was built from a file with the hash {}, but {} has {}; {CURE}",
            built.source.short(),
            arm.file.written,
            source.short()
        );
        ensure!(
            built.quantize == arm.quantize.map(|to| to.to_string()),
            "the player's {name} is not quantized as the plan says; {CURE}"
        );
    }
    Ok(())
}
