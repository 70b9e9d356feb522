//! Runs a graph with its tensors placed on the GPU by hand: to fence a pass into its phases, and to
//! leave a decoder's cache there.
//!
//! A bound run only queues its work, and `synchronize_outputs` does not wait for it. Reading from
//! the device does, so a fence is the read of one element.

use std::time::Instant;

use anyhow::{Context, Result};
use ort::AsPointer;
use ort::environment::Environment;
use ort::memory::{Allocator, MemoryInfo};
use ort::session::{Session, SessionInputValue};
use ort::sys::{OrtMemoryInfo, OrtMemoryInfoDeviceType, OrtSession, OrtStatusPtr};
use ort::value::{DynTensor, DynTensorValueType, DynValue, TensorElementType, ValueType};

use super::error::{checked, plain};
use crate::agent::session::Meter;

/// The inputs and outputs that are a decoder's key-value cache.
#[derive(Default)]
pub(crate) struct Cache {
    pub names: Vec<String>,
    pub stays: bool,
}

/// It must be dropped before its session, as must every value that it has placed.
pub(crate) struct Bound {
    /// One element on the device, and room for it on the host.
    fence: (DynValue, DynValue),
    /// 16 bytes on the host, and room for them on the device.
    least_upload: (DynValue, DynValue),
    allocator: Allocator,
    /// The session's own, which reuses memory as an ordinary pass does. Fresh pages would count as readback.
    host: Allocator,
    environment: Environment,
    memory: MemoryInfo<'static>,
    /// The inputs and outputs that the session has on the device. Shapes and the like stay on the host.
    placed: Vec<String>,
    cache: Cache,
    pub meter: Meter,
}

pub(crate) type Named = Vec<(String, DynValue)>;

impl Bound {
    pub(crate) fn new(
        session: &Session,
        environment: &Environment,
        memory: MemoryInfo<'static>,
        cache: Cache,
        meter: Meter,
    ) -> Result<Self> {
        let allocator = Allocator::new(session, memory.to_owned()).map_err(plain)?;
        let floats = |allocator, count: i64| {
            DynTensor::new(allocator, TensorElementType::Float32, [count]).map(DynTensor::into_dyn).map_err(plain)
        };
        let plain_host = Allocator::default();
        let fence = (floats(&allocator, 1)?, floats(&plain_host, 1)?);
        let least_upload = (floats(&plain_host, 4)?, floats(&allocator, 4)?);
        let mut placed = on_device(session, session.inputs(), ort::api().SessionGetMemoryInfoForInputs)?;
        placed.extend(on_device(session, session.outputs(), ort::api().SessionGetMemoryInfoForOutputs)?);
        let host = Allocator::new(session, MemoryInfo::default()).map_err(plain)?;
        Ok(Self {
            fence,
            least_upload,
            allocator,
            host,
            environment: environment.clone(),
            memory,
            placed,
            cache,
            meter,
        })
    }

    /// `None` where an ordinary run will do.
    pub(crate) fn run(
        &mut self,
        session: &mut Session,
        inputs: &[SessionInputValue<'_>],
        outputs: &[String],
    ) -> Result<Option<Named>> {
        let mut phases = self.meter.replace(None);
        if phases.is_none() && !self.cache.stays {
            return Ok(None);
        }
        let fenced = phases.is_some();
        let mut binding = session.create_binding().map_err(plain)?;
        // A fence has a cost of its own, which an ordinary pass does not pay.
        let empty = if fenced { self.fence().and_then(|()| timed(|| self.fence()))? } else { 0 };
        let mut upload = |is_cache: bool| -> Result<u64> {
            let ports = session.inputs().iter().map(|port| port.name()).zip(inputs);
            let mut moves = Vec::new();
            for (name, value) in ports.filter(|(name, _)| self.is_cache(name) == is_cache) {
                if fenced && self.is_placed(name) && is_on_host(value) {
                    moves.push((name, &**value, room_for(value, &self.allocator)?));
                } else {
                    binding.bind_input(name, value).map_err(plain)?;
                }
            }
            let ns = if moves.is_empty() { 0 } else { self.upload(moves.iter().map(|(_, from, to)| (*from, to)))? };
            moves.iter().try_for_each(|(name, _, copy)| binding.bind_input(*name, copy).map_err(plain))?;
            Ok(ns)
        };
        let (uploaded, cache_up) = (upload(false)?, upload(true)?);

        let mut values = Vec::new();
        let compute = timed(|| {
            for name in outputs {
                let memory = if self.is_placed(name) { &self.memory } else { &MemoryInfo::default() };
                binding.bind_output_to_device(name, memory).map_err(plain)?;
            }
            values.extend(
                session.run_binding(&binding).map_err(plain)?.into_iter().map(|(name, value)| (name.to_owned(), value)),
            );
            if fenced { self.fence() } else { Ok(()) }
        })?;
        let mut read = |is_cache: bool| {
            let group = values.iter_mut().filter(|(name, value)| self.is_cache(name) == is_cache && !is_on_host(value));
            timed(|| {
                group.into_iter().try_for_each(|(_, value)| self.copy(value, &self.host).map(|copy| *value = copy))
            })
        };
        let (read_back, cache_down) = (read(false)?, if self.cache.stays { 0 } else { read(true)? });

        if let Some(phases) = &mut phases {
            phases.upload += uploaded + cache_up;
            phases.compute += compute.saturating_sub(empty);
            phases.readback += read_back + cache_down;
            if !self.cache.names.is_empty() && !self.cache.stays {
                *phases.kv_cache.get_or_insert(0) += cache_up + cache_down;
            }
        }
        self.meter.replace(phases);
        Ok(Some(values))
    }

    fn is_cache(&self, name: &str) -> bool {
        self.cache.names.iter().any(|own| own == name)
    }

    fn is_placed(&self, name: &str) -> bool {
        self.placed.iter().any(|own| own == name)
    }

    /// Returns when all that was queued has been done.
    fn fence(&self) -> Result<()> {
        self.transfer(&self.fence.0, &self.fence.1)
    }

    /// What these copies to the device cost beyond the least upload. Any upload that is waited for by
    /// itself has a fixed cost, which an ordinary pass does not pay.
    fn upload<'a>(&self, mut copies: impl Iterator<Item = (&'a DynValue, &'a DynValue)>) -> Result<u64> {
        // Allocating queues work of its own, which must not count as part of the least upload.
        self.fence()?;
        let least = timed(|| self.transfer(&self.least_upload.0, &self.least_upload.1).and_then(|()| self.fence()))?;
        let ns = timed(|| copies.try_for_each(|(from, to)| self.transfer(from, to)).and_then(|()| self.fence()))?;
        Ok(ns.saturating_sub(least))
    }

