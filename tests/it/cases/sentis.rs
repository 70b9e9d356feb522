//! Scans, repairs and staging agree with Sentis, and lose nothing.

use std::fs;

use benchctl::onnx::Whole;
use benchctl::onnx::proto::ModelProto;
use benchctl::wire::{DType, Hash};
use prost::Message;
use serde_json::{Value, json};

use crate::support::graphs::{Attr, Builder, add, matmul_chain, random, tensor};
use crate::support::mock::{Mock, head};
use crate::support::{Ran, Scratch, finding, with_runtime};

const PROBE: &str = "Game/Packages/com.benchctl.probe";
const RECORD: &str = "Game/ProjectSettings/Benchctl.json";

fn scan(home: &Scratch, args: &[&str], status: i32) -> Value {
    home.run(&[&["scan", "--json"], args].concat()).exits(status).json()["candidates"][0].clone()
}

fn codes(candidate: &Value) -> Vec<&str> {
    candidate["findings"].as_array().unwrap().iter().map(|finding| finding["code"].as_str().unwrap()).collect()
}

fn bytes(home: &Scratch, name: &str) -> Vec<u8> {
    fs::read(home.path(name)).unwrap()
}

/// Stages `model` as the one variant of a plan.
fn stage(home: &Scratch, model: Vec<u8>) -> Ran {
    home.write("Game/Assets/keep", "");
    home.write("Game/ProjectSettings/keep", "");
    home.write("plan.toml", format!("backends = ['sentis-cpu']\n{}", home.model("m", "", &[("a", model)])));
    home.run(&["stage", "plan.toml", "--project", "Game"])
}

fn staged_file(model: &[u8]) -> String {
    format!("Game/Assets/Benchctl/Models/{}.onnx", Hash::of(model).short())
}

/// Has a constant of each narrow type in `int32_data`, one of them large, and two normalizations with no bias.
fn as_the_helper_writes() -> Vec<u8> {
    let mut model = Builder::new().input("x", DType::F32, "1, 1200").output("y", DType::F32, "1, 1200");
    let mut last = "x".to_owned();
    for (dtype, count, value) in
        [(DType::F16, 1200, -1.5), (DType::I8, 1, -3.0), (DType::U8, 1, 200.0), (DType::Bool, 1, 1.0)]
    {
        let (name, wide, next) = (dtype.to_string(), format!("{dtype}_wide"), format!("{dtype}_product"));
        model =
            (model.initializer(&name, &tensor(dtype, &[count], vec![value; count])).node("Cast", &[&name], &[&wide]))
                .attr("to", Attr::dtype(DType::F32))
                .node("Mul", &[&last, &wide], &[&next]);
        last = next;
    }
    let mut model = (model.initializer("scale", &random(&[1200], 1.0, 1)))
        .node("LayerNormalization", &["x", "scale"], &["once"])
        .node("LayerNormalization", &["once", "f16_wide"], &["twice"])
        .node("Add", &[&last, "twice"], &["y"])
        .proto();
    for (stored, number) in model.graph.as_mut().unwrap().initializer.iter_mut().zip([0xbe00, -3, 200, 1]) {
        (stored.raw_data, stored.int32_data) = (None, vec![number; stored.dims[0] as usize]);
    }
    model.encode_to_vec()
}

#[test]
fn constants_outside_raw_data_and_missing_biases_are_found_and_rewritten() {
    let Some(home) = with_runtime() else { return };
    let model = as_the_helper_writes();
    home.write("m.onnx", &model);
    let found = scan(&home, &["m.onnx"], 1);
    assert_eq!((&found["verdict"], codes(&found)), (&json!("fixable"), vec!["constant-storage", "missing-bias"]));
    let message = found["findings"][0]["message"].as_str().unwrap();
    assert!(message.starts_with("the tensor \"f16\", like 3 more,"), "{message}");

    assert_eq!(scan(&home, &["m.onnx", "--inline", "out.onnx"], 0)["findings"], json!([]));
    let compared = home.run(&["compare", "m.onnx", "out.onnx", "--time-limit", "1ms", "--json"]);
    assert_eq!(compared.arm("out")["accuracy"]["identical"], true);

    // A copy that was staged without the repairs is replaced.
    home.write(&staged_file(&model), &model);
    stage(&home, model.clone()).exits(0);
    assert_eq!(bytes(&home, &staged_file(&model)), bytes(&home, "out.onnx"));
}

