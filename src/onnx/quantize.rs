//! Weight quantization: stores a model's weights small, with nodes that widen each back to fp32 under its old name.

use std::collections::{BTreeSet, HashSet};
use std::mem;

use anyhow::{Result, bail, ensure};
use serde::{Deserialize, Serialize};

use super::edit::Names;
use super::element::{self, attribute};
use super::narrow::{Narrow, Unfit, narrow};
use super::proto::*;
use super::recipe::{Quantization, node_name};
use super::weights::{CARRIERS, CONSUMERS};
use crate::progress::Progress;
use crate::wire::DType;

/// Before this IR version, every initializer is also an input of its graph.
const IR_WITHOUT_LISTING: i64 = 4;
/// Before this operator set, Cast names its type in words.
const OPSET_OF_NUMBERED_TYPES: i64 = 6;
/// Before this operator set, Sub and Mul broadcast only when told to.
const OPSET_OF_BROADCASTING: i64 = 7;

/// Operators that only pick or rearrange values, so an exact output needs exact inputs.
const MOVERS: &[&str] = &["Gather", "Slice", "Concat", "Reshape", "Squeeze", "Unsqueeze", "Identity", "Transpose"];

/// What became of a model's weights.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Quantized {
    pub tensors: usize,
    /// The weights that stay fp32, by name.
    pub left: Vec<(String, Unfit)>,
}

impl Quantized {
    pub fn warnings(&self) -> impl Iterator<Item = String> {
        let unasked = self.left.iter().filter(|(_, why)| *why != Unfit::Kept);
        unasked.map(|(name, why)| format!("the weight {name:?} stays fp32: {why}"))
    }

    /// For an arm that Sentis quantizes, of which this copy is only the reference.
    pub(crate) fn warnings_for_sentis(&self) -> impl Iterator<Item = String> {
        self.left.iter().map(|(name, why)| {
            format!(
                "Sentis quantizes the weight {name:?}, though {why}; parity is held against a copy that keeps it fp32"
            )
        })
    }

    /// Fails for a copy in which no weight is small, since it would pass for a quantized model.
    pub(crate) fn ensure_any(files: &[Self]) -> Result<()> {
        let why = files.iter().flat_map(Self::warnings).reduce(|all, one| format!("{all}; {one}"));
        let why = why.unwrap_or_else(|| "every weight is kept, or is of a kind that the recipe does not take".into());
        ensure!(files.iter().any(|done| done.tensors > 0), "there is nothing to quantize: {why}");
        Ok(())
    }
}

/// `model` must be [whole](super::Whole). One with no fp32 weights is an error. So is one that has only tensors which
/// no scale spans: those are masks.
pub fn quantize(
    model: &mut ModelProto,
    to: Quantization,
    keep: &BTreeSet<String>,
    progress: &Progress,
) -> Result<Quantized> {
    let (opset, lists_initializers) = (model.opset(), model.ir_version() < IR_WITHOUT_LISTING);
    let graph = model.graph.get_or_insert_default();
    let names = Names::of(graph);
    let mut pass = Pass {
        to,
        opset,
        lists_initializers,
        names,
        listed: Vec::new(),
        exact: HashSet::new(),
        keep,
        kept: HashSet::new(),
        done: Quantized::default(),
        progress,
    };
    pass.graph(graph, true)?;
    graph.input.extend(pass.listed.iter().map(describe));
    graph.initializer.append(&mut pass.listed);
    if pass.done.tensors == 0 && pass.done.left.iter().all(|(_, why)| *why == Unfit::NotFinite) {
        match pass.done.warnings().next() {
            Some(warning) => bail!("there is nothing to quantize: {warning}; try weights-f16"),
            None => bail!(
                "there is nothing to quantize: no fp32 weight feeds any of {}; {}",
                CONSUMERS.join(", "),
                if model.functions.is_empty() {
                    "if the model is fp16 or quantized already, start from its fp32 export"
                } else {
                    "its functions are not searched, so inline them first, as `onnx.inliner` does"
                }
            ),
        }
    }
    Ok(pass.done)
}

