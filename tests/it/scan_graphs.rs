//! Each of Sentis's rules, on the smallest graph that meets it.

use std::io::Cursor;
use std::path::Path;

use benchctl::onnx::Graph;
use benchctl::onnx::proto::{FunctionProto, SparseTensorProto, TensorProto};
use benchctl::scan::{self, Finding, Rules};
use benchctl::wire::DType;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use prost::Message;

use crate::support::graphs::{Attr, Builder, tensor};

fn judge(bytes: &[u8], rules: &Rules) -> anyhow::Result<Vec<Finding>> {
    scan::findings(&Graph::from_reader(Cursor::new(bytes), Path::new("m.onnx"))?, bytes.len() as u64, rules)
}

fn findings(bytes: &[u8]) -> Vec<Finding> {
    judge(bytes, &Rules::newest().unwrap()).unwrap()
}

fn codes(bytes: &[u8]) -> String {
    findings(bytes).iter().map(|finding| finding.code.to_string()).collect::<Vec<_>>().join(" ")
}

fn one(operator: &str) -> Builder {
    Builder::new().input("x", DType::F32, "1, 2, 3, 4").node(operator, &["x", "x"], &["y", "more"])
}

fn norm(scale: &[usize], inputs: &[&str]) -> Builder {
    let model =
        Builder::new().input("x", DType::F32, "1, 2, 3, 4").initializer("s", &tensor(DType::F32, scale, [1.0; 4]));
    model.node("LayerNormalization", inputs, &["y", "more"])
}

/// A loop with one turn for each index of an axis of `x`, whose body applies `step` to what it carries.
fn along(shape: &str, axis: f64, step: &str) -> Builder {
    let body = (Builder::new().input("i", DType::I64, "").input("go", DType::Bool, "").input("old", DType::F32, "?"))
        .node("Gather", &["x", "i"], &["item"])
        .node(step, &["old", "item"], &["new"])
        .output("go", DType::Bool, "")
        .output("new", DType::F32, "?");
    (Builder::new().input("x", DType::F32, shape).initializer("axis", &tensor(DType::I64, &[], [axis])))
        .node("Shape", &["x"], &["shape"])
        .node("Gather", &["shape", "axis"], &["count"])
        .node("Loop", &["count", "", "start"], &["y"])
        .attr("body", Attr::Graph(body))
}

fn branch(condition: &str, inner: Builder) -> Builder {
    Builder::new()
        .input(condition, DType::Bool, "1")
        .node("If", &[condition], &["y"])
        .attr("then_branch", Attr::Graph(inner))
}

/// A loop that goes on while `Identity` or `Not` of its last condition holds.
fn repeat(count: &str, going: &str) -> Builder {
    let body = Builder::new().input("i", DType::I64, "").input("go", DType::Bool, "").node(going, &["go"], &["on"]);
    (Builder::new().input("given", DType::I64, "").initializer("three", &tensor(DType::I64, &[], [3.0])))
        .initializer("yes", &tensor(DType::Bool, &[], [1.0]))
        .node("Loop", &[count, "yes"], &["y"])
        .attr("body", Attr::Graph(body.output("on", DType::Bool, "")))
}

