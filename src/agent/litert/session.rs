//! One `.tflite` file, compiled, with the buffers of one signature.

use std::borrow::Cow;
use std::cell::OnceCell;
use std::ffi::{CString, c_char};
use std::rc::Rc;

use anyhow::{Context, Result, ensure};

use super::api::{self, Api, Handle, Layout, Owned, TensorType, string};
use super::value::{self, Array};
use crate::agent::denormals::Flushing;
use crate::agent::session::{self, Session};
use crate::wire::backend::LITERT_GPU;
use crate::wire::{DType, JobArm, JobGraph, Tensor};

/// A library, and its environment. Neither is ever freed.
#[derive(Clone, Copy)]
pub(super) struct Library {
    pub api: &'static Api,
    pub environment: Handle,
}

struct Port {
    name: String,
    kind: TensorType,
    /// For an input, the id of the values in its buffer.
    holds: Option<u64>,
}

/// Fields are dropped in this order.
pub(super) struct Compiled {
    pub handle: Owned,
    _options: Owned,
    _model: Owned,
}

pub(super) struct LiteSession {
    /// The inputs' and then the outputs'. Empty until the first run.
    buffers: Vec<Owned>,
    handles: Vec<Handle>,
    pub compiled: Rc<Compiled>,
    library: Library,
    signature: usize,
    inputs: Vec<Port>,
    outputs: Vec<Port>,
    is_on_gpu: bool,
}

