//! Tasks `classification` and image `embedding`, on graphs whose answers are known.
//!
//! Real ResNet-50 needs an export with PyTorch, so no test runs it. To check by hand, export `microsoft/resnet-50` with
//! `optimum-cli export onnx`. Of the photos in `skimage/data` in scikit-image 0.26, `astronaut.png` should get class 812,
//! `chelsea.png` 285 and `coffee.png` 967.

use benchctl::wire::DType;
use serde_json::{Value, json};

use crate::images::plain;
use crate::support::graphs::{Attr, Builder, tensor};
use crate::support::{Ran, Scratch, finding, number, with_runtime};

/// The scores of six classes for red, green and blue. Each colour's own class is best.
const GOOD: [[f64; 6]; 3] = [[6., 5., 4., 3., 2., 1.], [5., 6., 4., 3., 2., 1.], [4., 5., 6., 3., 2., 1.]];
/// Right on red, second on green, last on blue.
const BROKEN: [[f64; 6]; 3] = [GOOD[0], GOOD[0], [4., 5., 0., 3., 2., 1.]];

/// The image's mean colour times `weights`, and then `last`.
fn colours<const N: usize>(weights: [[f64; N]; 3], last: &str) -> Vec<u8> {
    Builder::new()
        .input("pixel_values", DType::F32, "batch, 3, 4, 4")
        .initializer("w", &tensor(DType::F32, &[3, N], weights.into_iter().flatten()))
        .node("GlobalAveragePool", &["pixel_values"], &["pooled"])
        .node("Flatten", &["pooled"], &["colour"])
        .node("MatMul", &["colour", "w"], &["raw"])
        .node(last, &["raw"], &["last"])
        .node("Identity", &["last"], &["y"])
        .output("y", DType::F32, &format!("batch, {N}"))
        .bytes()
}

fn linear<const N: usize>(weights: [[f64; N]; 3]) -> Vec<u8> {
    colours(weights, "Identity")
}

