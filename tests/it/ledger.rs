//! The ledger, `measurements.md` and the wording of results.

use std::fs;
use std::time::Duration;

use benchctl::analysis::Clock;
use benchctl::ledger::{self, Body, Entry, Ledger, Measurement};
use benchctl::report::block::Render;
use benchctl::report::render::Terminal;
use benchctl::report::{self, json, phrase, result};
use benchctl::wire::Hash;
use benchctl::workspace::Workspace;
use jiff::Timestamp;
use serde_json::{Value, json};

use crate::support::Scratch;

pub(crate) const REPORT: &str = "reports/measurements.md";

fn arm(variant: &str, facts: Value) -> Value {
    let mut arm = json!({
        "name": format!("{variant}@cpu"), "variant": variant, "backend": "cpu", "passes": 240, "dropped": 3,
        "options": {"threads": 1, "optimization": "all"},
        "sources": [format!("{variant}.onnx")], "hash": Hash::of(variant.as_bytes()),
    });
    arm.as_object_mut().unwrap().extend(facts.as_object().unwrap().clone());
    arm
}

pub(crate) fn int8() -> Value {
    let facts = json!({
        "verdict": "faster", "size_ratio": 0.254, "memory_ratio": 0.38, "cold_ratio": 1.1,
        "time": {"ratio": 0.421, "low": 0.402, "high": 0.438}, "best": {"ratio": 0.42, "low": 0.41, "high": 0.43},
        "accuracy": {"cosine_mean": 0.9913, "cosine_min": 0.983, "max_abs_diff": 2.9802322387695312e-8},
        "requirements": [
            {"key": "cosine_min", "limit": 0.95, "value": 0.983, "holds": true},
            {"key": "size_max", "limit": 0.254, "value": 0.25404, "holds": false},
        ],
    });
    arm("int8", facts)
}

/// The arms against a baseline, `fp32`.
pub(crate) fn measurement(model: &str, mut arms: Vec<Value>) -> Measurement {
    arms.insert(0, arm("fp32", json!({"verdict": "baseline", "cold_ratio": 1.3})));
    serde_json::from_value(json!({
        "run": "first", "model": model, "task": "embedding", "device": "local", "baseline": "fp32@cpu", "arms": arms,
        "seed": u64::MAX,
        "protocol": {
            "margin": 0.02, "replicates": 10, "warmup": 8, "rounds": 2, "timed": 5, "batch": 1, "loading": "fresh",
            "error_rate": 0.0125, "time_limit": "5m",
        },
        "inputs": {
            "count": 40, "random": false, "hash": Hash::of(b"inputs"),
            "shapes": [{"name": "input_ids", "dtype": "i64", "smallest": [1, 7], "largest": [1, 42]}],
        },
        "environment": {
            "benchctl": "0.1.0", "kind": "local", "runtime": "onnxruntime 1.32.0", "os": "Debian 13", "arch": "x86_64",
            "cpu": "Example CPU", "cores": 8, "cpu_features": ["avx2", "fma"], "memory_bytes": 1u64 << 34,
        },
        "command": ["benchctl", "run", "my plans/a.toml", "--seed", "7"],
    }))
    .unwrap()
}

pub(crate) fn workspace(scratch: &Scratch) -> Workspace {
    Workspace::find(Some(scratch.root())).unwrap()
}

pub(crate) fn day(day: u32) -> Timestamp {
    format!("2026-12-{day:02}T10:30:00Z").parse().unwrap()
}

pub(crate) fn record(scratch: &Scratch, measurement: Measurement, on: u32) -> Entry {
    Ledger::new(&workspace(scratch)).append(Body::Measurement(Box::new(measurement)), day(on)).unwrap()
}

pub(crate) fn file(entry: &Entry) -> String {
    format!("ledger/entries/2026-12/{}.json", entry.id)
}

#[test]
fn an_entry_reads_back_and_is_written_once() {
    let scratch = Scratch::new();
    let measured = measurement("minilm", vec![int8()]);
    let entry = record(&scratch, measured.clone(), 25);
    assert_eq!(entry.body, Body::Measurement(Box::new(measured.clone())));
    assert_eq!(record(&scratch, measured, 25), entry);
    assert!(entry.id.as_str().starts_with("261225-"));

    let stored: Value = serde_json::from_str(&scratch.read(&file(&entry))).unwrap();
    let head: Vec<_> = stored.as_object().unwrap().keys().take(5).collect();
    assert_eq!(head, ["format", "kind", "id", "recorded", "run"]);
    assert_eq!(Ledger::new(&workspace(&scratch)).standing(|entry, _| Some(entry.clone())).unwrap(), [entry]);
}

