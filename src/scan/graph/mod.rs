//! Holds a graph against the importer's rules. No I/O.

mod cases;
mod loops;
mod operators;
mod scope;
mod tensors;

use std::collections::{BTreeMap, BTreeSet, HashSet};

use serde::Serialize;

pub use operators::Status;

use super::finding::{Code, Finding};
use super::repair::Repairs;
use super::rules::Rules;
use crate::onnx::edit::is_standard;
use crate::onnx::proto::{ModelProto, NodeProto};
use cases::Use;
use operators::Fault;
use scope::Scope;

#[derive(Debug, Clone, Default, Serialize)]
pub struct Examined {
    /// Of the standard operators, unless the model uses none.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub opset: Option<i64>,
    pub operators: BTreeMap<String, Counted>,
    pub backend_limits: BTreeSet<Limit>,
}

#[derive(Debug, Clone, Copy, Serialize)]
pub struct Counted {
    pub count: usize,
    pub status: Status,
}

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct Limit {
    pub backend: String,
    pub operator: String,
    pub message: String,
}

struct Walk<'a> {
    rules: &'a Rules,
    functions: HashSet<(&'a str, &'a str)>,
    taken: HashSet<&'a str>,
    examined: Examined,
    /// How many nodes of each operator have each fault, and the name of the first.
    faults: BTreeMap<(String, Fault), (usize, String)>,
    /// The value with the highest rank over the limit.
    deepest: Option<(usize, String)>,
}

pub(crate) fn examine(model: &ModelProto, rules: &Rules, repairs: &Repairs) -> (Examined, Vec<Finding>) {
    let nodes = model.nodes();
    let outputs = model.graphs().into_iter().flat_map(|graph| &graph.output).map(|output| output.name());
    let named = nodes.iter().flat_map(|node| &node.input).chain(model.functions.iter().flat_map(|one| &one.output));
    let opset = nodes.iter().any(|node| is_standard(node.domain())).then(|| model.opset());
    let mut walk = Walk {
        rules,
        functions: model.functions.iter().map(|function| (function.domain(), function.name())).collect(),
        taken: named.map(String::as_str).chain(outputs).collect(),
        examined: Examined { opset, ..Examined::default() },
        faults: BTreeMap::new(),
        deepest: None,
    };
    model.graph.iter().for_each(|graph| walk.nodes(&graph.node, &Scope::of(graph, None, None)));
    model.functions.iter().for_each(|function| walk.nodes(&function.node, &Scope::of_function(function)));

    let has_step = walk.faults.keys().any(|(_, fault)| fault.code == Code::ProcessingStep);
    let mut findings = tensors::findings(model, has_step, rules, repairs);
    findings.extend(walk.faults.into_iter().map(|((operator, fault), (count, first))| {
        let place = match count {
            1 if !first.is_empty() => format!("at {first}"),
            _ => crate::text::number::count(count, "node", "nodes"),
        };
        let (message, repair) = (format!("{operator} ({place}) {}", fault.says), fault.repair(&operator, repairs));
        Finding { code: fault.code, operator: Some(operator), message, repair }
    }));
    if let Some((rank, name)) = walk.deepest {
        let message = format!("{name:?} has rank {rank}, and Sentis stops at {}", rules.max_rank);
        findings.push(Finding::new(
            Code::Rank,
            message,
            "In the model's source, fold some of its dimensions together.",
        ));
    }
    let (oldest, newest) = rules.opsets;
    if let Some(opset) = opset.filter(|opset| !(oldest..=newest).contains(opset)) {
        let message = format!("its opset is {opset}, and Sentis takes {oldest} to {newest}");
        findings.push(Finding::new(Code::Opset, message, repairs.opset()));
    }
    (walk.examined, findings)
}

impl Walk<'_> {
    fn nodes(&mut self, nodes: &[NodeProto], scope: &Scope) {
        let too_deep = scope.ranks().filter(|(_, rank)| *rank > self.rules.max_rank);
        self.deepest = too_deep.map(|(name, rank)| (rank, name.to_owned())).chain(self.deepest.take()).max();
        for node in nodes {
            let (operator, status) = (operators::name(node), operators::status(node, self.rules));
            let used = Use { node, scope, opset: self.examined.opset.unwrap_or_default(), taken: &self.taken };
            let is_call = self.functions.contains(&(node.domain(), node.op_type()));
            for fault in operators::faults(&used, is_call, self.rules) {
                self.faults.entry((operator.clone(), fault)).or_insert_with(|| (0, node.name().into())).0 += 1;
            }
            for (backend, message) in operators::limits(&used, self.rules) {
                self.examined.backend_limits.insert(Limit { backend, operator: operator.clone(), message });
            }
            self.examined.operators.entry(operator).or_insert(Counted { count: 0, status }).count += 1;
            node.subgraphs().for_each(|graph| self.nodes(&graph.node, &Scope::of(graph, Some(scope), None)));
        }
    }
}
