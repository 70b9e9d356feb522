//! What can be known of a graph's values without running it: rank, type, whether one is constant, and whether
//! it counts a batch.

use std::collections::HashMap;

use crate::onnx::proto::{FunctionProto, GraphProto, NodeProto, TensorProto, ValueInfoProto};

/// The output of these has the rank of their first input.
const KEEP_RANK: &[&str] = &[
    "Abs",
    "AveragePool",
    "BatchNormalization",
    "Cast",
    "Clip",
    "Concat",
    "Conv",
    "ConvTranspose",
    "Cos",
    "CumSum",
    "Dropout",
    "Erf",
    "Exp",
    "Gelu",
    "GlobalAveragePool",
    "HardSigmoid",
    "HardSwish",
    "InstanceNormalization",
    "LayerNormalization",
    "LeakyRelu",
    "Log",
    "LogSoftmax",
    "MaxPool",
    "Neg",
    "Not",
    "Pad",
    "Relu",
    "Resize",
    "Sigmoid",
    "Sin",
    "Slice",
    "Softmax",
    "Softplus",
    "Split",
    "Sqrt",
    "Tanh",
    "Tile",
];
/// The output of these has the highest rank of their inputs.
const BROADCAST: &[&str] =
    &["Add", "And", "Div", "Equal", "Greater", "Less", "Max", "Min", "Mul", "Or", "Pow", "Sub", "Sum", "Where"];

/// What a number is the length of.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Length {
    FirstAxis,
    /// A first axis whose name says that it is the batch.
    Batch,
}

#[derive(Debug, Clone, Copy, Default)]
pub(crate) struct Value {
    pub rank: Option<usize>,
    pub element: Option<i32>,
    /// Of a value with one dimension, such as a shape.
    length: Option<usize>,
    pub constant: bool,
    /// Whether it is a constant that is not zero.
    pub is_true: bool,
    /// Whether its first axis is named as the batch.
    is_batched: bool,
    /// What its first element is the length of, or for a condition, what it compares with.
    pub counts: Option<Length>,
}

impl Value {
    pub(crate) fn truth() -> Self {
        Self { constant: true, is_true: true, ..Self::default() }
    }

    fn stored(tensor: &TensorProto) -> Self {
        let raw = tensor.raw_data.iter().flatten().any(|&byte| byte != 0);
        Self {
            rank: Some(tensor.dims.len()),
            element: tensor.data_type,
            length: if let [length] = tensor.dims[..] { usize::try_from(length).ok() } else { None },
            constant: true,
            is_true: raw || tensor.int32_data.iter().any(|&n| n != 0) || tensor.int64_data.iter().any(|&n| n != 0),
            ..Self::default()
        }
    }

    fn declared(info: &ValueInfoProto) -> Self {
        let tensor = info.r#type.as_ref().and_then(|kind| kind.tensor_type.as_ref());
        let rank = tensor.and_then(|tensor| Some(tensor.shape.as_ref()?.dim.len()));
        let first = tensor.and_then(|tensor| tensor.shape.as_ref()?.dim.first());
        let is_batched = first.is_some_and(|dim| dim.dim_param().to_lowercase().contains("batch"));
        Self { rank, element: tensor.and_then(|tensor| tensor.elem_type), is_batched, ..Self::default() }
    }
}

/// The values of one graph or function, and through `outer` those around it.
pub(crate) struct Scope<'a> {
    values: HashMap<&'a str, Value>,
    outer: Option<&'a Scope<'a>>,
}

