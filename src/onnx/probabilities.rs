//! Finds the outputs that a graph makes with a sigmoid.

use std::collections::BTreeSet;

use super::proto::GraphProto;

/// Operators that pass a probability on as it is.
const KEEP_VALUES: &[&str] =
    &["Identity", "Cast", "Reshape", "Squeeze", "Unsqueeze", "Flatten", "QuantizeLinear", "DequantizeLinear"];

pub(super) fn outputs(graph: &GraphProto) -> BTreeSet<String> {
    let mut found = BTreeSet::new();
    // Nodes are stored in the order in which they run.
    for node in &graph.node {
        let keeps = KEEP_VALUES.contains(&node.op_type()) && node.input.first().is_some_and(|one| found.contains(one));
        if keeps || node.op_type().ends_with("Sigmoid") {
            found.extend(node.output.iter().cloned());
        }
    }
    graph.output.iter().filter_map(|output| found.take(output.name())).collect()
}
