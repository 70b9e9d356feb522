//! The shipped plan, on the real MiniLM.

use crate::support::{self, number};

const FILES: [&str; 3] = [
    "hf:Xenova/all-MiniLM-L6-v2/onnx/model.onnx",
    "hf:Xenova/all-MiniLM-L6-v2/onnx/model_quantized.onnx",
    "hf:Xenova/all-MiniLM-L6-v2/tokenizer.json",
];
const PLAN: &str = include_str!("../../bench-plans/minilm.toml");
const SENTENCES: &str = include_str!("../../bench-plans/inputs/sentences.txt");

#[test]
fn the_shipped_plan_gives_the_reference_cosines_an_entry_and_a_report() {
    let Some(home) = support::with_hub(&FILES) else { return };
    // Only the timing is cut short: on a loaded machine it could take its whole five minutes.
    home.write("bench-plans/minilm.toml", format!("{PLAN}\n{}", support::QUICK));
    home.write("bench-plans/inputs/sentences.txt", SENTENCES);
    let ran = home.run(&["run", "bench-plans/minilm.toml", "--json"]).exits(0);

    // From Python's ONNX Runtime on x86-64. Integer kernels round differently on other processors.
    let int8 = ran.arm("int8@cpu");
    assert!((number(&int8["accuracy"]["cosine_mean"]) - 0.99131).abs() < 0.003, "{int8}");
    assert!((number(&int8["accuracy"]["cosine_min"]) - 0.98301).abs() < 0.008, "{int8}");
    assert_eq!(number(&int8["size_ratio"]), 22_972_370.0 / 90_387_606.0);
    assert!(number(&int8["memory_ratio"]) < 0.8, "{int8}");
    assert_eq!(ran.result()["inputs"]["count"], 16);

    let [entry] = &home.entries()[..] else { panic!("one entry is due") };
    assert_eq!(entry["id"], ran.result()["id"]);
    assert_eq!(entry["arms"][1]["accuracy"], int8["accuracy"]);
    assert!(SENTENCES.lines().all(|sentence| !entry.to_string().contains(sentence)));
    let report = home.read("reports/measurements.md");
    assert!(report.contains(entry["id"].as_str().unwrap()) && report.contains("is int8 worth shipping"), "{report}");
}

#[test]
fn an_empty_input_file_is_named() {
    let Some(home) = support::with_hub(&FILES) else { return };
    home.write("minilm.toml", PLAN);
    home.write("inputs/sentences.txt", "\r\n");
    home.run(&["run", "minilm.toml"]).exits(2).says("sentences.txt is empty");
    assert!(home.entries().is_empty());
}
