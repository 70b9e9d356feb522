//! What a plan may not ask of Sentis's backends. It is refused here, long before a player is built.

use anyhow::Result;

use super::Model;
use crate::document::Place;
use crate::wire::{Backend, Optimization};

/// A pass of these is one run of one graph, which is all that the probe does.
const TASKS: &[&str] = &["tensors", "embedding", "classification", "detection", "segmentation"];

pub(crate) fn check(backends: &[&Backend], models: &[Model], top: &Place) -> Result<()> {
    let Some(sentis) = backends.iter().find(|backend| backend.is_in_player()) else { return Ok(()) };
    if let Some(at) = backends.iter().position(|backend| !backend.is_in_player()) {
        let message = format!(
            "`{}` and `{sentis}` run in different programs, so they cannot take turns; make two plans",
            backends[at]
        );
        return Err(top.key("backends").item(at).error(message));
    }
    for model in models {
        model.place.key("task").ensure(
            TASKS.contains(&model.task.name),
            format!("the Unity probe cannot run the task `{}`; it runs {}", model.task.name, TASKS.join(", ")),
        )?;
        for arm in &model.arms {
            model.place.key("variants").key(&arm.variant).ensure(
arm.quantize.is_none_or(|to| to.is_weights_only()) && arm.keep.is_empty(),
"Sentis imports no quantized operator, and quantizes all weights alike; use `weights-f16` or `weights-u8`, with no `keep`",
)?;
            arm.file.place.ensure(arm.backend.is_in_player(), "Sentis reads only ONNX files")?;
            let options = &arm.options;
            model.place.key("variants").key(&arm.variant).ensure(
                options.threads == 1 && options.optimization == Optimization::default() && options.config.is_empty(),
                "`threads`, `optimization`, `flush_denormals` and `config` are ONNX Runtime's, and Sentis would ignore them",
            )?;
        }
    }
    Ok(())
}
