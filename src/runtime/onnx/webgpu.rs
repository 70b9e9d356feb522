//! The WebGPU provider: its options, and its library.

use std::collections::BTreeMap;

use anyhow::Result;

use crate::assets::Store;
use crate::document::Place;
use crate::progress::Progress;
use crate::text::unknown;
use crate::wire::Libraries;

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

pub(crate) fn check(options: &BTreeMap<String, String>, place: &Place, of_variant: bool) -> Result<()> {
    for key in options.keys() {
        let (place, known) = (place.key(key).name(), [WEBGPU_SESSION, WEBGPU_DEVICE].concat());
        place.ensure(key != "powerPreference", "choose the adapter with the plan's `adapter`")?;
        place.ensure(known.contains(&key.as_str()), unknown("option", key, &known))?;
        place.ensure(
            !(of_variant && WEBGPU_DEVICE.contains(&key.as_str())),
            format!("all arms share one WebGPU device, so `{key}` belongs in the plan's [providers.webgpu]"),
        )?;
    }
    Ok(())
}

/// Without the provider its arms will fail, and the others can still run.
pub(crate) fn add_library(libraries: &mut Libraries, store: &Store, progress: &Progress) -> Result<()> {
    let fetched = store.webgpu();
    progress.check()?;
    libraries.webgpu =
        fetched.inspect_err(|error| progress.warn(format!("cannot fetch the WebGPU provider: {error:#}"))).ok();
    Ok(())
}
