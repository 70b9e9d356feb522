//! `run`, `compare`, `check` and `doctor` from end to end, with the real binary and the real runtime.

use std::collections::BTreeSet;
use std::process::Stdio;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;
use std::time::{Duration, Instant};

use benchctl::wire::DType;
use serde_json::{Value, json};

use crate::support::graphs::{Builder, add, matmul_chain, tensor};
use crate::support::{QUICK, Ran, Scratch, finding, number, with_runtime};

/// The rows of the only run's `samples.csv`: arm, replicate and phase.
fn samples(home: &Scratch, ran: &Ran) -> Vec<(String, usize, String)> {
    let path = home.path(&format!("reports/runs/{}/samples.csv", ran.result()["run"].as_str().unwrap()));
    let rows = csv::Reader::from_path(path).unwrap().into_records().map(Result::unwrap);
    rows.map(|row| (row[2].to_owned(), row[3].parse().unwrap(), row[5].to_owned())).collect()
}

/// The keys of a document's numbers, at any depth.
fn numeric_keys(key: &str, value: &Value, found: &mut BTreeSet<String>) {
    match value {
        Value::Number(_) => _ = found.insert(key.to_owned()),
        Value::Array(items) => items.iter().for_each(|item| numeric_keys(key, item, found)),
        Value::Object(fields) => fields.iter().for_each(|(key, item)| numeric_keys(key, item, found)),
        _ => {}
    }
}

#[test]
fn a_far_slower_arm_is_found_and_the_result_has_the_promised_shape() {
    let Some(home) = with_runtime() else { return };
    let variants = [("short", matmul_chain(1, 64)), ("long", matmul_chain(100, 64))];
    let model = home.model("chain", "dims = { batch = 64 }", &variants);
    home.write("plan.toml", format!("[protocol]\nmargin = 0.5\n{model}"));
    let ran = home.run(&["run", "plan.toml", "--json", "--seed", "7"]).exits(0);

    let (result, short, long) = (ran.result(), ran.arm("short@cpu"), ran.arm("long@cpu"));
    assert_eq!(ran.json()["schema"], 1);
    assert_eq!([&result["model"], &result["device"], &result["baseline"]], ["chain", "local", "short@cpu"]);
    assert_eq!([&short["verdict"], &long["verdict"]], ["baseline", "slower"]);
    assert!(["time", "best", "size_ratio", "memory_ratio", "error"].iter().all(|key| short.get(key).is_none()));
    for estimate in [&long["time"], &long["best"]] {
        let [low, ratio, high] = ["low", "ratio", "high"].map(|key| number(&estimate[key]));
        assert!(1.0 < low && low <= ratio && ratio <= high, "{estimate}");
    }
    assert_eq!(number(&long["size_ratio"]), variants[1].1.len() as f64 / variants[0].1.len() as f64);
    assert!(["passes", "cold_ratio", "memory_ratio"].iter().all(|key| number(&long[key]) > 0.0));
    assert!(number(&long["clock"]["min_ms"]) <= number(&long["clock"]["median_ms"]));
    assert!(finding(&long, "random-inputs").unwrap()["message"].is_string());
    assert_eq!(result["seed"], 7);
    assert!(result["environment"]["runtime"].as_str().unwrap().starts_with("onnxruntime 1."));
    assert_eq!(home.entries()[0]["id"], result["id"]);

    // In every replicate, each arm is warmed before any of its passes is timed.
    let samples = samples(&home, &ran);
    for replicate in 1..=number(&result["protocol"]["replicates"]) as usize {
        for arm in ["short@cpu", "long@cpu"] {
            let own = samples.iter().filter(|row| row.0 == arm && row.1 == replicate);
            let mut phases: Vec<&str> = own.map(|row| row.2.as_str()).collect();
            phases.dedup();
            assert_eq!(phases, ["cold", "warm", "dropped", "timed", "dropped", "timed"]);
        }
    }
}