#[test]
fn an_input_with_no_shape_does_not_import_and_lrn_runs_everywhere() {
    let home = Scratch::new();
    let mut model = Builder::new().input("x", DType::F32, "1, 2, 3, 4").node("LRN", &["x"], &["y"]).proto();
    home.write("m.onnx", model.encode_to_vec());
    assert_eq!(scan(&home, &["m.onnx"], 0)["backend_limits"], json!([]));
    model.graph.as_mut().unwrap().input[0].r#type.as_mut().unwrap().tensor_type.as_mut().unwrap().shape = None;
    home.write("m.onnx", model.encode_to_vec());
    assert_eq!(codes(&scan(&home, &["m.onnx"], 1)), ["input-shape"]);
}

#[test]
fn a_decoding_step_in_the_graph_needs_the_source() {
    let home = Scratch::new();
    let model = Builder::new().input("b", DType::U8, "n").node("com.microsoft.extensions.DecodeImage", &["b"], &["y"]);
    home.write("m.onnx", model.bytes());
    let found = scan(&home, &["m.onnx"], 1);
    assert_eq!(found["verdict"], "needs-source");
    assert!(finding(&found, "processing-step").unwrap()["repair"].as_str().unwrap().contains("without the decoding"));
}

#[test]
fn a_local_scan_asks_the_hub_nothing_and_says_what_it_did_not_see() {
    let (mut home, hub) = (Scratch::new(), Mock::start(|_| head(404, "")));
    home.env.extend([("HF_ENDPOINT".into(), hub.address.clone()), ("HF_HUB_OFFLINE".into(), "0".into())]);
    home.write("m/model.onnx", add(1.0));
    home.write("m/README.md", "---\nlicense: mit\nbase_model: org/secret\n---\n");
    assert_eq!(scan(&home, &["m", "--language", "de"], 0)["licence"]["flags"], json!(["unseen"]));
    home.run(&["scan", "m"]).exits(0).says("scan hf:org/secret to see its licence");
    assert_eq!(hub.take_requests(), [""; 0]);
}

#[test]
fn no_licence_file_is_passed_over_in_silence() {
    let home = Scratch::new();
    home.write("m/onnx/model.onnx", add(1.0));
    home.write("m/README.md", "---\nlicense: mit\n---\n");
    home.write("m/LICENSE", "Attribution-NonCommercial 4.0 International");
    for (others, flags) in [(8, json!(["non-commercial", "differs"])), (64, json!(["unseen"]))] {
        (0..others).for_each(|at| _ = home.write(&format!("m/onnx/LICENSE-{at}"), "MIT License"));
        assert_eq!(scan(&home, &["m"], 0)["licence"]["flags"], flags);
    }
}

#[cfg(unix)]
#[test]
fn control_characters_do_not_reach_the_terminal() {
    let (home, bad) = (Scratch::new(), "\u{1b}[2J\u{9b}\u{202e}");
    let model = (Builder::new().input("input_ids", DType::I64, "1, n").output("logits", DType::F32, "1, 2"))
        .initializer(bad, &tensor(DType::F32, &[2], [1e6, 1.0]))
        .node("Gather", &[bad, "input_ids"], &["h"]);
    home.write("plain.onnx", model.clone().bytes());
    home.write(&format!("m/{bad}.onnx"), model.node(bad, &["h"], &["logits"]).bytes());
    home.write(&format!("m/{bad}cut.onnx"), "x");
    home.write("m/other.onnx", add(1.0));
    home.write(&format!("m/LICENSE{bad}"), bad);
    home.write("m/README.md", "---\nlicense: \"\\e[2J\"\nbase_model: \"\\e[2J\"\nlanguage: \"\\e[2J\"\n---\n");
    for ran in [
        home.run(&["scan", "m", "--language", "de"]).exits(2),
        home.run(&["scan", "plain.onnx", "--inline", bad]).exits(0),
        home.run(&["quantize", "plain.onnx", "--to", "weights-f16", "-o", bad]).exits(0),
    ] {
        let all = ran.stdout + &ran.stderr;
        assert!(all.contains("[2J") && !all.contains(['\u{1b}', '\u{9b}', '\u{202e}']), "{all:?}");
    }
}

#[test]
fn an_output_replaces_only_a_file_of_its_own_kind() {
    let home = Scratch::new();
    home.write("m.onnx", matmul_chain(1, 64));
    let quantize = |output| home.run(&["quantize", "m.onnx", "--to", "weights-f16", "--external-data", "-o", output]);
    home.write("notes.onnx", "mine");
    quantize("notes.onnx").exits(2).says("is not an ONNX model");
    home.run(&["scan", "m.onnx", "--inline", "notes.onnx"]).exits(2).says("is not an ONNX model");
    let refused = home.run(&["scan", "m.onnx", "--save-plan", "notes.onnx"]).exits(2).says("is not a plan");
    assert_eq!((&*refused.stdout, &*home.read("notes.onnx")), ("", "mine"));

    home.write("q.onnx", add(1.0));
    home.write("q.onnx.data", "mine");
    assert!(!quantize("q.onnx").exits(2).says("q.onnx.data is not as benchctl wrote it").stderr.contains("quantizing"));
    assert_eq!((bytes(&home, "q.onnx"), &*home.read("q.onnx.data")), (add(1.0), "mine"));
    fs::remove_file(home.path("q.onnx.data")).unwrap();
    quantize("q.onnx").exits(0);
    quantize("q.onnx").exits(0);
    assert_eq!(bytes(&home, "q.onnx.data").len(), 64 * 64 * 2);
}

