//! Puts a session on the execution provider that its arm names, or fails: never on another.

use std::collections::BTreeMap;
use std::ffi::CStr;
use std::path::PathBuf;

use anyhow::{Context, Result, bail, ensure};
use ort::environment::Environment;
use ort::ep::{self, ArbitrarilyConfigurableExecutionProvider, ExecutionProviderDispatch};
use ort::memory::{DeviceType, MemoryInfo};
use ort::session::builder::SessionBuilder;

use super::error::{checked, plain};
use crate::agent::gpu::adapters::{self, HIGH_PERFORMANCE, LOW_POWER, Listed};
use crate::wire::backend::WEBGPU;
use crate::wire::{Adapter, Job, JobArm};

const WEBGPU_PROVIDER: &str = "WebGpuExecutionProvider";

pub(crate) struct Providers {
    pub environment: Environment,
    /// The WebGPU provider's library, until it is registered.
    library: Option<PathBuf>,
    wanted_adapter: Option<String>,
    /// The adapter that WebGPU sessions get, and the power preference that leads to it.
    pub webgpu: Option<(Adapter, &'static str)>,
    /// Whether a software adapter is still there to be taken, once that has been asked.
    sees_software: Option<bool>,
}

impl Providers {
    pub(crate) fn new(environment: Environment, job: &Job) -> Self {
        Self {
            environment,
            library: job.libraries.webgpu.clone(),
            wanted_adapter: job.adapter.clone(),
            webgpu: None,
            sees_software: None,
        }
    }

    /// Also gives the memory of the provider's device, where benchctl can place tensors in it.
    pub(crate) fn attach(
        &mut self,
        builder: SessionBuilder,
        arm: &JobArm,
    ) -> Result<(SessionBuilder, Option<MemoryInfo<'static>>)> {
        let options = &arm.options.provider;
        let provider = match arm.backend.as_str() {
            "cpu" => return Ok((builder, None)),
            "webgpu" => return self.attach_webgpu(builder, options),
            "cuda" => configured(ep::CUDA::default(), options),
            "coreml" => configured(ep::CoreML::default(), options),
            "xnnpack" => configured(
                ep::XNNPACK::default().with_arbitrary_config("intra_op_num_threads", arm.options.threads),
                options,
            ),
            "qnn" => configured(ep::QNN::default(), options),
            "directml" => directml(options)?,
            "nnapi" => nnapi(options)?,
            other => bail!("this agent has no backend `{other}`"),
        };
        // DirectML cannot work with planned memory.
        let builder =
            if arm.backend == "directml" { builder.with_memory_pattern(false).map_err(plain)? } else { builder };
        self.require(&arm.backend, provider.name())?;
        Ok((builder.with_execution_providers([provider.error_on_failure()]).map_err(plain)?, None))
    }

    fn require(&self, backend: &str, provider: &str) -> Result<()> {
        let mut present = built_in()?;
        present.extend(self.environment.devices().filter_map(|device| device.ep().ok().map(String::from)));
        present.sort();
        present.dedup();
        ensure!(
            present.iter().any(|name| name == provider),
            "this ONNX Runtime has no provider for `{backend}`; it has {}. Set ORT_DYLIB_PATH, or a device's `runtime`, to a build that has it",
            present.join(", ").replace("ExecutionProvider", "")
        );
        Ok(())
    }

