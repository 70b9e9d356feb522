//! A compute shader with its buffers, and passes of it.

use std::collections::BTreeMap;
use std::time::Instant;

use anyhow::{Context, Result, ensure};
use wgpu::{
    BindGroup, BindGroupDescriptor, BindGroupEntry, BufferUsages, CommandEncoder, ComputePassDescriptor,
    ComputePipeline, ComputePipelineDescriptor, ShaderModuleDescriptor, ShaderSource,
};

use super::device::{self, Gpu};
use super::timestamps::Timestamps;
use crate::agent::Loaded;
use crate::wire::{Buffer, Kernel, Part, Phases, Tensor, Tensors};

pub(crate) struct Pipeline {
    gpu: Gpu,
    pipeline: ComputePipeline,
    groups: Vec<(u32, BindGroup)>,
    workgroups: [u32; 3],
    buffers: Vec<Held>,
    outputs: Vec<Output>,
    /// Made by the first fenced pass, so that a load does not pay for them.
    timestamps: Option<Timestamps>,
}

struct Held {
    described: Buffer,
    on_device: wgpu::Buffer,
    /// What each pass uploads.
    input: Vec<u8>,
}

struct Output {
    part: Part,
    on_device: wgpu::Buffer,
    staging: wgpu::Buffer,
    on_host: Vec<u8>,
}

impl Pipeline {
    /// `outputs` names the parts that a pass brings to the host.
    pub(crate) fn new(gpu: &Gpu, source: &str, kernel: &Kernel, outputs: &[String]) -> Result<Self> {
        check_limits(gpu, kernel)?;
        let module = gpu
            .device
            .create_shader_module(ShaderModuleDescriptor { label: None, source: ShaderSource::Wgsl(source.into()) });
        let pipeline = gpu.device.create_compute_pipeline(&ComputePipelineDescriptor {
            label: Some(&kernel.dispatch.entry),
            layout: None,
            module: &module,
            entry_point: Some(&kernel.dispatch.entry),
            compilation_options: Default::default(),
            cache: None,
        });
        gpu.check().with_context(|| format!("{} cannot run this shader", gpu.adapter.name))?;

        let buffers: Vec<Held> = kernel.buffers.iter().map(|described| Held::new(gpu, described)).collect();
        let outputs = outputs.iter().map(|name| Output::new(gpu, name, &buffers)).collect::<Result<_>>()?;
        let groups = bind(gpu, &pipeline, &buffers);
        gpu.check().context("cannot make the shader's buffers")?;
        let workgroups = kernel.dispatch.workgroups;
        Ok(Self { gpu: gpu.clone(), pipeline, groups, workgroups, buffers, outputs, timestamps: None })
    }

    /// Every buffer starts anew, so that nothing carries over from an earlier pass.
    fn upload(&self, encoder: &mut CommandEncoder) {
        for held in &self.buffers {
            match held.described.uploaded {
                true => self.gpu.queue.write_buffer(&held.on_device, 0, &held.input),
                false => encoder.clear_buffer(&held.on_device, 0, None),
            }
        }
    }

    fn dispatch(&self, encoder: &mut CommandEncoder, timestamps: Option<&Timestamps>) {
        let timestamp_writes = timestamps.map(Timestamps::writes);
        let mut pass = encoder.begin_compute_pass(&ComputePassDescriptor { label: None, timestamp_writes });
        pass.set_pipeline(&self.pipeline);
        self.groups.iter().for_each(|(index, group)| pass.set_bind_group(*index, group, &[]));
        let [x, y, z] = self.workgroups;
        pass.dispatch_workgroups(x, y, z);
    }

    /// Submits what `first` records together with the copies of the outputs, and brings those to the host.
    fn read_back(&mut self, first: impl FnOnce(&Self, &mut CommandEncoder)) -> Result<()> {
        let record = |encoder: &mut CommandEncoder| {
            first(self, encoder);
            for Output { on_device, staging, .. } in &self.outputs {
                encoder.copy_buffer_to_buffer(on_device, 0, staging, 0, staging.size());
            }
        };
        self.gpu.run(record, self.outputs.iter().map(|output| &output.staging))?;
        self.outputs.iter_mut().try_for_each(|output| device::read(&output.staging, &mut output.on_host))
    }
}

impl Loaded for Pipeline {
    fn feed(&mut self, input: &Tensors) -> Result<()> {
        for held in self.buffers.iter_mut().filter(|held| held.described.uploaded) {
            held.input.resize(held.described.bytes, 0);
            for Part { name, offset, dtype, shape } in &held.described.parts {
                let tensor = input.get(name).with_context(|| format!("the input has no tensor `{name}`"))?;
                ensure!(tensor.shape() == shape, "`{name}` is {:?}, but the shader takes {shape:?}", tensor.shape());
                let tensor = tensor.cast(*dtype).with_context(|| format!("cannot feed `{name}`"))?;
                let room = held.input.get_mut(*offset..offset + tensor.bytes().len());
                room.with_context(|| format!("`{name}` does not fit its buffer"))?.copy_from_slice(tensor.bytes());
            }
        }
        Ok(())
    }

