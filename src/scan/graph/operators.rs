//! What the importer makes of one node.

use serde::Serialize;

use super::cases::Use;
use crate::onnx::edit::is_standard;
use crate::onnx::proto::NodeProto;
use crate::onnx::{element, plain};
use crate::scan::finding::{Code, Repair};
use crate::scan::repair::{Repairs, WITHOUT_STEP};
use crate::scan::rules::{Rules, Support};

const OVER_THE_BATCH: &str = "takes one turn for each item of a batch";

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Status {
    Supported,
    Unsupported,
    NotInTable,
}

/// One thing that is wrong with a node: the rest of a sentence that starts with the operator.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Fault {
    pub code: Code,
    pub says: String,
    /// Whether a custom converter could take it.
    convertible: bool,
}

pub(crate) fn name(node: &NodeProto) -> String {
    if is_standard(node.domain()) { node.op_type().into() } else { format!("{}::{}", node.domain(), node.op_type()) }
}

pub(crate) fn status(node: &NodeProto, rules: &Rules) -> Status {
    match rules.operators.get(node.op_type()).map(|row| row.status) {
        Some(Support::Unsupported) => Status::Unsupported,
        Some(Support::Supported) if is_standard(node.domain()) => Status::Supported,
        _ => Status::NotInTable,
    }
}

pub(crate) fn faults(used: &Use, is_call: bool, rules: &Rules) -> Vec<Fault> {
    let (node, operator) = (used.node, used.node.op_type());
    let fault = |code, says: &str| Fault { code, says: says.into(), convertible: false };
    let listed = |names: &[String]| names.iter().any(|name| name == operator);
    let (standard, support) = (is_standard(node.domain()), rules.operators.get(operator).map(|row| row.status));
    if is_call {
        return vec![fault(Code::Function, "is one of the model's functions, which the importer does not inline")];
    }
    if rules.processing.contains(&name(node)) || rules.processing_domains.iter().any(|domain| domain == node.domain()) {
        return vec![fault(Code::ProcessingStep, "is a step before or after the network, which Sentis does not have")];
    }
    if let Some(support @ (Support::Supported | Support::ImporterOnly)) = support {
        let refused = used.among(&rules.refused).map(|case| fault(Code::UnsupportedOperator, &case.says));
        let silent = used.among(&rules.silent).map(|case| fault(Code::SilentDifference, &case.says));
        let mapped = if !standard && !rules.same_in_any_domain.contains(&name(node)) {
            Some(fault(Code::SilentDifference, "is imported as the standard operator of its name, whatever it means"))
        } else {
            (!standard || support == Support::ImporterOnly)
                .then(|| fault(Code::NotInTable, "is not in the manual's table, but the importer maps it"))
        };
        let bias = plain::lacks_bias(node).then(|| fault(Code::MissingBias, "has no bias, which Sentis needs"));
        return refused.chain(bias).chain(silent).chain(mapped).collect();
    }
    vec![match operator {
        _ if listed(&rules.quantized) => fault(Code::QuantizedOperator, "is a quantized operator, and Sentis has none"),
        _ if node.domain().starts_with("com.microsoft") || listed(&rules.fused_without_domain) => {
            let hindrance = used.among(&rules.unconvertible).next();
            let says = hindrance.iter().fold("is one of ONNX Runtime's own operators".into(), |says: String, case| {
                format!("{says}, and {}", case.says)
            });
            Fault { code: Code::ContribOperator, says, convertible: listed(&rules.convertible) && hindrance.is_none() }
        }
        "If" if used.merges_decoders() => fault(Code::MergedDecoder, "chooses between two merged decoders"),
        "If" => fault(Code::ControlFlow, "is a branch of the model's own"),
        "Loop" if used.could_be_unrolled() => fault(Code::ControlFlow, "has a fixed count, and could be unrolled"),
        "Loop" if used.goes_over_the_batch() => fault(Code::ControlFlow, OVER_THE_BATCH),
        "Scan" if used.scans_without_state() => fault(Code::ControlFlow, OVER_THE_BATCH),
        "Loop" => fault(Code::Recurrence, "has a count that is not fixed in the file"),
        "Scan" => fault(Code::Recurrence, "carries a state along a sequence"),
        _ if support.is_some() => fault(Code::UnsupportedOperator, "is not supported"),
        _ => fault(Code::UnsupportedOperator, "is in neither the manual's table nor the importer"),
    }]
}

/// Each backend that falls short of this node, and how.
pub(crate) fn limits(used: &Use, rules: &Rules) -> Vec<(String, String)> {
    let Some(row) = rules.operators.get(used.node.op_type()) else { return Vec::new() };
    let absent = row.not_on.split_whitespace().map(|backend| (backend.into(), "has no kernel".into()));
    let partial = used.among(&rules.limits).map(|case| (case.backend.clone(), case.says.clone()));
    let given = used.scope.input(used.node, 0).element.and_then(element::dtype);
    let integers = given.filter(|given| row.floats_only && !given.is_float());
    let integers = integers.map(|given| ("every backend".into(), format!("takes floats, not {given},")));
    absent.chain(partial).chain(integers).collect()
}

impl Fault {
    pub(crate) fn repair(&self, operator: &str, repairs: &Repairs) -> Repair {
        match (self.code, operator) {
            (Code::Function, _) => repairs.inline_functions(),
            (Code::QuantizedOperator, _) => repairs.dequantize(),
            (Code::ContribOperator, _) => repairs.unfuse(self.convertible),
            (Code::MergedDecoder, _) => repairs.unmerge(),
            (Code::ProcessingStep, _) => WITHOUT_STEP.into(),
            (Code::MissingBias, _) => repairs.rewrite("Give it a bias of zeros."),
            (Code::ControlFlow, _) if self.says == OVER_THE_BATCH => {
                "Export it for one item at a time, without the loop over the batch. Where that loop only prepares \
                 inputs or decodes outputs, leave the step out, and do it in C#."
                    .into()
            }
            (Code::ControlFlow, "If") => {
                "In the model's source, move its state and branches to inputs and outputs: export one graph for each \
                 branch that you need, at fixed shapes, and choose between them in C#."
                    .into()
            }
            (Code::ControlFlow, _) => {
                "In the model's source, unroll the loop, or trace it in place of scripting it.".into()
            }
            (Code::Recurrence, _) => {
                "No export of the whole model imports. Choose another, or export one turn and write the loop in C#."
                    .into()
            }
            (Code::SilentDifference, _) => {
                "It imports without an error. If parity fails, start here, and export it without that setting.".into()
            }
            (Code::NotInTable, _) => "None is needed if parity holds.".into(),
            (_, "GRU" | "RNN") => {
                "In the model's source, write one step of the cell with MatMul and activations.".into()
            }
            _ if operator.contains("Sequence") => {
                "In the model's source, replace lists of tensors with tensors, and export it again.".into()
            }
            _ => {
                "In the model's source, build it from supported operators, or move it out of the graph into C#.".into()
            }
        }
    }
}
