//! Checks the options of execution providers, which a plan gives by backend.

use std::collections::BTreeMap;

use anyhow::Result;
use indexmap::IndexMap;

use super::settings;
use crate::document::Place;
use crate::text::unknown;
use crate::wire::{WEBGPU, WGPU, is_sentis};

pub type ByBackend = BTreeMap<String, BTreeMap<String, String>>;

/// The WebGPU provider ignores a key that it does not know. These are the ones that belong to a session.
const WEBGPU_SESSION: &[&str] = &[
    "enableInt64",
    "forceCpuNodeNames",
    "kvCacheQuantizationBits",
    "multiRotaryCacheConcatOffset",
    "preferredLayout",
    "sessionBufferPoolGenerations",
];

/// These belong to the device that all sessions share, which the first to load would set up for all.
const WEBGPU_DEVICE: &[&str] = &[
    "defaultBufferCacheMode",
    "enableRobustness",
    "maxNumPendingDispatches",
    "maxStorageBufferBindingSize",
    "queryResolveBufferCacheMode",
    "storageBufferCacheMode",
    "uniformBufferCacheMode",
    "validationMode",
];

pub fn resolve(
    written: &IndexMap<String, toml::Table>,
    backends: &[String],
    place: &Place,
    of_variant: bool,
) -> Result<ByBackend> {
    let mut resolved = ByBackend::new();
    for (backend, table) in written {
        let place = place.key(backend);
        place.name().ensure(backends.contains(backend), format!("`{backend}` is not among the plan's `backends`"))?;
        place.name().ensure(
            backend != "cpu" && backend != WGPU && !is_sentis(backend),
            format!("`{backend}` takes no provider options"),
        )?;
        let options = resolved.entry(backend.clone()).or_default();
        settings::flatten(table, "", &place, options)?;
        for key in options.keys().filter(|_| backend == WEBGPU) {
            let (place, known) = (place.key(key).name(), [WEBGPU_SESSION, WEBGPU_DEVICE].concat());
            place.ensure(key != "powerPreference", "choose the adapter with the plan's `adapter`")?;
            place.ensure(known.contains(&key.as_str()), unknown("option", key, &known))?;
            place.ensure(
                !(of_variant && WEBGPU_DEVICE.contains(&key.as_str())),
                format!("all arms share one WebGPU device, so `{key}` belongs in the plan's [providers.webgpu]"),
            )?;
        }
    }
    Ok(resolved)
}
