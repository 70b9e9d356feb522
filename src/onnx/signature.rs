//! Reads what an ONNX model takes and gives.

use std::collections::HashSet;

use super::access::declared_shape;
use super::proto::{ModelProto, TypeProto, ValueInfoProto};
use super::{element, indices, probabilities, random};
use crate::signature::{Port, Signature};
use crate::wire::DType;

pub(super) fn of(model: &ModelProto) -> Signature {
    let Some(graph) = &model.graph else { return Signature::default() };
    let stored: HashSet<_> = graph.initializer_shapes().map(|(name, _)| name).collect();
    let limits = indices::limits(graph, &model.functions);
    let inputs = graph.input.iter().filter(|input| !stored.contains(input.name())).map(|input| {
        let port = port(input);
        let integer = port.dtype.is_some_and(|dtype| !dtype.is_float() && dtype != DType::Bool);
        Port { index_limit: limits.get(input.name()).copied().filter(|_| integer), ..port }
    });
    let metadata = model.metadata_props.iter().map(|entry| (entry.key().to_owned(), entry.value().to_owned()));
    Signature {
        inputs: inputs.collect(),
        outputs: graph.output.iter().map(port).collect(),
        metadata: metadata.collect(),
        probabilities: probabilities::outputs(graph),
        random: random::outputs(graph, &model.functions),
        vocabulary: None,
    }
}

fn port(value: &ValueInfoProto) -> Port {
    let tensor = value.r#type.as_ref().and_then(|kind| kind.tensor_type.as_ref());
    Port {
        name: value.name().to_owned(),
        dtype: tensor.and_then(|tensor| element::dtype(tensor.elem_type())),
        type_name: type_name(value.r#type.as_deref()),
        shape: declared_shape(value),
        index_limit: None,
    }
}

pub fn type_name(kind: Option<&TypeProto>) -> String {
    match kind {
        Some(TypeProto { tensor_type: Some(tensor), .. }) => element::name(tensor.elem_type()),
        Some(TypeProto { sparse_tensor_type: Some(sparse), .. }) => {
            format!("sparse {}", element::name(sparse.elem_type()))
        }
        Some(TypeProto { sequence_type: Some(inner), .. }) => {
            format!("sequence of {}", type_name(inner.elem_type.as_deref()))
        }
        Some(TypeProto { optional_type: Some(inner), .. }) => {
            format!("optional {}", type_name(inner.elem_type.as_deref()))
        }
        Some(TypeProto { map_type: Some(map), .. }) => {
            format!("map from {} to {}", element::name(map.key_type()), type_name(map.value_type.as_deref()))
        }
        Some(TypeProto { opaque_type: Some(_), .. }) => "opaque".to_owned(),
        _ => "unknown type".to_owned(),
    }
}
