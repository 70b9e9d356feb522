//! Checks a model's variants, and gives each that is made `from` another what it inherits.

use std::path::Path;

use anyhow::Result;
use indexmap::IndexMap;

use super::defaults::Defaults;
use super::shared::{Shared, check_name};
use super::{Arm, backends, providers, recipe, settings, written};
use crate::data::Named;
use crate::document::{Mistakes, Place, Table, TextOr};
use crate::runtime::wgsl::keys::{DispatchKeys, refuse_shader};
use crate::task::Kind;
use crate::text::unknown;
use crate::wire::Wanted;

/// All arms of a model are loaded at once.
const MAX_ARMS: usize = 256;

/// The keys of a variant that only kernels take.
const DISPATCH_KEYS: &[&str] = &["entry", "workgroups", "invocations"];

type Written = IndexMap<String, written::Variant>;

/// Each variant on each backend that reads its files, in the order written.
pub(crate) fn arms(
    variants: Option<&IndexMap<String, TextOr<Table<written::Variant>>>>,
    task: &Kind,
    place: &Place,
    shared: &Shared,
    defaults: &mut Defaults,
) -> Result<Vec<Arm>> {
    let count = variants.map_or(0, IndexMap::len) * shared.backends.len();
    place
        .ensure(count > 0, format!("the model has no variants; add [{}] with NAME = \"FILE.onnx\"", place.dotted()))?;
    place.ensure(count <= MAX_ARMS, format!("a model may have at most {MAX_ARMS} arms, not {count}; split it"))?;
    let in_full = |variant: &TextOr<Table<written::Variant>>| match variant {
        TextOr::Text(path) => written::Variant { path: Some(path.clone()), ..Default::default() },
        TextOr::Full(Table(variant)) => variant.clone(),
    };
    let variants: Written =
        variants.into_iter().flatten().map(|(name, variant)| (name.clone(), in_full(variant))).collect();
    let mut done: IndexMap<&str, Arm> = IndexMap::new();
    let mut mistakes = Mistakes::default();
    let mut of_variant = |name| {
        let (mut layers, lineage) = (vec![shared.providers.clone()], lineage(name, &variants, place)?);
        for &name in lineage.iter().rev() {
            if !done.contains_key(name) {
                let parent = variants[name].from.as_deref().and_then(|from| done.get(from));
                let arm = arm(name, &variants[name], parent, task, &place.key(name), shared, defaults)?;
                done.insert(name, arm);
            }
        }
        if !shared.are_backends_known {
            return Err(Mistakes::told());
        }
        for &name in lineage.iter().rev() {
            let own = place.key(name).key("providers");
            layers.push(providers::resolve(&variants[name].providers, &shared.backends, &own, true)?);
        }
        let lineage = Vec::from_iter(lineage.into_iter().map(|name| &variants[name]));
        let mut arms = backends::arms(&done[name], &lineage, &place.key(name), shared)?;
        for arm in &mut arms {
            arm.options.provider =
                layers.iter().filter_map(|layer| layer.get(arm.backend.name).cloned()).flatten().collect();
        }
        Ok(arms)
    };
    let arms = variants.keys().filter_map(|name| mistakes.note(of_variant(name))).flatten().collect();
    for (name, variant) in &variants {
        // A `baseline` that has strayed among the variants is no file.
        if name != "baseline" || variant.path.as_ref().is_none_or(|path| !variants.contains_key(path)) {
            mistakes.note(shared.look_for(&files(variant, &place.key(name), shared.base)));
        }
    }
    mistakes.finish(Some(arms).filter(|_| place.lost_keys().next().is_none()))
}

/// The files that a variant names, whatever else is wrong with it.
fn files(variant: &written::Variant, place: &Place, base: &Path) -> Vec<Named> {
    let written::Variant { path, encoder, decoder, decoder_with_past, .. } = variant;
    let all = [("path", path), ("encoder", encoder), ("decoder", decoder), ("decoder_with_past", decoder_with_past)];
    all.into_iter().filter_map(|(key, text)| Named::new(text.clone()?, place.key(key), base).ok()).collect()
}

/// A variant, the one that it is made from, and so on.
fn lineage<'a>(mut name: &'a str, variants: &'a Written, place: &Place) -> Result<Vec<&'a str>> {
    let mut names = vec![name];
    while let Some(from) = variants[name].from.as_deref() {
        place.ensure_read(&[from])?;
        let place = place.key(name).key("from");
        if !variants.contains_key(from) {
            let others: Vec<_> = variants.keys().filter(|other| *other != name).collect();
            let cause =
                if others.is_empty() { "there is no other variant".into() } else { unknown("variant", from, &others) };
            return Err(place.error(format!("`from` names a variant, and `path` a file: {cause}")));
        }
        if names.contains(&from) {
            let circle = names.join(" → ");
            return Err(place.error(format!("`from` goes in a circle: {circle} → {from}; give one of them a `path`")));
        }
        names.push(from);
        name = from;
    }
    Ok(names)
}

