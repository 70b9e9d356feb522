//! Cuts a graph into slices of about equal cost that, run in turn, compute what it does.
//!
//! A file need not say what its inner values are. [`Slicer::survey`] is a model that gives them all as
//! outputs, and their types and shapes in one run of it decide the costs and the slices' inputs.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::ops::Range;

use anyhow::{Context, Result, ensure};

use super::element;
use super::proto::{
    AttributeProto, Dimension, GraphProto, ModelProto, NodeProto, TensorShapeProto, TensorType, TypeProto,
    ValueInfoProto,
};
use crate::wire::Described;

/// Writing one element, which is bound by memory, takes about as long as this many multiply-adds.
const ELEMENT_COST: f64 = 16.0;

/// A cut may stray by this share of a slice to a place where less crosses it. Such places lie between
/// blocks, so they also leave whole what the runtime would fuse.
const LEEWAY: f64 = 0.15;

/// These give a new value at each run, even from constants.
const RANDOM: &[&str] =
    &["RandomNormal", "RandomUniform", "RandomNormalLike", "RandomUniformLike", "Bernoulli", "Multinomial"];

type Values<'a> = HashMap<&'a str, &'a Described>;

pub struct Slicer<'a> {
    /// The model less its graph.
    shell: ModelProto,
    graph: &'a GraphProto,
    /// The nodes that lead from inputs to outputs, each after those that it needs.
    nodes: Vec<&'a NodeProto>,
    /// Nodes that depend on weights alone, in order. Each slice gets its own copy of those that it
    /// needs, so that the runtime still folds them at load.
    constants: Vec<&'a NodeProto>,
}

impl<'a> Slicer<'a> {
    pub fn new(model: &'a ModelProto) -> Result<Self> {
        let graph = model.graph.as_ref().context("the model has no graph")?;
        let mut known: HashSet<&str> = graph.initializer_shapes().map(|(name, _)| name).collect();
        let (mut nodes, mut constants) = (Vec::new(), Vec::new());
        let mut wanted = graph.output.iter().map(|output| output.name()).collect();
        for node in leading_to(&mut wanted, &sorted(graph)?) {
            if !node.is_one_of(RANDOM) && reads(node).iter().all(|name| known.contains(name)) {
                known.extend(writes(node));
                constants.push(node);
            } else {
                nodes.push(node);
            }
        }
        let shell = ModelProto {
            ir_version: model.ir_version,
            opset_import: model.opset_import.clone(),
            functions: model.functions.clone(),
            ..Default::default()
        };
        Ok(Self { shell, graph, nodes, constants })
    }

    /// The model with every value of its nodes as an output. The runtime infers their types.
    pub fn survey(&self) -> ModelProto {
        let mut graph = self.graph.clone();
        let listed: HashSet<_> = self.graph.output.iter().map(|output| output.name()).collect();
        let inner = self.nodes.iter().flat_map(|node| writes(node)).filter(|name| !listed.contains(name));
        graph.output.extend(inner.map(|name| ValueInfoProto { name: Some(name.into()), ..Default::default() }));
        ModelProto { graph: Some(graph), ..self.shell.clone() }
    }

    /// At most `count` slices; fewer where there are not enough places at which only numeric tensors cross.
    pub fn slices(&self, values: &[Described], count: usize) -> Vec<ModelProto> {
        let values: Values = values.iter().map(|value| (value.name.as_str(), value)).collect();
        let last_read: HashMap<&str, usize> = (self.nodes.iter().enumerate())
            .flat_map(|(index, node)| reads(node).into_iter().map(move |name| (name, index)))
            .collect();
        let cuts = choose_cuts(&self.costs(&values), &self.crossing(&values, &last_read), count);
        cuts.windows(2).map(|ends| self.slice(ends[0]..ends[1], &values, &last_read)).collect()
    }

    /// An estimate for each node, in multiply-adds.
    fn costs(&self, values: &Values) -> Vec<f64> {
        let mut shapes: HashMap<&str, Vec<f64>> = HashMap::new();
        let stored = self
            .constants
            .iter()
            .filter_map(|node| Some((writes(node).next()?, &node.find_attribute("value")?.t.as_ref()?.dims[..])));
        for (name, dims) in self.graph.initializer_shapes().chain(stored) {
            shapes.insert(name, dims.iter().map(|&dim| dim as f64).collect());
        }
        // A weight that is widened or dequantized keeps its shape.
        for node in &self.constants {
            let shape = node.input.first().and_then(|name| shapes.get(name.as_str())).cloned();
            if let Some((name, mut shape)) = writes(node).next().zip(shape) {
                if node.is_one_of(&["Transpose"]) {
                    shape.reverse();
                }
                shapes.insert(name, shape);
            }
        }
        shapes.extend(values.iter().map(|(&name, value)| (name, value.shape.iter().map(|&dim| dim as f64).collect())));
        self.nodes.iter().map(|node| cost(node, &shapes)).collect()
    }

