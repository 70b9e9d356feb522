//! Finding things in a model: attributes, subgraphs and tensors.

use super::element;
use super::proto::{AttributeProto, GraphProto, ModelProto, NodeProto, SparseTensorProto, TensorProto, ValueInfoProto};
use crate::signature::Dim;

impl ModelProto {
    /// Every node, in subgraphs and functions too. A subgraph's nodes follow the node that holds it.
    pub fn nodes(&self) -> Vec<&NodeProto> {
        fn collect<'a>(nodes: &'a [NodeProto], found: &mut Vec<&'a NodeProto>) {
            for node in nodes {
                found.push(node);
                node.subgraphs().for_each(|graph| collect(&graph.node, found));
            }
        }
        let mut found = Vec::new();
        self.graph.iter().for_each(|graph| collect(&graph.node, &mut found));
        self.functions.iter().for_each(|function| collect(&function.node, &mut found));
        found
    }

    /// The main graph, and every subgraph.
    pub fn graphs(&self) -> Vec<&GraphProto> {
        self.graph.iter().chain(self.nodes().into_iter().flat_map(NodeProto::subgraphs)).collect()
    }

    /// Every stored tensor: initializers and attributes, in subgraphs and functions too.
    pub fn tensors(&self) -> Vec<&TensorProto> {
        let mut found = Vec::new();
        self.graph.iter().for_each(|graph| graph.collect_tensors(&mut found));
        for function in &self.functions {
            let attributes = function.node.iter().flat_map(|node| &node.attribute).chain(&function.attribute_proto);
            attributes.for_each(|attribute| attribute.collect_tensors(&mut found));
        }
        found
    }
}

impl GraphProto {
    /// The name and shape of each initializer, dense or sparse.
    pub(crate) fn initializer_shapes(&self) -> impl Iterator<Item = (&str, &[i64])> {
        let dense = self.initializer.iter().map(|tensor| (tensor.name(), &tensor.dims[..]));
        let sparse = self.sparse_initializer.iter();
        dense.chain(sparse.filter_map(|sparse| Some((sparse.values.as_ref()?.name(), &sparse.dims[..]))))
    }

    fn collect_tensors<'a>(&'a self, found: &mut Vec<&'a TensorProto>) {
        found.extend(&self.initializer);
        found.extend(self.sparse_initializer.iter().flat_map(SparseTensorProto::parts));
        self.node.iter().flat_map(|node| &node.attribute).for_each(|attribute| attribute.collect_tensors(found));
    }
}

impl NodeProto {
    pub(crate) fn find_attribute(&self, name: &str) -> Option<&AttributeProto> {
        self.attribute.iter().find(|attribute| attribute.name() == name)
    }

    pub(crate) fn subgraphs(&self) -> impl Iterator<Item = &GraphProto> {
        self.attribute.iter().flat_map(AttributeProto::subgraphs)
    }
}

impl TensorProto {
    pub fn elements(&self) -> u64 {
        self.dims.iter().map(|&dim| u64::try_from(dim).unwrap_or(0)).fold(1, u64::saturating_mul)
    }

    /// What its shape and type come to.
    pub(crate) fn declared_bytes(&self) -> u64 {
        self.elements().saturating_mul(element::bits(self.data_type())).div_ceil(8)
    }
}

impl AttributeProto {
    pub(crate) fn subgraphs(&self) -> impl Iterator<Item = &GraphProto> {
        self.g.as_deref().into_iter().chain(&self.graphs)
    }

    fn collect_tensors<'a>(&'a self, found: &mut Vec<&'a TensorProto>) {
        found.extend(self.t.as_deref().into_iter().chain(&self.tensors));
        let sparse = self.sparse_tensor.as_deref().into_iter().chain(&self.sparse_tensors);
        found.extend(sparse.flat_map(SparseTensorProto::parts));
        self.subgraphs().for_each(|graph| graph.collect_tensors(found));
    }
}

impl SparseTensorProto {
    fn parts(&self) -> impl Iterator<Item = &TensorProto> {
        self.values.iter().chain(&self.indices)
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