#[test]
fn an_entry_that_would_not_read_back_is_not_written() {
    let scratch = Scratch::new();
    let mut measured = measurement("minilm", vec![]);
    measured.protocol.margin = f64::NAN;
    let error = Ledger::new(&workspace(&scratch)).append(Body::Measurement(Box::new(measured)), day(1)).unwrap_err();
    assert!(error.to_string().contains("would not read back"));
    assert!(!scratch.path("ledger").exists());
}

#[test]
fn a_damaged_entry_is_refused_by_name_and_the_report_is_kept() {
    let scratch = Scratch::new();
    let entry = record(&scratch, measurement("minilm", vec![int8()]), 25);
    scratch.run(&["report"]).exits(0);
    let (original, report) = (scratch.read(&file(&entry)), scratch.read(REPORT));
    for (content, cause) in [
        (original.replace("0.421", "0.321"), "it was edited"),
        (original.replace("\"run\":", "\"unknown\": 1, \"run\":"), "it was edited"),
        (original.replace("\"format\": 1", "\"format\": 2"), "upgrade benchctl"),
        (original[..200].to_owned(), "it is corrupt"),
        (String::new(), "it is corrupt"),
        ("[".repeat(100_000), "it is corrupt"),
        (" ".repeat(17 << 20), "over 16 MiB"),
    ] {
        scratch.write(&file(&entry), content);
        let guard = if cause == "upgrade benchctl" { 2 } else { 1 };
        for (command, status) in [
            (&["ledger", "list"][..], 2),
            (&["ledger", "show", "261225"], 2),
            (&["report"], guard),
            (&["ledger", "verify"], guard),
        ] {
            scratch.run(command).exits(status).says(cause).says(entry.id.as_str());
        }
    }
    fs::remove_file(scratch.path(&file(&entry))).unwrap();
    for name in ["2026-12/other.json".to_owned(), format!("{}.json", entry.id), format!("2026-12/{}.bak", entry.id)] {
        let path = scratch.write(&format!("ledger/entries/{name}"), &original);
        scratch.run(&["report"]).exits(1).says("renamed or copied");
        fs::remove_file(path).unwrap();
    }
    assert_eq!(scratch.read(REPORT), report);
}

#[test]
fn line_endings_layout_and_stray_files_are_not_damage() {
    let scratch = Scratch::new();
    let entry = record(&scratch, measurement("minilm", vec![int8()]), 25);
    scratch.run(&["report"]).exits(0);
    for name in [&file(&entry), REPORT] {
        scratch.write(name, format!("\u{feff}{}", scratch.read(name).replace('\n', "\r\n")));
    }
    scratch.write(&file(&entry), scratch.read(&file(&entry)).replace("  ", "\t").replace("0.421", "4.21e-1"));
    scratch.write("ledger/entries/2026-12/.benchctl-abc.tmp", "{");
    scratch.write("ledger/entries/Thumbs.db", "?");
    scratch.run(&["report", "--check"]).exits(0);
}

#[test]
fn entries_are_listed_filtered_and_found() {
    let scratch = Scratch::new();
    scratch.run(&["ledger", "list"]).exits(0).says("no entries yet");
    assert_eq!(scratch.run(&["ledger", "list", "--json"]).json(), json!({"schema": 1, "entries": []}));
    let [new, old, other] =
        [("a", 3), ("a", 1), ("b", 2)].map(|(model, on)| record(&scratch, measurement(model, vec![int8()]), on).id);
    let listed = |filter: &[&str]| {
        let listed = scratch.run(&[&["ledger", "list", "--json"], filter].concat()).exits(0).json();
        listed["entries"].as_array().unwrap().iter().map(|entry| entry["id"].clone()).collect::<Value>()
    };
    assert_eq!(listed(&[]), json!([old, other, new]));
    assert_eq!(listed(&["--limit", "2"]), json!([other, new]));
    assert_eq!(listed(&["--model", "a", "--device", "local"]), json!([old, new]));
    assert_eq!(listed(&["--device", "phone"]), json!([]));
    scratch.run(&["ledger", "list"]).says("int8 against fp32: faster, 0.42× (0.40–0.44), fails size_max");

    for part in [format!("§{old}"), old.as_str()[8..].to_uppercase(), "261201".into()] {
        assert_eq!(scratch.run(&["ledger", "show", &part, "--json"]).exits(0).json()["id"], json!(old));
    }
    scratch.run(&["ledger", "show", "261201"]).says("Example CPU").says("run 'my plans/a.toml' --seed 7");
    scratch.run(&["ledger", "show", "2612"]).exits(2).says("3 entries");
    scratch.run(&["ledger", "show", "nil"]).exits(2).says("no entry");
    scratch.run(&["ledger", "show", "§"]).exits(2).says("empty");
}