#[test]
fn the_ledger_holds_no_duration() {
    let Some(home) = with_runtime() else { return };
    home.run_plan(&home.model("m", "", &[("a", add(1.0)), ("b", add(2.0))])).exits(0);
    let mut entry = home.entries().remove(0);
    // Which findings there are depends on the machine; their fields are typed as counts, ratios and shares.
    entry["arms"].as_array_mut().unwrap().iter_mut().for_each(|arm| arm["findings"] = Value::Null);
    let mut keys = BTreeSet::new();
    numeric_keys("", &entry, &mut keys);
    let timed = |key: &&String| key.split('_').any(|word| ["s", "ms", "us", "ns", "seconds", "median"].contains(&word));
    assert!(keys.contains("ratio") && !keys.iter().any(|key| timed(&key)), "{keys:?}");
    assert!(entry["arms"].as_array().unwrap().iter().all(|arm| arm.get("clock").is_none()));
    let report = home.read("reports/measurements.md");
    assert!(!report.split(|letter: char| !letter.is_alphabetic()).any(|word| ["ms", "µs", "ns"].contains(&word)));
}

#[test]
fn a_failed_requirement_is_status_1_and_a_failed_arm_outranks_it_across_models() {
    let Some(home) = with_runtime() else { return };
    let (one, three) = (("one", add(1.0)), ("three", add(3.0)));
    let holds =
        home.model("holds", "inputs = 'random'\nrequire = { max_abs_diff_max = 2.001 }", &[one.clone(), three.clone()]);
    let fails = home.model("fails", "inputs = 'random'\nrequire = { max_abs_diff_max = 1.999 }", &[one.clone(), three]);
    let broken = home.model("broken", "", &[one, ("junk", b"junk".into())]);

    home.run_plan(&holds).exits(0);
    let three = home.run_plan(&format!("{fails}{holds}")).exits(1).arm("three");
    assert_eq!(three["requirements"][0]["holds"], false);
    assert!(finding(&three, "accuracy-loss").is_some());
    let json = home.run_plan(&format!("{broken}{fails}")).exits(2).json();
    assert_eq!([&json["results"][0]["model"], &json["results"][1]["model"]], ["broken", "fails"]);
    assert_eq!(home.entries().len(), 5);
    assert_eq!(home.run(&["ledger", "list", "--json"]).exits(0).json()["entries"].as_array().unwrap().len(), 5);
}

#[test]
fn a_tiny_time_limit_is_unresolved_with_no_interval_and_proves_no_speed() {
    let Some(home) = with_runtime() else { return };
    let run = |keys| {
        let model = home.model("m", keys, &[("a", add(1.0)), ("b", add(1.0))]);
        home.write("plan.toml", format!("[protocol]\ntime_limit = \"1ms\"\n{model}"));
        home.run(&["run", "plan.toml", "--json"])
    };
    let b = run("").exits(0).arm("b");
    assert_eq!(b["verdict"], "unresolved");
    assert_eq!([b["time"].get("low"), b["time"].get("high")], [Some(&Value::Null); 2]);
    assert!(finding(&b, "too-few-replicates").is_some());
    run("require = { time_max = 1000 }").exits(1);
}

#[test]
fn a_newcomer_goes_from_init_to_a_recorded_single_arm() {
    let Some(home) = with_runtime() else { return };
    home.write("net.onnx", add(1.0));
    home.run(&["init", "net.onnx"]).exits(0);
    home.run(&["check", "bench-plans/net.toml"]).exits(0).says("ready to run").says("protocol.margin = 0.02");
    home.run(&["run", "bench-plans/net.toml", "--no-record"]).exits(0).says("ran alone");
    assert!(home.entries().is_empty() && !home.path("reports/measurements.md").exists());

    let result = home.run(&["run", "bench-plans/net.toml", "--json"]).exits(0).result();
    let [arm] = &result["arms"].as_array().unwrap()[..] else { panic!("{result}") };
    assert!(arm["verdict"] == "baseline" && arm.get("time").is_none());
    home.run(&["ledger", "show", result["id"].as_str().unwrap()]).exits(0).says("ran alone");
    let report = home.read("reports/measurements.md");
    std::fs::remove_file(home.path("reports/measurements.md")).unwrap();
    home.run(&["report"]).exits(0);
    assert_eq!(home.read("reports/measurements.md"), report);
    let doctor = home.run(&["doctor", "--json"]).exits(0).json();
    assert_eq!(doctor["runtime"]["version"], result["environment"]["runtime"]);
}