    fn copy(&self, value: &DynValue, allocator: &Allocator) -> Result<DynValue> {
        let copy = room_for(value, allocator)?;
        self.transfer(value, &copy)?;
        Ok(copy)
    }

    fn transfer(&self, from: &DynValue, to: &DynValue) -> Result<()> {
        if from.dtype().tensor_shape().is_some_and(|shape| shape.contains(&0)) {
            return Ok(());
        }
        let (from, mut to) = (from.ptr(), to.ptr());
        // SAFETY: both are live tensors of one type and shape, and nothing else is using the second's data.
        checked(unsafe {
            (ort::api().CopyTensors)(
                self.environment.ptr().cast_mut(),
                &raw const from,
                &raw mut to,
                std::ptr::null_mut(),
                1,
            )
        })
    }
}

/// A tensor of the same type and shape. `DynTensor::new` would fill host memory with zeros, and that would count as readback.
fn room_for(like: &DynValue, allocator: &Allocator) -> Result<DynValue> {
    let ValueType::Tensor { ty, shape, .. } = like.dtype() else { anyhow::bail!("only tensors can be moved") };
    let mut value = std::ptr::null_mut();
    // SAFETY: the allocator and shape are live, and the new value's one owner is the wrapper. Its
    // data is written by the caller's copy before anything reads it.
    unsafe {
        checked((ort::api().CreateTensorAsOrtValue)(
            allocator.ptr().cast_mut(),
            shape.as_ptr(),
            shape.len(),
            (*ty).into(),
            &raw mut value,
        ))?;
        Ok(DynValue::from_ptr(std::ptr::NonNull::new(value).context("the runtime made no tensor")?, Some(allocator)))
    }
}

fn is_on_host(value: &DynValue) -> bool {
    value.view().downcast::<DynTensorValueType>().ok().is_none_or(|tensor| tensor.memory_info().is_cpu_accessible())
}

fn timed(work: impl FnOnce() -> Result<()>) -> Result<u64> {
    let start = Instant::now();
    work()?;
    Ok(start.elapsed().as_nanos() as u64)
}

type Locate = unsafe extern "system" fn(*const OrtSession, *mut *const OrtMemoryInfo, usize) -> OrtStatusPtr;

fn on_device(session: &Session, ports: &[ort::value::Outlet], locate: Locate) -> Result<Vec<String>> {
    let mut memories = vec![std::ptr::null(); ports.len()];
    // SAFETY: there is room for one pointer a port, and they stay valid as long as the session.
    checked(unsafe { locate(session.ptr(), memories.as_mut_ptr(), ports.len()) })?;
    let is_on_device = |memory: *const OrtMemoryInfo| {
        let mut kind = OrtMemoryInfoDeviceType::OrtMemoryInfoDeviceType_CPU;
        if !memory.is_null() {
            // SAFETY: as above.
            unsafe { (ort::api().MemoryInfoGetDeviceType)(memory, &raw mut kind) };
        }
        kind != OrtMemoryInfoDeviceType::OrtMemoryInfoDeviceType_CPU
    };
    Ok(ports
        .iter()
        .zip(memories)
        .filter(|&(_, memory)| is_on_device(memory))
        .map(|(port, _)| port.name().to_owned())
        .collect())
}
