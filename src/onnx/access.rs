//! Finding things in a model: attributes, subgraphs and tensors.

use super::proto::{AttributeProto, GraphProto, ModelProto, NodeProto, SparseTensorProto, TensorProto};

impl ModelProto {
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
    pub fn initializer_shapes(&self) -> impl Iterator<Item = (&str, &[i64])> {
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
    pub fn find_attribute(&self, name: &str) -> Option<&AttributeProto> {
        self.attribute.iter().find(|attribute| attribute.name() == name)
    }
}

impl AttributeProto {
    pub fn subgraphs(&self) -> impl Iterator<Item = &GraphProto> {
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
