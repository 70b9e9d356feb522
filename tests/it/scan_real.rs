//! `benchctl scan` on real models, against Python's `onnx`.

use std::fs::File;
use std::path::Path;

use benchctl::assets::{Source, Store};
use benchctl::progress::Progress;
use serde_json::{Map, Value, json};

use crate::support::{Ran, Scratch, finding, number, python, wheels, with_hub};

const MINILM: &str = "hf:Xenova/all-MiniLM-L6-v2/onnx/model.onnx";
const INT8: &str = "hf:Xenova/all-MiniLM-L6-v2/onnx/model_quantized.onnx";
const MERGED: &str = "hf:Xenova/whisper-tiny/onnx/decoder_model_merged.onnx";
const KOKORO: &str = "hf:onnx-community/Kokoro-82M-v1.0-ONNX/onnx/model.onnx";
const PIPER: &str = "hf:rhasspy/piper-voices/en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx";

fn candidates(ran: &Ran) -> Vec<Value> {
    ran.json()["candidates"].as_array().unwrap().clone()
}

fn assert_counts_are_pythons(home: &Scratch, candidates: &[Value], paths: Value) {
    let Some(mut python) = python() else { return };
    let list = File::open(home.write("paths.json", paths.to_string())).unwrap();
    let counts = Ran::from(python.arg("tests/python/count_operators.py").stdin(list).output().unwrap()).exits(0).json();
    assert_eq!(candidates.len(), counts.as_array().unwrap().len());
    for (candidate, expected) in candidates.iter().zip(counts.as_array().unwrap()) {
        let operators = candidate["operators"].as_object().unwrap();
        let found: Map<_, _> = operators.iter().map(|(name, one)| (name.clone(), one["count"].clone())).collect();
        assert_eq!(&Value::from(found), expected, "{}", candidate["source"]);
    }
}

#[test]
fn hub_models_are_judged_from_a_fiftieth_of_their_bytes() {
    let files = [MINILM, INT8, MERGED, KOKORO, PIPER];
    let Some(mut home) = with_hub(&files) else { return };
    let store = Store::new(Progress::silent()).unwrap();
    let paths = files.map(|file| store.fetch(&Source::parse(file, Path::new("")).unwrap()).unwrap());
    home.env.push(("HF_HUB_CACHE".into(), home.path("cache").display().to_string()));
    let found = candidates(&home.run(&[&["scan", "--json"], &files[..]].concat()).exits(1));

    assert_eq!([&found[0]["verdict"], &found[1]["verdict"], &found[2]["verdict"]], ["as-is", "fixable", "fixable"]);
    assert_eq!(found[0]["findings"], json!([]));
    assert_eq!(
        (&found[0]["size"]["bytes"], &found[0]["licence"]["weights"]),
        (&json!(90_387_606), &json!("apache-2.0"))
    );
    assert_eq!(found[1]["operators"]["MatMulInteger"], json!({ "count": 36, "status": "unsupported" }));
    assert!(finding(&found[2], "merged-decoder").is_some());
    let share = number(&found[3]["fetched_bytes"]) / number(&found[3]["size"]["bytes"]);
    assert!(share > 0.0 && share <= 0.02, "{share}");
    assert!(!home.path("cache").exists());
    assert_counts_are_pythons(&home, &found, json!(paths));
}

#[test]
fn silero_and_every_test_model_of_onnx_are_counted_as_python_counts_them() {
    let home = Scratch::new();
    for wheel in [wheels::SILERO, wheels::ONNX] {
        let Some(mut wheel) = wheel.open() else { return };
        for index in 0..wheel.len() {
            let mut file = wheel.by_index(index).unwrap();
            let name = file.enclosed_name().unwrap().to_str().unwrap().to_owned();
            if name.ends_with(".onnx") {
                std::io::copy(&mut file, &mut File::create(home.write(&name, "")).unwrap()).unwrap();
            }
        }
    }
    let found = candidates(&home.run(&["scan", "--json", "silero_vad/data/silero_vad.onnx", "onnx"]).exits(1));
    assert_eq!(found.len(), 1 + 1764);
    assert_eq!(found[0]["verdict"], "needs-source");
    assert_eq!(finding(&found[0], "control-flow").unwrap()["operator"], "If");
    let paths = found.iter().map(|candidate| json!(home.path(candidate["source"].as_str().unwrap())));
    assert_counts_are_pythons(&home, &found, paths.collect());
}

#[test]
fn the_rules_agree_with_the_reference_table() {
    let reference = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures/sentis-operators.csv");
    let rules = benchctl::scan::Rules::newest().unwrap();
    let rows: Vec<_> = csv::Reader::from_path(reference).unwrap().into_records().map(Result::unwrap).collect();
    assert_eq!(rows.len(), rules.operators.len());
    for row in rows {
        let own = &rules.operators[&row[0]];
        assert_eq!(format!("{:?}", own.status).to_lowercase(), row[1].replace('-', ""), "{}", &row[0]);
        // The manual's table lags behind the changelog, which the last column then cites.
        let is_absent = &row[3] == "no" && &row[2] != "no" && row[4].is_empty();
        assert_eq!(own.not_on.contains("GPUPixel"), is_absent, "{}", &row[0]);
    }
}
