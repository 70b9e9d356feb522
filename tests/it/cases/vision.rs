//! Image models whose outputs or preprocessing only look like what benchctl knows.

use benchctl::onnx::proto::StringStringEntryProto;
use benchctl::wire::DType::{F32, I64};
use benchctl::wire::Tensor;
use prost::Message;
use serde_json::{Value, json};

use crate::images::plain;
use crate::support::canned::{self, listed};
use crate::support::graphs::{Attr, Builder, tensor};
use crate::support::{Ran, Scratch, finding, with_runtime};

/// The cells of YOLO's three grids on 64 × 64 pixels.
const CELLS: usize = 64 + 16 + 4;

const PLAIN: &str = "image = { mean = 0, std = 1 }";

/// `count` rows of `width` numbers, all 0 but for the start of the row `at`.
fn one_row(count: usize, width: usize, at: usize, start: &[f64]) -> Tensor {
    let mut values = vec![0.0; count * width];
    values[at * width..][..start.len()].copy_from_slice(start);
    tensor(F32, &[1, count, width], values)
}

/// A column for each cell, all 0 but for the first.
fn one_column(fields: &[f64]) -> Tensor {
    let values = fields.iter().flat_map(|&field| std::iter::once(field).chain([0.0; CELLS - 1]));
    tensor(F32, &[1, fields.len(), CELLS], values)
}

fn gives(output: Tensor, metadata: &[(&str, &str)]) -> Vec<u8> {
    let mut model = canned::builder(&[("output0", output)]).proto();
    let entry =
        |&(key, value): &(&str, &str)| StringStringEntryProto { key: Some(key.into()), value: Some(value.into()) };
    model.metadata_props = metadata.iter().map(entry).collect();
    model.encode_to_vec()
}

fn detect(home: &Scratch, keys: &str, variants: &[(&str, Vec<u8>)]) -> Ran {
    canned::run(home, "detection", keys, variants)
}

#[test]
fn ssd_outputs_are_not_read_as_detr() {
    let Some(home) = with_runtime() else { return };
    let scores = tensor(F32, &[1, 2, 2], [0.99, 0.01, 0.02, 0.98]);
    let boxes = tensor(F32, &[1, 2, 4], [0.1, 0.1, 0.3, 0.3, 0.05, 0.05, 0.3, 0.3]);
    let ssd = [("a", canned::model(&[("scores", scores.clone()), ("boxes", boxes.clone())]))];
    detect(&home, PLAIN, &ssd).exits(2).says("do not show how boxes are laid out");
    detect(&home, "boxes = 'detr'", &ssd).exits(2).says("`scores` holds probabilities");
    let renamed = [("a", canned::model(&[("logits", scores), ("pred_boxes", boxes)]))];
    detect(&home, PLAIN, &renamed).exits(2).says("`logits` holds probabilities");
}

#[test]
fn a_box_that_loses_its_objectness_is_missed() {
    let Some(home) = with_runtime() else { return };
    let names = [("names", "{0: 'cat', 1: 'dog'}")];
    for (count, width, metadata, keys, layout) in [
        (CELLS, 85, &[][..], "", "yolox"),
        (CELLS, 7, &names[..], "", "yolox"),
        (CELLS, 7, &[], "boxes = 'yolov5'", ""),
        (3 * CELLS, 7, &[], "", "yolov5"),
        (3 * CELLS, 6, &[], "", "yolov5"),
    ] {
        let with = |objectness| gives(one_row(count, width, 0, &[20.0, 20.0, 20.0, 10.0, objectness, 0.5]), metadata);
        let ran = detect(&home, keys, &[("a", with(0.9)), ("b", with(0.01))]).exits(0).says(layout);
        assert_eq!(ran.arm("b")["accuracy"], json!({ "iou_mean": null, "iou_min": null, "missed": 1, "extra": 0 }));
        // YOLOX has the image in a corner, and YOLOv5 in the middle.
        let corners = if layout == "yolox" { "20.0,30.0,60.0,50.0" } else { "20.0,-2.0,60.0,18.0" };
        assert_eq!(listed(&home, &ran, "boxes.csv", "a"), [format!("wide.png,0,0.4500,{corners},1.0000")]);
    }
}

