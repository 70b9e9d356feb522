//! The commands that read a ledger, on entries that never change.

use std::fs;
use std::path::PathBuf;

use serde_json::{Value, json};

use super::stored::{arm, estimate, measurement, store, timed, with};
use super::transcript::{ROOT, Transcript, files_under};
use crate::support::Scratch;

/// A workspace with only the ledger of a frozen one.
fn frozen(name: &str) -> Transcript {
    let (home, folder) = (Scratch::new(), PathBuf::from(format!("{ROOT}/tests/frozen/{name}")));
    for file in files_under(&folder, "ledger/**/*") {
        home.write(&file, fs::read(folder.join(&file)).unwrap());
    }
    Transcript::fixed(home)
}

fn in_text_and_json(log: &mut Transcript, lines: &[&str]) {
    for line in lines {
        log.run(line);
        log.run(&format!("{line} --json"));
    }
}

fn show(log: &mut Transcript, id: &str) {
    for flag in ["", " --markdown", " --json"] {
        log.run(&format!("ledger show {id}{flag}"));
    }
}

fn survey(log: &mut Transcript) {
    in_text_and_json(log, &["report --check", "report", "ledger list", "ledger trend", "ledger gate", "ledger verify"]);
    log.run("ledger export --format csv");
    log.files("reports/**/*.md");
}

#[test]
fn the_workspace_of_format_1() {
    let mut log = frozen("format-1");
    survey(&mut log);
    log.outlines("reports/plots/*");
    for id in ["syq3m7rx6g", "s1rwmc1ctn", "3red2c3nyc", "gak3ag9852", "223k7gpe65"] {
        show(&mut log, id);
    }
    log.check("ledger-format-1");
}

#[test]
fn the_workspace_of_e64d9d7() {
    let mut log = frozen("e64d9d7");
    survey(&mut log);
    log.outlines("reports/plots/*");
    for id in ["p2rxc5pqv9", "qnwf56tfz4", "sqgeys9f56", "thjnv07azs"] {
        show(&mut log, id);
    }
    for line in ["list --model swept --limit 2", "trend --model dense --arm u8@cpu", "gate --model none", "show 2612"] {
        log.run(&format!("ledger {line}"));
    }
    log.home.write("cites.md", "See §261229-p2rxc5pqv9, §261229-sqgeys9f56, §261229-0000000000 and §2b.\n");
    let edited = "ledger/entries/2026-12/261229-3w21wj18fr.json";
    in_text_and_json(&mut log, &["ledger verify cites.md"]);
    log.home.write(edited, log.home.read(edited).replace("faster", "slower"));
    in_text_and_json(&mut log, &["ledger verify", "report", "ledger gate"]);
    log.check("ledger-e64d9d7");
}

#[test]
fn the_words_of_every_finding() {
    let mut log = Transcript::fixed(Scratch::new());
    let groups: serde_json::Map<_, _> = serde_json::from_str(include_str!("findings.json")).unwrap();
    for (day, (group, findings)) in (1..).zip(groups) {
        let arms = [arm("base@cpu", "baseline"), with(timed("other@cpu", 0.5), json!({ "findings": findings }))];
        let id = store(&log.home, day, measurement(&group, &arms));
        show(&mut log, &id);
    }
    log.check("ledger-findings");
}

