//! The backends, by the names that plans, jobs and entries give them.

use std::fmt;
use std::sync::{Mutex, PoisonError};

/// What loads and runs a backend's models. The host and the agent each have a module for it.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum RuntimeId {
    OnnxRuntime,
    LiteRt,
    /// Any program that speaks the protocol.
    Plugin,
    /// WGSL compute shaders, through wgpu.
    Wgsl,
    /// Unity's, which the probe runs in place of the agent.
    Sentis,
    /// Proves that the seams are enough for another runtime.
    #[cfg(test)]
    Toy,
}

/// One way to run a model: a runtime, and the processor that it uses.
#[derive(Debug, PartialEq, Eq)]
pub struct Backend {
    pub name: &'static str,
    pub runtime: RuntimeId,
    /// Whether it computes on the CPU, in the process's own memory.
    pub is_on_cpu: bool,
    /// Whether a plan's `adapter` chooses its GPU.
    pub has_adapter: bool,
    /// Whether a profile gives the time of each operator.
    pub times_operators: bool,
    /// Whether it may crash on a free dimension, as XNNPACK in ONNX Runtime 1.29 does.
    pub needs_fixed_dims: bool,
    /// Whether it may run wholly on the CPU without a word, so that an arm fails unless its profile can be had.
    pub hides_fallback: bool,
    /// How to find the nodes that fell back to the CPU, where any can.
    pub placement: Option<Placement>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Placement {
    /// From the copies that the runtime adds to the graph, which it saves.
    Copies,
    /// From the order in which nodes ran. Such a backend takes whole parts of a graph, and copies inside them.
    Order,
}

/// Before a plugin's name, it makes the name of a backend.
pub(crate) const PLUGIN: &str = "plugin:";

/// Every backend but the plugins. The first is the default.
static BACKENDS: &[&Backend] = &[
    &CPU,
    &WEBGPU,
    &WGPU,
    &provider("cuda", Placement::Copies),
    &provider("coreml", Placement::Order),
    &provider("directml", Placement::Copies),
    &provider("nnapi", Placement::Order),
    &Backend {
        is_on_cpu: true,
        times_operators: true,
        needs_fixed_dims: true,
        ..provider("xnnpack", Placement::Copies)
    },
    &provider("qnn", Placement::Order),
    &Backend { is_on_cpu: true, ..Backend::new("sentis-cpu", RuntimeId::Sentis) },
    &sentis_gpu("sentis-gpu-compute"),
    &SENTIS_PIXEL,
    &LITERT_CPU,
    &LITERT_GPU,
    #[cfg(test)]
    &TOY,
];

pub(crate) const CPU: Backend =
    Backend { is_on_cpu: true, times_operators: true, ..Backend::new("cpu", RuntimeId::OnnxRuntime) };
pub(crate) const WEBGPU: Backend = Backend { has_adapter: true, ..provider("webgpu", Placement::Copies) };
pub(crate) const WGPU: Backend = Backend { has_adapter: true, ..Backend::new("wgpu", RuntimeId::Wgsl) };
pub(crate) const LITERT_CPU: Backend =
    Backend { is_on_cpu: true, times_operators: true, ..Backend::new("litert-cpu", RuntimeId::LiteRt) };
pub(crate) const LITERT_GPU: Backend = Backend {
    hides_fallback: true,
    placement: Some(Placement::Order),
    ..Backend::new("litert-gpu", RuntimeId::LiteRt)
};
pub(crate) const SENTIS_PIXEL: Backend = sentis_gpu("sentis-gpu-pixel");
#[cfg(test)]
pub(crate) const TOY: Backend = Backend { is_on_cpu: true, ..Backend::new("toy", RuntimeId::Toy) };

const fn provider(name: &'static str, placement: Placement) -> Backend {
    Backend { placement: Some(placement), ..Backend::new(name, RuntimeId::OnnxRuntime) }
}

const fn sentis_gpu(name: &'static str) -> Backend {
    Backend { placement: Some(Placement::Order), ..Backend::new(name, RuntimeId::Sentis) }
}

impl Backend {
    /// One that is off the CPU, and tells nothing of where its time goes.
    const fn new(name: &'static str, runtime: RuntimeId) -> Self {
        Self {
            name,
            runtime,
            is_on_cpu: false,
            has_adapter: false,
            times_operators: false,
            needs_fixed_dims: false,
            hides_fallback: false,
            placement: None,
        }
    }

    /// Whether it runs in a Unity player, whose models are built in, and not in the agent.
    pub(crate) fn is_in_player(&self) -> bool {
        self.runtime == RuntimeId::Sentis
    }

    /// `None` for a name from a later release's entry, or from a log.
    pub fn named(name: &str) -> Option<&'static Self> {
        if name.starts_with(PLUGIN) {
            return Some(Self::of_plugin(name));
        }
        BACKENDS.iter().copied().find(|backend| backend.name == name)
    }

    fn of_plugin(name: &str) -> &'static Self {
        static MET: Mutex<Vec<&Backend>> = Mutex::new(Vec::new());
        let mut met = MET.lock().unwrap_or_else(PoisonError::into_inner);
        met.iter().copied().find(|backend| backend.name == name).unwrap_or_else(|| {
            let backend =
                Box::leak(Box::new(Self { is_on_cpu: true, ..Self::new(name.to_owned().leak(), RuntimeId::Plugin) }));
            met.push(backend);
            backend
        })
    }

    pub fn names() -> Vec<&'static str> {
        BACKENDS.iter().map(|backend| backend.name).collect()
    }
}

impl fmt::Display for Backend {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name)
    }
}
