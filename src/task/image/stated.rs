//! Finds what a model's own files say of its images.

use anyhow::{Context, Result, ensure};
use serde_json::Value;

use super::geometry::Rounding;
use super::keys::ImageKeys;
use super::preprocessor::{self, Changes, Step};
use super::{Export, Family, IMAGE};
use crate::assets::Source;
use crate::task::Setup;

/// Where a setting comes from.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Origin {
    Known(&'static str),
    Guess,
}

pub(crate) struct Stated {
    pub keys: ImageKeys,
    pub origin: Origin,
    pub rounding: Option<Rounding>,
    /// The preprocessor's file, if there is one.
    pub file: Option<Source>,
}

/// From a preprocessor's file, else from the model's metadata, else from its family.
pub(crate) fn find(setup: &mut Setup, family: Option<Family>) -> Result<Stated> {
    let (plan, named) = &setup.model.keys.cloned(&IMAGE).unwrap_or_default();
    let with = |keys, origin| Stated { keys, origin, rounding: None, file: None };
    let otherwise = match (Export::of(setup.baseline).image(), family) {
        (Some(keys), _) => {
            keys.check(&Default::default()).context("cannot use `imgsz` in the model's metadata")?;
            with(keys, Origin::Known("from the model's metadata"))
        }
        (None, Some(Family { mut image, is_named })) => {
            // A model with values of its own shares none with its family.
            if plan.scale.is_some() || plan.mean.is_some() || plan.std.is_some() {
                (image.scale, image.mean, image.std) = (None, None, None);
            }
            with(image, if is_named { Origin::Known("as `boxes` implies") } else { Origin::Guess })
        }
        (None, None) => with(ImageKeys::default(), Origin::Guess),
    };
    let Some((source, config)) = file(setup)? else { return Ok(otherwise) };
    let settings = preprocessor::read(&config).with_context(|| format!("cannot use {source}"))?;
    ensure_settled(&settings.not_followed, plan, &source)?;
    if named.is_none() {
        setup.defaults.push(format!("image.preprocessor = \"{source}\""));
    }
    if settings.keys == ImageKeys::default() {
        return Ok(Stated { file: Some(source), ..otherwise });
    }
    let origin = Origin::Known("from the preprocessor");
    Ok(Stated { keys: settings.keys, origin, rounding: settings.rounding, file: Some(source) })
}

/// The file with the settings, and those.
fn file(setup: &Setup) -> Result<Option<(Source, Value)>> {
    if let Some((_, Some(named))) = setup.model.keys.get(&IMAGE) {
        setup.store.fetch(&named.source)?;
        let file = setup.read_json(&named.source)?.unwrap_or_default();
        return Ok(Some((named.source.clone(), preprocessor::locate(&file).clone())));
    }
    type Part = fn(&Value) -> Option<&Value>;
    // In the order in which Transformers looks.
    let files: [(&str, Part); 3] = [
        ("processor_config.json", |file| file.get("image_processor").filter(|part| part.is_object())),
        ("preprocessor_config.json", |file| Some(preprocessor::locate(file))),
        ("config.json", preprocessor::of_timm),
    ];
    let mut found = None;
    for (name, part) in files {
        let Some(source) = setup.find_beside_baseline(name)? else { continue };
        let Some(config) = part(&setup.read_json(&source)?.unwrap_or_default()).cloned() else { continue };
        if setup.model.files.first().is_some_and(|baseline| baseline.sibling(name) == source) {
            found = Some((source, config, name, part));
            break;
        }
        // What lies a folder up may be another model's, which the metadata inside this one cannot be.
        if Export::of(setup.baseline).image().is_none() {
            found.get_or_insert((source, config, name, part));
        }
    }
    let Some((source, config, name, part)) = found else { return Ok(None) };
    let keys = |config: &Value| preprocessor::read(config).ok().map(|settings| settings.keys);
    let what = "how images are prepared; set `image.preprocessor` to the one that holds for all, or give each its own \
                model in a plan";
    setup.ensure_shared(&source, name, what, |own| part(own).is_some_and(|own| keys(own) != keys(&config)))?;
    Ok(Some((source, config)))
}

/// A step that is not followed is refused, unless the plan says what to do in its place.
fn ensure_settled(steps: &[Step], plan: &ImageKeys, source: &Source) -> Result<()> {
    for (changes, is_settled, keys) in [
        (Changes::Geometry, plan.fit.is_some(), "`fit`, and `size` if the model leaves it free,"),
        (Changes::Filter, plan.filter.is_some(), "`filter`"),
        (Changes::Values, plan.mean.is_some() && plan.std.is_some(), "`mean`, `std` and `channels`"),
    ] {
        let names: Vec<_> = steps.iter().filter(|step| step.changes == changes).map(|step| &*step.name).collect();
        ensure!(
            is_settled || names.is_empty(),
            "benchctl cannot follow `{}` in {source}, so the model would not get the images that it expects. Set {keys} \
             in `image` to what your app does, or prepare the tensors yourself and use task = \"tensors\"",
            names.join("`, `")
        );
    }
    Ok(())
}
