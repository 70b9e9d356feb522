//! Small ONNX models, built in memory.

use benchctl::onnx::element::{self, attribute};
use benchctl::onnx::proto::*;
use benchctl::wire::{DType, Tensor};
use prost::Message;
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;

/// `y = x + constant`, where `x` is f32 `[batch, 4]`.
pub(crate) fn add(constant: f32) -> Vec<u8> {
    Builder::new()
        .input("x", DType::F32, "batch, 4")
        .initializer("constant", &tensor(DType::F32, &[], [constant.into()]))
        .node("Add", &["x", "constant"], &["y"])
        .output("y", DType::F32, "batch, 4")
        .bytes()
}

/// `x`, f32 `[batch, width]`, through `layers` MatMuls to `y`. A longer chain starts with a shorter one's weights.
pub(crate) fn matmul_chain(layers: usize, width: usize) -> Vec<u8> {
    let shape = format!("batch, {width}");
    let mut model = Builder::new().input("x", DType::F32, &shape).output("y", DType::F32, &shape);
    let value = |layer| match layer {
        0 => "x".to_owned(),
        _ if layer == layers => "y".to_owned(),
        _ => format!("h{layer}"),
    };
    for layer in 0..layers {
        // A variance of 1 / width keeps values near 1, far from overflow and from slow subnormal numbers.
        let weights = random(&[width, width], (3.0 / width as f64).sqrt(), layer as u64);
        let name = format!("w{layer}");
        model = model.initializer(&name, &weights).node("MatMul", &[&value(layer), &name], &[&value(layer + 1)]);
    }
    model.bytes()
}

pub(crate) fn tensor(dtype: DType, shape: &[usize], values: impl IntoIterator<Item = f64>) -> Tensor {
    Tensor::from_values(dtype, shape.to_vec(), values).unwrap()
}

/// Seeded f32 values, uniform between `-bound` and `bound`.
pub(crate) fn random(shape: &[usize], bound: f64, seed: u64) -> Tensor {
    let mut rng = ChaCha8Rng::seed_from_u64(seed);
    tensor(DType::F32, shape, (0..shape.iter().product::<usize>()).map(|_| rng.random_range(-bound..bound)))
}

pub(crate) enum Attr {
    Int(i64),
    Ints(Vec<i64>),
    Float(f32),
    Text(&'static str),
    Tensor(Tensor),
    Graph(Builder),
}

impl Attr {
    /// An element type, as Cast's `to` takes it.
    pub(crate) fn dtype(dtype: DType) -> Self {
        Self::Int(element::number(dtype).into())
    }
}

/// Shapes are written as text: `"batch, 4"`, `"?, 3"` with an unnamed dimension, or `""` for a scalar.
#[derive(Clone)]
pub(crate) struct Builder {
    graph: Box<GraphProto>,
    opsets: Vec<OperatorSetIdProto>,
}

impl Builder {
    /// An empty model at operator set 17.
    pub(crate) fn new() -> Self {
        let graph = Box::new(GraphProto { name: Some("test".into()), ..Default::default() });
        Self { graph, opsets: Vec::new() }.opset("", 17)
    }

    /// Imports a domain, or changes its version. The standard domain is `""`.
    pub(crate) fn opset(mut self, domain: &str, version: i64) -> Self {
        self.opsets.retain(|opset| opset.domain() != domain);
        self.opsets.push(OperatorSetIdProto { domain: Some(domain.into()), version: Some(version) });
        self
    }

    pub(crate) fn input(mut self, name: &str, dtype: DType, shape: &str) -> Self {
        self.graph.input.push(value_info(name, dtype, shape));
        self
    }

    pub(crate) fn output(mut self, name: &str, dtype: DType, shape: &str) -> Self {
        self.graph.output.push(value_info(name, dtype, shape));
        self
    }

    pub(crate) fn initializer(mut self, name: &str, tensor: &Tensor) -> Self {
        self.graph.initializer.push(stored(name, tensor));
        self
    }

