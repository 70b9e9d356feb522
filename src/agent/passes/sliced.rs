//! A pass that is one run of each of several graphs, each of which takes outputs of earlier ones.

use std::collections::HashMap;

use anyhow::{Context, Result};

use super::graph::Graph;
use crate::agent::Loaded;
use crate::agent::session::{Outputs, Session, Value};
use crate::wire::Tensors;

pub(crate) struct Sliced<S: Session> {
    /// What the slices of this pass have given. Before the graphs, so that it is dropped first.
    made: HashMap<String, S::Value>,
    /// The inputs that no slice gives.
    fed: HashMap<String, S::Value>,
    graphs: Vec<Graph<S>>,
    outputs: Vec<String>,
}

impl<S: Session> Sliced<S> {
    pub(crate) fn new(graphs: Vec<Graph<S>>, outputs: Vec<String>) -> Self {
        Self { made: HashMap::new(), fed: HashMap::new(), graphs, outputs }
    }
}

impl<S: Session> Loaded for Sliced<S> {
    fn feed(&mut self, input: &Tensors) -> Result<()> {
        self.fed.clear();
        for (index, graph) in self.graphs.iter().enumerate() {
            let is_made = |name: &str| self.graphs[..index].iter().flat_map(|one| &one.outputs).any(|own| own == name);
            for name in graph.inputs().filter(|name| !is_made(name)) {
                self.fed.insert(name.to_owned(), graph.fed(name, input)?);
            }
        }
        Ok(())
    }

    fn pass(&mut self) -> Result<()> {
        (0..self.graphs.len()).try_for_each(|index| self.slice(index))
    }

    fn slices(&self) -> usize {
        self.graphs.len()
    }

    fn slice(&mut self, index: usize) -> Result<()> {
        if index == 0 {
            self.made.clear();
        }
        let graph = self.graphs.get_mut(index).context("the arm has no such slice")?;
        let value = |name: &str| {
            let value = self.made.get(name).or_else(|| self.fed.get(name));
            value.map(Value::lend).with_context(|| format!("nothing feeds the input `{name}`"))
        };
        let inputs = graph.inputs().map(value).collect::<Result<Vec<_>>>()?;
        let names = graph.outputs.clone();
        let given: Vec<_> = {
            let mut outputs = graph.session.run(&inputs)?;
            names.into_iter().filter_map(|name| outputs.remove(&name).map(|value| (name, value))).collect()
        };
        drop(inputs);
        self.made.extend(given);
        Ok(())
    }

    fn outputs(&mut self) -> Result<Tensors> {
        self.pass()?;
        let mut tensors = Tensors::default();
        for name in &self.outputs {
            let value = self.made.get(name).with_context(|| format!("no slice gave the output `{name}`"))?;
            tensors.0.extend(value.to_tensor()?.map(|tensor| (name.clone(), tensor)));
        }
        Ok(tensors)
    }
}
