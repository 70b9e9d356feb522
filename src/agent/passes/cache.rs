//! Steps of a decoder whose graphs take and give their key-value cache.

use std::collections::HashMap;

use anyhow::{Context, Result, ensure};

use super::graph::Graph;
use super::steps::{Logits, Steps};
use crate::agent::session::{Input, Meter, Outputs, Session, Value};
use crate::wire::{DType, Decode, Supply, Tensor, Tensors};

pub(crate) struct Cached<S: Session> {
    /// What the encoder takes.
    windows: Vec<S::Value>,
    state: State<S>,
    program: Decode,
    graphs: Vec<Graph<S>>,
}

/// What one window's loop carries from step to step.
struct State<S: Session> {
    has_begun: bool,
    /// How many tokens the cache covers.
    cached: usize,
    encoded: Option<S::Value>,
    cache: HashMap<String, S::Value>,
}

impl<S: Session> State<S> {
    fn empty() -> Self {
        Self { has_begun: false, cached: 0, encoded: None, cache: HashMap::new() }
    }

    fn value(
        &self,
        graph: &Graph<S>,
        (input, supply): &(String, Supply),
        tokens: &[u32],
        rows: usize,
    ) -> Result<Input<'_, S>> {
        let (all, new) = (tokens.len(), self.cached..tokens.len());
        let whole = |shape: Vec<usize>, values: &mut dyn Iterator<Item = usize>| {
            Tensor::from_values(DType::I64, shape, values.map(|value| value as f64))
        };
        let made = match supply {
            Supply::NewTokens => whole(vec![1, new.len()], &mut tokens[new].iter().map(|&token| token as usize))?,
            Supply::Mask => whole(vec![1, all], &mut std::iter::repeat_n(1, all))?,
            Supply::Positions => whole(vec![1, new.len()], &mut new.clone())?,
            Supply::CachePositions => whole(vec![new.len()], &mut new.clone())?,
            Supply::UseCache => whole(vec![1], &mut std::iter::once(usize::from(self.cached > 0)))?,
            Supply::Rows { rank } => whole(vec![1; *rank], &mut std::iter::once(rows))?,
            Supply::Encoded => return graph.adopt(input, self.encoded.as_ref().context("there is no encoder")?),
            Supply::Cache { output, empty, .. } => match self.cache.get(output) {
                Some(value) => return graph.adopt(input, value),
                None => whole(empty.clone(), &mut std::iter::empty())?,
            },
        };
        Ok(graph.value(input, &made)?.give())
    }
}

impl<S: Session> Cached<S> {
    pub(crate) fn new(graphs: Vec<Graph<S>>, program: Decode) -> Result<Self> {
        let last = program.first.graph.max(program.later.graph).max(program.encoder.unwrap_or(0));
        ensure!(last < graphs.len(), "the job's decode loop names a graph that the arm lacks");
        Ok(Self { windows: Vec::new(), state: State::empty(), program, graphs })
    }
}

impl<S: Session> Steps for Cached<S> {
    fn feed(&mut self, input: &Tensors) -> Result<usize> {
        let Some(encoder) = self.program.encoder.map(|graph| &self.graphs[graph]) else { return Ok(1) };
        let features = input.get(Decode::FEATURES).context("the input has no features")?;
        let name = encoder.inputs().next().context("the encoder takes no input")?;
        self.windows = features.rows()?.iter().map(|row| encoder.value(name, row)).collect::<Result<_>>()?;
        Ok(self.windows.len())
    }

    fn begin(&mut self, window: usize, _: usize) -> Result<()> {
        self.state = State::empty();
        if let Some((graph, features)) = self.program.encoder.zip(self.windows.get(window)) {
            let graph = &mut self.graphs[graph];
            let name = graph.outputs.first().cloned().unwrap_or_default();
            let encoded = graph.session.run(&[features.lend()])?.remove(&name);
            self.state.encoded = Some(encoded.context("the encoder gave no output")?);
        }
        Ok(())
    }

    fn step(&mut self, tokens: &[u32], rows: usize) -> Result<Logits> {
        let Self { state, program, graphs, .. } = self;
        let stage = if std::mem::replace(&mut state.has_begun, true) { &program.later } else { &program.first };
        let graph = &mut graphs[stage.graph];
        let supply = |name: &str| {
            let supply = stage.inputs.iter().find(|(input, _)| input == name);
            state.value(graph, supply.with_context(|| format!("nothing feeds `{name}`"))?, tokens, rows)
        };
        let inputs = graph.inputs().map(supply).collect::<Result<Vec<_>>>()?;
        let mut outputs = graph.session.run(&inputs)?;
        drop(inputs);
        for (_, supply) in &program.later.inputs {
            if let Supply::Cache { output, once, .. } = supply {
                state.cached = tokens.len();
                if !(*once && state.cache.contains_key(output)) {
                    let value = outputs.remove(output).with_context(|| format!("the decoder gave no `{output}`"))?;
                    state.cache.insert(output.clone(), value);
                }
            }
        }
        let logits = outputs.get(&stage.logits).context("the decoder gave no logits")?;
        let (dtype, shape) = logits.form().context("the decoder's logits are not a numeric tensor")?;
        Logits::last(rows, shape.last().copied().unwrap_or(0) as usize, dtype, logits.bytes()?)
    }

    fn meter(&self) -> Option<Meter> {
        self.graphs[0].session.meter()
    }
}
