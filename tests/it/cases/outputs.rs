//! Raw outputs that are easy to score as perfect.

use benchctl::wire::DType::{self, F16, F32, I64};
use benchctl::wire::Tensor;
use serde_json::{Value, json};

use crate::support::graphs::{Attr, Builder, tensor};
use crate::support::{Ran, Scratch, canned, finding, with_runtime};

fn compare(home: &Scratch, baseline: Builder, arm: Builder) -> Ran {
    home.write("a.onnx", baseline.bytes());
    home.write("b.onnx", arm.bytes());
    home.run(&["compare", "a.onnx", "b.onnx", "--time-limit", "1ms", "--json"])
}

fn unary(op: &str, dtype: DType, shape: &str) -> Builder {
    Builder::new().input("x", dtype, shape).node(op, &["x"], &["y"]).output("y", dtype, shape)
}

/// Adds an output that holds `value`, whatever the input.
fn giving(model: Builder, name: &str, value: Tensor) -> Builder {
    let (dtype, shape) = (value.dtype(), value.shape()[0].to_string());
    model.node("Constant", &[], &[name]).attr("value", Attr::Tensor(value)).output(name, dtype, &shape)
}

fn only(value: Tensor) -> Builder {
    giving(Builder::new().input("x", F32, "4"), "y", value)
}

#[test]
fn integers_are_compared_by_equality() {
    let Some(home) = with_runtime() else { return };
    let classes = |ids: &[f64]| only(tensor(I64, &[ids.len()], ids.iter().copied()));
    let accuracy = |a, b| compare(&home, classes(a), classes(b)).exits(0).arm("b");
    assert_eq!(accuracy(&[1.0], &[2.0])["accuracy"]["cosine_min"], 0.0);
    assert_eq!(accuracy(&[900.0, 901.0, 5.0, 0.0], &[901.0, 900.0, 5.0, 0.0])["accuracy"]["cosine_min"], 0.5);
    let zero = accuracy(&[0.0], &[0.0]);
    assert_eq!((&zero["accuracy"]["cosine_min"], finding(&zero, "nothing-to-compare")), (&json!(1.0), None));
}

#[test]
fn integers_that_a_float_cannot_tell_apart_differ() {
    let Some(home) = with_runtime() else { return };
    let large = |last: i64| only(Tensor::from_bytes(I64, vec![1], ((1 << 60) + last).to_le_bytes().into()).unwrap());
    let accuracy = &compare(&home, large(0), large(1)).exits(0).arm("b")["accuracy"];
    assert_eq!((&accuracy["max_abs_diff"], &accuracy["identical"]), (&json!(1.0), &json!(false)));
}

#[test]
fn a_single_number_has_no_cosine_and_no_other_output_hides_it() {
    let Some(home) = with_runtime() else { return };
    let one = |value| tensor(F32, &[1], [value]);
    let lone = compare(&home, only(one(4.0)), only(one(0.25))).exits(0).arm("b");
    assert_eq!((&lone["accuracy"]["cosine_min"], &lone["accuracy"]["max_abs_diff"]), (&Value::Null, &json!(3.75)));
    assert!(finding(&lone, "no-cosine").is_some());
    let beside = |value| giving(unary("Tanh", F32, "8"), "value", one(value));
    let cosine = |value| compare(&home, beside(4.0), beside(value)).exits(0).arm("b")["accuracy"]["cosine_min"].clone();
    assert_eq!([cosine(0.25), cosine(4.001)], [Value::Null, json!(1.0)]);
}

#[test]
fn an_output_that_lost_its_scale_has_no_cosine() {
    let Some(home) = with_runtime() else { return };
    let scaled = |factor: f64| only(tensor(F32, &[4], [1.0, 2.0, 3.0, 4.0].map(|value| value * factor)));
    let cosine =
        |factor| compare(&home, scaled(1.0), scaled(factor)).exits(0).arm("b")["accuracy"]["cosine_min"].clone();
    assert_eq!([255.0, 1.0 / 255.0, 1.0].map(cosine), [Value::Null, Value::Null, json!(1.0)]);
}

#[test]
fn coordinates_do_not_hide_zeroed_scores() {
    let Some(home) = with_runtime().map(|home| home.with_case("zeroed-scores")) else { return };
    let ran = home.run(&["compare", "fp32.onnx", "int8.onnx", "--time-limit", "1ms", "--json"]).exits(0);
    assert_eq!(ran.says("the task `detection`").arm("int8")["accuracy"]["cosine_min"], 0.0);
}

#[test]
fn random_outputs_are_named_and_left_unscored() {
    let Some(home) = with_runtime() else { return };
    let noisy = |model: Builder| {
        model
            .node("RandomNormalLike", &["x"], &["noise"])
            .node("Add", &["x", "noise"], &["action"])
            .output("action", F32, "8")
    };
    let both = noisy(unary("Tanh", F32, "8"));
    let arm = compare(&home, both.clone(), both).exits(0).arm("b");
    assert_eq!(
        (&arm["accuracy"]["cosine_min"], &finding(&arm, "random-output").unwrap()["output"]),
        (&json!(1.0), &json!("action"))
    );
    let alone = noisy(Builder::new().input("x", F32, "8"));
    let arm = compare(&home, alone.clone(), alone).exits(0).arm("b");
    assert!(
        arm["accuracy"].as_object().unwrap().values().all(Value::is_null) && finding(&arm, "random-output").is_some()
    );
}