fn photos() -> Option<Scratch> {
    let scratch = with_runtime()?;
    for (name, colour) in [("red", [255, 0, 0]), ("green", [0, 255, 0]), ("blue", [0, 0, 255])] {
        scratch.write(&format!("photos/{name}/1.png"), plain(colour));
    }
    scratch.write("preprocessor_config.json", r#"{ "do_normalize": false }"#);
    Some(scratch)
}

fn name_classes(scratch: &Scratch) {
    let names = json!({ "0": "red, scarlet", "1": "green", "2": "blue", "3": "a", "4": "b", "5": "c" });
    scratch.write("config.json", json!({ "id2label": names }).to_string());
}

fn run(scratch: &Scratch, keys: &str, variants: &[(&str, Vec<u8>)]) -> Ran {
    scratch.run_plan(&scratch.model("m", &format!("task = 'classification'\n{keys}"), variants))
}

fn worst(arm: &Value) -> &str {
    finding(arm, "accuracy-loss").unwrap()["message"].as_str().unwrap()
}

#[test]
fn a_broken_classifier_fails_its_requirement_and_folders_are_labels() {
    let Some(scratch) = photos() else { return };
    name_classes(&scratch);
    let variants = [("base", linear(GOOD)), ("same", colours(GOOD, "Softmax")), ("broken", linear(BROKEN))];
    let ran = run(&scratch, "inputs = 'photos'\nrequire = { top5_agreement_min = 0.9 }", &variants).exits(1);
    assert_eq!(ran.arm("base")["accuracy"], json!({ "top1_truth": 1.0 }));
    assert_eq!(
        ran.arm("same")["accuracy"],
        json!({ "top1_agreement": 1.0, "top5_agreement": 1.0, "top1_truth": 1.0, "top1_drop": 0.0 })
    );
    let (broken, third) = (ran.arm("broken"), 1.0 / 3.0);
    assert_eq!(
        broken["accuracy"],
        json!({ "top1_agreement": third, "top5_agreement": 2.0 * third, "top1_truth": third, "top1_drop": 2.0 * third })
    );
    assert!(worst(&broken).contains("photos/blue/1.png"), "{broken}");
    assert!(finding(&ran.arm("same"), "accuracy-loss").is_none());
}

#[test]
fn labels_mean_the_same_however_a_spreadsheet_saved_them() {
    let Some(scratch) = photos() else { return };
    name_classes(&scratch);
    let untidy = "\u{feff}My photos;\r\n;\r\nFile Name;Label\r\nred\\1.png;Scarlet\r\n;\r\ngreen\\1.png;1,0\r\nblue\\1.png;a\r\n";
    for (inputs, table) in [
        ("'photos/labels.csv'", "file,label\nred/1.png,0\ngreen/1.png,1\nblue/1.png,3\n".into()),
        ("'photos/labels.csv'", untidy.encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>()),
        ("'photos'", untidy.into()),
    ] {
        scratch.write("photos/labels.csv", table);
        let ran = run(&scratch, &format!("inputs = {inputs}"), &[("base", linear(GOOD))]).exits(0);
        assert_eq!(ran.result()["inputs"]["count"], 3);
        assert_eq!(ran.arm("base")["accuracy"]["top1_truth"], 2.0 / 3.0);
    }
}

#[test]
fn mistakes_are_named_before_anything_is_timed() {
    let Some(scratch) = photos() else { return };
    let six = [("a", linear(GOOD)), ("b", linear(GOOD))];
    run(&scratch, "inputs = 'photos'\nrequire.top1_truth_min = 0.5", &six).exits(2).says("no input has one");
    let two = [("a", linear([[1., 0.]; 3])), ("b", linear([[1., 0.]; 3]))];
    run(&scratch, "inputs = 'photos'\nrequire.top5_agreement_min = 0.5", &two).exits(2).says("cannot fail");

    name_classes(&scratch);
    for (rows, words) in [
        ("photos/red/1.png,red\n\nphotos/green/1.png,gren", "t.csv line 4 has the label \"gren\""),
        ("photos/red/1.png,6", "numbered from 0 to 5"),
        ("photos/red/2.png,0", "line 2 names \"photos/red/2.png\", which does not exist"),
        ("photos/red/1.png,0\n./photos/red/1.png,1", "another in t.csv line 3"),
    ] {
        scratch.write("t.csv", format!("path,class\n{rows}\n"));
        run(&scratch, "inputs = 't.csv'", &six).exits(2).says(words);
    }

    let whole = plain([1, 2, 3]);
    for number in 2..30 {
        scratch.write(&format!("photos/red/{number}.png"), &whole[..whole.len() - if number == 17 { 24 } else { 0 }]);
    }
    run(&scratch, "inputs = 'photos'", &six).exits(2).says("photos/red/17.png").says("cut short");
    assert!(scratch.entries().is_empty() && !scratch.path("reports/runs").exists());
}

#[test]
fn equal_scores_are_never_agreement() {
    let Some(scratch) = photos() else { return };
    let (flat, keys) = (linear([[1.0; 6]; 3]), "inputs = 'photos/red'\nrequire.top1_agreement_min = 0.1");
    let arm = run(&scratch, keys, &[("a", flat.clone()), ("b", flat.clone())]).exits(1).arm("b");
    assert_eq!(arm["accuracy"], json!({ "top1_agreement": null, "top5_agreement": null }));
    assert!(finding(&arm, "nothing-to-compare").is_some());
    // The first of equal scores would be the baseline's class.
    let arm = run(&scratch, keys, &[("a", linear(GOOD)), ("b", flat)]).exits(1).arm("b");
    assert_eq!(arm["accuracy"], json!({ "top1_agreement": 0.0, "top5_agreement": 0.0 }));
}

#[test]
fn one_score_is_a_yes_or_no_whether_logit_or_probability() {
    let Some(scratch) = photos() else { return };
    scratch.write("t.csv", "image,label\nphotos/red/1.png,Yes\nphotos/green/1.png,no\nphotos/blue/1.png,0\n");
    for (last, keys, truth) in [("Identity", "", 1.0), ("Sigmoid", "", 1.0), ("Sigmoid", "threshold = 0.1", 1.0 / 3.0)]
    {
        let variants = [("a", colours([[0.2], [-1.], [-1.]], last)), ("b", colours([[0.2], [-1.], [-3.]], last))];
        let ran = run(&scratch, &format!("inputs = 't.csv'\n{keys}"), &variants).exits(0);
        assert_eq!(ran.arm("a")["accuracy"]["top1_truth"], truth, "{last}");
        let agreement = if keys.is_empty() { 1.0 } else { 2.0 / 3.0 };
        assert_eq!(ran.arm("b")["accuracy"]["top1_agreement"], agreement, "{last}");
        assert!(ran.arm("b")["accuracy"].get("top5_agreement").is_none());
    }
}

#[test]
fn texts_are_classified_against_their_label_column() {
    let Some(scratch) = with_runtime() else { return };
    let words = json!({ "type": "WordLevel", "vocab": { "bad": 0, "good": 1, "film": 2 }, "unk_token": "film" });
    scratch.write("tokenizer.json", json!({ "model": words, "pre_tokenizer": { "type": "Whitespace" } }).to_string());
    scratch.write("config.json", r#"{ "id2label": { "0": "NEGATIVE", "1": "POSITIVE" } }"#);
    scratch.write("t.csv", "text;mood\r\ngood film;positive\r\nbad film;negative\r\nbad bad good;\r\n");
    let votes = |good: f64| {
        Builder::new()
            .input("input_ids", DType::I64, "batch, length")
            .initializer("votes", &tensor(DType::F32, &[3, 2], [1., 0., 0., good, 0., 0.]))
            .node("Gather", &["votes", "input_ids"], &["each"])
            .node("ReduceMean", &["each"], &["logits"])
            .attr("axes", Attr::Ints(vec![1]))
            .attr("keepdims", Attr::Int(0))
            .output("logits", DType::F32, "batch, 2")
            .bytes()
    };
    let keys = "inputs = 't.csv'\nlabel_column = 'mood'\nrequire.top1_agreement_min = 1";
    let ran =
        run(&scratch, keys, &[("a", votes(1.0)), ("b", votes(3.0))]).exits(1).says("only 2 of 3 inputs have a label");
    assert_eq!(ran.arm("b")["accuracy"], json!({ "top1_agreement": 2.0 / 3.0, "top1_truth": 1.0, "top1_drop": 0.0 }));
    assert!(worst(&ran.arm("b")).contains("t.csv line 4"));
}

#[test]
fn a_broken_image_encoder_fails_its_requirement() {
    let Some(scratch) = photos() else { return };
    let variants = [("a", linear([[1., 0.], [0., 1.], [3., 4.]])), ("b", linear([[2., 0.], [0., 1.], [4., 3.]]))];
    let keys = "task = 'embedding'\ninputs = 'photos'\nrequire.cosine_min = 0.99";
    let arm = scratch.run_plan(&scratch.model("m", keys, &variants)).exits(1).arm("b");
    assert!((number(&arm["accuracy"]["cosine_min"]) - 0.96).abs() < 1e-6, "{arm}");
    assert!((number(&arm["accuracy"]["cosine_mean"]) - 2.96 / 3.0).abs() < 1e-6, "{arm}");
    assert!(worst(&arm).contains("photos/blue/1.png"), "{arm}");
}

#[test]
fn under_confidence_three_right_answers_do_not_prove_a_small_drop() {
    let Some(scratch) = photos() else { return };
    name_classes(&scratch);
    let variants = [("base", linear(GOOD)), ("copy", linear(GOOD)), ("soft", colours(GOOD, "Softmax"))];
    let run = |more: &str| {
        run(&scratch, &format!("inputs = 'photos'\nrequire = {{ top1_drop_max = 0.01{more} }}"), &variants)
    };
    let check = run("").exits(0).arm("soft")["requirements"][0].clone();
    let open = json!({ "key": "top1_drop_max", "limit": 0.01, "value": 0.0, "holds": true, "decided": false, "inputs_needed": 390 });
    assert_eq!(check, open);

    let ran = run(", confidence = 0.9").exits(1);
    let soft = ran.arm("soft");
    assert_eq!(soft["requirements"][0]["value"], soft["accuracy_intervals"]["top1_drop"]["high"]);
    assert!(finding(&soft, "accuracy-loss").is_none());
    // Outputs that are the same to the bit need no more inputs.
    assert_eq!(ran.arm("copy")["accuracy_intervals"]["top1_drop"], json!({ "low": 0.0, "high": 0.0 }));
    assert_eq!(ran.arm("copy")["requirements"][0]["decided"], true);
}
