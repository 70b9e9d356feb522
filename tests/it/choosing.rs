//! Choices, budgets and intervals on accuracy, through the real binary.

use serde_json::{Value, json};

use crate::support::graphs::{self, Builder, npy, tensor};
use crate::support::rig::with_rig;
use crate::support::{QUICK, Scratch, number, with_runtime};
use benchctl::wire::DType;

/// `y = x * factor`, in a file that is larger by `padding` floats.
fn scaled(factor: f64, padding: usize) -> Vec<u8> {
    Builder::new()
        .input("x", DType::F32, "batch, 4")
        .initializer("factor", &tensor(DType::F32, &[], [factor]))
        .initializer("padding", &tensor(DType::F32, &[padding], vec![0.0; padding]))
        .node("Mul", &["x", "factor"], &["y"])
        .output("y", DType::F32, "batch, 4")
        .bytes()
}

/// By size: `tiny` is wrong, `nan` is broken, and `small` is the one to ship.
fn plan(scratch: &Scratch, keys: &str) -> String {
    for input in 1..=3 {
        scratch
            .write(&format!("in/secret{input}.npy"), npy(&tensor(DType::F32, &[1, 4], [f64::from(input); 4]), [1, 4]));
    }
    let variants = [
        ("big", scaled(1.0, 4000)),
        ("small", scaled(1.001, 1000)),
        ("tiny", scaled(2.0, 10)),
        ("nan", scaled(f64::NAN, 1)),
    ];
    scratch.model("m", &format!("inputs = 'in'\nrequire = {{ max_abs_diff_max = 0.01 }}\n{keys}"), &variants)
}

fn in_run_folder(scratch: &Scratch, result: &Value, file: &str) -> String {
    scratch.read(&format!("reports/runs/{}/{file}", result["run"].as_str().unwrap()))
}

#[test]
fn under_choose_the_losers_fail_nothing_and_every_page_says_why_they_lost() {
    let Some(scratch) = with_runtime() else { return };
    let result = scratch.run_plan(&plan(&scratch, "choose = 'Size'")).exits(0).result();
    let rejected =
        json!([{ "arm": "tiny@cpu", "keys": ["max_abs_diff_max"] }, { "arm": "nan@cpu", "keys": ["broken"] }]);
    assert_eq!(
        result["choice"],
        json!({ "by": "size", "arm": "small@cpu", "decided": true, "ties": [], "rejected": rejected })
    );
    assert_eq!(scratch.entries()[0]["choice"], result["choice"]);
    let page = in_run_folder(&scratch, &result, "report.html");
    let shown = scratch.run(&["ledger", "show", result["id"].as_str().unwrap()]).exits(0).stdout;
    for text in
        [&page, &in_run_folder(&scratch, &result, "summary.md"), &scratch.read("reports/measurements.md"), &shown]
    {
        assert!(text.contains("Ship small on local: it is the smallest") && text.contains("big is larger"), "{text}");
    }
    assert!(page.contains("The square marks the choice") && page.contains("The dashed line is max_abs_diff_max"));
    assert!(page.contains("Worst inputs") && page.contains("secret3.npy"));
    assert!(in_run_folder(&scratch, &result, "scores.csv").contains("tiny@cpu,in/secret3.npy,max_abs_diff,3,"));

    // Without `choose` the same losers fail the run, and there is still a choice.
    assert_eq!(scratch.run_plan(&plan(&scratch, "")).exits(1).result()["choice"]["by"], "time");
}

#[test]
fn with_no_requirement_on_accuracy_nothing_is_called_fit_to_ship() {
    let Some(scratch) = with_runtime() else { return };
    plan(&scratch, "");
    let compare = ["compare", "big.onnx", "tiny.onnx", "--choose", "size", "--time-limit", "1s"];
    let ran = scratch.run(&compare).exits(0).says("On local, tiny is the smallest. No accuracy was required of it.");
    assert!(!ran.stdout.to_lowercase().contains("ship"), "{}", ran.stdout);
    let more = ["--inputs", "in", "--require", "max_abs_diff_max=0.01", "--precision", "0.5", "--save-plan", "p.toml"];
    scratch.run(&[&compare[..], &more].concat()).exits(0).says("Ship big on local: it is the only arm that qualifies");
    assert_eq!(scratch.run(&["run", "p.toml", "--json"]).exits(0).result()["choice"]["arm"], "big@cpu");
}

