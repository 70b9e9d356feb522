//! Task `detection` from end to end, on graphs whose boxes are known.
//!
//! Real DETR needs an export with PyTorch, so no test runs it. To check by hand, export `facebook/detr-resnet-50` with
//! `optimum-cli export onnx`, and run it on three photos from `skimage/data` in scikit-image 0.26. `boxes.csv` should hold
//! these classes and corners, to within 1.5 pixels:
//!
//! - `astronaut.png`: 1 at 17, 15, 363, 508; 77 at 107, 482, 175, 512
//! - `chelsea.png`: 17 at 0, 0, 427, 300; 57 at 242, 228, 293, 265
//! - `coffee.png`: 47 at 172, 18, 411, 287; 50 at 325, 65, 426, 328; 67 at 0, 1, 600, 396

use benchctl::wire::DType::{F32, I64};
use serde_json::json;

use crate::support::canned::{self, listed};
use crate::support::graphs::tensor;
use crate::support::{Ran, Scratch, finding, with_runtime};

const CAT: [f64; 6] = [0.0, 16.0, 20.0, 36.0, 0.9, 1.0];
const DOG: [f64; 6] = [30.0, 20.0, 50.0, 40.0, 0.8, 2.0];
const HAT: [f64; 6] = [-2.0, 40.0, 10.0, 48.0, 0.7, 3.0];
const FAINT: [f64; 6] = [0.0, 0.0, 9.0, 9.0, 0.2, 1.0];

fn rows<const N: usize>(rows: &[[f64; N]]) -> Vec<u8> {
    canned::model(&[("output0", tensor(F32, &[1, rows.len(), N], rows.concat()))])
}

fn columns<const N: usize>(rows: &[[f64; N]]) -> Vec<u8> {
    let values = (0..N).flat_map(|field| rows.iter().map(move |row| row[field]));
    canned::model(&[("output0", tensor(F32, &[1, N, rows.len()], values))])
}

fn run(home: &Scratch, keys: &str, variants: &[(&str, Vec<u8>)]) -> Ran {
    let image = if keys.contains("image") { "" } else { "image = { mean = 0, std = 1 }" };
    canned::run(home, "detection", &format!("{keys}\n{image}"), variants)
}

#[test]
fn boxes_are_matched_in_any_order_and_a_broken_variant_fails() {
    let Some(home) = with_runtime() else { return };
    let (narrow_cat, dog_as_cat) = ([0.0, 16.0, 15.0, 36.0, 0.9, 1.0], [30.0, 20.0, 50.0, 40.0, 0.8, 1.0]);
    let variants = [
        ("a", rows(&[CAT, DOG, HAT, FAINT])),
        ("shuffled", rows(&[HAT, CAT, DOG])),
        ("broken", rows(&[narrow_cat, dog_as_cat, HAT, HAT])),
    ];
    let ran = run(&home, "require = { iou_min = 0.9, missed_max = 0 }", &variants).exits(1);
    assert_eq!(ran.arm("shuffled")["accuracy"], json!({ "iou_mean": 1.0, "iou_min": 1.0, "missed": 0, "extra": 0 }));
    let broken = ran.arm("broken");
    assert_eq!(broken["accuracy"], json!({ "iou_mean": 0.875, "iou_min": 0.75, "missed": 1, "extra": 2 }));
    assert_eq!(finding(&broken, "accuracy-loss").unwrap()["worst_input"], "wide.png");
    let expected = [
        "wide.png,1,0.9000,0.0,0.0,30.0,40.0,0.7500",
        "wide.png,1,0.8000,60.0,8.0,100.0,48.0,",
        "wide.png,3,0.7000,-4.0,48.0,20.0,64.0,1.0000",
        "wide.png,3,0.7000,-4.0,48.0,20.0,64.0,",
    ];
    assert_eq!(listed(&home, &ran, "boxes.csv", "broken"), expected);
    let report = home.read("reports/measurements.md");
    assert!(report.contains("lowest box IoU 0.750, with 1 box missed and 2 boxes extra"), "{report}");
    ran.says("yolov10").says("threshold = 0.25");
}

#[test]
fn an_arm_that_loses_most_boxes_has_no_iou_to_pass_with() {
    let Some(home) = with_runtime() else { return };
    let variants = [("a", rows(&[CAT, DOG, HAT])), ("one", rows(&[CAT])), ("none", rows(&[FAINT]))];
    let ran = run(&home, "require = { iou_min = 0.5, iou_mean_min = 0.5 }", &variants).exits(1);
    for (name, missed) in [("one", 2), ("none", 3)] {
        let arm = ran.arm(name);
        assert_eq!(arm["accuracy"], json!({ "iou_mean": null, "iou_min": null, "missed": missed, "extra": 0 }));
        let failed = arm["requirements"].as_array().unwrap().iter().filter(|check| check["holds"] == false);
        let failed: Vec<_> = failed.map(|check| check["key"].as_str().unwrap()).collect();
        assert_eq!(failed, ["iou_min", "iou_mean_min", "missed_max"]);
        assert_eq!(finding(&arm, "mostly-missed").unwrap()["worst_input"], "wide.png");
    }
}

