//! What each adapter charges for a pass that computes nothing.

use std::time::Instant;

use anyhow::Result;

use super::adapters;
use super::device::Gpu;
use super::kernel::Pipeline;
use crate::agent::Loaded;
use crate::wire::{Buffer, DType, Dispatch, Floors, Kernel, Part, Phases, Surveyed, Tensor, Tensors};

const SHADER: &str = "@group(0) @binding(0) var<storage, read_write> data: array<u32>;
                      @compute @workgroup_size(1) fn main() { data[0] += 1u; }";
const DATA: &str = "data";

/// Enough that the round trip is a small part of moving it, and within every adapter's limits.
const LARGE_BYTES: usize = 32 << 20;
/// The first passes compile the shader and touch the memory.
const WARMUP: usize = 2;
const ROUND_TRIPS: usize = 101;
const TRANSFERS: usize = 7;

pub(crate) fn survey() -> Vec<Surveyed> {
    let one = |adapter: &wgpu::Adapter| {
        let floors = Gpu::open(adapter).and_then(|gpu| measure(&gpu));
        let error = floors.as_ref().err().map(|error| format!("{error:#}"));
        Surveyed { adapter: adapters::describe(&adapter.get_info()), floors: floors.ok(), error }
    };
    adapters::all().iter().map(one).collect()
}

fn measure(gpu: &Gpu) -> Result<Floors> {
    let mut small = idle(gpu, size_of::<u32>())?;
    let trips = (0..ROUND_TRIPS).map(|_| {
        let start = Instant::now();
        small.pass().map(|()| start.elapsed().as_nanos() as u64)
    });
    let round_trip_ns = middle(trips.collect::<Result<_>>()?);
    let mut large = idle(gpu, LARGE_BYTES)?;
    let transfers = (0..TRANSFERS).filter_map(|_| large.phases().transpose()).collect::<Result<Vec<_>>>()?;
    let rate = |ns: fn(&Phases) -> u64| LARGE_BYTES as f64 * 1e9 / middle(transfers.iter().map(ns).collect()) as f64;
    Ok(Floors {
        round_trip_ns,
        upload_bytes_per_second: rate(|phases| phases.upload),
        readback_bytes_per_second: rate(|phases| phases.readback),
    })
}

/// A warm kernel that moves this much each way, and touches one number of it.
fn idle(gpu: &Gpu, bytes: usize) -> Result<Pipeline> {
    let parts = vec![Part { name: DATA.into(), offset: 0, dtype: DType::U8, shape: vec![bytes] }];
    let buffer = Buffer { name: DATA.into(), slot: Some((0, 0)), uniform: false, bytes, uploaded: true, parts };
    let kernel = Kernel { dispatch: Dispatch { entry: "main".into(), workgroups: [1; 3] }, buffers: vec![buffer] };
    let mut pipeline = Pipeline::new(gpu, SHADER, &kernel, &[DATA.into()])?;
    pipeline.feed(&Tensors(vec![(DATA.into(), Tensor::from_bytes(DType::U8, vec![bytes], vec![1; bytes])?)]))?;
    (0..WARMUP).try_for_each(|_| pipeline.pass())?;
    Ok(pipeline)
}

fn middle(mut ns: Vec<u64>) -> u64 {
    ns.sort_unstable();
    ns.get(ns.len() / 2).map_or(1, |&ns| ns.max(1))
}
