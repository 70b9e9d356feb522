//! Finds where data goes to the host and back, in a graph to which ONNX Runtime has added its copies.

use std::collections::{BTreeSet, HashMap};

use super::proto::GraphProto;
use crate::wire::{DOWNLOAD, UPLOAD};

#[derive(Debug, Clone, Default, PartialEq)]
pub struct RoundTrips {
    pub count: usize,
    /// The operator types that ran on the host in between.
    pub causes: BTreeSet<String>,
}

/// Where a value comes from.
#[derive(Clone, Default)]
struct Origin<'a> {
    /// From what an input holds, and not only from shapes and constants.
    is_data: bool,
    /// The copies that brought its data to the host, and the operator types that it has been through since.
    downloads: BTreeSet<&'a str>,
    operators: BTreeSet<&'a str>,
}

impl RoundTrips {
    /// The nodes must be in an order in which they can run. An `If` counts as its worse branch, and a loop as one turn.
    pub fn of(graph: &GraphProto) -> Self {
        walk(graph, HashMap::new())
    }
}

fn walk<'a>(graph: &'a GraphProto, mut values: HashMap<&'a str, Origin<'a>>) -> RoundTrips {
    values.extend(graph.input.iter().map(|input| (input.name(), Origin { is_data: true, ..Origin::default() })));
    values.extend(graph.initializer_shapes().map(|(name, _)| (name, Origin::default())));
    let (mut trips, mut returned) = (RoundTrips::default(), BTreeSet::new());
    for node in &graph.node {
        let mut origin = Origin::default();
        for input in node.input.iter().filter_map(|input| values.get(input.as_str())) {
            origin.is_data |= input.is_data;
            origin.downloads.extend(&input.downloads);
            origin.operators.extend(&input.operators);
        }
        let moved = Origin { is_data: origin.is_data, ..Origin::default() };
        match node.op_type() {
            "Shape" | "Size" => origin = Origin::default(),
            DOWNLOAD if origin.is_data => {
                origin = Origin { downloads: node.output.iter().map(String::as_str).collect(), ..moved };
            }
            UPLOAD => {
                // Several results of one visit to the host are one round trip.
                trips.count += usize::from(!origin.downloads.is_subset(&returned));
                trips.causes.extend(origin.operators.iter().map(ToString::to_string));
                returned.append(&mut origin.downloads);
                origin = moved;
            }
            operator if !origin.downloads.is_empty() => origin.operators.extend([operator]),
            _ => {}
        }
        let subgraphs = node.attribute.iter().flat_map(|attribute| attribute.subgraphs());
        if let Some(worst) = subgraphs.map(|inner| walk(inner, values.clone())).max_by_key(|inner| inner.count) {
            trips.count += worst.count;
            trips.causes.extend(worst.causes);
            origin.is_data = true;
        }
        let outputs = node.output.iter().filter(|output| !output.is_empty());
        values.extend(outputs.map(|output| (output.as_str(), origin.clone())));
    }
    trips
}

#[cfg(test)]
mod tests {
    use super::super::proto::{NodeProto, ValueInfoProto};
    use super::*;

    /// Each node is its type, its one output, and its inputs. The graph's input is `x`.
    fn trips(nodes: &str) -> (usize, String) {
        let node = |text: &str| {
            let mut words = text.split_whitespace().map(|word| word.replace('v', DOWNLOAD).replace('^', UPLOAD));
            let (op_type, output) = (words.next(), words.next().into_iter().collect());
            NodeProto { op_type, output, input: words.collect(), ..Default::default() }
        };
        let input = vec![ValueInfoProto { name: Some("x".into()), ..Default::default() }];
        let found =
            RoundTrips::of(&GraphProto { node: nodes.split(',').map(node).collect(), input, ..Default::default() });
        (found.count, Vec::from_iter(found.causes).join(" "))
    }

    #[test]
    fn only_data_that_leaves_the_device_and_returns_makes_a_round_trip() {
        assert_eq!(trips("Relu a x, v b a, Sign c b, Selu d c, ^ e d"), (1, "Selu Sign".into()));
        assert_eq!(trips("Relu a x, v b a, Sign c b, Selu d x, ^ e d"), (0, String::new()), "at the edges");
        assert_eq!(trips("Shape a x, ^ b a, Mul c b, v d c, Mod e d, ^ f e"), (0, String::new()), "shapes");
        assert_eq!(trips("Relu a x, v b a, Sign c b, Selu d b, ^ e c, ^ f d").0, 1, "two results");
        assert_eq!(trips("Relu a x, v b a, Sign c b, ^ d c, Relu e d, v f e, Mod g f c, ^ h g").0, 2);
    }
}
