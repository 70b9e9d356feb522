//! Checks one model of a plan: its task, its files, its arms and its baseline.

use anyhow::Result;

use super::defaults::Defaults;
use super::shared::{Purpose, Shared, check_name};
use super::{Arm, Model, Point, budget, recipe, require, scorer, sweep, variants, written};
use crate::analysis::choice::Goal;
use crate::analysis::require::Subject;
use crate::document::{Mistakes, Place};
use crate::task::dims::DIMS;
use crate::task::{KINDS, Keys, Kind, kernel};
use crate::text::{listed, unknown};
use crate::wire::backend::RuntimeId;

/// One comparison for each point of its sweep, or else just one.
pub(crate) fn resolve(
    name: &str,
    written: &written::Model,
    place: &Place,
    shared: &Shared,
    defaults: &mut Defaults,
) -> Result<Vec<Model>> {
    place.ensure_read(&["log"])?;
    let mut mistakes = Mistakes::default();
    mistakes.note(check_name("model", name, place));
    let task = mistakes.note(task(written.task.clone(), place, defaults));
    let mut under = |task| under(task, name, written, place, shared, defaults);
    let models = match task {
        Some(task) => under(task),
        // Whatever task was meant, these are mistakes.
        None => Err(Mistakes::in_common(KINDS.iter().map(|task| under(task).err()))),
    };
    let models = mistakes.note(models);
    mistakes.finish(models)
}

fn under(
    task: &'static Kind,
    name: &str,
    written: &written::Model,
    place: &Place,
    shared: &Shared,
    defaults: &mut Defaults,
) -> Result<Vec<Model>> {
    let mut mistakes = Mistakes::default();
    mistakes.note(check_keys(task, place));
    mistakes.note(check_backends(task, shared, place));
    let arms = mistakes.note(variants::arms(written.variants.as_ref(), task, &place.key("variants"), shared, defaults));
    let baseline = mistakes.note(baseline(written.baseline.clone(), arms.as_deref(), place, defaults));
    let has_rival = arms.as_ref().is_none_or(|arms| arms.len() > 1) || shared.purpose == Purpose::Tuning;

    let mut bounds = written.require.clone();
    let confidence = mistakes.note(require::take_confidence(&mut bounds, &place.key("require"))).flatten();
    let scorer = written.score.as_ref().map(|keys| scorer::resolve(&keys.0, task, &place.key("score"), shared.base));
    let scorer = mistakes.note(place.ensure_read(&["score"]).and(scorer.transpose()));
    let own = scorer.iter().flatten().next().map_or(&[][..], |scorer| &scorer.figures);
    if scorer.is_none() {
        // The others may bound its figures.
        let known = require::keys(task, own);
        bounds.retain(|key, _| known.iter().any(|(name, ..)| name == key));
    }
    let mut require = mistakes.note(require::resolve(&bounds, task, own, &place.key("require"))).unwrap_or_default();
    require::add_implied(&mut require, &place.key("require"), defaults);
    if let Some(requirement) = require.iter().find(|requirement| requirement.subject == Subject::FrameWorst) {
        let message = "`frame_worst_max` needs [frames]; add that table to the plan";
        mistakes.note(place.key("require").key(&requirement.key).name().ensure(shared.has_frames, message));
    }
    mistakes.note(place.key("require").ensure(
        require.iter().all(|requirement| requirement.subject == Subject::FrameWorst) || has_rival,
        "`require` would check nothing: it binds every arm but the baseline, and this model has no other; \
         add a variant, or let `benchctl tune` make one",
    ));
    let keys =
        mistakes.note(Keys::read(task.keys, shared.values, place, shared.base)).unwrap_or(Keys::unset(task.keys));
    let says_random = recipe::says_random(&written.inputs, shared.base);
    let inputs = written.inputs.clone().filter(|_| !says_random);
    let has_inputs = inputs.is_some() || place.ensure_read(&["inputs"]).is_err();
    let inputs = mistakes.note(recipe::files(inputs, "inputs", place.key("inputs"), shared.base)).unwrap_or_default();
    mistakes.note(shared.look_for(inputs.iter().chain(&keys.files)));
    let random_will_do = says_random || task.is_kernel();
    let budget = written.budget.as_ref().map(|budget| budget::resolve(&budget.0, task, &place.key("budget")));
    let budget = budget.and_then(|budget| mistakes.note(budget)).unwrap_or_default();
    mistakes.note(place.key("choose").ensure(
        written.choose.is_none() || has_rival,
        "`choose` needs two arms or more, and this model has one; add a variant or a backend",
    ));
    mistakes.note(place.key("choose").ensure(
        written.choose != Some(Goal::Accuracy) || random_will_do || has_inputs || !task.makes_up_inputs(),
        "a choice by accuracy needs `inputs`; give real ones, or add inputs = \"random\" if made-up ones will do",
    ));
    let dispatch = mistakes.note(kernel::dispatch(&keys, place));

    let ((mut arms, baseline), dispatch) = mistakes.finish(arms.zip(baseline).zip(dispatch))?;
    arms[..=baseline].rotate_right(1);
    let dims = keys.get(&DIMS).map_or(&[][..], Vec::as_slice);
    let model = Model {
        name: name.to_owned(),
        point: Point::default(),
        task,
        arms,
        inputs,
        only_inputs: None,
        random_will_do,
        dims: dims.iter().map(|(name, sizes)| (name.clone(), sizes.first())).collect(),
        dispatch,
        keys: keys.clone(),
        require,
        scorer: scorer.flatten(),
        confidence,
        choose: written.choose.or((!budget.is_empty()).then_some(Goal::Time)),
        budget,
        place: place.clone(),
    };
    sweep::expand(model, dims, &shared.threads)
}

