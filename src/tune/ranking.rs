//! Ranks a model's nodes by the loss that each causes, against what keeping it costs.
//!
//! One quantization takes seconds, so nodes are probed in groups, and only the groups that lose most are split.

use anyhow::Result;
use indexmap::IndexMap;

use crate::onnx::recipe::Weighted;

/// Each is one quantization and one scoring.
const MOST_PROBES: usize = 32;
/// The most groups to begin with, and the most parts that one is split into.
const MOST_ROLES: usize = 12;
const MOST_PARTS: usize = 6;
/// A group with less of the whole loss is not worth splitting.
const LEAST_SHARE: f64 = 0.1;

/// A part stands out if it loses so many times the mean.
const UNEVEN: f64 = 1.5;

#[derive(Debug)]
pub(super) struct Group {
    /// Positions among the nodes.
    pub nodes: Vec<usize>,
    /// When these alone are quantized.
    pub loss: f64,
}

/// Nodes whose names differ only in their numbers do the same job in different layers, and tend to be sensitive together.
fn by_role(nodes: &[&Weighted]) -> Vec<Vec<usize>> {
    let mut roles = IndexMap::<_, Vec<usize>>::new();
    for (index, node) in nodes.iter().enumerate() {
        roles
            .entry((&node.operator, node.name.replace(|letter: char| letter.is_ascii_digit(), "")))
            .or_default()
            .push(index);
    }
    if roles.len() <= MOST_ROLES {
        roles.into_values().collect()
    } else {
        parts(&Vec::from_iter(0..nodes.len()), MOST_ROLES)
    }
}

fn parts(nodes: &[usize], most: usize) -> Vec<Vec<usize>> {
    nodes.chunks(nodes.len().div_ceil(most)).map(<[usize]>::to_vec).collect()
}

/// `probe` gives the loss when only some nodes are quantized. Splitting ends early once `has_time` is false.
pub(super) fn groups(
    nodes: &[&Weighted],
    mut probe: impl FnMut(&[usize]) -> Result<f64>,
    has_time: impl Fn() -> bool,
) -> Result<Vec<Group>> {
    let (mut groups, mut waiting, mut probes) = (Vec::<Group>::new(), by_role(nodes), 0);
    loop {
        probes += waiting.len();
        let known = groups.len();
        for nodes in waiting {
            groups.push(Group { loss: probe(&nodes)?, nodes });
        }
        // Where the parts of a group lose alike, so will those of the others.
        let new = || groups[known..].iter().map(|group| group.loss);
        let is_even = known > 0
            && new().len() > 2
            && new().fold(0.0, f64::max) < UNEVEN * new().sum::<f64>() / new().len() as f64;
        groups.sort_by(|a, b| b.loss.total_cmp(&a.loss));
        let total: f64 = groups.iter().map(|group| group.loss).sum();
        let worst = groups.iter().position(|group| group.nodes.len() > 1 && group.loss > total * LEAST_SHARE);
        match worst.filter(|_| probes + MOST_PARTS <= MOST_PROBES && !is_even && has_time()) {
            Some(worst) => waiting = parts(&groups.remove(worst).nodes, MOST_PARTS),
            None => return Ok(groups),
        }
    }
}

/// Each node's share of the model's arithmetic, and of its weights.
pub(super) fn shares(nodes: &[&Weighted]) -> Vec<[f64; 2]> {
    let size = |node: &Weighted| node.weights.iter().map(|(_, values)| *values as f64).sum::<f64>();
    let sizes: f64 = nodes.iter().map(|node| size(node)).sum();
    // A product costs as much as it has weights, and a lookup nothing. A convolution's cost depends on its image too,
    // and networks are built to spread that evenly.
    let work = |node: &Weighted| match node.operator.as_str() {
        "Gather" => 0.0,
        "Conv" | "ConvTranspose" => sizes / nodes.len() as f64,
        _ => size(node),
    };
    let all_work: f64 = nodes.iter().map(|node| work(node)).sum();
    nodes.iter().map(|node| [work(node) / all_work.max(1.0), size(node) / sizes.max(1.0)]).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_few_sensitive_nodes_among_hundreds_are_found_in_a_bounded_number_of_probes() {
        let node = |index: usize| Weighted {
            name: format!("/layer.{}/{}", index / 6, ["q", "k", "v", "o", "up", "down"][index % 6]),
            operator: "MatMul".into(),
            weights: vec![(String::new(), 100)],
        };
        let (nodes, mut probes) = (Vec::from_iter((0..216).map(node)), 0);
        let loss = |index: &usize| if [11, 101].contains(index) { 1.0 } else { 0.001 };
        let probe = |some: &[usize]| {
            probes += 1;
            Ok(some.iter().map(loss).sum())
        };
        let found = groups(&Vec::from_iter(&nodes), probe, || true).unwrap();
        let mut worst = [&found[0].nodes, &found[1].nodes];
        worst.sort();
        assert_eq!(worst, [&[11], &[101]]);
        assert!(probes <= MOST_PROBES && found.iter().map(|group| group.nodes.len()).sum::<usize>() == 216);
    }
}
