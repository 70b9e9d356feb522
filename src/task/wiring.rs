//! Connects an arm's inputs and outputs to the baseline's, which other tools may have renamed.

use anyhow::{Result, bail};

use crate::analysis::Finding;
use crate::onnx::{Port, Signature};
use crate::wire::{Feed, Program};

#[derive(Debug, Clone, Default)]
pub struct Ports {
    pub feeds: Vec<Feed>,
    pub outputs: Vec<String>,
}

/// An arm's graphs. Those that it has are numbered in this order.
pub struct Signatures<'a> {
    /// The only graph, or the decoder.
    pub main: &'a Signature,
    pub encoder: Option<&'a Signature>,
    pub with_past: Option<&'a Signature>,
}

#[derive(Debug, Clone, Default)]
pub struct Wiring {
    /// Parallel to the arm's graphs.
    pub graphs: Vec<Ports>,
    pub program: Program,
    /// The arm's outputs to ask for, each with the baseline's name for it.
    pub outputs: Vec<(String, String)>,
    /// What the user should see, such as pairings that rest on position.
    pub caveats: Vec<Finding>,
}

/// Pairs the arm's ports with the baseline's by name, and the rest by position if as many are left on each side.
fn counterparts<'a>(arm: &'a [Port], baseline: &'a [Port]) -> Vec<(&'a str, &'a str)> {
    let names = |ports: &'a [Port]| ports.iter().map(|port| port.name.as_str()).collect::<Vec<_>>();
    let (arm, mut baseline) = (names(arm), names(baseline));
    let (shared, left): (Vec<&str>, Vec<&str>) = arm.iter().partition(|name| baseline.contains(name));
    baseline.retain(|name| !shared.contains(name));
    let mut pairs: Vec<_> = shared.iter().map(|&name| (name, name)).collect();
    if left.len() == baseline.len() {
        pairs.extend(left.into_iter().zip(baseline));
    }
    pairs
}

fn paired(own: &str, baseline: &str) -> Finding {
    Finding::PairedByPosition { own: own.to_owned(), baseline: baseline.to_owned() }
}

impl Wiring {
    /// `tensors` are the names that the task's inputs have, and `wanted` the baseline's outputs that it scores.
    pub fn new(arm: &Signature, baseline: &Signature, tensors: &[String], wanted: Option<&[String]>) -> Result<Self> {
        let (mut wiring, mut feeds) = (Self::default(), Vec::new());
        let inputs = counterparts(&arm.inputs, &baseline.inputs);
        for Port { name, .. } in &arm.inputs {
            let tensor = match inputs.iter().find(|(own, _)| own == name) {
                _ if tensors.contains(name) => name.as_str(),
                Some(&(_, theirs)) => {
                    wiring.caveats.push(paired(name, theirs));
                    theirs
                }
                None => {
                    bail!("it takes the input `{name}`, which the baseline does not; both must take the same inputs")
                }
            };
            feeds.push(Feed { input: name.clone(), tensor: tensor.to_owned() });
        }
        for (own, theirs) in counterparts(&arm.outputs, &baseline.outputs) {
            if wanted.is_none_or(|wanted| wanted.iter().any(|name| name == theirs)) {
                wiring.outputs.push((own.to_owned(), theirs.to_owned()));
                wiring.caveats.extend((own != theirs).then(|| paired(own, theirs)));
                let numeric = baseline.outputs.iter().any(|port| port.name == theirs && port.dtype.is_some());
                wiring.caveats.extend((!numeric).then(|| Finding::OutputNotScored { output: theirs.to_owned() }));
            }
        }
        // With nothing in common the arm can still be timed; scoring will say what is missing.
        if wiring.outputs.is_empty() {
            wiring.outputs.extend(arm.outputs.iter().map(|port| (port.name.clone(), port.name.clone())));
        }
        wiring.graphs.push(Ports { feeds, outputs: wiring.outputs.iter().map(|(own, _)| own.clone()).collect() });
        Ok(wiring)
    }
}