#[test]
fn a_baseline_with_no_box_is_nothing_to_compare() {
    let Some(home) = with_runtime() else { return };
    let variants = [("a", rows(&[FAINT])), ("b", rows(&[FAINT])), ("eager", rows(&[CAT]))];
    let ran = run(&home, "require = { missed_max = 0 }", &variants).exits(1);
    assert_eq!(ran.arm("b")["accuracy"], json!({ "iou_mean": null, "iou_min": null, "missed": null, "extra": null }));
    assert!(finding(&ran.arm("b"), "nothing-to-compare").is_some());
    assert_eq!(ran.arm("eager")["accuracy"]["extra"], 1);
    run(&home, "threshold = 0.1\nrequire = { missed_max = 0 }", &variants[..2]).exits(0);
}

#[test]
fn yolov8_is_suppressed_within_each_class_along_either_axis() {
    let Some(home) = with_runtime() else { return };
    let mut candidates = [[5.0, 5.0, 4.0, 4.0, 0.1, 0.1, 0.1]; 9];
    candidates[0] = [21.0, 30.0, 20.0, 10.0, 0.0, 0.8, 0.0];
    candidates[1] = [20.0, 30.0, 20.0, 10.0, 0.3, 0.9, 0.0];
    candidates[2] = [20.0, 30.0, 20.0, 10.0, 0.0, 0.0, 0.6];
    let expected = ["wide.png,1,0.9000,20.0,18.0,60.0,38.0,1.0000", "wide.png,2,0.6000,20.0,18.0,60.0,38.0,1.0000"];
    let named = "boxes = 'yolov8'";
    for (keys, model) in [("", columns(&candidates)), (named, rows(&candidates)), ("", columns(&candidates[..5]))] {
        let ran = run(&home, keys, &[("a", model)]).exits(0).says("nms_iou = 0.7");
        assert_eq!(listed(&home, &ran, "boxes.csv", "a"), expected);
    }
    let ran = run(&home, "nms_iou = 0.95", &[("a", columns(&candidates))]).exits(0);
    assert_eq!(listed(&home, &ran, "boxes.csv", "a").len(), 3);
}

#[test]
fn detr_takes_a_softmax_whose_last_class_is_none() {
    let Some(home) = with_runtime() else { return };
    let logits = [[1.0, 8.0, 1.0], [3.0, 1.0, 4.0], [1.0, 1.0, 98.0]].concat().into_iter().map(f64::ln);
    let boxes = tensor(F32, &[1, 3, 4], [0.5, 0.25, 0.25, 0.5].repeat(3));
    let model = canned::builder(&[("logits", tensor(F32, &[1, 3, 3], logits)), ("pred_boxes", boxes)]);
    let (variants, masked) =
        ([("a", model.clone().bytes())], [("a", model.input("pixel_mask", I64, "1, 64, 64").bytes())]);
    for (fit, variants, corners) in [
        ("stretch", &variants, "48.0,0.0,80.0,32.0"),
        ("letterbox", &variants, "48.0,-32.0,80.0,32.0"),
        ("letterbox", &masked, "48.0,0.0,80.0,32.0"),
    ] {
        let ran = run(&home, &format!("image = {{ fit = \"{fit}\" }}"), variants).exits(0).says("threshold = 0.5");
        assert_eq!(listed(&home, &ran, "boxes.csv", "a"), [format!("wide.png,1,0.8000,{corners},1.0000")]);
    }
    home.write("config.json", r#"{ "model_type": "grounding-dino" }"#);
    run(&home, "", &variants).exits(2).says("this is a `grounding-dino`");
}

#[test]
fn outputs_of_another_layout_and_senseless_keys_are_refused() {
    let Some(home) = with_runtime() else { return };
    let two_classes = rows(&[[20.0, 30.0, 20.0, 10.0, 0.3, 0.9]; 8]);
    let yolov5 = rows(&[[20.0, 30.0, 20.0, 10.0, 0.9, 0.1, 0.8]; 3 * (64 + 16 + 4)]);
    let pose = columns(&[[20.0, 30.0, 20.0, 10.0, 0.9, 25.0, 31.0]; 8]);
    let classifier = canned::model(&[("logits", tensor(F32, &[1, 3], [0.0; 3]))]);
    for (keys, model, message) in [
        ("", two_classes, "try boxes = \"yolov8\""),
        ("boxes = 'yolov8'", yolov5, "would take for a class; set boxes = \"yolov5\""),
        ("", pose, "along neither axis"),
        ("", classifier, "do not show how boxes are laid out"),
        ("boxes = \"detr\"", rows(&[CAT]), "needs the outputs `logits` and `pred_boxes`"),
        ("nms_iou = 0.5", rows(&[CAT]), "only for boxes = \"yolov8\""),
        ("threshold = 25", rows(&[CAT]), "`threshold` must be"),
    ] {
        run(&home, keys, &[("a", model)]).exits(2).says(message);
    }
    assert!(home.entries().is_empty());
}
