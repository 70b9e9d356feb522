//! An open device, whose errors become results where wgpu would panic.

use std::sync::{Arc, Mutex, PoisonError};

use anyhow::{Context, Result, anyhow};
use wgpu::{Buffer, BufferDescriptor, BufferUsages, CommandEncoder, DeviceDescriptor, Features, MapMode, PollType};

use super::adapters;
use crate::wire::Adapter;

#[derive(Clone)]
pub(crate) struct Gpu {
    pub device: wgpu::Device,
    pub queue: wgpu::Queue,
    pub adapter: Adapter,
    fault: Fault,
}

/// The first error since the last look. Later ones only follow from it.
#[derive(Clone, Default)]
struct Fault(Arc<Mutex<Option<String>>>);

impl Fault {
    fn note(&self, message: &str) {
        let one_line = || message.split_whitespace().collect::<Vec<_>>().join(" ");
        self.0.lock().unwrap_or_else(PoisonError::into_inner).get_or_insert_with(one_line);
    }
}

impl Gpu {
    /// With the adapter's own limits, and whatever it offers to compute shaders.
    pub(crate) fn open(adapter: &wgpu::Adapter) -> Result<Self> {
        let wanted = Features::TIMESTAMP_QUERY
            | Features::SHADER_F16
            | Features::SHADER_F64
            | Features::SHADER_I16
            | Features::SHADER_INT64
            | Features::SHADER_INT64_ATOMIC_MIN_MAX
            | Features::SHADER_INT64_ATOMIC_ALL_OPS
            | Features::SHADER_FLOAT32_ATOMIC
            | Features::SUBGROUP
            | Features::SUBGROUP_BARRIER;
        let descriptor = DeviceDescriptor {
            required_features: adapter.features() & wanted,
            required_limits: adapter.limits(),
            ..Default::default()
        };
        let described = adapters::describe(&adapter.get_info());
        let (device, queue) = pollster::block_on(adapter.request_device(&descriptor))
            .with_context(|| format!("cannot open {}", described.name))?;
        let fault = Fault::default();
        let (on_error, on_loss) = (fault.clone(), fault.clone());
        device.on_uncaptured_error(Arc::new(move |error: wgpu::Error| on_error.note(&error.to_string())));
        device.set_device_lost_callback(move |_, message| {
            on_loss.note(&format!("the GPU was lost, as happens when a dispatch runs for seconds: {message}"));
        });
        Ok(Self { device, queue, adapter: described, fault })
    }

    /// Fails if anything has since the last call.
    pub(crate) fn check(&self) -> Result<()> {
        let fault = self.fault.0.lock().unwrap_or_else(PoisonError::into_inner).take();
        fault.map_or(Ok(()), |message| Err(anyhow!(message)))
    }

    pub(crate) fn buffer(&self, label: &str, bytes: usize, usage: BufferUsages) -> Buffer {
        let size = bytes as u64;
        self.device.create_buffer(&BufferDescriptor { label: Some(label), size, usage, mapped_at_creation: false })
    }

    /// A buffer that results are copied to, for the host to read.
    pub(crate) fn staging(&self, label: &str, bytes: usize) -> Buffer {
        self.buffer(label, bytes, BufferUsages::MAP_READ | BufferUsages::COPY_DST)
    }

    /// Submits the commands that `record` makes, and waits until the queue is empty and `then_map` can be read.
    pub(crate) fn run<'a>(
        &self,
        record: impl FnOnce(&mut CommandEncoder),
        then_map: impl IntoIterator<Item = &'a Buffer>,
    ) -> Result<()> {
        let mut encoder = self.device.create_command_encoder(&Default::default());
        record(&mut encoder);
        let commands = encoder.finish();
        self.check()?;
        self.queue.submit([commands]);
        for buffer in then_map {
            let fault = self.fault.clone();
            buffer.map_async(MapMode::Read, .., move |mapped| {
                mapped.unwrap_or_else(|error| fault.note(&error.to_string()));
            });
        }
        let waited = self.device.poll(PollType::wait_indefinitely());
        self.check()?;
        waited.map(drop).context("cannot wait for the GPU")
    }
}

/// Copies out a buffer that [`Gpu::run`] mapped, and gives it back to the GPU.
pub(crate) fn read(mapped: &Buffer, into: &mut [u8]) -> Result<()> {
    into.copy_from_slice(&mapped.get_mapped_range(..).context("cannot read from the GPU")?);
    mapped.unmap();
    Ok(())
}