#[test]
fn what_a_budget_uses_and_all_of_the_clock_stay_out_of_git() {
    let Some(scratch) = with_runtime() else { return };
    let ran = scratch.run_plan(&plan(&scratch, "budget = { size = '8kB', load = '1h' }")).exits(0);
    let (small, size) = (ran.arm("small"), scaled(1.001, 1000).len() as f64);
    let budget = small["budget"].as_array().unwrap().iter().find(|check| check["key"] == "size").unwrap();
    assert_eq!((number(&budget["used"]), &budget["holds"]), (size / 8e3, &json!(true)));
    assert_eq!(ran.result()["choice"]["rejected"][0], json!({ "arm": "big@cpu", "keys": ["size"] }));
    for key in ["load_ms", "peak_mb", "steady_mb", "first_answer_ms"] {
        assert!(number(&small["clock"][key]) > 0.0, "{key}");
    }
    assert!(number(&small["load_ratio"]["ratio"]) > 0.0);

    let page = in_run_folder(&scratch, &ran.result(), "report.html");
    let summary = in_run_folder(&scratch, &ran.result(), "summary.md");
    let public = [scratch.entries()[0].to_string(), scratch.read("reports/measurements.md"), summary].concat();
    assert!(public.contains("the size budget of 8kB") && !public.contains("\"used\"") && !public.contains("load_ms"));
    for private in ["it uses", "a first answer after", "memory peaks", "secret"] {
        assert!(page.contains(private) && !public.contains(private), "{private}");
    }
}

#[test]
fn only_accuracy_times_nothing_and_records_nothing() {
    let Some(scratch) = with_runtime() else { return };
    let variants = [("a", graphs::add(1.0)), ("b", graphs::add(1.5))];
    let keys = "inputs = 'random'\nrequire = { max_abs_diff_max = 0.1, time_max = 0.001 }";
    scratch.write("plan.toml", scratch.model("m", keys, &variants));
    let run = ["run", "plan.toml", "--only", "accuracy"];
    scratch.run(&run).exits(1).says("b was not timed").says("These need timing, and were skipped: time_max");
    let ran = scratch.run(&[&run[..], &["--json"]].concat()).exits(1);
    let (arm, result) = (ran.arm("b"), ran.result());
    assert_eq!((&arm["verdict"], arm["requirements"].as_array().unwrap().len()), (&json!("not-timed"), 1));
    assert!(arm.get("time").is_none() && result.get("choice").is_none() && result.get("id").is_none());
    assert!(scratch.entries().is_empty() && in_run_folder(&scratch, &result, "scores.csv").contains("b@cpu"));
    scratch.run(&["compare", "a.onnx", "b.onnx", "--only", "accuracy", "--record"]).exits(2);
}

#[test]
fn mistakes_are_refused_at_their_lines() {
    let scratch = Scratch::new();
    for (keys, arms, message) in [
        ("budget = { time = 16 }", 2, "needs a unit"),
        ("budget = { size = '30' }", 2, "with its unit"),
        ("budget = { first_token = '1s' }", 2, "`speech` and `generation`"),
        ("choose = 'time'", 1, "needs two arms"),
        ("choose = 'speed'", 2, "speed"),
        ("require = { size_max = 1, confidence = 95 }", 2, "from 0.5 to 0.999"),
        ("require = { size_max = 1, confidence = 0.4 }", 2, "from 0.5 to 0.999"),
    ] {
        scratch
            .write("plan.toml", scratch.model("m", keys, &[("a", graphs::add(1.0)), ("b", graphs::add(1.0))][..arms]));
        scratch.run(&["run", "plan.toml"]).exits(2).says(message).says("plan.toml:3:");
    }
}

#[test]
fn two_phones_give_a_grid_and_one_variant_for_both() {
    let Some(home) = with_rig() else { return };
    home.write("plan.toml", format!("devices = ['one', 'two']\n{QUICK}{}", plan(&home, "choose = 'size'")));
    let farm = ["farm", "run", "plan.toml", "--wait-quiet", "0s", "--junit", "night.xml"];
    for command in [&["run", "plan.toml"][..], &farm] {
        let ran = home.run(command).exits(0).says("small CHOICE: 0.26× the size CHOICE: 0.26× the size");
        ran.says("to ship one variant everywhere, ship small");
        let choices = home.run(&[command, &["--json"]].concat()).exits(0).json()["choices"].clone();
        assert_eq!(choices[0]["devices"], json!({ "one": "small@cpu", "two": "small@cpu" }));
        assert_eq!((&choices[0]["everywhere"], choices[0].get("plan").is_some()), (&json!("small"), command == farm));
        assert!(home.read("reports/measurements.md").contains("| Model | Variant | one | two |"));
    }
    assert!(!home.read("night.xml").contains("<failure"));

    home.write("plan.toml", format!("devices = ['one', 'two']\n{QUICK}{}", plan(&home, "budget = { size = '3kB' }")));
    for command in [&["run", "plan.toml"][..], &farm] {
        let ran = home
            .run(command)
            .exits(1)
            .says("No arm qualifies on two")
            .says("small came nearest: it fails the size budget of 3kB");
        ran.says("none qualifies on every device");
    }
    assert_eq!(home.read("night.xml").matches("type=\"no-candidate\"").count(), 2);
}
