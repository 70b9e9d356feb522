//! Task `segmentation` from end to end, on graphs whose masks are known.

use benchctl::wire::DType::{self, F32, I64};
use serde_json::json;

use crate::support::canned::{self, listed};
use crate::support::graphs::{Attr, Builder, tensor};
use crate::support::{Ran, Scratch, finding, with_runtime};

/// Classes of 4 × 4 pixels. Class 1 has an IoU of 3/4 and class 2 of 1/2.
const LABELS: [&str; 2] = ["1100 1100 0022 0000", "1100 1000 0020 0000"];

fn digits(picture: &str) -> impl Iterator<Item = usize> {
    picture.chars().filter_map(|digit| Some(digit.to_digit(10)? as usize))
}

/// One channel, in which each digit stands for one of `values`.
fn mask(dtype: DType, picture: &str, values: &[f64]) -> Vec<u8> {
    canned::model(&[("mask", tensor(dtype, &[1, 1, 4, 4], digits(picture).map(|digit| values[digit])))])
}

fn run(home: &Scratch, keys: &str, variants: &[(&str, Vec<u8>)]) -> Ran {
    canned::run(home, "segmentation", keys, variants)
}

#[test]
fn the_baseline_decides_between_logits_and_probabilities_for_every_arm() {
    let Some(home) = with_runtime() else { return };
    let picture = "0000 0120 0120 0000";
    let (logits, probabilities) = (mask(F32, picture, &[-4.0, 0.3, 4.0]), mask(F32, picture, &[0.0, 0.3, 1.0]));
    for (keys, baseline, expected) in [
        ("", &logits, "wide.png,logits,1,4,0.2500,1.0000"),
        ("threshold = 0.6", &logits, "wide.png,logits,1,2,0.1250,1.0000"),
        ("", &probabilities, "wide.png,probabilities,1,2,0.1250,1.0000"),
    ] {
        let ran = run(&home, keys, &[("a", baseline.clone()), ("b", probabilities.clone())]).exits(0);
        assert_eq!(listed(&home, &ran, "masks.csv", "b"), [expected]);
    }
}

#[test]
fn channels_first_or_last_and_label_maps_give_one_iou() {
    let Some(home) = with_runtime() else { return };
    let score = |label: usize, class: usize| if label == class { -1.0 } else { -3.0 };
    let first = LABELS.map(|picture| {
        let values = (0..3).flat_map(|class| digits(picture).map(move |label| score(label, class)));
        canned::model(&[("logits", tensor(F32, &[1, 3, 4, 4], values))])
    });
    let last = LABELS.map(|picture| {
        let values = digits(picture).flat_map(|label| (0..3).map(move |class| score(label, class)));
        canned::model(&[("logits", tensor(F32, &[1, 4, 4, 3], values))])
    });
    let maps = |dtype| LABELS.map(|picture| mask(dtype, picture, &[0.0, 1.0, 2.0]));
    for [a, b] in [first, last, maps(I64), maps(F32)] {
        let ran = run(&home, "", &[("a", a), ("b", b)]).exits(0);
        assert_eq!(ran.arm("b")["accuracy"], json!({ "mask_iou_mean": 0.625, "mask_iou_min": 0.625 }));
    }
}

#[test]
fn letterbox_padding_is_left_out() {
    let Some(home) = with_runtime() else { return };
    let variants =
        [("a", mask(F32, "1111 1100 1100 1111", &[0.0, 1.0])), ("b", mask(F32, "1111 1000 1000 1100", &[0.0, 1.0]))];
    let ran = run(&home, "image = { fit = \"letterbox\" }", &variants).exits(0);
    assert_eq!(ran.arm("b")["accuracy"]["mask_iou_min"], 0.5);
}

#[test]
fn a_broken_variant_fails_on_its_worst_image() {
    let Some(home) = with_runtime() else { return };
    let half_white = image::RgbImage::from_fn(64, 64, |x, _| image::Rgb([if x < 32 { 255 } else { 0 }; 3]));
    half_white.save(home.path("half.png")).unwrap();
    let brightness = |op| {
        let model = Builder::new().input("x", F32, "1, 3, 64, 64").node("ReduceMean", &["x"], &["mean"]);
        model.attr("axes", Attr::Ints(vec![1])).node(op, &["mean"], &["y"]).output("y", F32, "1, 1, 64, 64").bytes()
    };
    let variants = [("a", brightness("Identity")), ("broken", brightness("Abs"))];
    let broken = run(&home, "image = { mean = 0.5, std = 0.2 }\nrequire = { mask_iou_min = 0.9 }", &variants)
        .exits(1)
        .arm("broken");
    assert_eq!(broken["accuracy"], json!({ "mask_iou_mean": 0.75, "mask_iou_min": 0.5 }));
    assert_eq!(finding(&broken, "accuracy-loss").unwrap()["worst_input"], "half.png");
}

#[test]
fn an_empty_baseline_mask_is_nothing_to_compare() {
    let Some(home) = with_runtime() else { return };
    let with = |values| mask(F32, LABELS[0], values);
    let variants = [("a", with(&[-1.0; 3])), ("b", with(&[-1.0; 3])), ("eager", with(&[-1.0, 1.0, 1.0]))];
    let ran = run(&home, "image.mean = 0\nrequire = { mask_iou_min = 0 }", &variants).exits(1);
    assert_eq!(ran.arm("b")["accuracy"], json!({ "mask_iou_mean": null, "mask_iou_min": null }));
    assert!(finding(&ran.arm("b"), "nothing-to-compare").is_some());
    assert_eq!(ran.arm("eager")["accuracy"]["mask_iou_min"], 0.0);

    let classifier = canned::model(&[("logits", tensor(F32, &[1, 3], [0.0; 3]))]);
    run(&home, "", &[("a", classifier)]).exits(2).says("not a mask");
}
