//! Which backends a variant runs on, and which library or plugin each of its arms needs.

use std::path::Path;
use std::sync::Arc;

use anyhow::Result;

use super::resolved::Arm;
use super::shared::Shared;
use super::written::Variant;
use crate::assets::Source;
use crate::document::Place;
use crate::runtime::{self, formats, plugin};
use crate::text::listed;
use crate::wire::backend::{CPU, PLUGIN, RuntimeId};
use crate::wire::{Backend, Optimization, Plugin, Wanted};

type Found = (&'static Backend, Option<Arc<Plugin>>);

/// The plugin behind a backend, if it is one.
pub(super) fn plugin_of(backend: &Backend, folder: &Path) -> Result<Option<Arc<Plugin>>> {
    backend.name.strip_prefix(PLUGIN).map(|name| plugin::find(name, folder).map(Arc::new)).transpose()
}

/// The listed backends that read a file, or else its reference.
fn readers(arm: &Arm, shared: &Shared) -> Result<Vec<Found>> {
    let (file, mut found, mut own) = (&arm.file.written, Vec::new(), formats::reference(&arm.file.written));
    for &backend in &shared.backends {
        found.push((backend, plugin_of(backend, shared.plugins)?));
    }
    let is_plugins = |(_, plugin): &Found| plugin.as_ref().is_some_and(|plugin| formats::is_read_by(file, plugin));
    if own.is_none() && !found.iter().any(is_plugins) {
        let unlisted =
            plugin::all(shared.plugins).into_keys().filter_map(|name| Backend::named(&format!("{PLUGIN}{name}")));
        let mut unlisted =
            unlisted.map(|backend| Ok((backend, plugin_of(backend, shared.plugins)?))).collect::<Result<Vec<_>>>()?;
        unlisted.retain(is_plugins);
        let names = Vec::from_iter(unlisted.iter().map(|(backend, _)| backend.name));
        arm.file.place.ensure(
            names.len() < 2,
            format!("several plugins read this file; name {} among the backends", listed(&names)),
        )?;
        // A file with any other ending is taken for ONNX.
        own = unlisted.is_empty().then_some(&CPU);
        found.extend(unlisted);
    }
    found.retain(|one| is_plugins(one) || own.is_some_and(|own| formats::reads_alike(one.0, own)));
    Ok(if found.is_empty() { vec![(own.unwrap_or(&CPU), None)] } else { found })
}

/// One arm for each backend. `lineage` is the variant, the one that it is made from, and so on.
pub(super) fn arms(arm: &Arm, lineage: &[&Variant], place: &Place, shared: &Shared) -> Result<Vec<Arm>> {
    let (readers, runtime) = (readers(arm, shared)?, lineage.iter().find_map(|variant| variant.runtime.as_deref()));
    let any = |kinds: &[RuntimeId]| readers.iter().any(|(backend, _)| kinds.contains(&backend.runtime));
    place.key("runtime").name().ensure(
        runtime.is_none() || any(&[RuntimeId::OnnxRuntime, RuntimeId::LiteRt]),
        "`runtime` is for ONNX Runtime and LiteRT",
    )?;
    let is_for_onnx = arm.options.optimization != Optimization::default()
        || lineage.iter().any(|variant| variant.flush_denormals.is_some());
    place.ensure(
        !is_for_onnx || any(&[RuntimeId::OnnxRuntime, RuntimeId::Sentis]),
        "`optimization` and `flush_denormals` are ONNX Runtime's, and this variant's runtime would ignore them",
    )?;
    let on = |(backend, plugin): &Found| {
        let wanted = match (plugin, runtime) {
            (Some(plugin), _) => {
                let config = lineage.iter().rev().flat_map(|variant| &variant.config);
                Wanted::Plugin(
                    plugin.clone(),
                    config.map(|(key, value)| (key.clone(), serde_json::json!(value))).collect(),
                )
            }
            (None, Some(text)) => {
                version_or_library(text, backend, shared.base).map_err(|error| place.key("runtime").blame(error))?
            }
            (None, None) => Wanted::Usual,
        };
        Ok(Arm { backend, wanted, layout: lineage.iter().find_map(|variant| variant.layout), ..arm.clone() })
    };
    readers.iter().map(on).collect()
}

fn version_or_library(text: &str, backend: &Backend, base: &Path) -> Result<Wanted> {
    let version = text.trim().trim_start_matches('v');
    if version.starts_with(|letter: char| letter.is_ascii_digit())
        && version.chars().all(|letter| letter.is_ascii_digit() || letter == '.')
    {
        return runtime::of(backend).check_version(version).map(|()| Wanted::Version(version.to_owned()));
    }
    match Source::parse(text, base)? {
        Source::Path(path) if path.is_file() => Ok(Wanted::Library(std::path::absolute(path)?)),
        source => anyhow::bail!("`runtime` is a version or the path of a library, and there is no file {source}"),
    }
}
