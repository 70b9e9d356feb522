//! The user's own scorer.
#![cfg(unix)]

use serde_json::json;

use crate::support::rig::with_rig;
use crate::support::{QUICK, Ran, Scratch, finding, graphs, number, python, with_quantizer, with_runtime};

const ROOT: &str = env!("CARGO_MANIFEST_DIR");

/// `gap` is how far the arm's outputs are from the baseline's.
const GAP: &str = "import json, sys, numpy as np
for n in range(4):
    own, base = (next(iter(np.load(f'{folder}/{n}.npz').values())) for folder in sys.argv[1:])
    gap = round(float(np.abs(own - base).max()), 3)
    print(json.dumps({'gap': gap, 'level': -30 - gap - n, 'errors': None if n == 0 else [n * gap, 10]}))";

fn model(scratch: &Scratch, command: &str, figures: &str, more: &str) -> String {
    let keys = format!("inputs = 'random'\nscore = {{ command = [{command}], figures = {{ {figures} }} }}\n{more}");
    scratch.model("m", &keys, &[("a", graphs::add(0.0)), ("b", graphs::add(2.0))])
}

fn with_gap(scratch: &Scratch, more: &str) -> String {
    scratch.write("gap.py", GAP);
    model(
        scratch,
        &format!("'{ROOT}/target/python/bin/python', 'gap.py'"),
        "gap = 'lower', level = 'higher', errors = 'lower'",
        more,
    )
}

#[test]
fn its_figures_get_all_that_a_built_in_one_has() {
    let Some(scratch) = python().and(with_runtime()) else { return };
    let plan = with_gap(&scratch, "choose = 'accuracy'\nrequire = { gap_max = 1, level_min = -40 }");
    let ran = scratch.run_plan(&plan).exits(0);
    let arm = ran.arm("b@cpu");
    assert_eq!(["gap", "level", "errors"].map(|name| number(&arm["accuracy"][name])), [2.0, -33.5, 0.4]);
    // Student's interval for −32, −33, −34 and −35.
    assert!((number(&arm["accuracy_intervals"]["level"]["low"]) + 35.554).abs() < 1e-3, "{arm}");
    assert!(arm["requirements"][0]["holds"] == false && arm["requirements"][1]["holds"] == true);
    assert!(ran.arm("a@cpu")["accuracy"]["gap"] == 0.0 && ran.result()["choice"]["figure"] == "gap");
    let page = scratch.read(&format!("reports/runs/{}/report.html", ran.result()["run"].as_str().unwrap()));
    assert!(page.contains("By gap.") && scratch.read("reports/measurements.md").contains("gap 2"));
    assert_eq!(scratch.run(&["ledger", "export", "--format", "json"]).exits(0).json()["rows"][1]["level"], -33.5);
    scratch.run(&["check", "plan.toml"]).exits(0).says("python gap.py");

    (0..5).for_each(|_| _ = scratch.run_plan(&plan).exits(0));
    scratch.write("gap.py", GAP.replace("-30", "-60"));
    scratch.run_plan(&plan).exits(1);
    scratch.run(&["ledger", "gate"]).exits(1).says("level went from").says("Changed: scorer");
}

#[test]
fn one_that_fails_gives_its_last_words_and_the_timings_are_kept() {
    let Some(scratch) = with_runtime() else { return };
    let each = |line: &str| format!("for n in 1 2 3 4; do echo '{line}'; done");
    for (script, cause) in [
        ("echo 'no module in /secret' >&2; exit 3", "ended (exit status: 3) after printing: no module in /secret"),
        ("echo waiting >&2; sleep 600", "longer than step_timeout (3s), and was stopped after printing: waiting"),
        ("echo '{\"cer\": 0}'", "each of the 4 inputs, but gave 1"),
        (&each("{\"cer\": NaN}"), "holds NaN"),
        (&each("{\"cer\": 0, \"wrong\": 0}"), "`wrong`, which `figures` does not declare"),
        (&each("{}"), "lacks `cer`"),
        (&each("{\"cer\": [1, -2]}"), "must be a number"),
    ] {
        scratch.write("score.sh", format!("echo \"$1\" >folder; {script}"));
        let plan = model(&scratch, "'sh', 'score.sh'", "cer = 'lower'", "require.cer_max = 1");
        let arm = scratch.run_plan(&format!("step_timeout = '3s'\n{plan}")).exits(2).arm("b@cpu");
        assert!(finding(&arm, "scorer-failed").unwrap()["message"].as_str().unwrap().contains(cause), "{arm}");
        assert!(
            arm["requirements"][0]["holds"] == false && arm["accuracy"]["cer"].is_null() && arm["time"].is_object(),
            "{arm}"
        );
        assert!(!std::path::Path::new(scratch.read("folder").trim()).exists());
    }
    assert!(scratch.entries().len() == 7 && !json!(scratch.entries()).to_string().contains("secret"));
    for name in ["wer", "Time", "cosine", "transcripts"] {
        scratch.run_plan(&model(&scratch, "'true'", &format!("{name} = 'lower'"), "")).exits(2).says("built-in");
    }
    scratch.run_plan(&model(&scratch, "'no-such-program'", "cer = 'lower'", "")).exits(2).says("cannot be started");
}

#[test]
fn it_scores_the_outputs_of_a_phone() {
    let Some(scratch) = python().and_then(|_| with_rig()) else { return };
    scratch.device("one", 0, "");
    scratch.write("plan.toml", format!("{QUICK}{}", with_gap(&scratch, "")));
    assert_eq!(
        scratch.run(&["run", "plan.toml", "--device", "one", "--json"]).exits(0).arm("b@cpu")["accuracy"]["gap"],
        2.0
    );
}

#[test]
fn the_shipped_scorer_reads_a_real_recogniser_and_a_tuned_plan_still_finds_it() {
    let Some((scratch, mut fetch)) = with_quantizer().zip(python()) else { return };
    Ran::from(fetch.arg("bench-plans/ocr/fetch.py").arg(scratch.path("plans/ocr/made")).arg("12").output().unwrap())
        .exits(0);
    let shipped = |name: &str| std::fs::read_to_string(format!("{ROOT}/bench-plans/{name}")).unwrap();
    scratch.write("plans/ocr/cer.py", shipped("ocr/cer.py"));
    let plan = shipped("ocr.toml").replace("\"python3\"", &format!("'{ROOT}/target/python/bin/python'"));
    // Any recipe passes this, so that the search is short.
    let plan = plan.replace("cer_max = 0.08", "cer_max = 10").replace("[models.ocr]", &format!("{QUICK}[models.ocr]"));
    scratch.write("plans/ocr.toml", plan);
    scratch.run(&["tune", "plans/ocr.toml", "-o", "out", "--no-record", "--limit", "20m"]).exits(0);
    let ran = scratch.run(&["run", "out/ocr.toml", "--only", "accuracy", "--json"]).exits(0);
    assert!(number(&ran.arm("fp32@cpu")["accuracy"]["cer"]) < 0.1, "{}", ran.stdout);
}
