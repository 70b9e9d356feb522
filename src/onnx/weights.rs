//! Which of a model's tensors are weights, in the sense of Sentis's weight quantization.

use std::collections::HashSet;

use super::element;
use super::proto::{ModelProto, TensorProto};
use crate::wire::DType;

/// Sentis quantizes every float constant that feeds one of these, biases too.
pub(crate) const CONSUMERS: &[&str] = &["Conv", "ConvTranspose", "Gather", "Gemm", "MatMul"];
/// Exporters put these between a weight and its use. They change no value, and an importer folds them away.
pub(crate) const CARRIERS: &[&str] = &["Identity", "Transpose"];

/// The float tensors, of any width, that Sentis would quantize.
pub fn weights(model: &ModelProto) -> Vec<&TensorProto> {
    let (nodes, mut wanted) = (model.nodes(), HashSet::new());
    for node in nodes.iter().rev() {
        let carries = (node.is_one_of(CARRIERS) || node.is_one_of(&["Cast"]))
            && node.output.iter().any(|name| wanted.contains(name.as_str()));
        if carries || node.is_one_of(CONSUMERS) {
            wanted.extend(node.input.iter().map(String::as_str));
        }
    }
    let stored = model.graphs().into_iter().flat_map(|graph| &graph.initializer).map(|tensor| (tensor.name(), tensor));
    let constants = (nodes.iter().filter(|node| node.is_one_of(&["Constant"])))
        .filter_map(|node| Some((node.output.first()?.as_str(), node.find_attribute("value")?.t.as_deref()?)));
    (stored.chain(constants))
        .filter(|(name, tensor)| {
            wanted.contains(name) && element::dtype(tensor.data_type()).is_some_and(DType::is_float)
        })
        .map(|(_, tensor)| tensor)
        .collect()
}
