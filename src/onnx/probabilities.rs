//! Finds the outputs that a graph makes with a sigmoid.

use std::collections::BTreeSet;

use super::proto::GraphProto;

/// Operators that give probabilities where their first input holds them.
const KEEP_FIRST: &[&str] = &[
    "Identity",
    "Cast",
    "Reshape",
    "Squeeze",
    "Unsqueeze",
    "Flatten",
    "Transpose",
    "Slice",
    "Split",
    "Gather",
    "Clip",
    "ReduceMax",
    "ReduceMin",
    "ReduceMean",
    "QuantizeLinear",
    "DequantizeLinear",
];

/// Those that do where all of their inputs hold them.
const KEEP_ALL: &[&str] = &["Concat", "Mul", "Max", "Min", "Mean"];

pub(super) fn outputs(graph: &GraphProto) -> BTreeSet<String> {
    let mut found = BTreeSet::new();
    // Nodes are stored in the order in which they run.
    for node in &graph.node {
        let (op, holds) = (node.op_type(), |input: &String| found.contains(input));
        let keeps = (KEEP_FIRST.contains(&op) && node.input.first().is_some_and(holds))
            || (KEEP_ALL.contains(&op) && node.input.iter().all(holds));
        if keeps || matches!(op, "Sigmoid" | "HardSigmoid" | "QLinearSigmoid") {
            found.extend(node.output.iter().cloned());
        }
    }
    graph.output.iter().filter_map(|output| found.take(output.name())).collect()
}
