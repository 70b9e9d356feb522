//! One model's comparison, ready to run on any device.

use crate::analysis::intervals::USUAL_CONFIDENCE;
use crate::signature::{Dim, Port};
use crate::wire::Feed;
use std::collections::BTreeMap;
use std::collections::{BTreeSet, HashMap};
use std::path::PathBuf;
use std::sync::{Arc, Mutex};

use anyhow::{Context, Result};
use indexmap::IndexSet;
use rand::SeedableRng;
use rand_chacha::ChaCha8Rng;

use crate::analysis::Finding;
use crate::analysis::timing::{LONG_LOOKS, MOST_REPLICATES};
use crate::ledger::{CalibrationUsed, InputShape, InputsUsed, ScorerUsed};
use crate::plan::{Arm, Model, Protocol};
use crate::progress::{Event, Progress};
use crate::runtime::EmptyGraph;
use crate::task::Task;
use crate::text::{Redactable, number};
use crate::wire::{Hash, JobGraph, Program, Tensors};

/// An arm's files, checked and wired.
pub struct PreparedArm {
    pub planned: Arm,
    pub graphs: Vec<JobGraph>,
    pub program: Program,
    /// The arm's names for its outputs, each with the baseline's.
    pub outputs: Vec<(String, String)>,
    /// Of all its files.
    pub bytes: u64,
    pub hash: Option<Hash>,
    /// Of the files that its own were quantized from.
    pub source_hash: Option<Hash>,
    pub calibration: Option<CalibrationUsed>,
    /// The inputs that it is not scored on, since they calibrated it.
    pub unscored: BTreeSet<usize>,
    /// The hub's commits that its files came from.
    pub commits: Vec<String>,
    /// What a reader of its figures should know, from its settings and wiring.
    pub caveats: Vec<Finding>,
    /// Where it is off the CPU, and its runtime can make one.
    pub empty_graph: Option<EmptyGraph>,
    /// Why it cannot run, if that is known already.
    pub error: Option<Redactable>,
}

impl PreparedArm {
    /// With no files yet.
    pub fn new(planned: &Arm) -> Self {
        let (graphs, program, outputs, bytes, hash, source_hash, commits, caveats, empty_graph, error) =
            Default::default();
        let planned = planned.clone();
        let (calibration, unscored) = Default::default();
        Self {
            planned,
            graphs,
            program,
            outputs,
            bytes,
            hash,
            source_hash,
            calibration,
            unscored,
            commits,
            caveats,
            empty_graph,
            error,
        }
    }

    /// Of the files as the plan names them, before any quantizing.
    pub(crate) fn original_hash(&self) -> Option<&Hash> {
        self.source_hash.as_ref().or(self.hash.as_ref())
    }
}

/// One arm's outputs for the first inputs, or why it gave none.
pub(super) type FirstOutputs = Result<Vec<Tensors>, Redactable>;

pub struct Comparison {
    pub model: Model,
    pub protocol: Protocol,
    pub seed: u64,
    pub task: Box<dyn Task>,
    /// The baseline first.
    pub arms: Vec<PreparedArm>,
    pub inputs: InputsUsed,
    pub scorer: Option<ScorerUsed>,
    /// benchctl's cache, for slices of the arms' graphs and for their outputs.
    pub cache: Option<PathBuf>,
    /// The input with the most bytes, which is taken to need the most memory.
    pub largest: usize,
    /// The same among all that are scored, with its bytes.
    pub largest_scored: (usize, usize),
    /// The baseline's outputs that depend on random numbers.
    pub random_outputs: BTreeSet<String>,
    /// The host's outputs, by arm. They are kept, so that many phones do not start an agent each.
    pub(super) on_host: Mutex<HashMap<usize, Arc<FirstOutputs>>>,
    /// Each distinct way in which the inputs' tensors are shaped, parallel to `inputs.shapes`.
    shapes: IndexSet<Vec<Vec<usize>>>,
    /// For each input, a number that it shares with those of the same shapes.
    shape_of: Vec<usize>,
    /// The inputs that replicates take in turn: a random sample, since files are often sorted. Where inputs differ
    /// in size, the largest comes second.
    order: Vec<usize>,
}