    fn pass(&mut self) -> Result<()> {
        self.read_back(|this, encoder| {
            this.upload(encoder);
            this.dispatch(encoder, None);
        })
    }

    /// wgpu can wait for its queue without reading anything, so that wait is the fence.
    fn phases(&mut self) -> Result<Option<Phases>> {
        self.timestamps = self.timestamps.take().or_else(|| Timestamps::new(&self.gpu));
        let mut last = Instant::now();
        let mut lap = || {
            let now = Instant::now();
            (now - std::mem::replace(&mut last, now)).as_nanos() as u64
        };
        // Submitting and waiting has a cost of its own, which an ordinary pass pays only once.
        self.gpu.run(|_| (), [])?;
        let empty = lap();
        self.gpu.run(|encoder| self.upload(encoder), [])?;
        let upload = lap().saturating_sub(empty);
        self.gpu.run(|encoder| self.dispatch(encoder, self.timestamps.as_ref()), [])?;
        let compute = lap().saturating_sub(empty);
        self.read_back(|_, _| ())?;
        let readback = lap();
        let timestamps = self.timestamps.as_ref().map_or(Ok(None), |timestamps| timestamps.read(&self.gpu))?;
        Ok(Some(Phases { upload, compute, readback, timestamps, ..Phases::default() }))
    }

    fn outputs(&mut self) -> Result<Tensors> {
        self.pass()?;
        let tensor = |Output { part, on_host, .. }: &Output| {
            let bytes = on_host.get(part.offset..part.offset + Tensor::byte_len(part.dtype, &part.shape)?);
            let bytes = bytes.with_context(|| format!("`{}` does not fit its buffer", part.name))?;
            Ok((part.name.clone(), Tensor::from_bytes(part.dtype, part.shape.clone(), bytes.to_vec())?))
        };
        self.outputs.iter().map(tensor).collect::<Result<_>>().map(Tensors)
    }
}

impl Held {
    fn new(gpu: &Gpu, described: &Buffer) -> Self {
        let usage = if described.uniform { BufferUsages::UNIFORM } else { BufferUsages::STORAGE };
        let usage = usage | BufferUsages::COPY_DST | BufferUsages::COPY_SRC;
        let on_device = gpu.buffer(&described.name, described.bytes, usage);
        Self { described: described.clone(), on_device, input: Vec::new() }
    }
}

impl Output {
    fn new(gpu: &Gpu, name: &str, buffers: &[Held]) -> Result<Self> {
        let mut parts = buffers.iter().flat_map(|held| held.described.parts.iter().map(move |part| (held, part)));
        let (held, part) =
            parts.find(|(_, part)| part.name == name).with_context(|| format!("the shader has no output `{name}`"))?;
        let bytes = held.described.bytes;
        let (on_device, staging) = (held.on_device.clone(), gpu.staging(name, bytes));
        Ok(Self { part: part.clone(), on_device, staging, on_host: vec![0; bytes] })
    }
}

fn bind(gpu: &Gpu, pipeline: &ComputePipeline, buffers: &[Held]) -> Vec<(u32, BindGroup)> {
    let mut groups: BTreeMap<u32, Vec<BindGroupEntry>> = BTreeMap::new();
    for held in buffers {
        if let Some((group, binding)) = held.described.slot {
            let resource = held.on_device.as_entire_binding();
            groups.entry(group).or_default().push(BindGroupEntry { binding, resource });
        }
    }
    let make = |(index, entries): (u32, Vec<BindGroupEntry>)| {
        let layout = &pipeline.get_bind_group_layout(index);
        (index, gpu.device.create_bind_group(&BindGroupDescriptor { label: None, layout, entries: &entries }))
    };
    groups.into_iter().map(make).collect()
}

/// wgpu would refuse these too, but later and in its own terms.
fn check_limits(gpu: &Gpu, kernel: &Kernel) -> Result<()> {
    let (limits, adapter) = (gpu.device.limits(), &gpu.adapter.name);
    let (workgroups, most) = (kernel.dispatch.workgroups, limits.max_compute_workgroups_per_dimension);
    ensure!(
        workgroups.iter().all(|&count| count <= most),
        "it needs {workgroups:?} workgroups, and {adapter} allows {most} along each axis; use a larger \
         @workgroup_size, or spread them over two axes"
    );
    for Buffer { name, bytes, uniform, .. } in &kernel.buffers {
        let (kind, most) = match uniform {
            true => ("uniform", limits.max_uniform_buffer_binding_size),
            false => ("storage", limits.max_storage_buffer_binding_size),
        };
        let most = most.min(limits.max_buffer_size);
        ensure!(
            *bytes as u64 <= most,
            "`{name}` takes {bytes} bytes, and {adapter} allows {most} for a {kind} buffer; make it smaller"
        );
    }
    Ok(())
}
