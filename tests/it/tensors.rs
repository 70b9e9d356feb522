//! Task `tensors` from end to end: made-up inputs, and outputs that cannot be scored.

use benchctl::wire::DType::{self, *};
use serde_json::{Value, json};

use crate::support::graphs::{Attr, Builder, add, random, tensor};
use crate::support::{finding, with_runtime};

#[test]
fn every_numeric_and_bool_type_gets_inputs() {
    let Some(home) = with_runtime() else { return };
    let types: [DType; 13] = [Bool, U8, I8, U16, I16, U32, I32, U64, I64, F16, Bf16, F32, F64];
    let model = types.iter().fold(Builder::new(), |model, &dtype| {
        let (input, output) = (format!("in_{dtype}"), format!("out_{dtype}"));
        model.input(&input, dtype, "64").node("Identity", &[&input], &[&output]).output(&output, dtype, "64")
    });
    // Each output of this arm is the input's first element 64 times, so it differs if inputs vary.
    let first =
        types.iter().fold(Builder::new().initializer("zeros", &tensor(I64, &[64], [0.0; 64])), |model, &dtype| {
            let (input, output) = (format!("in_{dtype}"), format!("out_{dtype}"));
            model.input(&input, dtype, "64").node("Gather", &[&input, "zeros"], &[&output]).output(&output, dtype, "64")
        });
    let variants = [("a", model.clone().bytes()), ("b", model.bytes()), ("first", first.bytes())];
    let ran = home.run_plan(&home.model("m", "", &variants)).exits(0);
    assert_eq!(ran.arm("b")["accuracy"], json!({ "max_abs_diff": 0.0, "cosine_min": 1.0, "identical": true }));
    assert_eq!(ran.arm("first")["accuracy"]["identical"], false);
    assert_eq!(ran.result()["inputs"]["shapes"].as_array().unwrap().len(), types.len());
}

#[test]
fn token_ids_are_in_range_and_masks_are_ones() {
    let Some(home) = with_runtime() else { return };
    let looked_up = Builder::new()
        .input("input_ids", I64, "batch, sequence")
        .input("attention_mask", I64, "batch, sequence")
        .initializer("table", &random(&[3], 1.0, 0))
        .output("y", F32, "batch, sequence");
    let masked = (looked_up.clone().node("Gather", &["table", "input_ids"], &["rows"]))
        .node("Cast", &["attention_mask"], &["mask"])
        .attr("to", Attr::dtype(F32))
        .node("Mul", &["rows", "mask"], &["y"]);
    let plain = looked_up.node("Gather", &["table", "input_ids"], &["y"]);
    let variants = [("plain", plain.bytes()), ("masked", masked.bytes())];
    let ran = home.run_plan(&home.model("m", "dims = { batch = 5 }", &variants)).exits(0).says("sequence = 32");
    assert_eq!(ran.arm("masked")["accuracy"]["identical"], true);
    assert_eq!(ran.result()["inputs"]["shapes"][0]["largest"], json!([5, 32]));
    home.run_plan(&home.model("m", "dims = { bacth = 5 }", &variants)).exits(2).says("did you mean `batch`?");
}

#[test]
fn the_same_seed_gives_the_same_inputs() {
    let Some(home) = with_runtime() else { return };
    let model = home.model("m", "", &[("a", add(1.0))]);
    let inputs = |seed| home.run_plan(&format!("seed = {seed}\n{model}")).exits(0).result()["inputs"]["hash"].take();
    let first = inputs(1);
    assert_eq!(inputs(1), first);
    assert_ne!(inputs(2), first);
}

#[test]
fn nan_infinity_and_mismatched_shapes_are_named_and_fail_any_accuracy_requirement() {
    let Some(home) = with_runtime() else { return };
    let turned =
        Builder::new().input("x", F32, "batch, 4").node("Transpose", &["x"], &["y"]).output("y", F32, "4, batch");
    let variants = [("a", add(1.0)), ("nan", add(f32::NAN)), ("inf", add(f32::INFINITY)), ("turned", turned.bytes())];
    let lenient = "inputs = 'random'\nrequire = { cosine_min = -1, max_abs_diff_max = 1e30 }";
    let ran = home.run_plan(&home.model("m", lenient, &variants)).exits(1);
    for (name, code) in [("nan", "non-finite-output"), ("inf", "non-finite-output"), ("turned", "shape-mismatch")] {
        let arm = ran.arm(name);
        assert!(finding(&arm, code).is_some(), "{arm}");
        assert_eq!(arm["accuracy"], json!({ "max_abs_diff": null, "cosine_min": null, "identical": null }));
        assert!(arm["requirements"].as_array().unwrap().iter().all(|check| check["holds"] == false));
        assert_eq!(arm["verdict"] == "broken", code == "non-finite-output");
    }
    assert_eq!(home.entries().len(), 1);

    let ran = home.run(&["compare", "nan.onnx", "nan.onnx", "--time-limit", "1ms", "--json"]).exits(0);
    assert_eq!(
        ran.says("The baseline's output `y` holds NaN").result()["arms"][1]["accuracy"]["identical"],
        Value::Null
    );
}

#[test]
fn an_output_that_is_zero_only_in_the_baseline_lowers_the_cosine() {
    let Some(home) = with_runtime() else { return };
    let with_second = |op| {
        let model = Builder::new().input("x", F32, "8").node("Neg", &["x"], &["y"]).node(op, &["x", "x"], &["z"]);
        model.output("y", F32, "8").output("z", F32, "8").bytes()
    };
    let variants = [("zero", with_second("Sub")), ("double", with_second("Add"))];
    let ran = home.run_plan(&home.model("m", "inputs = 'random'\nrequire = { cosine_min = 0.99 }", &variants)).exits(1);
    assert_eq!(ran.arm("double")["accuracy"]["cosine_min"], 0.0);
}

#[test]
fn an_output_that_cannot_be_compared_is_named() {
    let Some(home) = with_runtime() else { return };
    let model = Builder::new().input("x", F32, "4").node("Neg", &["x"], &["y"]).output("y", F32, "4");
    // ONNX's number for the type.
    let string = 8;
    let mut model =
        model.node("Cast", &["x"], &["label"]).attr("to", Attr::Int(string.into())).output("label", F32, "4").proto();
    let label = model.graph.as_mut().unwrap().output[1].r#type.as_mut().unwrap();
    label.tensor_type.as_mut().unwrap().elem_type = Some(string);
    let bytes = prost::Message::encode_to_vec(&model);
    let ran = home.run_plan(&home.model("m", "", &[("a", bytes.clone()), ("b", bytes)]));
    ran.exits(0).says("The output `label` is not a numeric tensor, so it is timed but left out");
}