#[test]
fn the_report_opens_with_the_newest_verdict_and_can_be_checked() {
    let scratch = Scratch::new();
    let old = record(&scratch, measurement("minilm", vec![int8()]), 1).id;
    scratch.run(&["report", "--check"]).exits(1).says("does not exist");
    assert!(!scratch.path("reports").exists());
    scratch.run(&["report"]).exits(0);
    let new = record(&scratch, measurement("minilm", vec![int8()]), 2).id;
    assert_eq!(scratch.run(&["report", "--check", "--json"]).exits(1).json()["state"], "stale");
    scratch.run(&["report"]).exits(0);
    scratch.run(&["report", "--check"]).exits(0);

    let report = scratch.read(REPORT);
    let (current, sections) = report.split_once("## Entries").unwrap();
    assert!(current.contains(&format!("(#{new})")) && !current.contains(old.as_str()));
    let anchor = |id| sections.find(&format!("<a id=\"{id}\">")).unwrap();
    assert!(anchor(&new) < anchor(&old));
    fs::remove_dir_all(scratch.path("reports")).unwrap();
    scratch.run(&["report"]).exits(0);
    assert_eq!(scratch.read(REPORT), report);
}

#[test]
fn a_report_kept_by_hand_is_never_overwritten() {
    let scratch = Scratch::new();
    scratch.write(REPORT, "# My notes\n");
    scratch.run(&["report"]).exits(2).says("not generated by benchctl");
    scratch.run(&["report", "--check"]).exits(1).says("not generated by benchctl");
    assert_eq!(scratch.read(REPORT), "# My notes\n");
}

#[test]
fn concurrent_runs_all_reach_the_report() {
    let scratch = &Scratch::new();
    std::thread::scope(|scope| {
        for on in 1..=8 {
            scope.spawn(move || {
                let entry = record(scratch, measurement("minilm", vec![int8()]), on);
                report::regenerate(&workspace(scratch)).unwrap();
                assert!(scratch.read(REPORT).contains(entry.id.as_str()));
            });
        }
    });
    assert_eq!(scratch.read(REPORT).matches("<a id=").count(), 8);
}

#[test]
fn users_text_stays_text_and_fits_the_terminal() {
    let scratch = Scratch::new();
    let text = format!("a|b <script>\n# ```\u{1b}[2J {}", "模型x".repeat(30));
    let failed = arm(&text, json!({"verdict": "failed", "error": text}));
    let mut measured = measurement(&text, vec![int8(), failed]);
    (measured.title, measured.device) = (Some(text.clone()), text.clone());
    let clock =
        Some(Clock { median: Duration::from_micros(2600), min: Duration::from_micros(2400), ..Clock::default() });
    let mut printed = Terminal.render(&result::in_terminal(&measured, &[clock.clone(), clock, None]));
    record(&scratch, measured.clone(), 1);
    printed += &scratch.run(&["ledger", "list"]).exits(0).stdout;
    printed += &scratch.run(&["ledger", "show", "261201"]).exits(0).stdout;
    for line in printed.split('\n') {
        assert!(textwrap::core::display_width(line) <= 80 && !line.contains(char::is_control), "{line:?}");
    }

    measured.command.push(text);
    record(&scratch, measured, 2);
    scratch.run(&["report"]).exits(0);
    let report = scratch.read(REPORT);
    assert!(report.contains("\n````sh\nbenchctl run") && !report.contains('\u{1b}'));
    for line in report.lines().filter(|line| !line.starts_with("benchctl run")) {
        assert!(!line.contains("<script") && !line.starts_with("# `"), "{line}");
        assert!(!line.starts_with('|') || line.replace("\\|", "").matches('|').count() == 7, "{line}");
    }
}