    /// For a cut before each node, how many elements cross it: infinity if a value that is no numeric tensor does.
    fn crossing(&self, values: &Values, last_read: &HashMap<&str, usize>) -> Vec<f64> {
        let mut crossing = vec![0.0; self.nodes.len()];
        for (index, node) in self.nodes.iter().enumerate() {
            for (name, &last) in writes(node).filter_map(|name| last_read.get_key_value(name)) {
                let elements = |value: &&Described| value.shape.iter().map(|&dim| dim as f64).product();
                let size = values.get(name).map_or(f64::INFINITY, elements);
                crossing[index + 1..=last].iter_mut().for_each(|sum| *sum += size);
            }
        }
        crossing
    }

    fn slice(&self, range: Range<usize>, values: &Values, last_read: &HashMap<&str, usize>) -> ModelProto {
        let (whole, own) = (self.graph, &self.nodes[range.clone()]);
        let made_by = |nodes: &[&'a NodeProto]| nodes.iter().flat_map(|node| writes(node)).collect::<Vec<_>>();
        let (earlier, made) = (made_by(&self.nodes[..range.start]), made_by(own));
        // The last slice also gives the outputs that are constants, or inputs passed through.
        let is_own = |name| made.contains(&name) || (range.end == self.nodes.len() && !earlier.contains(&name));
        let mut output: Vec<_> = whole.output.iter().filter(|output| is_own(output.name())).cloned().collect();
        let is_output = |name: &str| whole.output.iter().any(|output| output.name() == name);
        let is_read_later = |name: &str| last_read.get(name).is_some_and(|&last| last >= range.end);
        let typed = |name: &&str| values.get(name).map(|value| port(value));
        let passed_on: Vec<_> = made.iter().copied().filter(|name| is_read_later(name) && !is_output(name)).collect();
        output.extend(passed_on.iter().filter_map(typed));

        let mut used: HashSet<&str> = own.iter().flat_map(|node| reads(node)).collect();
        used.extend(whole.output.iter().map(|output| output.name()).filter(|&name| is_own(name)));
        let constants = leading_to(&mut used, &self.constants);
        let given = whole.input.iter().filter(|input| used.contains(input.name())).cloned();
        let is_inner = |name| made.contains(&name) && !passed_on.contains(&name) && !is_output(name);
        let graph = GraphProto {
            name: Some("slice".into()),
            node: constants.iter().chain(own).map(|&node| node.clone()).collect(),
            input: given.chain(earlier.iter().filter(|name| used.contains(*name)).filter_map(typed)).collect(),
            output,
            initializer: whole.initializer.iter().filter(|weight| used.contains(weight.name())).cloned().collect(),
            sparse_initializer: (whole.sparse_initializer.iter())
                .filter(|sparse| sparse.values.as_ref().is_some_and(|weight| used.contains(weight.name())))
                .cloned()
                .collect(),
            value_info: whole.value_info.iter().filter(|value| is_inner(value.name())).cloned().collect(),
            ..Default::default()
        };
        ModelProto { graph: Some(graph), ..self.shell.clone() }
    }
}

fn writes(node: &NodeProto) -> impl Iterator<Item = &str> {
    node.output.iter().map(String::as_str).filter(|name| !name.is_empty())
}

/// A node's inputs, and what its subgraphs take from outside.
fn reads(node: &NodeProto) -> Vec<&str> {
    let mut names: Vec<_> = node.input.iter().map(String::as_str).filter(|name| !name.is_empty()).collect();
    for graph in node.attribute.iter().flat_map(AttributeProto::subgraphs) {
        let own: HashSet<_> = graph.defined().collect();
        let inner = graph.node.iter().flat_map(reads).chain(graph.output.iter().map(|output| output.name()));
        names.extend(inner.filter(|name| !own.contains(name)));
    }
    names
}

/// The file's order, mended where a node stands before one that it needs, which runtimes accept.
fn sorted(graph: &GraphProto) -> Result<Vec<&NodeProto>> {
    let numbered = || graph.node.iter().enumerate();
    let maker: HashMap<_, _> =
        numbered().flat_map(|(index, node)| writes(node).map(move |name| (name, index))).collect();
    let (mut waits, mut readers) = (vec![0; graph.node.len()], vec![Vec::new(); graph.node.len()]);
    for (index, node) in numbered() {
        for &earlier in reads(node).iter().filter_map(|name| maker.get(name)) {
            waits[index] += 1;
            readers[earlier].push(index);
        }
    }
    let (mut ready, mut order) = ((0..waits.len()).filter(|&node| waits[node] == 0).collect::<BTreeSet<_>>(), vec![]);
    while let Some(index) = ready.pop_first() {
        order.push(&graph.node[index]);
        for &reader in &readers[index] {
            waits[reader] -= 1;
            ready.extend((waits[reader] == 0).then_some(reader));
        }
    }
    ensure!(order.len() == graph.node.len(), "the graph has a cycle");
    Ok(order)
}

/// Those of these sorted nodes that the `wanted` values need. What they read is added to `wanted`.
fn leading_to<'a>(wanted: &mut HashSet<&'a str>, nodes: &[&'a NodeProto]) -> Vec<&'a NodeProto> {
    let mut kept = Vec::new();
    for &node in nodes.iter().rev() {
        if writes(node).any(|name| wanted.contains(name)) {
            wanted.extend(reads(node));
            kept.push(node);
        }
    }
    kept.reverse();
    kept
}

fn cost(node: &NodeProto, shapes: &HashMap<&str, Vec<f64>>) -> f64 {
    let elements = |shape: &[f64]| shape.iter().product::<f64>();
    let input = |index: usize| node.input.get(index).and_then(|name| shapes.get(name.as_str())).map(Vec::as_slice);
    let from_end = |index, back: usize| input(index).and_then(|shape| shape.iter().rev().nth(back).copied());
    let filter = |index| input(index).and_then(|shape| shape.get(1..)).map(elements);
    let is_set = |name| node.find_attribute(name).is_some_and(|attribute| attribute.i() != 0);
    let written: f64 = writes(node).filter_map(|name| shapes.get(name)).map(|shape| elements(shape)).sum();
    let for_each_written = |depth: Option<f64>| depth.map(|depth| depth * written);
    let work = match node.op_type() {
        "Reshape" | "Flatten" | "Squeeze" | "Unsqueeze" | "Identity" | "Shape" => return 1.0,
        "Conv" | "ConvInteger" | "FusedConv" => for_each_written(filter(1)),
        "QLinearConv" => for_each_written(filter(3)),
        "ConvTranspose" => input(0).map(elements).zip(filter(1)).map(|(read, filter)| read * filter),
        "Gemm" => for_each_written(from_end(1, usize::from(!is_set("transB")))),
        "Attention" | "MultiHeadAttention" | "LSTM" | "GRU" | "RNN" => {
            let steps = input(0).map(elements).zip(from_end(0, 0)).map(|(all, width)| all / width.max(1.0));
            steps.zip(input(1).map(elements)).map(|(steps, weights)| steps * weights)
        }
        name if name.contains("MatMul") => for_each_written(from_end(0, 0).or_else(|| from_end(1, 1))),
        name if name.contains("Reduce") || name.contains("Pool") => input(0).map(|read| elements(read) * ELEMENT_COST),
        _ => None,
    };
    1.0 + written * ELEMENT_COST + work.unwrap_or(0.0)
}

/// The ends of the slices, from 0 to the number of nodes. Each slice aims at an even share of what is left.
fn choose_cuts(costs: &[f64], crossing: &[f64], count: usize) -> Vec<usize> {
    let mut before = vec![0.0];
    costs.iter().for_each(|cost| before.push(before[before.len() - 1] + cost));
    let places: Vec<usize> = (1..costs.len()).filter(|&place| crossing[place].is_finite()).collect();
    let (mut cuts, mut start) = (vec![0], 0);
    for left in (2..=count).rev() {
        let share = (before[costs.len()] - before[start]) / left as f64;
        let miss = |place: usize| (before[place] - before[start] - share).abs();
        let later = || places.iter().copied().filter(|&place| place > start);
        let nearest = later().map(miss).fold(f64::INFINITY, f64::min);
        let near = later().filter(|&place| miss(place) <= nearest + share * LEEWAY);
        let Some(cut) = near.min_by(|&a, &b| crossing[a].total_cmp(&crossing[b]).then(miss(a).total_cmp(&miss(b))))
        else {
            break;
        };
        cuts.push(cut);
        start = cut;
    }
    cuts.push(costs.len());
    cuts
}

/// A size that the whole graph left open stays open, so a slice is optimized no further than it was.
fn port(value: &Described) -> ValueInfoProto {
    let axis =
        |(&size, &fixed): (&usize, &bool)| Dimension { dim_value: fixed.then_some(size as i64), ..Default::default() };
    let shape = Some(TensorShapeProto { dim: value.shape.iter().zip(&value.fixed).map(axis).collect() });
    let tensor_type = Some(TensorType { elem_type: Some(element::number(value.dtype)), shape });
    let kind = TypeProto { tensor_type, ..Default::default() };
    ValueInfoProto { name: Some(value.name.clone()), r#type: Some(kind.into()), ..Default::default() }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn cuts_follow_cost_prefer_narrow_places_and_avoid_what_cannot_cross() {
        assert_eq!(choose_cuts(&[4.0, 1.0, 1.0, 1.0, 1.0, 4.0], &[1.0; 6], 3), [0, 1, 5, 6]);
        assert_eq!(choose_cuts(&[10.0, 1.0, 11.0], &[0.0, 1.0, 9.0], 2), [0, 1, 3]);
        assert_eq!(choose_cuts(&[1.0; 3], &[0.0, f64::INFINITY, 1.0], 9), [0, 2, 3]);
        assert_eq!(choose_cuts(&[1.0], &[0.0], 4), [0, 1]);
    }
}
