//! The recipes that ONNX Runtime's quantizer makes, `keep` and calibration.

use benchctl::onnx::Graph;
use serde_json::json;

use crate::support::{QUICK, Scratch, finding, graphs, number, with_hub, with_quantizer};

const MINILM: &str = "hf:Xenova/all-MiniLM-L6-v2/onnx/model.onnx";

/// Writes `count` seeded rows of `width` values, one a file.
pub(crate) fn write_rows(scratch: &Scratch, folder: &str, seeds: std::ops::Range<u64>, width: usize) {
    for seed in seeds {
        scratch.write(
            &format!("{folder}/{seed}.npy"),
            graphs::npy(&graphs::random(&[1, width], 1.0, 1000 + seed), [1, width]),
        );
    }
}

fn operators(scratch: &Scratch, file: &str, operator: &str) -> Vec<String> {
    let graph = Graph::read(&scratch.path(file)).unwrap();
    let (nodes, weights) = (graph.model.nodes(), &graph.model.graph.as_ref().unwrap().initializer);
    assert!(weights.iter().all(|weight| nodes.iter().any(|node| node.input.iter().any(|name| name == weight.name()))));
    nodes.iter().filter(|node| node.op_type() == operator).map(|node| node.name().to_owned()).collect()
}

#[test]
fn each_recipe_keeps_minilms_cosine_at_its_size() {
    let Some(scratch) = with_hub(&[MINILM]).and_then(|_| with_quantizer()) else { return };
    let recipes =
        [("int8-dynamic", 0.27, 0.99), ("int8-blocks", 0.3, 0.998), ("int4-blocks", 0.2, 0.94), ("fp16", 0.52, 0.9999)];
    let variants = recipes.map(|(to, ..)| format!("{to} = {{ from = 'fp32', quantize = '{to}' }}\n")).concat();
    scratch.write("texts.txt", include_str!("../../bench-plans/inputs/sentences.txt"));
    let model = "[models.m]\ntask = 'embedding'\ninputs = 'texts.txt'\nbaseline = 'fp32'\n[models.m.variants]";
    scratch.write("plan.toml", format!("{model}\nfp32 = '{MINILM}'\n{variants}"));
    let ran = scratch.run(&["run", "plan.toml", "--only", "accuracy", "--json"]).exits(0);
    for (to, size, cosine) in recipes {
        let arm = ran.arm(to);
        assert!(number(&arm["size_ratio"]) <= size && number(&arm["accuracy"]["cosine_mean"]) >= cosine, "{arm}");
    }
}

#[test]
fn kept_nodes_stay_fp32_and_a_name_that_matches_none_is_refused() {
    let Some(scratch) = with_quantizer() else { return };
    scratch.write("m.onnx", graphs::matmul_chain(12, 128));
    let quantize = |to: &str, keep: &str| {
        scratch.run(&["quantize", "m.onnx", "--to", to, "--keep", keep, "-o", "out.onnx", "--json"])
    };
    for to in ["int8-dynamic", "int8-blocks", "int4-blocks", "fp16", "weights-u8"] {
        assert_eq!(quantize(to, "MatMul_1*").exits(0).json()["left"], json!(["w1", "w10", "w11"]), "{to}");
        let plain = operators(&scratch, "out.onnx", "MatMul");
        assert!(plain.contains(&"MatMul_10".into()) && (plain.len() == 3) == to.starts_with("int"), "{to}");
    }
    quantize("int8-dynamic", "MatMul1").exits(2).says("names no node; did you mean `MatMul_1`?");
    quantize("int8-dynamic", "*").exits(2).says("there is nothing to quantize");
    scratch.run(&["quantize", "out.onnx", "--to", "fp16", "-o", "twice.onnx"]).exits(2).says("quantized already");
    assert!(!scratch.path("twice.onnx").exists());
}

#[test]
fn calibration_takes_real_inputs_and_they_are_left_out_of_the_score() {
    let Some(scratch) = with_quantizer() else { return };
    write_rows(&scratch, "all", 0..10, 64);
    write_rows(&scratch, "some", 0..4, 64);
    write_rows(&scratch, "rest", 4..10, 64);
    let run = |inputs: &str, keys: &str| {
        let model = scratch.model("m", &format!("inputs = '{inputs}'"), &[("a", graphs::matmul_chain(3, 64))]);
        scratch.write("plan.toml", format!("{QUICK}{model}q = {{ from = 'a', quantize = 'int8-static'{keys} }}"));
        scratch.run(&["run", "plan.toml", "--json"])
    };
    run("all", "").exits(2).says("`int8-static` needs `calibration`").says("plan.toml:");
    run("all", ", calibration = 'random'").exits(2).says("Random ones would give wrong ranges");
    run("some", ", calibration = 'all'").exits(2).says("none is left to score it on");
    let [overlapping, apart] = ["all", "rest"].map(|inputs| run(inputs, ", calibration = 'some'").exits(0).arm("q"));
    assert!(overlapping["accuracy"] == apart["accuracy"] && number(&apart["accuracy"]["cosine_min"]) > 0.9, "{apart}");
    assert!(
        finding(&overlapping, "calibration-left-out").is_some() && finding(&apart, "calibration-left-out").is_none()
    );
    let stored = &scratch.entries()[0]["arms"][1];
    assert!(stored["quantizer"] == "onnxruntime 1.32.0" && stored["calibration"]["count"] == 4, "{stored}");

    scratch.run(&["quantize", "plan.toml", "-o", "planned.onnx"]).exits(0);
    scratch.run(&["quantize", "a.onnx", "--to", "int8-static", "--calibration", "some", "-o", "typed.onnx"]).exits(0);
    let [planned, typed] = ["planned.onnx", "typed.onnx"].map(|file| std::fs::read(scratch.path(file)).unwrap());
    assert!(planned == typed && !operators(&scratch, "typed.onnx", "QuantizeLinear").is_empty());
}
