//! One model file in a session: how the session is made and run.

use std::sync::Arc;

use anyhow::{Result, ensure};
use ort::session::builder::GraphOptimizationLevel;
use ort::session::{HasSelectedOutputs, OutputSelector, RunOptions, Session, SessionInputValue, SessionOutputs};
use ort::value::DynValue;

use super::bound::{Bound, Cache, Named};
use super::error::plain;
use super::profile::Trace;
use super::providers::Providers;
use super::values;
use crate::agent::denormals::{CAN_FLUSH, Flushing};
use crate::agent::session::{self, Meter};
use crate::wire::{Backend, DType, FLUSH_DENORMALS, JobArm, JobGraph, Optimization, Residence};

/// An idle thread pool spins by default, which would slow the arm whose turn it is.
const STOP_SPINNING: &str = "session.force_spinning_stop";

/// Config entries that would contradict an option that the entry records, each with that option.
const OVERRIDING: [(&str, &str); 2] =
    [("session.intra_op_num_threads", "threads"), ("session.graph_optimization_level", "optimization")];

/// The outputs of one run. They are on the host, but for a cache that stays on the device.
pub(crate) enum Outputs<'a> {
    Ordinary(SessionOutputs<'a>),
    Bound(Named),
}

impl session::Outputs<DynValue> for Outputs<'_> {
    fn get(&self, name: &str) -> Option<&DynValue> {
        match self {
            Self::Ordinary(outputs) => outputs.get(name),
            Self::Bound(outputs) => session::Outputs::get(outputs, name),
        }
    }

    fn remove(&mut self, name: &str) -> Option<DynValue> {
        match self {
            Self::Ordinary(outputs) => outputs.remove(name),
            Self::Bound(outputs) => session::Outputs::remove(outputs, name),
        }
    }
}

pub(crate) struct OrtSession {
    /// Before the session, so that it is dropped first.
    bound: Option<Bound>,
    session: Session,
    wanted: RunOptions<HasSelectedOutputs>,
    outputs: Vec<String>,
    flush_denormals: bool,
    trace: Option<Arc<Trace>>,
}

impl OrtSession {
    pub(crate) fn load(
        providers: &mut Providers,
        arm: &JobArm,
        graph: &JobGraph,
        meter: &Meter,
        trace: Option<Arc<Trace>>,
    ) -> Result<Self> {
        let options = &arm.options;
        ensure!(
            options.config.get(STOP_SPINNING).is_none_or(|value| value == "1"),
            "`{STOP_SPINNING}` must stay 1: this arm's idle threads would slow the others"
        );
        for (key, option) in OVERRIDING {
            ensure!(!options.config.contains_key(key), "set the variant's `{option}` in place of `{key}`");
        }
        let level = match options.optimization {
            Optimization::None => GraphOptimizationLevel::Disable,
            Optimization::Basic => GraphOptimizationLevel::Level1,
            Optimization::Extended => GraphOptimizationLevel::Level2,
            Optimization::All => GraphOptimizationLevel::All,
        };
        let mut builder = Session::builder(&providers.environment).map_err(plain)?;
        builder = builder.with_optimization_level(level).map_err(plain)?;
        builder = builder.with_intra_threads(options.threads).map_err(plain)?;
        for (name, &size) in &graph.dims {
            builder = builder.with_dimension_override(name, size as i64).map_err(plain)?;
        }
        let mut config = options.config.clone();
        config.insert(STOP_SPINNING.into(), "1".into());
        // XNNPACK has a thread pool of its own, which the runtime's would compete with while it spins.
        if arm.backend == "xnnpack" {
            config.entry("session.intra_op.allow_spinning".into()).or_insert("0".into());
        }
        for (key, value) in &config {
            builder = builder.with_config_entry(key, value).map_err(plain)?;
        }
        if let Some(trace) = &trace {
            builder = trace.configure(builder)?;
        }
        let flush_denormals = config.get(FLUSH_DENORMALS).is_some_and(|value| value == "1");
        ensure!(
            CAN_FLUSH || !flush_denormals,
            "ONNX Runtime ignores `flush_denormals` on {}; it works only on x86",
            std::env::consts::ARCH
        );
        let _flushing = Flushing::set(flush_denormals);
        let (mut builder, memory) = providers.attach(builder, arm)?;
        // By path, or external data is not found.
        let session = builder.commit_from_file(&graph.path).map_err(plain)?;
        let selector = graph.outputs.iter().fold(OutputSelector::no_default(), OutputSelector::with);
        let wanted = RunOptions::new().map_err(plain)?.with_outputs(selector);
        let cache = Cache { names: arm.program.cache_names(), stays: options.kv_cache == Some(Residence::Device) };
        ensure!(
            !cache.stays || memory.is_some() || Backend::named(&arm.backend).is_some_and(|backend| backend.is_on_cpu),
            "benchctl cannot place tensors on this provider's device, so the cache cannot stay there"
        );
        let bound = memory
            .map(|memory| Bound::new(&session, &providers.environment, memory, cache, meter.clone()))
            .transpose()?;
        Ok(Self { bound, session, wanted, outputs: graph.outputs.clone(), flush_denormals, trace })
    }
}

impl session::Session for OrtSession {
    type Value = DynValue;
    type Outputs<'a> = Outputs<'a>;

    fn inputs(&self) -> impl Iterator<Item = (&str, Option<DType>)> {
        self.session.inputs().iter().map(|port| (port.name(), port.dtype().tensor_type().and_then(values::dtype)))
    }

    fn run(&mut self, inputs: &[SessionInputValue<'_>]) -> Result<Outputs<'_>> {
        if let Some(trace) = &self.trace {
            trace.before_run(&mut self.session)?;
        }
        let _flushing = Flushing::set(self.flush_denormals);
        if let Some(bound) = &mut self.bound
            && let Some(outputs) = bound.run(&mut self.session, inputs, &self.outputs)?
        {
            return Ok(Outputs::Bound(outputs));
        }
        self.session.run_with_options(inputs, &self.wanted).map(Outputs::Ordinary).map_err(plain)
    }

    fn output_shapes(&self) -> Vec<(String, Vec<i64>)> {
        let ports = self.session.outputs().iter();
        ports.filter_map(|port| Some((port.name().to_owned(), port.dtype().tensor_shape()?.to_vec()))).collect()
    }

    fn meter(&self) -> Option<Meter> {
        self.bound.as_ref().map(|bound| bound.meter.clone())
    }
}