impl Comparison {
    /// Reads every input once, so that a bad one is named before anything runs.
    pub fn new(model: Model, protocol: Protocol, seed: u64, task: Box<dyn Task>, progress: &Progress) -> Result<Self> {
        let count = task.count();
        let mut inputs = InputsUsed {
            count,
            scored: (task.untimed() > 0).then(|| scored(&*task)),
            random: task.is_random(),
            hash: Hash::of(&[]),
            shapes: Vec::new(),
            guesses: Vec::new(),
        };
        let (mut largest, mut largest_scored) = (0, (0, 0));
        let (mut shapes, mut shape_of) = (IndexSet::<Vec<Vec<usize>>>::new(), Vec::new());
        let total = count + task.untimed();
        for index in 0..total {
            progress.check()?;
            progress.emit(Event::Count { done: index, total });
            let input = task.input(index).with_context(|| task.name(index))?;
            inputs.hash = Hash::combine([&inputs.hash, &Hash::of(&input.encode()?)]);
            if input.byte_len() > largest_scored.1 {
                largest_scored = (index, input.byte_len());
            }
            if index >= count {
                continue;
            }
            widen(&mut inputs.shapes, &input);
            shape_of.push(shapes.insert_full(input.0.iter().map(|(_, one)| one.shape().to_vec()).collect()).0);
            largest = largest_scored.0;
        }
        let most = if model.asks_more(&protocol) { LONG_LOOKS[LONG_LOOKS.len() - 1] } else { MOST_REPLICATES };
        let order = rand::seq::index::sample(&mut ChaCha8Rng::seed_from_u64(!seed), count, count.min(most));
        let mut order = order.into_vec();
        if inputs.shapes.iter().any(|shape| shape.smallest != shape.largest) && order[0] != largest {
            order.retain(|&input| input != largest);
            order.insert(1, largest);
        }
        Ok(Self {
            random_outputs: BTreeSet::new(),
            arms: model.arms.iter().map(PreparedArm::new).collect(),
            model,
            protocol,
            seed,
            task,
            inputs,
            scorer: None,
            cache: None,
            largest,
            largest_scored,
            on_host: Mutex::default(),
            shapes,
            shape_of,
            order,
        })
    }

    /// How many inputs are scored.
    pub(crate) fn total(&self) -> usize {
        self.inputs.count + self.task.untimed()
    }

    /// The level of intervals on accuracy.
    pub(crate) fn confidence(&self) -> f64 {
        self.model.confidence.unwrap_or(USUAL_CONFIDENCE)
    }

    /// An input by its name, and in public by its number.
    pub fn name(&self, input: usize) -> Redactable {
        let name = self.task.name(input);
        if self.inputs.random { name.into() } else { Redactable::new(name, format!("input {}", input + 1)) }
    }

    pub(crate) fn shapes_differ(&self) -> bool {
        self.inputs.shapes.iter().any(|shape| shape.smallest != shape.largest)
    }

    /// The free dimensions of a graph's inputs that have one size in all that it is fed.
    pub(super) fn steady_dims(&self, ports: &[Port], feeds: &[Feed]) -> BTreeMap<String, usize> {
        let mut sizes = BTreeMap::<&str, BTreeSet<Option<usize>>>::new();
        for port in ports {
            let feed = feeds.iter().find(|feed| feed.input == port.name);
            let tensor = feed.and_then(|feed| self.inputs.shapes.iter().position(|shape| shape.name == feed.tensor));
            for (axis, dim) in port.shape.iter().flatten().enumerate() {
                if let Dim::Named(name) = dim {
                    let seen = self.shapes.iter().map(|shapes| shapes[tensor?].get(axis).copied());
                    sizes.entry(name).or_default().extend(seen);
                }
            }
        }
        sizes
            .into_iter()
            .filter_map(|(name, sizes)| Some((name.to_owned(), (*sizes.first()?).filter(|_| sizes.len() == 1)?)))
            .collect()
    }

    /// The timed inputs, less each whose shapes an earlier one has.
    pub(super) fn of_distinct_shapes(&self) -> impl Iterator<Item = usize> {
        let mut seen = BTreeSet::new();
        let timed = self.order.iter().copied().take(MOST_REPLICATES);
        timed.filter(move |&input| seen.insert(self.shape_of[input]))
    }

    /// The sizes that benchctl made up, as `name = size`.
    pub(crate) fn made_up_sizes(&self) -> Vec<&str> {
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

    pub(crate) fn input_of(&self, replicate: usize) -> usize {
        self.order[replicate % self.order.len()]
    }
}

/// Such as `5 prompts and 40 windows`.
fn scored(task: &dyn Task) -> String {
    let kinds = task.samples().into_iter().map(|(range, [one, several])| number::count(range.len(), one, several));
    Vec::from_iter(kinds).join(" and ")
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
