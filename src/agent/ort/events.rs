//! Reads the file that ONNX Runtime's profiler writes, and sums it up.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Context, Result};
use serde::Deserialize;

use crate::wire::{CPU_PROVIDER, DOWNLOAD, Profile, UPLOAD};

/// Events are listed in the order in which they ended.
#[derive(Deserialize)]
struct Event {
    cat: String,
    name: String,
    #[serde(default)]
    dur: f64,
    #[serde(default)]
    args: Arguments,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Arguments {
    op_name: String,
    provider: String,
}

/// One node, run once.
pub(crate) struct Call {
    node: String,
    pub operator: String,
    provider: String,
    microseconds: f64,
}

impl Call {
    fn is_copy(&self) -> bool {
        [UPLOAD, DOWNLOAD].contains(&self.operator.as_str())
    }
}

pub(crate) type Run = Vec<Call>;

/// A node that ran a subgraph, such as `If` or `Loop`, is left out: its time is that of the nodes inside it.
pub(crate) fn runs(file: &[u8]) -> Result<Vec<Run>> {
    let events: Vec<Event> =
        serde_json::from_str(&String::from_utf8_lossy(file)).context("cannot read the runtime's profile")?;
    let (mut runs, mut run, mut graph_ended) = (Vec::new(), Run::new(), false);
    for Event { cat, name, dur, args } in events {
        match (cat.as_str(), name.as_str()) {
            ("Session", "SequentialExecutor::Execute") => graph_ended = true,
            ("Session", "model_run") => {
                runs.push(std::mem::take(&mut run));
                graph_ended = false;
            }
            ("Node", _) if name.ends_with("_kernel_time") && !std::mem::take(&mut graph_ended) => {
                let provider = args.provider.replace("ExecutionProvider", "");
                run.push(Call { node: name, operator: args.op_name, provider, microseconds: dur });
            }
            _ => {}
        }
    }
    Ok(runs)
}

/// Adds where one graph's nodes ran.
pub(crate) fn place(runs: &[Run], profile: &mut Profile) {
    let calls = runs.iter().flatten().filter(|call| !call.is_copy());
    let nodes: BTreeSet<_> = calls.map(|call| (&call.provider, &call.operator, &call.node)).collect();
    for (provider, operator, _) in nodes {
        *profile.nodes.entry(provider.clone()).or_default().entry(operator.clone()).or_default() += 1;
    }
    for run in runs {
        let stretches: Vec<_> = run.split(|call| call.provider != CPU_PROVIDER).collect();
        let inner = stretches.get(1..stretches.len() - 1).unwrap_or_default().iter().filter(|calls| !calls.is_empty());
        let types = |calls: &&[Call]| calls.iter().map(|call| call.operator.clone()).collect::<BTreeSet<_>>();
        let interludes: Vec<Vec<_>> = inner.map(|calls| types(calls).into_iter().collect()).collect();
        if interludes.len() > profile.interludes.len() {
            profile.interludes = interludes;
        }
    }
}

/// Adds the time of `count` runs that are like these. Each type gets its median, so that one interruption blames none.
pub(crate) fn spend(runs: &[Run], count: usize, profile: &mut Profile) {
    let mut types: BTreeMap<&str, Vec<f64>> = BTreeMap::new();
    for (index, run) in runs.iter().enumerate() {
        for call in run {
            types.entry(&call.operator).or_insert_with(|| vec![0.0; runs.len()])[index] += call.microseconds;
        }
    }
    for (operator, mut times) in types {
        times.sort_by(f64::total_cmp);
        let typical = times[(times.len() - 1) / 2];
        *profile.operators.entry(operator.to_owned()).or_default() += (typical * 1e3 * count as f64) as u64;
    }
    profile.calls += (runs.iter().map(Vec::len).sum::<usize>() * count / runs.len().max(1)) as u64;
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn node(operator: &str, provider: &str, dur: u32) -> Value {
        let args = json!({ "op_name": operator, "provider": format!("{provider}ExecutionProvider") });
        json!({ "cat": "Node", "name": format!("{operator}_kernel_time"), "dur": dur, "args": args })
    }

    fn ended(name: &str) -> Value {
        json!({ "cat": "Session", "name": name, "dur": 999, "args": {} })
    }

    fn read(runs: impl IntoIterator<Item = Vec<Value>>) -> Vec<Run> {
        let end = [ended("SequentialExecutor::Execute"), ended("model_run")];
        let events: Vec<_> = runs.into_iter().flat_map(|run| run.into_iter().chain(end.clone())).collect();
        super::runs(&serde_json::to_vec(&events).unwrap()).unwrap()
    }

    #[test]
    fn a_subgraph_counts_once_and_one_slow_run_not_at_all() {
        let run = |relu| {
            let inner = [node("MatMul", "CPU", 30), ended("SequentialExecutor::Execute"), node("If", "CPU", 35)];
            [&[node("Relu", "CPU", relu)], &inner[..]].concat()
        };
        let mut profile = Profile::default();
        spend(&read([10, 9000, 10].map(run)), 100, &mut profile);
        assert_eq!(profile.operators, [("MatMul".into(), 3_000_000), ("Relu".into(), 1_000_000)].into());
        assert_eq!(profile.calls, 200);
    }

    #[test]
    fn cpu_nodes_at_the_edges_are_no_interlude() {
        let nodes =
            [("Cast", "CPU"), ("a", "CoreML"), ("Erf", "CPU"), ("b", "CoreML"), ("c", "CoreML"), ("Neg", "CPU")];
        let run = nodes.map(|(operator, provider)| node(operator, provider, 1)).to_vec();
        let mut profile = Profile::default();
        place(&read([run.clone(), run]), &mut profile);
        assert_eq!(profile.interludes, [["Erf"]]);
        assert_eq!(profile.nodes["CoreML"].values().sum::<u64>(), 3);
    }
}
