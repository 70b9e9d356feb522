//! Rewrites that change no result, for an importer that reads only one of the forms which ONNX allows.

use std::collections::HashMap;
use std::mem;

use anyhow::{Result, ensure};

use super::edit::Names;
use super::element;
use super::proto::{GraphProto, ModelProto, NodeProto, TensorProto};
use crate::wire::DType;

/// The position of LayerNormalization's bias among its inputs. The scale comes before it.
const BIAS: usize = 2;

/// Moves narrow constants to `raw_data`, and gives each LayerNormalization of the main graph a bias. `model` must be
/// [whole](super::Whole).
pub(crate) fn rewrite(model: &mut ModelProto) -> Result<()> {
    model.tensors_mut().into_iter().filter(|tensor| is_unpacked(tensor)).try_for_each(pack)?;
    model.graph.iter_mut().for_each(add_biases);
    Ok(())
}

/// Whether a tensor of bool, f16, i8 or u8 has its values in `int32_data`, as `onnx.helper` writes them.
pub(crate) fn is_unpacked(tensor: &TensorProto) -> bool {
    matches!(element::dtype(tensor.data_type()), Some(DType::Bool | DType::F16 | DType::I8 | DType::U8))
        && tensor.raw_data.as_ref().is_none_or(|raw| raw.is_empty())
        && (!tensor.int32_data.is_empty() || tensor.skipped_int32())
}

pub(crate) fn lacks_bias(node: &NodeProto) -> bool {
    node.op_type() == "LayerNormalization"
        && node.input.len() >= BIAS
        && node.input.get(BIAS).is_none_or(String::is_empty)
}

/// Each number of `int32_data` holds one element in its low bytes; that of an f16 holds its bits.
fn pack(tensor: &mut TensorProto) -> Result<()> {
    let numbers = mem::take(&mut tensor.int32_data);
    ensure!(
        numbers.len() as u64 == tensor.elements(),
        "the tensor {:?} has {} values, which do not fill its shape {:?}; download or export the model again",
        tensor.name(),
        numbers.len(),
        tensor.dims
    );
    let (width, is_bool) = (element::bits(tensor.data_type()) / 8, tensor.data_type() == element::number(DType::Bool));
    let bytes = |number: i32| if is_bool { i32::from(number != 0) } else { number }.to_le_bytes();
    tensor.raw_data =
        Some(numbers.into_iter().flat_map(|number| bytes(number).into_iter().take(width as usize)).collect());
    Ok(())
}

fn add_biases(graph: &mut GraphProto) {
    let mut names = Names::of(graph);
    let stored: HashMap<_, _> = graph.initializer.iter().map(|tensor| (tensor.name(), tensor)).collect();
    let mut biases = Vec::new();
    for mut node in mem::take(&mut graph.node) {
        if lacks_bias(&node) {
            let scale = node.input[BIAS - 1].clone();
            let bias = names.fresh(&format!("{scale}_zero_bias"));
            match stored.get(scale.as_str()).and_then(|scale| zeros_like(scale)) {
                Some(zeros) => biases.push(TensorProto { name: Some(bias.clone()), ..zeros }),
                // Whatever the scale's shape and type are, this gives zeros of the same.
                None => graph.node.push(NodeProto {
                    op_type: Some("Sub".into()),
                    input: vec![scale.clone(), scale],
                    output: vec![bias.clone()],
                    ..Default::default()
                }),
            }
            node.input.truncate(BIAS);
            node.input.push(bias);
        }
        graph.node.push(node);
    }
    graph.initializer.append(&mut biases);
}

/// The length is that of the tensor's data, since a damaged shape may claim any.
fn zeros_like(tensor: &TensorProto) -> Option<TensorProto> {
    let length = tensor.raw_data.as_ref().map_or(0, |raw| raw.len()).max(size_of_val(&tensor.float_data[..]));
    (length > 0).then(|| TensorProto {
        dims: tensor.dims.clone(),
        data_type: tensor.data_type,
        raw_data: Some(vec![0; length].into()),
        ..Default::default()
    })
}
