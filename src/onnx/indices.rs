//! Finds which inputs index a table and how large that table is, so that made-up token ids are in range.

use std::cell::Cell;
use std::collections::{HashMap, HashSet};

use super::access::declared_shape;
use super::proto::{FunctionProto, GraphProto, NodeProto};
use crate::signature::Dim;

/// Bounds the search in a graph with cycles or functions that call themselves. Real models need a few thousand.
const MAX_STEPS: usize = 2_000_000;
/// How deep subgraphs and function calls are followed.
const MAX_NESTING: usize = 40;
/// How many operators may stand between a stored table and its use. Dequantizing by hand takes four.
const MAX_TABLE_CHAIN: usize = 12;

/// For each input of `graph` that is used as an index, the smallest size that it indexes.
pub(crate) fn limits<'a>(graph: &'a GraphProto, functions: &'a [FunctionProto]) -> HashMap<&'a str, usize> {
    let steps = Cell::new(MAX_STEPS);
    let functions = functions.iter().map(|function| ((function.domain(), function.name()), function)).collect();
    let mut search = Search { functions, limits: HashMap::new() };
    search.visit(&Scope::of_graph(graph, None, &steps), 0);
    search.limits
}

struct Search<'a> {
    functions: HashMap<(&'a str, &'a str), &'a FunctionProto>,
    limits: HashMap<&'a str, usize>,
}

impl<'a> Search<'a> {
    fn visit(&mut self, scope: &Scope<'a, '_>, nesting: usize) {
        for node in scope.nodes {
            if nesting > MAX_NESTING || !scope.spend(1) {
                return;
            }
            for (indices, table, axis) in lookups(node) {
                let (Some(indices), Some(table)) = (node.input.get(indices), node.input.get(table)) else { continue };
                let Some(size) = scope.shape(table, 0).and_then(|shape| size_along(&shape, axis)) else { continue };
                for input in scope.origins(indices) {
                    self.limits.entry(input).and_modify(|limit| *limit = size.min(*limit)).or_insert(size);
                }
            }
            for graph in node.attribute.iter().flat_map(|attribute| attribute.subgraphs()) {
                self.visit(&Scope::of_graph(graph, Some(scope), scope.steps), nesting + 1);
            }
            if let Some(function) = self.functions.get(&(node.domain(), node.op_type())) {
                self.visit(&Scope::of_call(function, node, scope), nesting + 1);
            }
        }
    }
}

/// Each lookup that a node makes: the positions of its indices and its table among its inputs, and the axis.
fn lookups(node: &NodeProto) -> Vec<(usize, usize, i64)> {
    let along = |name| match node.find_attribute(name) {
        Some(axis) if axis.ref_attr_name.is_some() => Vec::new(),
        axis => vec![(1, 0, axis.map_or(0, |axis| axis.i()))],
    };
    match node.op_type() {
        "Gather" | "GatherElements" => along("axis"),
        "GatherBlockQuantized" => along("gather_axis"),
        "EmbedLayerNormalization" => vec![(0, 2, 0), (1, 4, 0), (8, 3, 0)],
        "QEmbedLayerNormalization" => vec![(0, 2, 0), (1, 4, 0)],
        // Position ids index the cosine cache, and ONNX Runtime's own operator orders its inputs differently.
        "RotaryEmbedding" if node.domain() == "com.microsoft" => vec![(1, 2, 0)],
        "RotaryEmbedding" => vec![(3, 1, 0)],
        _ => Vec::new(),
    }
}

/// The inputs whose values a node passes on unchanged.
fn carried(node: &NodeProto) -> &[String] {
    let positions = match node.op_type() {
        "Cast" | "CastLike" | "Identity" | "Reshape" | "Squeeze" | "Unsqueeze" | "Flatten" | "Transpose" | "Slice"
        | "Split" | "Expand" | "Tile" | "Pad" | "Gather" | "GatherElements" | "GatherND" | "Compress" => 0..1,
        "Concat" => 0..node.input.len(),
        "Where" => 1..3,
        _ => 0..0,
    };
    node.input.get(positions).unwrap_or_default()
}

fn size_along(shape: &[Dim], axis: i64) -> Option<usize> {
    let axis = if axis < 0 { axis + shape.len() as i64 } else { axis };
    match shape.get(usize::try_from(axis).ok()?)? {
        &Dim::Fixed(size) if size > 0 => Some(size),
        _ => None,
    }
}

fn broadcast(left: Vec<Dim>, right: Vec<Dim>) -> Vec<Dim> {
    let (mut long, short) = if left.len() >= right.len() { (left, right) } else { (right, left) };
    for (dim, other) in long.iter_mut().rev().zip(short.into_iter().rev()) {
        if *dim == Dim::Fixed(1) {
            *dim = other;
        }
    }
    long
}

