//! Checks a model's variants, and gives each that is made `from` another what it inherits.

use std::path::Path;

use anyhow::Result;
use indexmap::IndexMap;

use super::defaults::Defaults;
use super::shared::{Shared, check_name};
use super::{Arm, backends, providers, recipe, settings, written};
use crate::data::Named;
use crate::document::{Place, Table, TextOr};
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
    variants: IndexMap<String, TextOr<Table<written::Variant>>>,
    task: &Kind,
    place: &Place,
    shared: &Shared,
    defaults: &mut Defaults,
) -> Result<Vec<Arm>> {
    let count = variants.len() * shared.backends.len();
    place
        .ensure(count > 0, format!("the model has no variants; add [{}] with NAME = \"FILE.onnx\"", place.dotted()))?;
    place.ensure(count <= MAX_ARMS, format!("a model may have at most {MAX_ARMS} arms, not {count}; split it"))?;
    let in_full = |(name, variant)| match variant {
        TextOr::Text(path) => (name, written::Variant { path: Some(path), ..Default::default() }),
        TextOr::Full(Table(variant)) => (name, variant),
    };
    let variants: Written = variants.into_iter().map(in_full).collect();
    let mut done: IndexMap<&str, Arm> = IndexMap::new();
    let mut arms = Vec::new();
    for name in variants.keys() {
        let mut layers = vec![shared.providers.clone()];
        for name in lineage(name, &variants, place)?.into_iter().rev() {
            let own = place.key(name).key("providers");
            layers.push(providers::resolve(&variants[name].providers, &shared.backends, &own, true)?);
            if !done.contains_key(name) {
                let parent = variants[name].from.as_deref().and_then(|from| done.get(from));
                let arm = arm(name, &variants[name], parent, task, &place.key(name), shared, defaults)?;
                done.insert(name, arm);
            }
        }
        let lineage = Vec::from_iter(lineage(name, &variants, place)?.into_iter().map(|name| &variants[name]));
        for mut arm in backends::arms(&done[name.as_str()], &lineage, &place.key(name), shared)? {
            arm.options.provider =
                layers.iter().filter_map(|layer| layer.get(arm.backend.name).cloned()).flatten().collect();
            arms.push(arm);
        }
    }
    Ok(arms)
}

/// A variant, the one that it is made from, and so on.
fn lineage<'a>(mut name: &'a str, variants: &'a Written, place: &Place) -> Result<Vec<&'a str>> {
    let mut names = vec![name];
    while let Some(from) = variants[name].from.as_deref() {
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
    check_name("variant", name, place)?;
    place.name().ensure(!name.contains('@'), "a variant's name cannot hold `@`, which joins it to a backend")?;
    for key in place.keys().filter(|key| !["path", "from"].contains(key)) {
        let taken = DISPATCH_KEYS.contains(&key) == task.is_kernel();
        place.key(key).name().ensure(taken, format!("a variant of the task `{}` has no `{key}`", task.name))?;
    }
    let dispatch =
        DispatchKeys::check(variant.entry.as_ref(), variant.workgroups.as_ref(), variant.invocations.as_ref(), place)?;
    let decodes = task.graphs.contains(&"decoder");
    place
        .key("kv_cache")
        .ensure(decodes || variant.kv_cache.is_none(), "`kv_cache` is for the tasks `speech` and `generation`")?;
    let options = settings::options(variant, parent.map(|arm| &arm.options), shared.threads.first(), place, defaults)?;
    let (file, encoder, decoder_with_past) = match parent {
        Some(parent) => {
            let files = [&variant.path, &variant.encoder, &variant.decoder, &variant.decoder_with_past];
            let alone = files.into_iter().all(Option::is_none);
            place.ensure(alone, "a variant has `from` or files of its own, not both")?;
            place.key("quantize").ensure(
                parent.quantize.is_none() || variant.quantize.is_none(),
                format!("`{}` is quantized already; take `from` a variant with fp32 weights", parent.variant),
            )?;
            (parent.file.clone(), parent.encoder.clone(), parent.decoder_with_past.clone())
        }
        None => graphs(variant, task, place, shared.base)?,
    };
    if !task.is_kernel() {
        refuse_shader(&file.written).map_err(|error| file.place.blame(error))?;
    }
    let (quantize, keep, calibration) = recipe::resolve(variant, parent, place, shared.base)?;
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
fn graphs(
    variant: &written::Variant,
    task: &Kind,
    place: &Place,
    base: &Path,
) -> Result<(Named, Option<Named>, Option<Named>)> {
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
