//! Finds the outputs that depend on random numbers.

use std::collections::{BTreeSet, HashSet};

use super::proto::{FunctionProto, GraphProto, NodeProto};

const RANDOM: &[&str] =
    &["RandomNormal", "RandomNormalLike", "RandomUniform", "RandomUniformLike", "Multinomial", "Bernoulli", "Sampling"];

pub(super) fn outputs(graph: &GraphProto, functions: &[FunctionProto]) -> BTreeSet<String> {
    let mut operators: HashSet<&str> = RANDOM.iter().copied().collect();
    // A function may call one that is listed after it.
    loop {
        let draws = |function: &&FunctionProto| {
            !operators.contains(function.name())
                && function.node.iter().any(|node| is_random(node, &operators, &HashSet::new()))
        };
        let found: Vec<_> = functions.iter().filter(draws).map(FunctionProto::name).collect();
        if found.is_empty() {
            break;
        }
        operators.extend(found);
    }
    let mut values = HashSet::new();
    // Nodes are stored in the order in which they run.
    for node in &graph.node {
        if is_random(node, &operators, &values) {
            values.extend(node.output.iter().map(String::as_str).filter(|name| !name.is_empty()));
        }
    }
    graph.output.iter().map(|output| output.name()).filter(|name| values.contains(name)).map(String::from).collect()
}

/// Whether the node, or any inside it, is one of `operators` or reads one of `values`.
fn is_random(node: &NodeProto, operators: &HashSet<&str>, values: &HashSet<&str>) -> bool {
    operators.contains(node.op_type())
        || node.input.iter().any(|input| values.contains(input.as_str()))
        || node.subgraphs().flat_map(|graph| &graph.node).any(|inner| is_random(inner, operators, values))
}