#[test]
fn raw_grids_and_fractions_become_pixels() {
    let Some(home) = with_runtime() else { return };
    // The third cell of the second row of the grid with a stride of 16.
    let raw = one_row(CELLS, 7, 64 + 4 + 2, &[0.5, 0.25, 2f64.ln(), 0.5f64.ln(), 1.0, 0.0, 0.8]);
    let ran = detect(&home, "", &[("a", gives(raw, &[]))]).exits(0).says(r#"image.channels = \"bgr\" (a guess)"#);
    assert_eq!(listed(&home, &ran, "boxes.csv", "a"), ["wide.png,1,0.8000,48.0,32.0,112.0,48.0,1.0000"]);
    let fractions = gives(one_column(&[0.5, 0.5, 0.25, 0.25, 0.0, 0.8]), &[]);
    let ran = detect(&home, "boxes = 'yolov8'", &[("a", fractions)]).exits(0);
    assert_eq!(listed(&home, &ran, "boxes.csv", "a"), ["wide.png,1,0.8000,48.0,16.0,80.0,48.0,1.0000"]);
}

#[test]
fn what_only_looks_like_a_yolo_is_refused() {
    let Some(home) = with_runtime() else { return };
    let (turned, names) = (one_column(&[32.0, 32.0, 30.0, 3.0, 0.9, 0.0, 0.1]), ("names", "{0: 'ship', 1: 'plane'}"));
    let with_objectness = [32.0, 32.0, 30.0, 10.0, 0.9, 0.95, 0.0];
    let corners = (0..7).flat_map(|field| [[10.0, 10.0, 30.0, 30.0, 0.9, 0.0, 0.0][field]; CELLS]);
    let characters = tensor(F32, &[1, 8, 50], [0.02; 400]);
    for (keys, model, cause) in [
        ("", gives(turned.clone(), &[("task", "obb"), names]), "its task is `obb`"),
        ("boxes = 'yolov8'", gives(turned.clone(), &[("task", "pose"), names]), "its task is `pose`"),
        ("", gives(turned.clone(), &[("names", "{0: 'ship'}")]), "metadata names 1 classes"),
        ("", gives(turned, &[("head", "RTDETRDecoder")]), "RT-DETR"),
        ("", gives(one_column(&with_objectness), &[]), "nothing shows what follows each box"),
        ("", gives(one_row(CELLS, 7, 0, &with_objectness), &[]), "nothing shows what follows each box"),
        ("boxes = 'yolov8'", gives(one_row(CELLS, 85, 0, &with_objectness), &[]), "would take for a class"),
        ("", gives(tensor(F32, &[1, 7, CELLS], corners), &[]), "its boxes are two corners"),
        ("", gives(one_row(9, 6, 0, &[40.0, 40.0, 10.0, 10.0, 0.9, 1.0]), &[]), "are not four corners"),
        (
            "",
            gives(tensor(F32, &[1, 6, 9], [9.0, 9.0, 30.0, 30.0, 0.9, 0.0].map(|field| [field; 9]).concat()), &[]),
            "nothing shows",
        ),
        ("", gives(characters.clone(), &[]), "neither boxes in pixels"),
        ("boxes = 'yolov8'", gives(characters, &[]), "neither boxes in pixels"),
    ] {
        detect(&home, keys, &[("a", model)]).exits(2).says(cause);
    }
}

#[test]
fn a_detr_with_a_sigmoid_is_read_only_where_something_says_so() {
    let Some(home) = with_runtime() else { return };
    let logits = tensor(F32, &[1, 2, 2], [-5.0, 4f64.ln(), -4.0, -6.0]);
    let boxes = tensor(F32, &[1, 2, 4], [0.5, 0.25, 0.25, 0.5].repeat(2));
    let variants = [("a", canned::model(&[("logits", logits), ("pred_boxes", boxes)]))];
    detect(&home, "", &variants).exits(2).says("nothing shows that the last class");
    home.write("config.json", r#"{ "model_type": "rt_detr" }"#);
    let ran = detect(&home, "", &variants).exits(0);
    assert_eq!(listed(&home, &ran, "boxes.csv", "a"), ["wide.png,1,0.8000,48.0,0.0,80.0,32.0,1.0000"]);
    detect(&home, "boxes = 'detr'", &variants).exits(2).says("whose layout is \"detr-sigmoid\"");
}

#[test]
fn metadata_or_a_named_family_settles_the_normalisation() {
    let Some(home) = with_runtime() else { return };
    let both =
        |metadata| ["a", "b"].map(|name| (name, gives(one_column(&[32.0, 32.0, 30.0, 10.0, 0.9, 0.0]), metadata)));
    let require = "require.iou_min = 0.9";
    detect(&home, require, &both(&[])).exits(2).says("`iou_min` would be judged on a guess");
    detect(&home, &format!("{require}\nboxes = 'yolov8'"), &both(&[])).exits(0);
    let ran = detect(&home, require, &both(&[("task", "detect"), ("names", "{0: 'a', 1: 'b'}")])).exits(0);
    assert!(!ran.says("image.std = 1.0 (from the model's metadata)").stderr.contains("a guess"));
}

/// Gives the pixels' mean red times `slope`, plus `start`, through `steps`.
fn scorer(start: &[f64], slope: f64, steps: &[&str]) -> Vec<u8> {
    let weights = (0..3 * start.len()).map(|at| if at < start.len() { slope } else { 0.0 });
    let model = Builder::new()
        .input("x", F32, "1, 3, 4, 4")
        .initializer("w", &tensor(F32, &[3, start.len()], weights))
        .initializer("b", &tensor(F32, &[start.len()], start.iter().copied()))
        .node("ReduceMean", &["x"], &["mean"])
        .attr("axes", Attr::Ints(vec![2, 3]))
        .attr("keepdims", Attr::Int(0))
        .node("Gemm", &["mean", "w", "b"], &["y0"]);
    let step =
        |model: Builder, (at, op): (usize, &&str)| model.node(op, &[&format!("y{at}")], &[&format!("y{}", at + 1)]);
    let model = steps.iter().enumerate().fold(model, step).node("Identity", &[&format!("y{}", steps.len())], &["y"]);
    model.output("y", F32, &format!("1, {}", start.len())).bytes()
}

/// On a black image and then a red one.
fn classify(home: &Scratch, keys: &str, [a, b]: [Vec<u8>; 2]) -> Ran {
    home.write("0/black.png", plain([0; 3]));
    home.write("1/red.png", plain([255, 0, 0]));
    let keys = format!("task = 'classification'\ninputs = ['0', '1']\n{keys}");
    home.run_plan(&home.model("m", &keys, &[("a", a), ("b", b)]))
}

#[test]
fn one_score_is_judged_by_its_values_too() {
    let Some(home) = with_runtime() else { return };
    let flat = |value| scorer(&[value], 0.0, &[]);
    let keys = format!("{PLAIN}\nrequire.top1_agreement_min = 1");
    for (case, models, agreement) in [
        ("a clipped sigmoid", [scorer(&[3.0], 0.0, &["Sigmoid", "Clip"]), flat(0.02)], json!(0.0)),
        ("probabilities that the graph does not show", [flat(0.95), flat(0.02)], json!(0.0)),
        ("no probability from the arm", [flat(0.95), flat(7.0)], json!(0.0)),
        ("logits, the first from 0 to 1", [scorer(&[0.3], -4.0, &[]), scorer(&[0.7], 4.0, &[])], json!(0.5)),
        ("percentages", [flat(95.0), flat(2.0)], Value::Null),
        ("log-probabilities", [flat(-0.05), flat(-4.0)], Value::Null),
    ] {
        let arm = classify(&home, &keys, models).exits(1).arm("b");
        assert_eq!(arm["accuracy"]["top1_agreement"], agreement, "{case}");
        assert_eq!(finding(&arm, "nothing-to-compare").is_some(), agreement.is_null(), "{case}");
    }
    let at_zero = format!("{keys}\nthreshold = 0");
    let arm = classify(&home, &at_zero, [flat(0.95), flat(0.02)]).exits(1).arm("b");
    assert_eq!(arm["accuracy"]["top1_agreement"], Value::Null);
    classify(&home, &at_zero, [scorer(&[3.0], 0.0, &["Sigmoid"]), flat(0.02)]).exits(2).says("must be above 0");
}

#[test]
fn a_lost_label_is_no_agreement_and_class_numbers_are_no_scores() {
    let Some(home) = with_runtime() else { return };
    let agreement = |steps: &[&str]| {
        let models = [[3.0, 2.0, -4.0], [3.0, -2.0, -4.0]].map(|logits| scorer(&logits, 0.0, steps));
        classify(&home, PLAIN, models).exits(0).arm("b")["accuracy"]["top1_agreement"].clone()
    };
    assert_eq!([agreement(&["Sigmoid"]), agreement(&["Softmax"]), agreement(&[])], [0.0, 1.0, 1.0]);
    home.write("config.json", r#"{ "problem_type": "multi_label_classification" }"#);
    assert_eq!(agreement(&[]), 0.0);
    let best_three = canned::model(&[("y", tensor(I64, &[1, 3], [7.0, 2.0, 5.0]))]);
    classify(&home, PLAIN, [best_three.clone(), best_three]).exits(2).says("whole numbers, not scores");
}

#[test]
fn a_guessed_scale_bears_no_requirement_and_no_truth() {
    let Some(home) = with_runtime() else { return };
    // Only on plain bytes does the first say yes to red.
    let models = || [1.0, 0.0].map(|slope| scorer(&[-50.0], slope, &["Sigmoid"]));
    let require = "require.top1_agreement_min = 0.99";
    classify(&home, require, models()).exits(2).says("judged on a guess").says("image = { scale = 1 }");
    let arm = classify(&home, &format!("{require}\nimage = {{ scale = 1 }}"), models()).exits(1).arm("b");
    assert_eq!(arm["accuracy"], json!({ "top1_agreement": 0.5, "top1_truth": 0.5, "top1_drop": 0.5 }));
    let ran = classify(&home, "", models()).exits(0).says("top1_truth is not given").says("0.406] (a guess)");
    assert_eq!(ran.arm("b")["accuracy"], json!({ "top1_agreement": 1.0 }));
}

#[test]
fn a_nested_preprocessor_is_read_and_one_that_lacks_the_values_says_so() {
    let Some(home) = with_runtime() else { return };
    home.write("photo.png", plain([9; 3]));
    let model = home.model("m", "task = 'classification'\ninputs = 'photo.png'", &[("a", scorer(&[0.0; 3], 1.0, &[]))]);
    home.write("plan.toml", model);
    home.write(
        "preprocessor_config.json",
        r#"{ "config": { "image_mean": [0.5, 0.5, 0.5], "image_std": [1, 1, 1] } }"#,
    );
    home.run(&["check", "plan.toml"]).exits(0).says("image.mean = [0.5, 0.5, 0.5] (from the preprocessor)");
    home.write("preprocessor_config.json", r#"{ "size": 4 }"#);
    home.run(&["check", "plan.toml"]).exits(0).says("preprocessor_config.json has no `image_mean` and `image_std`");
}

#[test]
fn depths_mattes_and_pictures_are_no_masks() {
    let Some(home) = with_runtime() else { return };
    let segment = |name: &str, shape: &[usize], values: [f64; 2]| {
        let with = |value| canned::model(&[(name, tensor(F32, shape, vec![value; shape.iter().product()]))]);
        canned::run(&home, "segmentation", PLAIN, &[("a", with(values[0])), ("b", with(values[1]))])
    };
    let arm = segment("y", &[1, 4, 4], [2.5, 70.5]).exits(0).arm("b");
    assert_eq!(arm["accuracy"], json!({ "mask_iou_mean": null, "mask_iou_min": null }));
    assert!(finding(&arm, "nothing-to-compare").is_some());
    segment("predicted_depth", &[1, 4, 4], [0.6, 0.9]).exits(2).says("holds depths");
    segment("alphas", &[1, 1, 4, 4], [0.6, 0.9]).exits(2).says("is a matte");
    segment("y", &[1, 3, 4, 4], [0.6, 0.9]).exits(2).says("it may be a picture");
    segment("y", &[1, 3, 4, 4], [200.0, 20.0]).exits(2).says("it may be a picture");
    segment("y", &[1, 7, 84], [0.6, 0.9]).exits(2).says("not the shape of the image");
}
