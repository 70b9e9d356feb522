//! Tensors and types that the importer refuses, wherever they stand.

use std::collections::BTreeSet;

use crate::onnx::proto::{GraphProto, ModelProto, TensorProto, ValueInfoProto};
use crate::onnx::{element, plain, type_name};
use crate::scan::finding::{Code, Finding};
use crate::scan::repair::{Repairs, WITHOUT_STEP};
use crate::scan::rules::Rules;

/// `has_step` says that the model holds a processing step, such as a tokenizer, with which its strings would go.
pub(crate) fn findings(model: &ModelProto, has_step: bool, rules: &Rules, repairs: &Repairs) -> Vec<Finding> {
    let (graphs, nodes, tensors) = (model.graphs(), model.nodes(), model.tensors());
    let declared = graphs.iter().flat_map(|graph| graph.input.iter().chain(&graph.output).chain(&graph.value_info));
    let declared: Vec<_> = declared.map(|info| (info.name(), type_name(info.r#type.as_deref()))).collect();
    let stored: Vec<_> = tensors.iter().map(|tensor| (tensor.name(), element::name(tensor.data_type()))).collect();
    let casts = nodes.iter().filter(|node| node.is_one_of(&["Cast"]));
    let casts = casts.filter_map(|node| Some((node.name(), element::name(node.find_attribute("to")?.i() as i32))));
    let typed: Vec<_> = declared.iter().chain(&stored).cloned().chain(casts).collect();
    let of_type = |word: &str| typed.iter().find(|(_, kind)| kind.contains(word)).map(|(name, _)| *name);
    let constant = |attribute: &str| {
        let holds = |name: &str| name.starts_with(attribute);
        let mut constants = nodes.iter().filter(|node| node.is_one_of(&["Constant"]));
        constants.find(|node| node.attribute.iter().any(|one| holds(one.name()))).map(|node| node.name())
    };

    let mut found = Vec::new();
    if let Some(name) = of_type("string").or_else(|| constant("value_string")) {
        let repair =
            "No export with text inside imports. Choose a model that takes and gives numbers, and handle text in C#.";
        let (code, repair) = if has_step { (Code::ProcessingStep, WITHOUT_STEP) } else { (Code::StringTensor, repair) };
        found.push(Finding::new(code, format!("{} holds strings", shown(name)), repair));
    }
    let sparse = graphs.iter().flat_map(|graph| &graph.sparse_initializer).next();
    let sparse = sparse.map(|sparse| sparse.values.as_ref().map_or("", |values| values.name()));
    if let Some(name) = sparse.or_else(|| of_type("sparse")).or_else(|| constant("sparse_value")) {
        let repair = "In the model's source, make the tensor dense, and export it again.";
        found.push(Finding::new(Code::SparseTensor, format!("{} is sparse", shown(name)), repair));
    }
    let ports = model.graph.iter().flat_map(|graph| graph.input.iter().chain(&graph.output));
    let mut ports = ports.map(|port| (port.name(), type_name(port.r#type.as_deref())));
    let is_container = |kind: &str| ["sequence", "optional", "map", "opaque"].iter().any(|word| kind.starts_with(word));
    if let Some((name, kind)) = ports.find(|(_, kind)| is_container(kind)) {
        let repair = "In the model's source, make every input and output a plain tensor.";
        found.push(Finding::new(Code::UnsupportedOperator, format!("{name:?} is not a tensor but a {kind}"), repair));
    }
    let complex = typed.iter().filter(|(_, kind)| kind.starts_with("complex"));
    let odd = stored.iter().chain(complex).map(|(_, kind)| kind.as_str());
    let odd: BTreeSet<_> =
        odd.filter(|kind| *kind != "string" && !rules.elements.iter().any(|known| known == kind)).collect();
    if !odd.is_empty() {
        let kinds = Vec::from_iter(odd).join(", ");
        let message = format!("it has tensors of {kinds}, which the importer is not known to read");
        found.push(Finding::new(Code::ElementType, message, repairs.export("Export it as fp32 or f16.", &[])));
    }
    found.extend(unpacked(&tensors, repairs));
    found.extend(model.graph.as_ref().and_then(shapeless_input));
    found
}

fn unpacked(tensors: &[&TensorProto], repairs: &Repairs) -> Option<Finding> {
    let mut unpacked = tensors.iter().filter(|tensor| plain::is_unpacked(tensor));
    let first = unpacked.next()?;
    let others = Some(unpacked.count()).filter(|count| *count > 0).map(|count| format!(", like {count} more,"));
    let message = format!(
        "{}{} has its {} values in int32_data, and the importer reads that type only from raw_data",
        shown(first.name()),
        others.unwrap_or_default(),
        element::name(first.data_type())
    );
    Some(Finding::new(Code::ConstantStorage, message, repairs.rewrite("Store those constants as raw_data.")))
}

fn shapeless_input(graph: &GraphProto) -> Option<Finding> {
    let has_no_shape = |input: &&ValueInfoProto| {
        input.r#type.as_ref().and_then(|kind| kind.tensor_type.as_ref()).is_some_and(|tensor| tensor.shape.is_none())
    };
    let stored: BTreeSet<_> = graph.initializer.iter().map(|tensor| tensor.name()).collect();
    let input = graph.input.iter().filter(has_no_shape).find(|input| !stored.contains(input.name()))?;
    let message = format!("the input {:?} declares no shape, and the importer needs its rank", input.name());
    Some(Finding::new(
        Code::InputShape,
        message,
        "Declare the input's dimensions in the file; their sizes may stay free.",
    ))
}

fn shown(name: &str) -> String {
    if name.is_empty() { "a tensor".into() } else { format!("the tensor {name:?}") }
}
