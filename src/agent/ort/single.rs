//! A pass that is one run of one graph.

use anyhow::{Context, Result};
use ort::session::SessionInputValue;

use super::{Graph, values};
use crate::agent::Loaded;
use crate::wire::{Described, Phases, Tensors};

pub struct Single {
    inputs: Vec<SessionInputValue<'static>>,
    graph: Graph,
}

impl Single {
    pub fn new(graph: Graph) -> Self {
        Self { inputs: Vec::new(), graph }
    }
}

impl Loaded for Single {
    fn feed(&mut self, input: &Tensors) -> Result<()> {
        self.inputs.clear();
        self.inputs = self.graph.inputs().map(|name| Ok(self.graph.fed(name, input)?.into())).collect::<Result<_>>()?;
        Ok(())
    }

    fn pass(&mut self) -> Result<()> {
        self.graph.run(&self.inputs).map(drop)
    }

    fn phases(&mut self) -> Result<Option<Phases>> {
        self.graph.meter().map(|meter| meter.measure(|| self.pass())).transpose()
    }

    fn describe(&mut self) -> Result<Vec<Described>> {
        let known = self.graph.output_shapes();
        let outputs = self.graph.run(&self.inputs)?;
        let describe = |(name, known): (String, Vec<i64>)| {
            let kind = outputs.get(&name)?.dtype();
            let (dtype, shape) = (values::dtype(kind.tensor_type()?)?, kind.tensor_shape()?);
            let fixed = shape.iter().enumerate().map(|(axis, size)| known.get(axis) == Some(size)).collect();
            Some(Described { name, dtype, shape: shape.iter().map(|&size| size as usize).collect(), fixed })
        };
        Ok(known.into_iter().filter_map(describe).collect())
    }

    fn outputs(&mut self) -> Result<Tensors> {
        let names = self.graph.outputs.clone();
        let outputs = self.graph.run(&self.inputs)?;
        let mut tensors = Tensors::default();
        for name in names {
            let value = outputs.get(&name).with_context(|| format!("the model gave no output `{name}`"))?;
            // Strings, sequences and maps are computed and timed, but cannot be compared.
            if let Some(tensor) = values::to_tensor(value)? {
                tensors.0.push((name, tensor));
            }
        }
        Ok(tensors)
    }
}
