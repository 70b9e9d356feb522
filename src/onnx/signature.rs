//! What a model takes and gives.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::fmt;

use super::proto::{ModelProto, TypeProto, ValueInfoProto};
use super::{element, indices, probabilities, random};
use crate::wire::DType;

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Signature {
    /// What must be fed: inputs that have an initializer are left out.
    pub inputs: Vec<Port>,
    pub outputs: Vec<Port>,
    /// What the exporter wrote about the model, such as Ultralytics' `task` and `names`.
    pub metadata: BTreeMap<String, String>,
    /// The outputs that are known to lie from 0 to 1.
    pub probabilities: BTreeSet<String>,
    /// The outputs that depend on random numbers, and so differ from one pass to the next.
    pub random: BTreeSet<String>,
}

/// One input or output.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Port {
    pub name: String,
    /// `None` for what benchctl cannot feed or read, such as strings, sequences and 4-bit numbers.
    pub dtype: Option<DType>,
    pub type_name: String,
    /// `None` where even the rank is unknown.
    pub shape: Option<Vec<Dim>>,
    /// For an integer input that is used as an index, the size of the smallest table that it indexes.
    pub index_limit: Option<usize>,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Dim {
    Fixed(usize),
    Named(String),
    Unknown,
}

impl Signature {
    pub(super) fn of(model: &ModelProto) -> Self {
        let Some(graph) = &model.graph else { return Self::default() };
        let stored: HashSet<_> = graph.initializer_shapes().map(|(name, _)| name).collect();
        let limits = indices::limits(graph, &model.functions);
        let inputs = graph.input.iter().filter(|input| !stored.contains(input.name())).map(|input| {
            let port = Port::of(input);
            let integer = port.dtype.is_some_and(|dtype| !dtype.is_float() && dtype != DType::Bool);
            Port { index_limit: limits.get(input.name()).copied().filter(|_| integer), ..port }
        });
        let metadata = model.metadata_props.iter().map(|entry| (entry.key().to_owned(), entry.value().to_owned()));
        Self {
            inputs: inputs.collect(),
            outputs: graph.output.iter().map(Port::of).collect(),
            metadata: metadata.collect(),
            probabilities: probabilities::outputs(graph),
            random: random::outputs(graph, &model.functions),
        }
    }
}

impl Port {
    fn of(value: &ValueInfoProto) -> Self {
        let tensor = value.r#type.as_ref().and_then(|kind| kind.tensor_type.as_ref());
        Self {
            name: value.name().to_owned(),
            dtype: tensor.and_then(|tensor| element::dtype(tensor.elem_type())),
            type_name: type_name(value.r#type.as_deref()),
            shape: declared_shape(value),
            index_limit: None,
        }
    }
}

pub(super) fn declared_shape(value: &ValueInfoProto) -> Option<Vec<Dim>> {
    let shape = value.r#type.as_ref()?.tensor_type.as_ref()?.shape.as_ref()?;
    let dims = shape.dim.iter().map(|dim| match (dim.dim_value, dim.dim_param()) {
        (Some(size), _) => Dim::sized(size),
        // Some exporters write these in place of no name; two of them need not be equal.
        (None, "" | "?" | "-1" | "None") => Dim::Unknown,
        (None, name) => Dim::Named(name.to_owned()),
    });
    Some(dims.collect())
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

impl Dim {
    pub(super) fn sized(size: i64) -> Self {
        usize::try_from(size).map_or(Self::Unknown, Self::Fixed)
    }
}

impl fmt::Display for Dim {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Fixed(size) => write!(f, "{size}"),
            Self::Named(name) => f.write_str(name),
            Self::Unknown => f.write_str("?"),
        }
    }
}

impl fmt::Display for Port {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}", self.name, self.type_name)?;
        let Some(shape) = &self.shape else { return Ok(()) };
        write!(f, " [{}]", shape.iter().map(Dim::to_string).collect::<Vec<_>>().join(", "))
    }
}