fn sized(dims: &[i64]) -> Vec<Dim> {
    dims.iter().copied().map(Dim::sized).collect()
}

#[derive(Clone, Copy)]
enum Value<'a> {
    Input,
    Stored(&'a [i64]),
    Computed(&'a NodeProto),
    /// A function's parameter, with the caller's name for it.
    Argument(&'a str),
}

/// The names of one graph or function call.
struct Scope<'a, 's> {
    nodes: &'a [NodeProto],
    values: HashMap<&'a str, Value<'a>>,
    declared: HashMap<&'a str, Vec<Dim>>,
    outer: Option<&'s Scope<'a, 's>>,
    steps: &'s Cell<usize>,
}

impl<'a, 's> Scope<'a, 's> {
    fn new(nodes: &'a [NodeProto], outer: Option<&'s Self>, steps: &'s Cell<usize>) -> Self {
        let outputs =
            nodes.iter().flat_map(|node| node.output.iter().map(move |name| (&**name, Value::Computed(node))));
        let scope = Self { nodes, values: outputs.collect(), declared: HashMap::new(), outer, steps };
        scope.spend(scope.values.len());
        scope
    }

    fn of_graph(graph: &'a GraphProto, outer: Option<&'s Self>, steps: &'s Cell<usize>) -> Self {
        let mut scope = Self::new(&graph.node, outer, steps);
        scope.values.extend(graph.input.iter().map(|input| (input.name(), Value::Input)));
        scope.values.extend(graph.initializer_shapes().map(|(name, dims)| (name, Value::Stored(dims))));
        let described = graph.input.iter().chain(&graph.value_info);
        scope.declared.extend(described.filter_map(|value| Some((value.name(), declared_shape(value)?))));
        scope
    }

    fn of_call(function: &'a FunctionProto, call: &'a NodeProto, caller: &'s Self) -> Self {
        let mut scope = Self::new(&function.node, Some(caller), caller.steps);
        let arguments = function.input.iter().zip(&call.input);
        scope.values.extend(arguments.map(|(parameter, argument)| (&**parameter, Value::Argument(argument))));
        scope
    }

    /// Whether the search may go on.
    fn spend(&self, steps: usize) -> bool {
        self.steps.set(self.steps.get().saturating_sub(steps));
        self.steps.get() > 0
    }

    /// Where a name is defined, under which name, and as what.
    fn resolve(&self, name: &'a str) -> Option<(&Self, &'a str, Value<'a>)> {
        match self.values.get(name) {
            Some(Value::Argument(argument)) => self.outer?.resolve(argument),
            Some(&value) => Some((self, name, value)),
            None => self.outer?.resolve(name),
        }
    }

    /// The model's inputs whose values arrive in `name` unchanged.
    fn origins(&self, name: &'a str) -> Vec<&'a str> {
        let (mut found, mut seen, mut waiting) = (Vec::new(), HashSet::new(), vec![(self, name)]);
        while let Some((scope, name)) = waiting.pop().filter(|_| self.spend(1)) {
            match scope.resolve(name) {
                Some((scope, name, _)) if !seen.insert((std::ptr::from_ref(scope), name)) => {}
                Some((scope, name, Value::Input)) if scope.outer.is_none() => found.push(name),
                Some((scope, _, Value::Computed(node))) => waiting.extend(carried(node).iter().map(|n| (scope, &**n))),
                _ => {}
            }
        }
        found
    }

    fn shape(&self, name: &'a str, chain: usize) -> Option<Vec<Dim>> {
        let (scope, name, value) = self.resolve(name).filter(|_| chain <= MAX_TABLE_CHAIN && self.spend(1))?;
        let derived = match value {
            Value::Stored(dims) => Some(sized(dims)),
            Value::Computed(node) => scope.output_shape(node, chain + 1),
            Value::Input | Value::Argument(_) => None,
        };
        derived.or_else(|| scope.declared.get(name).cloned())
    }

    fn output_shape(&self, node: &'a NodeProto, chain: usize) -> Option<Vec<Dim>> {
        let input = |position: usize| self.shape(node.input.get(position)?, chain);
        match node.op_type() {
            "Constant" => Some(sized(&node.find_attribute("value")?.t.as_ref()?.dims)),
            "Cast" | "CastLike" | "Identity" | "DequantizeLinear" | "QuantizeLinear" => input(0),
            "Add" | "Sub" | "Mul" | "Div" => Some(broadcast(input(0)?, input(1)?)),
            "Transpose" => {
                let shape = input(0)?;
                let Some(order) = node.find_attribute("perm") else { return Some(shape.into_iter().rev().collect()) };
                order.ints.iter().map(|&axis| shape.get(usize::try_from(axis).ok()?).cloned()).collect()
            }
            _ => None,
        }
    }
}
