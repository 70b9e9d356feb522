//! A pass that runs a whole recording through a stateful model, chunk by chunk.

use anyhow::{Context, Result, ensure};

use super::graph::Graph;
use crate::agent::Loaded;
use crate::agent::session::{Outputs, Session, Value};
use crate::wire::{DType, Phases, Stream, Tensor, Tensors};

pub(crate) struct Streamer<S: Session> {
    /// Each of the graph's inputs, in its order.
    inputs: Vec<(String, Source<S::Value>)>,
    windows: Vec<S::Value>,
    program: Stream,
    graph: Graph<S>,
}

enum Source<V> {
    Window,
    Constant(V),
    /// `output` of the chunk before, or `zero` for the first.
    State {
        output: String,
        zero: V,
    },
}

impl<S: Session> Streamer<S> {
    pub(crate) fn new(graph: Graph<S>, program: Stream) -> Self {
        Self { inputs: Vec::new(), windows: Vec::new(), program, graph }
    }

    /// Shows each chunk's output to `take`. No state outlives the pass.
    fn stream(&mut self, mut take: impl FnMut(&S::Value) -> Result<()>) -> Result<()> {
        let Self { inputs, windows, program, graph } = self;
        let mut carried: Vec<Option<S::Value>> = inputs.iter().map(|_| None).collect();
        for window in windows.iter() {
            let values = inputs.iter().zip(&carried).map(|((name, source), latest)| match (source, latest) {
                (_, Some(latest)) => graph.adopt(name, latest),
                (Source::Window, None) => Ok(window.lend()),
                (Source::Constant(value) | Source::State { zero: value, .. }, None) => Ok(value.lend()),
            });
            let values = values.collect::<Result<Vec<_>>>()?;
            let mut outputs = graph.session.run(&values)?;
            drop(values);
            let missing = |output: &str| format!("the model gave no output `{output}`");
            take(outputs.get(&program.output).with_context(|| missing(&program.output))?)?;
            for ((_, source), latest) in inputs.iter().zip(&mut carried) {
                if let Source::State { output, .. } = source {
                    *latest = Some(outputs.remove(output).with_context(|| missing(output))?);
                }
            }
        }
        Ok(())
    }

    fn source(&self, name: &str, input: &Tensors) -> Result<Source<S::Value>> {
        Ok(match self.program.state.iter().find(|carried| carried.input == name) {
            Some(carried) => {
                let zeros = vec![0; Tensor::byte_len(DType::U8, &carried.shape)?];
                let zero = self.graph.value(name, &Tensor::from_bytes(DType::U8, carried.shape.clone(), zeros)?)?;
                Source::State { output: carried.output.clone(), zero }
            }
            None if name == self.program.input => Source::Window,
            None => Source::Constant(self.graph.fed(name, input)?),
        })
    }
}

impl<S: Session> Loaded for Streamer<S> {
    fn feed(&mut self, input: &Tensors) -> Result<()> {
        self.windows.clear();
        let program = &self.program;
        let sound = input.get(&program.windows).context("the input has no sound")?;
        let each = Tensor::byte_len(sound.dtype(), &program.shape)?;
        for row in sound.bytes().chunks(each.max(1)) {
            let window = Tensor::from_bytes(sound.dtype(), program.shape.clone(), row.to_vec())?;
            self.windows.push(self.graph.value(&program.input, &window)?);
        }
        let sources = self.graph.inputs().map(|name| Ok((name.to_owned(), self.source(name, input)?)));
        self.inputs = sources.collect::<Result<_>>()?;
        Ok(())
    }

    fn pass(&mut self) -> Result<()> {
        self.stream(|_| Ok(()))
    }

    fn phases(&mut self) -> Result<Option<Phases>> {
        self.graph.session.meter().map(|meter| meter.measure(|| self.pass())).transpose()
    }

    fn outputs(&mut self) -> Result<Tensors> {
        let name = self.program.output.clone();
        let (mut form, mut data) = (None, Vec::new());
        self.stream(|value| {
            let tensor = value.to_tensor()?.with_context(|| format!("`{name}` is not a numeric tensor"))?;
            let (_, shape) = form.get_or_insert_with(|| (tensor.dtype(), tensor.shape().to_vec()));
            ensure!(
                shape == tensor.shape(),
                "`{name}` is {shape:?} for one chunk and {:?} for another",
                tensor.shape()
            );
            data.extend_from_slice(tensor.bytes());
            Ok(())
        })?;
        let (dtype, shape) = form.context("the input has no chunk")?;
        Ok(Tensors(vec![(name, Tensor::from_bytes(dtype, [vec![self.windows.len()], shape].concat(), data)?)]))
    }
}