/// On the plan's first backend.
fn arm(
    name: &str,
    variant: &written::Variant,
    parent: Option<&Arm>,
    task: &Kind,
    place: &Place,
    shared: &Shared,
    defaults: &mut Defaults,
) -> Result<Arm> {
    let mut mistakes = Mistakes::default();
    mistakes.note(check_name("variant", name, place));
    mistakes.note(
        place.name().ensure(!name.contains('@'), "a variant's name cannot hold `@`, which joins it to a backend"),
    );
    for key in place.keys().filter(|key| !["path", "from"].contains(key)) {
        let taken = DISPATCH_KEYS.contains(&key) == task.is_kernel();
        mistakes
            .note(place.key(key).name().ensure(taken, format!("a variant of the task `{}` has no `{key}`", task.name)));
    }
    let dispatch = mistakes.note(DispatchKeys::check(
        variant.entry.as_ref(),
        variant.workgroups.as_ref(),
        variant.invocations.as_ref(),
        place,
    ));
    let decodes = task.graphs.contains(&"decoder");
    mistakes.note(
        place
            .key("kv_cache")
            .ensure(decodes || variant.kv_cache.is_none(), "`kv_cache` is for the tasks `speech` and `generation`"),
    );
    let options = mistakes.note(settings::options(
        variant,
        parent.map(|arm| &arm.options),
        shared.threads.first(),
        place,
        defaults,
    ));
    let graphs = mistakes.note(match parent {
        Some(parent) => inherited_graphs(variant, parent, place),
        None => graphs(variant, task, place, shared.base),
    });
    if let Some((file, ..)) = graphs.as_ref().filter(|_| !task.is_kernel()) {
        mistakes.note(refuse_shader(&file.written).map_err(|error| file.place.blame(error)));
    }
    let recipe = mistakes.note(recipe::resolve(variant, parent, place, shared.base));
    mistakes
        .note(shared.look_for(recipe.iter().flat_map(|recipe| &recipe.2).flat_map(|calibration| &calibration.inputs)));
    let ((dispatch, options), ((file, encoder, decoder_with_past), (quantize, keep, calibration))) =
        mistakes.finish(dispatch.zip(options).zip(graphs.zip(recipe)))?;
    Ok(Arm {
        dispatch: parent.map_or(dispatch.clone(), |parent| dispatch.over(&parent.dispatch)),
        variant: name.to_owned(),
        backend: shared.backends[0],
        file,
        encoder,
        decoder_with_past,
        from: variant.from.clone(),
        quantize,
        keep,
        calibration,
        options,
        wanted: Wanted::Usual,
        layout: None,
        sets_threads: variant.threads.is_some() || parent.is_some_and(|parent| parent.sets_threads),
    })
}

/// A variant's only graph or its decoder, then its encoder and its decoder for later steps.
type Graphs = (Named, Option<Named>, Option<Named>);

fn inherited_graphs(variant: &written::Variant, parent: &Arm, place: &Place) -> Result<Graphs> {
    let files = [&variant.path, &variant.encoder, &variant.decoder, &variant.decoder_with_past];
    place.ensure(files.into_iter().all(Option::is_none), "a variant has `from` or files of its own, not both")?;
    place.key("quantize").ensure(
        parent.quantize.is_none() || variant.quantize.is_none(),
        format!("`{}` is quantized already; take `from` a variant with fp32 weights", parent.variant),
    )?;
    Ok((parent.file.clone(), parent.encoder.clone(), parent.decoder_with_past.clone()))
}

fn graphs(variant: &written::Variant, task: &Kind, place: &Place, base: &Path) -> Result<Graphs> {
    let named = |key: &str, written: &Option<String>| {
        let taken = written.is_none() || key == "path" || task.graphs.contains(&key);
        place.key(key).name().ensure(taken, format!("a variant of the task `{}` has no `{key}`", task.name))?;
        written.clone().map(|text| Named::new(text, place.key(key), base)).transpose()
    };
    let (path, encoder) = (named("path", &variant.path)?, named("encoder", &variant.encoder)?);
    let (decoder, with_past) =
        (named("decoder", &variant.decoder)?, named("decoder_with_past", &variant.decoder_with_past)?);
    place.ensure(
        !task.graphs.contains(&"encoder") || (encoder.is_some() && decoder.is_some()),
        format!("a variant of the task `{}` is {{ encoder = \"FILE.onnx\", decoder = \"FILE.onnx\" }}", task.name),
    )?;
    place.ensure(path.is_none() || decoder.is_none(), "a variant has `path` or `decoder`, not both")?;
    let missing = || place.error("`path` is missing: name the variant's file, or another variant as `from`");
    Ok((path.or(decoder).ok_or_else(missing)?, encoder, with_past))
}