#[test]
fn no_requirement_holds_beside_an_unscored_output_until_the_plan_names_another() {
    let Some(home) = with_runtime() else { return };
    let training = Tensor::from_bytes(DType::Bool, Vec::new(), vec![1]).unwrap();
    let model = unary("Tanh", F32, "8").initializer("share", &tensor(F32, &[], [0.5])).initializer("on", &training);
    let model = model.node("Dropout", &["x", "share", "on"], &["audio"]).output("audio", F32, "8").bytes();
    let run = |keys: &str| {
        let keys = format!("inputs = 'random'\nrequire.cosine_min = 0.99\n{keys}");
        home.run_plan(&home.model("m", &keys, &[("a", model.clone()), ("b", model.clone())]))
    };
    let arm = run("").exits(1).arm("b");
    assert_eq!(finding(&arm, "random-output").unwrap()["output"], "audio");
    assert_eq!((&arm["accuracy"]["identical"], &arm["requirements"][0]["holds"]), (&Value::Null, &json!(false)));
    assert_eq!(run("output = 'y'").exits(0).arm("b")["accuracy"]["identical"], true);
}

#[test]
fn an_arm_that_gives_nothing_is_broken() {
    let Some(home) = with_runtime() else { return };
    let nothing = Builder::new().input("x", F32, "8").initializer("zero", &tensor(I64, &[1], [0.0]));
    let nothing = nothing.node("Slice", &["x", "zero", "zero"], &["y"]).output("y", F32, "0");
    assert_eq!(compare(&home, unary("Tanh", F32, "8"), nothing).exits(1).arm("b")["verdict"], "broken");
}

#[test]
fn made_up_sizes_come_from_an_arm_that_fixes_them() {
    let Some(home) = with_runtime() else { return };
    let ran =
        compare(&home, unary("Relu", F32, "batch, 3, height, width"), unary("Relu", F32, "1, 3, 40, 48")).exits(0);
    assert_eq!(ran.result()["inputs"]["shapes"][0]["largest"], json!([1, 3, 40, 48]));
    assert_eq!(ran.arm("b")["accuracy"]["identical"], true);
}

#[test]
fn an_error_on_made_up_sizes_says_that_they_were_made_up() {
    let Some(home) = with_runtime() else { return };
    let padded = Builder::new()
        .input("x", F32, "?, ?")
        .initializer("pads", &tensor(I64, &[4], [0.0, 0.0, 0.0, 64.0]))
        .node("Pad", &["x", "pads"], &["y"])
        .attr("mode", Attr::Text("reflect"))
        .output("y", F32, "?, ?");
    compare(&home, padded.clone(), padded)
        .exits(2)
        .says("made up the sizes x:0 = 1, x:1 = 32")
        .says("--dim")
        .says("`stream`");
}

#[test]
fn renamed_outputs_are_paired_by_shape_and_never_scored_out_of_order() {
    let Some(home) = with_runtime() else { return };
    let model = |outputs: [(&str, &str, &str); 2]| {
        let start = Builder::new().input("x", F32, "1, 16");
        outputs
            .into_iter()
            .fold(start, |model, (op, name, shape)| model.node(op, &["x"], &[name]).output(name, F32, shape))
    };
    let baseline = model([("Tanh", "boxes", "1, 16"), ("ReduceMax", "score", "1, 1")]);
    let arm =
        compare(&home, baseline, model([("ReduceMax", "out_0", "1, 1"), ("Tanh", "out_1", "1, 16")])).exits(0).arm("b");
    assert!(arm["accuracy"]["identical"] == true && finding(&arm, "paired-by-shape").is_some(), "{arm}");
    let baseline = model([("Tanh", "start", "1, 16"), ("Exp", "end", "1, 16")]);
    let arm =
        compare(&home, baseline, model([("Exp", "out_0", "1, 16"), ("Tanh", "out_1", "1, 16")])).exits(0).arm("b");
    assert_eq!(
        (&arm["accuracy"]["cosine_min"], &finding(&arm, "outputs-out-of-order").unwrap()["matches"]),
        (&Value::Null, &json!("end"))
    );
}

#[test]
fn converting_an_input_outside_the_timing_is_said() {
    let Some(home) = with_runtime() else { return };
    let ran = compare(&home, unary("Abs", F32, "4, 8"), unary("Abs", F16, "4, 8")).exits(0);
    ran.says("`x` is f16 where the baseline's is f32").says("converted outside the timing");
}

#[test]
fn a_detector_whose_scores_are_still_bytes_meets_no_requirement() {
    let Some(home) = with_runtime() else { return };
    let scoring = |score| canned::model(&[("output0", tensor(F32, &[1, 1, 6], [8.0, 20.0, 30.0, 40.0, score, 0.0]))]);
    let variants = [("a", scoring(0.9)), ("rounded", scoring(1.25)), ("bytes", scoring(230.0))];
    let ran = canned::run(&home, "detection", "boxes = 'yolov10'\nrequire.iou_min = 0.9", &variants).exits(1);
    assert_eq!(["rounded", "bytes"].map(|arm| ran.arm(arm)["accuracy"]["iou_min"].clone()), [json!(1.0), Value::Null]);
}