struct Pass<'a> {
    to: Quantization,
    opset: i64,
    lists_initializers: bool,
    names: Names,
    /// New initializers that must be inputs too. They go to the top graph, since a subgraph's inputs are positional.
    listed: Vec<TensorProto>,
    /// The values that become integers or the scales of a Resize.
    exact: HashSet<String>,
    keep: &'a BTreeSet<String>,
    /// The values that feed the nodes of `keep`.
    kept: HashSet<String>,
    done: Quantized,
    progress: &'a Progress,
}

impl Pass<'_> {
    /// Quantizes the weights that this graph and its subgraphs hold, and gives the names that they use as weights
    /// but take from an outer graph.
    fn graph(&mut self, graph: &mut GraphProto, is_top: bool) -> Result<HashSet<String>> {
        let mut wanted = HashSet::new();
        // Backwards, so that a carrier is met after all that use it.
        for node in graph.node.iter_mut().rev() {
            let carries = node.is_one_of(CARRIERS) && node.output.iter().any(|name| wanted.contains(name));
            if carries || node.is_one_of(CONSUMERS) {
                wanted.extend(node.input.iter().cloned());
            }
            if self.keep.contains(node_name(node)) || carries && node.output.iter().any(|name| self.kept.contains(name))
            {
                self.kept.extend(node.input.iter().cloned());
            }
            self.note_exact(node);
            for subgraph in node.subgraphs_mut() {
                wanted.extend(self.graph(subgraph, false)?);
            }
        }
        // What a subgraph is given replaces an initializer of the same name.
        for parameter in graph.input.iter().filter(|_| !is_top) {
            wanted.remove(parameter.name());
        }

        let nodes = mem::take(&mut graph.node);
        let mut widened = HashSet::new();
        for tensor in mem::take(&mut graph.initializer) {
            if wanted.contains(tensor.name()) && self.replace(&tensor, tensor.name(), graph)? {
                widened.insert(tensor.name().to_owned());
            } else {
                graph.initializer.push(tensor);
            }
        }
        graph.input.retain(|input| !widened.contains(input.name()));
        for node in nodes {
            let name = node.output.first().filter(|name| wanted.contains(*name));
            match name.and_then(|name| Some((name, constant(&node)?))) {
                Some((name, tensor)) if self.replace(&tensor, name, graph)? => {}
                _ => graph.node.push(node),
            }
        }
        graph.defined().for_each(|name| _ = wanted.remove(name));
        Ok(wanted)
    }

    /// The node's users must have been noted before it.
    fn note_exact(&mut self, node: &NodeProto) {
        let is_to_whole = |to: &AttributeProto| {
            to.name() == "to" && element::dtype(to.i() as i32).is_some_and(|dtype| !dtype.is_float())
        };
        let moves = node.is_one_of(MOVERS) && node.output.iter().any(|name| self.exact.contains(name));
        if moves || node.is_one_of(&["Cast"]) && node.attribute.iter().any(is_to_whole) {
            self.exact.extend(node.input.iter().cloned());
        } else if node.is_one_of(&["Resize", "Upsample"]) {
            self.exact.extend(node.input.iter().skip(1).cloned());
        }
    }

    /// Adds to `graph` a small copy of `tensor` and the nodes that make `name` of it, if it can have one.
    fn replace(&mut self, tensor: &TensorProto, name: &str, graph: &mut GraphProto) -> Result<bool> {
        self.progress.check()?;
        if element::dtype(tensor.data_type()) != Some(DType::F32) || tensor.dims.contains(&0) {
            return Ok(false);
        }
        let narrow = match () {
            _ if self.kept.contains(name) => Err(Unfit::Kept),
            _ if self.exact.contains(name) => Err(Unfit::Exact),
            _ => narrow(self.to, &values(tensor, name)?),
        };
        let Narrow { dtype, bytes, affine } = match narrow {
            Ok(narrow) => narrow,
            Err(why) => {
                self.done.left.push((name.to_owned(), why));
                return Ok(false);
            }
        };
        let small = self.store(&format!("{name}_{dtype}"), dtype, &tensor.dims, bytes, graph);
        // Not DequantizeLinear: ONNX Runtime fuses that and a MatMul into MatMulNBits, which computes something else.
        let mut steps = vec![("Cast", None)];
        if let Some((zero_point, scale)) = affine {
            for (operator, role, value) in [("Sub", "zero_point", zero_point), ("Mul", "scale", scale)] {
                let operand = self.store(&format!("{name}_{role}"), DType::F32, &[], value.to_le_bytes().into(), graph);
                steps.push((operator, Some(operand)));
            }
        }
        let (mut value, last) = (small, steps.len() - 1);
        for (step, (operator, operand)) in steps.into_iter().enumerate() {
            let label = self.names.fresh(&format!("{name}_{operator}"));
            let output = if step == last { name.to_owned() } else { label.clone() };
            graph.node.push(NodeProto {
                name: Some(label),
                op_type: Some(operator.into()),
                input: [mem::replace(&mut value, output.clone())].into_iter().chain(operand).collect(),
                output: vec![output],
                attribute: self.attribute(operator).into_iter().collect(),
                ..Default::default()
            });
        }
        self.done.tensors += 1;
        Ok(true)
    }

    /// Adds an initializer, and gives its name.
    fn store(&mut self, name: &str, dtype: DType, dims: &[i64], bytes: Vec<u8>, graph: &mut GraphProto) -> String {
        let name = self.names.fresh(name);
        let home = if self.lists_initializers { &mut self.listed } else { &mut graph.initializer };
        home.push(TensorProto {
            name: Some(name.clone()),
            dims: dims.to_vec(),
            data_type: Some(element::number(dtype)),
            raw_data: Some(bytes.into()),
            ..Default::default()
        });
        name
    }

    fn attribute(&self, operator: &str) -> Option<AttributeProto> {
        let of =
            |name: &str, kind| AttributeProto { name: Some(name.into()), r#type: Some(kind), ..Default::default() };
        let number = |name, number| AttributeProto { i: Some(number), ..of(name, attribute::INT) };
        match operator {
            "Cast" if self.opset < OPSET_OF_NUMBERED_TYPES => {
                Some(AttributeProto { s: Some("FLOAT".into()), ..of("to", attribute::STRING) })
            }
            "Cast" => Some(number("to", element::number(DType::F32).into())),
            _ => (self.opset < OPSET_OF_BROADCASTING).then(|| number("broadcast", 1)),
        }
    }
}

