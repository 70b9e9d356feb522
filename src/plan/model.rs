//! Checks one model of a plan: its task, its files, its arms and its baseline.

use anyhow::Result;

use super::defaults::Defaults;
use super::shared::{Shared, check_name};
use super::{Arm, Model, Point, budget, recipe, require, scorer, sweep, variants, written};
use crate::analysis::choice::Goal;
use crate::analysis::require::Subject;
use crate::document::Place;
use crate::task::dims::DIMS;
use crate::task::{KINDS, Keys, Kind, kernel};
use crate::text::{listed, unknown};
use crate::wire::Backend;
use crate::wire::backend::RuntimeId;

/// One comparison for each point of its sweep, or else just one.
pub(crate) fn resolve(
    name: &str,
    mut written: written::Model,
    place: Place,
    shared: &Shared,
    defaults: &mut Defaults,
) -> Result<Vec<Model>> {
    check_name("model", name, &place)?;
    let task = task(written.task, &place, defaults)?;
    check_backends(task, &shared.backends, &place)?;
    let mut arms =
        variants::arms(written.variants.unwrap_or_default(), task, &place.key("variants"), shared, defaults)?;
    let baseline = baseline(written.baseline, &arms, &place, defaults)?;
    arms[..=baseline].rotate_right(1);

    let has_rival = arms.len() > 1 || shared.is_for_tuning;
    let confidence = require::take_confidence(&mut written.require, &place.key("require"))?;
    let scorer =
        written.score.map(|keys| scorer::resolve(keys.0, task, &place.key("score"), shared.base)).transpose()?;
    let own = scorer.as_ref().map_or(&[][..], |scorer| &scorer.figures);
    let mut require = require::resolve(&written.require, task, own, &place.key("require"))?;
    require::add_implied(&mut require, &place.key("require"), defaults);
    if let Some(requirement) = require.iter().find(|requirement| requirement.subject == Subject::FrameWorst) {
        let message = "`frame_worst_max` needs [frames]; add that table to the plan";
        place.key("require").key(&requirement.key).name().ensure(shared.has_frames, message)?;
    }
    place.key("require").ensure(
        require.iter().all(|requirement| requirement.subject == Subject::FrameWorst) || has_rival,
        "`require` would check nothing: it binds every arm but the baseline, and this model has no other; \
         add a variant, or let `benchctl tune` make one",
    )?;
    let keys = Keys::read(task.keys, shared.values, &place, shared.base)?;
    let dims = keys.get(&DIMS).map_or(&[][..], Vec::as_slice);
    let says_random = recipe::says_random(&written.inputs, shared.base);
    let inputs = recipe::files(written.inputs.filter(|_| !says_random), "inputs", place.key("inputs"), shared.base)?;
    let random_will_do = says_random || task.is_kernel();
    let budget = budget::resolve(written.budget.unwrap_or_default().0, task, &place.key("budget"))?;
    place.key("choose").ensure(
        written.choose.is_none() || has_rival,
        "`choose` needs two arms or more, and this model has one; add a variant or a backend",
    )?;
    place.key("choose").ensure(
        written.choose != Some(Goal::Accuracy) || random_will_do || !inputs.is_empty() || !task.makes_up_inputs(),
        "a choice by accuracy needs `inputs`; give real ones, or add inputs = \"random\" if made-up ones will do",
    )?;
    let choose = written.choose.or((!budget.is_empty()).then_some(Goal::Time));
    let model = Model {
        name: name.to_owned(),
        point: Point::default(),
        task,
        arms,
        inputs,
        only_inputs: None,
        random_will_do,
        dims: dims.iter().map(|(name, sizes)| (name.clone(), sizes.first())).collect(),
        dispatch: kernel::dispatch(&keys, &place)?,
        keys: keys.clone(),
        require,
        scorer,
        confidence,
        choose,
        budget,
        place,
    };
    sweep::expand(model, dims, &shared.threads)
}

/// The model's task, which must take every key that the model has.
fn task(written: Option<String>, model: &Place, defaults: &mut Defaults) -> Result<&'static Kind> {
    let names: Vec<_> = KINDS.iter().map(|kind| kind.name).collect();
    let name = defaults.fill(written, &model.key("task"), names[0].to_owned());
    let task = KINDS.iter().find(|kind| kind.name == name);
    let task = task.ok_or_else(|| model.key("task").error(unknown("task", &name, &names)))?;
    if let Some(key) = model.keys().find(|key| !written::COMMON_KEYS.contains(key) && !task.takes(key)) {
        let takers: Vec<_> = KINDS.iter().filter(|kind| kind.takes(key)).map(|kind| kind.name).collect();
        let message = format!("the task `{name}` does not take `{key}`; it is for the task {}", listed(&takers));
        return Err(model.key(key).name().error(message));
    }
    Ok(task)
}

/// Kernels run on wgpu alone, and nothing else runs on it.
fn check_backends(task: &Kind, backends: &[&Backend], model: &Place) -> Result<()> {
    let Some(backend) = backends.iter().find(|backend| (backend.runtime == RuntimeId::Wgsl) != task.is_kernel()) else {
        return Ok(());
    };
    Err(model.key("task").error(match task.is_kernel() {
        true => format!("the task `kernel` runs on `wgpu` alone, not on `{backend}`; leave `backends` out"),
        false => format!(
            "the backend `wgpu` takes only the task `kernel`, not `{}`; ONNX models reach a GPU through `webgpu`, \
             in a plan without kernels",
            task.name
        ),
    }))
}

/// The position of the baseline among `arms`.
fn baseline(written: Option<String>, arms: &[Arm], model: &Place, defaults: &mut Defaults) -> Result<usize> {
    let mut variants: Vec<_> = arms.iter().map(|arm| arm.variant.clone()).collect();
    variants.dedup();
    let place = model.key("baseline");
    // A key that is added at the end of a file lands in the table of variants.
    if let Some(stray) = arms.iter().find(|arm| arm.variant == "baseline" && variants.contains(&arm.file.written)) {
        let message = format!("`baseline` is among the variants here; move it up, under [{}]", model.dotted());
        return Err(stray.file.place.name().error(message));
    }
    place.ensure(
        written.is_some() || variants.len() == 1,
        format!(
            "with more than one variant, a model needs `baseline`: the one of {} to compare with",
            listed(&variants)
        ),
    )?;
    let name = defaults.fill(written, &place, variants[0].clone());
    arms.iter().position(|arm| arm.variant == name || arm.name() == name).ok_or_else(|| {
        let known = if name.contains('@') { arms.iter().map(Arm::name).collect() } else { variants };
        place.error(unknown("baseline", &name, &known))
    })
}
