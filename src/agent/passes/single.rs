//! A pass that is one run of one graph.

use anyhow::{Context, Result};

use super::graph::Graph;
use crate::agent::Loaded;
use crate::agent::session::{Input, Outputs, Session, Value};
use crate::wire::{Described, Phases, Tensors};

pub(crate) struct Single<S: Session> {
    inputs: Vec<Input<'static, S>>,
    graph: Graph<S>,
}

impl<S: Session> Single<S> {
    pub(crate) fn new(graph: Graph<S>) -> Self {
        Self { inputs: Vec::new(), graph }
    }
}

impl<S: Session> Loaded for Single<S> {
    fn feed(&mut self, input: &Tensors) -> Result<()> {
        self.inputs.clear();
        self.inputs = self.graph.inputs().map(|name| Ok(self.graph.fed(name, input)?.give())).collect::<Result<_>>()?;
        Ok(())
    }

    fn pass(&mut self) -> Result<()> {
        self.graph.session.run(&self.inputs).map(drop)
    }

    fn phases(&mut self) -> Result<Option<Phases>> {
        self.graph.session.meter().map(|meter| meter.measure(|| self.pass())).transpose()
    }

    fn describe(&mut self) -> Result<Vec<Described>> {
        let known = self.graph.session.output_shapes();
        let outputs = self.graph.session.run(&self.inputs)?;
        let describe = |(name, known): (String, Vec<i64>)| {
            let (dtype, shape) = outputs.get(&name)?.form()?;
            let fixed = shape.iter().enumerate().map(|(axis, size)| known.get(axis) == Some(size)).collect();
            Some(Described { name, dtype, shape: shape.iter().map(|&size| size as usize).collect(), fixed })
        };
        Ok(known.into_iter().filter_map(describe).collect())
    }

    fn outputs(&mut self) -> Result<Tensors> {
        let names = self.graph.outputs.clone();
        let outputs = self.graph.session.run(&self.inputs)?;
        let mut tensors = Tensors::default();
        for name in names {
            let value = outputs.get(&name).with_context(|| format!("the model gave no output `{name}`"))?;
            // Strings, sequences and maps are computed and timed, but cannot be compared.
            if let Some(tensor) = value.to_tensor()? {
                tensors.0.push((name, tensor));
            }
        }
        Ok(tensors)
    }
}
