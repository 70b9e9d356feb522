//! The length of a dispatch by the GPU's own clock.

use anyhow::Result;
use wgpu::{Buffer, BufferUsages, ComputePassTimestampWrites, Features, QuerySet, QuerySetDescriptor, QueryType};

use super::device::{self, Gpu};

/// A start and an end.
const COUNT: u32 = 2;
const BYTES: usize = COUNT as usize * size_of::<u64>();

pub(crate) struct Timestamps {
    queries: QuerySet,
    resolved: Buffer,
    staging: Buffer,
}

impl Timestamps {
    /// `None` where the adapter has no timestamp queries.
    pub(crate) fn new(gpu: &Gpu) -> Option<Self> {
        let descriptor = QuerySetDescriptor { label: None, ty: QueryType::Timestamp, count: COUNT };
        gpu.device.features().contains(Features::TIMESTAMP_QUERY).then(|| Self {
            queries: gpu.device.create_query_set(&descriptor),
            resolved: gpu.buffer("timestamps", BYTES, BufferUsages::QUERY_RESOLVE | BufferUsages::COPY_SRC),
            staging: gpu.staging("timestamps", BYTES),
        })
    }

    pub(crate) fn writes(&self) -> ComputePassTimestampWrites<'_> {
        ComputePassTimestampWrites {
            query_set: &self.queries,
            beginning_of_pass_write_index: Some(0),
            end_of_pass_write_index: Some(1),
        }
    }

    /// The nanoseconds between the latest writes. `None` where the driver left one out, or its counter started again.
    pub(crate) fn read(&self, gpu: &Gpu) -> Result<Option<u64>> {
        let resolve = |encoder: &mut wgpu::CommandEncoder| {
            encoder.resolve_query_set(&self.queries, 0..COUNT, &self.resolved, 0);
            encoder.copy_buffer_to_buffer(&self.resolved, 0, &self.staging, 0, BYTES as u64);
        };
        gpu.run(resolve, [&self.staging])?;
        let mut ticks = [[0; size_of::<u64>()]; COUNT as usize];
        device::read(&self.staging, ticks.as_flattened_mut())?;
        let [start, end] = ticks.map(u64::from_le_bytes);
        let period = f64::from(gpu.queue.get_timestamp_period());
        Ok((0 < start && start <= end && end < u64::MAX).then(|| ((end - start) as f64 * period) as u64))
    }
}
