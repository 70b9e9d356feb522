//! Connects an arm's inputs and outputs to the baseline's, which other tools may have renamed.

use anyhow::{Result, bail};

use super::vectors;
use crate::analysis::Finding;
use crate::signature::{Dim, Port, Signature};
use crate::wire::{DType, Feed, Program, Tensors};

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

/// Whether two ports could hold the same tensor, but for the width of its numbers.
fn are_alike(one: &Port, other: &Port) -> bool {
    let fits = |pair: (&Dim, &Dim)| !matches!(pair, (Dim::Fixed(a), Dim::Fixed(b)) if a != b);
    let shapes = one.shape.as_ref().zip(other.shape.as_ref());
    one.dtype.map(DType::is_float) == other.dtype.map(DType::is_float)
        && shapes.is_none_or(|(one, other)| one.len() == other.len() && one.iter().zip(other).all(fits))
}

/// Pairs the arm's ports with the baseline's: by name, then by shape where only one of each side has it, and the rest
/// by position if as many are left on each side.
pub(super) fn counterparts<'a>(arm: &'a [Port], baseline: &'a [Port]) -> Vec<(&'a Port, &'a Port)> {
    let (mut own, mut theirs, mut pairs) = (Vec::from_iter(arm), Vec::from_iter(baseline), Vec::new());
    let is_named_alike: fn(&Port, &Port) -> bool = |one, other| one.name == other.name;
    for matches in [is_named_alike, are_alike] {
        let only = |port: &Port, among: &[&Port]| {
            let mut found = (0..among.len()).filter(|&at| matches(port, among[at]));
            found.next().filter(|_| found.next().is_none())
        };
        let certain = |at: usize| only(own[at], &theirs).filter(|&other| only(theirs[other], &own) == Some(at));
        let found: Vec<_> = (0..own.len()).filter_map(|at| Some((own[at], theirs[certain(at)?]))).collect();
        own.retain(|port| found.iter().all(|(taken, _)| taken.name != port.name));
        theirs.retain(|port| found.iter().all(|(_, taken)| taken.name != port.name));
        pairs.extend(found);
    }
    if own.len() == theirs.len() {
        pairs.extend(own.into_iter().zip(theirs));
    }
    pairs
}

/// What to say of two ports with different names, given all the ports of each side.
fn paired((own, theirs): (&Port, &Port), arm: &[Port], baseline: &[Port]) -> Finding {
    let position = |port: &Port, ports: &[Port], others: &[Port]| {
        let mut renamed = ports.iter().filter(|one| others.iter().all(|other| other.name != one.name));
        renamed.position(|one| one.name == port.name)
    };
    let by_position = position(own, arm, baseline) == position(theirs, baseline, arm);
    let (own, baseline) = (own.name.clone(), theirs.name.clone());
    if by_position { Finding::PairedByPosition { own, baseline } } else { Finding::PairedByShape { own, baseline } }
}

/// Finds an output that was paired by position, is unlike its counterpart, and is nearly another of those.
/// `outputs` carry the baseline's names.
pub(crate) fn out_of_order(caveats: &[Finding], baseline: &Tensors, outputs: &Tensors) -> Option<Finding> {
    /// How many times nearer it must be to the other.
    const NEARER: f64 = 10.0;
    let renamed = || {
        caveats.iter().filter_map(|caveat| match caveat {
            Finding::PairedByPosition { own, baseline } => Some((own, baseline)),
            _ => None,
        })
    };
    let mut choices = renamed().flat_map(|pair| renamed().map(move |(_, other)| (pair, other)));
    choices.find_map(|((own, theirs), other)| {
        let tensor = outputs.get(theirs).filter(|_| theirs != other)?;
        let distance = |name| {
            Some(
                vectors::differences(baseline.get(name).filter(|one| one.shape() == tensor.shape())?, tensor)
                    .sum::<f64>(),
            )
        };
        (distance(other)? * NEARER < distance(theirs)?)
            .then(|| Finding::OutputsOutOfOrder { own: own.clone(), matches: other.clone() })
    })
}

impl Wiring {
    /// `tensors` are the names that the task's inputs have, and `wanted` the baseline's outputs that it scores.
    pub fn new(arm: &Signature, baseline: &Signature, tensors: &[String], wanted: Option<&[String]>) -> Result<Self> {
        if arm.vocabulary.is_some() && arm.outputs.is_empty() {
            bail!("it is a language model, and needs the task `generation`");
        }
        let (mut wiring, mut feeds) = (Self::default(), Vec::new());
        let inputs = counterparts(&arm.inputs, &baseline.inputs);
        for port @ Port { name, .. } in &arm.inputs {
            let pair = inputs.iter().copied().find(|(own, _)| own.name == *name);
            let tensor = match pair {
                _ if tensors.contains(name) => name,
                Some(pair) => {
                    wiring.caveats.push(paired(pair, &arm.inputs, &baseline.inputs));
                    &pair.1.name
                }
                None => {
                    bail!("it takes the input `{name}`, which the baseline does not; both must take the same inputs")
                }
            };
            if let Some((from, to)) =
                pair.and_then(|(_, theirs)| theirs.dtype.zip(port.dtype)).filter(|(from, to)| from != to)
            {
                wiring.caveats.push(Finding::InputConverted { input: name.clone(), from, to });
            }
            feeds.push(Feed { input: name.clone(), tensor: tensor.clone() });
        }
        for pair @ (own, theirs) in counterparts(&arm.outputs, &baseline.outputs) {
            if wanted.is_none_or(|wanted| wanted.contains(&theirs.name)) {
                wiring.outputs.push((own.name.clone(), theirs.name.clone()));
                wiring.caveats.extend((own.name != theirs.name).then(|| paired(pair, &arm.outputs, &baseline.outputs)));
                wiring
                    .caveats
                    .extend(theirs.dtype.is_none().then(|| Finding::OutputNotScored { output: theirs.name.clone() }));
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
