//! One model's comparison, ready to run on any device.

use std::collections::BTreeSet;
use std::path::PathBuf;

use anyhow::{Context, Result};
use rand::SeedableRng;
use rand_chacha::ChaCha8Rng;

use super::parity::Reference;
use crate::analysis::Finding;
use crate::analysis::timing::MOST_REPLICATES;
use crate::ledger::{InputShape, InputsUsed};
use crate::plan::{Model, Protocol};
use crate::progress::{Event, Progress};
use crate::task::Task;
use crate::text::Redactable;
use crate::wire::{Hash, JobGraph, Program, Tensors};

/// An arm's files, checked and wired.
#[derive(Debug, Clone, Default)]
pub struct PreparedArm {
    pub graphs: Vec<JobGraph>,
    pub program: Program,
    /// The arm's names for its outputs, each with the baseline's.
    pub outputs: Vec<(String, String)>,
    /// Of all its files.
    pub bytes: u64,
    pub hash: Option<Hash>,
    /// Of the files that its own were quantized from.
    pub source_hash: Option<Hash>,
    /// The hub's commits that its files came from.
    pub commits: Vec<String>,
    /// What a reader of its figures should know, from its settings and wiring.
    pub caveats: Vec<Finding>,
    /// Why it cannot run, if that is known already.
    pub error: Option<Redactable>,
}

/// A model whose pass is one round trip to a GPU and nothing else.
pub struct EmptyGraph {
    pub graph: JobGraph,
    pub input: Tensors,
}

pub struct Comparison {
    pub model: Model,
    pub protocol: Protocol,
    pub seed: u64,
    pub task: Box<dyn Task>,
    /// Parallel to the model's arms.
    pub entrants: Vec<PreparedArm>,
    pub inputs: InputsUsed,
    /// Where an arm runs an ONNX model off the CPU.
    pub empty_graph: Option<EmptyGraph>,
    /// Where slices of the arms' graphs are kept.
    pub slice_cache: Option<PathBuf>,
    /// The input with the most bytes, which is taken to need the most memory.
    pub largest: usize,
    pub largest_bytes: usize,
    /// The baseline's outputs that depend on random numbers.
    pub random_outputs: BTreeSet<String>,
    pub(super) reference: Reference,
    /// The inputs that replicates take in turn: a random sample, since files are often sorted. Where inputs differ
    /// in size, the largest comes second.
    order: Vec<usize>,
}

impl Comparison {
    /// Reads every input once, so that a bad one is named before anything runs.
    pub fn new(
        model: Model,
        protocol: Protocol,
        seed: u64,
        task: Box<dyn Task>,
        entrants: Vec<PreparedArm>,
        progress: &Progress,
    ) -> Result<Self> {
        let count = task.count();
        let mut inputs = InputsUsed {
            count,
            random: task.is_random(),
            hash: Hash::of(&[]),
            shapes: Vec::new(),
            guesses: Vec::new(),
        };
        let (mut largest, mut largest_bytes) = (0, 0);
        for index in 0..count {
            progress.check()?;
            progress.emit(Event::Count { done: index, total: count });
            let input = task.input(index).with_context(|| task.name(index))?;
            inputs.hash = Hash::combine([&inputs.hash, &Hash::of(&input.encode()?)]);
            widen(&mut inputs.shapes, &input);
            if input.byte_len() > largest_bytes {
                (largest, largest_bytes) = (index, input.byte_len());
            }
        }
        let order = rand::seq::index::sample(&mut ChaCha8Rng::seed_from_u64(!seed), count, count.min(MOST_REPLICATES));
        let mut order = order.into_vec();
        if inputs.shapes.iter().any(|shape| shape.smallest != shape.largest) && order[0] != largest {
            order.retain(|&input| input != largest);
            order.insert(1, largest);
        }
        Ok(Self {
            random_outputs: BTreeSet::new(),
            model,
            protocol,
            seed,
            task,
            entrants,
            inputs,
            empty_graph: None,
            slice_cache: None,
            largest,
            largest_bytes,
            reference: Reference::default(),
            order,
        })
    }

    /// An input by its name, and in public by its number.
    pub fn name(&self, input: usize) -> Redactable {
        let name = self.task.name(input);
        if self.inputs.random { name.into() } else { Redactable::new(name, format!("input {}", input + 1)) }
    }

    pub fn shapes_differ(&self) -> bool {
        self.inputs.shapes.iter().any(|shape| shape.smallest != shape.largest)
    }

    /// The sizes that benchctl made up, as `name = size`.
    pub fn made_up_sizes(&self) -> Vec<&str> {
        self.inputs.guesses.iter().filter_map(|guess| guess.strip_prefix("dims.")).collect()
    }

    /// What to add to the error of a pass, which may only be due to those sizes.
    pub(super) fn advice_on_sizes(&self) -> Option<String> {
        let sizes = Some(self.made_up_sizes()).filter(|sizes| !sizes.is_empty())?.join(", ");
        Some(format!(
            " (benchctl made up the sizes {sizes}. Set them with `dims` or --dim; a model that hears sound chunk by \
             chunk needs the task `stream`.)"
        ))
    }

    /// Whether replicates may take this input.
    pub fn is_timed(&self, input: usize) -> bool {
        self.order.contains(&input)
    }

    pub fn input_of(&self, replicate: usize) -> usize {
        self.order[replicate % self.order.len()]
    }
}

fn widen(shapes: &mut Vec<InputShape>, input: &Tensors) {
    let elements = |shape: &[usize]| shape.iter().product::<usize>();
    for (name, tensor) in &input.0 {
        let shape = tensor.shape().to_vec();
        match shapes.iter_mut().find(|known| known.name == *name) {
            Some(known) if elements(&shape) < elements(&known.smallest) => known.smallest = shape,
            Some(known) if elements(&shape) > elements(&known.largest) => known.largest = shape,
            Some(_) => {}
            None => shapes.push(InputShape {
                name: name.clone(),
                dtype: tensor.dtype(),
                smallest: shape.clone(),
                largest: shape,
            }),
        }
    }
}
