//! The least model that a GPU can be given, whose pass is one round trip and nothing else.

use prost::Message;

use super::element;
use super::proto::{
    Dimension, GraphProto, ModelProto, NodeProto, OperatorSetIdProto, TensorShapeProto, TensorType, TypeProto,
    ValueInfoProto,
};
use crate::wire::DType;

pub const INPUT: &str = "x";
pub const OUTPUT: &str = "y";

/// Negates one f32.
pub fn bytes() -> Vec<u8> {
    let port = |name: &str| {
        let shape = TensorShapeProto { dim: vec![Dimension { dim_value: Some(1), ..Default::default() }] };
        let tensor_type = Some(TensorType { elem_type: Some(element::number(DType::F32)), shape: Some(shape) });
        let kind = TypeProto { tensor_type, ..Default::default() };
        vec![ValueInfoProto { name: Some(name.into()), r#type: Some(kind.into()), ..Default::default() }]
    };
    let node = NodeProto {
        op_type: Some("Neg".into()),
        input: vec![INPUT.into()],
        output: vec![OUTPUT.into()],
        ..Default::default()
    };
    let graph = GraphProto {
        name: Some("empty".into()),
        node: vec![node],
        input: port(INPUT),
        output: port(OUTPUT),
        ..Default::default()
    };
    let opset_import = vec![OperatorSetIdProto { domain: Some(String::new()), version: Some(13) }];
    ModelProto { ir_version: Some(8), graph: Some(graph), opset_import, ..Default::default() }.encode_to_vec()
}