impl<'a> Scope<'a> {
    /// `given` is what is known of one of the graph's inputs.
    pub(crate) fn of(graph: &'a GraphProto, outer: Option<&'a Scope<'a>>, given: Option<(&'a str, Value)>) -> Self {
        let declared = graph.value_info.iter().chain(&graph.output).chain(&graph.input);
        let mut values: HashMap<_, _> = declared.map(|info| (info.name(), Value::declared(info))).collect();
        values.extend(graph.initializer.iter().map(|tensor| (tensor.name(), Value::stored(tensor))));
        values.extend(given);
        Self { values, outer }.through(&graph.node)
    }

    pub(crate) fn of_function(function: &'a FunctionProto) -> Self {
        let values = function.value_info.iter().map(|info| (info.name(), Value::declared(info))).collect();
        Self { values, outer: None }.through(&function.node)
    }

    pub(crate) fn is_outermost(&self) -> bool {
        self.outer.is_none()
    }

    pub(crate) fn get(&self, name: &str) -> Value {
        self.values.get(name).copied().or_else(|| Some(self.outer?.get(name))).unwrap_or_default()
    }

    pub(crate) fn input(&self, node: &NodeProto, index: usize) -> Value {
        node.input.get(index).map(|name| self.get(name)).unwrap_or_default()
    }

    /// This scope's own values whose rank is known.
    pub(crate) fn ranks(&self) -> impl Iterator<Item = (&str, usize)> {
        self.values.iter().filter_map(|(name, value)| Some((*name, value.rank?)))
    }

    fn through(mut self, nodes: &'a [NodeProto]) -> Self {
        for node in nodes {
            let (made, outputs) = (self.made_by(node), if node.is_one_of(&["Split"]) { usize::MAX } else { 1 });
            for name in node.output.iter().take(outputs) {
                let declared = self.values.entry(name).or_default();
                *declared = Value {
                    rank: made.rank.or(declared.rank),
                    element: declared.element.or(made.element),
                    is_batched: made.is_batched || declared.is_batched,
                    ..made
                };
            }
        }
        self
    }

    fn made_by(&self, node: &NodeProto) -> Value {
        let (first, second) = (self.input(node, 0), self.input(node, 1));
        let listed = |name| node.find_attribute(name).map(|attribute| attribute.ints.len());
        let axes = || listed("axes").or(second.length);
        let highest = || node.input.iter().try_fold(0, |highest, name| Some(self.get(name).rank?.max(highest)));
        let rank = match node.op_type() {
            _ if !crate::onnx::edit::is_standard(node.domain()) => None,
            "Constant" => return constant(node),
            "Identity" => return first,
            "Cast" => return Value { element: node.find_attribute("to").map(|to| to.i() as i32), ..first },
            "Transpose" => listed("perm").or(first.rank),
            "Reshape" => second.length,
            "Shape" => Some(1),
            "Flatten" | "Gemm" => Some(2),
            "MatMul" => first.rank.zip(second.rank).filter(|(a, b)| *a.min(b) >= 2).map(|(a, b)| a.max(b)),
            "Gather" => first.rank.zip(second.rank).and_then(|(a, b)| a.saturating_add(b).checked_sub(1)),
            "Unsqueeze" => first.rank.zip(axes()).map(|(rank, axes)| rank.saturating_add(axes)),
            "Squeeze" => first.rank.zip(axes()).and_then(|(rank, axes)| rank.checked_sub(axes)),
            "ReduceMean" | "ReduceSum" | "ReduceMax" => {
                first.rank.filter(|_| node.find_attribute("keepdims").is_none_or(|keep| keep.i() != 0))
            }
            operator if KEEP_RANK.contains(&operator) => first.rank,
            operator if BROADCAST.contains(&operator) => highest(),
            _ => None,
        };
        let length = match node.op_type() {
            "Unsqueeze" if first.rank == Some(0) => Some(1),
            "Concat" => node.input.iter().try_fold(0, |sum: usize, name| sum.checked_add(self.get(name).length?)),
            _ => None,
        };
        let is_zero = |name: &str, given: Value| match node.find_attribute(name) {
            Some(attribute) => attribute.ints == [0],
            None => given.constant && !given.is_true,
        };
        let counts = match node.op_type() {
            "Shape" if node.find_attribute("start").is_none_or(|start| start.i() == 0) => {
                Some(if first.is_batched { Length::Batch } else { Length::FirstAxis })
            }
            "SequenceLength" => Some(Length::FirstAxis),
            "Gather" | "Slice" => first.counts.filter(|_| is_zero("starts", second)),
            "Squeeze" | "Unsqueeze" | "Reshape" => first.counts,
            "Min" | "Less" | "And" => first.counts.max(second.counts),
            _ => None,
        };
        let keeps_axes = KEEP_RANK.contains(&node.op_type()) || BROADCAST.contains(&node.op_type());
        let is_batched = first.is_batched && keeps_axes && rank == first.rank;
        Value { rank, length: length.filter(|_| rank == Some(1)), is_batched, counts, ..Value::default() }
    }
}

fn constant(node: &NodeProto) -> Value {
    let known = Value { constant: true, ..Value::default() };
    node.attribute.first().map_or(known, |attribute| match (attribute.name(), &attribute.t) {
        ("value", Some(tensor)) => Value::stored(tensor),
        ("value_int" | "value_float", _) => Value { rank: Some(0), is_true: attribute.i() != 0, ..known },
        ("value_ints", _) => {
            let is_true = attribute.ints.iter().any(|&number| number != 0);
            Value { rank: Some(1), length: Some(attribute.ints.len()), is_true, ..known }
        }
        _ => known,
    })
}