#[test]
fn each_verdict_has_its_sentence() {
    let time = |ratio: f64, low: f64, high: f64| json!({"ratio": ratio, "low": low, "high": high});
    let said = |measured: &Measurement| phrase::sentence(measured, measured.arms.last().unwrap());
    for (facts, sentence) in [
        (
            json!({"verdict": "slower", "time": time(1.03, 1.002, 1.05), "accuracy": {"cosine_min": 0.99996}}),
            "b is slower: it takes 1.030× the time (1.002–1.050); lowest cosine 0.99996",
        ),
        (
            json!({"verdict": "equivalent", "time": time(1.0, 0.99, 1.01), "size_ratio": 1.0,
                   "accuracy": {"cosine_min": 1.0, "identical": true}}),
            "b takes the same time to within 2% (0.99–1.01) and is the same size; identical outputs",
        ),
        (
            json!({"verdict": "unresolved", "time": time(1.0, 0.9, 1.1), "accuracy": {"cosine_min": null}}),
            "b is unresolved: it takes between 0.90× and 1.10× the time; lowest cosine unknown",
        ),
        (
            json!({"verdict": "unresolved", "time": {"ratio": 0.5, "low": null, "high": null}}),
            "b is unresolved: about 0.50× the time (too few replicates for an interval)",
        ),
        (json!({"verdict": "failed", "error": "it crashed"}), "b failed: it crashed"),
    ] {
        assert_eq!(said(&measurement("m", vec![arm("b", facts)])), sentence);
    }
    assert_eq!(said(&measurement("m", vec![])), "fp32 ran alone, so there are no ratios");

    let mut measured = measurement("m", vec![int8()]);
    assert_eq!(said(&measured), "int8 takes 0.42× the time (0.40–0.44) and 0.25× the size; lowest cosine 0.983");
    (measured.inputs.as_mut().unwrap().random, measured.arms[0].backend) = (true, "webgpu".into());
    assert!(said(&measured).starts_with("int8@cpu takes") && said(&measured).ends_with("0.983 on random inputs"));
}

#[test]
fn only_a_fresh_result_shows_the_clock_and_a_condition_is_said_once() {
    let scratch = Scratch::new();
    let mut measured = measurement("minilm", vec![int8()]);
    let noisy: benchctl::analysis::Finding = serde_json::from_value(json!({"code": "noisy", "others": 0.4})).unwrap();
    measured.arms.iter_mut().for_each(|arm| arm.outcome.findings.push(noisy.clone()));
    let clocks = [
        None,
        Some(Clock { median: Duration::from_micros(2600), min: Duration::from_micros(2400), ..Clock::default() }),
    ];
    let id = record(&scratch, measured.clone(), 1).id;

    let text = Terminal
        .render(&[result::in_terminal(&measured, &clocks), result::conclusion(&measured, Some(&id), &clocks)].concat());
    assert!(text.contains("2.60 ms") && text.contains("size_max = 0.254 (measured 0.25404)"), "{text}");
    assert_eq!(text.matches("(noisy)").count(), 1);
    let document = json::result(&measured, Some(&id), &clocks);
    assert_eq!(document["id"], json!(id));
    assert_eq!(document["arms"][1]["clock"], json!({"median_ms": 2.6, "min_ms": 2.4}));
    assert_eq!(document["arms"][0].get("clock"), None);
    assert_eq!(document["arms"][0]["findings"][0], json!({"code": "noisy", "others": 0.4, "message": noisy.message()}));
    assert_eq!(json::result(&measured, None, &[]).get("id"), None);

    scratch.run(&["report"]).exits(0);
    assert!(!scratch.read(REPORT).contains(" ms"));
}

#[test]
fn the_commit_is_known_only_in_a_repository_that_has_one() {
    let scratch = Scratch::new();
    let git = |args: &str| std::process::Command::new("git").args(args.split(' ')).current_dir(scratch.root()).output();
    if git("init").is_err() {
        return crate::support::skip("git is not installed");
    }
    assert_eq!(ledger::git_commit(&workspace(&scratch)), None);
    git("-c user.name=test -c user.email=test@example.com -c commit.gpgsign=false commit --allow-empty -m first")
        .unwrap();
    let head = String::from_utf8(git("log --format=%H").unwrap().stdout).unwrap();
    assert_eq!(ledger::git_commit(&workspace(&scratch)).as_deref(), Some(head.trim()));
}
