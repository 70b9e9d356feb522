//! A runtime that only the tests have, in the agent. It knows nothing of streams or decode loops.

use std::borrow::Cow;

use anyhow::{Context, Result};

use super::session::{Session, Value};
use super::{Loaded, Loader, passes};
use crate::wire::{DType, JobArm, JobGraph, Tensor};

pub(crate) struct Toy;

impl Loader for Toy {
    fn load(&mut self, arm: &JobArm) -> Result<Box<dyn Loaded>> {
        let read = |graph: &JobGraph| {
            let text = std::fs::read_to_string(&graph.path)?;
            let (name, number) = text.split_once(' ').context("no formula")?;
            Ok(Formula { name: name.into(), number: number.parse()? })
        };
        passes::start(arm, arm.graphs.iter().map(read).collect::<Result<_>>()?)
    }
}

#[derive(Clone)]
struct Array(Tensor, Vec<i64>);

impl Value for Array {
    type Input<'a> = Cow<'a, Self>;

    fn new(tensor: &Tensor) -> Result<Self> {
        Ok(Self(tensor.clone(), tensor.shape().iter().map(|&size| size as i64).collect()))
    }

    fn lend(&self) -> Cow<'_, Self> {
        Cow::Borrowed(self)
    }

    fn give<'a>(self) -> Cow<'a, Self> {
        Cow::Owned(self)
    }

    fn form(&self) -> Option<(DType, &[i64])> {
        Some((self.0.dtype(), &self.1))
    }

    fn bytes(&self) -> Result<&[u8]> {
        Ok(self.0.bytes())
    }
}

struct Formula {
    name: String,
    number: f64,
}

impl Session for Formula {
    type Value = Array;
    type Outputs<'a> = Vec<(String, Array)>;

    fn inputs(&self) -> impl Iterator<Item = (&str, Option<DType>)> {
        let ports: &[_] = match self.name.as_str() {
            "scale" => &[("x", DType::F32)],
            "sum" => &[("input", DType::F32), ("state_in", DType::F32)],
            _ => &[("input_ids", DType::I64), ("past.0", DType::F32)],
        };
        ports.iter().map(|&(name, dtype)| (name, Some(dtype)))
    }

    fn run(&mut self, inputs: &[Cow<'_, Array>]) -> Result<Vec<(String, Array)>> {
        let values = |index: usize| inputs[index].0.values();
        let outputs: Vec<(_, _, Vec<f64>)> = match self.name.as_str() {
            "scale" => vec![("y", vec![1, 4], values(0).map(|x| x * self.number).collect())],
            // The state grows by the number in each chunk.
            "sum" => {
                let state: Vec<_> = values(1).map(|state| state + self.number).collect();
                vec![("output", vec![1], state.clone()), ("state_out", vec![1], state)]
            }
            // The next token is the count of tokens so far, which only the cache can tell, up to the number.
            _ => {
                let seen: Vec<_> = values(1).chain(values(0)).collect();
                let next = (seen.len() as f64).min(self.number);
                let logits = (0..8).map(|token| f64::from(f64::from(token) == next)).collect();
                vec![("logits", vec![1, 1, 8], logits), ("present.0", vec![1, seen.len()], seen)]
            }
        };
        let named = |(name, shape, values): (&str, _, _)| {
            Ok((name.to_owned(), Array::new(&Tensor::from_values(DType::F32, shape, values)?)?))
        };
        outputs.into_iter().map(named).collect()
    }
}
