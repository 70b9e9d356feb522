//! The models that are built into a Unity player, which must be those that the plan names.

use anyhow::{Context, Result, ensure};

use super::comparison::{Comparison, PreparedArm};
use crate::plan::{Arm, Model};
use crate::wire::{BuiltIn, Hello};

const CURE: &str = "run `benchctl stage` on the plan, and build the player again";

pub(crate) fn name(model: &Model, arm: &Arm) -> String {
    format!("{}/{}", model.name, arm.variant)
}

fn name_in(prepared: &PreparedArm) -> Option<&String> {
    prepared.graphs.first()?.built_in.as_ref()
}

/// What the player says of an arm's model.
pub(super) fn of<'a>(prepared: &PreparedArm, hello: &'a Hello) -> Option<&'a BuiltIn> {
    hello.probe.as_ref()?.models.get(name_in(prepared)?)
}

/// A player with another model would put its figures under this one's hash.
pub(super) fn check(comparison: &Comparison, hello: &Hello) -> Result<()> {
    for prepared in comparison.arms.iter().filter(|_| hello.probe.is_some()) {
        let (Some(name), Some(source)) = (name_in(prepared), prepared.original_hash()) else { continue };
        let arm = &prepared.planned;
        let built =
            of(prepared, hello).with_context(|| format!("the player does not hold the model {name}; {CURE}"))?;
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
