//! The lines that say where an arm's time goes.

use crate::analysis::{Fallback, Operators, Outcome, levers};
use crate::text::number::count;

/// A line names at most this many operator types.
const NAMED: usize = 4;

pub(crate) fn details(outcome: &Outcome) -> Vec<(&'static str, String)> {
    let mut details = Vec::new();
    if let Some(operators) = &outcome.operators {
        details.push(("time in", shares(operators)));
        details.extend((!operators.difference.is_empty()).then(|| ("change", difference(operators))));
    }
    details.extend(outcome.fallback.as_ref().map(|fallback| ("nodes", placement(fallback))));
    details
}

fn shares(operators: &Operators) -> String {
    let largest = operators.shares.iter().take(NAMED).filter(|(_, share)| share.get() >= 0.01);
    let named = largest.map(
        |(name, share)| if operators.rough { name.clone() } else { format!("{name} {:.0}%", share.get() * 100.0) },
    );
    let caveat = if operators.rough { " (no shares: the profiled pass is unlike a timed one)" } else { "" };
    format!("{}{caveat}; on a CPU there is no transfer", named.collect::<Vec<_>>().join(", "))
}

fn difference(operators: &Operators) -> String {
    let largest = operators.difference.iter().take(NAMED);
    let named: Vec<_> = largest.map(|(name, change)| format!("{name} {:+.0}%", change * 100.0)).collect();
    format!("{} of the baseline's pass", named.join(", "))
}

fn placement(fallback: &Fallback) -> String {
    let nodes: Vec<_> = fallback.nodes.iter().map(|(provider, nodes)| format!("{nodes} on {provider}")).collect();
    let nodes = if nodes.is_empty() { "none ran".into() } else { nodes.join(", ") };
    let trips = count(fallback.round_trips, "round trip", "round trips");
    let reason = if !fallback.causes.is_empty() {
        format!(", for {}", levers::some_of(&fallback.causes))
    } else if !fallback.on_cpu.is_empty() {
        format!("; the CPU runs {}", levers::some_of(fallback.on_cpu.keys()))
    } else {
        String::new()
    };
    format!("{nodes}; {trips} in mid-graph{reason}")
}
