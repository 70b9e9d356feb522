//! The ways to quantize a model, and the nodes that each would change.

use std::collections::HashMap;

use anyhow::{Result, bail, ensure};
use indexmap::IndexMap;
use serde::{Deserialize, Serialize};

use super::element;
use super::proto::{ModelProto, NodeProto, TensorProto};
use crate::wire::DType;

#[derive(
    Debug,
    Clone,
    Copy,
    PartialEq,
    Eq,
    Hash,
    Serialize,
    Deserialize,
    schemars::JsonSchema,
    clap::ValueEnum,
    strum::Display,
)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum Quantization {
    WeightsF16,
    WeightsU8,
    Int8Dynamic,
    Int8Static,
    Int8Blocks,
    Int4Blocks,
    Fp16,
}

/// Operators that only a quantized model has, beside those that begin with `QLinear`.
const OF_QUANTIZED: &[&str] = &[
    "ConvInteger",
    "DequantizeLinear",
    "DynamicQuantizeLSTM",
    "DynamicQuantizeLinear",
    "DynamicQuantizeMatMul",
    "GatherBlockQuantized",
    "MatMulBnb4",
    "MatMulInteger",
    "MatMulIntegerToFloat",
    "MatMulNBits",
    "QAttention",
    "QGemm",
];

/// A node with fp32 weights.
#[derive(Debug, Clone)]
pub(crate) struct Weighted {
    pub name: String,
    pub operator: String,
    /// Each one's name and number of values.
    pub weights: Vec<(String, u64)>,
}

impl Quantization {
    /// Whether the arithmetic stays fp32. benchctl makes these itself, as Sentis does.
    pub(crate) fn is_weights_only(self) -> bool {
        matches!(self, Self::WeightsF16 | Self::WeightsU8)
    }

    pub(crate) fn changes(self, node: &Weighted) -> bool {
        let more: &[&str] = match self {
            Self::WeightsF16 | Self::WeightsU8 | Self::Int8Static => &["Conv", "ConvTranspose"],
            Self::Int8Dynamic => &["Conv", "LSTM", "Attention"],
            Self::Int8Blocks | Self::Int4Blocks => &[],
            Self::Fp16 => return true,
        };
        ["MatMul", "Gemm", "Gather"].iter().chain(more).any(|operator| *operator == node.operator)
    }
}

/// A node with no name goes by that of its first output.
pub(crate) fn node_name(node: &NodeProto) -> &str {
    Some(node.name()).filter(|name| !name.is_empty()).or(node.output.first().map(String::as_str)).unwrap_or_default()
}

fn is_of(tensor: &TensorProto, dtype: DType) -> bool {
    element::dtype(tensor.data_type()) == Some(dtype)
}

/// In the order of the graph. Nodes of one name, as in the two branches of a merged decoder, are one.
pub(crate) fn weighted(model: &ModelProto) -> Vec<Weighted> {
    let nodes = model.nodes();
    let stored = model.graphs().into_iter().flat_map(|graph| &graph.initializer).map(|tensor| (tensor.name(), tensor));
    let constants = (nodes.iter().filter(|node| node.is_one_of(&["Constant"])))
        .filter_map(|node| Some((node.output.first()?.as_str(), node.find_attribute("value")?.t.as_deref()?)));
    let matrices = stored.chain(constants).filter(|(_, tensor)| is_of(tensor, DType::F32) && tensor.dims.len() > 1);
    let sizes: HashMap<&str, u64> = matrices.map(|(name, tensor)| (name, tensor.elements())).collect();
    let found = nodes.iter().filter_map(|node| {
        let weights: Vec<_> = node.input.iter().filter_map(|name| Some((name.clone(), *sizes.get(&**name)?))).collect();
        let (name, operator) = (node_name(node).to_owned(), node.op_type().to_owned());
        (!weights.is_empty()).then(|| (name.clone(), Weighted { name, operator, weights }))
    });
    found.collect::<IndexMap<_, _>>().into_values().collect()
}

/// How many matrices are stored in under 32 bits a value.
pub(crate) fn narrow_matrices(model: &ModelProto) -> usize {
    model.tensors().iter().filter(|tensor| tensor.dims.len() > 1 && element::bits(tensor.data_type()) < 32).count()
}

/// Quantizing twice loses accuracy twice, and gains nothing.
pub(crate) fn ensure_fp32(model: &ModelProto) -> Result<()> {
    const CURE: &str = "start from its fp32 export";
    let is_quantized =
        |node: &&NodeProto| OF_QUANTIZED.contains(&node.op_type()) || node.op_type().starts_with("QLinear");
    if let Some(node) = model.nodes().into_iter().find(is_quantized) {
        bail!("the model is quantized already: it has {} nodes; {CURE}", node.op_type());
    }
    let values = |dtypes: &[DType]| -> u64 {
        let tensors = model.tensors().into_iter();
        tensors.filter(|tensor| dtypes.iter().any(|&dtype| is_of(tensor, dtype))).map(TensorProto::elements).sum()
    };
    let (narrow, wide) = (values(&[DType::F16, DType::U8, DType::I8]), values(&[DType::F32]));
    ensure!(narrow <= wide, "the model is quantized already: most of its weights are fp16 or 8-bit; {CURE}");
    ensure!(!weighted(model).is_empty(), "there is nothing to quantize: no node has a matrix of fp32 weights");
    Ok(())
}
