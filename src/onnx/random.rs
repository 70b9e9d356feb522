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
    let switches = true_constants(graph);
    // Nodes are stored in the order in which they run.
    for node in &graph.node {
        let is_training =
            node.op_type() == "Dropout" && node.input.get(2).is_some_and(|mode| switches.contains(&**mode));
        if is_training || is_random(node, &operators, &values) {
            values.extend(node.output.iter().map(String::as_str).filter(|name| !name.is_empty()));
        }
    }
    graph.output.iter().map(|output| output.name()).filter(|name| values.contains(name)).map(String::from).collect()
}

/// The names of the stored values that, as bools, are true.
fn true_constants(graph: &GraphProto) -> HashSet<&str> {
    let constants = graph.node.iter().filter(|node| node.op_type() == "Constant");
    let constants =
        constants.filter_map(|node| Some((node.output.first()?.as_str(), node.attribute.first()?.t.as_deref()?)));
    let stored = graph.initializer.iter().map(|tensor| (tensor.name(), tensor)).chain(constants);
    stored.filter(|(_, value)| value.raw_data() == [1] || value.int32_data == [1]).map(|(name, _)| name).collect()
}

/// Whether the node, or any inside it, is one of `operators` or reads one of `values`.
fn is_random(node: &NodeProto, operators: &HashSet<&str>, values: &HashSet<&str>) -> bool {
    operators.contains(node.op_type())
        || node.input.iter().any(|input| values.contains(input.as_str()))
        || node.subgraphs().flat_map(|graph| &graph.node).any(|inner| is_random(inner, operators, values))
}