    /// `op` may start with a domain, as in `com.microsoft.Gelu`.
    pub(crate) fn node(mut self, op: &str, inputs: &[&str], outputs: &[&str]) -> Self {
        let (domain, op) = op.rsplit_once('.').unwrap_or(("", op));
        self.graph.node.push(NodeProto {
            name: Some(format!("{op}_{}", self.graph.node.len())),
            op_type: Some(op.into()),
            domain: Some(domain.into()),
            input: inputs.iter().map(ToString::to_string).collect(),
            output: outputs.iter().map(ToString::to_string).collect(),
            ..Default::default()
        });
        self
    }

    /// Gives the latest node an attribute.
    pub(crate) fn attr(mut self, name: &str, value: Attr) -> Self {
        let of = |kind| AttributeProto { name: Some(name.into()), r#type: Some(kind), ..Default::default() };
        self.graph.node.last_mut().unwrap().attribute.push(match value {
            Attr::Int(i) => AttributeProto { i: Some(i), ..of(attribute::INT) },
            Attr::Ints(ints) => AttributeProto { ints, ..of(attribute::INTS) },
            Attr::Float(f) => AttributeProto { f: Some(f), ..of(attribute::FLOAT) },
            Attr::Text(text) => AttributeProto { s: Some(text.into()), ..of(attribute::STRING) },
            Attr::Tensor(tensor) => AttributeProto { t: Some(stored("", &tensor).into()), ..of(attribute::TENSOR) },
            Attr::Graph(inner) => AttributeProto { g: Some(inner.graph), ..of(attribute::GRAPH) },
        });
        self
    }

    /// The model, to be changed in ways that the builder has no word for.
    pub(crate) fn proto(self) -> ModelProto {
        ModelProto { ir_version: Some(10), graph: Some(*self.graph), opset_import: self.opsets, ..Default::default() }
    }

    pub(crate) fn bytes(self) -> Vec<u8> {
        self.proto().encode_to_vec()
    }

    /// The model, and the file that it expects at `location`, which holds all its initializers.
    pub(crate) fn bytes_with_external(mut self, location: &str) -> (Vec<u8>, Vec<u8>) {
        let mut data = Vec::new();
        for tensor in &mut self.graph.initializer {
            let bytes = tensor.raw_data.take().unwrap();
            let (offset, length) = (data.len().to_string(), bytes.len().to_string());
            tensor.data_location = Some(element::EXTERNAL);
            tensor.external_data = [("location", location), ("offset", &offset), ("length", &length)]
                .map(|(key, value)| StringStringEntryProto { key: Some(key.into()), value: Some(value.into()) })
                .into();
            data.extend(bytes);
        }
        (self.bytes(), data)
    }
}

fn stored(name: &str, tensor: &Tensor) -> TensorProto {
    TensorProto {
        name: Some(name.into()),
        dims: tensor.shape().iter().map(|&dim| dim as i64).collect(),
        data_type: Some(element::number(tensor.dtype())),
        raw_data: Some(tensor.bytes().to_vec().into()),
        ..Default::default()
    }
}

fn value_info(name: &str, dtype: DType, shape: &str) -> ValueInfoProto {
    let dims = shape.split(',').map(str::trim).filter(|dim| !dim.is_empty()).map(|dim| match dim.parse() {
        Ok(size) => Dimension { dim_value: Some(size), ..Default::default() },
        Err(_) => Dimension { dim_param: (dim != "?").then(|| dim.into()), ..Default::default() },
    });
    let shape = Some(TensorShapeProto { dim: dims.collect() });
    let tensor_type = Some(TensorType { elem_type: Some(element::number(dtype)), shape });
    let kind = TypeProto { tensor_type, ..Default::default() };
    ValueInfoProto { name: Some(name.into()), r#type: Some(kind.into()), ..Default::default() }
}

/// An `.npy` file of f32 values.
pub(crate) fn npy(values: &Tensor, shape: impl AsRef<[usize]>) -> Vec<u8> {
    let sizes = Vec::from_iter(shape.as_ref().iter().map(usize::to_string)).join(", ");
    let header = format!("{{'descr': '<f4', 'fortran_order': False, 'shape': ({sizes}), }}");
    [b"\x93NUMPY\x01\x00\x76\x00", format!("{header:117}\n").as_bytes(), values.bytes()].concat()
}
