//! Checks one model of a plan: its task, its files, its arms and its baseline.

use std::path::Path;

use anyhow::Result;
use indexmap::IndexMap;

use super::defaults::Defaults;
use super::resolve::Shared;
use super::sweep::{self, Values};
use super::{Arm, ImageKeys, Model, Point, TaskKeys, require, settings, variants, written};
use crate::analysis::require::Subject;
use crate::assets::Source;
use crate::data::Named;
use crate::document::{NumberOrList, Place, Table, TextOr};
use crate::runtime::wgsl::keys::{self, DispatchKeys};
use crate::task::dims::default_size;
use crate::task::{KINDS, Kind};
use crate::text::{listed, unknown};
use crate::wire::Backend;
use crate::wire::backend::RuntimeId;

/// One larger axis alone would make a tensor of gigabytes.
const MAX_DIM: i64 = i32::MAX as i64;
/// A longer loop would take hours to time.
const MAX_TOKENS: i64 = 100_000;
/// Ten minutes at 16 kHz, which is no longer a step of a stream.
const MAX_SAMPLES: i64 = 10_000_000;

/// As `inputs`, it asks for made-up ones.
pub(super) const RANDOM: &str = "random";

/// One comparison for each point of its sweep, or else just one.
pub fn resolve(
    name: &str,
    written: written::Model,
    place: Place,
    shared: &Shared,
    defaults: &mut Defaults,
) -> Result<Vec<Model>> {
    check_name("model", name, &place)?;
    let task = task(written.task, &place, defaults)?;
    check_backends(task, &shared.backends, &place)?;
    let mut arms =
        variants::arms(written.variants.unwrap_or_default(), task, &place.key("variants"), shared, defaults)?;
    let baseline = baseline(written.baseline, &arms, &place, shared, defaults)?;
    arms[..=baseline].rotate_right(1);

    let mut require = require::resolve(&written.require, task, &place.key("require"))?;
    require::add_implied(&mut require, &place.key("require"), defaults);
    if let Some(requirement) = require.iter().find(|requirement| requirement.subject == Subject::FrameWorst) {
        let message = "`frame_worst_max` needs [frames]; add that table to the plan";
        place.key("require").key(&requirement.key).name().ensure(shared.has_frames, message)?;
    }
    place.key("require").ensure(
        require.iter().all(|requirement| requirement.subject == Subject::FrameWorst) || arms.len() > 1,
        "`require` would check nothing: it binds every arm but the baseline, and this model has no other; \
         add a variant or remove it",
    )?;
    let image = match written.image {
        Some(TextOr::Text(name)) => ImageKeys { preprocessor: Some(name), ..ImageKeys::default() },
        Some(TextOr::Full(Table(keys))) => keys,
        None => ImageKeys::default(),
    };
    image.check(&place.key("image"))?;
    place.key("threshold").ensure(written.threshold.is_none_or(f64::is_finite), "`threshold` must be finite")?;
    let dims = dims(written.dims.unwrap_or_default(), &place.key("dims"))?;
    let (column, pair_column) = columns(written.column, &place.key("column"))?;
    let keys = TaskKeys {
        dims: dims.iter().map(|(name, sizes)| (name.clone(), sizes.first())).collect(),
        feed: written.feed,
        bindings: keys::bindings(written.bindings.unwrap_or_default(), &place.key("bindings"))?,
        dispatch: DispatchKeys::check(
            written.entry.as_ref(),
            written.workgroups.as_ref(),
            written.invocations.as_ref(),
            &place,
        )?,
        chunk: written
            .chunk
            .map(|n| settings::whole(n, 1..=MAX_SAMPLES, "`chunk`", &place.key("chunk")))
            .transpose()?,
        context: (written.context)
            .map(|count| settings::whole(count, 0..=MAX_SAMPLES, "`context`", &place.key("context")))
            .transpose()?,
        state: written.state,
        rate: written.rate.map(|hz| settings::whole(hz, 1_000..=768_000, "`rate`", &place.key("rate"))).transpose()?,
        tokenizer: written.tokenizer.map(|text| file(text, place.key("tokenizer"), shared.base)).transpose()?,
        pooling: written.pooling,
        output: written.output,
        column,
        pair_column,
        label_offset: (written.label_offset)
            .map(|offset| settings::whole(offset, -MAX_DIM..=MAX_DIM, "`label_offset`", &place.key("label_offset")))
            .transpose()?,
        label_column: written.label_column,
        preprocessor: image.preprocessor.clone().map(|text| file(text, place.key("image"), shared.base)).transpose()?,
        image,
        boxes: written.boxes,
        nms_iou: written.nms_iou,
        threshold: written.threshold,
        language: written.language,
        max_tokens: written
            .max_tokens
            .map(|count| settings::whole(count, 1..=MAX_TOKENS, "`max_tokens`", &place.key("max_tokens")))
            .transpose()?,
    };
    // A file or folder of that name is real evidence, and comes first.
    let says_random = matches!(&written.inputs, Some(TextOr::Text(text)) if text.eq_ignore_ascii_case(RANDOM) && !shared.base.join(text).exists());
    let inputs = inputs(written.inputs.filter(|_| !says_random), place.key("inputs"), shared.base)?;
    let random_will_do = says_random || task.is_kernel();
    let model = Model {
        name: name.to_owned(),
        point: Point::default(),
        task,
        arms,
        inputs,
        random_will_do,
        keys,
        require,
        place,
    };
    sweep::expand(model, &dims, &shared.threads)
}

