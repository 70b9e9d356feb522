//! Reads a WGSL variant, shows its mistakes at their line, and works out its dispatch.

use std::path::Path;

use anyhow::{Error, Result, ensure};
use wgpu::naga::back::pipeline_constants::process_overrides;
use wgpu::naga::valid::{Capabilities, ModuleInfo, ValidationFlags, Validator};
use wgpu::naga::{Module, ShaderStage, Span, front};

use super::buffers;
use crate::document::error_in;
use crate::files::read_text;
use crate::plan::kernel::DispatchKeys;
use crate::plan::{Arm, Model};
use crate::signature::Signature;
use crate::text::{listed, unknown};
use crate::wire::{Dispatch, Kernel};

/// Far above any shader written by hand, and low enough to refuse a model given by mistake at once.
const MAX_BYTES: u64 = 1 << 20;

pub struct Shader {
    /// In UTF-8, however the file was saved.
    pub text: String,
    pub signature: Signature,
    pub kernel: Kernel,
}

/// A shader's text, under the name that the plan gives it.
pub(super) struct Listing<'a> {
    pub name: &'a str,
    text: &'a str,
}

impl Listing<'_> {
    pub fn error(&self, span: Option<Span>, message: String) -> Error {
        error_in(self.name, self.text, span.and_then(Span::to_range), message)
    }

    /// With every capability: what an adapter lacks is found when the arm loads on it.
    fn compile(&self) -> Result<(Module, ModuleInfo)> {
        let module = front::wgsl::parse_str(self.text).map_err(|error| {
            let labels =
                error.labels().map(|(_, label)| label).take(1).filter(|label| !error.message().contains(label));
            let words: Vec<&str> = [error.message()].into_iter().chain(labels).chain(error.notes()).collect();
            self.error(error.labels().next().map(|(span, _)| span), words.join("; "))
        })?;
        let info = Validator::new(ValidationFlags::all(), Capabilities::all()).validate(&module).map_err(|error| {
            // The spans run from the whole function inwards.
            let span = error.spans().last().map(|(span, _)| *span);
            self.error(span, format!("{:#}", Error::new(error.into_inner())))
        })?;
        Ok((module, info))
    }
}

impl Shader {
    pub fn read(path: &Path, model: &Model, arm: &Arm) -> Result<Self> {
        let name = &arm.file.written;
        ensure!(path.metadata()?.len() <= MAX_BYTES, "{name} is over 1 MiB, the limit for a shader; is it WGSL?");
        let text = read_text(path)?;
        let listing = Listing { name, text: &text };
        let (module, info) = listing.compile()?;
        let keys = arm.dispatch.over(&model.keys.dispatch);
        let index = entry_point(&module, &keys, name)?;
        let entry = module.entry_points[index].name.clone();
        let size = workgroup_size(&module, &info, &entry).map_err(|error| listing.error(None, format!("{error:#}")))?;
        let dispatch = Dispatch { entry, workgroups: workgroups(&keys, size, model)? };
        let (signature, buffers) = buffers::lay_out(&module, info.get_entry_point(index), model, &listing)?;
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

fn workgroups(keys: &DispatchKeys, size: [u32; 3], model: &Model) -> Result<[u32; 3]> {
    let missing = "a kernel needs `invocations`, as in invocations = [\"width\", \"height\"], or else `workgroups`";
    let grid = keys.grid.as_ref().ok_or_else(|| model.place.error(missing))?;
    let mut counts = [1; 3];
    for ((count, extent), size) in counts.iter_mut().zip(&grid.axes).zip(size) {
        let total = extent.size(&model.keys.dims).map_err(|error| grid.place.blame(error))?;
        let groups = if grid.of_invocations { total.div_ceil(size.max(1) as usize) } else { total };
        *count = groups.try_into().map_err(|_| grid.place.error(format!("no GPU can run {groups} workgroups")))?;
    }
    Ok(counts)
}