#[test]
fn operators_and_their_settings_give_their_codes() {
    let silent = "silent-difference";
    let deep = tensor(DType::I64, &[9], [1.0; 9]);
    for (at, (model, expected)) in [
        (one("Add"), ""),
        (one("Gelu"), "not-in-table"),
        (one("com.microsoft.Gelu"), "not-in-table"),
        (one("custom.Relu"), silent),
        (one("GRU"), "unsupported-operator"),
        (one("Unheard"), "unsupported-operator"),
        (one("Attention"), "unsupported-operator"),
        (one("com.microsoft.Attention"), "contrib-operator"),
        (one("SimplifiedLayerNormalization"), "contrib-operator"),
        (one("com.microsoft.MatMulNBits"), "quantized-operator"),
        (one("Add").opset("", 6), "opset"),
        (one("Add").opset("", 25), ""),
        (one("Add").opset("", 26), "opset"),
        (one("Resize").attr("mode", Attr::Text("linear")), ""),
        (one("Resize").attr("mode", Attr::Text("cubic")), silent),
        (one("Resize").attr("antialias", Attr::Int(1)), silent),
        (norm(&[4], &["x", "s", "s"]).attr("axis", Attr::Int(3)), ""),
        (norm(&[4], &["x", "s", "s"]).attr("axis", Attr::Int(2)), silent),
        (norm(&[4], &["x", "s", "s"]).output("more", DType::F32, ""), "unsupported-operator"),
        (one("Softmax").attr("axis", Attr::Int(1)), ""),
        (one("Softmax").opset("", 12), silent),
        (one("Add").node("Softmax", &["y"], &["z"]).attr("axis", Attr::Int(3)).opset("", 12), ""),
        (one("MaxPool").attr("dilations", Attr::Ints(vec![1, 1])).attr("ceil_mode", Attr::Int(0)), ""),
        (one("MaxPool").attr("dilations", Attr::Ints(vec![1, 2])), silent),
        (one("AveragePool").attr("count_include_pad", Attr::Int(1)), silent),
        (one("DFT").attr("axis", Attr::Int(1)), silent),
        (one("Gelu").attr("approximate", Attr::Text("tanh")), "silent-difference not-in-table"),
        (one("Add").initializer("shape", &deep).node("Reshape", &["y", "shape"], &["z"]), "rank"),
        (one("Cast").attr("to", Attr::Int(8)), "string-tensor"),
        (one("Add").initializer("w", &tensor(DType::Bf16, &[1], [1.0])), "element-type"),
        (branch("use_cache_branch", one("Add")), "merged-decoder"),
        (branch("flag", one("GRU")), "unsupported-operator control-flow"),
        (repeat("three", "Identity"), "control-flow"),
        (repeat("three", "Not"), "recurrence"),
        (repeat("given", "Identity"), "recurrence"),
        (one("Cast").attr("to", Attr::Int(14)), "element-type"),
        (one("DFT"), silent),
        (one("Scan"), "recurrence"),
        (one("Scan").attr("num_scan_inputs", Attr::Int(1)), "recurrence"),
        (one("Scan").attr("num_scan_inputs", Attr::Int(2)), "control-flow"),
        (along("batch_size, 4", 0.0, "Add"), "control-flow"),
        (along("?, 4", 0.0, "Concat"), "control-flow"),
        (along("time, 4", 0.0, "Add"), "recurrence"),
        (along("batch, time", 1.0, "Add"), "recurrence"),
        (norm(&[4], &["x", "s"]), "missing-bias"),
        (norm(&[4], &["x", "s", ""]), "missing-bias"),
        (norm(&[1, 4], &["x", "s", "s"]), "unsupported-operator"),
        (one("Cast").attr("to", Attr::dtype(DType::Bool)), silent),
        (one("ImageDecoder"), "processing-step"),
        (one("com.microsoft.BeamSearch"), "processing-step"),
        (
            one("ai.onnx.contrib.BertTokenizer").node("Cast", &["y"], &["z"]).attr("to", Attr::Int(8)),
            "processing-step processing-step",
        ),
    ]
    .into_iter()
    .enumerate()
    {
        assert_eq!(codes(&model.bytes()), expected, "case {at}");
    }
}

#[test]
fn functions_and_sparse_tensors_are_seen() {
    let mut model = one("local.Block").proto();
    let node = one("GRU").proto().graph.unwrap().node;
    model.functions.push(FunctionProto {
        name: Some("Block".into()),
        domain: Some("local".into()),
        node,
        ..Default::default()
    });
    let values = Some(TensorProto { name: Some("s".into()), data_type: Some(1), dims: vec![0], ..Default::default() });
    model.graph.as_mut().unwrap().sparse_initializer.push(SparseTensorProto { values, ..Default::default() });
    assert_eq!(codes(&model.encode_to_vec()), "sparse-tensor unsupported-operator function");
}

#[test]
fn a_converter_is_offered_only_where_one_can_be_written() {
    let offers = |model: Builder| findings(&model.bytes())[0].repair.advice.contains("custom converter");
    assert!(offers(one("com.microsoft.RotaryEmbedding")) && offers(one("com.microsoft.GroupQueryAttention")));
    assert!(!offers(one("com.microsoft.RotaryEmbedding").attr("interleaved", Attr::Int(1))));
    assert!(!offers(one("com.microsoft.MultiHeadAttention")));
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(8), cases: 64, failure_persistence: None, ..Default::default() })]

    #[test]
    fn a_damaged_model_is_judged_or_refused_by_name(rounds in prop::collection::vec(prop::collection::vec(any::<(usize, u8)>(), 1..4), 40)) {
        let (whole, rules) = (branch("flag", repeat("three", "Identity")).bytes(), Rules::newest().unwrap());
        for edits in rounds {
            let mut bytes = whole.clone();
            edits.iter().for_each(|(at, byte)| bytes[at % whole.len()] = *byte);
            match judge(&bytes, &rules) {
                Ok(findings) => prop_assert!(findings.iter().all(|finding| !finding.repair.advice.is_empty())),
                Err(error) => prop_assert!(["m.onnx", "damaged"].iter().any(|word| error.to_string().contains(word)), "{}", error),
            }
            prop_assert!(judge(&whole[..edits[0].0 % whole.len()], &rules).is_err());
        }
    }
}
