//! Finds this machine's adapters, and chooses the one that a plan asks for.

use std::path::Path;

use anyhow::{Result, bail};
use wgpu::{AdapterInfo, Backends, DeviceType, Dx12Compiler, Instance, InstanceDescriptor};

use crate::wire::Adapter;

pub(crate) const HIGH_PERFORMANCE: &str = "high-performance";
pub(crate) const LOW_POWER: &str = "low-power";

/// Each GPU once, through the API that WebGPU uses on this system.
pub(crate) fn all() -> Vec<wgpu::Adapter> {
    compiling_with(Dx12Compiler::Auto)
}

/// The same, and on Windows the name of their shader compiler. That is DXC wherever it loads, since FXC lacks
/// f16 and subgroups. wgpu's own choice between the two cannot be read back.
pub(crate) fn for_kernels(webgpu_provider: Option<&Path>) -> (Vec<wgpu::Adapter>, Option<&'static str>) {
    const DXC: &str = "dxcompiler.dll";
    if !cfg!(windows) {
        return (all(), None);
    }
    let bundled = webgpu_provider.map(|provider| provider.with_file_name(DXC).to_string_lossy().into_owned());
    let paths = bundled.into_iter().chain([DXC.to_owned()]);
    // A compiler that does not load leaves no adapter.
    match paths.map(|dxc_path| compiling_with(Dx12Compiler::DynamicDxc { dxc_path })).find(|found| !found.is_empty()) {
        Some(found) => (found, Some("dxc")),
        None => (compiling_with(Dx12Compiler::Fxc), Some("fxc")),
    }
}

fn compiling_with(compiler: Dx12Compiler) -> Vec<wgpu::Adapter> {
    let backends = match std::env::consts::OS {
        "windows" => Backends::DX12,
        "macos" | "ios" => Backends::METAL,
        _ => Backends::VULKAN,
    };
    let mut descriptor = InstanceDescriptor { backends, ..InstanceDescriptor::new_without_display_handle() };
    descriptor.backend_options.dx12.shader_compiler = compiler;
    pollster::block_on(Instance::new(descriptor).enumerate_adapters(backends))
}

pub(crate) fn describe(info: &AdapterInfo) -> Adapter {
    Adapter {
        name: info.name.clone(),
        driver: format!("{} {}", info.driver, info.driver_info).trim().to_owned(),
        api: info.backend.to_str().to_owned(),
        software: info.device_type == DeviceType::Cpu,
        compiler: None,
    }
}

/// The names and types of adapters: all that choosing among them needs.
pub(crate) type Listed = (String, DeviceType);

pub(crate) fn list(adapters: &[wgpu::Adapter]) -> Vec<Listed> {
    adapters.iter().map(wgpu::Adapter::get_info).map(|info| (info.name, info.device_type)).collect()
}

/// The adapters that a power preference ranks first, as WebGPU does.
pub(crate) fn preferred(adapters: &[Listed], preference: &str) -> Vec<usize> {
    let rank = |(_, kind): &Listed| match kind {
        DeviceType::DiscreteGpu => u8::from(preference == LOW_POWER),
        DeviceType::IntegratedGpu => u8::from(preference != LOW_POWER),
        DeviceType::VirtualGpu | DeviceType::Other => 2,
        DeviceType::Cpu => 3,
    };
    let best = adapters.iter().map(rank).min();
    (0..adapters.len()).filter(|&index| Some(rank(&adapters[index])) == best).collect()
}

/// `wanted` is a power preference or part of a name.
pub(crate) fn choose(adapters: &[Listed], wanted: Option<&str>) -> Result<usize> {
    let wanted = wanted.unwrap_or(HIGH_PERFORMANCE);
    let fitting: Vec<usize> = match wanted {
        HIGH_PERFORMANCE | LOW_POWER => preferred(adapters, wanted).into_iter().take(1).collect(),
        _ => (0..adapters.len())
            .filter(|&index| adapters[index].0.to_lowercase().contains(&wanted.to_lowercase()))
            .collect(),
    };
    let names = adapters.iter().map(|(name, _)| name.as_str()).collect::<Vec<_>>().join("; ");
    match fitting[..] {
        _ if adapters.is_empty() => {
            bail!("there is no GPU adapter here; install a Vulkan, Metal or Direct3D 12 driver")
        }
        [] => bail!("no GPU adapter matches `{wanted}`; there is: {names}"),
        [first, ..] if fitting.iter().all(|&other| adapters[other].0 == adapters[first].0) => Ok(first),
        _ => bail!("`{wanted}` matches several GPU adapters; there is: {names}"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_laptop_with_two_gpus_and_a_software_driver() {
        let adapters = [
            ("llvmpipe", DeviceType::Cpu),
            ("Intel Iris", DeviceType::IntegratedGpu),
            ("GeForce RTX", DeviceType::DiscreteGpu),
        ];
        let adapters = adapters.map(|(name, kind)| (name.to_owned(), kind));
        let chosen =
            [None, Some(LOW_POWER), Some("geforce"), Some("LLVM")].map(|wanted| choose(&adapters, wanted).unwrap());
        assert_eq!(chosen, [2, 1, 2, 0]);
        assert!(
            choose(&adapters, Some("Radeon")).unwrap_err().to_string().ends_with("llvmpipe; Intel Iris; GeForce RTX")
        );
        assert!(choose(&adapters, Some("e")).is_err() && choose(&[], None).is_err());
    }
}