#[test]
fn a_phone_with_every_kind_of_figure() {
    let mut log = Transcript::fixed(Scratch::new());
    let frame = json!({ "median": 0.4, "worst": 1.3, "over_budget": 0.1, "latency": 2.0, "frames": 120 });
    let sliced = json!({ "slices": 4, "total": 1.2, "garbage": { "mean_bytes": 96, "worst_bytes": 2048 } });
    let gpu = json!({
        "cold_ratio": 12.0, "new_shape_ratio": 3.5, "first_token": estimate(0.7), "next_token": estimate(0.3),
        "accuracy": { "wer": 0.125, "wer_truth": 0.25, "exact_match": 0.5 },
        "parity": { "max_abs_diff": 0.002, "cosine_min": 0.99999 },
        "shares": { "upload": 0.1, "compute": 0.6, "readback": 0.3, "remainder": 0.02, "timestamps": 0.5, "kv_cache": 0.2 },
        "fallback": { "round_trips": 2, "causes": ["NonZero"], "nodes": { "CPU": 3, "WebGpu": 40 }, "on_cpu": { "NonZero": 3 } },
        "frames": { "blocking": frame, "async": frame, "sliced": with(frame.clone(), sliced) },
        "requirements": [
            { "key": "wer_max", "limit": 0.1, "value": 0.125, "holds": false },
            { "key": "time_max", "limit": 0.5, "value": 0.41, "holds": true },
        ],
    });
    let cpu = json!({
        "accuracy": { "wer": 0.0, "wer_truth": 0.2, "exact_match": 1.0 }, "from": "base", "quantize": "weights-u8",
        "operators": { "shares": { "MatMul": 0.7, "Cast": 0.3 }, "rough": false, "difference": { "Cast": 0.4 } },
    });
    let unresolved = json!({ "time": { "ratio": 0.97, "low": null, "high": null } });
    let arms = [
        with(arm("base@cpu", "baseline"), json!({ "accuracy": { "wer_truth": 0.2 } })),
        with(timed("base@webgpu", 0.4), gpu),
        with(timed("u8@cpu", 1.4), cpu),
        with(arm("brief@cpu", "unresolved"), unresolved),
        with(arm("u8@nnapi", "failed"), json!({ "error": "while loading: <no> such | provider" })),
    ];
    let more = json!({ "task": "speech", "device": "pixel", "title": "Which *one*?", "point": { "threads": 2 } });
    let mut entry = with(measurement("whisper", &arms), more);
    entry["protocol"] = with(entry["protocol"].take(), json!({ "fps": 60.0, "pause": "100ms", "loading": "shared" }));
    let phone = json!({
        "model": "Pixel 8", "chip": "Tensor G3", "build": "AP1A", "android": "14", "abi": "arm64-v8a",
        "pinned": { "to": "big", "cores": [4, 5] }, "fixed_performance": true,
    });
    let more = json!({ "kind": "android", "phone": phone, "commit": "c".repeat(40) });
    entry["environment"] = with(entry["environment"].take(), more);
    let id = store(&log.home, 1, entry);
    let answer = measurement("whisper", &[arm("base@cpu", "baseline"), timed("cut@cpu", 0.6)]);
    let answer = store(&log.home, 2, with(answer, json!({ "follows": id, "lever": "kept" })));
    show(&mut log, &id);
    show(&mut log, &answer);
    survey(&mut log);
    log.run("ledger export --format json");
    log.files(&format!("reports/plots/{id}-*"));
    log.check("ledger-figures");
}

/// A series' id is in the names of its plots, and an arm on `xnnpack` has the machine's GPU in its series.
#[test]
fn the_series_of_every_backend() {
    let mut log = Transcript::fixed(Scratch::new());
    let backends =
        "cpu xnnpack webgpu wgpu cuda coreml directml nnapi qnn sentis-cpu sentis-gpu-compute sentis-gpu-pixel";
    let others = backends.split(' ').map(|backend| timed(&format!("int8@{backend}"), 0.5));
    let arms: Vec<Value> = [arm("base@cpu", "baseline")].into_iter().chain(others).collect();
    store(&log.home, 1, measurement("gpu", &arms));
    store(&log.home, 2, measurement("against", &[arm("base@xnnpack", "baseline"), timed("int8@cpu", 0.5)]));
    let mut without = measurement("none", &arms[..3]);
    without["environment"].as_object_mut().unwrap().remove("adapter");
    store(&log.home, 3, without);
    in_text_and_json(&mut log, &["ledger trend"]);
    log.list("reports/plots/*");
    log.check("ledger-series");
}

#[test]
fn a_step_fails_the_gate_until_it_is_accepted() {
    let mut log = Transcript::fixed(Scratch::new());
    let mut last = String::new();
    for (day, ratio) in (1..).zip([0.5, 0.502, 0.499, 0.501, 0.498, 0.5, 0.503, 0.7, 0.702, 0.699]) {
        let accuracy = json!({ "accuracy": { "cosine_min": if ratio < 0.6 { 0.999 } else { 0.95 } } });
        let mut entry = measurement("m", &[arm("base@cpu", "baseline"), with(timed("int8@cpu", ratio), accuracy)]);
        entry["nightly"] = json!(true);
        if ratio > 0.6 {
            entry["environment"]["runtime"] = json!("onnxruntime 1.31.0");
        }
        last = store(&log.home, day, entry);
    }
    in_text_and_json(&mut log, &["ledger trend", "ledger gate"]);
    log.files("reports/plots/trend-*");
    store(&log.home, 11, json!({ "kind": "acceptance", "about": last, "text": "The new runtime is worth it" }));
    in_text_and_json(&mut log, &["ledger gate"]);
    log.run(&format!("ledger show {last}"));
    log.run("report");
    log.files("reports/**/*.md");
    log.check("ledger-gate");
}