#[test]
fn compare_records_only_when_asked_and_its_saved_plan_repeats_it() {
    let Some(home) = with_runtime() else { return };
    home.write("old/net.onnx", add(1.0));
    home.write("new/net.onnx", add(2.0));
    let words = "compare old/net.onnx new/net.onnx --dim batch=3 --time-limit 100ms --seed 5 --json";
    let mut words: Vec<_> = words.split(' ').collect();
    let compared = home.run(&[&words[..], &["--save-plan", "plans/saved.toml"]].concat()).exits(0).result();
    assert!(compared.get("id").is_none() && !home.path("ledger").exists());
    assert_ne!(compared["arms"][0]["name"], compared["arms"][1]["name"]);

    let again = home.run(&["run", "plans/saved.toml", "--seed", "5", "--json", "--no-record"]).exits(0).result();
    assert_eq!(again["inputs"], compared["inputs"]);
    assert_eq!(again["arms"][1]["accuracy"], compared["arms"][1]["accuracy"]);
    words.push("--record");
    home.run(&words).exits(0);
    assert_eq!(home.entries().len(), 1);
}

#[test]
fn options_reach_the_runtime_of_their_own_arm() {
    let Some(home) = with_runtime() else { return };
    // GELU, which the runtime fuses from level `extended` on, and approximates only when asked.
    let scalar = |value| tensor(DType::F32, &[], [value]);
    let gelu = Builder::new()
        .input("x", DType::F32, "1, 8, 64")
        .initializer("root", &scalar(std::f64::consts::SQRT_2))
        .initializer("one", &scalar(1.0))
        .initializer("half", &scalar(0.5))
        .initializer("bias", &tensor(DType::F32, &[64], [0.5; 64]))
        .node("Add", &["x", "bias"], &["in"])
        .node("Div", &["in", "root"], &["scaled"])
        .node("Erf", &["scaled"], &["erf"])
        .node("Add", &["erf", "one"], &["sum"])
        .node("Mul", &["in", "sum"], &["product"])
        .node("Mul", &["product", "half"], &["y"])
        .output("y", DType::F32, "1, 8, 64");
    let rough = r#"config = { "optimization.enable_gelu_approximation" = true }"#;
    let ran = home
        .run_plan(&format!(
            r#"{}rough = {{ path = "exact.onnx", {rough} }}
            unfused = {{ path = "exact.onnx", optimization = "none", threads = 2, {rough} }}"#,
            home.model("gelu", "", &[("exact", gelu.bytes())])
        ))
        .exits(0);
    let difference = |arm| number(&ran.arm(arm)["accuracy"]["max_abs_diff"]);
    assert!(difference("rough") > 1e-5 && difference("unfused") < 1e-5, "{}", ran.stdout);
    assert_eq!(ran.arm("unfused")["options"]["threads"], 2);
    assert_eq!(ran.arm("rough")["hash"], ran.arm("exact")["hash"]);
}

#[test]
fn external_weights_count_in_size_and_hash() {
    let Some(home) = with_runtime() else { return };
    let model = |value| {
        let weights = tensor(DType::F32, &[4096], [value; 4096]);
        let graph = Builder::new().input("x", DType::F32, "4096").initializer("w", &weights);
        graph.node("Add", &["x", "w"], &["y"]).output("y", DType::F32, "4096")
    };
    let (whole, (graph, weights)) = (model(1.0).bytes(), model(1.0).bytes_with_external("split.data"));
    let size = (graph.len() + weights.len()) as f64 / whole.len() as f64;
    let plan = home.model("m", "", &[("whole", whole), ("split", graph)]);
    home.write("split.data", weights);
    let before = home.run_plan(&plan).exits(0).arm("split");
    assert_eq!((number(&before["size_ratio"]), &before["accuracy"]["identical"]), (size, &json!(true)));

    home.write("split.data", model(2.0).bytes_with_external("split.data").1);
    let after = home.run_plan(&plan).exits(0).arm("split");
    assert_ne!(after["hash"], before["hash"]);
    assert_eq!(after["accuracy"]["identical"], false);
}