/// The value of a Constant node, if it is dense.
fn constant(node: &NodeProto) -> Option<TensorProto> {
    let value = node.attribute.first().filter(|_| node.is_one_of(&["Constant"]))?;
    let data_type = Some(element::number(DType::F32));
    let floats = |dims, float_data| Some(TensorProto { dims, float_data, data_type, ..Default::default() });
    match value.name() {
        "value" => value.t.as_deref().cloned(),
        "value_floats" => floats(vec![value.floats.len() as i64], value.floats.clone()),
        "value_float" => floats(Vec::new(), vec![value.f()]),
        _ => None,
    }
}

fn values(tensor: &TensorProto, name: &str) -> Result<Vec<f32>> {
    let raw = tensor.raw_data.as_deref().unwrap_or_default();
    let (words, rest) = raw.as_chunks();
    let values: Vec<f32> =
        if raw.is_empty() { tensor.float_data.clone() } else { words.iter().map(|&w| f32::from_le_bytes(w)).collect() };
    let due = tensor.dims.iter().try_fold(1usize, |count, &dim| count.checked_mul(dim.try_into().ok()?));
    ensure!(
        rest.is_empty() && due == Some(values.len()),
        "the weight {name:?} has {} values, which do not fill its shape {:?}; download or export the model again",
        values.len(),
        tensor.dims
    );
    Ok(values)
}

/// An initializer as an input.
fn describe(tensor: &TensorProto) -> ValueInfoProto {
    let dim = tensor.dims.iter().map(|&size| Dimension { dim_value: Some(size), ..Default::default() }).collect();
    let tensor_type = Some(TensorType { elem_type: tensor.data_type, shape: Some(TensorShapeProto { dim }) });
    let kind = TypeProto { tensor_type, ..Default::default() };
    ValueInfoProto { name: tensor.name.clone(), r#type: Some(kind.into()), ..Default::default() }
}
