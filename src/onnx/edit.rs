//! What any rewriting of a model needs: its parts to change, and names that it does not use yet.

use std::collections::HashSet;

use super::proto::{AttributeProto, GraphProto, ModelProto, NodeProto, SparseTensorProto, TensorProto};

impl ModelProto {
    /// The tensors of [`ModelProto::tensors`].
    pub(crate) fn tensors_mut(&mut self) -> Vec<&mut TensorProto> {
        let mut found = Vec::new();
        self.graph.iter_mut().for_each(|graph| in_graph(graph, &mut found));
        for function in &mut self.functions {
            let attributes = function.node.iter_mut().flat_map(|node| &mut node.attribute);
            attributes.chain(&mut function.attribute_proto).for_each(|attribute| in_attribute(attribute, &mut found));
        }
        found
    }

    /// The version of the standard operators. Before models named one, it was the first.
    pub fn opset(&self) -> i64 {
        self.opset_import.iter().find(|opset| is_standard(opset.domain())).map_or(1, |opset| opset.version())
    }
}

impl NodeProto {
    /// Whether this is one of these standard operators.
    pub(crate) fn is_one_of(&self, operators: &[&str]) -> bool {
        is_standard(self.domain()) && operators.contains(&self.op_type())
    }

    pub(crate) fn subgraphs_mut(&mut self) -> impl Iterator<Item = &mut GraphProto> {
        self.attribute.iter_mut().flat_map(|one| one.g.as_deref_mut().into_iter().chain(&mut one.graphs))
    }
}

impl GraphProto {
    /// The values that this graph itself makes or is given.
    pub(crate) fn defined(&self) -> impl Iterator<Item = &str> {
        let made = self.node.iter().flat_map(|node| &node.output).map(String::as_str);
        made.chain(self.input.iter().map(|input| input.name())).chain(self.initializer_shapes().map(|(name, _)| name))
    }
}

pub(crate) fn is_standard(domain: &str) -> bool {
    matches!(domain, "" | "ai.onnx")
}

fn in_graph<'a>(graph: &'a mut GraphProto, found: &mut Vec<&'a mut TensorProto>) {
    found.extend(&mut graph.initializer);
    found.extend(graph.sparse_initializer.iter_mut().flat_map(parts));
    graph.node.iter_mut().flat_map(|node| &mut node.attribute).for_each(|attribute| in_attribute(attribute, found));
}

fn in_attribute<'a>(attribute: &'a mut AttributeProto, found: &mut Vec<&'a mut TensorProto>) {
    found.extend(attribute.t.as_deref_mut().into_iter().chain(&mut attribute.tensors));
    let sparse = attribute.sparse_tensor.as_deref_mut().into_iter().chain(&mut attribute.sparse_tensors);
    found.extend(sparse.flat_map(parts));
    attribute.g.as_deref_mut().into_iter().chain(&mut attribute.graphs).for_each(|graph| in_graph(graph, found));
}

fn parts(sparse: &mut SparseTensorProto) -> impl Iterator<Item = &mut TensorProto> {
    sparse.values.iter_mut().chain(&mut sparse.indices)
}

/// The names of values and nodes in a graph and all its subgraphs.
pub(crate) struct Names(HashSet<String>);

impl Names {
    pub(crate) fn of(graph: &GraphProto) -> Self {
        let (mut names, mut waiting) = (HashSet::new(), vec![graph]);
        while let Some(graph) = waiting.pop() {
            let described = graph.value_info.iter().map(|value| value.name());
            names.extend(graph.defined().chain(described).chain(graph.node.iter().map(|n| n.name())).map(String::from));
            waiting.extend(graph.node.iter().flat_map(|node| &node.attribute).flat_map(AttributeProto::subgraphs));
        }
        Self(names)
    }

    /// `wanted`, numbered if it is taken.
    pub(crate) fn fresh(&mut self, wanted: &str) -> String {
        let (mut name, mut number) = (wanted.to_owned(), 1);
        while !self.0.insert(name.clone()) {
            number += 1;
            name = format!("{wanted}_{number}");
        }
        name
    }
}
