//! Whose files count, and what they forbid.

use benchctl::onnx::proto::StringStringEntryProto;
use benchctl::wire::DType::{F32, U8};
use prost::Message;
use serde_json::{Value, json};

use crate::support::graphs::{Builder, tensor};
use crate::support::{QUICK, Ran, Scratch, canned, with_runtime};

const PLAIN: &str = "image = { mean = 0, std = 1 }";

/// The same model in the folders `a` and `b`.
fn in_two_folders(home: &Scratch, model: &[u8], keys: &str) -> Ran {
    ["a", "b"].iter().for_each(|folder| _ = home.write(&format!("{folder}/m.onnx"), model));
    let variants = "baseline = 'a'\nvariants = { a = 'a/m.onnx', b = 'b/m.onnx' }";
    home.write("plan.toml", format!("{QUICK}[models.m]\n{variants}\n{keys}"));
    home.run(&["check", "plan.toml"])
}

fn classify(home: &Scratch, model: Builder) -> Ran {
    image::RgbImage::new(64, 64).save(home.path("p.png")).unwrap();
    in_two_folders(home, &model.bytes(), "task = 'classification'\ninputs = 'p.png'")
}

fn scores() -> Builder {
    canned::builder(&[("logits", tensor(F32, &[1, 2], [1.0, 2.0]))])
}

#[test]
fn a_variant_whose_files_contradict_the_baselines_is_refused() {
    let Some(home) = with_runtime() else { return };
    let images = |mean: f64| json!({ "size": 64, "image_mean": [mean, mean, mean], "image_std": [1, 1, 1] });
    let classes = |first: &str, second: &str| json!({ "id2label": { "0": first, "1": second } });
    for (name, own, other, words) in [
        ("config.json", classes("cat", "dog"), classes("Dog", "Cat"), "the order of their classes"),
        ("preprocessor_config.json", images(0.0), images(0.5), "how images are prepared"),
    ] {
        home.write(&format!("a/{name}"), own.to_string());
        home.write(&format!("b/{name}"), other.to_string());
        classify(&home, scores()).exits(2).says(words);
        let mut alike = own;
        alike["transformers_version"] = "5".into();
        home.write(&format!("b/{name}"), alike.to_string());
        classify(&home, scores()).exits(0);
    }
}

#[test]
fn a_variant_with_other_tokens_or_pooling_is_refused() {
    let Some(home) = with_runtime().map(|home| home.with_case("pooling-config")) else { return };
    let model = std::fs::read(home.path("onnx/model.onnx")).unwrap();
    let embed =
        |keys: &str| in_two_folders(&home, &model, &format!("task = 'embedding'\ninputs = 'texts.txt'\n{keys}"));
    home.write("b/1_Pooling/config.json", r#"{ "pooling_mode": "mean" }"#);
    embed("").exits(2).says("differ in their pooling");
    embed("pooling = 'cls'").exits(0);
    let mut tokenizer: Value = serde_json::from_str(&home.read("tokenizer.json")).unwrap();
    *tokenizer["model"]["vocab"].as_object_mut().unwrap().values_mut().next().unwrap() = 999.into();
    home.write("b/tokenizer.json", tokenizer.to_string());
    embed("pooling = 'cls'").exits(2).says("their tokens' numbers");
}

#[test]
fn siglip_gets_the_padding_that_it_was_trained_with() {
    let Some(home) = with_runtime().map(|home| home.with_case("pooling-config")) else { return };
    home.write("config.json", r#"{ "model_type": "siglip2" }"#);
    let ran = home.run(&[
        "compare",
        "onnx/model.onnx",
        "--task",
        "embedding",
        "--inputs",
        "texts.txt",
        "--time-limit",
        "1ms",
        "--record",
    ]);
    ran.exits(0);
    assert!(home.read("reports/measurements.md").contains("input_ids i64 1×64"));
}

#[test]
fn metadata_outranks_a_file_one_folder_up() {
    let Some(home) = with_runtime() else { return };
    home.write("preprocessor_config.json", r#"{ "image_processor_type": "MobileViTImageProcessor" }"#);
    let mut model = scores().proto();
    for (key, value) in [("task", "classify"), ("names", "{0: 'cat', 1: 'dog'}")] {
        model.metadata_props.push(StringStringEntryProto { key: Some(key.into()), value: Some(value.into()) });
    }
    image::RgbImage::new(64, 64).save(home.path("p.png")).unwrap();
    let ran = in_two_folders(&home, &model.encode_to_vec(), "task = 'classification'\ninputs = 'p.png'").exits(0);
    assert!(!ran.says("from the model's metadata").stdout.contains("preprocessor"));
}

#[test]
fn what_is_no_score_for_each_class_is_refused() {
    let Some(home) = with_runtime() else { return };
    let refused = |model: Builder, words| {
        canned::run(&home, "classification", PLAIN, &[("a", model.bytes())]).exits(2).says(words)
    };
    refused(canned::builder(&[("steps", tensor(F32, &[3, 1, 2], [1.0; 6]))]), "its first axis is not the batch");
    let bytes =
        Builder::new().input("images", F32, "1, 3, 64, 64").initializer("raw", &tensor(F32, &[1, 2], [2.0, -2.0]));
    let bytes = bytes.initializer("step", &tensor(F32, &[], [1.0 / 256.0])).node("Sigmoid", &["raw"], &["each"]);
    refused(
        bytes.node("QuantizeLinear", &["each", "step"], &["scores"]).output("scores", U8, "1, 2"),
        "quantized scores",
    );
    home.write("a/config.json", r#"{ "problem_type": "regression" }"#);
    classify(&home, canned::builder(&[("logits", tensor(F32, &[1, 1], [3.0]))])).exits(2).says("`regression`");
}