#[test]
fn a_weight_that_would_be_ruined_stays_fp32() {
    let Some(home) = with_runtime() else { return };
    let weights = tensor(DType::F32, &[32, 32], [1e6].into_iter().chain(random(&[1023], 1.0, 1).values()));
    let one = (Builder::new().input("x", DType::F32, "1, 32").output("y", DType::F32, "1, 32"))
        .initializer("w", &weights)
        .node("MatMul", &["x", "w"], &["y"]);
    let two = one.clone().initializer("v", &random(&[32, 32], 1.0, 2)).node("MatMul", &["x", "v"], &["z"]);
    for (model, others) in [(two, "with 1 tensor"), (one.clone(), "with 0 tensors")] {
        home.write("m.onnx", model.bytes());
        for kind in ["weights-f16", "weights-u8"] {
            home.run(&["quantize", "m.onnx", "--to", kind, "-o", "q.onnx"])
                .exits(0)
                .says(others)
                .says("Kept in fp32: w.");
            let written: ModelProto = Whole::load(&home.path("q.onnx")).unwrap().model;
            let kept = written.tensors().into_iter().find(|tensor| tensor.name() == "w").unwrap();
            assert_eq!(kept.raw_data.as_deref(), Some(weights.bytes()));
        }
    }
    // An arm that is wholly fp32 must not pass for a quantized one.
    let plan = home.model("m", "", &[("a", one.bytes())]) + "b = { from = 'a', quantize = 'weights-f16' }";
    home.run_plan(&plan).exits(2).says("nothing to quantize").says("65504");
}

#[test]
fn staging_keeps_an_edited_probe_and_upgrades_an_unedited_one() {
    let Some(home) = with_runtime() else { return };
    let (file, key) = (format!("{PROBE}/Core/Follower.cs"), "Packages/com.benchctl.probe/Core/Follower.cs");
    stage(&home, add(1.0)).exits(0);
    let current = home.read(&file);
    home.write(&file, "// mine");
    home.write(&format!("{file}.meta"), "mine");
    for model in [add(2.0), add(3.0)] {
        stage(&home, model.clone()).exits(0).says("Kept your edits to the probe's Core/Follower.cs.");
        assert_eq!((bytes(&home, &staged_file(&model)), &*home.read(&file)), (model, "// mine"));
    }

    // As if another version had written it.
    let mut record: Value = serde_json::from_str(&home.read(RECORD)).unwrap();
    record["staged_files"][key] = json!(Hash::of(b"// older\n"));
    home.write(RECORD, record.to_string());
    stage(&home, add(4.0)).exits(2).says("Follower.cs is not as benchctl wrote it");
    assert!(home.read(&file) == "// mine" && !home.path(&staged_file(&add(4.0))).exists());
    home.write(&file, "// older\r\n");
    stage(&home, add(4.0)).exits(0);
    assert_eq!((home.read(&file), &*home.read(&format!("{file}.meta"))), (current, "mine"));
}

#[test]
fn a_project_that_was_staged_with_no_record_is_upgraded() {
    let Some(home) = with_runtime() else { return };
    let file = format!("{PROBE}/Core/Placement.cs");
    stage(&home, add(1.0)).exits(0);
    let current = home.read(&file);
    fs::remove_file(home.path(RECORD)).unwrap();
    home.write(&file, include_str!("../../unity/samples/Placement-unrecorded.txt"));
    stage(&home, add(2.0)).exits(0);
    assert!(home.read(&file) == current && !home.path(&staged_file(&add(1.0))).exists());
}

#[test]
fn staging_replaces_and_deletes_only_what_it_wrote() {
    let Some(home) = with_runtime() else { return };
    let (model, list) = (staged_file(&add(1.0)), "Game/Assets/Benchctl/staged.json");
    stage(&home, add(1.0)).exits(0);
    home.write(&model, "mine");
    stage(&home, add(1.0)).exits(2).says("is not as benchctl wrote it");
    stage(&home, add(2.0)).exits(0);
    home.write(list, r#"{"models": {}, "notes": "mine"}"#);
    stage(&home, add(3.0)).exits(2).says("staged.json is not as benchctl wrote it");
    assert!(home.read(&model) == "mine" && home.read(list).contains("mine"));
}