/// Each is a name and some TOML. LiteRT passes over a name that it does not know, and the CPU's changed in 2.4.
fn opaque_options(arm: &JobArm, profiles: bool) -> [(&'static std::ffi::CStr, String); 4] {
    let threads = format!("num_threads = {}\n", arm.options.threads);
    let precision =
        if arm.options.provider.get("precision").is_some_and(|precision| precision == "fp16") { 1 } else { 2 };
    [
        (c"cpu_options", threads.clone()),
        (c"xnnpack", threads),
        (c"gpu_options", format!("precision = {precision}\n")),
        (c"runtime_options_string", format!("enable_profiling = {profiles}\nerror_reporter_mode = 2\n")),
    ]
}

unsafe extern "C" fn free_text(text: *mut c_char) {
    // SAFETY: LiteRT hands back, once, what `CString::into_raw` gave.
    drop(unsafe { CString::from_raw(text) });
}

impl LiteSession {
    pub(super) fn load(library: Library, arm: &JobArm, graph: &JobGraph, profiles: bool) -> Result<Self> {
        let (api, is_on_gpu) = (library.api, arm.backend == LITERT_GPU.name);
        let path = CString::new(graph.path.to_string_lossy().as_bytes())?;
        let _flushing = Flushing::set(false);
        // SAFETY: every handle comes from this library, and lives as long as the model or the compiled model that holds it.
        unsafe {
            let model = Owned(api.model(library.environment, path.as_ptr())?, api.free_model);
            let options = Owned(api.options()?, api.free_options);
            api.set_accelerators(options.0, if is_on_gpu { api::CPU | api::GPU } else { api::CPU })?;
            for (name, text) in opaque_options(arm, profiles) {
                api.add_options(
                    options.0,
                    api.opaque_options(name.as_ptr(), CString::new(text)?.into_raw(), free_text)?,
                )?;
            }
            let why = if is_on_gpu {
                "LiteRT found no GPU, or cannot run one of the model's operators"
            } else {
                "LiteRT cannot run one of the model's operators"
            };
            let handle = Owned(api.compile(library.environment, model.0, options.0).context(why)?, api.free_compiled);

            let keys = (0..api.signature_count(model.0)?)
                .map(|index| Ok(string(api.signature_key(api.signature(model.0, index)?)?)));
            let (keys, wanted) = (keys.collect::<Result<Vec<_>>>()?, arm.options.config.get("signature"));
            let signature =
                keys.iter().position(|key| key == wanted.map_or("serving_default", String::as_str)).unwrap_or(0);
            let own = api.signature(model.0, signature)?;
            let port = |name, tensor| Ok(Port { name: string(name), kind: api.tensor_type(tensor)?, holds: None });
            let inputs =
                (0..api.input_count(own)?).map(|at| port(api.input_name(own, at)?, api.input_tensor(own, at)?));
            let outputs =
                (0..api.output_count(own)?).map(|at| port(api.output_name(own, at)?, api.output_tensor(own, at)?));
            let (inputs, outputs) = (inputs.collect::<Result<_>>()?, outputs.collect::<Result<_>>()?);
            let compiled = Rc::new(Compiled { handle, _options: options, _model: model });
            Ok(Self {
                buffers: Vec::new(),
                handles: Vec::new(),
                compiled,
                library,
                signature,
                inputs,
                outputs,
                is_on_gpu,
            })
        }
    }

    /// Makes the buffers anew, for inputs of these shapes.
    fn allocate(&mut self, inputs: &[Cow<'_, Array>]) -> Result<()> {
        let (api, compiled, signature) = (self.library.api, self.compiled.handle.0, self.signature);
        // SAFETY: the handles are live, and each pointer is to as many values as its count says.
        unsafe {
            for (index, (port, input)) in self.inputs.iter_mut().zip(inputs).enumerate() {
                let (sizes, layout) =
                    (Vec::from_iter(input.tensor.shape().iter().map(|&size| size as i32)), &mut port.kind.layout);
                if sizes != layout.sizes() {
                    let fits = sizes.len() == layout.sizes().len()
                        && api.resize(compiled, signature, index, sizes.as_ptr(), sizes.len()).is_ok();
                    ensure!(
                        fits,
                        "the input `{}` cannot take the shape {sizes:?}; it is {:?}",
                        port.name,
                        layout.sizes()
                    );
                    layout.dimensions[..sizes.len()].copy_from_slice(&sizes);
                }
                port.holds = None;
            }
            let mut layouts = vec![Layout::default(); self.outputs.len()];
            api.output_layouts(compiled, signature, layouts.len(), layouts.as_mut_ptr(), true)?;
            self.outputs.iter_mut().zip(layouts).for_each(|(port, layout)| port.kind.layout = layout);
            let needs = (0..self.inputs.len()).map(|at| api.input_needs(compiled, signature, at));
            let needs = needs.chain((0..self.outputs.len()).map(|at| api.output_needs(compiled, signature, at)));
            let buffer = |(port, needs): (&Port, Result<Handle>)| {
                Ok(Owned(api.buffer(self.library.environment, &port.kind, needs?)?, api.free_buffer))
            };
            self.buffers = self.inputs.iter().chain(&self.outputs).zip(needs).map(buffer).collect::<Result<_>>()?;
        }
        self.handles = self.buffers.iter().map(|buffer| buffer.0).collect();
        Ok(())
    }

    /// Lends a buffer's first `length` bytes on the host. On a GPU, locking waits for the queued work and moves the data.
    fn locked<T>(&self, buffer: usize, mode: i32, length: usize, with: impl FnOnce(&mut [u8]) -> T) -> Result<T> {
        let (api, buffer, mut address) = (self.library.api, self.handles[buffer], std::ptr::null_mut());
        // SAFETY: the buffer is live and at least this long, and nothing else uses it while it is locked.
        unsafe {
            ensure!(length <= api.buffer_bytes(buffer)?, "LiteRT's buffer is smaller than its tensor");
            api.lock(buffer, &raw mut address, mode)?;
            let result = with(if length == 0 { &mut [] } else { std::slice::from_raw_parts_mut(address, length) });
            api.unlock(buffer).map(|()| result)
        }
    }

    fn read(&self, output: usize) -> Result<Array> {
        let kind = &self.outputs[output].kind;
        let dtype = value::dtype(kind.element).context("it is not a tensor of numbers")?;
        let shape = kind.layout.sizes().iter().map(|&size| usize::try_from(size)).collect::<Result<Vec<_>, _>>()?;
        let bytes = self
            .locked(self.inputs.len() + output, api::READ, Tensor::byte_len(dtype, &shape)?, |bytes| bytes.to_vec())?;
        Tensor::from_bytes(dtype, shape, bytes).map(Array::from)
    }

    fn invoke(&mut self, inputs: &[Cow<'_, Array>]) -> Result<()> {
        let fits = |(port, input): (&Port, &Cow<Array>)| {
            port.kind.layout.sizes().iter().map(|&size| size as usize).eq(input.tensor.shape().iter().copied())
        };
        if self.buffers.is_empty() || !self.inputs.iter().zip(inputs).all(fits) {
            self.allocate(inputs)?;
        }
        for (index, input) in inputs.iter().enumerate() {
            // A GPU's pass includes its upload. On the CPU, an app would write its input in place.
            if self.inputs[index].holds.replace(input.id) != Some(input.id) || self.is_on_gpu {
                let bytes = input.tensor.bytes();
                self.locked(index, api::WRITE, bytes.len(), |buffer| buffer.copy_from_slice(bytes))?;
            }
        }
        let (fed, given) = self.handles.split_at(self.inputs.len());
        // SAFETY: the handles are live, and each pointer is to as many as its count says.
        unsafe {
            self.library.api.run(
                self.compiled.handle.0,
                self.signature,
                fed.len(),
                fed.as_ptr(),
                given.len(),
                given.as_ptr(),
            )
        }
    }
}

/// On the CPU, an output is copied out of its buffer only if it is asked for.
pub(super) struct Outputs<'a> {
    session: &'a LiteSession,
    read: OnceCell<Vec<Option<Array>>>,
}

impl Outputs<'_> {
    fn position(&self, name: &str) -> Option<usize> {
        self.session.outputs.iter().position(|port| port.name == name)
    }
}

impl session::Outputs<Array> for Outputs<'_> {
    fn get(&self, name: &str) -> Option<&Array> {
        let read = || (0..self.session.outputs.len()).map(|output| self.session.read(output).ok()).collect();
        self.read.get_or_init(read)[self.position(name)?].as_ref()
    }

    fn remove(&mut self, name: &str) -> Option<Array> {
        let position = self.get(name).and(self.position(name))?;
        self.read.get_mut()?[position].take()
    }
}

impl Session for LiteSession {
    type Value = Array;
    type Outputs<'a> = Outputs<'a>;

    fn inputs(&self) -> impl Iterator<Item = (&str, Option<DType>)> {
        self.inputs.iter().map(|port| (port.name.as_str(), value::dtype(port.kind.element)))
    }

    fn run(&mut self, inputs: &[Cow<'_, Array>]) -> Result<Outputs<'_>> {
        let _flushing = Flushing::set(false);
        self.invoke(inputs).map_err(|error| {
            // SAFETY: the handle is live, and what it gives is a C string.
            let said = unsafe { self.library.api.errors(self.compiled.handle.0).map(|text| string(text)) };
            match said.unwrap_or_default().lines().rfind(|line| !line.trim().is_empty()) {
                Some(said) => anyhow::anyhow!("{error:#}: {said}"),
                None => error,
            }
        })?;
        let read = OnceCell::new();
        if self.is_on_gpu {
            let all = (0..self.outputs.len()).map(|output| self.read(output).map(Some)).collect::<Result<_>>()?;
            read.get_or_init(|| all);
        }
        Ok(Outputs { session: self, read })
    }
}