fn task(written: Option<String>, model: &Place, defaults: &mut Defaults) -> Result<&'static Kind> {
    model.ensure_read(&["task"])?;
    let names: Vec<_> = KINDS.iter().map(|kind| kind.name).collect();
    let name = defaults.fill(written, &model.key("task"), names[0].to_owned());
    let task = KINDS.iter().copied().find(|kind| kind.name == name);
    task.ok_or_else(|| model.key("task").error(unknown("task", &name, &names)))
}

/// The task must take every key that the model has.
fn check_keys(task: &Kind, model: &Place) -> Result<()> {
    Mistakes::all(model.keys().filter(|key| !written::COMMON_KEYS.contains(key)).map(|key| {
        let takers: Vec<_> = KINDS.iter().filter(|kind| kind.takes(key)).map(|kind| kind.name).collect();
        let message = format!("the task `{}` does not take `{key}`; it is for the task {}", task.name, listed(&takers));
        model.key(key).name().ensure(task.takes(key), message)
    }))
}

/// Kernels run on wgpu alone, and nothing else runs on it.
fn check_backends(task: &Kind, shared: &Shared, model: &Place) -> Result<()> {
    let mut backends = shared.backends.iter().filter(|_| shared.are_backends_known);
    let Some(backend) = backends.find(|backend| (backend.runtime == RuntimeId::Wgsl) != task.is_kernel()) else {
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

/// The position of the baseline among `arms`. Where those have mistakes, only its variant's name is checked.
fn baseline(written: Option<String>, arms: Option<&[Arm]>, model: &Place, defaults: &mut Defaults) -> Result<usize> {
    model.ensure_read(&["variants"])?;
    let table = model.key("variants");
    let variants: Vec<_> = table.keys().chain(table.lost_keys()).map(String::from).collect();
    let place = model.key("baseline");
    // A key that is added at the end of a file lands in the table of variants.
    if let Some(stray) =
        arms.into_iter().flatten().find(|arm| arm.variant == "baseline" && variants.contains(&arm.file.written))
    {
        let message = format!("`baseline` is among the variants here; move it up, under [{}]", model.dotted());
        return Err(stray.file.place.name().error(message));
    }
    let first = variants.first().ok_or_else(Mistakes::told)?;
    place.ensure(
        written.is_some() || variants.len() == 1,
        format!(
            "with more than one variant, a model needs `baseline`: the one of {} to compare with",
            listed(&variants)
        ),
    )?;
    let name = defaults.fill(written, &place, first.clone());
    let Some(arms) = arms else {
        let is_known = variants.iter().any(|variant| name == *variant || name.split('@').next() == Some(variant));
        return Err(if is_known { Mistakes::told() } else { place.error(unknown("baseline", &name, &variants)) });
    };
    arms.iter().position(|arm| arm.variant == name || arm.name() == name).ok_or_else(|| {
        let known = if name.contains('@') { arms.iter().map(Arm::name).collect() } else { variants };
        place.error(unknown("baseline", &name, &known))
    })
}