#[test]
fn memory_follows_the_weights_of_each_arm_alone() {
    let Some(home) = with_runtime() else { return };
    let weighing = |mebibytes: usize| {
        let weights = benchctl::wire::Tensor::from_bytes(DType::F32, vec![mebibytes << 18], vec![1; mebibytes << 20]);
        let graph = Builder::new().input("token_type_ids", DType::I64, "1").initializer("w", &weights.unwrap());
        graph.node("Gather", &["w", "token_type_ids"], &["y"]).output("y", DType::F32, "1").bytes()
    };
    let ran =
        home.run_plan(&home.model("m", "", &[("big", weighing(64)), ("small", weighing(1)), ("twin", weighing(64))]));
    let ratio = |arm| number(&ran.arm(arm)["memory_ratio"]);
    assert!(ratio("small") < 0.5 && (0.8..1.25).contains(&ratio("twin")), "{}", ran.stdout);
}

#[test]
fn a_pause_comes_before_every_pass() {
    let Some(home) = with_runtime() else { return };
    let started = Instant::now();
    let ran = home.run_plan(&format!("pause = \"30ms\"\n{}", home.model("m", "", &[("a", add(1.0))]))).exits(0);
    let passes = number(&ran.arm("a")["passes"]) as u32;
    assert!(passes > 0 && started.elapsed() >= Duration::from_millis(30) * passes);
    assert_eq!(ran.result()["protocol"]["pause"], "30ms");
}

#[test]
fn a_busy_machine_is_noted_on_every_arm() {
    let Some(home) = with_runtime() else { return };
    let cores = thread::available_parallelism().unwrap().get();
    let plan = home.model("m", "", &[("a", add(1.0)), ("b", add(1.0))]);
    let done = AtomicBool::new(false);
    let ran = thread::scope(|scope| {
        for _ in 0..cores {
            scope.spawn(|| {
                while !done.load(Ordering::Relaxed) {
                    std::hint::spin_loop()
                }
            });
        }
        let ran = home.run_plan(&plan);
        done.store(true, Ordering::Relaxed);
        ran.exits(0)
    });
    if number(&ran.result()["environment"]["cores"]) > 2.0 * cores as f64 {
        return crate::support::skip("this process may use too few of the machine's cores to make it busy");
    }
    assert!(["a", "b"].iter().all(|arm| finding(&ran.arm(arm), "noisy").is_some()), "{}", ran.stdout);
    assert!(finding(&home.entries()[0]["arms"][1], "noisy").is_some());
}

#[test]
fn the_terminal_result_fits_80_columns_and_a_closed_pipe_is_no_error() {
    let Some(home) = with_runtime() else { return };
    let long = "a_variant_with_a_name_as_long_as_exporters_like_to_make_them_int8_per_channel";
    let variants = [("a", add(1.0)), (long, add(2.0)), ("junk", b"junk".into())];
    let model = home.model("m", "inputs = 'random'\nrequire = { identical_min = true }", &variants);
    home.write("plan.toml", format!("title = \"{}\"\n{QUICK}{model}", "Is it worth it? ".repeat(9)));
    let ran = home.run(&["run", "plan.toml"]).exits(2).says("FAILS").says("Recorded as §");
    assert!(ran.stdout.lines().all(|line| line.chars().count() <= 80), "{}", ran.stdout);

    let mut command = home.command(&["compare", "a.onnx", "a.onnx", "--time-limit", "100ms", "--record"]);
    let mut child = command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    drop((child.stdout.take(), child.stderr.take()));
    assert_eq!(child.wait().unwrap().code(), Some(0));
    assert_eq!(home.entries().len(), 2);
}
