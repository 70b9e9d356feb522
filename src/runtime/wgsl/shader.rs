//! Reads a WGSL variant and works out its dispatch.

use std::path::Path;

use anyhow::{Result, ensure};
use wgpu::naga::back::pipeline_constants::process_overrides;
use wgpu::naga::valid::ModuleInfo;
use wgpu::naga::{Module, ShaderStage};

use super::buffers;
use super::keys::{DispatchKeys, KernelKeys};
use super::listing::Listing;
use crate::files::read_text;
use crate::signature::Signature;
use crate::text::{listed, unknown};
use crate::wire::{Dispatch, Kernel};

/// Far above any shader written by hand, and low enough to refuse a model given by mistake at once.
const MAX_BYTES: u64 = 1 << 20;

pub(crate) struct Shader {
    /// In UTF-8, however the file was saved.
    pub text: String,
    pub signature: Signature,
    pub kernel: Kernel,
}

impl Shader {
    pub(crate) fn read(path: &Path, name: &str, keys: &KernelKeys) -> Result<Self> {
        ensure!(path.metadata()?.len() <= MAX_BYTES, "{name} is over 1 MiB, the limit for a shader; is it WGSL?");
        let text = read_text(path)?;
        let listing = Listing { name, text: &text };
        let (module, info) = listing.compile()?;
        let index = entry_point(&module, &keys.dispatch, name)?;
        let entry = module.entry_points[index].name.clone();
        let size = workgroup_size(&module, &info, &entry).map_err(|error| listing.error(None, format!("{error:#}")))?;
        let dispatch = Dispatch { entry, workgroups: workgroups(keys, size)? };
        let (signature, buffers) = buffers::lay_out(&module, info.get_entry_point(index), keys, &listing)?;
        Ok(Self { text, signature, kernel: Kernel { dispatch, buffers } })
    }
}

fn entry_point(module: &Module, keys: &DispatchKeys, file: &str) -> Result<usize> {
    let computes = module.entry_points.iter().enumerate().filter(|(_, entry)| entry.stage == ShaderStage::Compute);
    let (indices, names): (Vec<usize>, Vec<&str>) = computes.map(|(index, entry)| (index, entry.name.as_str())).unzip();
    ensure!(!names.is_empty(), "{file} has no @compute function");
    let Some((wanted, place)) = &keys.entry else {
        ensure!(names.len() == 1, "{file} has several @compute functions; set `entry` to {}", listed(&names));
        return Ok(indices[0]);
    };
    let found = names.iter().position(|name| name == wanted).map(|position| indices[position]);
    found.ok_or_else(|| place.error(format!("{file}: {}", unknown("entry point", wanted, &names))))
}

/// With any `override` at its default.
fn workgroup_size(module: &Module, info: &ModuleInfo, entry: &str) -> Result<[u32; 3]> {
    let (module, _) = process_overrides(module, info, Some((ShaderStage::Compute, entry)), &Default::default())?;
    Ok(module.entry_points.iter().find(|point| point.name == entry).map_or([1; 3], |point| point.workgroup_size))
}

fn workgroups(keys: &KernelKeys, size: [u32; 3]) -> Result<[u32; 3]> {
    let missing = "a kernel needs `invocations`, as in invocations = [\"width\", \"height\"], or else `workgroups`";
    let grid = keys.dispatch.grid.as_ref().ok_or_else(|| keys.place.error(missing))?;
    let mut counts = [1; 3];
    for ((count, extent), size) in counts.iter_mut().zip(&grid.axes).zip(size) {
        let total = extent.size(keys.dims).map_err(|error| grid.place.blame(error))?;
        let groups = if grid.of_invocations { total.div_ceil(size.max(1) as usize) } else { total };
        *count = groups.try_into().map_err(|_| grid.place.error(format!("no GPU can run {groups} workgroups")))?;
    }
    Ok(counts)
}