    fn attach_webgpu(
        &mut self,
        builder: SessionBuilder,
        options: &BTreeMap<String, String>,
    ) -> Result<(SessionBuilder, Option<MemoryInfo<'static>>)> {
        let (adapter, preference) = match self.webgpu.clone() {
            Some(known) => known,
            None => {
                let all = adapters::all();
                let (index, preference) = steer(&adapters::list(&all), self.wanted_adapter.as_deref())?;
                self.webgpu.insert((adapters::describe(&all[index].get_info()), preference)).clone()
            }
        };
        if let Some(library) = self.library.take() {
            prepare_environment(&adapter);
            self.environment
                .register_ep_library(WEBGPU.name, &library)
                .map_err(plain)
                .context("cannot load the WebGPU provider")?;
        }
        self.require(WEBGPU.name, WEBGPU_PROVIDER)?;
        let mut options = options.clone();
        options.insert("powerPreference".into(), preference.into());
        let Some(device) =
            self.environment.devices().find(|device| device.ep().is_ok_and(|name| name == WEBGPU_PROVIDER))
        else {
            // Built into the runtime, as on Android, where it lists no device.
            let provider = configured(ep::WebGPU::default(), &options).error_on_failure();
            return Ok((builder.with_execution_providers([provider]).map_err(plain)?, None));
        };
        let found_no_gpu = device.hardware_device().ty() == DeviceType::CPU;
        ensure!(
            adapter.software || !found_no_gpu || !*self.sees_software.get_or_insert_with(sees_software),
            "the WebGPU provider might run on a software adapter in place of {}; hide that from it, as with VK_ICD_FILENAMES on Linux",
            adapter.name
        );
        let memory = device.memory_info(false).to_owned();
        let options: Vec<_> =
            options.into_iter().map(|(key, value)| (format!("{WEBGPU_PROVIDER}.{key}"), value)).collect();
        Ok((builder.with_devices([device], Some(&options)).map_err(plain)?, Some(memory)))
    }
}

/// Before the provider is loaded, so that it is offered on any GPU, and runs on the adapter that the entry will name.
fn prepare_environment(adapter: &Adapter) {
    // Despite its name this chooses no adapter. It offers the provider where the runtime finds no GPU
    // on the PCI bus, as on a Raspberry Pi.
    let mut variables = vec![("ORT_WEBGPU_EP_ALLOW_SOFTWARE_ADAPTER", "1".to_owned())];
    if !adapter.software && adapter.api == "vulkan" {
        // The provider passes over a GPU that lacks what it needs, and would take lavapipe or SwiftShader without a word.
        const DISABLED: &str = "VK_LOADER_DRIVERS_DISABLE";
        let drivers = std::env::var(DISABLED).into_iter().chain(["lvp_icd*,vk_swiftshader_icd*".into()]);
        variables.push((DISABLED, drivers.collect::<Vec<_>>().join(",")));
    }
    for (name, value) in variables {
        // SAFETY: the agent's other threads, for heartbeats and in idle sessions, never read the environment.
        unsafe { std::env::set_var(name, value) };
    }
}

/// An old Vulkan loader cannot disable drivers.
fn sees_software() -> bool {
    adapters::all().iter().any(|adapter| adapters::describe(&adapter.get_info()).software)
}

/// The provider takes no adapter, only a power preference. This finds one that can lead to no other adapter.
fn steer(listed: &[Listed], wanted: Option<&str>) -> Result<(usize, &'static str)> {
    let index = adapters::choose(listed, wanted)?;
    let leads_there = |preference: &&str| {
        adapters::preferred(listed, preference).iter().all(|&other| listed[other].0 == listed[index].0)
    };
    let preferences =
        if wanted == Some(LOW_POWER) { [LOW_POWER, HIGH_PERFORMANCE] } else { [HIGH_PERFORMANCE, LOW_POWER] };
    let preference = preferences.into_iter().find(leads_there).with_context(|| {
        format!(
            "the WebGPU provider cannot be made to take {} over the other adapters; hide them from it, as with VK_ICD_FILENAMES on Linux",
            listed[index].0
        )
    })?;
    Ok((index, preference))
}

fn configured<P>(provider: P, options: &BTreeMap<String, String>) -> ExecutionProviderDispatch
where
    P: ArbitrarilyConfigurableExecutionProvider + Into<ExecutionProviderDispatch>,
{
    options.iter().fold(provider, |provider, (key, value)| provider.with_arbitrary_config(key, value)).into()
}

fn directml(options: &BTreeMap<String, String>) -> Result<ExecutionProviderDispatch> {
    let set = |provider: ep::DirectML, (key, value): (&String, &String)| match key.as_str() {
        "device_id" => Ok(provider.with_device_id(value.parse().context("`device_id` must be a number")?)),
        _ => bail!("`directml` has no option `{key}`; it has `device_id`"),
    };
    Ok(options.iter().try_fold(ep::DirectML::default(), set)?.build())
}

fn nnapi(options: &BTreeMap<String, String>) -> Result<ExecutionProviderDispatch> {
    let set = |provider: ep::NNAPI, (key, value): (&String, &String)| match key.as_str() {
        "use_fp16" => Ok(provider.with_fp16(value == "1")),
        "use_nchw" => Ok(provider.with_nchw(value == "1")),
        "cpu_disabled" => Ok(provider.with_disable_cpu(value == "1")),
        _ => bail!("`nnapi` has no option `{key}`; it has `use_fp16`, `use_nchw` and `cpu_disabled`"),
    };
    // Else NNAPI may run the model on a slow CPU reference of its own.
    Ok(options.iter().try_fold(ep::NNAPI::default().with_disable_cpu(true), set)?.build())
}

fn built_in() -> Result<Vec<String>> {
    let (mut names, mut count) = (std::ptr::null_mut(), 0);
    // SAFETY: on success the runtime gives `count` C strings, which are copied before they are released.
    unsafe {
        checked((ort::api().GetAvailableProviders)(&raw mut names, &raw mut count))?;
        let copied =
            (0..count as usize).map(|at| CStr::from_ptr(*names.add(at)).to_string_lossy().into_owned()).collect();
        checked((ort::api().ReleaseAvailableProviders)(names, count))?;
        Ok(copied)
    }
}

#[cfg(test)]
mod tests {
    use wgpu::DeviceType::{Cpu, DiscreteGpu, IntegratedGpu};

    use super::*;

    #[test]
    fn an_adapter_is_named_only_where_the_provider_can_take_no_other() {
        let listed =
            |adapters: &[(&str, _)]| adapters.iter().map(|&(name, kind)| (name.to_owned(), kind)).collect::<Vec<_>>();
        let laptop = listed(&[("Iris", IntegratedGpu), ("GeForce", DiscreteGpu), ("llvmpipe", Cpu)]);
        assert_eq!(steer(&laptop, None).unwrap(), (1, HIGH_PERFORMANCE));
        assert_eq!(steer(&laptop, Some("iris")).unwrap(), (0, LOW_POWER));
        assert!(steer(&laptop, Some("llvmpipe")).is_err());
        assert!(steer(&listed(&[("Radeon", DiscreteGpu), ("GeForce", DiscreteGpu)]), None).is_err());
        assert!(steer(&listed(&[("GeForce", DiscreteGpu), ("GeForce", DiscreteGpu)]), None).is_ok());
    }
}
