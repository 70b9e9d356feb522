//! Whether a node is one of the rules' special cases.

use std::collections::HashSet;

use super::scope::Scope;
use crate::onnx::element;
use crate::onnx::proto::NodeProto;
use crate::scan::rules::{Case, Test};
use crate::wire::DType;

/// A node, and what is around it.
pub(crate) struct Use<'a> {
    pub node: &'a NodeProto,
    pub scope: &'a Scope<'a>,
    pub opset: i64,
    /// The values that some node or graph output takes.
    pub taken: &'a HashSet<&'a str>,
}

impl Use<'_> {
    pub(crate) fn among<'c>(&self, cases: &'c [Case]) -> impl Iterator<Item = &'c Case> {
        cases.iter().filter(|case| {
            case.operators.iter().any(|operator| operator == self.node.op_type())
                && case.when.iter().all(|test| self.passes(test))
        })
    }

    fn passes(&self, test: &Test) -> bool {
        let node = self.node;
        let rank = self.scope.input(node, 0).rank;
        match test {
            Test::Present(name) => node.find_attribute(name).is_some(),
            Test::Absent(name) => node.find_attribute(name).is_none(),
            Test::Not(name, usual) => (node.find_attribute(name))
                .is_some_and(|attribute| attribute.i.iter().chain(&attribute.ints).any(|number| number != usual)),
            Test::OneOf(name, words) => (node.find_attribute(name))
                .is_some_and(|attribute| words.iter().any(|word| word.as_bytes() == attribute.s())),
            Test::InnerAxis(default) => {
                let axis = node.find_attribute("axis").map_or(*default, |axis| axis.i());
                axis != -1 && rank.is_none_or(|rank| usize::try_from(axis).ok() != rank.checked_sub(1))
            }
            Test::BeforeOpset(opset) => self.opset < *opset,
            Test::RankOver(most) => (0..2).any(|input| self.scope.input(node, input).rank > Some(*most)),
            Test::InputRankOver(input, most) => self.scope.input(node, *input).rank > Some(*most),
            Test::FloatsToBool => {
                node.find_attribute("to").is_some_and(|to| to.i() == i64::from(element::number(DType::Bool)))
                    && self.scope.input(node, 0).element.and_then(element::dtype).is_some_and(DType::is_float)
            }
            Test::InputsUnder(least) => node.input.len() < *least,
            Test::InputsOver(most) => node.input.len() > *most,
            Test::LaterOutputUsed => {
                node.output.iter().skip(1).any(|name| !name.is_empty() && self.taken.contains(name.as_str()))
            }
        }
    }

    /// Whether this `If` chooses between a decoder's first step and its later ones, as Optimum's merged decoders do.
    pub(crate) fn merges_decoders(&self) -> bool {
        self.scope.is_outermost() && self.node.input.first().is_some_and(|input| input == "use_cache_branch")
    }
}