pub fn check_name(what: &str, name: &str, place: &Place) -> Result<()> {
    place.name().ensure(!name.trim().is_empty(), format!("a {what} needs a name"))?;
    place.name().ensure(!name.contains(char::is_control), format!("a {what}'s name cannot hold control characters"))
}

/// The model's task, which must take every key that the model has.
fn task(written: Option<String>, model: &Place, defaults: &mut Defaults) -> Result<&'static Kind> {
    let names: Vec<_> = KINDS.iter().map(|kind| kind.name).collect();
    let name = defaults.fill(written, &model.key("task"), names[0].to_owned());
    let task = KINDS.iter().find(|kind| kind.name == name);
    let task = task.ok_or_else(|| model.key("task").error(unknown("task", &name, &names)))?;
    if let Some(key) = model.keys().find(|key| !written::COMMON_KEYS.contains(key) && !task.keys.contains(key)) {
        let takers: Vec<_> = KINDS.iter().filter(|kind| kind.keys.contains(&key)).map(|kind| kind.name).collect();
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
fn baseline(
    written: Option<String>,
    arms: &[Arm],
    model: &Place,
    shared: &Shared,
    defaults: &mut Defaults,
) -> Result<usize> {
    let variants: Vec<_> = arms.iter().step_by(shared.backends.len()).map(|arm| arm.variant.clone()).collect();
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

fn dims(written: IndexMap<String, NumberOrList>, place: &Place) -> Result<Vec<(String, Values)>> {
    let checked = written.into_iter().map(|(name, size)| {
        // An empty axis would time nothing, except that a decoder's cache starts out empty.
        let least = i64::from(default_size(Some(&name), 0, 1) > 0);
        let size = Values::check(size, least..=MAX_DIM, &format!("the dimension `{name}`"), &place.key(&name))?;
        Ok((name, size))
    });
    checked.collect()
}

fn columns(written: Option<TextOr<Vec<String>>>, place: &Place) -> Result<(Option<String>, Option<String>)> {
    match written {
        None => Ok((None, None)),
        Some(TextOr::Text(name)) => Ok((Some(name), None)),
        Some(TextOr::Full(names)) => {
            place.ensure((1..=2).contains(&names.len()), "`column` names one column, or two for a pair of texts")?;
            Ok((names.first().cloned(), names.get(1).cloned()))
        }
    }
}

fn inputs(written: Option<TextOr<Vec<String>>>, place: Place, base: &Path) -> Result<Vec<Named>> {
    match written {
        None => Ok(Vec::new()),
        Some(TextOr::Text(text)) => Ok(vec![file(text, place, base)?]),
        Some(TextOr::Full(list)) => {
            place.ensure(!list.is_empty(), "`inputs` is an empty list; name a file, or leave the key out")?;
            list.into_iter().enumerate().map(|(index, text)| file(text, place.item(index), base)).collect()
        }
    }
}

pub fn file(written: String, place: Place, base: &Path) -> Result<Named> {
    place.ensure(!written.trim().is_empty(), "a file's name is empty")?;
    // "models\new.onnx" is valid TOML, and holds a line feed.
    place.ensure(
        !written.contains(char::is_control),
        "this path holds a control character: a backslash between double quotes starts an escape, such as \\n or \\t; \
         write the path with forward slashes",
    )?;
    let source = Source::parse(&written, base).map_err(|error| place.blame(error))?;
    Ok(Named { written, source, place })
}
