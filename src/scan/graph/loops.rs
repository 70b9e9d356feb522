//! Tells a loop that another export would not have from a recurrence.

use super::cases::Use;
use super::scope::{Length, Scope, Value};
use crate::onnx::element;
use crate::onnx::proto::GraphProto;

/// These add a turn's result to those of earlier turns.
const COLLECTORS: &[&str] = &["Identity", "Concat", "SequenceInsert", "ScatterND", "ScatterElements"];

impl Use<'_> {
    /// Whether this `Loop` always takes the same number of turns.
    pub(crate) fn could_be_unrolled(&self) -> bool {
        let (node, scope) = (self.node, self.scope);
        let Some(body) = node.subgraphs().next().filter(|_| scope.input(node, 0).constant) else { return false };
        let starts = node.input.get(1).is_none_or(String::is_empty) || scope.input(node, 1).is_true;
        let inside = Scope::of(body, Some(scope), body.input.get(1).map(|going| (going.name(), Value::truth())));
        starts && body.output.first().is_some_and(|going| inside.get(going.name()).is_true)
    }

    /// Whether this `Loop` takes one turn for each item of a batch. A first axis may be time too, so unless its name
    /// says that it is the batch, no turn may depend on another.
    pub(crate) fn goes_over_the_batch(&self) -> bool {
        // TensorFlow's loops have their count in the condition.
        match self.scope.input(self.node, 0).counts.max(self.scope.input(self.node, 1).counts) {
            Some(Length::Batch) => true,
            Some(Length::FirstAxis) => self.node.subgraphs().next().is_some_and(|body| !has_state(body)),
            None => false,
        }
    }

    /// Whether this `Scan` has only inputs that it slices, and so no state.
    pub(crate) fn scans_without_state(&self) -> bool {
        self.node.find_attribute("num_scan_inputs").is_some_and(|count| count.i() == self.node.input.len() as i64)
    }
}

/// Whether a turn computes with what the last one made. Counters and collected results are not state.
fn has_state(body: &GraphProto) -> bool {
    // A body takes the turn's number and the condition first, and gives the condition first.
    body.input.iter().skip(2).zip(body.output.iter().skip(1)).any(|(given, made)| {
        let tensor = given.r#type.as_ref().and_then(|kind| kind.tensor_type.as_ref());
        let is_counter = tensor.and_then(|tensor| element::dtype(tensor.elem_type())).is_some_and(|of| !of.is_float());
        let maker = body.node.iter().find(|node| node.output.iter().any(|name| name == made.name()));
        let is_unchanged = given.name() == made.name()
            || maker.is_some_and(|node| node.is_one_of(&["Identity"]) && node.input == [given.name()]);
        let mut users = body.node.iter().filter(|node| node.input.iter().any(|name| name == given.name()));
        let is_collected = users.all(|node| node.is_one_of(COLLECTORS) && node.output == [made.name()]);
        !(is_counter || is_unchanged || is_collected)
    })
}
